"""Columns that describe cases, as labels and as regression terms."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError


def as_labels(values: Iterable[Any]) -> np.ndarray:
    """Values as text, with "" for a gap. Site 1 is the same site whether a table holds 1, 1.0 or "1"."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    texts = [f"{value:.15g}" if isinstance(value, float) else str(value).strip() for value in distinct]
    return np.array([*texts, ""])[codes]


@dataclass(frozen=True)
class Term:
    """A regression term: a numeric covariate or one level of a categorical, standardised on the training cases."""

    covariate: str
    level: str | None
    known_levels: list[str]
    mean: float
    deviation: float


def learn_terms(covariates: pd.DataFrame, categorical: Collection[str]) -> list[Term]:
    """The terms of covariates without gaps. A covariate that never varies has none."""
    terms = []
    for name, column in covariates.items():
        if name in categorical or not pd.api.types.is_numeric_dtype(column):
            labels = as_labels(column)
            levels = np.unique(labels).tolist()
            for level in levels[1:]:
                member = labels == level
                terms.append(Term(name, level, levels, float(member.mean()), float(member.std())))
        elif column.nunique() > 1:
            terms.append(Term(name, None, [], float(column.mean()), float(column.std(ddof=0))))
    return terms


def design_matrix(terms: list[Term], covariates: pd.DataFrame) -> np.ndarray:
    """A column for each term, with NaN where the value is missing or is a category that training did not have."""
    design = np.empty((len(covariates), len(terms)))
    for position, term in enumerate(terms):
        if term.covariate not in covariates:
            raise InputError(f"ComBat was fitted with the covariate '{term.covariate}'. Add a column of that name.")
        if term.level is None:
            values = pd.to_numeric(covariates[term.covariate], errors="coerce").to_numpy(float, na_value=np.nan)
        else:
            labels = as_labels(covariates[term.covariate])
            values = np.where(np.isin(labels, term.known_levels), labels == term.level, np.nan)
        design[:, position] = (values - term.mean) / term.deviation
    return np.where(np.isfinite(design), design, np.nan)


def complete_rows(covariates: pd.DataFrame) -> np.ndarray:
    complete = np.ones(len(covariates), bool)
    for _, column in covariates.items():
        complete &= ~np.isin(as_labels(column), ["", "inf", "-inf"])
    return complete


def refuse_confounding(terms: list[Term], design: np.ndarray, groups: list[np.ndarray]) -> None:
    """Stop if a term is fixed by the site and the terms before it, since its effect could then be anything."""
    within_sites = np.concatenate([design[rows] - design[rows].mean(axis=0) for rows in groups])
    unexplained = np.abs(np.diag(np.linalg.qr(within_sites, mode="r")))
    for term, length in zip(terms, unexplained, strict=False):
        if length < 1e-6:
            raise InputError(
                f"The covariate '{term.covariate}' is confounded with the site: the site and the other covariates "
                "determine it, so ComBat cannot tell their effects apart. Leave it out of the covariates."
            )

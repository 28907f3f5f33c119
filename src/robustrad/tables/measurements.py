"""What a model is given of each case."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

CLINICAL = "clinical:"
"""Starts the name of a column that is not a feature."""
BOTH_SITES = " / "
"""Joins the sites of a case whose scans are from several."""


@dataclass(frozen=True)
class CaseLayout:
    """How a table's rows and columns become a case's measurements."""

    parts: dict[str, dict[str, str]]
    """For each prefix, the sequence and region of its rows."""
    clinical: dict[str, list[str] | None]
    """The clinical columns, each with its categories unless it holds numbers."""
    batch: str | None
    covariates: list[str]
    delta: dict | None = None
    """The change between time points that some of the parts hold, as ``Delta`` stores it."""


@dataclass(frozen=True)
class Measurements:
    """All that is known of cases without their outcome."""

    names: np.ndarray
    values: np.ndarray
    sites: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each case's site, by the prefix of the columns that were measured there. A table of one sequence has ""."""
    covariates: pd.DataFrame | None = None

    def take(self, rows: np.ndarray) -> Self:
        sites = {prefix: labels[rows] for prefix, labels in self.sites.items()}
        covariates = None if self.covariates is None else self.covariates.iloc[rows]
        return replace(self, values=self.values[rows], sites=sites, covariates=covariates)

    def keep(self, columns: np.ndarray) -> Self:
        return replace(self, names=self.names[columns], values=self.values[:, columns])


def belongs(names: np.ndarray, prefix: str) -> np.ndarray:
    """Which columns are features of the sequence or region with this prefix. Every feature belongs to ""."""
    return np.strings.startswith(names, f"{prefix}__" if prefix else "") & ~np.strings.startswith(names, CLINICAL)


def clinical_names(column: str, categories: list[str] | None) -> list[str]:
    return [CLINICAL + column] if categories is None else [f"{CLINICAL}{column}={category}" for category in categories]

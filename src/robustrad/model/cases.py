"""What a model is trained and tested on: one row for each case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest

CLINICAL = "clinical:"
"""Starts the name of a column that is not a feature."""


@dataclass(frozen=True)
class Layout:
    """How a table's rows and columns become a case's measurements."""

    parts: dict[str, dict[str, str]]
    """For each prefix, the sequence and region of its rows."""
    clinical: dict[str, list[str] | None]
    """The clinical columns, each with its categories unless it holds numbers."""
    batch: str | None
    covariates: list[str]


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


@dataclass(frozen=True)
class Cases:
    measured: Measurements
    classes: tuple[str, ...]
    """Of two classes, the second is the positive one."""
    outcome: np.ndarray
    """Positions in ``classes``."""
    patients: np.ndarray
    """Numbers that do not depend on the order of the table's rows."""
    augmented: Sequence[np.ndarray] = ()
    """Values from strongly perturbed contours. Every three in a row are an erosion, a dilation and a redrawing."""
    turned: Mapping[float, np.ndarray] = field(default_factory=dict)
    """Values after rotation, by angle above 0."""
    tests: Sequence[tuple[np.ndarray, PerturbationTest | RotationTest]] = ()
    """The robustness tests, each with the columns that it judges."""

    def __len__(self) -> int:
        return len(self.outcome)

    def robust(self, rows: np.ndarray) -> np.ndarray:
        """For each column, whether it passes every robustness test on these cases."""
        passes = np.ones(len(self.measured.names), bool)
        for columns, test in self.tests:
            passes[columns] &= test.passes(rows)
        return passes

    @property
    def radiomic(self) -> np.ndarray:
        return belongs(self.measured.names, "")

    @property
    def sites(self) -> np.ndarray:
        """One label a case, which joins the sites of its sequences. It is "" where none is known."""
        if not self.measured.sites:
            return np.full(len(self), "")
        by_case = zip(*self.measured.sites.values(), strict=True)
        return np.array([" / ".join(dict.fromkeys(filter(None, sites))) for sites in by_case])


def belongs(names: np.ndarray, prefix: str) -> np.ndarray:
    """Which columns are features of the sequence or region with this prefix. Every feature belongs to ""."""
    return np.strings.startswith(names, f"{prefix}__" if prefix else "") & ~np.strings.startswith(names, CLINICAL)

"""Which features agree between a cohort's own readers, and between its repeat scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robustrad.settings.catalogue import split_name
from robustrad.settings.robustness import FEWEST_CASES, PerturbationSettings
from robustrad.stats.icc import Anova, anova, repeats_anova

RepeatKind = Literal["readers", "retest", "repeats"]
BETWEEN: dict[RepeatKind, str] = {"readers": "readers", "retest": "repeat scans", "repeats": "readers or repeat scans"}
"""What is compared. ``repeats`` are those of a table that does not say which scan each row is from."""


@dataclass(frozen=True)
class Repeats:
    """Repeated measurements of one sequence and region, as ``values[row, feature]``."""

    values: np.ndarray
    subjects: np.ndarray
    """A number for what each row measures: a scan's lesion for readers, and a case for repeat scans."""
    cases: np.ndarray
    raters: np.ndarray
    """Who or what made each row, and "" where that is not known."""

    def squares(self, settings: PerturbationSettings, cases: np.ndarray | None = None) -> Anova | None:
        """The ANOVA of these cases, or None if too few of them repeat.

        The chosen form needs the same named raters in every subject. Any other design gets ICC(1,1).
        """
        rows = np.ones(len(self.cases), bool) if cases is None else np.isin(self.cases, cases)
        if len(np.unique(self.cases[rows])) < FEWEST_CASES:
            return None
        values, subject = self.values[rows], np.unique(self.subjects[rows], return_inverse=True)[1]
        names, rater = np.unique(self.raters[rows], return_inverse=True)
        if all(names) and len(values) == len(names) * (subject.max() + 1) == len(set(zip(subject, rater, strict=True))):
            return anova(values[np.lexsort((subject, rater))].reshape(len(names), -1, values.shape[1]), settings.icc)
        return repeats_anova(values, subject)


def agrees(squares: Anova, settings: PerturbationSettings) -> np.ndarray:
    """Whether each feature's ICC clears the threshold. An undefined one does not."""
    return (squares.interval[0] if settings.judge_by == "interval" else squares.icc) > settings.stable_above


@dataclass(frozen=True)
class RepeatTest:
    """The agreement of one kind of repeats, on whichever cases are asked for. One test serves every training fold."""

    kind: RepeatKind
    columns: Sequence[str]
    parts: Sequence[tuple[np.ndarray, Repeats]]
    """The repeats of each sequence and region, with the places of their features among the columns."""
    settings: PerturbationSettings

    @property
    def repeated_cases(self) -> int:
        return len(set().union(*(repeats.cases.tolist() for _, repeats in self.parts)))

    def passes(self, cases: np.ndarray | None = None) -> np.ndarray:
        """For each column, whether it agrees on these cases (row numbers or a mask). With too few to judge, it does."""
        cases = np.flatnonzero(cases) if cases is not None and cases.dtype == bool else cases
        passes = np.ones(len(self.columns), bool)
        for places, repeats in self.parts:
            if squares := repeats.squares(self.settings, cases):
                passes[places] = agrees(squares, self.settings)
        if self.settings.test_shape:
            return passes
        return passes | np.array([bool(name and name.is_shape) for name in map(split_name, self.columns)])

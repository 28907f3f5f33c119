"""Which features tolerate small changes of the contour, and notice large ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from robustrad.robustness.variants import ORIGINAL, ROBUSTNESS_TEST, SMALL, TRANSLATIONS
from robustrad.settings.catalogue import split_name
from robustrad.settings.habitats import is_share
from robustrad.settings.robustness import PerturbationSettings
from robustrad.stats.change import percent_change, quantiles
from robustrad.stats.icc import anova


class PerturbationTest:
    """ICCs of each perturbation against the original, on whichever cases are asked for.

    ``variants`` maps a variant's name to its cases-by-columns values. Nothing is pooled until cases are named, so one
    test serves every training fold.
    """

    def __init__(
        self, variants: Mapping[str, np.ndarray], columns: Sequence[str], settings: PerturbationSettings
    ) -> None:
        self.columns, self.settings = list(columns), settings
        self._variants = [name for name in (ORIGINAL, *SMALL, *TRANSLATIONS) if name in variants]
        self._values = np.ascontiguousarray([variants[name] for name in self._variants], float)
        names = list(map(split_name, columns))
        shape, share = np.array([bool(name and name.is_shape) for name in names]), np.array([*map(is_share, columns)])
        self._shape = shape | share
        # A clinical column does not depend on the contour.
        self._exempt = np.array([name is None for name in names]) & ~share | (shape & (not settings.test_shape))

    def passes(self, cases: np.ndarray | None = None) -> np.ndarray:
        """For each column, whether it passes the tests that were made, on these cases (row numbers or a mask)."""
        return self._verdicts(self._iccs(cases, intervals=self.settings.judge_by == "interval"))["passes"]

    def table(self, cases: np.ndarray | None = None) -> pd.DataFrame:
        """One row a feature: its ICCs with their 95% intervals, and the verdicts."""
        iccs = self._iccs(cases, intervals=True)
        return pd.DataFrame(
            {
                "feature": self.columns,
                **{f"icc_{name}": icc[0] for name, icc in iccs.items()},
                **self._verdicts(iccs),
                "tested": ~self._exempt,
                **{
                    f"icc_{name}_{end}": bound
                    for name, icc in iccs.items()
                    for end, bound in zip(("low", "high"), icc[1:], strict=True)
                },
            }
        )

    def _iccs(self, cases: np.ndarray | None, intervals: bool) -> dict[str, np.ndarray]:
        """For each perturbation, the estimates, and below them the lower and upper bounds if wanted."""
        iccs = {}
        for rater, name in enumerate(self._variants[1:], 1):
            squares = anova(self._values, self.settings.icc, [0, rater], cases)
            iccs[name] = np.array([squares.icc, *(squares.interval if intervals else ())])
        if translations := [iccs.pop(name) for name in TRANSLATIONS if name in iccs]:
            iccs["translation"] = (np.mean if self.settings.translations == "mean" else np.max)(translations, axis=0)
        return iccs

    def _verdicts(self, iccs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Which features pass each test that was made. An undefined ICC fails."""
        low, high = (1, 2) if self.settings.judge_by == "interval" else (0, 0)
        verdicts = {}
        if small := [iccs[name][low] for name in SMALL if name in iccs]:
            verdicts["stable"] = np.min(small, axis=0) > self.settings.stable_above
        if "translation" in iccs:
            verdicts["discriminative"] = iccs["translation"][high] < self.settings.discriminative_below
        # Translation leaves a shape as it is, so a shape feature is judged by its stability alone.
        every = np.all(list(verdicts.values()), axis=0)
        verdicts["passes"] = np.where(self._shape, verdicts.get("stable", False), every) | self._exempt
        if ROBUSTNESS_TEST.issubset(iccs):
            verdicts["robust"] = every & ~self._exempt & ~self._shape
        return verdicts


def movement(copies: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Columns for the absolute change in percent over ``copies[copy, case, feature]``, the original being first.

    Each perturbation has its median, and all the small ones together their 95th percentile.
    """

    def quantile(kinds: Sequence[str], share: float) -> np.ndarray:
        changes = np.abs(percent_change(copies[np.isin(names, kinds)], copies[0]))
        return quantiles(changes.reshape(-1, copies.shape[2]).T, (share,))[0]

    kinds = {name: (name,) for name in SMALL} | {"translation": TRANSLATIONS}
    columns = {f"change_{name}": quantile(kind, 0.5) for name, kind in kinds.items() if kind[0] in names}
    return columns | ({"change_95": quantile(SMALL, 0.95)} if set(SMALL) & set(names) else {})

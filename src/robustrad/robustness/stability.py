"""Which features tolerate small changes of the contour, and notice large ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from robustrad.names import split_name
from robustrad.robustness.icc import anova
from robustrad.robustness.variants import ORIGINAL, SMALL, TRANSLATIONS
from robustrad.settings.robustness import PerturbationSettings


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
        # A shape feature measures the contour itself, and a clinical one does not depend on it.
        self._tested = np.array([bool(name and not name.family.startswith("shape")) for name in map(split_name, columns)])

    def passes(self, cases: np.ndarray | None = None) -> np.ndarray:
        """For each column, whether it is robust on these cases (row numbers or a Boolean mask)."""
        return self._verdicts(self._iccs(cases, intervals=self.settings.judge_by == "interval"))["robust"]

    def table(self, cases: np.ndarray | None = None) -> pd.DataFrame:
        """One row a feature: its ICCs with their 95% intervals, and the verdicts."""
        iccs = self._iccs(cases, intervals=True)
        return pd.DataFrame(
            {
                "feature": self.columns,
                **{f"icc_{name}": icc[0] for name, icc in iccs.items()},
                **self._verdicts(iccs),
                "tested": self._tested,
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
        """A verdict is left out when none of its perturbations was made. An undefined ICC fails."""
        low, high = (1, 2) if self.settings.judge_by == "interval" else (0, 0)
        verdicts = {}
        if small := [iccs[name][low] for name in SMALL if name in iccs]:
            verdicts["stable"] = np.min(small, axis=0) > self.settings.stable_above
        if "translation" in iccs:
            verdicts["discriminative"] = iccs["translation"][high] < self.settings.discriminative_below
        return verdicts | {"robust": np.all(list(verdicts.values()), axis=0) | ~self._tested}

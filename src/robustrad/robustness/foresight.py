"""How well perturbation foretells the disagreement of real readers and repeat scans."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from robustrad.robustness.repeats import RepeatKind
from robustrad.robustness.variants import SMALL


@dataclass(frozen=True)
class Foresight:
    kind: RepeatKind
    cases: int
    features: pd.DataFrame
    """For each ``feature``: the ``real`` ICC and its verdict ``agrees``; the lowest ``perturbed``, and ``stable``."""

    @classmethod
    def of(cls, kind: RepeatKind, parts: list[tuple[int, pd.DataFrame]]) -> Self:
        """From each part's number of repeated cases and its verdicts, with the columns ``real`` and ``agrees``."""
        verdicts = pd.concat([table for _, table in parts], ignore_index=True)
        features = verdicts[["feature", "real", "agrees"]]
        if "stable" in verdicts:
            lowest = verdicts.filter([f"icc_{name}" for name in SMALL]).min(axis=1, skipna=False)
            features = features.assign(perturbed=lowest, stable=verdicts["stable"])
        return cls(kind, max(cases for cases, _ in parts), features)

    @property
    def foretold(self) -> bool:
        """Whether any small perturbation was made."""
        return "stable" in self.features

    @property
    def agreeing(self) -> int:
        return int(self.features["agrees"].sum())

    @property
    def missed(self) -> int:
        """How many features are stable under perturbation, and fail in reality."""
        return int((self.features["stable"] & ~self.features["agrees"]).sum())

    @property
    def correlation(self) -> float:
        """Spearman's, between the two ICCs of the features that have both."""
        return float(self.features[["perturbed", "real"]].corr("spearman").iloc[0, 1])

    @property
    def median_gap(self) -> float:
        return float((self.features["perturbed"] - self.features["real"]).median())

    def metrics(self) -> dict[str, float]:
        counts = {"cases": self.cases, "features": len(self.features), "agreeing": self.agreeing}
        if not self.foretold:
            return dict(counts)
        false_alarms = int((~self.features["stable"] & self.features["agrees"]).sum())
        found = {"missed": self.missed, "false_alarms": false_alarms}
        return counts | found | {"spearman": self.correlation, "median_gap": self.median_gap}

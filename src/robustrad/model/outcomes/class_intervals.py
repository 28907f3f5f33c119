"""The metrics of classes, each with its interval."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustrad.model.outcomes.metrics import (
    auc,
    brier,
    class_rates,
    confusion,
    judged,
    negative_predictive_values,
    rates,
)
from robustrad.model.outcomes.protocol import Predictions
from robustrad.stats.concordance import worth_of_pairs
from robustrad.stats.intervals import Bootstrap, Estimate, share_estimate


@dataclass(frozen=True)
class ClassEstimates:
    predictions: Predictions
    bootstrap: Bootstrap

    def auc(self, members: range | None = None) -> Estimate:
        """The mean AUC of these classes, each against the rest. By default, of the judged ones."""
        predictions, members = self.predictions, members or judged(self.predictions.outputs)
        blocks, patients = predictions.blocks, self.bootstrap.patients[predictions.case]
        worth = np.array([worth_of_pairs(predictions.truth == member, blocks, patients) for member in members])
        samples = auc(predictions, self.bootstrap.weights, members)
        if not len(worth := worth[worth[:, 0] > 0]):
            return share_estimate(samples, 0)
        # A mean of k AUCs has k - 1 degrees of freedom. For two classes the inflation leaves room for a looser limit.
        trials = max(len(worth) - 1, 4 / 3 if self.bootstrap.cross_validated else 1) / np.mean(1 / worth[:, 0])
        return share_estimate(samples, trials, self._inflation, worth[:, 1].mean())

    def overall(self) -> dict[str, Estimate]:
        """Every metric, of the positive class or as a mean over the classes."""
        members = judged(self.predictions.outputs)
        trials = {name: _of_mean(sizes[members]) for name, sizes in self._trials.items()}
        trials |= {"accuracy": self._patients, "balanced_accuracy": _of_mean(self._trials["sensitivity"])}
        found = {name: self._rate(samples, trials[name]) for name, samples in rates(self._confusion).items()}
        if len(members) == 1:
            found |= {"ppv": found["precision"], "npv": self._negative_predictive_value(members[0])}
        return {"auc": self.auc(), **found, "brier": self._brier()}

    def of_class(self, member: int) -> dict[str, Estimate]:
        """One class against the rest. Its ``rate`` is the share of its cases that are recognised."""
        samples, names = class_rates(self._confusion), {"rate": "sensitivity", "precision": "precision", "f1": "f1"}
        found = {key: self._rate(samples[name][:, member], self._trials[name][member]) for key, name in names.items()}
        if self._confusion.shape[1] > 2:  # Of two classes, these are the other's rate and precision.
            found["specificity"] = self._rate(samples["specificity"][:, member], self._trials["specificity"][member])
            found["npv"] = self._negative_predictive_value(member)
        return {"auc": self.auc(range(member, member + 1))} | found

    def between(self, first: int, second: int) -> Estimate:
        """The AUC among the cases of two classes, from the odds of one against the other."""
        pair = self.predictions.take(np.isin(self.predictions.truth, [first, second]))
        if not len(pair.case):
            return share_estimate(np.array([np.nan]), 0)
        outputs = pair.outputs[:, [first, second]] + 1e-300
        pair = replace(pair, truth=(pair.truth == second) * 1, outputs=outputs / outputs.sum(axis=1, keepdims=True))
        return ClassEstimates(pair, self.bootstrap).auc()

    def _negative_predictive_value(self, member: int) -> Estimate:
        not_called = max(self._patients - self._trials["precision"][member], 1)
        return self._rate(negative_predictive_values(self._confusion)[:, member], not_called)

    def _rate(self, samples: np.ndarray, trials: float) -> Estimate:
        """The limit on the trials holds after the inflation, as it only has to keep the interval open."""
        return share_estimate(
            samples, trials * self._inflation, self._inflation, counted=not self.bootstrap.cross_validated
        )

    def _brier(self) -> Estimate:
        """Small test sets may miss the rare, large errors, so a calibrated model's variance is the least."""
        samples = brier(self.predictions, self.bootstrap.weights)
        p = self.predictions.outputs[:, judged(self.predictions.outputs)]
        worth = (samples[0] * (1 - samples[0]) + 1e-9) / (np.mean(p * (1 - p) * (1 - 2 * p) ** 2) + 1e-9)
        return share_estimate(samples, self._patients * max(worth, 1) * self._inflation, self._inflation)

    @cached_property
    def _confusion(self) -> np.ndarray:
        return confusion(self.predictions, self.bootstrap.weights)

    @cached_property
    def _patients(self) -> int:
        return len(np.unique(self.bootstrap.patients[self.predictions.case]))

    @cached_property
    def _trials(self) -> dict[str, np.ndarray]:
        """For each rate and class, about how many patients are in its denominator."""
        predictions, patients = self.predictions, self.bootstrap.patients[self.predictions.case]
        classes = range(predictions.outputs.shape[1])
        actual, others = np.array(
            [[len(np.unique(patients[(predictions.truth == c) == side])) for c in classes] for side in (True, False)]
        )
        counts = self._confusion[0] * self._patients / self._confusion[0].sum()
        called = np.maximum(counts.sum(axis=0), 1)
        return {"sensitivity": actual, "specificity": others, "precision": called, "f1": actual + called}

    @cached_property
    def _inflation(self) -> float:
        predictions, outputs = self.predictions, self.predictions.outputs
        groups = predictions.site * outputs.shape[1] + predictions.truth
        return predictions.inflation(self.bootstrap, outputs[:, judged(outputs)], groups)


def _of_mean(trials: np.ndarray) -> float:
    """The trials that the mean of some shares is worth. Those without any are not in the mean."""
    trials = trials[trials > 0]
    return len(trials) ** 2 / np.sum(1 / trials) if len(trials) else 0.0

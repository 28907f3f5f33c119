"""An outcome of two or more classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, softmax

from robustrad.errors import InputError, suggestion
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.losses import Logistic, Loss
from robustrad.model.outcomes.metrics import auc, fold_aucs, measures
from robustrad.model.outcomes.positive import plainly_positive
from robustrad.model.outcomes.protocol import SLOPES, Calibration, Outcome, Predictions, Trial
from robustrad.settings.model import ModelSettings
from robustrad.stats.association import kruskal_wallis
from robustrad.stats.folds import patients_by_stratum
from robustrad.stats.intervals import Bootstrap, Estimate
from robustrad.wording import listing, name_key

FEWEST_PATIENTS, MOST_CLASSES = 3, 20
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class ClassLink:
    """From log odds to probabilities, and to the class whose probability is the greatest multiple of its cut-off."""

    names: list[str]
    slope: float
    offsets: np.ndarray
    cutoffs: np.ndarray

    further_ranges: ClassVar[dict[str, int]] = {}

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(log_probabilities(self.slope * scores + self.offsets))

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs / self.cutoffs).argmax(axis=-1)

    def columns(self, outputs: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        probabilities = {f"probability_{name}": column for name, column in zip(self.names, outputs.T, strict=True)}
        columns = {"prediction": np.array(self.names)[predicted]} | probabilities
        if len(self.names) > 2:
            reasons = [
                f"'{self.names[likeliest]}' is more probable, but '{self.names[chosen]}' is further above its "
                "class's threshold, which is lower so that rare classes are not overlooked."
                * bool(row[likeliest] > row[chosen])
                for row, likeliest, chosen in zip(outputs, outputs.argmax(axis=1), predicted, strict=True)
            ]
            columns["reason"] = np.array(reasons, object)
        return columns

    def subject(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        # Of two classes it is always the positive one, so that one case can be compared with the next.
        subject = np.ones_like(predicted) if len(self.names) == 2 else predicted
        return subject, {"about": np.array(self.names)[subject], "threshold": self.cutoffs[subject]}

    def describe(self) -> dict[str, Any]:
        return {"cutoffs": dict(zip(self.names, self.cutoffs.tolist(), strict=True))}


@dataclass(frozen=True)
class Classes:
    """Each case's class, as a position in ``names``. Of two classes, the second is the positive one."""

    names: tuple[str, ...]
    truth: np.ndarray
    has_positive: bool = True
    """False for two classes of which neither is known to be the positive one."""

    kind: ClassVar[str] = "classes"
    metric: ClassVar[str] = "auc"
    chance: ClassVar[float] = 0.5
    leading_metric = staticmethod(auc)

    @classmethod
    def of(cls, labels: pd.Series, patients: np.ndarray, settings: ModelSettings) -> Self:
        """From each case's label and patient. Refuses classes that are too few, too many or too small."""
        given, found = settings.names_of_classes, labels.dropna().unique().tolist()
        if absent := [value for value, name in given.items() if name_key(name) not in map(name_key, found)]:
            raise InputError(f"No case has the outcome '{absent[0]}' of --class-names. {suggestion(absent[0], found)}")
        value_of = {name_key(name): value for value, name in given.items()}
        named = {value_of.get(name_key(name), name): name for name in found}
        names = tuple(named[value] for value in ordered_classes(pd.Series(list(named)), settings.positive, given))
        if not 2 <= len(names) <= MOST_CLASSES:
            raise InputError(
                f"The column '{settings.outcome}' has {len(names)} class(es) among the usable cases"
                f"{': ' + listing(names, 5) if names else ''}. A model needs from 2 to {MOST_CLASSES}: "
                "name another column with --outcome, or group its values. For amounts, add --outcome-type continuous."
            )
        truth = pd.Index(names).get_indexer(labels)
        if (sizes := patients_by_stratum(truth, patients)).min() < FEWEST_PATIENTS:
            raise InputError(
                f"Only {sizes.min()} patient(s) have the outcome '{names[sizes.argmin()]}', and validation needs "
                f"{FEWEST_PATIENTS}. Correct its spelling, merge it into another class, or empty those cells."
            )
        return cls(names, truth, len(names) > 2 or _positive(list(named), settings.positive, given) is not None)

    @property
    def renamed_metrics(self) -> dict[str, str]:
        """Without a positive class, the metrics that would depend on one go by the class that they speak of."""
        first, second = self.names[:2]
        renamed = {"sensitivity": f"rate_{second}", "specificity": f"rate_{first}"}
        return (
            {}
            if self.has_positive
            else renamed | {name: f"{name}_{second}" for name in ("precision", "ppv", "npv", "f1")}
        )

    @property
    def strata(self) -> np.ndarray:
        return self.truth

    @property
    def levels(self) -> np.ndarray:
        return self.truth

    @property
    def losses(self) -> list[Loss]:
        return [Logistic(member) for member in self.targets.T]

    @property
    def targets(self) -> np.ndarray:
        """Ones and zeros: a column for each class, or for the second of two."""
        return np.eye(len(self.names))[self.truth][:, int(len(self.names) == 2) :]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, truth=self.truth[rows])

    def of_other_cases(self, cells: pd.DataFrame) -> Self:
        labels = cells["outcome"]
        known = {name_key(name): position for position, name in enumerate(self.names)}
        if unknown := [cell for cell in labels.unique() if name_key(cell) not in known]:
            raise InputError(
                f"The external table has the outcome '{unknown[0]}', which no training case has. "
                f"{suggestion(unknown[0], self.names)}"
            )
        return replace(self, truth=np.array([known[name_key(cell)] for cell in labels], int))

    def p_values(self, x: np.ndarray) -> np.ndarray:
        """Two-sided and asymptotic, corrected for ties. For two classes, Kruskal-Wallis is the Mann-Whitney test."""
        return np.nan_to_num(kruskal_wallis(x, self.truth), nan=1)

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        return log_probabilities(scores)[:, np.arange(len(self.truth)), self.truth].sum(axis=1)

    def fit_link(self, calibration: Calibration) -> ClassLink:
        seen, threshold, trial = calibration.seen, calibration.threshold, calibration.trial
        shares, seen = np.bincount(self.truth) / len(self.truth), seen / seen.sum()
        # Balancing is meant to move the boundary, so one half is taken among the classes as the learner saw them.
        cutoffs = shares / seen / np.sum(shares / seen) if threshold == "half" else shares
        slope, offsets = 1.0, (logit(shares) - logit(seen))[int(len(shares) == 2) :]
        if trial and calibration.wanted:
            slope, offsets = _calibration(trial.scores[0], trial.outcome)
        link = ClassLink(list(self.names), slope, offsets, cutoffs)
        if trial and threshold == "youden" and len(cutoffs) == 2:
            return replace(link, cutoffs=_youden(link(trial.scores[0])[:, 1], trial.outcome.truth == 1))
        return link

    def fold_metrics(self, outputs: np.ndarray, trial: Trial) -> np.ndarray:
        return fold_aucs(outputs, self.truth, trial.folds, trial.site)

    def fold_metrics_of_scores(self, scores: np.ndarray, trial: Trial) -> np.ndarray:
        return self.fold_metrics(log_probabilities(scores), trial)

    def measures(self, predictions: Predictions) -> dict[str, float]:
        return {name: float(values[0]) for name, values in measures(predictions).items()}

    def leading_estimate(self, predictions: Predictions, bootstrap: Bootstrap) -> Estimate:
        return ClassEstimates(predictions, bootstrap).auc()

    def estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        found = ClassEstimates(predictions, bootstrap)
        overall = {name: each.as_dict() for name, each in found.overall().items() if name not in self.renamed_metrics}
        by_class = {
            name: {metric: each.as_dict() for metric, each in found.of_class(member).items()}
            for member, name in enumerate(self.names)
        }
        return overall | {"by_class": by_class}

    def at_site(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        sizes = np.bincount(self.truth[np.unique(predictions.case)], minlength=len(self.names)).tolist()
        return {"classes": dict(zip(self.names, sizes, strict=True))} | self.estimates(predictions, bootstrap)

    def describe(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        found, names = ClassEstimates(predictions, bootstrap), self.names
        pairs = [
            {"classes": [names[first], names[second]], "auc": found.between(first, second).as_dict()}
            for first, second in (combinations(range(len(names)), 2) if len(names) > 2 else ())
        ]
        return {
            "majority_accuracy": np.bincount(predictions.truth).max() / len(predictions.truth),
            "classes": dict(zip(names, np.bincount(self.truth).tolist(), strict=True)),
            "positive": names[1] if len(names) == 2 and self.has_positive else None,
        } | ({"class_pairs": pairs} if pairs else {})


def ordered_classes(labels: pd.Series, positive: str | None = None, given: Mapping[str, str] = {}) -> tuple[str, ...]:
    """The table's values in alphabetical order, except that of two the positive one comes last.

    ``given`` has the names that the user gave them.
    """
    values = sorted(labels.dropna().unique(), key=lambda value: (name_key(value), value))
    if (last := _positive(values, positive, given)) and len(values) == 2:
        values.sort(key=lambda value: value == last)
    return tuple(values)


def _positive(values: list[str], chosen: str | None, given: Mapping[str, str]) -> str | None:
    """The value that the user chose, by its name or as it is; or else the plainly positive of two. Names come first."""
    given = {name_key(value): name for value, name in given.items()}
    names = [given.get(name_key(value), value) for value in values]
    if chosen is None and len(values) == 2:
        chosen = plainly_positive(names) or plainly_positive(values)
    if chosen is None:
        return None
    known = {name_key(label): value for side in (values, names) for label, value in zip(side, values, strict=True)}
    if name_key(chosen) not in known:
        raise InputError(f"No case has the outcome '{chosen}'. {suggestion(chosen, names)}")
    return known[name_key(chosen)]


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    """Of each class, along the last axis, from the log odds of each against the rest."""
    if scores.shape[-1] == 1:
        return log_expit(np.concatenate([-scores, scores], axis=-1))
    return np.log(softmax(log_expit(scores), axis=-1) + 1e-300)


def _calibration(scores: np.ndarray, outcome: Outcome) -> tuple[float, np.ndarray]:
    """Platt's scaling, with one positive slope so that no case changes its rank, and an offset for each column.

    His softened targets keep a few separable cases from giving certainty.
    """
    members = np.eye(len(outcome.names))[outcome.truth]
    doubt = 1 / (members @ members.sum(axis=0) + 2)[:, None]
    targets = members * (1 - doubt) + (1 - members) * doubt / (members.shape[1] - 1)
    shares, scaled = targets.mean(axis=0)[-scores.shape[1] :], SLOPES[:, None, None] * scores
    # Newton's method finds the offsets that make the mean probabilities right, from where their counts would be.
    cuts = [np.quantile(column, 1 - share) for column, share in zip(scores.T, shares, strict=True)]
    offsets = -SLOPES[:, None, None] * np.array(cuts)
    for _ in range(_NEWTON_STEPS):
        fitted = expit(scaled + offsets)
        step = (shares - fitted.mean(axis=1)) / ((fitted * (1 - fitted)).mean(axis=1) + 1e-9)
        offsets = offsets + np.clip(step, -1.5, 1.5)[:, None]
        if np.abs(step).max() < 1e-3:
            break
    # The floor keeps one wild score on the wrong side from flattening all the others.
    logs = np.maximum(log_probabilities(scaled + offsets), np.log(1e-3))
    best = np.argmax(np.tensordot(logs, targets, 2))
    return float(SLOPES[best]), offsets[best, 0]


def _youden(probability: np.ndarray, positive: np.ndarray) -> np.ndarray:
    levels, level = np.unique(probability, return_inverse=True)
    gains = np.bincount(level, np.where(positive, -1 / max(positive.sum(), 1), 1 / max((~positive).sum(), 1)))
    best = int(np.argmax(np.cumsum(gains)))
    cutoff = np.clip(levels[best : best + 2].mean(), 1e-9, 1 - 1e-9)
    return np.array([1 - cutoff, cutoff])

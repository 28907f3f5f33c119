"""How models that were trained on unrotated lesions fare on rotated ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.comparisons import configurations, named
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.metrics import rates, rates_by
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.validation.leaky import leaks
from robustrad.model.validation.loop import Validation
from robustrad.stats.intervals import MOST_INFLATION, Bootstrap, share_estimate

ANGLE_METRICS = ("accuracy", "f1", "sensitivity", "specificity")
LEAK_FREE, LEAKY = "leak-free", "published (leaky)"
POOLED = "all"
"""In place of a classifier: the repeats of all classifiers together, as Wong et al. give them."""
Scores = dict[str, np.ndarray]
"""Each metric as ``[bootstrap sample, angle, repeat]``."""


def _has_every_angle(dataset: Dataset) -> np.ndarray:
    return np.all([np.isfinite(values[:, dataset.radiomic]).any(axis=1) for values in dataset.turned.values()], axis=0)


def rotated_table(evaluation: Evaluation) -> pd.DataFrame:
    """The metrics of a risk or an amount at each angle, and its mean change as a share of its spread."""
    dataset, rows = evaluation.dataset, []
    rotated = _has_every_angle(dataset)[evaluation.predictions.case]
    for label, arm in configurations(evaluation.validation).items() if rotated.any() else ():
        upright = arm.predictions().take(rotated).outputs[:, 0]
        for level, angle in enumerate([0.0, *dataset.turned]):
            turned = arm.predictions(level).take(rotated)
            change = np.abs(turned.outputs[:, 0] - upright).mean() / (upright.std() or 1)
            rows.append({"configuration": label, "angle": angle, **dataset.outcome.measures(turned), "change": change})
    return pd.DataFrame(rows)


def angle_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """The metrics of classes at each angle, what rotation does to the accuracy, and each metric's trend."""
    angles, rotated = np.array([0.0, *evaluation.dataset.turned]), _has_every_angle(evaluation.dataset)
    repeat_of = np.array([split.repeat for split in evaluation.validation.splits])
    curves, changes, trends = [], [], []
    for about, arm in _arms(evaluation) if rotated[evaluation.predictions.case].any() else ():
        each: list[Scores] = []
        for classifier, offered in arm.by("classifier").items():
            levels = [offered.predictions(level) for level in range(len(angles))]
            levels = [level.take(rotated[level.case]) for level in levels]
            scores = _scores(levels, repeat_of[levels[0].split], evaluation.bootstrap.weights)
            fixed, found = about | {"classifier": classifier}, {name: _trend(angles, scores[name]) for name in scores}
            curves += [fixed | row for row in _curve(angles, levels, repeat_of)]
            trends += [fixed | {"metric": name} | trend for name, trend in found.items()]
            accuracy = {
                name.replace("unrotated", "accuracy_unrotated"): each for name, each in found["accuracy"].items()
            }
            changes.append(fixed | accuracy | _change(levels, scores["accuracy"], evaluation.bootstrap))
            each += [scores] * (classifier != "any")
        for name in ANGLE_METRICS if each else ():
            pooled = np.concatenate([scores[name] for scores in each], axis=2)
            trends.append(about | {"classifier": POOLED, "metric": name} | _trend(angles, pooled))
    tables = {"angles": curves, "angle_trends": changes, "angle_trends_by_metric": trends}
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def _arms(evaluation: Evaluation) -> Iterator[tuple[dict[str, Any], Validation]]:
    leaky = evaluation.published if leaks(evaluation.settings) else None
    for protocol, validation in (LEAK_FREE, evaluation.validation), (LEAKY, leaky):
        for label, arm in configurations(validation).items() if validation else ():
            yield {"protocol": protocol, "configuration": label}, arm


def _curve(angles: np.ndarray, levels: list[Predictions], repeat_of: np.ndarray) -> Iterator[dict[str, float]]:
    for angle, level in zip(angles, levels, strict=True):
        found = rates_by(level, repeat_of[level.split])
        yield {
            "angle": angle,
            **{name: found[name].mean() for name in ANGLE_METRICS},
            "accuracy_sd": found["accuracy"].std(),
            "changed": np.mean(level.predicted != levels[0].predicted),
            **{f"{name}_sd": found[name].std() for name in ANGLE_METRICS[1:]},
        }


def _scores(levels: list[Predictions], repeat: np.ndarray, weights: np.ndarray) -> Scores:
    classes, by_repeat = levels[0].outputs.shape[1], []
    for rows in repeat == np.unique(repeat)[:, None]:
        cells = np.eye(classes**2)[[level.truth[rows] * classes + level.predicted[rows] for level in levels]]
        counts = np.tensordot(weights[:, levels[0].case[rows]], cells, (1, 1))
        by_repeat.append(rates(counts.reshape(-1, classes, classes)))
    shape = len(weights), len(levels)
    return {name: np.stack([found[name].reshape(shape) for found in by_repeat], 2) for name in ANGLE_METRICS}


def _trend(angles: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Spearman's correlation of a metric with the angle, over all repeats.

    The interval resamples patients. The p-value is the paper's, which takes angles and repeats for independent.
    """
    flat, angle = scores.reshape(len(scores), -1).round(12), np.repeat(angles, scores.shape[2])
    ranks = stats.rankdata(flat, axis=1) - (len(angle) + 1) / 2
    rho = ranks @ stats.zscore(stats.rankdata(angle)) / len(angle) / np.maximum(ranks.std(axis=1), 1e-12)
    # A sample that lacks a class has no sensitivity.
    low, high = np.nanpercentile(rho, [2.5, 97.5]) if np.isfinite(rho[0]) else (np.nan, np.nan)
    p = stats.spearmanr(angle, flat[0]).pvalue if np.ptp(flat[0]) else 1.0
    return {"unrotated": scores[0, 0].mean(), "rho": rho[0], "rho_low": low, "rho_high": high, "rho_p": p}


def _change(levels: list[Predictions], accuracy: np.ndarray, bootstrap: Bootstrap) -> dict[str, float]:
    """The mean change of the accuracy when rotated, and the share of predictions that change."""
    # A change lies between -1 and 1, so half of it plus a half is a share. The limit leaves room for a few patients.
    change = accuracy[:, 1:].mean(axis=(1, 2)) - accuracy[:, 0].mean(axis=1)
    patients = len(np.unique(bootstrap.patients[levels[0].case]))
    half = share_estimate((1 + change) / 2, patients**2, MOST_INFLATION if bootstrap.cross_validated else 1)
    changed = np.mean([level.predicted != levels[0].predicted for level in levels[1:]])
    return {key: 2 * share - 1 for key, share in named("change", half).items()} | {"changed": changed}

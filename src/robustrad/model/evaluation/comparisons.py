"""Comparisons between the recipes of one validation. Whatever a row leaves open was chosen in the inner folds."""

from collections.abc import Iterator
from itertools import combinations
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robustrad.model.evaluation.evaluation import Evaluation, corrected_t_test
from robustrad.model.outcomes.metrics import auc, measures, rates_by
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.selectors.catalogue import REDUNDANCY
from robustrad.model.validation.fitting import ROBUST
from robustrad.model.validation.leaky import as_reported, leaks
from robustrad.model.validation.loop import Validation
from robustrad.settings.catalogue import split_name
from robustrad.stats.association import holm
from robustrad.stats.intervals import estimate

FOLD_METRICS = ("sensitivity", "specificity", "balanced_accuracy", "f1")
ANGLE_METRICS = ("accuracy", "f1", "sensitivity", "specificity")


def configurations(validation: Validation) -> dict[str, Validation]:
    """The validation for each feature set, sequence and harmonisation."""
    sequences, both = (len(validation.choices(name)) > 1 for name in ("sequence", "harmonised"))
    found = {}
    for features, sequence, harmonised in validation.choices("features", "sequence", "harmonised"):
        label = [features, *[sequence or "all sequences"] * sequences, *[("raw", "ComBat")[harmonised]] * both]
        found[", ".join(label)] = validation.among(features=features, sequence=sequence, harmonised=harmonised)
    return found


def comparison_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """The tables that this study's recipes call for."""
    validation = evaluation.validation
    tables = {}
    if len(validation.recipes) > 1:
        tables["configurations"] = _configuration_table(evaluation)
        tables["selected_images"] = _selected_images(validation)
        tables["selectors_and_classifiers"] = _crossed(validation, "selector", "classifier")
    if len(set(validation.choices("count")) - {None}) > 1:
        tables["feature_counts"] = _crossed(validation.among(lambda recipe: recipe.count is not None), "count")
    if len(validation.choices("resampler")) > 1:
        tables["resampling"] = _resampling_table(validation)
        if len(validation.splits) > 2:
            tables["resampling_tests"] = pd.DataFrame(_resampling_tests(validation))
    if validation.experiment.dataset.turned:
        tables["angles"], tables["angle_trends"] = _rotation_tables(evaluation)
    return tables


def _values(predictions: Predictions) -> dict[str, float]:
    return {name: float(values[0]) for name, values in measures(predictions).items()}


def _configuration_table(evaluation: Evaluation) -> pd.DataFrame:
    published = configurations(evaluation.published) if evaluation.published else {}
    rows: list[dict[str, Any]] = []
    arms = configurations(evaluation.validation)
    first = next(iter(arms.values())).predictions()
    for label, arm in arms.items():
        predictions, inner = arm.predictions(), np.concatenate([tested.inner_metrics for tested in arm.chosen])
        interval, gain = evaluation.leading(predictions), evaluation.difference(predictions, first)
        row = {
            "configuration": label,
            "classifier": mode(arm.recipes[winner].classifier for winner in arm.winners),
            "inner_auc": inner.mean(),
            "inner_auc_sd": inner.std(),
            **_values(predictions),
            "auc_low": interval["low"],
            "auc_high": interval["high"],
            **{f"gain{'' if end == 'value' else '_' + end}": gain[end] if rows else np.nan for end in gain},
        }
        if published:
            reported = as_reported(published[label])
            figure = np.mean([auc(each.predictions())[0] for each in reported])
            if leaks(evaluation.settings):
                row["leaky_auc"] = figure
            else:
                row |= {"published_inner_auc": reported[0].chosen[0].inner_metrics.mean(), "published_auc": figure}
        rows.append(row)
    return pd.DataFrame(rows)


def _selected_images(validation: Validation) -> pd.DataFrame:
    """How many features of each filter or band a split's model uses, on average."""
    names = validation.experiment.dataset.measured.names.tolist()
    images = [part.image if part else "other" for part in map(split_name, names)]
    used = {label: arm.selection_frequency() for label, arm in configurations(validation).items()}
    table = pd.DataFrame(used).groupby(pd.Index(images, name="image")).sum()
    return table[table.any(axis=1)].reset_index()


def _crossed(validation: Validation, *parts: str) -> pd.DataFrame:
    rows = []
    for label, arm in configurations(validation).items():
        for values in arm.choices(*parts):
            choices = dict(zip(parts, values if len(parts) > 1 else [values], strict=True))
            rows.append({"configuration": label, **choices, **_values(arm.among(**choices).predictions())})
    return pd.DataFrame(rows)


def resampling_arms(validation: Validation) -> Iterator[tuple[str, str, dict[str, Validation]]]:
    """For each amount and selector ("any" leaves it to the inner folds), the validation of each method."""
    for amount in filter(None, validation.choices("amount")):
        for selector, offered in validation.by("selector").items():
            methods = {
                method: offered.among(resampler=method, amount=None if method == "none" else amount)
                for method in validation.choices("resampler")
            }
            yield amount, selector, methods


def _by_fold(validation: Validation) -> dict[str, np.ndarray]:
    predictions = validation.predictions()
    return rates_by(predictions, predictions.split)


def _resampling_table(validation: Validation) -> pd.DataFrame:
    rows = []
    for amount, selector, methods in resampling_arms(validation):
        for method, arm in methods.items():
            spread = pd.DataFrame(_by_fold(arm))[list(FOLD_METRICS)].std().add_suffix("_sd")
            left = pd.DataFrame([dict(tested.widths) for tested in arm.chosen]).mean()
            counts = {"passing": left[ROBUST], "non_redundant": left.get(REDUNDANCY.label, np.nan)}
            counts["inputs"] = np.mean([tested.widths[-1][1] for tested in arm.chosen])
            about = {"amount": amount, "selector": selector, "method": method}
            rows.append(about | _values(arm.predictions()) | dict(spread) | counts)
    return pd.DataFrame(rows)


def _resampling_tests(validation: Validation) -> Iterator[dict[str, Any]]:
    for amount, selector, methods in resampling_arms(validation):
        folds = {method: _by_fold(arm) for method, arm in methods.items()}
        for metric in FOLD_METRICS:
            scores = np.column_stack([rates[metric] for rates in folds.values()])
            scores = scores[~np.isnan(scores).any(axis=1)]
            if len(scores) < 3:
                continue
            test, overall, pairwise = compare_methods(scores, validation.experiment.settings.paired_test == "paired")
            about = {"amount": amount, "selector": selector, "metric": metric, "test": test, "p_overall": overall}
            for ((a, first), (b, second)), p in zip(combinations(enumerate(methods), 2), pairwise, strict=True):
                gains = scores[:, b] - scores[:, a]
                pair = {"method": second, "against": first, "gain": gains.mean(), "p_holm": p}
                yield about | pair | {"p_corrected_t": corrected_t_test(gains, validation.splits)}


def compare_methods(scores: np.ndarray, paired: bool) -> tuple[str, float, np.ndarray]:
    """For ``scores[fold, method]``: the test used, its p-value, and Holm's p-values for each pair of methods."""
    folds, methods = scores.shape
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    pairs = list(combinations(scores.T, 2))
    if not np.ptp(scores, axis=1).any():
        return "none: the methods agree", 1.0, np.ones(len(pairs))
    if not paired:
        test, overall, between = "Kruskal-Wallis", stats.kruskal(*scores.T).pvalue, stats.mannwhitneyu
    elif np.ptp(residuals) > 1e-12 and stats.shapiro(residuals.ravel()).pvalue >= 0.05:
        ratio = folds * scores.mean(axis=0).var(ddof=1) * (folds - 1) * (methods - 1) / (residuals**2).sum()
        overall = stats.f.sf(ratio, methods - 1, (folds - 1) * (methods - 1))
        test, between = "repeated-measures ANOVA", stats.ttest_rel
    else:
        # SciPy's takes three methods or more. For two, Friedman's test is the sign test.
        wins = [np.sum(scores[:, 0] > scores[:, 1]), np.sum(scores[:, 0] < scores[:, 1])]
        overall = (stats.friedmanchisquare(*scores.T) if methods > 2 else stats.chisquare(wins)).pvalue
        test, between = "Friedman", _wilcoxon
    return test, float(overall), holm(np.array([between(a, b).pvalue if (a != b).any() else 1.0 for a, b in pairs]))


def _wilcoxon(a: np.ndarray, b: np.ndarray) -> Any:
    """Fold scores are full of ties, for which SciPy would otherwise try every permutation."""
    return stats.wilcoxon((a - b).round(12), method="asymptotic")


def _rotation_tables(evaluation: Evaluation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The metrics at each angle, and their trend with it."""
    turned, radiomic = evaluation.dataset.turned, evaluation.dataset.radiomic
    angles = np.array([0.0, *turned])
    rotated = np.all([np.isfinite(values[:, radiomic]).any(axis=1) for values in turned.values()], axis=0)
    repeat_of = np.array([split.repeat for split in evaluation.validation.splits])
    curves, trends, leaky = [], [], evaluation.published if leaks(evaluation.settings) else None
    for protocol, validation in (("leak-free", evaluation.validation), ("published (leaky)", leaky)):
        arms = configurations(validation) if validation and rotated[evaluation.predictions.case].any() else {}
        for label, arm in arms.items():
            for classifier, offered in arm.by("classifier").items():
                levels = [offered.predictions(level) for level in range(len(angles))]
                levels = [level.take(rotated[level.case]) for level in levels]
                repeats = [rates_by(level, repeat_of[level.split]) for level in levels]
                about = {"protocol": protocol, "configuration": label, "classifier": classifier}
                for angle, level, found in zip(angles, levels, repeats, strict=True):
                    means = {name: found[name].mean() for name in ANGLE_METRICS}
                    means["accuracy_sd"] = found["accuracy"].std()
                    means["changed"] = np.mean(level.predicted != levels[0].predicted)
                    curves.append(about | {"angle": angle} | means)
                trend = _trend(angles, np.array([found["accuracy"] for found in repeats]))
                trends.append(about | trend | _accuracy_change(levels, evaluation.weights))
    return pd.DataFrame(curves), pd.DataFrame(trends)


def _trend(angles: np.ndarray, accuracy: np.ndarray) -> dict[str, float]:
    """Spearman's correlation over all angles and repeats. It treats them as independent, as the paper does."""
    rho, p = stats.spearmanr(np.repeat(angles, accuracy.shape[1]), accuracy.ravel()) if np.ptp(accuracy) else (0.0, 1.0)
    reach = 1.96 / np.sqrt(accuracy.size - 3) if accuracy.size > 3 else np.inf
    low, high = np.tanh(np.arctanh(np.clip(rho, -0.999999, 0.999999)) + np.array([-reach, reach]))
    return {"accuracy_unrotated": accuracy[0].mean(), "rho": rho, "rho_low": low, "rho_high": high, "rho_p": p}


def _accuracy_change(levels: list[Predictions], weights: np.ndarray) -> dict[str, float]:
    """The mean accuracy when rotated less that when not, with an interval from resampling patients."""
    right = np.array([level.predicted == level.truth for level in levels], float)
    change, tests = (
        np.bincount(levels[0].case, each, weights.shape[1]) for each in (right[1:].mean(axis=0) - right[0], None)
    )
    found = estimate(weights @ change / np.maximum(weights @ tests, 1))
    changed = np.mean([level.predicted != levels[0].predicted for level in levels[1:]])
    return {"change": found["value"], "change_low": found["low"], "change_high": found["high"], "changed": changed}

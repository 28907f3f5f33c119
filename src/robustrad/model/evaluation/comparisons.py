"""Comparisons between the recipes of one validation. Whatever a row leaves open was chosen in the inner folds."""

from collections.abc import Iterator
from itertools import combinations
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.metrics import auc, rates_by
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.selectors.catalogue import REDUNDANCY
from robustrad.model.validation.fitting import ROBUST
from robustrad.model.validation.leaky import as_reported, leaks
from robustrad.model.validation.loop import Validation
from robustrad.model.validation.splits import Split
from robustrad.settings.catalogue import split_name
from robustrad.stats.association import holm
from robustrad.stats.intervals import MOST_INFLATION, Bootstrap, Estimate, share_estimate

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
    if evaluation.dataset.outcome.kind != "classes":
        resampled, turned = len(validation.choices("resampler")) > 1, validation.experiment.dataset.turned
        tables |= {"augmentation": _crossed(validation, "resampler")} if resampled else {}
        return tables | ({"rotated": _rotated_table(evaluation)} if turned else {})
    if len(validation.choices("resampler")) > 1:
        tables["resampling"] = _resampling_table(validation)
        if len(validation.splits) > 2:
            tables["resampling_tests"] = pd.DataFrame(_resampling_tests(validation, evaluation.bootstrap))
    if validation.experiment.dataset.turned:
        tables["angles"], tables["angle_trends"] = _rotation_tables(evaluation)
    renamed = classes_of(evaluation).renamed_metrics
    columns = renamed | {f"{old}_sd": f"{new}_sd" for old, new in renamed.items()}
    return {name: table.replace({"metric": renamed}).rename(columns=columns) for name, table in tables.items()}


def classes_of(evaluation: Evaluation) -> Classes:
    assert isinstance(evaluation.dataset.outcome, Classes)
    return evaluation.dataset.outcome


def _values(validation: Validation) -> dict[str, float]:
    return validation.experiment.dataset.outcome.measures(validation.predictions())


def _named(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _configuration_table(evaluation: Evaluation) -> pd.DataFrame:
    published = configurations(evaluation.published) if evaluation.published else {}
    rows: list[dict[str, Any]] = []
    arms, metric = configurations(evaluation.validation), evaluation.dataset.outcome.metric
    first = evaluation.leading(next(iter(arms.values())).predictions())
    for label, arm in arms.items():
        predictions, inner = arm.predictions(), np.concatenate([tested.inner_metrics for tested in arm.chosen])
        found = evaluation.leading(predictions)
        gain = _named("gain", found.minus(first)) | {"gain_p": found.minus(first).p}
        row = {
            "configuration": label,
            "classifier": mode(arm.recipes[winner].classifier for winner in arm.winners),
            f"inner_{metric}": inner.mean(),
            f"inner_{metric}_sd": inner.std(),
            **_values(arm),
            f"{metric}_low": found.low,
            f"{metric}_high": found.high,
            **(gain if rows else dict.fromkeys(gain, np.nan)),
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
            rows.append({"configuration": label, **choices, **_values(arm.among(**choices))})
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
            rows.append(about | _values(arm) | dict(spread) | counts)
    return pd.DataFrame(rows)


def _resampling_tests(validation: Validation, bootstrap: Bootstrap) -> Iterator[dict[str, Any]]:
    for amount, selector, methods in resampling_arms(validation):
        folds = {method: _by_fold(arm) for method, arm in methods.items()}
        overall_of = {method: ClassEstimates(arm.predictions(), bootstrap).overall() for method, arm in methods.items()}
        for metric in FOLD_METRICS:
            scores = np.column_stack([rates[metric] for rates in folds.values()])
            scores = scores[~np.isnan(scores).any(axis=1)]
            if len(scores) < 3:
                continue
            test, overall, pairwise = compare_methods(scores, validation.experiment.settings.paired_test == "paired")
            about = {"amount": amount, "selector": selector, "metric": metric, "test": test, "p_overall": overall}
            for ((a, first), (b, second)), p in zip(combinations(enumerate(methods), 2), pairwise, strict=True):
                gain = _named("gain", overall_of[second][metric].minus(overall_of[first][metric]))
                pair = {"method": second, "against": first, **gain, "p_holm": p}
                yield about | pair | {"p_corrected_t": corrected_t_test(scores[:, b] - scores[:, a], validation.splits)}


def corrected_t_test(differences: np.ndarray, splits: list[Split]) -> float:
    """The p-value of paired differences between folds, allowing for their shared training cases (Nadeau and Bengio)."""
    if len(differences) < 2 or not differences.any():
        return np.nan if len(differences) < 2 else 1.0
    overlap = np.mean([len(split.test) / len(split.train) for split in splits])
    error = np.sqrt((1 / len(differences) + overlap) * differences.var(ddof=1))
    return float(2 * stats.t.sf(abs(differences.mean()) / max(error, 1e-300), len(differences) - 1))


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


def _has_every_angle(dataset: Dataset) -> np.ndarray:
    return np.all([np.isfinite(values[:, dataset.radiomic]).any(axis=1) for values in dataset.turned.values()], axis=0)


def _rotated_table(evaluation: Evaluation) -> pd.DataFrame:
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


def _rotation_tables(evaluation: Evaluation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The metrics at each angle, and their trend with it."""
    angles, rotated = np.array([0.0, *evaluation.dataset.turned]), _has_every_angle(evaluation.dataset)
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
                trends.append(about | _trend(angles, levels, repeat_of[levels[0].split], evaluation.bootstrap))
    return pd.DataFrame(curves), pd.DataFrame(trends)


def _trend(angles: np.ndarray, levels: list[Predictions], repeat: np.ndarray, bootstrap: Bootstrap) -> dict[str, float]:
    """Spearman's correlation of the accuracy with the angle over all repeats, and the mean change when rotated.

    The intervals resample patients. The p-value is the paper's, which takes angles and repeats for independent.
    """
    right, weights = np.array([level.predicted == level.truth for level in levels], float), bootstrap.weights
    by_repeat = [(weights[:, levels[0].case[rows]], right[:, rows]) for rows in repeat == np.unique(repeat)[:, None]]
    accuracy = np.stack([drawn @ hits.T / np.maximum(drawn.sum(axis=1), 1)[:, None] for drawn, hits in by_repeat], 2)
    flat, angle = accuracy.reshape(len(weights), -1).round(12), np.repeat(angles, len(by_repeat))
    ranks = stats.rankdata(flat, axis=1) - (len(angle) + 1) / 2
    rho = ranks @ stats.zscore(stats.rankdata(angle)) / len(angle) / np.maximum(ranks.std(axis=1), 1e-12)
    low, high = np.percentile(rho, [2.5, 97.5])
    p = stats.spearmanr(angle, flat[0]).pvalue if np.ptp(flat[0]) else 1.0
    # A change lies between -1 and 1, so half of it plus a half is a share. The limit leaves room for a few patients.
    change = accuracy[:, 1:].mean(axis=(1, 2)) - accuracy[:, 0].mean(axis=1)
    patients = len(np.unique(bootstrap.patients[levels[0].case]))
    half = share_estimate((1 + change) / 2, patients**2, MOST_INFLATION if bootstrap.cross_validated else 1)
    changes = {key: 2 * share - 1 for key, share in _named("change", half).items()}
    changed = np.mean([level.predicted != levels[0].predicted for level in levels[1:]])
    trend = {"accuracy_unrotated": accuracy[0, 0].mean(), "rho": rho[0], "rho_low": low, "rho_high": high, "rho_p": p}
    return trend | changes | {"changed": changed}

"""Compares the methods of balancing and augmentation, on the same folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from robustrad.model.evaluation.comparisons import measures_of, named
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.metrics import rates_by
from robustrad.model.selectors.catalogue import REDUNDANCY
from robustrad.model.validation.fitting import ROBUST
from robustrad.model.validation.loop import Validation
from robustrad.model.validation.splits import Split
from robustrad.stats.association import holm
from robustrad.stats.intervals import Bootstrap

FOLD_METRICS = ("sensitivity", "specificity", "balanced_accuracy", "f1")


@dataclass(frozen=True)
class Arms:
    """The validation of each method, with the parts in ``fixed`` held fixed. "any" leaves one to the inner folds."""

    fixed: dict[str, Any]
    methods: dict[str, Validation]


def resampling_arms(validation: Validation, by_limit: bool = False) -> Iterator[Arms]:
    """For each amount and selector and, if asked, for each redundancy limit."""
    limits = [{"redundancy": limit} for limit in validation.choices("redundancy")] if by_limit else [{}]
    for amount in filter(None, validation.choices("amount")):
        for limit in limits:
            for selector, offered in validation.among(**limit).by("selector").items():
                methods = {
                    method: offered.among(resampler=method, amount=None if method == "none" else amount)
                    for method in validation.choices("resampler")
                }
                yield Arms({"amount": amount, **limit, "selector": selector}, methods)


def resampling_tables(validation: Validation, bootstrap: Bootstrap) -> dict[str, pd.DataFrame]:
    tables = {}
    for suffix in ["", *["_by_limit"] * (len(validation.choices("redundancy")) > 1)]:
        compared = list(resampling_arms(validation, by_limit=bool(suffix)))
        tables[f"resampling{suffix}"] = pd.DataFrame([row for arms in compared for row in _results(arms)])
        if len(validation.splits) > 2:
            tests = [row for arms in compared for row in _tests(arms, validation, bootstrap)]
            tables[f"resampling_tests{suffix}"] = pd.DataFrame(tests)
    return tables


def _by_fold(validation: Validation) -> dict[str, np.ndarray]:
    predictions = validation.predictions()
    return rates_by(predictions, predictions.split)


def _results(arms: Arms) -> Iterator[dict[str, Any]]:
    for method, arm in arms.methods.items():
        spread = pd.DataFrame(_by_fold(arm))[list(FOLD_METRICS)].std().add_suffix("_sd")
        left = pd.DataFrame([dict(tested.widths) for tested in arm.chosen])
        counts = pd.DataFrame({"passing": left[ROBUST], "non_redundant": left.get(REDUNDANCY.label, np.nan)})
        counts["inputs"] = [tested.widths[-1][1] for tested in arm.chosen]
        features = dict(counts.mean()) | dict(counts.std().add_suffix("_sd"))
        yield arms.fixed | {"method": method} | measures_of(arm) | dict(spread) | features


def _tests(arms: Arms, validation: Validation, bootstrap: Bootstrap) -> Iterator[dict[str, Any]]:
    folds = [_by_fold(arm) for arm in arms.methods.values()]
    overall_of = {
        method: ClassEstimates(arm.predictions(), bootstrap).overall() for method, arm in arms.methods.items()
    }
    for metric in FOLD_METRICS:
        scores = np.column_stack([rates[metric] for rates in folds])
        scores = scores[~np.isnan(scores).any(axis=1)]
        if len(scores) < 3:
            continue
        test, overall, pairwise = compare_methods(scores, validation.experiment.settings.paired_test == "paired")
        _, kruskal_wallis, mann_whitney = compare_methods(scores, paired=False)
        about = arms.fixed | {"metric": metric, "test": test, "p_overall": overall}
        for number, ((a, first), (b, second)) in enumerate(combinations(enumerate(arms.methods), 2)):
            yield about | {
                "method": second,
                "against": first,
                **named("gain", overall_of[second][metric].minus(overall_of[first][metric])),
                "p_holm": pairwise[number],
                "p_corrected_t": corrected_t_test(scores[:, b] - scores[:, a], validation.splits),
                "p_kruskal_wallis": kruskal_wallis,
                "p_mann_whitney_holm": mann_whitney[number],
            }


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

"""How often the 95% intervals hold the truth: the saved model's performance on 3,000 new patients.

Name the parts to run: validation (a quarter of an hour on one core) and fixed (a minute).
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from cohorts import classes_in_proportion, patients
from harness import print_table
from scipy.special import expit, ndtr
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

import robustrad
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.metrics import auc
from robustrad.model.outcomes.protocol import Predictions
from robustrad.runtime.workers import Workers
from robustrad.stats.intervals import Bootstrap

COHORTS, NEW_PATIENTS, SIGNAL, TEST_SETS = 50, 3000, 1.3, 400
METRICS = ["auc", "accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1", "brier"]
VOLUME = ["original_shape_MeshVolume"]


def true_metrics(truth: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    members = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    by_class = [
        {
            "auc": reference.roc_auc_score(truth == c, probabilities[:, c]),
            "sensitivity": np.mean(predicted[truth == c] == c),
            "specificity": np.mean(predicted[truth != c] != c),
            "precision": reference.precision_score(truth == c, predicted == c, zero_division=np.nan),
            "f1": reference.f1_score(truth == c, predicted == c),
            "brier": np.mean((probabilities[:, c] - (truth == c)) ** 2),
        }
        for c in members
    ]
    balanced = np.mean([np.mean(predicted[truth == c] == c) for c in np.unique(truth)])
    return dict(pd.DataFrame(by_class).mean()) | {
        "accuracy": np.mean(predicted == truth),
        "balanced_accuracy": balanced,
    }


def holds(estimate: dict[str, float], truth: float) -> float:
    return np.nan if np.isnan(estimate["value"] + truth) else float(estimate["low"] <= truth <= estimate["high"])


def percentile_width(table: pd.DataFrame) -> float:
    """Of the plain bootstrap of the out-of-fold predictions, which release 0.1.0 reported."""
    case, split = pd.factorize(table["patient"])[0], table.groupby(["repeat", "fold"]).ngroup().to_numpy()
    truth, outputs = table["outcome"].to_numpy(int), table.filter(like="probability_").to_numpy()
    weights = Bootstrap.of(np.arange(case.max() + 1), 1000, 0).weights[1:]
    samples = auc(Predictions(case, split, truth, outputs, truth, 0 * case), weights)
    return np.ptp(np.nanpercentile(samples, [2.5, 97.5]))


def one_cohort(cell: tuple[int, int, int, bool]) -> list[dict]:
    _, cases, classes, signal = cell
    random = np.random.default_rng(cell)
    table, new = (patients(random, classes_in_proportion(n, classes), SIGNAL * signal) for n in (cases, NEW_PATIENTS))
    runs = {repeats: robustrad.train(table, repeats=repeats, jobs=1) for repeats in (1, 5)}
    predicted = robustrad.predict(runs[1].files["model.robustrad"], new, jobs=1).table
    outcome, called = new["outcome"].to_numpy(), predicted["prediction"].to_numpy(int)
    truth = true_metrics(outcome, predicted.filter(like="probability_").to_numpy(float), called)
    by_volume = LogisticRegression().fit(np.log(table[VOLUME]), table["outcome"]).predict_proba(np.log(new[VOLUME]))
    gain = truth["auc"] - max(0.5, true_metrics(outcome, by_volume, called)["auc"])
    return [
        {"classes": classes, "signal": signal, "repeats": repeats, "cases": cases}
        | {name: holds(run.metrics[name], truth[name]) for name in METRICS}
        | {"gain": holds(run.metrics["baselines"]["volume"]["model_gain"], gain), "value": run.metrics["auc"]["value"]}
        | {"width": run.metrics["auc"]["high"] - run.metrics["auc"]["low"], "plain": percentile_width(run.table)}
        | {"claimed": run.metrics["auc"]["low"] > 0.5}
        for repeats, run in runs.items()
    ]


def validation() -> None:
    cells = list(product(range(COHORTS), (40, 80, 200), (2, 3), (False, True)))
    found = pd.DataFrame([row for rows in Workers(1).map_or_raise(one_cohort, cells, "Simulating") for row in rows])

    def row(label: tuple, rows: pd.DataFrame, target: str) -> tuple:
        means = rows.mean()
        figures = f"{means['value']:.2f}", f"{means['claimed']:.0%}", f"{means['auc']:.0%}"
        return *label, *figures, f"{means['width'] / means['plain']:.2f}", target

    by_cell = found.groupby(["classes", "signal", "repeats", "cases"])
    print_table(
        f"The cross-validated AUC of the default model, on {len(cells)} cohorts",
        ["Classes", "Signal", "Repeats", "Patients", "AUC", "Above 0.5", "Coverage", "Width / plain", "Target"],
        [*(row(*cell, "88%") for cell in by_cell), row(("All", "", "", ""), found, "92%, under 1.45")],
    )
    print_table(
        "Coverage of every metric, and of the gain over volume",
        ["Metric", "Overall", "Worst cell"],
        [(name, f"{found[name].mean():.1%}", f"{by_cell[name].mean().min():.0%}") for name in (*METRICS, "gain")],
    )


def fixed() -> None:
    """A fixed model needs no training: its scores are normal in each class, and its probabilities calibrated."""

    def tested(random: np.random.Generator, positives: int, distance: float) -> Predictions:
        truth = np.repeat([0, 1], [2 * positives, positives])
        score = random.normal(distance * (truth - 0.5))
        probability, case = expit(distance * score - np.log(2)), np.arange(len(truth))
        return Predictions(case, 0 * case, truth, np.c_[1 - probability, probability], (score > 0) * 1, 0 * case)

    def row(positives: int, distance: float) -> tuple:
        random = np.random.default_rng([positives, int(10 * distance)])
        large, bootstrap = tested(random, 50_000, distance), Bootstrap.of(np.arange(3 * positives), 1000, 0)
        truth = true_metrics(large.truth, large.outputs, large.predicted)
        sets = [ClassEstimates(tested(random, positives, distance), bootstrap).overall() for _ in range(TEST_SETS)]
        covered = [np.nanmean([holds(found[name].as_dict(), truth[name]) for found in sets]) for name in METRICS]
        return positives, f"{ndtr(distance / 2**0.5):.2f}", *(f"{share:.0%}" for share in covered), "90%"

    print_table(
        f"Coverage in {TEST_SETS} fixed test sets, with twice as many negative cases as positive ones",
        ["Positives", "True AUC", *METRICS, "Target"],
        (row(*cell) for cell in product((5, 10, 15), (0.5, 1.5, 2.56, 3.5))),
    )


if __name__ == "__main__":
    parts = {"validation": validation, "fixed": fixed}
    for part in sys.argv[1:] or parts:
        parts[part]()

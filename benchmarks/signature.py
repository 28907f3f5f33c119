"""What a signature loses on public tables, and what the usual intervals are worth after selection."""

import numpy as np
from harness import data_folder, print_table
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from survival import public_tables

import robustrad
from model import TABLES

CASES, FEATURES, KEPT, COHORTS = 100, 500, 5, 200


def losses() -> None:
    def row(name: str, metric: str, table: object, **outcome: object) -> tuple:
        metrics = robustrad.train(table, **outcome, max_features=KEPT, jobs=1).metrics
        full, difference = metrics["signature"]["full_model"], metrics["signature"]["minus_full_model"]
        values = (f"{each[metric]['value']:.3f}" for each in (metrics, full))
        return name, metric, *values, full["features"], "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**difference)

    rows = [row(name, "auc", data_folder() / f"tables/{name}.csv.gz", outcome="Target") for name in TABLES]
    rows += [
        row(name, "c_index", table.dropna(subset=[time, event]), time=time, event=event, features="*")
        for name, (table, time, event) in public_tables().items()
    ]
    print_table(
        f"At most {KEPT} features", ["Table", "Metric", "Signature", "Full", "Its features", "Difference"], rows
    )


def intervals_on_noise() -> None:
    random, y, significant = np.random.default_rng(0), np.arange(CASES) % 2, []
    for _ in range(COHORTS):
        x = robustrad.FeatureSelector("mrmr", count=KEPT).fit_transform(random.normal(size=(CASES, FEATURES)), y)
        refit, design = LogisticRegression(C=1e9).fit(x, y), np.c_[x, np.ones(CASES)]
        information = design.T * refit.predict_proba(x).prod(axis=1) @ design
        errors = np.sqrt(np.diag(np.linalg.inv(information)))[:KEPT]
        significant.append(np.abs(refit.coef_[0]) > norm.ppf(0.975) * errors)
    print_table(
        f"Wald intervals of the best {KEPT} of {FEATURES} features of noise, in {COHORTS} cohorts of {CASES}",
        ["Intervals that leave out 1", "Should be"],
        [(f"{np.mean(significant):.0%}", "5%")],
    )


if __name__ == "__main__":
    losses()
    intervals_on_noise()

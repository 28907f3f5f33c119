"""Survival and regression: the default model on public tables beside Coxnet, and the coverage of the intervals.

Name the parts to run: tables (two minutes) and coverage (five). ROBUSTRAD_SURVIVAL_PYTHON has scikit-survival.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from cohorts import patients
from harness import ONE_THREAD, best_seconds, data_folder, print_table
from intervals import holds

import robustrad
from robustrad.runtime.workers import Workers

COHORTS, NEW_PATIENTS, HORIZON = 40, 1500, 300
KINDS = {
    "survival": {"time": "days", "event": "died", "horizons": [HORIZON]},
    "continuous": {"outcome": "level", "outcome_type": "continuous"},
}


def public_tables() -> dict[str, tuple[pd.DataFrame, str, str]]:
    """Each with its features, and the names of its time and event."""
    folder = data_folder() / "tables"
    nsclc = pd.read_csv(folder / "multiscanner_nsclc.csv", na_values="#NAME?")
    lung1 = pd.read_csv(folder / "survival_lung1.csv.gz")
    time, event = "overall_survival_in_days", "event_overall_survival"
    clinical = pd.read_csv(folder / "survival_hn1_clinical.csv")[["id", time, event]]
    return {
        "Multi-scanner NSCLC": (nsclc.filter(regex="^(patient|days|event)$|^T1_"), "days", "event"),
        "Lung1": (lung1.iloc[:, [0, *range(8, lung1.shape[1])]], "Survival.time", "deadstatus.event"),
        "HN1": (pd.read_csv(folder / "survival_hn1_features.csv").merge(clinical), time, event),
    }


def coxnet(table: pd.DataFrame, time: str, event: str) -> list[float]:
    features = table.iloc[:, 1:].drop(columns=[time, event])
    with TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder, "t.npz"), x=features.fillna(features.mean()), time=table[time], event=table[event]
        )
        command = [os.environ["ROBUSTRAD_SURVIVAL_PYTHON"], Path(__file__).with_name("survival_peer.py"), path]
        return list(map(float, subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True).split()))


def tables() -> None:
    rows = {}
    for name, (table, time, event) in public_tables().items():
        table = table.dropna(subset=[time, event])

        def train(table: pd.DataFrame = table, time: str = time, event: str = event, **more: object) -> dict:
            return robustrad.train(table, time=time, event=event, features="*", jobs=1, **more).metrics

        metrics, without = train(), train(keep_volume=False)["c_index"]["value"]
        seconds, (peer, peer_seconds) = best_seconds(train, 2), coxnet(table, time, event)
        volume = metrics["baselines"]["volume"]["value"]
        rows[name] = metrics["c_index"]["value"], without, volume, peer, seconds, peer_seconds, peer_seconds / seconds
    rows["Mean"] = tuple(np.mean(list(rows.values()), axis=0))
    print_table(
        "The default's C (target: a mean of 0.62) and time on one core (10 s, and 5 times Coxnet's speed)",
        ["Table", "C", "Volume not kept", "Volume alone", "Coxnet", "Seconds", "Coxnet's", "Ratio"],
        [(name, *(f"{c:.3f}" for c in row[:4]), *(f"{s:.1f}" for s in row[4:])) for name, row in rows.items()],
    )


def simulated(random: np.random.Generator, cases: int, signal: bool) -> pd.DataFrame:
    """A hidden state shifts the features, and with ``signal`` the hazard and the amount too."""
    state = random.integers(2, size=cases)
    table, score = patients(random, state, 2.5).drop(columns="outcome"), signal * 1.6 * (state - 0.5)
    failure, censoring = random.exponential(500 * np.exp(-score)), random.uniform(100, 1200, cases)
    observed = {"days": np.minimum(failure, censoring), "died": (failure <= censoring) * 1, "failure": failure}
    return table.assign(**observed, level=score + random.normal(size=cases))


def true_survival(new: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, float]:
    """The AUC and the Brier score use the uncensored times, which a simulation knows."""
    time, risk, failed = new["days"].to_numpy(), predicted["risk"].to_numpy(float), new["failure"].to_numpy() <= HORIZON
    right, earlier = (1 + np.sign(risk[:, None] - risk)) / 2, new["failure"].to_numpy()
    return {
        "c_index": right[(time[:, None] < time) & (new["died"].to_numpy() > 0)[:, None]].mean(),
        "uno_c": right[(earlier[:, None] < earlier) & failed[:, None]].mean(),
        "auc": right[np.ix_(failed, ~failed)].mean(),
        "brier": np.mean((predicted[f"survival_{HORIZON}"] - ~failed) ** 2),
    }


def true_regression(new: pd.DataFrame, predicted: pd.DataFrame) -> dict[str, float]:
    errors, plain = new["level"] - predicted["prediction"], new["level"] - predicted["training_mean"]
    return {"r2": 1 - errors @ errors / (plain @ plain), "mae": errors.abs().mean(), "rmse": np.mean(errors**2) ** 0.5}


def one_cohort(cell: tuple[int, int, bool]) -> list[dict]:
    random, (_, cases, signal), rows = np.random.default_rng(cell), cell, []
    table, new = simulated(random, cases, signal), simulated(random, NEW_PATIENTS, signal)
    for kind, settings in KINDS.items():
        run = robustrad.train(table.drop(columns="failure"), **settings, bootstraps=300, jobs=1)
        predicted = robustrad.predict(run.files["model.robustrad"], new, jobs=1).table
        truth = (true_survival if kind == "survival" else true_regression)(new, predicted)
        found = run.metrics | run.metrics.get("horizons", {}).get(str(HORIZON), {})
        covered = {name: holds(found[name], value) for name, value in truth.items()}
        leading = found[next(iter(truth))]
        if kind == "survival":
            claims = {"claimed": leading["low"] > 0.5, "log-rank": found["risk_groups"]["log_rank_p_widened"] < 0.05}
        else:
            covered["prediction"] = (
                new["level"].between(predicted["prediction_low"], predicted["prediction_high"]).mean()
            )
            claims = {"claimed": leading["low"] > 0}
        rows.append({"kind": kind, "signal": signal, "cases": cases, "value": leading["value"]} | claims | covered)
    return rows


def coverage() -> None:
    cells = list(product(range(COHORTS), (60, 150), (False, True)))
    found = pd.DataFrame([row for rows in Workers(1).map_or_raise(one_cohort, cells, "Simulating") for row in rows])
    for kind, rows in found.groupby("kind"):
        means = rows.drop(columns="kind").dropna(axis=1, how="all").astype(float).groupby(["signal", "cases"]).mean()
        print_table(
            f"{kind.capitalize()}: mean C or R², claims of a signal, coverage (target 90%); {COHORTS} cohorts a row",
            ["Signal", "Patients", *means],
            [(bool(signal), int(cases), *row.map("{:.3f}".format)) for (signal, cases), row in means.iterrows()],
        )


if __name__ == "__main__":
    parts = {"tables": tables, "coverage": coverage}
    for part in sys.argv[1:] or parts:
        parts[part]()

"""What ComBat leaves of real and invented sites, and its speed beside neuroCombat on simulated tables.

Name parts to run only those: ``sites``, ``speed`` or ``memory``. The non-parametric peer alone takes about a minute.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import ROBUSTRAD, best_seconds, data_folder, print_table, whole_process

import robustrad
from robustrad import ComBat
from robustrad.io.tables.files import write_table
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.study.verify.combat import neuro_combat

FEATURES, SITES = 2000, 5
DRAWS = 5
LIDC = {"setting": {"resampledPixelSpacing": [1, 1, 1]}, "imageType": {"Original": {}, "LoG": {"sigma": [1.0, 2.0]}}}


def real_tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """The patient, the scanner's maker as the site, and the features."""
    lungs = pd.read_csv(data_folder() / "tables/multiscanner_nsclc.csv", na_values="#NAME?").copy()
    yield "NSCLC", pd.concat([lungs["patient"], lungs["Manufacturer"].rename("site"), lungs.iloc[:, 13:]], axis=1)
    nodules = robustrad.extract(data_folder() / "lidc/cohort.csv", params=LIDC).table
    yield "LIDC", nodules.filter(regex="^(patient|case|site)$|^original_|^log-")


def after_harmonising(table: pd.DataFrame, scaling: str) -> list[float]:
    """The AUC for the site before and after, the share of features that differ after, and those turned negative."""
    results = robustrad.harmonize(table, scaling=scaling)
    (block,) = results.metrics["harmonization"]["blocks"]
    features = table.drop(columns="patient").select_dtypes("number")
    turned = (features.min() > 0) & (results.table[features.columns].min() <= 0)
    return [*block["site_auc"].values(), block["share_differing"]["after"], turned.sum()]


def site_aucs() -> Iterator[tuple[str, ...]]:
    for name, table in real_tables():
        patients, two = pd.factorize(table["patient"])[0], table["site"].isin(table["site"].value_counts().index[:2])
        arms = {"all makers": [table], "the two largest makers": [table[two]]}
        for count in (2, 4):
            drawn = np.random.default_rng(count).integers(count, size=(DRAWS, patients.max() + 1))
            arms[f"{count} invented sites"] = [table.assign(site=labels[patients].astype(str)) for labels in drawn]
        for arm, tables in arms.items():
            plain, ranked = (np.array([after_harmonising(each, how) for each in tables]) for how in ("none", "rank"))
            yield f"{name}, {arm}", f"{ranked[:, 0].mean():.2f}", _shown(plain), _shown(ranked)


def _shown(draws: np.ndarray) -> str:
    _, auc, differing, turned = draws.T
    return f"{auc.mean():.2f} (at most {auc.max():.2f}); {differing.mean():.0%}; {turned.max():.0f}"


def simulated(patients: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    random = np.random.default_rng(0)
    sites, age = np.arange(patients) % SITES, random.normal(60, 10, patients)
    shifts, scales = random.normal(size=(SITES, FEATURES)), random.uniform(0.5, 2, (SITES, FEATURES))
    values = 0.05 * age[:, None] + shifts[sites] + scales[sites] * random.normal(size=(patients, FEATURES))
    return values, sites.astype(str), pd.DataFrame({"age": age})


def speeds() -> Iterator[tuple[str, ...]]:
    values, sites, covariates = simulated(1000)
    for shrinkage, target, repeats in (("parametric", 5, 5), ("nonparametric", 20, 1)):
        settings = HarmonizationSettings(scaling="none", shrinkage=shrinkage)
        combat = ComBat.from_settings(settings)
        ours = best_seconds(partial(combat.fit_transform, values, batch=sites, covariates=covariates))
        theirs = best_seconds(partial(neuro_combat, values, sites, covariates, settings), repeats)
        yield shrinkage, f"{target}x", f"{theirs:.3g} s", f"{ours:.3g} s", f"{theirs / ours:.0f}x"
        ours = best_seconds(
            partial(combat.set_params(scaling="rank").fit_transform, values, batch=sites, covariates=covariates)
        )
        yield f"{shrinkage}, on normal scores", "", "", f"{ours:.3g} s", f"{theirs / ours:.1f}x"


def memory() -> Iterator[tuple[str, ...]]:
    values, sites, covariates = simulated(10_000)
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        write_table(pd.concat([covariates.assign(site=sites), pd.DataFrame(values).add_prefix("f")], axis=1), table)
        seconds, gigabytes = whole_process([*ROBUSTRAD, "harmonize", table, "--covariates", "age", "-o", folder])
    yield "robustrad harmonize, with diagnostics and report", "under 3 GB", f"{gigabytes:.1f} GB", f"{seconds:.0f} s"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["sites", "speed", "memory"]
    if "sites" in parts:
        title = "AUC for the site (target for invented ones: under 0.62); features that differ; those turned negative"
        print_table(title, ["Sites", "Raw", "--scaling none", "Default"], site_aucs())
    if "speed" in parts:
        header = ["Form", "Target", "neuroCombat", "Ours", "Ratio"]
        print_table("ComBat: fit and transform of 1,000 patients by 2,000 features", header, speeds())
    if "memory" in parts:
        print_table("ComBat: 10,000 patients by 2,000 features", ["Task", "Target", "Memory", "Time"], memory())

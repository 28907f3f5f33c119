"""ComBat beside neuroCombat, on simulated tables. The non-parametric peer alone takes about a minute."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import ROBUSTRAD, best_seconds, print_table, whole_process

from robustrad import ComBat
from robustrad.io.tables.files import write_table
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.study.verify.combat import neuro_combat

FEATURES, SITES = 2000, 5


def simulated(patients: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    random = np.random.default_rng(0)
    sites, age = np.arange(patients) % SITES, random.normal(60, 10, patients)
    shifts, scales = random.normal(size=(SITES, FEATURES)), random.uniform(0.5, 2, (SITES, FEATURES))
    values = 0.05 * age[:, None] + shifts[sites] + scales[sites] * random.normal(size=(patients, FEATURES))
    return values, sites.astype(str), pd.DataFrame({"age": age})


def speeds() -> Iterator[tuple[str, ...]]:
    values, sites, covariates = simulated(1000)
    for shrinkage, target, repeats in (("parametric", 5, 5), ("nonparametric", 20, 1)):
        settings = HarmonizationSettings(shrinkage=shrinkage)
        combat = ComBat.from_settings(settings)
        ours = best_seconds(partial(combat.fit_transform, values, batch=sites, covariates=covariates))
        theirs = best_seconds(partial(neuro_combat, values, sites, covariates, settings), repeats)
        yield shrinkage, f"{target}x", f"{theirs:.3g} s", f"{ours:.3g} s", f"{theirs / ours:.0f}x"


def memory() -> Iterator[tuple[str, ...]]:
    values, sites, covariates = simulated(10_000)
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        write_table(pd.concat([covariates.assign(site=sites), pd.DataFrame(values).add_prefix("f")], axis=1), table)
        seconds, gigabytes = whole_process([*ROBUSTRAD, "harmonize", table, "--covariates", "age", "-o", folder])
    yield "robustrad harmonize, with diagnostics and report", "under 3 GB", f"{gigabytes:.1f} GB", f"{seconds:.0f} s"


if __name__ == "__main__":
    header = ["Form", "Target", "neuroCombat", "Ours", "Ratio"]
    print_table("ComBat: fit and transform of 1,000 patients by 2,000 features", header, speeds())
    print_table("ComBat: 10,000 patients by 2,000 features", ["Task", "Target", "Memory", "Time"], memory())

"""What is reported where the site follows the outcome, 80% against 20%.

Name the parts to run: noise (ten minutes on one core), tiny and lidc (a minute or two each).
"""

import sys

import numpy as np
import pandas as pd
from cohorts import FEATURES, at_sites, linked_sites, patients
from harness import print_table

import robustrad
from model import lidc
from robustrad.model.learners.catalogue import LEARNERS
from robustrad.robustness.variants import AUGMENTATIONS

IMAGES = ["original", "wavelet-LLH", "wavelet-meanLLH", "log-sigma-1-0-mm-3D", "pooledwavelet-LLH", "simoncelli-1"]
IMAGES += ["patch-R1-S2-P3-K64", "quantized-R1-S2-Lloyd-Ng32"]
COHORTS, TINY_COHORTS = 12, 60
# The presets' grids stay whole, but for the counts. One repeat is as unbiased as fifty.
SHORT = {"repeats": 1, "feature_counts": [1, 5, 30], "leak_through": None, "leak_outcome": False, "leak_scaler": False}


def confounded(seed: int, cases: int, sites: int, signal: float) -> pd.DataFrame:
    random, truth = np.random.default_rng([seed, cases, sites]), np.arange(cases) % 2
    table = at_sites(random, patients(random, truth, signal), linked_sites(random, truth, sites))
    names = {f"original_glcm_F{number}": f"{IMAGES[number % 8]}_glcm_F{number}" for number in range(FEATURES)}
    return table.rename(columns=names)


def with_contours(table: pd.DataFrame) -> pd.DataFrame:
    random, features = np.random.default_rng(0), table.filter(like="_glcm_")
    copies = {name: features * random.lognormal(0, 0.1, features.shape) for name in AUGMENTATIONS}
    variants = {"original": features} | copies
    return pd.concat(table.assign(**values, variant=name, draw=1) for name, values in variants.items())


def means(runs: list[robustrad.Results]) -> list[str]:
    found = pd.DataFrame(run.metrics["auc"] | {"pooled": run.metrics["pooled_auc"]["value"]} for run in runs)
    figures = found["value"].mean(), found["pooled"].mean(), (found["high"] - found["low"]).mean()
    return [*(f"{figure:.2f}" for figure in figures), f"{(found['low'] > 0.5).sum()} of {len(found)}"]


def noise() -> None:
    tables = [confounded(seed, 160, 2, 0) for seed in range(COHORTS)]
    arms: dict[str, dict] = {
        f"{name}, {choice}": {"classifiers": [name], "harmonization": [choice]}
        for name in LEARNERS
        for choice in ("combat", "none")
    }
    arms |= {
        f"preset {name}": {"preset": name} for name in ("endometriosis", "patch-texture", "perturbation", "rotation")
    }

    def row(label: str, settings: dict) -> tuple:
        given = map(with_contours, tables) if settings.get("preset") == "perturbation" else tables
        return label, *means([robustrad.train(table, jobs=1, **SHORT, **settings) for table in given]), "under 0.56"

    header = ["Settings", "AUC", "Pooled", "Width", "Above 0.5", "Target"]
    print_table("No signal, 160 patients at two sites", header, (row(*arm) for arm in arms.items()))


def tiny() -> None:
    def row(sites: int, signal: float) -> tuple:
        tables = (confounded(seed, 120, sites, signal) for seed in range(TINY_COHORTS))
        return sites, signal, *means([robustrad.train(table, repeats=1, jobs=1) for table in tables])

    header = ["Sites", "Signal", "AUC", "Pooled", "Width", "Above 0.5"]
    print_table("120 patients at few or many sites", header, (row(n, signal) for signal in (0, 2) for n in (2, 40)))


def invented_sites() -> None:
    table = robustrad.extract(lidc(994), jobs=1).table.drop(columns="site")
    patient = pd.factorize(table["patient"])[0]
    malignant = (table["outcome"] == "malignant").groupby(patient).max().to_numpy(int)

    def row(seed: int | None, shifted: bool) -> tuple:
        random = np.random.default_rng(seed)
        sited = at_sites(random, table, linked_sites(random, malignant, 2)[patient])
        given = table if seed is None else sited if shifted else table.assign(site=sited["site"])
        metrics = robustrad.train(given, jobs=1).metrics
        figures = metrics["auc"], metrics.get("pooled_auc", metrics["auc"]), metrics["brier"]
        label = "none" if seed is None else f"draw {seed}{', with scanner effects' * shifted}"
        return label, *(f"{figure['value']:.3f}" for figure in figures), "AUC within 0.02 of the first"

    arms = [(None, False), (0, False), (1, False), (0, True), (1, True)]
    print_table("LIDC with invented sites", ["Sites", "AUC", "Pooled", "Brier", "Target"], (row(*arm) for arm in arms))


if __name__ == "__main__":
    parts = {"noise": noise, "tiny": tiny, "lidc": invented_sites}
    for part in sys.argv[1:] or parts:
        parts[part]()

"""Small invented feature tables, with every kind of column and copy that the presets need."""

from dataclasses import replace

import numpy as np
import pandas as pd

from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.outcomes.classes import Classes
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.recipes import list_recipes
from robustrad.robustness.variants import AUGMENTATIONS
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.presets import PRESETS
from robustrad.settings.study import StudySettings
from robustrad.study.context import Study
from robustrad.study.training_set import training_set

IMAGES = (
    "original",
    "wavelet-LLH",
    "wavelet-meanLLH",
    "log-sigma-1-0-mm-3D",
    "pooledwavelet-LLH",
    "simoncelli-1",
    "patch-R1-S2-P3-K64",
    "quantized-R1-S2-Lloyd-Ng32",
)
CLASSIFIERS = [name for name, learner in LEARNERS.items() if "classes" in learner.outcomes]
VOLUME = "original_shape_MeshVolume"
QUICK = {"folds": 3, "repeats": 1, "inner_folds": 2, "bootstraps": 100, "jobs": 1}


def feature_table(patients=40, signal=0.0, lesions=1, per_image=4, classes=("benign", "malignant"), seed=0):
    """Each image's first feature carries the signal. A patient's lesions are nearly alike, so a split patient shows."""
    random = np.random.default_rng(seed)
    names = [f"{image}_glcm_F{number}" for image in IMAGES for number in range(per_image)]
    outcome, site = random.permutation(patients) % len(classes), random.permutation(patients) % 3
    values = random.normal(size=(patients, len(names))) + site[:, None]
    values[:, ::per_image] += signal * outcome[:, None]
    who = np.repeat(np.arange(patients), lesions)
    described = pd.DataFrame(
        {
            "patient": [f"person-{number:03}" for number in who],
            "case": [f"lesion-{number:03}" for number in range(len(who))],
            "outcome": np.array(classes)[outcome[who]],
            "site": np.array(["North", "South", "West"])[site[who]],
            "age": random.integers(40, 80, patients)[who],
            VOLUME: random.lognormal(7, 1, len(who)),
        }
    )
    features = pd.DataFrame(values[who] + random.normal(0, 0.05, (len(who), len(names))), columns=names)
    return pd.concat([described, features], axis=1)


def with_copies(table, column, spreads):
    """A row for each case and each named copy, whose features differ by noise of the given size."""
    random, copies = np.random.default_rng(1), []
    features = [name for name in table if "_glcm_" in name]
    for name, spread in spreads.items():
        copy = table.assign(**{column: name, "draw": 1})
        copy[features] += random.normal(size=(len(table), len(features))) * spread
        copies.append(copy)
    return pd.concat(copies, ignore_index=True)


def perturbed(table):
    """The last feature of each image does not survive erosion, and the one before it only just."""
    erosion = [{"F3": 3.0, "F2": 1.0}.get(name[-2:], 0.1) for name in table if "_glcm_" in name]
    spreads = {"original": 0, "erosion": np.array(erosion), "dilation": 0.1} | dict.fromkeys(AUGMENTATIONS, 0.3)
    return with_copies(table, "variant", spreads)


def rotated(table):
    """Rotation drowns the wavelet band's features, and leaves the others alone."""
    drowned = np.array([5.0 * name.startswith("wavelet-LLH") for name in table if "_glcm_" in name])
    return with_copies(table, "angle", {0.0: 0, 30.0: drowned / 2, 60.0: drowned})


def small_preset(name):
    """A preset with every kind of part, and fewer folds and values of each."""
    preset = PRESETS[name].study.model
    smaller = {"folds": 3, "repeats": 1, "inner_folds": 2, "bootstraps": 100, "feature_counts": (1, 3)}
    return replace(preset, **smaller, redundancy=preset.redundancy[:1])


def table_for(name, table):
    """With the copies that a preset needs."""
    return perturbed(table) if name in ("default", "perturbation") else rotated(table) if name == "rotation" else table


def experiment_of(table, settings, combat=None):
    combat = combat or HarmonizationSettings()
    study = Study.of_table(table, StudySettings(steps=(), model=settings, harmonization=combat))
    dataset = training_set({"features": study.table}, settings, combat).dataset
    return Experiment(dataset, list_recipes(dataset, settings), settings, combat, seed=0)


def classes_of(y):
    return Classes(tuple(map(str, range(y.max() + 1))), y)


SURVIVAL, AMOUNT = {"time": "days", "event": "died"}, {"outcome": "level", "outcome_type": "continuous"}


def with_time_and_amount(table, effect=1.0, seed=0):
    """Each patient gets a survival time and an amount, which follow the first feature within its site."""
    random, patient = np.random.default_rng(seed), pd.factorize(table["patient"])[0]
    first = table["original_glcm_F0"] - table.groupby("site")["original_glcm_F0"].transform("mean")
    score = effect * first.groupby(patient).first().to_numpy()
    failure, censoring = random.exponential(500 * np.exp(-score)), random.uniform(0, 2000, len(score))
    outcomes = {
        "days": np.ceil(np.minimum(failure, censoring)),
        "died": (failure <= censoring) * 1,
        "level": 50 + 10 * (score + random.normal(size=len(score))),
    }
    return table.drop(columns="outcome").assign(**{name: values[patient] for name, values in outcomes.items()})

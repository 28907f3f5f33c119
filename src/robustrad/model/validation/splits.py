"""Splits of the cases that never divide a patient."""

from dataclasses import dataclass

import numpy as np

from robustrad.errors import InputError
from robustrad.model.dataset import Dataset
from robustrad.randomness import generator
from robustrad.settings.model import ModelSettings
from robustrad.stats.folds import deal, patient_folds, patients_by_stratum
from robustrad.wording import number_of


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray
    repeat: int = 0
    fold: int = 0


def outer_splits(dataset: Dataset, settings: ModelSettings, seed: int) -> list[Split]:
    """The splits whose test cases give the result."""
    rows, strata, patients = np.arange(len(dataset)), dataset.outcome.strata, dataset.patients
    if settings.validation == "leave-one-site-out":
        tests = [[dataset.sites == site for site in _sites_to_leave_out(dataset)]]
    elif settings.validation == "held-out":
        shares = np.array([settings.test_share, 1 - settings.test_share])
        groups = kept_together(dataset, rows, round(1 / settings.test_share))
        tests = [[deal(strata, groups, shares, generator(seed, "held-out")) == 0]]
    else:
        groups = kept_together(dataset, rows, settings.folds)
        tests = [
            patient_folds(strata, groups, settings.folds, generator(seed, "folds", repeat))
            for repeat in range(settings.repeats)
        ]
    splits = [
        Split(rows[~np.isin(patients, patients[test])], rows[test], repeat, fold)
        for repeat, folds in enumerate(tests)
        for fold, test in enumerate(folds)
    ]
    for split in splits:
        sizes = patients_by_stratum(strata[split.train], patients[split.train], strata.max() + 1)
        if sizes.min() < 2:
            by_site = settings.validation == "leave-one-site-out"
            where = f"the site '{dataset.sites[split.test[0]]}'" if by_site else "a fold"
            raise InputError(
                f"Setting {where} aside leaves {number_of(sizes.min(), 'patient')} of the class "
                f"'{dataset.outcome.names[sizes.argmin()]}' to train on, and 2 are the fewest. Add patients, "
                "merge that class into another, or use cross-validation with more folds."
            )
    return splits


def kept_together(dataset: Dataset, rows: np.ndarray, folds: int) -> np.ndarray:
    """A number for each of these rows, shared by those that must be in one fold: a patient's, or a tiny site's.

    Spread over the folds, a tiny site would leave hardly a pair of its cases for one model to rank.
    """
    patients = dataset.patients[rows]
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    site = dataset.site_numbers[rows][first]
    size = np.bincount(site)[site]
    tiny = (size > 1) & (size < 2 * folds) & (size <= len(first) / (2 * folds))
    groups = np.where(tiny[patient], -1 - site[patient], patients)
    return groups if patients_by_stratum(dataset.outcome.take(rows).strata, groups).min() >= max(folds, 3) else patients


def _sites_to_leave_out(dataset: Dataset) -> list[str]:
    sites = [site for site in np.unique(dataset.sites).tolist() if site]
    if len(sites) < 2:
        raise InputError("Leaving one site out needs at least two sites. Name their column with --batch.")
    return sites

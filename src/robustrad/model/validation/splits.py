"""Splits of the cases that never divide a patient."""

from dataclasses import dataclass

import numpy as np

from robustrad.errors import InputError
from robustrad.model.dataset import Cases
from robustrad.randomness import generator
from robustrad.settings.model import ModelSettings


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    test: np.ndarray
    repeat: int = 0
    fold: int = 0


def outer_splits(cases: Cases, settings: ModelSettings, seed: int) -> list[Split]:
    """The splits whose test cases give the result."""
    everyone = np.arange(len(cases))
    if settings.validation == "leave-one-site-out":
        tests = [[cases.sites == site for site in _sites_to_leave_out(cases)]]
    elif settings.validation == "held-out":
        shares = np.array([settings.test_share, 1 - settings.test_share])
        tests = [[_deal(cases.outcome, cases.patients, shares, generator(seed, "held-out")) == 0]]
    else:
        tests = [
            patient_folds(cases.outcome, cases.patients, settings.folds, generator(seed, "folds", repeat))
            for repeat in range(settings.repeats)
        ]
    splits = [
        Split(everyone[~np.isin(cases.patients, cases.patients[test])], everyone[test], repeat, fold)
        for repeat, folds in enumerate(tests)
        for fold, test in enumerate(folds)
    ]
    for split in splits:
        patients = patients_by_class(cases.outcome[split.train], cases.patients[split.train], len(cases.classes))
        if patients.min() < 2:
            where = (
                f"the site '{cases.sites[split.test[0]]}'" if settings.validation == "leave-one-site-out" else "a fold"
            )
            raise InputError(
                f"Setting {where} aside leaves {patients.min()} patient(s) of the class "
                f"'{cases.classes[patients.argmin()]}' to train on, and 2 are the fewest. Add patients, merge that "
                "class into another, or use cross-validation with more folds."
            )
    return splits


def patient_folds(
    outcome: np.ndarray, patients: np.ndarray, folds: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Which rows each fold tests. So that each has all classes, the rarest one's patients limit the folds."""
    folds = max(2, min(folds, patients_by_class(outcome, patients, outcome.max() + 1).min()))
    dealt = _deal(outcome, patients, np.ones(folds), random)
    return [dealt == fold for fold in np.unique(dealt)]


def inner_folds(outcome: np.ndarray, patients: np.ndarray, folds: int, random: np.random.Generator) -> list[np.ndarray]:
    """As ``patient_folds``, without any fold that would leave a class out of training."""
    classes = len(np.unique(outcome))
    tests = patient_folds(outcome, patients, folds, random)
    return [test for test in tests if len(np.unique(outcome[~test])) == classes]


def patients_by_class(outcome: np.ndarray, patients: np.ndarray, classes: int) -> np.ndarray:
    return np.array([len(np.unique(patients[outcome == member])) for member in range(classes)])


def _deal(outcome: np.ndarray, patients: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each row's part. Patients go in random order, rare classes first, to the part that most lacks their class."""
    patient = np.unique(patients, return_inverse=True)[1]
    holds = np.zeros((patient.max() + 1, outcome.max() + 1))
    np.add.at(holds, (patient, outcome), 1)
    frequency = np.argsort(np.argsort(np.count_nonzero(holds, axis=0), kind="stable"))
    rarest = np.where(holds > 0, frequency, len(frequency)).argmin(axis=1)
    filled = np.zeros((len(shares), holds.shape[1]))
    part = np.empty(len(holds), int)
    for who in np.lexsort((random.permutation(len(holds)), frequency[rarest])):
        part[who] = np.lexsort((filled.sum(axis=1) / shares, filled[:, rarest[who]] / shares))[0]
        filled[part[who]] += holds[who]
    return part[patient]


def _sites_to_leave_out(cases: Cases) -> list[str]:
    sites = [site for site in np.unique(cases.sites).tolist() if site]
    if len(sites) < 2:
        raise InputError("Leaving one site out needs at least two sites. Name their column with --batch.")
    return sites

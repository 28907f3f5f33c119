"""Stratified folds that never divide a patient."""

import numpy as np


def patient_folds(
    strata: np.ndarray, patients: np.ndarray, folds: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Which rows each fold tests. So that each has all strata, the rarest one's patients limit the folds."""
    folds = max(2, min(folds, patients_by_stratum(strata, patients).min()))
    dealt = deal(strata, patients, np.ones(folds), random)
    return [dealt == fold for fold in np.unique(dealt)]


def inner_folds(strata: np.ndarray, patients: np.ndarray, folds: int, random: np.random.Generator) -> list[np.ndarray]:
    """As ``patient_folds``, without any fold that would leave a stratum out of training."""
    tests = patient_folds(strata, patients, folds, random)
    return [test for test in tests if len(np.unique(strata[~test])) == len(np.unique(strata))]


def patients_by_stratum(strata: np.ndarray, patients: np.ndarray, count: int = 0) -> np.ndarray:
    """How many patients each stratum has, for at least ``count`` strata."""
    return np.array([len(np.unique(patients[strata == stratum])) for stratum in range(max(count, strata.max() + 1))])


def deal(strata: np.ndarray, patients: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each row's part. Patients go in random order, rare strata first, to the part that most lacks their stratum."""
    patient = np.unique(patients, return_inverse=True)[1]
    holds = np.zeros((patient.max() + 1, strata.max() + 1))
    np.add.at(holds, (patient, strata), 1)
    frequency = np.argsort(np.argsort(np.count_nonzero(holds, axis=0), kind="stable"))
    rarest = np.where(holds > 0, frequency, len(frequency)).argmin(axis=1)
    filled = np.zeros((len(shares), holds.shape[1]))
    part = np.empty(len(holds), int)
    for who in np.lexsort((random.permutation(len(holds)), frequency[rarest])):
        part[who] = np.lexsort((filled.sum(axis=1) / shares, filled[:, rarest[who]] / shares))[0]
        filled[part[who]] += holds[who]
    return part[patient]

"""The share of pairs of cases that a score puts in the right order."""

import numpy as np


def concordance(
    score: np.ndarray, positive: np.ndarray, weights: np.ndarray, blocks: np.ndarray | int = 0
) -> np.ndarray:
    """For each row of weights: the pairs of a positive and a negative case that are in order, and all such pairs.

    Only cases with the same number in ``blocks`` form a pair. A tie counts as half.
    """
    start = np.broadcast_to(blocks * len(score), score.shape)
    place = start + np.searchsorted(np.sort(score), score)
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(place[negatives])]
    below = np.zeros((len(weights), len(negatives) + 1))
    np.cumsum(weights[:, negatives], axis=1, out=below[:, 1:])
    first, lower, upper, last = (
        below[:, np.searchsorted(place[negatives], edge[positive])]
        for edge in (start, place, place + 1, start + len(score))
    )
    return (weights[:, positive] * [(lower + upper) / 2 - first, last - first]).sum(axis=2)


def worth_of_pairs(positive: np.ndarray, blocks: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """How many independent trials the pairs are worth, and by what factor resampling overstates their variance.

    Both hold for a score that is noise, and is the same for all of a patient's entries. For one block of m and n
    patients, the first is the 3mn / (m + n + 1) of the Mann-Whitney test. The second is near 1 unless blocks are tiny.
    """
    from scipy.sparse import csr_array

    shape = blocks.max() + 1, patients.max() + 1
    ones, zeros = (
        csr_array((np.ones(side.sum()), (blocks[side], patients[side])), shape) for side in (positive, ~positive)
    )
    m, n = ones.sum(axis=1), zeros.sum(axis=1)
    if not m @ n:
        return 0.0, 1.0
    by_patient = np.sum((n @ ones) ** 2) + np.sum((m @ zeros) ** 2)
    by_pair = ((ones @ ones.T) * (zeros @ zeros.T)).sum()
    return 3 * (m @ n) ** 2 / (by_patient + by_pair), (by_patient + 7 * by_pair) / (by_patient + by_pair)

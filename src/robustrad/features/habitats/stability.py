"""How far two sets of habitats agree, and how well a number of habitats suits the voxels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from robustrad.errors import InputError
from robustrad.features.habitats.centres import Habitats, learn_habitats
from robustrad.features.habitats.voxels import standardised
from robustrad.randomness import generator

_SILHOUETTE_VOXELS = 1000


def matched(first: Habitats, second: Habitats, values: np.ndarray, weights: np.ndarray) -> tuple[Habitats, bool]:
    """The second habitats, numbered like those of the first that they overlap most; and whether that changed them."""
    from scipy.optimize import linear_sum_assignment

    numbers, order = linear_sum_assignment(_shared(first, second, values, weights), maximize=True)
    return replace(second, centres=second.centres[order]), bool((order != numbers).any())


def agreement(first: Habitats, second: Habitats, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted share of the voxels to which both give the same number, and then each habitat's Dice overlap."""
    counts = _shared(first, second, values, weights)
    return np.array([counts.trace() / counts.sum(), *2 * counts.diagonal() / (counts.sum(0) + counts.sum(1))])


def separation(
    habitats: Habitats, counts: Iterable[int], values: np.ndarray, weights: np.ndarray, seed: int
) -> Iterator[dict[str, float]]:
    """The share of the variance that each count of habitats explains, and their silhouette, on a weighted draw."""
    from sklearn.metrics import silhouette_score

    drawn = values[generator(seed, "silhouette").choice(len(values), _SILHOUETTE_VOXELS, p=weights / weights.sum())]
    for count in counts:
        try:
            other = learn_habitats(drawn, np.ones(len(drawn)), replace(habitats.settings, count=count), seed)
        except InputError:  # There are fewer kinds of voxel.
            return
        scores, labels = standardised(drawn, other.mean, other.spread), other.labels(drawn)
        explained = 1 - np.square(scores - other.centres[labels - 1]).sum() / np.square(scores).sum()
        yield {"count": count, "explained": float(explained), "silhouette": float(silhouette_score(scores, labels))}


def _shared(first: Habitats, second: Habitats, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.zeros((first.settings.count,) * 2)
    np.add.at(counts, (first.labels(values) - 1, second.labels(values) - 1), weights)
    return counts

"""Rows added to a training fold, each of which remembers the patients that it came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from robustrad.model.outcomes.protocol import Outcome
from robustrad.settings.model import Amount, Resampler

COPIES = 3
"""The rows that augmentation adds for each case."""
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Training:
    """The measured rows, then any added ones."""

    x: np.ndarray
    outcome: Outcome
    parents: np.ndarray
    """For each row, the two patients that it lies between. Only an interpolated row has two different ones."""
    measured: int

    @classmethod
    def of(cls, x: np.ndarray, outcome: Outcome, patients: np.ndarray) -> Self:
        return cls(x, outcome, np.column_stack([patients, patients]), len(x))

    def without_added(self) -> Self:
        rows = np.arange(self.measured)
        return replace(self, x=self.x[: len(rows)], outcome=self.outcome.take(rows), parents=self.parents[rows])


def balanced_weights(strata: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1 and the same sum in each stratum."""
    sizes = np.bincount(strata)
    return len(strata) / (len(sizes) * sizes[strata])


def selection_weights(outcome: Outcome) -> np.ndarray:
    """Selectors give every class the same say. Events and amounts count as they come."""
    return balanced_weights(outcome.strata) if outcome.kind == "classes" else np.ones(len(outcome.truth))


def resample(
    training: Training,
    method: Resampler,
    amount: Amount,
    random: np.random.Generator,
    perturbed: Callable[[], np.ndarray],
) -> Training:
    """``perturbed()`` gives the rows' values from perturbed contours, as ``[copy, row, column]``."""
    if method == "none":
        return training
    x, origins, parents = [training.x], [np.arange(len(training.x))], [training.parents]
    sizes = np.bincount(training.outcome.strata)
    for member, count in enumerate(sizes.max() - sizes if amount == "balance" else COPIES * sizes):
        if not count:
            continue
        rows = np.flatnonzero(training.outcome.strata == member)
        if method == "perturbation":
            sources, added = _perturbed_copies(perturbed(), rows, count, random)
            partners = sources
        else:
            sources, partners = _pairs(training, rows, count, method, random)
            added = training.x[sources] + random.random((count, 1)) * (training.x[partners] - training.x[sources])
        x.append(added)
        origins.append(sources)
        parents.append(training.parents[np.column_stack([sources, partners]), 0])
    outcome = training.outcome.take(np.concatenate(origins))
    return Training(np.concatenate(x), outcome, np.concatenate(parents), training.measured)


def _perturbed_copies(
    copies: np.ndarray, rows: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Every case gives one copy before any gives two, and repeats none while it has one unused."""
    turn, place = np.divmod(np.arange(count), len(rows))
    kinds = random.permuted(np.tile(np.arange(COPIES), (len(rows), 1)), axis=1)
    sources = random.permutation(rows)[place]
    return sources, copies[(turn - turn % COPIES + kinds[place, turn % COPIES]) % len(copies), sources]


def _pairs(
    training: Training, rows: np.ndarray, count: int, method: Resampler, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one class between which new ones will lie."""
    if method == "ros" or len(rows) == 1:
        sources = random.choice(rows, count)
        return sources, sources
    distance = cdist(np.ascontiguousarray(training.x[rows]), np.ascontiguousarray(training.x), "sqeuclidean")
    distance[np.arange(len(rows)), rows] = np.inf
    neighbours = min(_NEIGHBOURS, len(rows) - 1)
    if method == "smote":
        chosen = random.integers(len(rows), size=count)
    else:
        strangers = ~np.isin(np.argsort(distance, kind="stable")[:, :neighbours], rows)
        chosen = np.repeat(np.arange(len(rows)), apportion(strangers.sum(axis=1), count))
    kin = rows[np.argsort(distance[:, rows], kind="stable")[:, :neighbours]]
    return rows[chosen], kin[chosen, random.integers(neighbours, size=count)]


def apportion(claims: np.ndarray, count: int) -> np.ndarray:
    """Whole shares that sum to ``count``, by largest remainder."""
    claims = claims if claims.any() else np.ones_like(claims)
    shares, remainders = np.divmod(claims * count, claims.sum())
    shares = shares.astype(int)
    shares[np.argsort(-remainders, kind="stable")[: count - shares.sum()]] += 1
    return shares

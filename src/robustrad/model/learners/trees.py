"""Decision trees for random forests, boosting and Boruta. Features are sorted once, and never again at a node."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from robustrad.kernel import cached, exact_kernel

UNLIMITED = 1 << 20
_LEAF = -1


@dataclass(frozen=True)
class Sorted:
    """``values[feature]`` in rising order, and ``places[feature, row]``, where each row stands in that order."""

    values: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Sorted":
        features = np.ascontiguousarray(x.T)
        order = np.argsort(features, kind="stable")
        places = np.empty(features.shape, np.int32)
        np.put_along_axis(places, order, np.arange(len(x)), axis=1)
        return cls(np.take_along_axis(features, order, axis=1), places)


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees. A row goes to node ``left`` if at most ``threshold``, else to the one after it."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray
    depth: int

    def total(self, x: np.ndarray) -> np.ndarray:
        """The sum over the trees of the values that each row reaches."""
        if self.feature.max() >= x.shape[1]:
            raise IndexError("a tree asks for a feature that there is not")
        x = np.ascontiguousarray(x, float)
        return _total(x, self.roots, self.feature, self.threshold, self.left, self.value, self.depth)

    @property
    def features(self) -> np.ndarray:
        return np.unique(self.feature[self.feature != _LEAF])

    def renumbered(self, kept: np.ndarray) -> "Trees":
        """The same trees, for rows that hold only the features ``kept``."""
        return replace(self, feature=np.where(self.feature == _LEAF, _LEAF, np.searchsorted(kept, self.feature)))

    def check(self) -> None:
        """Compiled code follows the nodes without looking, so those from a file are checked first."""
        count, inner = len(self.left), np.flatnonzero(self.feature != _LEAF)
        reached = np.concatenate([self.roots, self.left[inner] + 1])
        sound = {len(self.feature), len(self.threshold), len(self.value)} == {count} and self.feature.min() >= _LEAF
        if not (sound and (self.left[inner] > inner).all() and reached.min() >= 0 and reached.max() < count):
            raise IndexError("a tree leads to a node that there is not")

    @classmethod
    def joined(cls, parts: list["Trees"]) -> "Trees":
        starts = np.cumsum([0] + [len(part.left) for part in parts[:-1]])
        return cls(
            np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.feature for part in parts]),
            np.concatenate([part.threshold for part in parts]),
            np.concatenate([part.left + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.value for part in parts]),
            max(part.depth for part in parts),
        )


def grow(
    features: Sorted, targets: np.ndarray, weights: np.ndarray, tried: int, depth: int, random: np.random.Generator
) -> tuple[Trees, np.ndarray]:
    """One tree for each row of ``weights``, and each feature's importance: the squared error that it removed.

    With ``targets[row, class]`` of 0 and 1 that error is Gini impurity. ``tried`` features compete at each node.
    """
    size = len(weights) * min(2 * len(targets), 2 ** min(depth + 1, 32))
    roots, feature, left = np.empty(len(weights), np.int64), np.full(size, _LEAF), np.zeros(size, np.int64)
    threshold, value, importance = np.zeros(size), np.zeros((size, targets.shape[1])), np.zeros(len(features.values))
    nodes = roots, feature, threshold, left, value
    targets = np.ascontiguousarray(targets.T, float)
    used = _grow(features.values, features.places, targets, weights, tried, depth, random, importance, *nodes)
    kept = np.arange(used)  # Copies, which free the rest.
    return Trees(roots, feature[kept], threshold[kept], left[kept], value[kept], depth), importance


def grow_forest(
    features: Sorted, targets: np.ndarray, weights: np.ndarray, trees: int, depth: int, random: np.random.Generator
) -> tuple[Trees, np.ndarray]:
    """A random forest: bootstrap samples of the rows, and the square root of the features tried at each node."""
    rows = len(targets)
    drawn = random.integers(rows, size=(trees, rows)) + rows * np.arange(trees)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return grow(features, targets, counts * weights, int(np.sqrt(len(features.values))), depth, random)


@exact_kernel
def _grow(
    values: np.ndarray,
    places: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    tried: int,
    deepest: int,
    random: np.random.Generator,
    importance: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> int:
    features, size = values.shape
    candidates = np.arange(features)
    rows, spans = np.empty(size, np.int64), np.empty((2 * size, 3), np.int64)
    row_at, ordered, taken = np.empty(size, np.int64), np.empty(size, np.int64), np.zeros(size // 64 + 1, np.int64)
    gains = np.empty(size)
    used = 0
    for tree in range(len(weights)):
        weight, count = weights[tree], 0
        for row in range(size):
            rows[count] = row
            count += weight[row] > 0
        root = node = roots[tree] = used
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, count, 0
        used += 1
        while node < used:
            start, end, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            members = rows[start:end]
            mass, mixed = _summarise(members, targets, weight, value[node])
            best, cut, draws, varying = 0.0, 0, 0, 0
            while mixed and depth < deepest and varying < tried and draws < features:
                pick = draws + int(random.random() * (features - draws))
                f = candidates[pick]
                candidates[pick], candidates[draws] = candidates[draws], f
                draws += 1
                _order(members, places[f], row_at, taken, ordered)
                if values[f, ordered[0]] == values[f, ordered[end - start - 1]]:
                    continue
                varying += 1
                _gains(end - start, ordered, row_at, targets, weight, value[node], mass, gains)
                for i in range(end - start - 1):
                    if gains[i] > best and values[f, ordered[i]] < values[f, ordered[i + 1]]:
                        below, above = values[f, ordered[i]], values[f, ordered[i + 1]]
                        best, feature[node], cut = gains[i], f, ordered[i]
                        threshold[node] = (below + above) / 2 if (below + above) / 2 < above else below
            if best > 0.0:
                importance[feature[node]] += best
                middle = start
                for i in range(start, end):
                    if places[feature[node], rows[i]] <= cut:
                        rows[i], rows[middle] = rows[middle], rows[i]
                        middle += 1
                left[node], child = used, used - root
                spans[child, 0], spans[child, 1], spans[child, 2] = start, middle, depth + 1
                spans[child + 1, 0], spans[child + 1, 1], spans[child + 1, 2] = middle, end, depth + 1
                used += 2
            node += 1
    return used


@njit(nogil=True, error_model="numpy", inline="always")
def _summarise(members: np.ndarray, targets: np.ndarray, weight: np.ndarray, mean: np.ndarray) -> tuple[float, bool]:
    mass, mixed = 0.0, False
    for row in members:
        mass += weight[row]
    for k in range(len(targets)):
        total = 0.0
        for row in members:
            total += weight[row] * targets[k, row]
            mixed |= targets[k, row] != targets[k, members[0]]
        mean[k] = total / mass
    return mass, mixed


@njit(nogil=True, inline="always")
def _order(members: np.ndarray, places: np.ndarray, row_at: np.ndarray, taken: np.ndarray, ordered: np.ndarray) -> None:
    """Sort the members' places by setting one bit for each and reading the bits back."""
    for row in members:
        place = np.uint64(places[np.uint64(row)])
        row_at[place] = row
        taken[place >> np.uint64(6)] |= 1 << np.int64(place & np.uint64(63))
    count = 0
    for word in range(len(taken)):
        bits, taken[word] = taken[word], 0
        while bits != 0:
            ordered[np.uint64(count)] = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            count += 1


@njit(nogil=True, error_model="numpy", inline="always")
def _gains(
    count: int,
    ordered: np.ndarray,
    row_at: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    mean: np.ndarray,
    mass: float,
    gains: np.ndarray,
) -> None:
    """The squared error removed by a cut after each of the ordered rows."""
    for k in range(len(targets)):
        surplus, before = 0.0, 0.0
        for i in range(count - 1):
            row = np.uint64(row_at[np.uint64(ordered[i])])
            before += weight[row]
            surplus += weight[row] * (targets[k, row] - mean[k])
            gain = surplus * surplus * mass / (before * (mass - before))
            gains[i] = gains[i] + gain if k else gain


@cached
def _total(
    x: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    deepest: int,
) -> np.ndarray:
    total = np.zeros((len(x), value.shape[1]))
    for root in roots:
        for row in range(len(x)):
            node, depth = root, 0
            while feature[node] != _LEAF and depth < deepest:
                node = left[node] + (x[row, feature[node]] > threshold[node])
                depth += 1
            for k in range(value.shape[1]):
                total[row, k] += value[node, k]
    return total

"""scikit-learn's k-means, with all restarts advancing together, so that one pass over the points serves them all."""

import warnings

import numpy as np

from robustrad.kernel import exact_kernel

_MOST_ROUNDS, _TOLERANCE = 300, 1e-4  # As in KMeans.


def kmeans_labels(points: np.ndarray, rows: np.ndarray, k: int, restarts: int, seed: int) -> np.ndarray:
    """What ``KMeans(k, n_init=restarts, random_state=seed).fit(points[rows]).predict(points)`` gives.

    ``rows`` ascend. One that is named several times, as in a bootstrap sample, is measured once.
    """
    distinct, counts = np.unique(rows, return_counts=True)
    sample, weights = points[distinct], counts.astype(float)
    sample -= (mean := weights @ sample / len(rows))
    norms = np.einsum("ij,ij->i", sample, sample)
    centres = sample[_starts(sample, weights, norms, k, restarts, np.random.RandomState(seed))]
    found = _converge(sample, weights, centres, _TOLERANCE * (weights @ norms) / (len(rows) * points.shape[1]))
    if found is None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Fewer distinct rows than k.
            return KMeans(k, n_init=restarts, random_state=seed).fit(points[rows]).predict(points)
    (costs, labels), best = found, 0
    for restart in range(1, restarts):
        # The same clusters under other numbers do not replace the first.
        if costs[restart] < costs[best] and len(np.unique(labels[restart] * k + labels[best])) > k:
            best = restart
    chosen = centres[best] + mean
    return ((chosen**2).sum(axis=1) - 2 * (points @ chosen.T)).argmin(axis=1)


def _starts(
    points: np.ndarray, weights: np.ndarray, norms: np.ndarray, k: int, restarts: int, random: np.random.RandomState
) -> np.ndarray:
    """Each restart's first centres by greedy k-means++, as places among the points."""
    trials, each = 2 + int(np.log(k)), np.arange(restarts)
    draws = np.hsplit(random.random_sample((restarts, 1 + (k - 1) * trials)), 1 + trials * np.arange(k - 1))
    nearest, chances, starts = np.full((restarts, len(points)), np.inf), np.tile(weights, (restarts, 1)), []
    for drawn in draws:
        sums = chances.cumsum(axis=1)
        tried = np.array([row.searchsorted(shares * row[-1]) for row, shares in zip(sums, drawn, strict=True)])
        distances = (-2 * points[tried.ravel()] @ points.T).reshape(*tried.shape, -1)
        distances += norms[tried, None]
        distances += norms
        distances.clip(0, nearest[:, None], out=distances)
        best = (distances @ weights).argmin(axis=1)
        nearest = distances[each, best]
        chances = weights * nearest
        starts.append(tried[each, best])
    return np.column_stack(starts)


def _converge(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Moves each restart's centres by Lloyd's rounds. Returns its inertia, less a constant, and its labels.

    None if a cluster runs empty, which KMeans knows how to fill.
    """
    restarts, k, width = centres.shape
    labels, sums, sizes = np.full((restarts, len(points)), -1), np.zeros_like(centres), np.zeros((restarts, k))
    costs, active, settled = np.zeros(restarts), np.arange(restarts), np.zeros(restarts, bool)
    for round_ in range(_MOST_ROUNDS + 1):
        current = centres[active]
        products = (current.reshape(-1, width) @ points.T).reshape(len(active), k, -1)
        costs[active] = _assign(points, weights, products, (current**2).sum(axis=2), active, labels, sums, sizes)
        active = active[~settled[active]]
        if not len(active) or round_ == _MOST_ROUNDS:
            break
        if not sizes[active].all():
            return None
        moved = sums[active] / sizes[active, :, None]
        settled[active] = ((moved - centres[active]) ** 2).sum(axis=(1, 2)) <= tolerance
        centres[active] = moved
    return costs, labels


@exact_kernel
def _assign(
    points: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    norms: np.ndarray,
    active: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """Gives each point its nearest centre in each active restart. Only those that change cluster touch the sums."""
    count, width = points.shape
    costs, least, nearest = np.zeros(len(active)), np.empty(count), np.empty(count, np.int64)
    for place, restart in enumerate(active):
        least.fill(np.inf)
        for cluster in range(norms.shape[1]):
            for at in range(np.uint64(count)):
                distance = norms[place, cluster] - 2 * products[place, cluster, at]
                nearest[at] = cluster if distance < least[at] else nearest[at]
                least[at] = min(distance, least[at])
        for at in range(np.uint64(count)):
            costs[place] += weights[at] * least[at]
            if nearest[at] != labels[restart, at]:
                for cluster, weight in ((labels[restart, at], -weights[at]), (nearest[at], weights[at])):
                    if cluster >= 0:
                        sizes[restart, cluster] += weight
                        for axis in range(np.uint64(width)):
                            sums[restart, cluster, axis] += weight * points[at, axis]
                labels[restart, at] = nearest[at]
    return costs

"""Tests and scores that judge each column against the classes."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import betainc, xlogy
from scipy.stats import rankdata

_RELIEF_NEIGHBOURS = 20


def anova(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """P-values of one-way ANOVA."""
    centred, classes = x - x.mean(axis=0), np.unique(y)
    between = sum((y == member).sum() * centred[y == member].mean(axis=0) ** 2 for member in classes)
    explained = np.minimum(_ratio(between, (centred**2).sum(axis=0)), 1)
    return np.nan_to_num(betainc((len(y) - len(classes)) / 2, (len(classes) - 1) / 2, 1 - explained), nan=1)


def fisher(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    groups = [x[y == member] for member in np.unique(y)]
    means = np.array([group.mean(axis=0) for group in groups])
    variances = np.array([group.var(axis=0, ddof=len(group) > 1) for group in groups])
    if len(groups) == 2:
        return _ratio((means[0] - means[1]) ** 2, variances.sum(axis=0))
    sizes = np.array([len(group) for group in groups])
    return _ratio(sizes @ (means - x.mean(axis=0)) ** 2, sizes @ variances)


def mutual_information(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Normalised by the mean of the two entropies, on bins of equal width."""
    bins = 20 if len(y) > 200 else max(len(y) // 10, 10)
    level = np.minimum((_by_range(x) * bins).astype(int), bins - 1)
    joint = np.zeros((x.shape[1], bins, y.max() + 1))
    np.add.at(joint, (np.arange(x.shape[1]), level, y[:, None]), 1 / len(y))
    of_x, of_y, of_both = (
        -xlogy(shares, shares).sum(axis=1) for shares in (joint.sum(2), joint.sum(1), joint.reshape(len(joint), -1))
    )
    return 2 * (of_x + of_y - of_both) / (of_x + of_y)


def ec_fs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Eigenvector centrality in the graph of the features (Roffo and Melzi 2016)."""
    return _leading(_graph(x, (fisher(x, y) + mutual_information(x, y)) / 2))[1]


def inf_fs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The weight of all paths from each feature through that graph (Roffo et al. 2015), in its supervised form."""
    graph = _graph(x, fisher(x, y))
    damping = 0.99 / max(_leading(graph)[0], 1e-300)
    return np.linalg.solve(np.eye(len(graph)) - damping * graph, np.ones(len(graph))) - 1


def _graph(x: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    spread = x.std(axis=0, ddof=1)
    return (_rescaled(np.outer(relevance, relevance)) + _rescaled(np.maximum.outer(spread, spread))) / 2


def _rescaled(matrix: np.ndarray) -> np.ndarray:
    """To [0, 1]. The spreads of z-scores differ by rounding alone, which must not be blown up into a ranking."""
    span = np.ptp(matrix)
    return (matrix - matrix.min()) / span if span > 1e-9 * matrix.max() else np.zeros_like(matrix)


def _leading(graph: np.ndarray) -> tuple[float, np.ndarray]:
    """The largest eigenvalue and its vector, by power iteration. A shift keeps it from oscillating."""
    vector, shift = np.full(len(graph), len(graph) ** -0.5), graph.sum() / len(graph) / 2 + 1e-12
    for _ in range(1000):
        before, vector = vector, graph @ vector + shift * vector
        vector /= np.linalg.norm(vector)
        if np.abs(vector - before).max() < 1e-13:
            break
    return vector @ graph @ vector, vector


def relieff(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How much more a feature differs from a row's nearest rows of other classes than from those of its own."""
    x = np.ascontiguousarray(_by_range(x))
    distance = cdist(x, x, "cityblock")
    np.fill_diagonal(distance, np.inf)
    prior = np.bincount(y) / len(y)
    scores = np.zeros(x.shape[1])
    for member in np.unique(y):
        rows = np.flatnonzero(y == member)
        nearest = rows[np.argsort(distance[:, rows], kind="stable")[:, :_RELIEF_NEIGHBOURS]]
        hit = y == member
        count = np.minimum(_RELIEF_NEIGHBOURS, len(rows) - hit)
        weight = np.where(hit, -1, prior[member] / (1 - prior[y])) / np.maximum(count, 1)
        for neighbours in nearest.T:  # In a small class a row ends up as its own neighbour, and adds nothing.
            scores += weight @ np.abs(x - x[neighbours])
    return scores / len(y)


def non_redundant(x: np.ndarray, limit: float) -> np.ndarray:
    """The columns left when each pair correlated above the limit, closest first, loses its more correlated member."""
    ranks = rankdata(x, axis=0) - (len(x) + 1) / 2
    ranks = _ratio(ranks, np.linalg.norm(ranks, axis=0))
    correlation = np.abs(ranks.T @ ranks).round(12)
    first, second = np.nonzero(np.triu(correlation > limit, 1))
    closest = np.argsort(-correlation[first, second], kind="stable")
    total, kept = correlation.sum(axis=1), [True] * len(correlation)
    for a, b in zip(first[closest].tolist(), second[closest].tolist(), strict=True):
        if kept[a] and kept[b]:
            dropped = a if total[a] > total[b] + 1e-9 else b
            kept[dropped] = False
            total -= correlation[dropped]
    return np.flatnonzero(kept)


def _by_range(x: np.ndarray) -> np.ndarray:
    return _ratio(x - x.min(axis=0), np.ptp(x, axis=0))


def _ratio(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.inf)

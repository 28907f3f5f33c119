"""The pairs of cases behind a concordance index, counted in n log n steps for every bootstrap sample at once."""

import numpy as np

from robustrad.kernel import exact_kernel


def ordered_pairs(
    risk: np.ndarray, time: np.ndarray, lead: np.ndarray, weights: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """For each row of weights: the pairs in which the case that fails first has the higher risk, and all pairs.

    ``lead`` is a case's weight as the first of a pair, and 0 if it is censored. Only cases with the same number in
    ``blocks`` form a pair. Equal risks count as half, and events at the same time are no pair.
    """
    order = np.lexsort((lead > 0, -time, blocks))
    rank = np.unique(risk, return_inverse=True)[1]
    columns = (np.ascontiguousarray(values[order], float) for values in (time, lead, weights.T))
    return _count(rank[order].astype(np.int64), blocks[order].astype(np.int64), *columns)


@exact_kernel
def _count(rank: np.ndarray, blocks: np.ndarray, time: np.ndarray, lead: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cases come latest first. A Fenwick tree holds the weight, by risk, of those that outlast the current one."""
    cases, samples = weights.shape
    tree, counts, later = np.zeros((cases + 1, samples)), np.zeros((2, samples)), np.zeros(samples)
    entered = first = 0
    for case in range(cases):
        if blocks[case] != blocks[first]:
            for other in range(first, entered):
                _add(tree, rank[other], weights[other], -1.0)
            later[:] = 0.0
            entered = first = case
        while entered < case and (time[entered] > time[case] or lead[entered] == 0):
            _add(tree, rank[entered], weights[entered], 1.0)
            for sample in range(samples):
                later[sample] += weights[entered, sample]
            entered += 1
        if lead[case] > 0:
            for node in (rank[case], rank[case] + 1):  # The lower risks, and those with the equal ones.
                while node > 0:
                    for sample in range(samples):
                        counts[0, sample] += 0.5 * lead[case] * weights[case, sample] * tree[node, sample]
                    node -= node & -node
            for sample in range(samples):
                counts[1, sample] += lead[case] * weights[case, sample] * later[sample]
    return counts


@exact_kernel
def _add(tree: np.ndarray, rank: int, weights: np.ndarray, sign: float) -> None:
    node = rank + 1
    while node < len(tree):
        for sample in range(len(weights)):
            tree[node, sample] += sign * weights[sample]
        node += node & -node

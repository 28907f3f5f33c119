"""Entropy from counts."""

import math

import numpy as np

from robustrad.kernel import bare_kernel

_LOGARITHMS = np.log2(np.arange(4096).clip(1))
# PyRadiomics adds machine epsilon inside each logarithm, which takes this much off for each term.
_EPSILON_TERM = float(np.spacing(1)) / math.log(2)


@bare_kernel
def log2(count: float) -> float:
    """Most counts are small whole numbers, whose logarithms are looked up."""
    whole = np.uint64(min(count, 4095.0))
    return _LOGARITHMS[whole] if whole == count else math.log2(count)


@bare_kernel
def entropy(counts: np.ndarray, size: int, total: float) -> float:
    """The entropy in bits of the first ``size`` counts, which add up to ``total``."""
    of_total = log2(total)
    # Once vectorised, the loop with log2 works out every logarithm, looked up or not. So the table alone goes first.
    for only_table in (True, False):
        bits, terms, missed = 0.0, 0, False
        for at in range(np.uint64(size)):
            whole = np.uint64(min(counts[at], 4095.0))
            missed |= whole != counts[at]
            bits += counts[at] * (of_total - (_LOGARITHMS[whole] if only_table else log2(counts[at])))
            terms += counts[at] > 0
        if not missed:
            break
    return bits / total - terms * _EPSILON_TERM

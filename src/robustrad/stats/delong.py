"""DeLong's test of two AUCs on the same cases, in Obuchowski's form for patients with several cases."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri


def delong_test(scores: np.ndarray, positive: np.ndarray, patients: np.ndarray, blocks: np.ndarray) -> dict[str, float]:
    """The second AUC of ``scores[case, model]`` less the first: its value, 95% interval, z and two-sided p.

    Only cases of one block form a pair. With one block and one case a patient, this is DeLong's own test. All but
    the value are NaN where a class has one patient, or where the difference is not 0 and yet has no variance.
    """
    frame, sides = pd.DataFrame(scores), (positive, ~positive)
    # A rank among all, less the rank within the class, counts the other class's cases that lie below.
    below = (frame.groupby(blocks).rank() - frame.groupby([blocks, positive]).rank()).to_numpy()
    gained = np.where(positive, 1, -1) * (below[:, 1] - below[:, 0])
    positives, negatives = (np.bincount(blocks, side)[blocks] for side in sides)
    partners = np.where(positive, negatives, positives)
    pairs = partners[positive].sum()
    value = float(gained[positive].sum() / pairs) if pairs else np.nan
    error, sizes = np.nan, [len(np.unique(patients[side & (partners > 0)])) for side in (*sides, True)]
    if min(sizes) > 1:
        first, second = (np.bincount(patients, side * (gained - partners * value) / pairs) for side in sides)
        sums = np.array([first @ first, second @ second, 2 * first @ second])
        error = max(float(sums @ [size / (size - 1) for size in sizes]), 0) ** 0.5
    if error < 1e-12 and value:
        error = np.nan
    z, reach = float(value / np.maximum(error, 1e-12)), float(ndtri(0.975) * error)
    return {"value": value, "low": value - reach, "high": value + reach, "z": z, "p": float(2 * ndtr(-abs(z)))}

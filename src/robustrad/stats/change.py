"""How far features move from a reference, in percent."""

import numpy as np


def percent_change(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The signed change: 0 where both are 0, and NaN where only the reference is."""
    with np.errstate(all="ignore"):
        change = values - reference
        np.multiply(change, 100 / reference, out=change, where=change != 0)
    change[np.isinf(change)] = np.nan
    return change


def quantiles(values: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Linear quantiles along the last axis, ignoring NaN. NumPy's nanquantile is slow for many rows."""
    ordered = np.sort(values, axis=-1) if values.shape[-1] else np.full((*values.shape[:-1], 1), np.nan)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True) - 1, 0)
    position = last * np.array(shares)
    below, above = (np.take_along_axis(ordered, end(position).astype(int), -1) for end in (np.floor, np.ceil))
    return np.moveaxis(below + (above - below) * (position % 1), -1, 0)


def interquartile_range(values: np.ndarray) -> np.ndarray:
    """The interquartile range along the last axis; NaN where fewer than two values are known."""
    lower, upper = quantiles(values, (0.25, 0.75))
    return np.where(np.count_nonzero(~np.isnan(values), axis=-1) > 1, upper - lower, np.nan)

"""The intensity-volume histogram: the share of a region that has at least each intensity."""

import math

import numpy as np

from robustrad.features.sample import Sample

_PERCENTS = (10, 90)


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    values, setting = sample.values, sample.setting
    limits = setting.intensity_range if sample.surroundings.unfiltered else ()
    low, high = *limits, *(sample.low, sample.high)[len(limits) :]
    start, unit, step = 0.0, 1.0, 1.0  # Level n stands for start + unit * n, and the next level is a step higher.
    if count := setting.ivhBinCount:
        levels = np.floor(count * (values - sample.low) / ((sample.high - sample.low) or 1)).clip(max=count - 1)
        start, low, high = 1, 0, count - 1
    elif width := setting.ivhBinWidth:
        last = max(math.ceil((high - low) / width) - 1, 0)
        levels = np.floor((values - low) / width).clip(max=last)
        start, unit, low, high = low + width / 2, width, 0, last
    else:
        levels, step = values, float((values == np.rint(values)).all())

    v10, v90 = (np.count_nonzero(levels >= low + (high - low) * percent / 100) / len(levels) for percent in _PERCENTS)
    # The lowest level that at most this share reaches lies just above the first voxel beyond the share.
    ranks = [len(levels) - 1 - len(levels) * percent // 100 for percent in _PERCENTS]
    i10, i90 = (start + unit * (np.partition(levels, rank)[rank] + step) for rank in ranks)
    return v10, v90, i10, i90, v10 - v90, i10 - i90

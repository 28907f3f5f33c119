"""Statistics of a region's grey levels, and the slope of their histogram."""

import numpy as np

from robustrad.features.families import firstorder
from robustrad.features.sample import Sample


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    grey = sample.grey
    statistics = firstorder.compute(sample.of_grey_levels(), wanted)
    commonest = grey.present[grey.counts == grey.counts.max()]
    mode = commonest[np.abs(commonest - grey.counts @ grey.present / len(sample.values)).argmin()]
    # Empty bins count, from the first.
    counts = np.bincount(grey.present.astype(np.intp) - 1, grey.counts)
    slopes = np.asarray(np.gradient(counts)) if len(counts) > 1 else np.zeros(1)
    rise, fall = int(slopes.argmax()), int(slopes.argmin())
    return *statistics, mode, slopes[rise], rise + 1, slopes[fall], fall + 1

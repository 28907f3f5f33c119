"""The measures that PET reports quote. They describe the region that is left after re-segmentation."""

import math

from robustrad.features.sample import Sample


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    if sample.setting.normalize:
        return (math.nan,) * 5
    mean, millilitres = sample.values.mean(), len(sample.values) * math.prod(sample.neighbours.spacing) / 1000
    peak = sample.sphere_means.max() if "SUVpeak" in wanted else math.nan
    return sample.high, mean, peak, millilitres, mean * millilitres

"""The intensity peaks: the mean in 1 ml around the brightest voxel, and the highest such mean."""

from robustrad.features.sample import Sample


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    means = sample.sphere_means
    return means[sample.values == sample.high].max(), means.max()

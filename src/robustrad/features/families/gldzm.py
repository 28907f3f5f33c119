"""The features of the grey-level distance-zone matrix: zones by their least distance from the drawn outline."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features
from robustrad.features.texture.zones import zone_depths, zone_matrix

_PERCENTAGE = 14


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    zones, neighbours, voxels = sample.zones, sample.neighbours, sample.blocks[0]
    of_voxels = neighbours.lattice.depths(sample.surroundings.outline.mask, neighbours.across)
    depths = zone_depths(zones.pieces, zones.parents, voxels, of_voxels)
    matrix, distances = zone_matrix(zones.labels, depths, len(sample.grey.present))
    features = size_features(matrix, sample.grey.present, distances)
    features[_PERCENTAGE] = len(depths) / len(voxels)
    return features

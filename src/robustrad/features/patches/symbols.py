"""The synthetic experiment of Lian et al.: two arrangements of + and − signs, which only patches tell apart."""

import numpy as np

from robustrad.features.patches.matching import Patterns, nearest_patterns
from robustrad.features.patches.scales import Scale
from robustrad.features.patches.texture import FEATURES, texture_features
from robustrad.features.texture.lattice import Lattice
from robustrad.volume import Volume

GLCM_FEATURES = [name.removeprefix("glcm_") for name in FEATURES if name.startswith("glcm_")]
_PATCH_SIZES = (3, 5, 7)
_SIGNS, _PITCH = 8, 4  # Along each side, and the pixels from one to the next.


def symbol_images() -> tuple[np.ndarray, np.ndarray]:
    """Signs of value 2 on a ground of 1: alternating as on a chessboard, and with every + in the left half."""
    images = np.ones((2, *2 * [_SIGNS * _PITCH + 1]))
    for row, column in np.ndindex(_SIGNS, _SIGNS):
        y, x = 2 + _PITCH * row, 2 + _PITCH * column
        images[:, y, x - 1 : x + 2] = 2
        images[[(row + column) % 2 == 0, column < _SIGNS // 2], y - 1 : y + 2, x] = 2
    return images[0], images[1]


def symbol_features() -> dict[str, np.ndarray]:
    """For grey levels and each patch size, the GLCM features as ``[image, feature]``.

    The dictionary holds every distinct patch, so that no clustering can blur the result.
    """
    images, rim = symbol_images(), max(_PATCH_SIZES) // 2
    mask = Volume(np.ones(images[0].shape, bool), (1, 1), (0, 0), (1, 0, 0, 1))
    lattice = Lattice(mask.array[None])
    found = {
        "conventional": [texture_features(lattice, one.astype(int).ravel(), np.arange(1, 3), True) for one in images]
    }
    scales = [Scale(np.pad(image, rim, "symmetric"), mask, (rim, rim), window=(1, 7)) for image in images]
    for side in _PATCH_SIZES:
        patterns = np.unique(np.concatenate([scale.patches(side, slice(None)) for scale in scales]), axis=0)
        labels = [nearest_patterns(scale, Patterns.of([patterns]))[0] for scale in scales]
        found[f"patch size {side}"] = [texture_features(lattice, each, patterns) for each in labels]
    return {method: np.array(values)[:, : len(GLCM_FEATURES)] for method, values in found.items()}

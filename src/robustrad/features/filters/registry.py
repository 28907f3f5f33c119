"""Each image type's filter, and the names of the images that it gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustrad.features.filters import invariant, simple
from robustrad.features.filters.laplacian import laplacian, laplacian_names
from robustrad.features.filters.patterns import ring_patterns, sphere_names, sphere_patterns
from robustrad.features.filters.view import Responses, View
from robustrad.features.filters.wavelet import wavelet, wavelet_names
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings


class Filter(NamedTuple):
    names: Callable[[ImageSettings, int], list[str]]
    apply: Callable[[View, ImageSettings], Responses]
    # Whether the response at a voxel is the same whichever box is asked for, so that several masks can share it.
    shareable: bool = True


def _one_image(name: str, respond: Callable[[View, ImageSettings], np.ndarray]) -> Filter:
    return Filter(lambda setting, dimensions: [name], lambda view, setting: iter([(name, respond(view, setting))]))


_SINGLE = {
    ImageType.Original: lambda view, setting: view.array[view.box],
    ImageType.Gradient: simple.gradient,
    ImageType.Square: simple.square,
    ImageType.SquareRoot: simple.square_root,
    ImageType.Logarithm: simple.logarithm,
    ImageType.Exponential: simple.exponential,
    ImageType.LBP2D: ring_patterns,
}
FILTERS = {image_type: _one_image(image_type.value, respond) for image_type, respond in _SINGLE.items()} | {
    ImageType.Wavelet: Filter(wavelet_names, wavelet),
    ImageType.LoG: Filter(laplacian_names, laplacian),
    ImageType.LBP3D: Filter(sphere_names, sphere_patterns),
    ImageType.Simoncelli: Filter(invariant.simoncelli_names, invariant.simoncelli, shareable=False),
    ImageType.PooledWavelet: Filter(invariant.pooled_names, invariant.pooled_wavelet),
}

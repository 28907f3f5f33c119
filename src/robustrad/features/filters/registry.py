"""Each image type's filter, the names of the images that it gives, and how far it looks."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from robustrad.features import spline
from robustrad.features.filters import gabor, laplacian, laws, simple, smoothing, spectral, undecimated, wavelet
from robustrad.features.filters.patterns import ring_patterns, sphere_names, sphere_patterns
from robustrad.features.filters.view import Responses, View
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings

Names = Callable[[ImageSettings, int], Iterable[str]]
Apply = Callable[[View, ImageSettings], Responses]
# The voxels that are read past the box, along an axis with this spacing; None for the whole image.
Margin = Callable[[ImageSettings, float], int | None]


class Filter(NamedTuple):
    names: Names
    apply: Apply
    margin: Margin
    # Whether the response at a voxel is the same whichever box is asked for, so that several masks can share it.
    shareable: Callable[[ImageSettings], bool] = lambda setting: True

    def reach(self, setting: ImageSettings, spacing: Sequence[float]) -> tuple[int, ...] | None:
        """The voxels that are read past the box along each axis of ``spacing``; None if it needs the whole image."""
        margins = [margin for size in spacing if (margin := self.margin(setting, size)) is not None]
        return tuple(margins) or None


def _one_image(
    image_type: ImageType, respond: Callable[[View, ImageSettings], np.ndarray], margin: Margin
) -> dict[ImageType, Filter]:
    name = image_type.value
    return {image_type: Filter(lambda *_: [name], lambda view, setting: iter([(name, respond(view, setting))]), margin)}


def _ibsi(names: Names, apply: Apply, margin: Margin) -> Filter:
    """A filter that follows ``boundary``. A periodic one may need the far side of the image."""
    return Filter(names, apply, lambda setting, size: None if setting.boundary == "periodic" else margin(setting, size))


def _by_convention(pyradiomics: Filter, ibsi: Filter) -> Filter:
    def chosen(setting: ImageSettings) -> Filter:
        return ibsi if setting.convention == "ibsi" else pyradiomics

    return Filter(
        lambda setting, dimensions: chosen(setting).names(setting, dimensions),
        lambda view, setting: chosen(setting).apply(view, setting),
        lambda setting, spacing: chosen(setting).margin(setting, spacing),
    )


def _whole_image(setting: ImageSettings, spacing: float) -> None:
    """For a filter that has no end, wraps around the image, or is scaled by its largest value."""


FILTERS = {
    **_one_image(ImageType.Original, lambda view, setting: view.array[view.box], lambda *_: 0),
    **_one_image(ImageType.Gradient, simple.gradient, lambda *_: 1),
    **_one_image(ImageType.Square, simple.square, _whole_image),
    **_one_image(ImageType.SquareRoot, simple.square_root, _whole_image),
    **_one_image(ImageType.Logarithm, simple.logarithm, _whole_image),
    **_one_image(ImageType.Exponential, simple.exponential, _whole_image),
    **_one_image(ImageType.LBP2D, ring_patterns, lambda setting, _: math.ceil(setting.lbp2DRadius) + 1),
    ImageType.LBP3D: Filter(
        sphere_names, sphere_patterns, lambda setting, _: math.ceil(setting.lbp3DIcosphereRadius) + 2 + spline.REACH
    ),
    ImageType.Wavelet: _by_convention(
        Filter(wavelet.wavelet_names, wavelet.wavelet, _whole_image),
        _ibsi(undecimated.upright_images, undecimated.upright_wavelet, undecimated.wavelet_margin),
    ),
    ImageType.LoG: _by_convention(
        Filter(laplacian.laplacian_names, laplacian.laplacian, laplacian.laplacian_margin),
        _ibsi(smoothing.log_images, smoothing.log, smoothing.log_margin),
    ),
    ImageType.PooledWavelet: _ibsi(undecimated.pooled_images, undecimated.pooled_wavelet, undecimated.wavelet_margin),
    ImageType.Mean: _ibsi(smoothing.mean_images, smoothing.mean, smoothing.mean_margin),
    ImageType.Laws: _ibsi(laws.laws_images, laws.laws, laws.laws_margin),
    ImageType.Gabor: _ibsi(gabor.gabor_images, gabor.gabor, gabor.gabor_margin),
    ImageType.Simoncelli: Filter(
        spectral.simoncelli_images, spectral.simoncelli, spectral.simoncelli_margin, spectral.follows_references
    ),
    ImageType.Riesz: Filter(spectral.riesz_images, spectral.riesz, _whole_image),
}

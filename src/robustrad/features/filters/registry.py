"""Each image type's filter, and the names of the images that it gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from robustrad.features.filters import invariant, simple
from robustrad.features.filters.laplacian import laplacian, laplacian_names
from robustrad.features.filters.patterns import ring_patterns, sphere_names, sphere_patterns
from robustrad.features.filters.view import Responses, View
from robustrad.features.filters.wavelet import wavelet, wavelet_names
from robustrad.settings.extraction import ImageSettings

Names = Callable[[ImageSettings, int], list[str]]
Apply = Callable[[View, ImageSettings], Responses]


class Filter(NamedTuple):
    names: Names
    apply: Apply
    # Whether the response at a voxel is the same whichever box is asked for, so that several masks can share it.
    shareable: bool = True


def _only(name: str) -> Names:
    return lambda setting, dimensions: [name]


def _invariant(function: Callable[..., Responses]) -> Apply:
    def apply(view: View, setting: ImageSettings) -> Responses:
        planar = len(view.axes) == 2
        slices = {"force2D": setting.force2D or planar, "force2Ddimension": 0 if planar else view.across}
        return function(view.array, view.box, replace(setting, **slices))  # type: ignore[arg-type]

    return apply


FILTERS = {
    "Original": Filter(_only("original"), simple.original),
    "Wavelet": Filter(wavelet_names, wavelet),
    "LoG": Filter(laplacian_names, laplacian),
    "Gradient": Filter(_only("gradient"), simple.gradient),
    "Square": Filter(_only("square"), simple.square),
    "SquareRoot": Filter(_only("squareroot"), simple.square_root),
    "Logarithm": Filter(_only("logarithm"), simple.logarithm),
    "Exponential": Filter(_only("exponential"), simple.exponential),
    "LBP2D": Filter(_only("lbp-2D"), ring_patterns),
    "LBP3D": Filter(sphere_names, sphere_patterns),
    "Simoncelli": Filter(invariant.simoncelli_names, _invariant(invariant.simoncelli), shareable=False),
    "PooledWavelet": Filter(invariant.pooled_names, _invariant(invariant.pooled_wavelet)),
}

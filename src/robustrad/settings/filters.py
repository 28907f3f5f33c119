"""The settings of the image types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Literal

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting
from robustrad.wording import either

Boundary = Literal["mirror", "nearest", "periodic", "zero"]

LAWS_KERNELS = {
    "L3": (1, 2, 1),
    "E3": (-1, 0, 1),
    "S3": (-1, 2, -1),
    "L5": (1, 4, 6, 4, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
}
_GABOR_SCALES = ("gaborSigma", "gaborWavelength", "gaborGamma")
_MOST_GABOR_KERNELS = 1000
# What each of the IBSI's filters reads, besides 'boundary'.
IBSI_FILTER_KEYS = {
    "Mean": ("meanSize",),
    "LoG": ("sigma", "logCutoff"),
    "Laws": ("lawsKernels", "lawsPooling", "lawsEnergy", "lawsDistance"),
    "Gabor": (*_GABOR_SCALES, "gaborAngles", "gaborPooling", "gaborThreePlanes"),
    "Wavelet": ("wavelet", "level", "bands"),
    "PooledWavelet": ("wavelet", "level", "bands", "pooling"),
    "Simoncelli": ("level",),
    "Riesz": ("rieszOf", "rieszOrders", "level", "sigma", "logCutoff"),
}
# These follow the IBSI alone under either convention. For example, padDistance does not limit what they read.
IBSI_ONLY_TYPES = ("Mean", "Laws", "Gabor", "Riesz")
# What PyRadiomics lacks.
OUR_IMAGE_TYPES = tuple(name for name in IBSI_FILTER_KEYS if name not in ("LoG", "Wavelet"))
OUR_FILTER_KEYS = {"boundary"}.union(*IBSI_FILTER_KEYS.values()) - {"sigma", "wavelet", "level"}


@dataclass(frozen=True)
class FilterSettings(Settings):
    """What the filters read. Each entry of a list gives images of its own."""

    # A whole number stays whole, because 1 and 1.0 give different column names.
    sigma: tuple[int | float, ...] = setting(
        (), "LoG widths", "The sizes of structure that LoG brings out, in mm.", unit="mm"
    )
    logCutoff: float = setting(4.0, "LoG cut-off", "The IBSI's LoG ends after this many widths.", ge=1, le=10)
    wavelet: str = setting("coif1", "Wavelet", "The name of a PyWavelets wavelet, such as coif1, db3 or haar.")
    level: int | tuple[int, ...] = setting(
        1, "Wavelet levels", "How many levels Wavelet has; which levels Simoncelli, PooledWavelet and Riesz have."
    )
    start_level: int = setting(
        0, "Levels to skip", "PyRadiomics's Wavelet smooths this many times before its first level.", ge=0, le=10
    )
    bands: tuple[str, ...] = setting(
        (), "Wavelet bands", "The bands of Wavelet and PooledWavelet, such as LLH, with x first. Empty: all."
    )
    pooling: Literal["mean", "max"] = setting("mean", "Pooling", "How PooledWavelet combines its rotations.")
    boundary: Boundary = setting("mirror", "Image edge", "What the IBSI's filters assume beyond the image.")
    meanSize: tuple[int, ...] = setting(
        (5,), "Mean sizes", "The side of the cube that Mean averages over, in voxels.", unit="voxels"
    )
    lawsKernels: tuple[str, ...] = setting(
        (), "Laws kernels", "A kernel for x, y and z, such as E5L5S5. Empty: L5E5E5, or L5E5 within slices."
    )
    lawsPooling: Literal["max", "mean", "none"] = setting(
        "max", "Laws pooling", "How Laws combines the rotations of its kernels by right angles."
    )
    lawsEnergy: bool = setting(True, "Laws energy", "Give the local mean of the absolute response.")
    lawsDistance: tuple[int, ...] = setting(
        (7,), "Laws distances", "How far that local mean reaches, in voxels.", unit="voxels"
    )
    gaborSigma: tuple[float, ...] = setting((5.0,), "Gabor widths", "The width of Gabor's envelope, in mm.", unit="mm")
    gaborWavelength: tuple[float, ...] = setting(
        (4.0,), "Gabor wavelengths", "The period of Gabor's wave, in mm. It should span two voxels or more.", unit="mm"
    )
    gaborGamma: tuple[float, ...] = setting(
        (1.0,), "Gabor aspect ratios", "The envelope's width along the wave, over its width across it."
    )
    gaborAngles: tuple[float, ...] = setting(
        tuple(22.5 * step for step in range(8)),
        "Gabor angles",
        "The wave's directions, in degrees from x towards y.",
        unit="°",
    )
    gaborPooling: Literal["mean", "max", "none"] = setting(
        "mean", "Gabor pooling", "How Gabor combines its angles. With none, each angle is an image, within slices."
    )
    gaborThreePlanes: bool = setting(
        True, "Gabor in three planes", "Average the pooled responses of the three planes, unless force2D is on."
    )
    rieszOf: tuple[Literal["Simoncelli", "LoG"], ...] = setting(
        ("Simoncelli",), "Riesz of", "The filters that Riesz transforms, at their level or sigma."
    )
    rieszOrders: tuple[str, ...] = setting(
        ("1",), "Riesz orders", "The axes of a derivative, such as x, yy or xz; or a number, for all of that order."
    )
    gradientUseSpacing: bool = setting(True, "Gradient per mm", "Measure the gradient per mm, not per voxel.")
    lbp2DRadius: float = setting(
        1.0, "LBP2D radius", "Radius of the ring of neighbours, in pixels.", unit="pixels", gt=0, le=100
    )
    lbp2DSamples: int = setting(8, "LBP2D samples", "Number of neighbours on the ring.", ge=1, le=256)
    lbp2DMethod: Literal["default", "ror", "uniform", "var"] = setting(
        "uniform", "LBP2D method", "How a pattern becomes a number."
    )
    lbp3DLevels: int = setting(2, "LBP3D levels", "Number of spherical-harmonic maps.", ge=1, le=16)
    lbp3DIcosphereRadius: float = setting(
        1.0, "LBP3D radius", "Radius of the sphere of neighbours, in voxels.", unit="voxels", gt=0, le=50
    )
    lbp3DIcosphereSubdivision: int = setting(
        1, "LBP3D subdivision", "How finely the sphere is sampled: 0 gives 12 points and 1 gives 42.", ge=0, le=4
    )

    def __post_init__(self) -> None:
        if len(self.sigma) > 50 or not all(0 < sigma <= 1000 for sigma in self.sigma):
            raise InputError("Each sigma must be above 0 and at most 1,000 mm, and there may be up to 50.")
        if len(self.levels) > 5:
            raise InputError("level takes each of its numbers once.")
        if not _between(self.levels, 1, 5):
            raise InputError("level must be from 1 to 5.")
        if not _all_match("[LH]{2,3}", self.bands):
            raise InputError("bands takes an L or an H for each axis, such as [LLH, HHH].")
        if not _between(self.meanSize, 3, 101) or not all(size % 2 for size in self.meanSize):
            raise InputError("meanSize takes odd numbers of voxels from 3 to 101, such as [3, 5].")
        if not _all_match(f"({'|'.join(LAWS_KERNELS)}){{2,3}}", self.lawsKernels):
            raise InputError(f"lawsKernels takes {either(LAWS_KERNELS)} for each axis, such as [L5E5E5, E3W5R5].")
        if len(self.lawsDistance) > 10 or not _between(self.lawsDistance, 0, 50):
            raise InputError("lawsDistance takes up to 10 numbers of voxels from 0 to 50, such as [7].")
        if not self.rieszOf or not self.rieszOrders or not _all_match("[1-4]|[xyz]{1,4}", self.rieszOrders):
            raise InputError(
                "rieszOf takes Simoncelli or LoG. rieszOrders takes up to four axes for each derivative, "
                "such as [x, yy] for the orders (1, 0, 0) and (0, 2, 0), or a number from 1 to 4 for all of that order."
            )
        self._check_gabor()

    def _check_gabor(self) -> None:
        if not _between(self.gaborSigma, 0.01, 1000) or not _between(self.gaborWavelength, 0.01, 1000):
            raise InputError("gaborSigma and gaborWavelength take sizes from 0.01 to 1,000 mm.")
        if not _between(self.gaborGamma, 0.1, 10):
            raise InputError("gaborGamma takes ratios from 0.1 to 10.")
        if not _between(self.gaborAngles, 0, 360):
            raise InputError("gaborAngles takes degrees from 0 to 360, such as [0, 45, 90, 135].")
        count = len(self.gaborSigma) * len(self.gaborWavelength) * len(self.gaborGamma) * len(self.gaborAngles)
        if count > _MOST_GABOR_KERNELS:
            raise InputError(
                f"Gabor combines every {', '.join(_GABOR_SCALES)} and angle, which makes {count:,} kernels; "
                f"the limit is {_MOST_GABOR_KERNELS:,}. Shorten those lists."
            )

    @property
    def levels(self) -> tuple[int, ...]:
        return (self.level,) if isinstance(self.level, int) else self.level

    def check_section(self, image_type: str, given: Iterable[str], convention: str) -> None:
        """Refuse an image type that lacks a setting, or whose section gives one that only another filter reads."""
        if not self.sigma and (image_type == "LoG" or (image_type == "Riesz" and "LoG" in self.rieszOf)):
            raise InputError(f"LoG needs its widths in mm, such as '{image_type}: {{sigma: [1.0, 2.0, 3.0]}}'.")
        # Parameter files from before the IBSI's convention may hold idle keys, and keep working.
        if image_type not in (IBSI_FILTER_KEYS if convention == "ibsi" else IBSI_ONLY_TYPES):
            return
        read = (*IBSI_FILTER_KEYS[image_type], "boundary")
        if idle := [known.name for known in fields(FilterSettings) if known.name in given and known.name not in read]:
            users = [name for name, keys in IBSI_FILTER_KEYS.items() if idle[0] in keys]
            belongs = f" It belongs to {either(users)}." if users else ""
            raise InputError(f"'{idle[0]}' has no effect on {image_type}, which takes {', '.join(read)}.{belongs}")


def _between(values: Sequence[float], low: float, high: float) -> bool:
    return bool(values) and low <= min(values) and max(values) <= high


def _all_match(pattern: str, texts: Iterable[str]) -> bool:
    return all(re.fullmatch(pattern, text) for text in texts)

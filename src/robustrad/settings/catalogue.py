"""The names of the filters, the feature families and their features, and of the columns that are made from them."""

import re
from enum import StrEnum
from functools import cache
from typing import NamedTuple


class ImageType(StrEnum):
    """The keys of a parameter file's ``imageType``, each with the start of its images' names."""

    Original = "original"
    Wavelet = "wavelet"
    LoG = "log-sigma"
    Gradient = "gradient"
    Square = "square"
    SquareRoot = "squareroot"
    Logarithm = "logarithm"
    Exponential = "exponential"
    LBP2D = "lbp-2D"
    LBP3D = "lbp-3D"
    Simoncelli = "simoncelli"
    PooledWavelet = "pooledwavelet"
    Mean = "mean"
    Laws = "laws"
    Gabor = "gabor"
    Riesz = "riesz"


IMAGE_TYPES = tuple(ImageType.__members__)
# The starts of further images' names: averages of wavelet bands, patch textures, and their conventional counterparts.
AVERAGED, PATCH, QUANTIZED = "wavelet-mean", "patch-", "quantized-"
PATCH_COLUMNS = (PATCH, QUANTIZED)


class Family(NamedTuple):
    """A family's features, in the order in which its file in ``features.families`` returns them."""

    names: list[str]
    optional: tuple[str, ...] = ()  # Computed only when a parameter file names them.
    outline: int = 0  # For a family that measures the mask and no image: the mask's dimensions.
    default: bool = True  # Whether it is computed when a parameter file names no family.


def _by_size(short: str, long: str, size: str, unit: str, counted: str) -> list[str]:
    """The features of a matrix of grey levels by size, in one family's words."""
    return f"""
        {short}Emphasis {long}Emphasis LowGrayLevel{counted}Emphasis HighGrayLevel{counted}Emphasis
        {short}LowGrayLevelEmphasis {short}HighGrayLevelEmphasis {long}LowGrayLevelEmphasis {long}HighGrayLevelEmphasis
        GrayLevelNonUniformity GrayLevelNonUniformityNormalized {size}NonUniformity {size}NonUniformityNormalized
        GrayLevelVariance {unit}Variance {unit}Percentage {unit}Entropy
    """.split()


_DEPENDENCE = _by_size("SmallDependence", "LargeDependence", "Dependence", "Dependence", "")
FAMILIES = {
    "firstorder": Family(
        """Minimum 10Percentile Median 90Percentile Maximum Range InterquartileRange Mean Variance StandardDeviation
        Skewness Kurtosis MeanAbsoluteDeviation RobustMeanAbsoluteDeviation Energy TotalEnergy RootMeanSquared Entropy
        Uniformity""".split(),
        optional=("StandardDeviation",),
    ),
    "glcm": Family(
        """JointAverage SumSquares Autocorrelation Correlation JointEnergy MaximumProbability SumAverage ClusterTendency
        ClusterShade ClusterProminence SumEntropy DifferenceAverage DifferenceVariance Contrast Id Idn Idm Idmn
        InverseVariance DifferenceEntropy JointEntropy Imc1 Imc2 MCC""".split()
    ),
    "gldm": Family(
        [name for name in _DEPENDENCE if name not in ("GrayLevelNonUniformityNormalized", "DependencePercentage")]
    ),
    "glrlm": Family(_by_size("ShortRun", "LongRun", "RunLength", "Run", "Run")),
    "glszm": Family(_by_size("SmallArea", "LargeArea", "SizeZone", "Zone", "Zone")),
    "ngtdm": Family("Coarseness Contrast Busyness Complexity Strength".split()),
    "shape": Family(
        """MeshVolume VoxelVolume SurfaceArea SurfaceVolumeRatio Sphericity SphericalDisproportion Compactness1
        Compactness2 Maximum2DDiameterSlice Maximum2DDiameterColumn Maximum2DDiameterRow Maximum3DDiameter
        MajorAxisLength MinorAxisLength LeastAxisLength Elongation Flatness""".split(),
        optional=("SphericalDisproportion", "Compactness1", "Compactness2"),
        outline=3,
    ),
    "shape2D": Family(
        """MeshSurface PixelSurface Perimeter PerimeterSurfaceRatio Sphericity SphericalDisproportion MaximumDiameter
        MajorAxisLength MinorAxisLength Elongation""".split(),
        optional=("SphericalDisproportion",),
        outline=2,
    ),
}

FEATURES = {
    name: tuple(sorted(set(family.names) - set(family.optional), key="get{}FeatureValue".format))
    for name, family in FAMILIES.items()
}
"""Each family's default features, in the order of their columns. PyRadiomics sorts them by its methods' names."""

_COLUMN = re.compile(rf"(?:(.+)__)?([^_]+)_({'|'.join(FAMILIES)})_([A-Za-z0-9]+)")
_KIND = re.compile("|".join(sorted([*ImageType, AVERAGED, *PATCH_COLUMNS], key=len, reverse=True)))


class FeatureName(NamedTuple):
    prefix: str
    image: str
    family: str
    feature: str

    @property
    def is_shape(self) -> bool:
        return self.family in FAMILIES and FAMILIES[self.family].outline > 0


def split_name(column: str) -> FeatureName | None:
    """The parts of a name such as ``T1__wavelet-LLH_glcm_Contrast``, or None if it is not a feature's."""
    match = _COLUMN.fullmatch(column)
    return FeatureName(*match.groups("")) if match else None


@cache
def image_kind(image: str) -> str:
    """What an image's name stands for: an ``ImageType``, ``AVERAGED``, ``PATCH`` or ``QUANTIZED``; else nothing."""
    match = _KIND.match(re.sub(r"\d+-", "-", image, count=1))  # A wavelet's level stands before its band.
    return match[0] if match else ""

"""The names of the filters, the feature families and their features, and of the columns that are made from them."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

from robustrad.settings.ibsi import AGGREGATIONS, DEFINITIONS, aggregation_word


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
    """A family's features, and where a file in ``features.families`` has their values."""

    names: list[str]
    optional: tuple[str, ...] = ()  # Computed only when a parameter file names them.
    outline: int = 0  # For a family that measures the mask and no image: the mask's dimensions.
    default: bool = True  # Whether it is computed when a parameter file names no family.
    source: str = ""  # The file, if it has another name than the family.
    places: tuple[int, ...] = ()  # Each feature's place among the file's values, if they come in another order.
    codes: tuple[str, ...] = ()  # Each feature's IBSI code, where columns end in it.
    unfiltered: bool = False  # Whether only the original image has it.
    solid: bool = False  # Whether only 3D images have it.
    directed: bool | None = None  # For a texture that can be aggregated: whether its matrices have directions.
    undefined: str = "too few voxels are neighbours"  # Why a value can be NaN.

    def place(self, name: str) -> int:
        number = self.names.index(name)
        return self.places[number] if self.places else number

    def code(self, name: str) -> str:
        return self.codes[self.names.index(name)] if self.codes else ""

    def ending(self, name: str, aggregation: str = "") -> str:
        """What follows the family in a feature's column."""
        return "_".join(filter(None, [name, aggregation, self.code(name)]))


def _by_size(short: str, long: str, size: str, unit: str, counted: str) -> list[str]:
    """The features of a matrix of grey levels by size, in one family's words."""
    return f"""
        {short}Emphasis {long}Emphasis LowGrayLevel{counted}Emphasis HighGrayLevel{counted}Emphasis
        {short}LowGrayLevelEmphasis {short}HighGrayLevelEmphasis {long}LowGrayLevelEmphasis {long}HighGrayLevelEmphasis
        GrayLevelNonUniformity GrayLevelNonUniformityNormalized {size}NonUniformity {size}NonUniformityNormalized
        GrayLevelVariance {unit}Variance {unit}Percentage {unit}Entropy
    """.split()


def _among(values: list[str], names: Iterable[str]) -> tuple[int, ...]:
    return tuple(map(values.index, names))


_MOMENTS = """Minimum 10Percentile Median 90Percentile Maximum Range InterquartileRange Mean Variance StandardDeviation
    Skewness Kurtosis MeanAbsoluteDeviation RobustMeanAbsoluteDeviation Energy TotalEnergy RootMeanSquared""".split()
_IBSI_MOMENTS = "ExcessKurtosis MedianAbsoluteDeviation CoefficientOfVariation QuartileCoefficientOfDispersion".split()
_FIRST_ORDER = [*_MOMENTS, "Entropy", "Uniformity"]
_STATISTICS = [*_MOMENTS, *_IBSI_MOMENTS, "Entropy", "Uniformity"]
_BY_DEPENDENCE = _by_size("SmallDependence", "LargeDependence", "Dependence", "Dependence", "")
_DEPENDENCE = [
    name for name in _BY_DEPENDENCE if name not in ("GrayLevelNonUniformityNormalized", "DependencePercentage")
]
FAMILIES = {
    "firstorder": Family(_FIRST_ORDER, optional=("StandardDeviation",), places=_among(_STATISTICS, _FIRST_ORDER)),
    "glcm": Family(
        """JointAverage SumSquares Autocorrelation Correlation JointEnergy MaximumProbability SumAverage ClusterTendency
        ClusterShade ClusterProminence SumEntropy DifferenceAverage DifferenceVariance Contrast Id Idn Idm Idmn
        InverseVariance DifferenceEntropy JointEntropy Imc1 Imc2 MCC""".split()
    ),
    "gldm": Family(_DEPENDENCE, places=_among(_BY_DEPENDENCE, _DEPENDENCE)),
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
    "pet": Family(
        "SUVmax SUVmean SUVpeak MetabolicVolume TotalLesionGlycolysis".split(),
        default=False,
        undefined="a normalised scan has no SUV for the PET measures",
        unfiltered=True,
        solid=True,
    ),
}
"""The families of PyRadiomics's convention."""


def _ibsi(name: str, values: list[str] | None = None, **more: Any) -> Family:
    """An IBSI family. ``values`` names what its file returns, if that is not just these features in order."""
    features = DEFINITIONS[name]
    places = _among(values, (feature.value for feature in features.values())) if values else ()
    return Family(list(features), places=places, codes=tuple(feature.code for feature in features.values()), **more)


_SHAPE = [
    *FAMILIES["shape"].names,
    *"Asphericity SampleMajorAxis SampleMinorAxis SampleLeastAxis".split(),
    *(f"{body}{size}Density" for body in ("BoundingBox", "Ellipsoid", "ConvexHull") for size in ("Volume", "Area")),
]
_HISTOGRAM = [*_STATISTICS, *"Mode MaximumGradient MaximumGradientLevel MinimumGradient MinimumGradientLevel".split()]
IBSI_FAMILIES = {
    "shape": _ibsi("shape", _SHAPE, outline=3, undefined="the region is flat"),
    "shape2D": FAMILIES["shape2D"],
    "spatial": _ibsi("spatial", unfiltered=True, solid=True, undefined="intensities are all equal, or add up to 0"),
    "local": _ibsi("local", solid=True),
    "firstorder": _ibsi("firstorder", _STATISTICS, undefined="the mean or the quartiles' sum is 0"),
    "histogram": _ibsi("histogram", _HISTOGRAM),
    "ivh": _ibsi("ivh"),
    "glcm": _ibsi("glcm", FAMILIES["glcm"].names, directed=True),
    "glrlm": _ibsi("glrlm", directed=True),
    "glszm": _ibsi("glszm", directed=False),
    "gldzm": _ibsi("gldzm", directed=False),
    "ngtdm": _ibsi("ngtdm", directed=False),
    "ngldm": _ibsi("ngldm", source="gldm", directed=False),
    "pet": FAMILIES["pet"],
}
CONVENTIONS = {"pyradiomics": FAMILIES, "ibsi": IBSI_FAMILIES}
ENTROPY_FAMILY = {"pyradiomics": "firstorder", "ibsi": "histogram"}
"""Where each convention has Entropy, the quickest feature that makes an extraction count its grey levels."""


@cache
def default_features(convention: str, name: str) -> tuple[str, ...]:
    """A family's default features, in the order of their columns. PyRadiomics sorts them by its methods' names."""
    family = CONVENTIONS[convention][name]
    if family.codes:
        return tuple(family.names)
    return tuple(sorted(set(family.names) - set(family.optional), key="get{}FeatureValue".format))


_COLUMN = re.compile(rf"(?:(.+)__)?([^_]+)_({'|'.join(FAMILIES | IBSI_FAMILIES)})_([A-Za-z0-9]+(?:_\w+)?)")
_KIND = re.compile("|".join(sorted([*ImageType, AVERAGED, *PATCH_COLUMNS], key=len, reverse=True)))


class FeatureName(NamedTuple):
    prefix: str
    image: str
    family: str
    feature: str  # Under the IBSI's convention, with any aggregation and the code.

    @property
    def is_known(self) -> bool:
        return self.feature in _endings(self.family)

    @property
    def is_shape(self) -> bool:
        return self.family in FAMILIES and FAMILIES[self.family].outline > 0


@lru_cache(2**15)
def split_name(column: str) -> FeatureName | None:
    """The parts of a name such as ``T1__wavelet-LLH_glcm_Contrast``, or None if it is not a feature's."""
    if not (match := _COLUMN.fullmatch(column)):
        return None
    name = FeatureName(*match.groups(""))
    # Patch textures add features to PyRadiomics's families. 'tumour_pet_done' and 'x_glcm_Id_T2' are not ours.
    return name if name.is_known or (name.family in FAMILIES.keys() - {"pet"} and "_" not in name.feature) else None


@cache
def _endings(name: str) -> frozenset[str]:
    """All that can follow a family's name in a column, under any convention."""
    endings: set[str] = set()
    for family in (families[name] for families in CONVENTIONS.values() if name in families):
        words = (
            {aggregation_word(one, family.directed) for one in AGGREGATIONS} if family.directed is not None else {""}
        )
        endings.update(family.ending(feature, word) for feature in family.names for word in words)
    return frozenset(endings)


@cache
def image_kind(image: str) -> str:
    """What an image's name stands for: an ``ImageType``, ``AVERAGED``, ``PATCH`` or ``QUANTIZED``; else nothing."""
    match = _KIND.match(re.sub(r"\d+-", "-", image, count=1))  # A wavelet's level stands before its band.
    return match[0] if match else ""

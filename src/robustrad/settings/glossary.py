"""What a feature's column stands for, in plain words."""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from robustrad.settings.catalogue import (
    AVERAGED,
    FAMILIES,
    IBSI_FAMILIES,
    PATCH,
    QUANTIZED,
    FeatureName,
    image_kind,
    split_name,
)
from robustrad.settings.habitats import HabitatSettings, is_share
from robustrad.settings.ibsi import AGGREGATIONS, aggregation_word

FAMILY_TITLES = {
    "shape": "shape",
    "shape2D": "2D shape",
    "spatial": "spatial distribution",
    "local": "local intensity",
    "firstorder": "intensity statistics",
    "histogram": "grey-level histogram",
    "ivh": "intensity-volume histogram",
    "glcm": "co-occurrence texture",
    "glrlm": "run-length texture",
    "glszm": "zone-size texture",
    "gldzm": "zone-distance texture",
    "ngtdm": "grey-tone difference texture",
    "gldm": "dependence texture",
    "ngldm": "dependence texture",
    "pet": "PET uptake",
}
# By the start of an image's name. One that is not listed reads well as it is.
_FILTER_TITLES = {
    "original": "",
    "log-sigma": "Laplacian of Gaussian",
    "squareroot": "square root",
    "lbp-2D": "2D binary patterns",
    "lbp-3D": "3D binary patterns",
    "pooledwavelet": "pooled wavelet",
    "mean": "mean filter",
    AVERAGED: "averaged wavelet",
    PATCH: "patch patterns",
    QUANTIZED: "quantised image",
} | {name.lower(): name for name in ("Simoncelli", "Laws", "Gabor", "Riesz")}
_NUMBER = r"([\d.]+)"
_PATCH_DETAILS = {
    f"R{_NUMBER}": r"of band-pass ratio \1",
    "S(fine|coarse)": r"on \1 voxels",
    "Spixel": "on pixel-sized voxels",
    f"S{_NUMBER}": r"on \1 mm voxels",
    r"P(\d+) K(\d+)": r"with \2 patterns \1 voxels wide",
    r"Equal Ng(\d+)": r"with \1 equally filled levels",
    r"Lloyd Ng(\d+)": r"with \1 Lloyd-Max levels",
}
# What the parts of an image's name mean, by how the name starts. A decimal point has been restored by then.
_DETAILS = {
    "mean": {_NUMBER: r"of \1 voxels"},
    "laws": {"max|mean": r"\g<0>-pooled", f"energy{_NUMBER}": r"energy within \1 voxels"},
    "gabor": {
        f"sigma {_NUMBER} lambda {_NUMBER} gamma": r"sigma \1 mm wavelength \2 mm aspect ratio",
        "max|mean": r"\g<0> over angles",
        f"theta  {_NUMBER}": r"at -\1°",
        f"theta {_NUMBER}": r"at \1°",
    },
    "simoncelli": {_NUMBER: r"level \1"},
    "riesz": {"simoncelli": "of Simoncelli level", "log sigma": "of Laplacian of Gaussian"},
    "lbp-3D": {r"m(\d+)": r"level \1", "^k$": "kurtosis"},
    AVERAGED: {"X+": "over all bands"},
    PATCH: _PATCH_DETAILS,
    QUANTIZED: _PATCH_DETAILS,
}
# The patch textures abbreviate the names of the features of runs and zones.
_ABBREVIATED = {
    "glrlm": """SRE ShortRunEmphasis LRE LongRunEmphasis GLN NormalisedGreyLevelNonUniformity
        RLN NormalisedRunLengthNonUniformity RP RunPercentage LGRE LowGreyLevelRunEmphasis HGRE HighGreyLevelRunEmphasis
        SRLGE ShortRunLowGreyLevelEmphasis SRHGE ShortRunHighGreyLevelEmphasis LRLGE LongRunLowGreyLevelEmphasis
        LRHGE LongRunHighGreyLevelEmphasis GLV GreyLevelVariance RLV RunLengthVariance""",
    "glszm": """SZE SmallZoneEmphasis LZE LargeZoneEmphasis GLN NormalisedGreyLevelNonUniformity
        ZSN NormalisedZoneSizeNonUniformity ZP ZonePercentage LGZE LowGreyLevelZoneEmphasis
        HGZE HighGreyLevelZoneEmphasis SZLGE SmallZoneLowGreyLevelEmphasis SZHGE SmallZoneHighGreyLevelEmphasis
        LZLGE LargeZoneLowGreyLevelEmphasis LZHGE LargeZoneHighGreyLevelEmphasis GLV GreyLevelVariance
        ZSV ZoneSizeVariance""",
}
# Names that splitting at capitals does not make plain.
_NAMES = {
    "10Percentile": "10th percentile",
    "90Percentile": "90th percentile",
    "MoransI": "Moran's I",
    "GearysC": "Geary's C",
    "MCC": "Maximal correlation coefficient",
    "SUVmax": "Highest uptake",
    "SUVmean": "Mean uptake",
    "SUVpeak": "Peak uptake in 1 ml",
    "V10MinusV90": "Share of the volume between 10% and 90% of the intensity range",
    "I10MinusI90": "Intensity between the brightest 10% and 90% of the volume",
    **{f"V{percent}": f"Share of the volume above {percent}% of the intensity range" for percent in (10, 90)},
    **{f"I{percent}": f"Lowest intensity of the brightest {percent}% of the volume" for percent in (10, 90)},
    "Maximum2DDiameterSlice": "Maximum diameter in the image's x-y plane, usually axial",
    "Maximum2DDiameterColumn": "Maximum diameter in the image's x-z plane, usually coronal",
    "Maximum2DDiameterRow": "Maximum diameter in the image's y-z plane, usually sagittal",
}
_OF_INTENSITY = """Minimum 10Percentile Median 90Percentile Maximum Range InterquartileRange Mean StandardDeviation
    MeanAbsoluteDeviation RobustMeanAbsoluteDeviation MedianAbsoluteDeviation RootMeanSquare RootMeanSquared"""
_UNITS = {
    ("shape", "shape2D", "spatial"): {
        "mm³": "MeshVolume VoxelVolume",
        "mm²": "SurfaceArea MeshSurface PixelSurface",
        "mm": """Maximum2DDiameterSlice Maximum2DDiameterColumn Maximum2DDiameterRow Maximum3DDiameter MaximumDiameter
            MajorAxisLength MinorAxisLength LeastAxisLength Perimeter CentreOfMassShift""",
        "1/mm": "SurfaceVolumeRatio SurfaceToVolumeRatio PerimeterSurfaceRatio",
        "intensity × mm³": "IntegratedIntensity",
    },
    ("firstorder", "local", "ivh"): {
        "intensity": f"{_OF_INTENSITY} LocalPeak GlobalPeak",
        "intensity²": "Variance Energy",
        "intensity² × mm³": "TotalEnergy",
        "intensity, or bin with ivhBinCount": "I10 I90 I10MinusI90",
    },
    ("histogram",): {
        "grey level": f"{_OF_INTENSITY} Mode MaximumGradientLevel MinimumGradientLevel",
        "grey level²": "Variance",
        "voxels per grey level": "MaximumGradient MinimumGradient",
    },
    ("pet",): {"SUV": "SUVmax SUVmean SUVpeak", "ml": "MetabolicVolume", "SUV × ml": "TotalLesionGlycolysis"},
}
_AGGREGATIONS = {
    aggregation_word(name, directed): name.replace("-", ", ", 1) if directed else name.partition("-")[0]
    for name in AGGREGATIONS
    for directed in (True, False)
} | {"": ""}


class Description(NamedTuple):
    name: str
    family: str
    filter: str
    """Empty for the unfiltered image."""
    unit: str
    """Empty for a pure number. An intensity is that of the filtered image."""
    code: str
    """The IBSI's, if it defines the feature by the same formula."""
    aggregation: str = ""
    part: str = ""
    """The sequence, region or time point, where a case has several."""

    @property
    def plain(self) -> str:
        """A name that tells the feature from all others, such as 'Contrast (co-occurrence texture, wavelet LLH)'."""
        return f"{self.name} ({', '.join(filter(None, [self.family, self.aggregation, self.filter, self.part]))})"


def describe(column: str) -> Description | None:
    """What a column holds, or None if it is not named as one of our features."""
    if is_share(column):
        return Description("Share of the lesion", "habitat", "", "", "", part=column.rpartition("__")[0])
    if not (parts := split_name(column)):
        return None
    feature, *more = parts.feature.split("_")
    family, same = _in_ibsi(parts, feature)
    code = more.pop() if more else IBSI_FAMILIES[family].code(same) if same else ""
    unabbreviated = same if same and len(feature) < 5 else feature  # Id, Idm, Imc1 and the like say nothing.
    return Description(
        _in_words(dict(re.findall(r"(\w+) (\w+)", _ABBREVIATED.get(parts.family, ""))).get(feature, unabbreviated)),
        FAMILY_TITLES.get(parts.family, parts.family),
        _filter_title(parts.image),
        _units().get((parts.family, feature), "bit" if feature.endswith("Entropy") else ""),
        code,
        _AGGREGATIONS["".join(more)],
        parts.prefix.replace("__", ", "),
    )


def channel_titles(settings: HabitatSettings) -> list[str]:
    """What habitats are clustered by, in words, such as 'T1 local entropy'."""

    def title(column: str) -> str:
        if not (one := describe(column)):
            return column
        about = ", ".join(filter(None, [one.family * ("_firstorder_" not in column), one.aggregation, one.filter]))
        return f"local {one.name[0].lower()}{one.name[1:]}" + f" ({about})" * bool(about)

    return replace(settings, maps=tuple(map(title, settings.maps))).channels


def _in_ibsi(parts: FeatureName, feature: str) -> tuple[str, str]:
    """The IBSI's family and name for a feature of PyRadiomics, if one value serves both."""
    ours = FAMILIES.get(parts.family)
    if not ours or feature not in ours.names or image_kind(parts.image) == PATCH:
        return "", ""
    binned = parts.family == "firstorder" and feature in ("Entropy", "Uniformity")
    title = "histogram" if binned else {"gldm": "ngldm"}.get(parts.family, parts.family)
    theirs = IBSI_FAMILIES[title]
    same = [name for name in theirs.names if theirs.codes and theirs.place(name) == ours.place(feature)]
    return title, feature if feature in same else next(iter(same), "")


@cache
def _in_words(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=\dD)", " ", name).replace("Non ", "Non-").replace("Gray", "Grey")
    return _NAMES.get(name) or words.capitalize().replace("3d", "3D").replace("normalized", "normalised")


@cache
def _filter_title(image: str) -> str:
    kind = image_kind(image)
    if not kind:
        return image
    level, _, rest = image.removeprefix(kind.rstrip("-")).partition("-")
    if kind == AVERAGED:
        level, rest = re.sub(r"\D", "", image), image.partition("mean")[2]
    # A decimal point stands as a hyphen in a name.
    details = re.sub(r"(?<![A-Z])(\d)-(\d)", r"\1.\2", rest.replace("-mm-3D", "-mm")).replace("-", " ")
    for pattern, words in _DETAILS.get(kind, {}).items():
        details = re.sub(pattern, words, details)
    return " ".join(filter(None, [_FILTER_TITLES.get(kind, kind), level and f"level {level}", details]))


@cache
def _units() -> dict[tuple[str, str], str]:
    return {
        (family, feature): unit
        for families, units in _UNITS.items()
        for unit, features in units.items()
        for family in families
        for feature in features.split()
    }

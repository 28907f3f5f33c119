"""The parameter file: PyRadiomics's keys and defaults, and the few that we add."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting
from robustrad.settings.filters import FilterSettings
from robustrad.settings.ibsi import AggregationName
from robustrad.settings.rings import RingSettings

# In the order of the numbers 1 to 10, which a parameter file may give instead.
Interpolator = Literal[
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]

Convention = Literal["pyradiomics", "ibsi"]
Suv = Literal["bw", "lbm", "bsa", "none"]
# What the column 'dicom_units' holds for PET that was converted, and for PET whose header states no units.
SUV_OF_UNITS = {"SUVbw": "bw", "SUVlbm": "lbm", "SUVbsa": "bsa"}
UNSTATED_UNITS = "unstated"


ONLY_UNDER = {
    "ibsi": ("aggregation", "ivhBinWidth", "ivhBinCount"),
    "pyradiomics": ("weightingNorm", "symmetricalGLCM", "voxelArrayShift"),
}
_REMEDIES = {
    "ibsi": "Leave it out, or set 'convention: ibsi'.",
    "pyradiomics": "Leave it out; 'aggregation' merges directions.",
}


@dataclass(frozen=True)
class PreparationSettings(Settings):
    """What happens once to the scan and its mask, before any filter."""

    convention: Convention = setting(
        "pyradiomics", "Convention", "Whose definitions the features, grid, bins and filters follow.", basic=True
    )
    label: int | None = setting(None, "Label", "The mask value to measure. Empty: the only one.", gt=0)
    label_channel: int | None = setting(None, "Mask layer", "The layer of a layered mask, counted from 0.", ge=0)
    suv: Suv = setting(
        "bw", "PET units", "DICOM PET becomes SUV by body weight, lean mass or surface area; none keeps its units."
    )
    minimumIslandSize: int | None = setting(
        None, "Smallest island", "Remove separate pieces of the mask with fewer voxels than this.", unit="voxels", gt=0
    )
    denoiseSigma: float | None = setting(
        None, "Denoising", "Width of the Gaussian that smooths the scan first, in voxels.", unit="voxels", gt=0, le=10
    )
    biasCorrection: bool = setting(False, "Bias correction", "Even out the shading of an MR scan with N4.")
    normalize: bool = setting(
        False, "Normalise", "Turn intensities into z-scores. MR needs this; CT and PET do not.", basic=True
    )
    normalizeRegion: Literal["image", "foreground", "mask"] = setting(
        "image", "Normalise by", "Where the mean and spread come from; the foreground is found by Otsu's threshold."
    )
    normalizeScale: float = setting(1.0, "Normalisation scale", "The z-scores are multiplied by this.", gt=0)
    removeOutliers: float | None = setting(
        None, "Clip outliers", "Limit z-scores to plus and minus this.", unit="SD", gt=0
    )
    resampledPixelSpacing: tuple[float, ...] | None = setting(
        None, "Voxel size", "Resample to these x, y and z sizes in mm; 0 keeps an axis as it is.", unit="mm", basic=True
    )
    interpolator: Interpolator | None = setting("sitkBSpline", "Interpolator", "How the scan is resampled.")
    floatingPoint: bool = setting(
        False, "Keep fractions", "Do not cut resampled values to whole numbers when the file stores whole numbers."
    )
    roundIntensities: bool = setting(
        False, "Round intensities", "Round to whole numbers after resampling, as the IBSI advises for CT."
    )
    padDistance: int = setting(
        5, "Margin", "Voxels kept around the region when resampling or cropping.", unit="voxels", ge=0, le=10_000
    )
    preCrop: bool = setting(False, "Crop first", "Crop to the region and its margin before filtering.")
    resegmentRange: tuple[float, ...] | None = setting(
        None, "Intensity range", "Keep only the voxels above one value, or between two."
    )
    resegmentMode: Literal["absolute", "relative", "sigma"] = setting(
        "absolute", "Range unit", "Intensities, fractions of the region's maximum, or deviations from its mean."
    )
    resegmentOutliers: float | None = setting(
        None, "Outlier limit", "After the range, leave out voxels this many standard deviations from the mean.", gt=0
    )
    resegmentShape: bool = setting(False, "Range shapes the mask", "Measure shape after applying the intensity range.")
    minimumROIDimensions: int = setting(2, "Fewest dimensions", "Refuse a region with fewer dimensions.", ge=1, le=3)
    minimumROISize: int | None = setting(
        None, "Smallest region", "Refuse a region of this many voxels or fewer.", unit="voxels", gt=0
    )

    def __post_init__(self) -> None:
        if self.resegmentRange is not None and len(self.resegmentRange) not in (1, 2):
            raise InputError("resegmentRange takes a lower limit, or a lower and an upper one.")
        spacing = self.resampledPixelSpacing
        if spacing is not None and (len(spacing) not in (2, 3) or min(spacing) < 0):
            raise InputError("resampledPixelSpacing takes one size in mm for each axis, such as [1, 1, 1].")

    @property
    def is_ibsi(self) -> bool:
        return self.convention == "ibsi"

    @property
    def intensity_range(self) -> tuple[float, ...]:
        """The re-segmentation's lower and upper limit, as far as they are the same intensities for every patient."""
        return tuple(sorted(self.resegmentRange or ())) if self.resegmentMode == "absolute" else ()


@dataclass(frozen=True)
class ImageSettings(FilterSettings, PreparationSettings):
    """The ``setting`` block. An image type may override the filters' settings and those that are added here."""

    binWidth: float = setting(25.0, "Bin width", "The range of intensities in one grey level.", basic=True, gt=0)
    binCount: int | None = setting(
        None, "Bin count", "Use this many grey levels instead of a fixed width.", unit="levels", gt=0, le=32_000
    )
    binMinimum: float | None = setting(
        None, "First bin", "Start the first bin here for every patient; lower values join it."
    )
    ivhBinWidth: float | None = setting(
        None, "IVH bin width", "IBSI: the bin width of the intensity-volume histogram. Empty: no bins.", gt=0
    )
    ivhBinCount: int | None = setting(
        None, "IVH bin count", "IBSI: give the intensity-volume histogram this many bins instead.", gt=0, le=1_000_000
    )
    aggregation: tuple[AggregationName, ...] = setting(
        (), "Aggregations", "IBSI: how texture matrices are combined. Empty: averaged, in 3D or with force2D in 2D."
    )
    force2D: bool = setting(False, "Slice by slice", "Look for texture within slices only. Suits thick slices.")
    force2Ddimension: Literal[0, 1, 2, "acquisition", "axial", "coronal", "sagittal"] = setting(
        0, "Slice plane", "The plane of those slices, by name or as the array axis across them (0 is z)."
    )
    distances: tuple[int, ...] = setting(
        (1,), "Distances", "Neighbour distances in voxels, for GLCM, GLDM and NGTDM.", unit="voxels"
    )
    weightingNorm: Literal["euclidean", "manhattan", "infinity", "no_weighting"] | None = setting(
        None, "Merge directions", "Add up the directions of GLCM and GLRLM, weighted by this distance."
    )
    symmetricalGLCM: bool = setting(True, "Symmetric GLCM", "Count each pair of voxels in both directions.")
    gldm_a: int = setting(
        0,
        "GLDM tolerance",
        "Neighbours this many grey levels apart still count as alike.",
        unit="levels",
        ge=0,
        le=32_000,
    )
    voxelArrayShift: float = setting(0.0, "Energy shift", "Added to intensities for energy and root mean square.")

    def __post_init__(self) -> None:
        PreparationSettings.__post_init__(self)
        FilterSettings.__post_init__(self)
        other = "pyradiomics" if self.is_ibsi else "ibsi"
        if foreign := [key for key in ONLY_UNDER[other] if getattr(self, key) != getattr(ImageSettings, key)]:
            raise InputError(f"'{foreign[0]}' is not defined under 'convention: {self.convention}'. {_REMEDIES[other]}")
        if not self.distances or not 1 <= min(self.distances) <= max(self.distances) <= 10:
            raise InputError("distances takes whole numbers of voxels from 1 to 10, such as [1, 2].")
        if len(self.distances) > 10:
            raise InputError("distances takes each of its numbers once.")


@dataclass(frozen=True, eq=False)
class Parameters:
    """A checked parameter file. No families, or no features of a family, means the default ones."""

    setting: ImageSettings = field(default_factory=ImageSettings)
    imageType: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"Original": {}})
    featureClass: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameters) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        """Like the columns, the text tells the order of keys apart, and a sigma of 1 from 1.0."""
        return repr(self)

    def setting_for(self, image_type: str) -> ImageSettings:
        changes = self.imageType[image_type]
        merged = replace(self.setting, **changes) if changes else self.setting
        if merged.is_ibsi and image_type == "Original" and merged.intensity_range and not merged.binCount:
            return replace(
                merged, binMinimum=merged.intensity_range[0] if merged.binMinimum is None else merged.binMinimum
            )
        return merged

    def as_mapping(self) -> dict[str, Any]:
        """The file that gives these parameters, without the settings that are at their defaults.

        ``suv`` is always there, because stored settings without it are the first release's, and mean ``none``.
        """
        changed = {
            known.name: getattr(self.setting, known.name)
            for known in fields(self.setting)
            if getattr(self.setting, known.name) != known.default or known.name == "suv"
        }
        return {
            "setting": _with_lists(changed),
            "imageType": {name: _with_lists(given) for name, given in self.imageType.items()},
            "featureClass": _with_lists(self.featureClass),
        }


@dataclass(frozen=True)
class Extraction:
    """A parameter file whose ``setting`` block may differ by sequence, as MR and PET of one cohort must."""

    common: Parameters
    sequences: dict[str, Parameters] = field(default_factory=dict)
    """By the sequence's name, in lower case."""
    rings: RingSettings = field(default_factory=RingSettings)

    def __post_init__(self) -> None:
        if any(one.setting.convention != self.common.setting.convention for one in self.sequences.values()):
            raise InputError(
                "All sequences share their columns, and so their convention. Set it once, under 'setting'."
            )

    def of(self, sequence: str | None) -> Parameters:
        return self.sequences.get((sequence or "").casefold(), self.common)

    def with_suv(self, suv_of: Mapping[str, Suv]) -> "Extraction":
        """These settings with other PET units, by sequence. The name '' stands for all that are not named."""

        def changed(sequence: str) -> Parameters:
            parameters = self.of(sequence)
            suv = suv_of.get(sequence) or suv_of.get("") or parameters.setting.suv
            return replace(parameters, setting=replace(parameters.setting, suv=suv))

        sequences = {name: changed(name) for name in (*self.sequences, *suv_of) if name}
        return replace(self, common=changed(""), sequences=sequences)

    @property
    def default_label(self) -> str | None:
        """The label of the rows that name none, with its layer."""
        label, layer = self.common.setting.label, self.common.setting.label_channel
        return f"{label or ''}{'' if layer is None else f'@{layer}'}" or None

    def as_mapping(self) -> dict[str, Any]:
        """What ``read_extraction`` reads back."""
        written = self.common.as_mapping()
        if self.sequences:
            written["sequences"] = {
                name: parameters.as_mapping()["setting"] for name, parameters in self.sequences.items()
            }
        return written | ({"rings": self.rings.ring_mapping()} if self.rings.rings else {})


def _with_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}

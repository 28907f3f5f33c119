"""How the features were computed: corrections, resampling, grey levels, filters and families."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from robustrad.report.methods.declared import further, number, phrases, stateable, values
from robustrad.settings.catalogue import IMAGE_TYPES, split_name
from robustrad.settings.extraction import Extraction, ImageSettings, Parameters
from robustrad.settings.glossary import FAMILY_TITLES
from robustrad.wording import either

_BINS = ("binWidth", "binCount", "binMinimum")
_TOLD = """suv minimumIslandSize denoiseSigma biasCorrection binWidth binCount binMinimum convention normalize
    normalizeRegion normalizeScale removeOutliers resampledPixelSpacing interpolator floatingPoint
    resegmentRange resegmentMode resegmentShape force2D force2Ddimension distances
    roundIntensities resegmentOutliers aggregation"""
# A filter also has every setting whose key starts with its name.
_SHARED_BY_FILTERS = {
    "LoG": "sigma boundary",
    "Wavelet": "level start_level bands boundary",
    "PooledWavelet": "wavelet level bands pooling boundary",
    "Simoncelli": "level boundary",
    "Riesz": "level sigma logCutoff boundary",
    **dict.fromkeys(("Mean", "Laws", "Gabor"), "boundary"),
}
_IDLE = {
    "pyradiomics": {"LoG": {"boundary", "logCutoff"}, "Wavelet": {"boundary"}},
    "ibsi": {"Wavelet": {"start_level"}},
}
_FILTER_NAMES = {
    "Original": "the unfiltered image",
    "LoG": "Laplacian of Gaussian",
    "Wavelet": "undecimated wavelet",
    "PooledWavelet": "wavelet pooled over rotations",
    "Simoncelli": "Simoncelli wavelet",
    "SquareRoot": "square root",
    "LBP2D": "2D local binary patterns",
    "LBP3D": "3D local binary patterns",
    **{name: name.lower() for name in ("Gradient", "Square", "Logarithm", "Exponential", "Mean")},
}
_CONVENTIONS = {"pyradiomics": "PyRadiomics", "ibsi": "the Image Biomarker Standardisation Initiative (IBSI)"}
_SUV = {"bw": "body weight", "lbm": "lean body mass", "bsa": "body surface area"}
_NORMALISED_BY = {"image": "the whole image", "foreground": "the foreground (Otsu's threshold)", "mask": "the region"}
_INTERPOLATORS = {"BSpline": "cubic B-spline", "Linear": "linear", "NearestNeighbor": "nearest-neighbour"}
_RANGE_UNITS = {"absolute": "", "relative": " times the region's maximum", "sigma": " SD from the region's mean"}


def extraction_methods(
    extraction: Extraction, columns: Sequence[str], sequences: Collection[str], has_pet: bool, software: str
) -> Iterator[str]:
    """What all the ``sequences`` share, and then what each has alone. ``columns`` are the features in the table."""
    by_sequence = {name: list(_of_images(extraction.of(name), has_pet)) for name in sorted(sequences) or [""]}
    first, *others = by_sequence.values()
    shared = [sentence for sentence in first if all(sentence in other for other in others)]
    convention = _CONVENTIONS[extraction.common.setting.convention]
    yield f"Features were extracted with {software}, by the definitions of {convention}."
    yield from shared
    for name, sentences in by_sequence.items():
        if alone := [sentence for sentence in sentences if sentence not in shared]:
            yield f"For {f'the sequence {name}' if name else 'scans without a sequence'}: {' '.join(alone)}"
    yield _families(extraction.common, columns)
    if rings := extraction.rings.rings_of(None):
        spans = either((f"{number(ring.start)} to {number(ring.stop)} mm" for ring in rings), "and")
        inside = ", where negative distances lie inside" * any(ring.start < 0 for ring in rings)
        yield f"Rings at {spans} from the contour were measured as further regions{inside}."
        yield from further(extraction.rings, ["rings"])


def corrections(setting: ImageSettings, has_pet: bool) -> Iterator[str]:
    """What is done to a scan for every kind of feature, patch textures included."""
    if has_pet:
        by = _SUV.get(setting.suv)
        yield f"DICOM PET was converted to SUV by {by}." if by else "DICOM PET was kept in its stored units."
    if setting.minimumIslandSize:
        yield f"Separate pieces of a mask with fewer than {setting.minimumIslandSize} voxels were removed."
    if setting.denoiseSigma:
        yield f"Scans were smoothed with a Gaussian (σ = {number(setting.denoiseSigma)} voxels)."
    if setting.biasCorrection:
        yield "The bias field was corrected with N4."


def _of_images(parameters: Parameters, has_pet: bool) -> Iterator[str]:
    setting = parameters.setting
    yield from corrections(setting, has_pet)
    yield from _preparation(setting)
    yield from _filters(parameters)
    yield from _bins(parameters)
    plane = setting.force2Ddimension
    slices = f"{plane} slices" if isinstance(plane, str) else f"slices across the {'zyx'[plane]} axis"
    yield (
        f"Texture was measured {f'within {slices}' if setting.force2D else 'along all the axes of the image'}, "
        f"between neighbours at a distance of {values(setting.distances)} voxel{'s' * (setting.distances != (1,))}."
    )
    if setting.is_ibsi:
        usual = "2D-averaged" if setting.force2D else "3D-averaged"
        yield f"Texture matrices were aggregated as {values(setting.aggregation or usual)}."
    yield from further(setting, {*_TOLD.split(), *(key for name in IMAGE_TYPES for key in _keys_of(name, setting))})


def _preparation(setting: ImageSettings) -> Iterator[str]:
    if setting.normalize:
        clipped = f", clipped at ±{number(limit)}" if (limit := setting.removeOutliers) else ""
        scaled = f", and multiplied by {number(setting.normalizeScale)}" * (setting.normalizeScale != 1)
        yield f"Intensities were z-scored by {_NORMALISED_BY[setting.normalizeRegion]}{clipped}{scaled}."
    else:
        yield "Intensities were not normalised."
    if (spacing := setting.resampledPixelSpacing) and setting.interpolator and any(spacing):
        method = setting.interpolator.removeprefix("sitk")
        sizes = " × ".join(f"{number(size)} mm" if size else "the original spacing" for size in spacing)
        sizes = " × ".join(map(number, spacing)) + " mm" if all(spacing) else sizes
        masks = "by linear interpolation and a threshold of 0.5" if setting.is_ibsi else "to the nearest neighbour"
        method = _INTERPOLATORS.get(method, method)
        yield f"Scans were resampled to {sizes} by {method} interpolation, and masks {masks}."
    else:
        yield "Scans were not resampled."
    if setting.roundIntensities:
        yield "Intensities were rounded to whole numbers."
    elif setting.floatingPoint:
        yield "Intensities were processed as floating-point numbers."
    if limits := setting.resegmentRange:
        kept = f"from {values(sorted(limits), 'to')}" if len(limits) == 2 else f"of at least {values(limits)}"
        yield (
            f"Regions were re-segmented to intensities {kept}{_RANGE_UNITS[setting.resegmentMode]}, "
            f"{'before' if setting.resegmentShape else 'after'} their shape was measured."
        )
    if setting.resegmentOutliers:
        yield f"Voxels over {number(setting.resegmentOutliers)} SD from the region's mean were left out."


def _keys_of(image_type: str, setting: ImageSettings) -> set[str]:
    named = (key for key in stateable(setting) if key.casefold().startswith(image_type.casefold()))
    return {*named, *_SHARED_BY_FILTERS.get(image_type, "").split()}


def _filters(parameters: Parameters) -> Iterator[str]:
    if list(parameters.imageType) == ["Original"] and not parameters.imageType["Original"].keys() - set(_BINS):
        yield "No filter was applied."
        return
    described = []
    for name, overridden in parameters.imageType.items():
        setting = parameters.setting_for(name)
        keys = _keys_of(name, setting) - _IDLE[setting.convention].get(name, set())
        keys = {key for key in keys if getattr(setting, key, ()) != ()} | (overridden.keys() - set(_BINS))
        given = "; ".join(phrases(setting, keys))
        described.append(_FILTER_NAMES.get(name, name) + f" ({given})" * bool(given))
    yield f"Features came from these images: {either(described, 'and')}."


def _bins(parameters: Parameters) -> Iterator[str]:
    images = defaultdict(list)
    for name in parameters.imageType:
        setting = parameters.setting_for(name)
        rule = f"bin count of {setting.binCount}" if setting.binCount else f"bin width of {number(setting.binWidth)}"
        start = "" if setting.binMinimum is None else f", starting at {number(setting.binMinimum)}"
        images[f"a fixed {rule}{start}"].append(_FILTER_NAMES.get(name, name))
    rules = [f"{rule} (for {either(names, 'and')})" if len(images) > 1 else rule for rule, names in images.items()]
    yield f"Grey levels were discretised with {either(rules, 'and')}."


def _families(parameters: Parameters, columns: Sequence[str]) -> str:
    counts = Counter(family for _, family, _ in dict.fromkeys(name[1:] for name in map(split_name, columns) if name))
    families = []
    for family, count in counts.items():
        only = f"; only {values(chosen)}" if (chosen := parameters.featureClass.get(family)) else ""
        families.append(f"{FAMILY_TITLES.get(family, family)} ({count:,}{only})")
    return f"Each region had {counts.total():,} features: {either(families, 'and')}."

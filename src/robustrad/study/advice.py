"""Extraction settings that suit a cohort's modality and voxel size, each with its reason. No outcome is looked at."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.intensity import correct
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import Case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.measuring import compile_engine
from robustrad.jobs.modality import Modality, modality_of
from robustrad.randomness import generator
from robustrad.settings.catalogue import CONVENTIONS, ENTROPY_FAMILY
from robustrad.settings.extraction import SUV_OF_UNITS, ImageSettings
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.presets import PRESETS
from robustrad.settings.sources import Document
from robustrad.wording import listing

FEWEST_LEVELS = 8
Reader = Callable[[Row], Case]

_SAMPLE = 24
_USUAL_LEVELS, _MOST_LEVELS, _BIN_COUNT = 32, 512, 32
_THICK = 4  # Slices this many pixels thick are not cut into cubes.
_MOST_VOXELS = 5e6
_NORMALISED: Document = {"normalize": True, "normalizeRegion": "foreground", "normalizeScale": 100}
_REPLACE_FIRST_BIN = {"binMinimum", "binCount", "normalize"}
_FIRST_BIN = {"CT": -1000, "PET": 0, "ADC": 0}
_UNITS = {
    "CT": "CT, whose Hounsfield units are kept",
    "PET": "PET, whose uptake values are kept as stored (make sure that they are SUV)",
    "ADC": "ADC maps, whose values are kept",
    "MR": "MR or another scan in arbitrary units, so each is normalised by its foreground to a spread of 100",
}


@dataclass(frozen=True)
class Advice:
    params: Document
    reasons: list[str]


@dataclass(frozen=True)
class _Sample:
    row: Row
    modality: Modality
    spacing: tuple[float, ...]
    volume: float
    spread: float
    """From the region's lowest intensity to its highest, normalised if the modality needs it."""
    units: str | None


def advise(cohort: Cohort, given: Document | None = None, read: Reader | None = None, first_bin: bool = True) -> Advice:
    """Complete a parameter file from a sample of each sequence. The sample does not depend on the rows' order.

    What is ``given`` wins; by default it is the default study's filters. ``read`` serves scans that are not files.
    Without ``first_bin``, ``binMinimum`` is not used, which PyRadiomics lacks.
    """
    given = PRESETS["default"].extraction if given is None else given
    read, chosen = read or partial(read_row, extraction=read_extraction(given)), given.get("setting") or {}
    convention = chosen.get("convention", "pyradiomics")
    faults: list[str] = []
    sampled = {
        name: list(islice(_samples(rows, read, faults), _SAMPLE)) for name, rows in by_sequence(cohort.rows).items()
    }
    sampled = {name: samples for name, samples in sampled.items() if samples}
    if not sampled:
        raise InputError(f"No row of the cohort can be read. One of them: {faults[0]}")

    in_slices = all(_has_thick_slices(samples) for samples in sampled.values())
    settings, reasons = {}, []
    for name, samples in sampled.items():
        (intensities, why_intensities), (grid, why_grid) = _intensities(samples), _grid(samples, in_slices)
        if "binWidth" in chosen:
            intensities.pop("binCount", None)  # It would win over the width.
        # Without fractions, the file's number type would matter. The IBSI's convention always keeps them.
        numbers, why_numbers = _as_the_ibsi_advises(samples) if convention == "ibsi" else ({"floatingPoint": True}, "")
        settings[name] = intensities | grid | numbers | chosen
        whys = filter(None, (why_intensities, why_grid, why_numbers))
        reasons += [f"{name or 'Without a sequence'}: {why}" if len(sampled) > 1 else why for why in whys]

    filters = {kind: dict(changes or {}) for kind, changes in (given.get("imageType") or {"Original": {}}).items()}
    if convention == "ibsi" and (widths := _resolved_widths(filters.get("LoG", {}).get("sigma"), settings.values())):
        filters["LoG"]["sigma"] = widths
        reasons.append(
            f"The IBSI's LoG is wrong below one voxel, so its widths are {listing(f'{one:g}' for one in widths)} mm."
        )
    floors = {_FIRST_BIN.get(sample.modality) for samples in sampled.values() for sample in samples}
    floor = floors.pop() if len(floors) == 1 and all("binWidth" in block for block in settings.values()) else None
    if first_bin and floor is not None and "Original" in filters and not chosen.keys() & _REPLACE_FIRST_BIN:
        filters["Original"]["binMinimum"] = floor
        reasons.append(f"The first bin starts at {floor}, so a grey level means the same in every patient.")
    if flat := sorted(
        {kind for name in sampled for kind in _flat_filters(filters, settings[name], sampled[name], read)}
    ):
        reasons.append(
            f"{listing(flat)} would leave a typical region under {FEWEST_LEVELS} grey levels at that width, and "
            f"{'uses' if len(flat) == 1 else 'use'} {_BIN_COUNT} levels instead."
        )
        filters |= {kind: filters[kind] | {"binCount": _BIN_COUNT} for kind in flat}

    params = _setting_blocks(settings) | {"imageType": filters}
    usual: Document = {name: [] for name, one in CONVENTIONS[convention].items() if one.default and one.outline != 2}
    all_pet = all(sample.modality == "PET" for samples in sampled.values() for sample in samples)
    if given.get("featureClass"):
        params["featureClass"] = given["featureClass"]
    elif convention == "ibsi":
        if all_pet and "Original" in filters:
            params["featureClass"] = usual | {"pet": []}
            reasons.append("The family 'pet' adds SUVpeak, metabolic volume and total lesion glycolysis.")
    elif in_slices or chosen.get("force2D"):  # Or force2D would add shape2D, which a region of several slices lacks.
        params["featureClass"] = usual
    return Advice(params, reasons)


def _resolved_widths(widths: Sequence[float] | None, settings: Iterable[Document]) -> list[float]:
    """LoG's widths, scaled so that the least spans a voxel of every sequence; none if it does already."""
    longest = max(max(setting["resampledPixelSpacing"] or [0]) for setting in settings)
    if not widths or min(widths) >= longest:
        return []
    return [round(width * longest / min(widths), 6) for width in widths]


def by_sequence(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.sequence or ""].append(row)
    return dict(sorted(groups.items()))


def in_sample_order(rows: Iterable[Row]) -> list[Row]:
    """An order set by a hash of each row, so that adding a few rows changes a sample little."""
    return sorted(rows, key=lambda row: (generator(0, row.key).random(), row.image))


def _setting_blocks(settings: Mapping[str, Document]) -> Document:
    """The ``setting`` block serves rows without a sequence if there are any, and else holds what all share."""
    first, *others = settings.values()
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    common = settings.get("", shared)
    defaults = {key: getattr(ImageSettings, key) for key in common}
    changes = {
        name: {key: value for key, value in (defaults | block).items() if common.get(key) != value}
        for name, block in settings.items()
        if name
    }
    return {"setting": common} | ({"sequences": changes} if any(changes.values()) else {})


def _samples(rows: list[Row], read: Reader, faults: list[str]) -> Iterator[_Sample]:
    for row in in_sample_order(rows):
        try:
            case = read(row)
            modality = modality_of(case, row)
            image = correct(case.image, case.mask, ImageSettings(**_NORMALISED)) if modality == "MR" else case.image
        except InputError as error:
            faults.append(str(error))
            continue
        values = image.array[case.mask].astype(float)
        spread = np.ptp(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
        yield _Sample(
            row,
            modality,
            image.spacing,
            len(values) * math.prod(image.spacing),
            float(spread),
            case.acquisition.get("dicom_units"),
        )


def _intensities(samples: Sequence[_Sample]) -> tuple[Document, str]:
    kinds = Counter(sample.modality for sample in samples)
    modality, count = kinds.most_common(1)[0]
    by_count = f"each region is divided into {_BIN_COUNT} grey levels"
    if count < 0.75 * len(samples):
        mixed = f"The scans look like a mix of {' and '.join(sorted(kinds))}, so {by_count}."
        return {"binCount": _BIN_COUNT}, f"{mixed} Add a 'sequence' column to give each kind its own settings."

    setting = dict(_NORMALISED) if modality == "MR" else {}
    kind = f"The scans look like {_UNITS[modality]}."
    if all(sample.units in SUV_OF_UNITS for sample in samples):
        kind = f"The scans are PET, which is converted to {samples[0].units}."
    spreads = [sample.spread for sample in samples if sample.modality == modality and sample.spread > 0] or [0]
    narrow, usual, wide = np.quantile(spreads, [0.1, 0.5, 1])
    width = min(usual / _USUAL_LEVELS, narrow / FEWEST_LEVELS, 25 if modality == "CT" else math.inf)
    width = _round_down(width) if width else 0
    if not width or wide / width > _MOST_LEVELS:
        return setting | {"binCount": _BIN_COUNT}, f"{kind} No one bin width suits all their ranges, so {by_count}."
    return setting | {"binWidth": width}, (
        f"{kind} A bin width of {width:g} gives a typical region {usual / width:.0f} grey levels "
        f"({min(spreads) / width:.0f} to {wide / width:.0f} in a sample of {len(spreads)})."
    )


def _as_the_ibsi_advises(samples: Sequence[_Sample]) -> tuple[Document, str]:
    modalities = {sample.modality for sample in samples}
    if modalities == {"CT"}:
        return {
            "roundIntensities": True
        }, "Resampled values are rounded to whole Hounsfield units, as the IBSI advises."
    if "MR" in modalities:
        return {"ivhBinCount": 1000}, "The intensity-volume histogram has 1,000 bins, as the IBSI advises for MR."
    return {}, ""


def _round_down(value: float) -> float:
    decade = math.floor(math.log10(value))
    return max(size for step in ("1", "2", "2.5", "5") if (size := float(f"{step}e{decade}")) <= value * (1 + 1e-9))


def _round(value: float) -> float:
    sizes = [float(f"{step}e{math.floor(math.log10(value))}") for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)]
    return min(sizes, key=lambda size: abs(math.log(size / value)))


def _sides(samples: Sequence[_Sample]) -> np.ndarray:
    """Each scan's voxel, shortest side first."""
    return np.array([sorted(one.spacing) for one in samples if len(one.spacing) == len(samples[0].spacing)])


def _has_thick_slices(samples: Sequence[_Sample]) -> bool:
    *in_plane, thickness = np.median(_sides(samples), axis=0)
    stacked_alike = len({np.argmax(sample.spacing) for sample in samples}) == 1
    return len(in_plane) == 2 and thickness > _THICK * in_plane[1] and stacked_alike


def _grid(samples: Sequence[_Sample], in_slices: bool) -> tuple[Document, str]:
    usual = np.median(_sides(samples), axis=0)
    typical, pixel = f"A typical voxel is {' x '.join(f'{side:.2g}' for side in usual)} mm.", _round(usual[1])
    if len(usual) == 2:
        return {"resampledPixelSpacing": [pixel] * 2}, f"{typical} The 2D images are resampled to {pixel:g} mm."
    if _has_thick_slices(samples):
        across = int(np.argmax(samples[0].spacing))
        # Sequences must share their columns, so one cannot go slice by slice alone. It gets one thickness instead.
        depth = 0 if in_slices else _round(usual[2])
        grid: Document = {"resampledPixelSpacing": [depth if axis == across else pixel for axis in range(3)]}
        why = f"{typical} Cubes would be mostly interpolation, so pixels are resampled to {pixel:g} mm and"
        if in_slices:
            return grid | {"force2D": True, "force2Ddimension": 2 - across}, f"{why} texture is measured within slices."
        return grid, f"{why} slices to {depth:g} mm."
    thick, largest = np.quantile(_sides(samples)[:, 2], 0.75), max(sample.volume for sample in samples)
    size = _round(max(usual[1], thick / 2.5, (largest / _MOST_VOXELS) ** (1 / 3)))
    return {"resampledPixelSpacing": [size] * 3}, (
        f"{typical} Scans are resampled to {size:g} mm cubes, so that texture has one scale and few slices are cut in "
        "more than three."
    )


def _flat_filters(filters: Document, setting: Document, samples: Sequence[_Sample], read: Reader) -> set[str]:
    """The filters with an image that leaves the three most typical regions too few grey levels."""
    kinds = filters.keys() - {"Original"}
    if not kinds or "binCount" in setting:
        return set()
    compile_engine(convention := setting.get("convention", "pyradiomics"))
    levels, entropy = defaultdict(list), {ENTROPY_FAMILY[convention]: ["Entropy"]}
    start = max(len(samples) // 2 - 1, 0)
    for sample in sorted(samples, key=lambda sample: sample.spread)[start : start + 3]:
        case = read(sample.row)
        for kind in kinds:
            one = {"setting": setting, "imageType": {kind: filters[kind]}, "featureClass": entropy}
            with suppress(InputError):  # The extraction itself will report a filter or a case that cannot be done.
                extractor = Extractor(parse_parameters(one), dimensions=case.mask.ndim)
                for image, count in extractor.extract(case.image, case.mask).levels.items():
                    levels[kind, image].append(count)
    return {kind for (kind, _), counts in levels.items() if np.median(counts) < FEWEST_LEVELS}

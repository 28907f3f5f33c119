"""Turns the numbers that a frame stores into real values, such as Hounsfield units or gray."""

import math

import numpy as np
import pydicom
from pydicom.pixels import apply_modality_lut

from robustrad.errors import InputError
from robustrad.io.dicom.files import items, values
from robustrad.io.dicom.frames import Frame
from robustrad.wording import listing

_WHOLE_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32)


def real_values(frame: Frame, stored: np.ndarray) -> np.ndarray:
    """Applies the frame's real-world value mapping, dose scaling, modality LUT, or slope and intercept."""
    if mappings := real_world_mappings(frame):
        if len(mappings) > 1 or "RealWorldValueLUTData" in mappings[0]:
            return _mapped_by_range(stored, mappings)
        # Philips repeats the slope and intercept in a mapping, with more digits.
        if not np.allclose(_line(mappings[0]), _rescale(frame), rtol=1e-4, atol=0):
            return _scaled(frame, stored, *_line(mappings[0]))
    if frame.get("DoseGridScaling"):
        return _scaled(frame, stored, float(frame.get("DoseGridScaling")), 0)
    if frame.dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, frame.dataset)
    return _scaled(frame, stored, *_rescale(frame))


def refuse_lost_scale(frames: list[Frame]) -> None:
    """Refuses a frame without a slope or an intercept among frames that need theirs."""
    for keyword, neutral in (("RescaleSlope", 1), ("RescaleIntercept", 0)):
        numbers = [frame.number(keyword) for frame in frames]
        if None in numbers and set(numbers) - {None, neutral}:
            raise InputError(
                f"{frames[numbers.index(None)].file} lacks the {keyword} that the other slices have. Export it again."
            )


def real_world_mappings(frame: Frame) -> list[pydicom.Dataset]:
    """The mappings to the one quantity that is measured. Several of them cover different ranges of stored values."""
    mappings = frame.sequence("RealWorldValueMappingSequence")
    if not mappings or frame.get("Units"):  # A PET slice's Units speak of its slope and intercept.
        return []
    by_unit: dict[str, list[pydicom.Dataset]] = {}
    for mapping in mappings:
        by_unit.setdefault(unit_of(mapping) or str(mapping.get("LUTLabel")), []).append(mapping)
    if len(by_unit) == 1:
        return mappings
    # Of several quantities: PET's activity, from which any SUV follows, or the one that the slope also gives.
    preferred = [by_unit[unit] for unit in by_unit if unit == "Bq/ml" or "SUV" in unit] or [
        [one] for one in mappings if "RealWorldValueSlope" in one and np.allclose(_line(one), _rescale(frame))
    ]
    if not preferred:
        raise InputError(
            f"{frame.file} maps its pixels to several quantities: {listing(by_unit)}. "
            "Export the one to measure as a series of its own."
        )
    return min(preferred, key=lambda same_unit: unit_of(same_unit[0]) != "g/ml{SUVbw}")


def unit_of(mapping: pydicom.Dataset) -> str:
    """The UCUM code of a mapping's unit, such as 'Bq/ml'; empty if it has none."""
    return next((str(code.get("CodeValue") or "") for code in items(mapping, "MeasurementUnitsCodeSequence")), "")


def _rescale(frame: Frame) -> tuple[float, float]:
    return frame.number("RescaleSlope") or 1.0, frame.number("RescaleIntercept") or 0.0


def _line(mapping: pydicom.Dataset) -> tuple[float, float]:
    return float(mapping.RealWorldValueSlope), float(mapping.get("RealWorldValueIntercept") or 0)


def _scaled(frame: Frame, stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Whole numbers keep the smallest type that can hold them, as in ITK, because PyRadiomics's values depend on it."""
    if not math.isfinite(slope + intercept):
        raise ValueError("the slope or the intercept is not a number")
    if (slope, intercept) == (1, 0):
        return stored
    scaled = np.multiply(stored, slope, dtype=float)
    scaled += intercept
    if stored.dtype.kind == "f" or not (slope.is_integer() and intercept.is_integer()):
        return scaled
    levels = 2 ** int(frame.dataset.BitsStored)
    lowest = -levels // 2 if stored.dtype.kind == "i" else 0
    low, high = sorted(end * slope + intercept for end in (lowest, lowest + levels - 1))
    fitting = (kind for kind in _WHOLE_TYPES if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max)
    return scaled.astype(next(fitting, float), copy=False)


def _mapped_by_range(stored: np.ndarray, mappings: list[pydicom.Dataset]) -> np.ndarray:
    """A stored value that no mapping covers has no real value, and becomes NaN."""
    real = np.full(stored.shape, np.nan)
    for mapping in reversed(mappings):
        first, last = (
            mapping.get(f"DoubleFloatRealWorldValue{end}ValueMapped", mapping.get(f"RealWorldValue{end}ValueMapped"))
            for end in ("First", "Last")
        )
        covered = (stored >= first) & (stored <= last)
        if table := values(mapping.get("RealWorldValueLUTData")):
            real[covered] = np.take(table, stored[covered].astype(int) - first)
        else:
            slope, intercept = _line(mapping)
            real[covered] = stored[covered] * slope + intercept
    return real

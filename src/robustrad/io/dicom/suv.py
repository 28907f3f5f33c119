"""Converts PET to standardised uptake values, after the SUV manual of Vácha et al. (oncoray/suv_computation)."""

import math
import re
from collections.abc import Callable

from robustrad.io.dicom.decay import cannot_convert, doses, required
from robustrad.io.dicom.files import private_text, values
from robustrad.io.dicom.frames import Frame
from robustrad.io.dicom.scaling import real_world_mappings, unit_of
from robustrad.settings.extraction import UNSTATED_UNITS

# The names are DICOM's SUV Types.
_WANTED = {"bw": "BW", "lbm": "LBMJAMES128", "bsa": "BSA"}
# Mass in kg of a man and of a woman, from weight in kg and height in cm.
_MASSES: dict[str, Callable[[float, float], tuple[float, float]]] = {
    "LBM": lambda kg, cm: (1.10 * kg - 120 * (kg / cm) ** 2, 1.07 * kg - 148 * (kg / cm) ** 2),
    "LBMJAMES128": lambda kg, cm: (1.10 * kg - 128 * (kg / cm) ** 2, 1.07 * kg - 148 * (kg / cm) ** 2),
    "LBMJANMA": lambda kg, cm: (9270 * kg / (6680 + 216e4 * kg / cm**2), 9270 * kg / (8780 + 244e4 * kg / cm**2)),
    "IBW": lambda kg, cm: (48.0 + 1.06 * (cm - 152), 45.5 + 0.91 * (cm - 152)),
}
_PHILIPS_SUV_FACTOR, _PHILIPS_ACTIVITY_FACTOR = 0x70531000, 0x70531009
_UCUM_UNITS = {"Bq/ml": "BQML", "{counts}": "CNTS", "{counts}/s": "CPS"}


def conversion(frames: list[Frame], suv: str, notes: list[str]) -> tuple[list[float], str]:
    """The factor that takes each frame's real values to SUV, and the name of the units that result."""
    first, units = frames[0], _units(frames[0])[0]
    if suv == "none":
        if units not in ("GML", "CM2ML"):
            notes.append(
                f"With 'suv: none', the PET keeps its stored units ({units or UNSTATED_UNITS}), which are not SUV."
            )
        return [1.0] * len(frames), units or UNSTATED_UNITS
    if not units and not first.sequence("RadiopharmaceuticalInformationSequence"):
        notes.append("The PET header states neither units nor a tracer, so the values are as stored, and not SUV.")
        return [1.0] * len(frames), UNSTATED_UNITS
    corrections = values(first.get("CorrectedImage"))
    if (corrections and "ATTN" not in corrections) or first.get("AttenuationCorrected") == "NO":
        notes.append("The PET is not corrected for attenuation, so its SUV is too low inside the body.")

    wanted, scales = _WANTED[suv], [_scale(frame) for frame in frames]
    activities = doses(frames, notes) if any(kind is None for _, kind in scales) else [math.nan] * len(frames)
    factors = [
        scale if kind == wanted else scale * _body(frame, wanted) / (_body(frame, kind) if kind else dose)
        for frame, (scale, kind), dose in zip(frames, scales, activities, strict=True)
    ]
    return factors, f"SUV{suv}"


def _units(frame: Frame) -> tuple[str | None, str | None]:
    """The frame's Units and SUV Type. An enhanced file states them as the unit of a real-world value mapping."""
    code = next(map(unit_of, real_world_mappings(frame)), "")
    if named := re.search(r"\{SUV(.+)\}", code):
        return "GML", re.sub(r"\W", "", named[1]).upper()
    rescale_type = frame.get("RescaleType") if frame.get("RescaleType") in ("BQML", "GML", "CM2ML") else None
    return frame.get("Units") or _UCUM_UNITS.get(code, code) or rescale_type, frame.get("SUVType")


def _scale(frame: Frame) -> tuple[float, str | None]:
    """A factor for the frame's values, and the SUV Type that they then have. None stands for Bq/ml."""
    units, kind = _units(frame)
    if units == "BQML":
        return 1.0, None
    if units in ("GML", "CM2ML"):
        return 1.0, "BSA" if units == "CM2ML" else kind or "BW"
    if units not in ("CNTS", "CPS"):
        raise cannot_convert(frame, "Units", f"is {units}, which measures no activity" if units else "is missing")
    if units == "CNTS":
        for tag, result in ((_PHILIPS_SUV_FACTOR, kind or "BW"), (_PHILIPS_ACTIVITY_FACTOR, None)):
            if (factor := float(private_text(frame.dataset, tag, "PHILIPS") or 0)) > 0:
                return factor, result
    return _activity_per_count(frame, units), None


def _activity_per_count(frame: Frame, units: str) -> float:
    calibration = 1.0 if "DCAL" in values(frame.get("CorrectedImage")) else frame.number("DoseCalibrationFactor")
    if not calibration:
        philips = ", as is Philips's SUV Scale Factor (7053,1000)" * (units == "CNTS")
        raise cannot_convert(frame, "DoseCalibrationFactor", f"is missing{philips}, and the Units are {units}")
    seconds = required(frame, "ActualFrameDuration") / 1000 if units == "CNTS" else 1
    if frame.pixel is None:
        raise cannot_convert(frame, "PixelSpacing")
    return calibration / seconds / (math.prod(frame.pixel) * required(frame, "SliceThickness") / 1000)


def _weight(frame: Frame) -> float:
    """In kg, although some are typed in grams."""
    weight = required(frame, "PatientWeight")
    return weight / 1000 if weight >= 1000 else weight


def _body(frame: Frame, kind: str) -> float:
    """What an SUV Type divides the dose by: a mass in g, or the surface in cm²."""
    if kind not in ("BW", "BSA", *_MASSES):
        raise cannot_convert(frame, "SUVType", f"is {kind}, which is unknown")
    weight = _weight(frame)
    if kind == "BW":
        return 1000 * weight
    size = required(frame, "PatientSize")
    height = size if size > 3 else 100 * size  # Some are typed in centimetres.
    if kind == "BSA":
        return 71.84 * height**0.725 * weight**0.425
    man, woman = _MASSES[kind](weight, height)
    mass = {"M": man, "F": woman, "O": (man + woman) / 2}.get(frame.get("PatientSex"))
    if mass is None:
        raise cannot_convert(frame, "PatientSex")
    if mass <= 0:
        raise cannot_convert(frame, "PatientSize", f"is {size:g}, which gives no lean mass at {weight:g} kg")
    return 1000 * mass

"""How much of a PET's injected dose was left at the time that its values stand for."""

import math
import re
from dataclasses import dataclass
from datetime import date

import pydicom
from pydicom.valuerep import DA, DT, TM

from robustrad.errors import InputError
from robustrad.io.dicom.files import items, private_text, values
from robustrad.io.dicom.frames import Frame

_DAY = 86_400
_GE_SCAN_TIME, _GE_INJECTION_TIME, _SIEMENS_DECAY_TIME = 0x0009100D, 0x0009103B, 0x00711022
_EARLIEST_START = -600  # A dynamic scan may start shortly before the injection.
_SAME_START = 30
# In seconds, by mass number and the element's first letter.
_HALF_LIVES = {
    "11c": 1221.8,
    "13n": 597.9,
    "15o": 122.24,
    "18f": 6586.2,
    "64c": 45723.6,
    "68ga": 4062.6,
    "82r": 75.45,
    "89z": 282276.0,
    "124i": 360806.0,
}


@dataclass(frozen=True)
class Moment:
    """A time of day in seconds, and its day if the header states one."""

    seconds: float
    day: date | None

    def plus(self, seconds: float) -> "Moment":
        return Moment(self.seconds + seconds, self.day)

    def after(self, other: "Moment") -> float:
        """The seconds since another moment of the same scan. Dates are ignored, as anonymisers shift only some."""
        return (self.seconds - other.seconds + _DAY / 2) % _DAY - _DAY / 2


def cannot_convert(frame: Frame, keyword: str, fault: str = "is missing") -> InputError:
    return InputError(
        f"Cannot convert {frame.file} to SUV: {keyword} {pydicom.tag.Tag(keyword)} {fault}. "
        "Export the scan with that tag set, or measure the stored values with the setting 'suv: none'."
    )


def required(frame: Frame, keyword: str) -> float:
    """A tag's value, which must be a positive number."""
    number = frame.number(keyword)
    if number is None or not 0 < number < math.inf:
        raise cannot_convert(frame, keyword, "is missing" if number is None else f"is {number:g}")
    return number


def doses(frames: list[Frame], notes: list[str]) -> list[float]:
    """For each frame, the dose in Bq that remained at the time to which its values are corrected."""
    first = frames[0]
    tracer = _tracer(first)
    dose = float(tracer.RadionuclideTotalDose)
    dose *= 1e6 if dose < 1e4 else 1  # Enhanced files, and some others, state it in MBq.
    if dose < 1e6 and 10 < (first.number("PatientWeight") or 0) < 1000:
        raise cannot_convert(first, "RadionuclideTotalDose", "is too small to be in Bq, and too large for MBq")
    correction = first.get("DecayCorrection") or {"YES": "START", "NO": "NONE"}.get(first.get("DecayCorrected"))
    if correction == "ADMIN":
        return [dose] * len(frames)
    if correction not in ("START", "NONE"):
        raise cannot_convert(first, "DecayCorrection", f"is {correction or 'missing'}")
    half_life = _half_life(first, tracer)
    if correction == "START":
        moments = _starts(frames, half_life, notes)
    else:
        moments = [_acquired(frame).plus(_time_of_mean_rate(frame, half_life)) for frame in frames]
    injected = _injected(first, tracer)
    return [dose * 0.5 ** (_uptake_time(first, injected, moment, half_life) / half_life) for moment in moments]


def _tracer(frame: Frame) -> pydicom.Dataset:
    tracers = frame.sequence("RadiopharmaceuticalInformationSequence")
    given = [tracer for tracer in tracers if float(tracer.get("RadionuclideTotalDose") or 0) > 0]
    if not given:
        raise cannot_convert(frame, "RadionuclideTotalDose")
    if any(tracer != given[0] for tracer in given[1:]):
        raise cannot_convert(frame, "RadiopharmaceuticalInformationSequence", "lists several injections")
    return given[0]


def _half_life(frame: Frame, tracer: pydicom.Dataset) -> float:
    if (stated := float(tracer.get("RadionuclideHalfLife") or 0)) > 0:
        return stated
    for code in items(tracer, "RadionuclideCodeSequence"):
        meaning = str(code.get("CodeMeaning")).lower()  # Such as '^18^Fluorine' or 'F-18'.
        nuclide = "".join(re.findall(r"\d+", meaning)[:1] + re.findall(r"[a-z]+", meaning)[:1])
        for start, half_life in _HALF_LIVES.items():
            if nuclide.startswith(start):
                return half_life
    raise cannot_convert(frame, "RadionuclideHalfLife")


def _from_date_time(frame: Frame, text: object) -> Moment | None:
    if len(str(text or "").strip()) < 12:  # It may stop at the day.
        return None
    moment = DT(str(text).strip())
    seconds = 3600 * moment.hour + 60 * moment.minute + moment.second + moment.microsecond / 1e6
    if (offset := moment.utcoffset()) is not None and (zone := frame.get("TimezoneOffsetFromUTC")):
        seconds += (DT(f"20000101000000{zone}").utcoffset() - offset).total_seconds()  # type: ignore[operator]
    return Moment(seconds, moment.date())


def _from_time(text: object, day: object = None) -> Moment | None:
    if not text:
        return None
    time = TM(str(text).replace(":", "").strip())
    seconds = 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return Moment(seconds, DA(str(day)) if day else None)


def _injected(frame: Frame, tracer: pydicom.Dataset) -> Moment:
    date_time = tracer.get("RadiopharmaceuticalStartDateTime")
    moment = (
        _from_date_time(frame, date_time)
        or _from_time(tracer.get("RadiopharmaceuticalStartTime"), date_time if len(str(date_time)) == 8 else None)
        or _from_date_time(frame, private_text(frame.dataset, _GE_INJECTION_TIME, "GE"))
    )
    if moment is None:
        raise cannot_convert(
            frame, "RadiopharmaceuticalStartDateTime", "is missing, as is RadiopharmaceuticalStartTime"
        )
    return moment


def _stated_acquisition(frame: Frame) -> Moment | None:
    return (
        _from_date_time(frame, frame.get("FrameAcquisitionDateTime"))
        or _from_time(frame.get("AcquisitionTime"), frame.get("AcquisitionDate") or frame.get("SeriesDate"))
        or _from_date_time(frame, frame.get("AcquisitionDateTime"))
    )


def _acquired(frame: Frame) -> Moment:
    if (moment := _stated_acquisition(frame)) is None:
        raise cannot_convert(frame, "AcquisitionTime")
    return moment


def _time_of_mean_rate(frame: Frame, half_life: float) -> float:
    """The seconds into a frame at which the decaying count rate equals its mean over the frame."""
    duration = (frame.number("FrameAcquisitionDuration") or required(frame, "ActualFrameDuration")) / 1000
    rate = math.log(2) / half_life
    return math.log(rate * duration / -math.expm1(-rate * duration)) / rate


def _starts(frames: list[Frame], half_life: float, notes: list[str]) -> list[Moment]:
    """The time to which each frame was corrected. The series' time says so, unless a later program rewrote it."""
    first = frames[0]
    stated = (
        _from_date_time(first, first.get("DecayCorrectionDateTime"))
        or _from_date_time(first, private_text(first.dataset, _GE_SCAN_TIME, "GE"))
        or _from_date_time(first, private_text(first.dataset, _SIEMENS_DECAY_TIME, "SIEMENS"))
    )
    if stated:
        return [stated] * len(frames)
    if first.get("DecayCorrected"):
        raise cannot_convert(first, "DecayCorrectionDateTime")
    series = _from_time(first.get("SeriesTime"), first.get("SeriesDate") or first.get("AcquisitionDate"))
    acquired = list(filter(None, map(_stated_acquisition, frames)))
    earliest = min(acquired, key=lambda moment: moment.after(acquired[0]), default=series)
    if series and earliest and abs(earliest.after(series)) < 1:
        return [series] * len(frames)

    starts = _worked_back(frames, half_life, series)
    starts_agree = bool(starts) and all(abs(start.after(starts[0])) < _SAME_START for start in starts)
    if series and earliest and _shortly_before(series, earliest) and not starts_agree:
        return [series] * len(frames)
    if not starts:
        # The earliest slice gives the start only if no earlier bed or time frame was left out.
        is_whole = len(frames) >= (first.number("NumberOfSlices") or 0) * (first.number("NumberOfTimeSlices") or 1)
        if not (earliest and is_whole) or "DYNAMIC" in values(first.get("SeriesType")):
            fault = "is later than AcquisitionTime" if series else "is missing"
            raise cannot_convert(
                first, "SeriesTime", f"{fault}, and FrameReferenceTime or ActualFrameDuration is missing"
            )
        starts = [earliest] * len(frames)
    if not series or abs(series.after(starts[0])) > _SAME_START:
        notes.append("The PET's series time is not the start of the scan, which was worked out from its frame times.")
    return starts


def _shortly_before(first: Moment, second: Moment) -> bool:
    days = (second.day - first.day).days if first.day and second.day else 0
    return second.after(first) > 0 and days in (0, int(second.seconds < first.seconds))


def _worked_back(frames: list[Frame], half_life: float, series: Moment | None) -> list[Moment]:
    """The start of the scan by each frame's reference time, or nothing if a tag is missing.

    That time runs from the start of the scan to the frame's mean count rate or, as on GE, to the frame's start.
    """
    if any(frame.get("FrameReferenceTime") is None or not frame.get("ActualFrameDuration") for frame in frames):
        return []
    offsets = [float(frame.get("FrameReferenceTime")) / 1000 for frame in frames]
    starts = [_acquired(frame).plus(-offset) for frame, offset in zip(frames, offsets, strict=True)]
    is_ge = re.match(r"GE(MS)?\b|GENERAL ELECTRIC", str(frames[0].get("Manufacturer")).upper())
    if is_ge or min(offsets) == 0 or (series and abs(series.after(starts[0])) < 1):
        return starts
    return [start.plus(_time_of_mean_rate(frame, half_life)) for frame, start in zip(frames, starts, strict=True)]


def _uptake_time(frame: Frame, injected: Moment, scanned: Moment, half_life: float) -> float:
    """The seconds from the injection to the scan. Where the dates cannot be right, the times of day decide."""
    longest, seconds = max(10 * half_life, 3600), scanned.seconds - injected.seconds
    if injected.day and scanned.day:
        by_date = seconds + (scanned.day - injected.day).days * _DAY
        if _EARLIEST_START <= by_date <= longest:
            return by_date
    if half_life > _DAY / 4:
        fault = "is missing or does not fit the scan's date, and this tracer may have been injected days before"
        raise cannot_convert(frame, "RadiopharmaceuticalStartDateTime", fault)
    by_clock = (seconds - _EARLIEST_START) % _DAY + _EARLIEST_START
    if by_clock > longest:
        raise cannot_convert(frame, "RadiopharmaceuticalStartTime", "is after the scan, or over ten half-lives before")
    return by_clock

"""Picks, from the frames of a series, the one stack to measure: a frame at each position, in order."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.io.dicom.files import private_text, values
from robustrad.io.dicom.frames import Frame
from robustrad.io.dicom.pixels import stored_values
from robustrad.io.dicom.references import References
from robustrad.io.dicom.scaling import real_values
from robustrad.io.row import Choice
from robustrad.wording import listing, name_key

_SAME_POSITION_MM = 1e-3
# What puts the frames at one position in order of time, the most telling first.
_TIMES = (
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "NominalCardiacTriggerDelayTime",
    "NominalPercentageOfRespiratoryPhase",
    "TriggerTime",
    "FrameReferenceTime",
    "FrameAcquisitionDateTime",
    "AcquisitionDateTime",
    "AcquisitionDate",
    "AcquisitionTime",
    "AcquisitionNumber",
    "InstanceNumber",
    "ConcatenationFrameOffsetNumber",
)


def one_stack(frames: list[Frame], choice: Choice, references: References, path: Path, notes: list[str]) -> list[Frame]:
    """One frame for each position, from the lowest to the highest."""
    frames = _of_one_layout(frames, references, path, notes)
    if choice.echo:
        frames = _of_echo(frames, choice.echo, path)
    if choice.b_value:
        frames = _having(frames, b_value, "b_value", choice.b_value, path)
    piles = by_position(frames)
    if len(piles) < len(frames):
        piles = _without_copies(piles, notes)
    if max(map(len, piles)) == 1:
        choice.frame_index(1)  # Refuses any frame but the first.
        return [pile[0] for pile in piles]

    if choice.frame is None:
        referred = [[frame for frame in pile if frame.identities & references.sources] for pile in piles]
        places = {pile.index(frame) for pile, found in zip(piles, referred, strict=True) for frame in found}
        if len(places) == 1 and len(set(map(len, piles))) == 1:
            notes.append("The series has several images at one position. Those that the mask refers to were read.")
            return [pile[min(places)] for pile in piles]
    return _time_frame(piles, choice, path)


def by_position(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position along the first one's normal, from the lowest to the highest."""
    depths = np.array([frame.position for frame in frames]) @ frames[0].direction[:, 2]
    order = np.argsort(depths, kind="stable")
    gaps = np.diff(depths[order])
    # The positions of two echoes or time frames may be rounded differently.
    rounding = 0.02 * min(gaps.max(initial=0), frames[0].number("SliceThickness") or 0)
    starts = np.flatnonzero(gaps > max(_SAME_POSITION_MM, rounding)) + 1
    return [[frames[place] for place in pile] for pile in np.split(order, starts)]


def content(frame: Frame) -> bytes:
    """A digest that two frames share if they have the same position and real values."""
    real = real_values(frame, stored_values(frame)).astype(float)
    return sha256(real.tobytes() + (frame.position.round(2) + 0.0).tobytes()).digest()


def b_value(frame: Frame) -> float | None:
    """From the standard tag, or from where Siemens, GE or Philips keep it."""
    if (standard := frame.number("DiffusionBValue")) is not None:
        return standard
    for tag, vendor in ((0x0019100C, "SIEMENS"), (0x00431039, "GE"), (0x20011003, "PHILIPS")):
        if text := private_text(frame.dataset, tag, vendor):
            return float(text) % 1e6  # GE adds a multiple of a million to some.
    return None


def _echo_time(frame: Frame) -> float | None:
    return frame.number("EffectiveEchoTime") or frame.number("EchoTime")


def _echo_number(frame: Frame) -> float | None:
    return frame.number("EchoNumbers")


def _of_one_layout(frames: list[Frame], references: References, path: Path, notes: list[str]) -> list[Frame]:
    stacks: list[list[Frame]] = []
    for frame in frames:
        stack = next((one for one in stacks if np.abs(one[0].layout - frame.layout).max() <= 1e-3), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(frame)
    if len(stacks) == 1:
        return frames
    found = [stack for stack in stacks if len(by_position(stack)) > 1]
    if len(found) != 1:
        found = [stack for stack in stacks if any(frame.identities & references.sources for frame in stack)]
    if len(found) != 1:
        raise InputError(
            f"The images in {path} differ in size or orientation, and form {len(stacks)} stacks. "
            "Put the one to measure in a folder of its own."
        )
    notes.append(f"Images of another size or orientation were passed over: {len(frames) - len(found[0])}.")
    return found[0]


def _of_echo(frames: list[Frame], cell: str, path: Path) -> list[Frame]:
    """A whole number is an echo's number if there is such an echo, and otherwise its time."""
    times = _distinct(frames, _echo_time)
    if (wanted := name_key(cell)).isdecimal():
        if len(_distinct(frames, _echo_number)) >= max(len(times), 1):
            if found := [frame for frame in frames if _echo_number(frame) == int(wanted)]:
                return found
        elif 1 <= int(wanted) <= len(times):
            return [frame for frame in frames if _echo_time(frame) == times[int(wanted) - 1]]
    return _having(frames, _echo_time, "echo", cell, path)


def _having(
    frames: list[Frame], value_of: Callable[[Frame], float | None], column: str, cell: str, path: Path
) -> list[Frame]:
    present = _distinct(frames, value_of)
    number = re.fullmatch(r"b? ?(\d+(?:\.\d+)?) ?(?:ms)?", name_key(cell).replace(",", "."))
    fits = [value for value in present if number and abs(value - float(number[1])) <= 0.051]
    if len(fits) != 1:
        held = _listed(present, column) or "none"
        raise InputError(f"{path} has no {column} '{cell}'; its header states {held}. Correct the column '{column}'.")
    return [frame for frame in frames if value_of(frame) == fits[0]]


def _distinct(frames: list[Frame], value_of: Callable[[Frame], float | None]) -> list[float]:
    return sorted({value for value in map(value_of, frames) if value is not None})


def _listed(numbers: list[float], column: str) -> str:
    return listing(f"{number:g}{' ms' * (column == 'echo')}" for number in numbers)


def _time(frame: Frame) -> tuple[float, ...]:
    """Dates and times count as numbers, padded to the second, so that 0930 comes after 092959."""
    stamps = []
    for keyword in _TIMES:
        text = str(next(iter(values(frame.get(keyword))), 0))
        if keyword.endswith(("AcquisitionTime", "DateTime")):
            whole, _, fraction = re.split("[+-]", text.replace(":", ""))[0].partition(".")
            text = f"{whole.ljust(6 if keyword == 'AcquisitionTime' else 14, '0')}.{fraction}"
        stamps.append(float(text))
    return (*stamps, frame.index)


def _without_copies(piles: list[list[Frame]], notes: list[str]) -> list[list[Frame]]:
    """Leaves out frames that repeat another, whatever their UID, and puts the rest in order of time."""
    digest, kept = cache(content), []
    # Blank slices are equal in every time frame, so equal pixels make a copy only if they do at every position.
    all_equal = all(digest(frame) == digest(pile[0]) for pile in piles for frame in pile[1:])
    for pile in piles:
        keys = [(_echo_time(frame), b_value(frame), () if all_equal else _time(frame)) for frame in pile]
        counts = Counter(keys)
        unique = {(key, counts[key] > 1 and digest(frame)): frame for key, frame in zip(keys, pile, strict=True)}
        kept.append(sorted(unique.values(), key=_time))
    if copies := sum(map(len, piles)) - sum(map(len, kept)):
        notes.append(f"Copies of other slices were passed over: {copies}.")
    return kept


def _time_frame(piles: list[list[Frame]], choice: Choice, path: Path) -> list[Frame]:
    """The chosen one of the frames at each position, provided that nothing but time tells them apart."""
    fullest = max(piles, key=len)
    several = f"{path} has several images at one position" if fullest[0].has_position else f"{path} has several images"
    for column, plural, value_of in (("echo", "echoes", _echo_time), ("b_value", "b-values", b_value)):
        if len(present := _distinct(fullest, value_of)) > 1:
            raise InputError(
                f"{several}, with the {plural} {_listed(present, column)}. Choose one in the column '{column}'."
            )
    if min(map(len, piles)) < len(fullest):
        raise InputError(
            f"{several}: {len(fullest)} at some and {min(map(len, piles))} at others, so some are missing or were "
            "repeated. Export the whole series again, or put the set to measure in a folder of its own."
        )
    if any(len(set(map(_time, pile))) < len(pile) for pile in piles):
        raise InputError(f"{several}, and no tag gives their order. Put the set to measure in a folder of its own.")
    place = choice.frame_index(len(fullest))
    if place is None:
        raise InputError(f"{several}, as time frames have. Choose one in the column 'frame', from 1 to {len(fullest)}.")
    return [pile[place] for pile in piles]

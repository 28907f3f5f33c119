"""Finds the voxels of a mask that a label asks for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from robustrad.errors import InputError
from robustrad.volume import Box, Volume, bounding_box
from robustrad.wording import listing, name_key

_SAMPLE = 1_000_000
_MOST_PARTS = 200
_MANY_VALUES = 32


@dataclass(frozen=True)
class Segment:
    number: int
    name: str = ""
    layer: int = 0

    def __str__(self) -> str:
        return f"'{self.name}'" if self.name else f"{self.number}@{self.layer}" if self.layer else str(self.number)


def choose(segments: Sequence[Segment], label: str | None, notes: list[str]) -> list[Segment]:
    """The segments that a label asks for: a name, a number, NUMBER@LAYER, a union 'a+b', or the first of 'a|b'."""
    if not segments:
        raise InputError("The mask is empty. Check that the segmentation was exported with its region.")
    choices = listing(segments, 40)
    if label is None:
        if len(segments) > 1:
            raise InputError(
                f"The mask has several labels: {choices}. Name one in the 'label' column or in --label, "
                "or measure each with --labels all."
            )
        return [segments[0]]
    if found := _matching(segments, label):
        return [found]
    for wanted in label.split("|"):
        if united := [found] if (found := _matching(segments, wanted)) else _united(segments, wanted):
            return united
    # A bare label map has no trace of a part that this patient lacks. A name that is absent may be misspelt.
    for wanted in label.split("|") if not any(one.name for one in segments) else ():
        parts = {part: _matching(segments, part) for part in _parts(wanted)}
        if all(re.fullmatch(r"\s*\d+(@\d+)?\s*", part) for part in parts) and any(parts.values()):
            lacking = listing(part.strip() for part, one in parts.items() if not one)
            notes.append(f"The mask has no label {lacking}, so the region is the rest of {wanted.strip()}.")
            return [one for one in parts.values() if one]
    raise InputError(f"The mask has no label '{label}'. It has {choices}. Name one of those.")


def label_for(segment: Segment, segments: Sequence[Segment]) -> str:
    """The plainest label that chooses this segment and no other."""
    plain = segment.name or str(segment.number)
    return plain if _fitting(segments, plain) == [segment] else f"{segment.number}@{segment.layer}"


def _fitting(segments: Sequence[Segment], wanted: str) -> list[Segment]:
    number, _, layer = map(name_key, wanted.partition("@"))
    return (
        [one for one in segments if one.name and one.name == wanted.strip()]
        or [one for one in segments if one.name and name_key(one.name) == name_key(wanted)]
        or [
            one
            for one in segments
            if (number or layer) and number in ("", str(one.number)) and layer in ("", str(one.layer))
        ]
    )


def _matching(segments: Sequence[Segment], wanted: str) -> Segment | None:
    found = _fitting(segments, wanted)
    if len(found) > 1:
        fits = listing(f"{one.number}@{one.layer}" + f" {one}" * bool(one.name) for one in found)
        raise InputError(f"The label '{wanted}' fits several segments: {fits}. Give a name, or NUMBER@LAYER.")
    return found[0] if found else None


def _parts(union: str) -> list[str]:
    """The text between the plus signs. In '1+2@1', the layer is that of both."""
    numbers, at, layer = union.rpartition("@")
    if re.fullmatch(r"[\d\s+]+@\d+\s*", union):
        return [number + at + layer for number in numbers.split("+")]
    return union.split("+")


def _united(segments: Sequence[Segment], union: str) -> list[Segment]:
    """The segments that 'a+b' names, or none if a part is absent. A name may itself hold a plus, as 'CD3+' does."""
    parts = _parts(union)
    if len(parts) > _MOST_PARTS:
        raise InputError(f"The label unites {len(parts):,} parts; the limit is {_MOST_PARTS}. Merge them in the mask.")
    longest = 1 + max(one.name.count("+") for one in segments)

    @cache
    def readings(start: int) -> list[list[Segment]]:
        """Up to two ways to read the parts from here on."""
        if start == len(parts):
            return [[]]
        return [
            [first, *rest]
            for stop in range(start + 1, min(start + longest, len(parts)) + 1)
            for rest in readings(stop)
            if (first := _matching(segments, "+".join(parts[start:stop])))
        ][:2]

    if len(found := readings(0)) > 1:
        first, second = (" with ".join(map(str, one)) for one in found)
        raise InputError(f"The label '{union}' may mean {first}, or {second}. Give each part as NUMBER@LAYER.")
    return list(dict.fromkeys(found[0])) if found else []


def named_segments(header: Mapping[str, str]) -> list[Segment]:
    """The segments in the header of a .seg.nrrd. Older files have a layer for each, and do not say so."""
    places = sorted(int(key[1]) for key in map(re.compile(r"Segment(\d+)_Name").fullmatch, header) if key)
    try:
        return [
            Segment(
                int(header.get(f"Segment{place}_LabelValue", 1)),
                header[f"Segment{place}_Name"].strip(),
                int(header.get(f"Segment{place}_Layer", place)),
            )
            for place in places
        ]
    except (KeyError, ValueError):
        raise InputError("The list of segments in the mask's header is damaged. Save the segmentation again.") from None


def select(
    layers: list[Volume], named: list[Segment], label: str | None, image: Volume, notes: list[str], step: float = 0
) -> Volume:
    """The chosen region of a label map, as a boolean volume that is not empty. ``step`` is as in ``Layers``."""
    boxes, maps, segments = _label_maps(layers, named, image, step)
    chosen = choose(segments, label, notes)
    region = np.zeros(layers[0].array.shape, bool)
    empty = []
    for segment in chosen:
        part = maps[segment.layer] == segment.number
        region[boxes[segment.layer]] |= part
        if segment.name and not part.any():
            empty.append(segment)
    if empty == chosen:
        raise InputError(f"The segment {listing(empty)} is empty. Draw it, or name another.")
    notes.extend(f"The segment {segment} is empty, and adds nothing to the region." for segment in empty)
    if label is None and chosen[0].number != 1 and not chosen[0].name:
        notes.append(f"The mask's only label, {chosen[0].number}, was used.")
    if label and chosen[0].name and label.partition("@")[0] == str(chosen[0].number):
        notes.append(f"Label {label} is the segment {chosen[0]}.")
    return layers[0].with_array(region)


def drawn_segments(layers: list[Volume], named: list[Segment], step: float = 0) -> list[Segment]:
    """The segments of a label map that hold any voxel."""
    _, maps, segments = _label_maps(layers, named, None, step)
    return [one for one in segments if not one.name or (maps[one.layer] == one.number).any()]


def _label_maps(
    layers: list[Volume], named: list[Segment], image: Volume | None, step: float
) -> tuple[list[Box], list[np.ndarray], list[Segment]]:
    """Each layer's box around what is drawn, the whole numbers within it, and the segments of all layers."""
    boxes = [bounding_box(layer.array) if layer.array.any() else (slice(0),) for layer in layers]
    maps = [_whole_numbers(layer.array[box], image, step) for layer, box in zip(layers, boxes, strict=True)]
    # Another program may have merged or split the layers, and kept the header.
    if named and all(0 <= one.layer < len(maps) for one in named):
        return boxes, maps, named
    found = [Segment(number, layer=layer) for layer, array in enumerate(maps) for number in _labels_in(array, image)]
    return boxes, maps, found


def _whole_numbers(array: np.ndarray, image: Volume | None, step: float) -> np.ndarray:
    if array.dtype.kind != "f":
        return array
    values = array[(array != 0) & ~np.isnan(array)]
    # A scale factor stores each label as the nearest of its steps, so that 1 may come back as 1.004.
    tolerance = 1e-4 + step / 2 * (step < 1 and np.abs(values).max(initial=0) > 1 - step / 2)
    if not np.isfinite(values).all() or np.abs(values - np.rint(values)).max(initial=0) > tolerance:
        low, high = values.min(), values.max()
        if low < -0.5 or high > 1.5:
            _refuse_if_intensities(values, image)
        held = f"{low:.4g}" if low == high else f"values from {low:.4g} to {high:.4g}"
        raise InputError(
            f"The mask is fractional: it holds {held}, as after scaling, smoothing or linear resampling. "
            "Threshold it to 0 and 1, and resample masks with nearest neighbour."
        )
    return np.rint(np.nan_to_num(array)).clip(-(2**30), 2**30).astype(np.int32)


def _labels_in(array: np.ndarray, image: Volume | None) -> list[int]:
    values = array[array != 0]
    # Labels come in long runs, so the values at the changes are few.
    changes = values[1:] != values[:-1]
    if changes.sum() > len(values) / 2:
        _refuse_if_intensities(values, image)
    numbers = np.unique(np.append(values[1:][changes], values[:1]))
    if len(numbers) > _MANY_VALUES:
        rim = values[values != numbers[-1]]
        if len(values) - len(rim) > len(values) / 10 and (rim[1:] != rim[:-1]).sum() > len(rim) / 2:
            raise InputError(
                f"The mask is fractional: its edge fades from {numbers[-1]} through {len(numbers) - 1} other values, "
                "as after smoothing or compression. Threshold it, and resample masks with nearest neighbour."
            )
    return [int(number) for number in numbers]


def _refuse_if_intensities(values: np.ndarray, image: Volume | None) -> None:
    distinct = len(np.unique(values[:: len(values) // _SAMPLE + 1]))
    if distinct <= _MANY_VALUES:
        return
    if image and len(np.unique(image.array.flat[:: image.array.size // _SAMPLE + 1])) <= _MANY_VALUES:
        raise InputError("The image and the mask seem to be swapped: the mask holds intensities. Give the image first.")
    raise InputError(
        f"The mask holds {distinct:,} different values, so it is an image or a masked image. "
        "Give a label map, with 0 outside the region and one whole number inside."
    )

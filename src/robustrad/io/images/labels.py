"""Finds the voxels of a mask that a label asks for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robustrad.errors import InputError
from robustrad.volume import Volume, bounding_box
from robustrad.wording import listing, name_key

_SAMPLE = 1_000_000


@dataclass(frozen=True)
class Segment:
    number: int
    name: str = ""
    layer: int = 0

    def __str__(self) -> str:
        return f"'{self.name}'" if self.name else f"{self.number}@{self.layer}" if self.layer else str(self.number)


def choose(segments: Sequence[Segment], label: str | None) -> Segment:
    """The segment that a label asks for: a name, a number, NUMBER@LAYER, or the first that exists of 'a|b|c'."""
    if not segments:
        raise InputError("The mask is empty. Check that the segmentation was exported with its region.")
    choices = listing(segments, 40)
    if label is None:
        if len(segments) > 1:
            raise InputError(f"The mask has several labels: {choices}. Name one in the 'label' column or in --label.")
        return segments[0]
    for wanted in (label, *label.split("|")):
        number, _, layer = map(name_key, wanted.partition("@"))
        found = (
            [one for one in segments if one.name == wanted]
            or [one for one in segments if one.name and name_key(one.name) == name_key(wanted)]
            or [
                one
                for one in segments
                if (number or layer) and number in ("", str(one.number)) and layer in ("", str(one.layer))
            ]
        )
        if len(found) > 1:
            fits = listing(f"{one.number}@{one.layer} {one.name}".strip() for one in found)
            raise InputError(f"The label '{wanted}' fits several segments: {fits}. Give a name, or NUMBER@LAYER.")
        if found:
            return found[0]
    raise InputError(f"The mask has no label '{label}'. It has {choices}. Name one of those.")


def named_segments(header: Mapping[str, str]) -> list[Segment]:
    """The segments in the header of a .seg.nrrd. Older files have a layer for each, and do not say so."""
    return [
        Segment(
            int(header.get(f"Segment{place}_LabelValue", 1)),
            header[f"Segment{place}_Name"].strip(),
            int(header.get(f"Segment{place}_Layer", place)),
        )
        for place in sorted(int(key[1]) for key in map(re.compile(r"Segment(\d+)_Name").fullmatch, header) if key)
    ]


def select(layers: list[Volume], named: list[Segment], label: str | None, image: Volume, notes: list[str]) -> Volume:
    """The chosen region of a label map, as a boolean volume that is not empty."""
    # Only around what is drawn, which is a sliver of a whole scan.
    boxes = [bounding_box(layer.array) if layer.array.any() else (slice(0),) for layer in layers]
    maps = [_whole_numbers(layer.array[box], image) for layer, box in zip(layers, boxes, strict=True)]
    # Another program may have merged or split the layers, and kept the header.
    segments = named if named and max(one.layer for one in named) < len(maps) else []
    segments = segments or [
        Segment(number, layer=layer) for layer, array in enumerate(maps) for number in _labels_in(array, image)
    ]
    segment = choose(segments, label)
    region = np.zeros(layers[0].array.shape, bool)
    region[boxes[segment.layer]] = maps[segment.layer] == segment.number
    if segment.name and not region.any():
        raise InputError(f"The segment {segment} is empty. Draw it, or name another.")
    if label is None and segment.number != 1 and not segment.name:
        notes.append(f"The mask's only label, {segment.number}, was used.")
    if label and segment.name and label.partition("@")[0] == str(segment.number):
        notes.append(f"Label {label} is the segment {segment}.")
    return layers[0].with_array(region)


def _whole_numbers(array: np.ndarray, image: Volume) -> np.ndarray:
    if array.dtype.kind != "f":
        return array
    values = array[(array != 0) & ~np.isnan(array)]
    # A NIfTI scale factor can turn 1 into 0.99999994.
    if not np.isfinite(values).all() or np.abs(values - np.rint(values)).max(initial=0) > 1e-4:
        low, high = values.min(), values.max()
        if low < -0.5 or high > 1.5:
            _refuse_if_intensities(values, image)
        held = f"{low:.4g}" if low == high else f"values from {low:.4g} to {high:.4g}"
        raise InputError(
            f"The mask is fractional: it holds {held}, as after scaling, smoothing or linear resampling. "
            "Threshold it to 0 and 1, and resample masks with nearest neighbour."
        )
    return np.rint(np.nan_to_num(array)).clip(-(2**30), 2**30).astype(np.int32)


def _labels_in(array: np.ndarray, image: Volume) -> list[int]:
    values = array[array != 0]
    # Labels come in long runs, so the values at the changes are few.
    changes = values[1:] != values[:-1]
    if changes.sum() > len(values) / 2:
        _refuse_if_intensities(values, image)
    return [int(number) for number in np.unique(np.append(values[1:][changes], values[:1]))]


def _refuse_if_intensities(values: np.ndarray, image: Volume) -> None:
    distinct = len(np.unique(values[:: len(values) // _SAMPLE + 1]))
    if distinct <= 32:
        return
    if len(np.unique(image.array.flat[:: image.array.size // _SAMPLE + 1])) <= 32:
        raise InputError("The image and the mask seem to be swapped: the mask holds intensities. Give the image first.")
    raise InputError(
        f"The mask holds {distinct:,} different values, so it is an image or a masked image. "
        "Give a label map, with 0 outside the region and one whole number inside."
    )

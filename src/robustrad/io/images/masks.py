"""Reads a mask file of any format but DICOM as label maps, whether it stores numbers, colours or a palette."""

from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images import labels, pictures
from robustrad.io.images.files import Readable, read_layers, without_colour
from robustrad.io.images.labels import Segment
from robustrad.io.row import NO_CHOICE, Choice
from robustrad.volume import Volume

_MOST_COLOURS = 64


class LabelMaps:
    """A mask file or a mask in memory. Where it has a time axis, ``choice`` picks the frame."""

    def __init__(self, source: Readable, choice: Choice = NO_CHOICE) -> None:
        self._layers = layers = read_layers(source)
        self._picture = source if isinstance(source, Path) and pictures.is_picture(source) else None
        self._named, self._volumes = labels.named_segments(layers.metadata), layers.volumes
        self.other_placements = layers.other_placements
        frames = len(layers.volumes) // layers.channels
        if frames > 1 and not self._named and (frame := choice.frame_index(frames)) is not None:
            self._volumes = layers.volumes[frame * layers.channels : (frame + 1) * layers.channels]

    def segments(self) -> list[Segment]:
        """The regions that are drawn."""
        return labels.drawn_segments(*self._maps(None, []), self._layers.step)

    def region(self, label: str | None, image: Volume, notes: list[str]) -> Volume:
        """The chosen region as a boolean volume that is not empty."""
        return labels.select(*self._maps(label, notes), label, image, notes, self._layers.step)

    def _maps(self, label: str | None, notes: list[str]) -> tuple[list[Volume], list[Segment]]:
        """A label map for each layer, and the segments that have names."""
        if not self._picture and not self._layers.is_colour:
            return self._volumes, self._named
        channels = without_colour(self._volumes)
        if self._picture and pictures.is_jpeg(self._picture):
            return [_without_jpeg_noise(channels, notes)], []
        if not self._layers.is_colour or len(self._volumes) > self._layers.channels or "@" in (label or ""):
            return channels, []
        if (colours := _colours([one.array for one in self._volumes])) is None:
            return channels, []
        is_grey = bool((colours == (colours & 255) * 0x010101).all())
        # A mask in grey or in one pure colour also goes by that value.
        if len(channels) == 1 and label and label.isdecimal() and (channels[0].array == int(label)).any():
            return channels, []
        indices = pictures.palette_indices(self._picture) if self._picture and (label or not is_grey) else None
        if indices is not None and not (colours[(indices := indices.reshape(colours.shape)) != 0] == 0).any():
            used, first = np.unique(indices, return_index=True)
            named = [Segment(int(one), f"#{colours.flat[at]:06x}") for one, at in zip(used, first, strict=True) if one]
            return [channels[0].with_array(indices)], named
        if is_grey and len(channels) == 1:
            return channels, []
        if is_grey:
            return [channels[0].with_array(colours & 255)], []
        used = np.unique(colours[colours != 0])
        if len(used) > _MOST_COLOURS:
            raise InputError(
                f"The mask has {len(used):,} colours, so it is a photograph, an overlay or has blurred edges. "
                "Paint each region in one colour on black."
            )
        return [channels[0].with_array(colours)], [Segment(int(colour), f"#{colour:06x}") for colour in used]


def _colours(channels: list[np.ndarray]) -> np.ndarray | None:
    """Each pixel's colour as the number 0xRRGGBB, and black if it is transparent. None for finer colours."""
    if channels[0].dtype != np.uint8:
        # A TIFF's palette widens its colours to 16 bits.
        if any(one.max() >= 2**16 or ((one % 256 != 0) & (one % 257 != 0)).any() for one in channels):
            return None
        channels = [one >> 8 for one in channels]
    opacity = channels.pop() if len(channels) in (2, 4) else None
    red, green, blue = (one.astype(np.int32) for one in (channels * 3)[:3])
    colours = red << 16 | green << 8 | blue
    if opacity is None or np.ptp(opacity) == 0:
        return colours
    # Where all that shows is black, the opacity alone marks the region.
    shown = colours * (opacity > 0)
    return shown if shown.any() else opacity.astype(np.int32) * 0x010101


def _without_jpeg_noise(channels: list[Volume], notes: list[str]) -> Volume:
    """Recovers one region on black. Compression leaves noise around its edge, which cancels out over a few pixels."""
    from scipy.ndimage import uniform_filter

    array = channels[0].array.astype(np.float32)
    if len(channels) == 1 and not array.any():
        return channels[0]
    inside = array > array.max() / 2
    level = float(np.median(array[inside])) if inside.any() else 0
    noise = array - inside * level
    drift = np.abs(uniform_filter(noise, (1, 5, 5)[-array.ndim :])).max()
    if len(channels) > 1 or level < 64 or np.abs(noise).max() > 0.45 * level or drift > 0.12 * level:
        raise InputError(
            "The mask is a JPEG, whose compression has changed its values, and is not plainly one bright region on "
            "black. Export it again from its source, as PNG or NRRD."
        )
    if noise.any():
        notes.append("The mask is a JPEG, whose compression changes values, so it was cut at half its brightness.")
    return channels[0].with_array(inside * np.uint8(255 if level > 240 else level))

"""Feature maps: how they were made, their ranges, and a look at the first few."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Block, Canvas, Figure, Section, Table
from robustrad.settings.maps import MapSettings
from robustrad.volume import Volume

_PICTURES = 6


def maps_section(settings: MapSettings, *blocks: Block) -> Section:
    counted = "only the region's voxels" if settings.maskedKernel else "the voxels outside the region too"
    method = (
        f"Each voxel of a map has the feature of a window {2 * settings.kernelRadius + 1} voxels wide around it, "
        f"which counts {counted}. The grey levels were set once for all windows of an image."
    )
    return Section("Feature maps", [method, *blocks])


def one_case_blocks(ranges: pd.DataFrame, names: Sequence[str], volume_of: Callable[[str], Volume]) -> list[Block]:
    """``volume_of`` gives a map with NaN outside the region."""
    pictures = [
        Figure(partial(_draw, partial(volume_of, name)), f"{name}, in the region's largest slice.", (3.6, 3.0))
        for name in names[:_PICTURES]
    ]
    return [*pictures, Table(ranges.drop(columns="file"), "Each map's values within the region.")]


def _draw(make: Callable[[], Volume], figure: Canvas) -> None:
    volume, axes = make(), figure.subplots()
    slices = volume.array.reshape(-1, *volume.array.shape[-2:])
    shown = slices[np.isfinite(slices).sum(axis=(1, 2)).argmax()]
    picture = axes.imshow(shown, aspect=volume.spacing[1] / volume.spacing[0], cmap="viridis", interpolation="nearest")
    figure.colorbar(picture, ax=axes, shrink=0.8)
    axes.set_axis_off()

"""Mask files with named segments, which may overlap."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from robustrad.io.files import atomic
from robustrad.io.images.itk import write_with_itk
from robustrad.volume import Volume, bounding_box


def write_segments(grid: Volume, segments: Mapping[str, np.ndarray], path: Path, crop: bool = True) -> None:
    """Writes Boolean arrays on a grid as a .seg.nrrd with a layer for each, so that each key serves as its label.

    A single segment whose key is a number becomes a plain label map of that value.
    """
    if crop:
        box = bounding_box(reduce(np.logical_or, segments.values()))
        grid, segments = grid.crop(box), {name: array[box] for name, array in segments.items()}
    (first, array), *others = segments.items()
    is_plain = not others and re.fullmatch(r"[1-9]\d{0,8}", first)
    if is_plain:
        image = grid.with_array(array * np.min_scalar_type(int(first)).type(first)).to_sitk()
    else:
        layers = [grid.with_array(layer).to_sitk() for layer in segments.values()]
        image = sitk.Compose(layers) if others else layers[0]
        for layer, name in enumerate(segments):
            for key, value in {"ID": f"Segment_{layer + 1}", "Name": name, "Layer": layer, "LabelValue": 1}.items():
                image.SetMetaData(f"Segment{layer}_{key}", str(value))
    with atomic(path) as scratch:
        write_with_itk(image, scratch, compress=True)

"""What a filter is given, and what it gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from robustrad.volume import Box, grow, within

# Each image's name with its values inside the box, or with the reason why it has none.
Responses = Iterator[tuple[str, np.ndarray | str]]
Image = TypeVar("Image")


@dataclass(frozen=True, eq=False)
class View:
    """The image that a filter sees, always 3D, and the box where its response is wanted. All in (z, y, x) order."""

    array: np.ndarray
    box: Box
    spacing: tuple[float, ...]
    axes: tuple[int, ...]  # without 0 for a 2D image
    across: int  # the axis across the slices of force2D and LBP2D
    wanted: frozenset[str]

    def around(self, margin: int | tuple[int, ...]) -> tuple[np.ndarray, Box]:
        """The image as far as a margin around the box, and the box within that."""
        reach = grow(self.box, margin, self.array.shape)
        return self.array[reach], within(self.box, reach)

    def among(self, images: Mapping[str, Image]) -> list[tuple[str, Image]]:
        """The wanted ones of a filter's images."""
        return [(name, image) for name, image in images.items() if name in self.wanted]

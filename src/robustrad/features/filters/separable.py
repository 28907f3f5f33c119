"""Filters that are a product of one kernel for each axis, and their rotations by right angles."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import permutations, product
from typing import TypeVar

import numpy as np

from robustrad.features.lines import Taps, convolve

Step = TypeVar("Step", bound=Hashable)

_SLAB_VOXELS = 1 << 15


def in_slabs(block: np.ndarray, reach: int, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """``work(block)``, a few slices at a time, so that its passes stay in the processor's cache.

    Its pass across the slices must come first, and lose ``reach`` of them at both ends.
    """
    depth, count = len(block) - 2 * reach, max(_SLAB_VOXELS // block[0].size, 1)
    if depth <= 2 * count:
        return work(block)
    for first in range(0, depth, count):
        slab = work(block[first : first + count + 2 * reach])
        if not first:
            result = np.empty((depth, *slab.shape[1:]))
        result[first : first + count] = slab
    return result


def separable(
    block: np.ndarray,
    axes: Sequence[int],
    forms: Iterable[tuple[Step, ...]],
    take_step: Callable[[np.ndarray, int, Step], np.ndarray],
    done: tuple[Step, ...] = (),
) -> Iterator[tuple[tuple[Step, ...], np.ndarray]]:
    """Each form, which is a step for each axis, with its response. Forms that start alike share those passes."""
    depth = len(done)
    if depth == len(axes):
        yield done, block
        return
    branches: dict[Step, list[tuple[Step, ...]]] = {}
    for form in forms:
        branches.setdefault(form[depth], []).append(form)
    for step, rest in branches.items():
        yield from separable(take_step(block, axes[depth], step), axes, rest, take_step, (*done, step))


@cache
def rotations(kernels: tuple[str, ...]) -> list[tuple[tuple[str, int], ...]]:
    """What each rotation by right angles leaves on each axis: a kernel, and -1 if it is reversed or else 1."""
    return [
        tuple((kernels[axis], sign) for axis, sign in zip(order, signs, strict=True))
        for order in permutations(range(len(kernels)))
        for signs in product((1, -1), repeat=len(kernels))
        if np.linalg.det(np.diag(signs)[list(order)]) > 0
    ]


def pool(responses: Iterable[np.ndarray], pooling: str) -> np.ndarray:
    """The ``max`` or the ``mean`` at each voxel. The first response is overwritten."""
    remaining, count = iter(responses), 1
    pooled = next(remaining)
    for response in remaining:
        (np.maximum if pooling == "max" else np.add)(pooled, response, out=pooled)
        count += 1
    if pooling != "max" and count > 1:
        pooled /= count
    return pooled


def local_mean(block: np.ndarray, axes: Sequence[int], distance: int) -> np.ndarray:
    """The mean of the voxels up to this far along each axis, for all but the block's margin."""

    def mean(part: np.ndarray) -> np.ndarray:
        for axis in axes:
            part = convolve(part, axis, _ones(distance))
        # Dividing last keeps the sums of whole numbers exact.
        part /= (2 * distance + 1) ** len(axes)
        return part

    return in_slabs(block, distance * (0 in axes), mean)


@cache
def _ones(distance: int) -> Taps:
    return Taps.of(np.ones(2 * distance + 1))

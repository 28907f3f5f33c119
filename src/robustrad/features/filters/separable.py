"""Filters that are a product of one kernel for each axis, and their rotations by right angles."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import permutations, product
from typing import TypeVar

import numpy as np

from robustrad.features.lines import Taps, convolve

Step = TypeVar("Step", bound=Hashable)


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
    for axis in axes:
        block = convolve(block, axis, _ones(distance))
    # Dividing last keeps the sums of whole numbers exact.
    block /= (2 * distance + 1) ** len(axes)
    return block


@cache
def _ones(distance: int) -> Taps:
    return Taps.of(np.ones(2 * distance + 1))

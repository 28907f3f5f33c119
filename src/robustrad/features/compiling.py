"""Compiling the engine before the work starts, so that it happens once and the user is told."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from numba.core import event

from robustrad.features.extractor import Extractor
from robustrad.settings.extraction import Convention, ImageSettings, Parameters
from robustrad.volume import Volume


def before_compiling(announce: Callable[[], None]) -> AbstractContextManager[object]:
    """Within this block, ``announce`` is called before the first kernel that numba does not find in its cache."""
    return event.install_listener("numba:compile", _FirstCompilation(announce))


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: event.Event) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def rehearse(convention: Convention) -> None:
    """Compiles or loads a convention's commonest kernels."""
    filters: dict[str, dict] = {"Original": {}} if convention == "ibsi" else {"Wavelet": {}, "LoG": {"sigma": (1.0,)}}
    extractor = Extractor(
        Parameters(ImageSettings(convention=convention, resampledPixelSpacing=(1.0, 1.0, 1.0)), filters)
    )
    for dtype in (np.int16, np.float32):
        array: np.ndarray = (np.arange(256) % 7 * 20).astype(dtype).reshape(4, 8, 8)
        extractor.extract(Volume(array, (1.0, 1.0, 3.0), (0.0, 0.0, 0.0), tuple(np.eye(3).flat)), array > 0)

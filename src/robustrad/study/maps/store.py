"""Keeps the values of maps: in memory while they are few, and otherwise in a temporary file."""

import errno
import shutil
import weakref
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock

import numpy as np

from robustrad.errors import InputError

IN_MEMORY = 256 << 20


class Store:
    """Bytes that last as long as anything refers to them. Unlike a mapped file's, they never count as memory."""

    def __init__(self) -> None:
        self._file, self._size, self._lock = SpooledTemporaryFile(IN_MEMORY), 0, Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def reserve(self, size: int) -> int:
        """The offset of this many further bytes."""
        start = self._size
        if start + size > IN_MEMORY:
            if size > (free := shutil.disk_usage(gettempdir()).free):
                raise InputError(
                    f"These maps need {size / 1e9:,.1f} GB in the temporary folder, which has {free / 1e9:,.1f} GB "
                    "free. Choose fewer features, or set TMPDIR to a folder with more room."
                ) from OSError(errno.ENOSPC, "No space left")
            self._file.rollover()
        self._size += size
        return start

    def write(self, offset: int, values: np.ndarray) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(values).data)

    def read(self, offset: int, count: int, dtype: type = float) -> np.ndarray:
        values: np.ndarray = np.empty(count, dtype)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(values.data)
        return values

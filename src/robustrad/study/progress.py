"""Following long work from Python."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robustrad.runtime.progress import current_listener


@contextmanager
def reporting_to(listener: Callable[[str, int, int], None]) -> Iterator[None]:
    """Within the block, call ``listener(description, done, total)``. A total of 0 marks a plain message.

    Example:
        >>> with reporting_to(print):
        ...     robustrad.extract("cohort.csv")
    """
    token = current_listener.set(listener)
    try:
        yield
    finally:
        current_listener.reset(token)

"""Where news of long work goes. The caller chooses a listener; commands only announce."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Within the block, call ``listener(description, done, total)``. A total of 0 marks a plain message."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(description: str, done: int = 0, total: int = 0) -> None:
    """Tell the listener, if there is one, how far a step has come; or, without a total, give it a message."""
    if listener := _listener.get():
        listener(description, done, total)

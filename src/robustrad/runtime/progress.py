"""Announces the progress of long work to whichever listener the caller has set."""

from collections.abc import Callable
from contextvars import ContextVar

current_listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def announce(description: str, done: int = 0, total: int = 0) -> None:
    """Tell the listener, if there is one, how far a step has come; or, without a total, give it a message."""
    if listener := current_listener.get():
        listener(description, done, total)

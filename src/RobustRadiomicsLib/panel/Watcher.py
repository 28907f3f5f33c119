"""Follows the events of whichever node is on show."""

from collections.abc import Callable

from RobustRadiomicsLib.Nodes import Node


class Watcher:
    def __init__(self, onEvent: Callable[[], None], *events: int | str) -> None:
        self._onEvent, self._events = onEvent, events or ("ModifiedEvent",)
        self._observers: list[int] = []
        self._node: Node = None
        self._changed = False

    def watch(self, node: Node) -> bool:
        """Turns to this node, or to none. True if it is another one, or has changed since the last call."""
        changed, self._changed = self._changed or node is not self._node, False
        if node is not self._node:
            for observer in self._observers:
                self._node.RemoveObserver(observer)
            self._observers = [node.AddObserver(event, self._notice) for event in self._events] if node else []
            self._node = node
        return changed

    def _notice(self, caller: Node, event: str) -> None:
        self._changed = True
        self._onEvent()

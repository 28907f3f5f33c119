"""A result's sentences. Many of them scroll, so that the report's button and the grid stay within reach."""

from collections.abc import Iterable

import qt

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget

TALLEST = 170
NARROWEST = 400
"""The width that the text is taken to have at least. Qt knows the true one only once the panel is on show."""


class Summary:
    def __init__(self, parent: Widget) -> None:
        self._label = Widgets.label()
        self._label.objectName = "summary"
        self._label.setAlignment(qt.Qt.AlignTop)
        self._area = qt.QScrollArea()
        self._area.setFrameShape(qt.QFrame.NoFrame)
        self._area.widgetResizable = True
        self._area.setWidget(self._label)
        parent.addWidget(self._area)

    def show(self, sentences: Iterable[str]) -> None:
        text = "\n".join(f"• {sentence}" for sentence in sentences)
        self._area.visible = bool(text)
        if text != self._label.text:
            self._label.text = text
            self._area.verticalScrollBar().value = 0
            self._area.minimumHeight = self._area.maximumHeight = min(self._label.heightForWidth(NARROWEST), TALLEST)

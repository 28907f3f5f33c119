"""Plain Qt widgets in PythonQt's spelling, made the same way everywhere."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import ctk
import qt
import slicer

Widget = Any
LABEL_WIDTH = 125


def tip(widget: Widget, text: str) -> Widget:
    """The text as rich text, since Qt wraps no other tooltip."""
    widget.toolTip = f"<p>{html.escape(text)}</p>"
    return widget


def label(text: str = "") -> Widget:
    widget = qt.QLabel(text)
    widget.setTextFormat(qt.Qt.PlainText)
    widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    widget.wordWrap = True
    widget.minimumWidth = 1  # A long path must not widen Slicer's panel.
    return widget


def button(text: str, tooltip: str, onClick: Callable[[], object]) -> Widget:
    widget = tip(qt.QPushButton(text), tooltip)
    widget.connect("clicked()", lambda: onClick())
    return widget


def comboBox() -> Widget:
    widget = qt.QComboBox()
    widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    return widget


def fill(combo: Widget, texts: Iterable[str], current: int) -> None:
    combo.clear()
    for text in texts:
        combo.addItem(text)
    combo.currentIndex = current


def nodeSelector(*nodeTypes: str) -> Widget:
    widget = slicer.qMRMLNodeComboBox()
    widget.nodeTypes = list(nodeTypes)
    widget.showChildNodeTypes = False
    widget.addEnabled = False
    widget.removeEnabled = False
    widget.setMRMLScene(slicer.mrmlScene)
    return widget


def column(parent: Widget) -> Widget:
    """A box without margins at the end of a layout."""
    box = qt.QWidget()
    qt.QVBoxLayout(box).setContentsMargins(0, 0, 0, 0)
    parent.addWidget(box)
    return box


def row(parent: Widget, *widgets: Widget) -> Widget:
    box = qt.QWidget()
    layout = qt.QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    parent.addWidget(box)
    return box


def labelled(parent: Widget, title: str, tooltip: str, widget: Widget) -> Widget:
    """A row of a form. Rows are separate boxes, because Qt 5 cannot hide one row of a form layout."""
    caption = tip(label(title), tooltip)
    caption.minimumWidth = caption.maximumWidth = LABEL_WIDTH
    return row(parent, caption, tip(widget, tooltip))


def section(parent: Widget, title: str, collapsed: bool = False) -> Widget:
    """A folding section. It shows and hides its children itself, so put controls that come and go in a ``column``."""
    box = ctk.ctkCollapsibleButton()
    box.text = title
    qt.QVBoxLayout(box)
    box.collapsed = collapsed
    parent.addWidget(box)
    return box

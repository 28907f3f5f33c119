"""Plain Qt widgets in PythonQt's spelling, made the same way everywhere."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ctk
import qt
import slicer

Widget = Any
LABEL_WIDTH = 130
ALARM = "color: #d9442e;"
LIST_ROWS = 4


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


def note(parent: Widget, name: str) -> Widget:
    """A label for ``say``."""
    widget = label()
    widget.objectName = name
    parent.addWidget(widget)
    widget.visible = False
    return widget


def say(widget: Widget, text: str, alarm: bool = False) -> None:
    widget.text, widget.visible = text, bool(text)
    if widget.styleSheet != (style := ALARM if alarm else ""):
        widget.styleSheet = style


def button(text: str, tooltip: str, onClick: Callable[[], object]) -> Widget:
    widget = tip(qt.QPushButton(text), tooltip)
    widget.connect("clicked()", _withoutArguments(onClick))
    return widget


def menuButton(text: str, tooltip: str, entries: Iterable[tuple[str, str, Callable[[], object]]]) -> Widget:
    """A button that opens a menu. An entry is what ``button`` takes."""
    widget = tip(qt.QPushButton(text), tooltip)
    menu = qt.QMenu(widget)
    menu.toolTipsVisible = True
    for title, does, onClick in entries:
        tip(menu.addAction(title), does).connect("triggered()", _withoutArguments(onClick))
    widget.setMenu(menu)
    return widget


def _withoutArguments(function: Callable[[], object]) -> Callable[[], object]:
    return lambda: function()


def comboBox() -> Widget:
    widget = qt.QComboBox()
    widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    return widget


def fill(combo: Widget, texts: Iterable[str], current: int) -> None:
    combo.clear()
    for text in texts:
        combo.addItem(text)
    combo.currentIndex = current


class Dropdown:
    """A combo box whose entries stand for values. It reports only the user's choices."""

    def __init__(self, name: str, onChoose: Callable[[Any], None]) -> None:
        self.widget, self._onChoose = comboBox(), onChoose
        self._entries: list[tuple[Any, str]] = []
        self._filling = False
        self.widget.objectName = name
        self.widget.connect("currentIndexChanged(int)", self._onIndex)

    @property
    def value(self) -> Any:
        return self._entries[self.widget.currentIndex][0]

    def show(self, entries: Mapping[Any, str], value: Any, stray: str = "{}") -> None:
        """A value that is not among the entries gets one of its own, worded by ``stray``."""
        wanted = [*entries.items(), *([] if value in entries else [(value, stray.format(value))])]
        self._filling = True
        if wanted != self._entries:
            self._entries = wanted
            fill(self.widget, (text for _, text in wanted), 0)
        self.widget.currentIndex = [each for each, _ in wanted].index(value)
        self._filling = False

    def _onIndex(self) -> None:
        if not self._filling:
            self._onChoose(self.value)


class TickList:
    """A list as high as its entries, up to a few. It reports only the user's ticks."""

    def __init__(self, name: str, onTick: Callable[[list[str]], None]) -> None:
        self.widget = qt.QListWidget()
        self._keys: list[str] = []
        self._filling = False
        self.widget.objectName = name
        self.widget.connect("itemChanged(QListWidgetItem*)", lambda: None if self._filling else onTick(self.ticked()))
        self._fit()

    def ticked(self) -> list[str]:
        return [key for place, key in enumerate(self._keys) if self.widget.item(place).checkState() == qt.Qt.Checked]

    def show(self, entries: Mapping[str, str], ticked: Iterable[str]) -> None:
        self._filling, ticked = True, set(ticked)
        if list(entries) != self._keys:  # Items must outlast their own signal, so a new text alone keeps them.
            self._keys = list(entries)
            self.widget.clear()
            for text in entries.values():
                self.widget.addItem(text)
        for place, (key, text) in enumerate(entries.items()):
            item = self.widget.item(place)
            item.setText(text)
            item.setCheckState(qt.Qt.Checked if key in ticked else qt.Qt.Unchecked)
        self._filling = False
        self.widget.enabled = bool(entries)
        self._fit()

    def _fit(self) -> None:
        # Half a row shows that there are more.
        rows = len(self._keys) if len(self._keys) <= LIST_ROWS else LIST_ROWS + 0.5
        height = max(round(rows * self.widget.sizeHintForRow(0)), 18) + 2 * self.widget.frameWidth + 2
        self.widget.minimumHeight = self.widget.maximumHeight = height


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


def renewed(parent: Widget, old: Widget) -> Widget:
    """An empty ``column`` in place of the old one, if there is one."""
    if old:
        old.visible = False
        old.deleteLater()
    return column(parent)


def row(parent: Widget, *widgets: Widget) -> Widget:
    box = qt.QWidget()
    layout = qt.QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    parent.addWidget(box)
    return box


def labelled(parent: Widget, title: str, tooltip: str, *widgets: Widget) -> Widget:
    """A row of a form. Rows are separate boxes, because Qt 5 cannot hide one row of a form layout."""
    caption = tip(label(title), tooltip)
    caption.minimumWidth = caption.maximumWidth = LABEL_WIDTH
    return row(parent, caption, *(widget if widget.toolTip else tip(widget, tooltip) for widget in widgets))


def section(parent: Widget, title: str, collapsed: bool = False) -> Widget:
    """A folding section. It shows and hides its children itself, so put controls that come and go in a ``column``."""
    box = ctk.ctkCollapsibleButton()
    box.text = title
    qt.QVBoxLayout(box).setContentsMargins(8, 6, 0, 6)
    box.collapsedHeight = 0
    box.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Preferred)  # Or its content widens the panel.
    box.collapsed = collapsed
    parent.addWidget(box)
    return box

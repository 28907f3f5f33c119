"""Uses a panel as a person would: only controls that are on show and enabled can be touched."""

import time

import slicer

from support.slicer_host import application, widgets
from support.slicer_host.binding import QtCore, QtTest, QtWidgets
from support.slicer_host.proxy import real

LEFT = QtCore.Qt.MouseButton.LeftButton
HEIGHT = application.PANEL_HEIGHT
PATIENCE = 600  # seconds


class Driver:
    def __init__(self, module):
        self.widget = application.open_panel(module)
        self.frame = real(self.widget.parent)

    def shown(self, kind=QtWidgets.QWidget):
        for _ in range(2):  # what one round shows or starts is ready in the next
            slicer.app.processEvents()
        return [
            child
            for child in self.frame.findChildren(QtWidgets.QWidget)
            if isinstance(child, kind) and child.isVisible()
        ]

    def control(self, name):
        (found,) = [child for child in self.shown() if child.objectName() == name]
        return found

    def button(self, text):
        (found,) = [button for button in self.shown(QtWidgets.QPushButton) if button.text() == text]
        return found

    def text(self, name):
        return "".join(label.text() for label in self.shown(QtWidgets.QLabel) if label.objectName() == name)

    def tab(self, title):
        (bar,) = self.shown(QtWidgets.QTabBar)
        index = [bar.tabText(index) for index in range(bar.count())].index(title)
        QtTest.QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())

    def unfold(self, title=None):
        """Opens the folds whose titles start so, and 'More settings' if they lie in it; or else every fold."""
        for _ in range(2):
            folds = self.shown(widgets.ctkCollapsibleButton)
            wanted = [fold for fold in folds if fold.text.startswith(title or "")]
            for fold in wanted or [fold for fold in folds if fold.objectName() == "more"]:
                fold.collapsed = False

    def press(self, text):
        """A button, or an entry in a button's menu."""
        for button in self.shown(QtWidgets.QPushButton):
            for entry in button.menu().actions() if button.menu() else ():
                if entry.text() == text:
                    assert button.isEnabled()
                    entry.trigger()
                    return
        assert self.button(text).isEnabled(), self.button(text).toolTip()
        QtTest.QTest.mouseClick(self.button(text), LEFT)

    def run(self, text):
        """Presses a button and waits for the work, which must leave no complaint."""
        self.press(text)
        self.wait()
        assert not self.alarmed, f"{self.text('status')}\n{self.log}"

    @property
    def alarmed(self):
        return any(label.styleSheet() for label in self.shown(QtWidgets.QLabel) if label.objectName() == "status")

    def wait(self, until=None):
        deadline = time.monotonic() + PATIENCE
        while not (until() if until else not self.shown(QtWidgets.QProgressBar)):
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)
            slicer.app.processEvents()

    def type(self, name, text):
        """Into a text box, a path box or a spin box. An optional number is set first."""
        for tick in self.shown(QtWidgets.QCheckBox):
            if tick.objectName() == f"{name}:unset" and tick.isChecked():
                tick.click()
        control = edit = self._enabled(name)
        edit = edit.findChild(QtWidgets.QLineEdit) or edit
        getattr(control, "selectAll", edit.selectAll)()
        QtTest.QTest.keyClick(edit, QtCore.Qt.Key.Key_Delete)
        QtTest.QTest.keyClicks(edit, str(text))

    def numbers(self, name, *values):
        """Fills a list of spin boxes, adding and removing boxes as needed."""
        while (count := sum(box.objectName().startswith(f"{name}[") for box in self.shown())) != len(values):
            buttons = (f"{name}:unset", f"{name}:{'more' if count < len(values) else 'fewer'}")
            (button,) = [button for button in self.shown() if button.objectName() in buttons]
            self.tick(button.objectName())
        for place, value in enumerate(values):
            self.type(f"{name}[{place}]", value)

    def browse(self, name, path):
        """What the dialog behind a path box's button does with the file that is picked."""
        self._enabled(name).currentPath = str(path)

    def tick(self, name):
        self._enabled(name).click()

    def tick_entry(self, name, text):
        index = self.choices(name).index(text)
        item, state = self._enabled(name).item(index), QtCore.Qt.CheckState
        item.setCheckState(state.Unchecked if item.checkState() == state.Checked else state.Checked)

    def read(self):
        """Waits until the drop-downs are filled from the table or the model."""
        slicer.app.processEvents()
        self.wait(until=lambda: not self.widget.reading)

    def choose(self, name, text):
        index = self.choices(name).index(text)
        combo = self._enabled(name)
        combo = getattr(combo, "combo", combo)
        combo.setCurrentIndex(index)
        combo.activated.emit(index)

    def choices(self, name):
        self.read()
        combo = getattr(self.control(name), "combo", self.control(name))
        if isinstance(combo, QtWidgets.QListWidget):
            return [combo.item(index).text() for index in range(combo.count())]
        return [combo.itemText(index) for index in range(combo.count())]

    def click_cell(self, row, column=0):
        grid = self.control("grid")
        QtTest.QTest.mouseClick(grid.viewport(), LEFT, pos=grid.visualItemRect(grid.item(row, column)).center())
        self.wait()

    @property
    def log(self):
        return self.frame.findChild(QtWidgets.QPlainTextEdit, "log").toPlainText()

    @property
    def result(self):
        return self.widget.logic.lastResult

    def picture(self):
        """The first screen."""
        for _ in range(5):  # each nested layout settles in a round of its own
            slicer.app.processEvents()
            self.frame.resize(self.frame.width(), max(self.frame.heightForWidth(self.frame.width()), HEIGHT))
        return self.frame.grab(QtCore.QRect(0, 0, self.frame.width(), HEIGHT))

    def _enabled(self, name):
        assert self.control(name).isEnabled()
        return self.control(name)

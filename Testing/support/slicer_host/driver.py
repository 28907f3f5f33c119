"""Uses a panel as a person would: only controls that are on show and enabled can be touched."""

import time

import slicer

from support.slicer_host import application, widgets
from support.slicer_host.binding import QtCore, QtTest, QtWidgets
from support.slicer_host.proxy import real

LEFT = QtCore.Qt.MouseButton.LeftButton
PATIENCE = 600  # seconds


class Driver:
    def __init__(self, module):
        self.widget = application.open_panel(module)
        self.frame = real(self.widget.parent)

    def shown(self, kind=QtWidgets.QWidget):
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
        for section in self.shown(widgets.ctkCollapsibleButton):
            if title in (None, section.text):
                section.collapsed = False

    def press(self, text):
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
        edit = self._enabled(name)
        edit = getattr(edit, "edit", edit)
        edit.selectAll()
        QtTest.QTest.keyClick(edit, QtCore.Qt.Key.Key_Delete)
        QtTest.QTest.keyClicks(edit, str(text))

    def tick(self, name):
        self._enabled(name).click()

    def choose(self, name, text):
        combo = self._enabled(name)
        combo = getattr(combo, "combo", combo)
        index = self.choices(name).index(text)
        combo.setCurrentIndex(index)
        combo.activated.emit(index)

    def choices(self, name):
        combo = getattr(self.control(name), "combo", self.control(name))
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
        for _ in range(5):  # each nested layout settles in a round of its own
            slicer.app.processEvents()
            self.frame.resize(self.frame.width(), self.frame.heightForWidth(self.frame.width()))
        return self.frame.grab()

    def _enabled(self, name):
        assert self.control(name).isEnabled()
        return self.control(name)

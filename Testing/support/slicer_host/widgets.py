"""Stand-ins for the Slicer and CTK widgets that the panels use, with only the members that reach Python there."""

import slicer

from support.slicer_host.binding import Property, QtCore, QtWidgets, Signal


def stored(kind, default):
    """A property that only remembers its value."""
    key = object()
    return Property(kind, lambda self: vars(self).get(key, default), lambda self, new: vars(self).update({key: new}))


def row(parent, *widgets):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Follows the scene. Without a None entry it selects the first node by itself, as Slicer's does."""

    INVOKABLE = "currentNode setCurrentNodeID setMRMLScene"
    currentNodeIDChanged = Signal(str)
    nodeTypes = stored("QStringList", [])
    noneEnabled = stored(bool, False)
    noneDisplay = stored(str, "None")
    addEnabled = stored(bool, True)
    removeEnabled = stored(bool, True)
    showChildNodeTypes = stored(bool, True)
    currentNodeID = Property(str, lambda self: self.chosen)

    def __init__(self):
        super().__init__()
        self.chosen, self.scene, self.ids = "", None, []
        self.combo = QtWidgets.QComboBox()
        self.combo.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.combo.currentIndexChanged.connect(lambda index: self.setCurrentNodeID(self.ids[index]))
        row(self, self.combo)

    def setMRMLScene(self, scene):
        for observer in vars(self).pop("observers", ()):
            self.scene.RemoveObserver(observer)
        self.scene = scene
        if scene:
            events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent
            self.observers = [
                scene.AddObserver(event, lambda *_: self.setCurrentNodeID(self.chosen)) for event in events
            ]
        self.setCurrentNodeID(self.chosen)

    def currentNode(self):
        return self.scene.GetNodeByID(self.chosen) if self.chosen else None

    def setCurrentNodeID(self, wanted):
        if not isinstance(wanted, str):
            raise TypeError("PythonQt would turn this into text")
        nodes = [
            node
            for kind in (self.nodeTypes if self.scene else ())
            for node in slicer.util.getNodesByClass(kind, self.scene)
            if not node.GetHideFromEditors() and (self.showChildNodeTypes or node.GetClassName() == kind)
        ]
        entries = {"": self.noneDisplay} if self.noneEnabled or not nodes else {}
        entries |= {node.GetID(): node.GetName() for node in nodes}
        self.ids = list(entries)
        chosen = wanted if wanted in entries else self.ids[0]
        with QtCore.QSignalBlocker(self.combo):
            self.combo.clear()
            self.combo.addItems(list(entries.values()))
            self.combo.setCurrentIndex(self.ids.index(chosen))
        if chosen != self.chosen:
            self.chosen = chosen
            self.currentNodeIDChanged.emit(chosen)


class ctkPathLineEdit(QtWidgets.QWidget):
    currentPathChanged = Signal(str)
    filters = stored(int, 0)
    nameFilters = stored("QStringList", [])
    showHistoryButton = stored(bool, True)
    currentPath = Property(str, lambda self: self.edit.text(), lambda self, path: self.edit.setText(path))

    def __init__(self):
        super().__init__()
        self.edit, browse = QtWidgets.QLineEdit(), QtWidgets.QToolButton()
        browse.setText("...")
        self.edit.textChanged.connect(self.currentPathChanged)
        row(self, self.edit, browse)


class ctkCollapsibleButton(QtWidgets.QWidget):
    """A title bar that folds away whatever its layout holds."""

    BAR = 24
    text = Property(str, lambda self: self.bar.text(), lambda self, text: self.bar.setText(text))
    collapsed = Property(bool, lambda self: not self.bar.isChecked(), lambda self, new: self.bar.setChecked(not new))

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self.BAR, 0, 0)
        self.bar = QtWidgets.QToolButton(self)
        self.bar.setToolButtonStyle(QtCore.Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.bar.setCheckable(True)
        self.bar.toggled.connect(self.fold)
        self.bar.setChecked(True)

    def fold(self, unfolded):
        self.bar.setArrowType(QtCore.Qt.ArrowType.DownArrow if unfolded else QtCore.Qt.ArrowType.RightArrow)
        self.setMaximumHeight(100_000 if unfolded else self.BAR)
        for child in self.children():
            if child.isWidgetType() and child is not self.bar:
                child.setVisible(unfolded)

    def showEvent(self, event):
        self.fold(self.bar.isChecked())

    def resizeEvent(self, event):
        self.bar.setGeometry(0, 0, self.width(), self.BAR)

"""Stand-ins for the Slicer and CTK widgets that the panels use, with only the members that reach Python there.

Each follows its widget's source: qMRMLNodeComboBox.cxx with the models behind it, ctkPathLineEdit.cpp with
ctkUtils.cpp, and ctkCollapsibleButton.cpp.
"""

import re

from support.slicer_host.binding import Property, QtCore, QtGui, QtWidgets, Signal

Policy = QtWidgets.QSizePolicy.Policy


def stored(kind, default, then=""):
    """A property that remembers its value, and calls the method named by ``then``."""
    key = object()

    def write(self, new):
        vars(self)[key] = new
        if then:
            getattr(self, then)()

    return Property(kind, lambda self: vars(self).get(key, default), write)


def row(parent, *widgets):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)


class qMRMLSortFilterProxyModel(QtCore.QObject):
    changed = Signal()
    hiddenNodeIDs = stored("QStringList", [], "invalidate")

    def invalidate(self):
        self.changed.emit()


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Rows come and go one by one, so that Qt itself picks the first node, or the neighbour of a removed one.

    It emits whenever the box's text changes, as on a rename. It takes no node in until an import has ended.
    """

    INVOKABLE = "currentNode setCurrentNodeID setMRMLScene sortFilterProxyModel"
    currentNodeIDChanged = Signal(str)
    nodeTypes = stored("QStringList", [], "follow")
    addEnabled = stored(bool, True)
    removeEnabled = stored(bool, True)
    showChildNodeTypes = stored(bool, True, "follow")
    currentNodeID = Property(str, lambda self: self.combo.currentData() or "")

    def __init__(self):
        super().__init__()
        self.scene, self.observers, self.observed = None, [], {}
        self.combo, self.filter = QtWidgets.QComboBox(), qMRMLSortFilterProxyModel(self)
        self.combo.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.combo.currentTextChanged.connect(lambda: self.currentNodeIDChanged.emit(self.currentNodeID))
        self.filter.changed.connect(self.follow)
        self.setSizePolicy(Policy.Preferred, Policy.Fixed)
        self.setEnabled(False)
        row(self, self.combo)

    def sortFilterProxyModel(self):
        return self.filter

    def setMRMLScene(self, scene):
        for observer in self.observers:
            self.scene.RemoveObserver(observer)
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndImportEvent) if scene else ()
        self.scene, self.observers = scene, [scene.AddObserver(event, self.follow) for event in events]
        with QtCore.QSignalBlocker(self):
            self.follow()
        self.setEnabled(bool(scene))

    def currentNode(self):
        return self.scene.GetNodeByID(self.currentNodeID) if self.currentNodeID else None

    def setCurrentNodeID(self, wanted):
        """A node that is not on the list leaves nothing selected."""
        if not isinstance(wanted, str):
            raise TypeError("PythonQt would turn this into text")
        self.combo.setCurrentIndex(self.combo.findData(wanted))

    def follow(self, *_):
        nodes = {node.GetID(): node for node in (self.scene.GetNodes() if self.scene else ()) if self.accepts(node)}
        for key in [key for key, (node, _) in self.observed.items() if nodes.get(key) is not node]:
            node, observer = self.observed.pop(key)
            node.RemoveObserver(observer)
            self.combo.removeItem(self.combo.findData(key))
        for place, (key, node) in enumerate(nodes.items()):
            if key in self.observed:
                if self.combo.itemText(index := self.combo.findData(key)) != node.GetName():
                    self.combo.setItemText(index, node.GetName())
            elif not self.scene.IsImporting():
                self.observed[key] = node, node.AddObserver("ModifiedEvent", self.follow)
                self.combo.insertItem(place, node.GetName(), key)

    def accepts(self, node):
        is_wanted = any(node.IsA(kind) for kind in self.nodeTypes)
        is_wanted &= self.showChildNodeTypes or node.GetClassName() in self.nodeTypes
        return is_wanted and not node.GetHideFromEditors() and node.GetID() not in self.filter.hiddenNodeIDs


class ctkPathLineEdit(QtWidgets.QWidget):
    """Emits only for text that ends as a name filter says, in that letter case; ``*`` alone says nothing.

    Setting ``showHistoryButton`` replaces the inner line edit, and with it every connection.
    """

    currentPathChanged = Signal(str)
    filters = stored(int, 0)
    nameFilters = stored("QStringList", [], "validate")
    showHistoryButton = stored(bool, True, "build")
    currentPath = Property(str, lambda self: self.edit.text(), lambda self, path: self.edit.setText(path))

    def __init__(self):
        super().__init__()
        self.edit, browse = QtWidgets.QLineEdit(), QtWidgets.QToolButton()
        browse.setText("...")
        self.setSizePolicy(Policy.Expanding, Policy.Fixed)
        row(self, self.edit, browse)
        self.build()

    def build(self):
        old, self.edit = self.edit, QtWidgets.QLineEdit(self.edit.text())
        self.layout().replaceWidget(old, self.edit)
        old.setParent(None)
        self.validate()
        self.edit.textChanged.connect(self.announce)

    def validate(self):
        endings = re.findall(r"\*\.(\w+)", " ".join(self.nameFilters))
        pattern = QtCore.QRegularExpression("|".join(rf".*\.{ending}?$" for ending in endings) or ".+")
        self.edit.setValidator(QtGui.QRegularExpressionValidator(pattern, self))

    def announce(self, text):
        if self.edit.hasAcceptableInput():
            self.currentPathChanged.emit(text)


class ctkCollapsibleButton(QtWidgets.QWidget):
    """A title bar that folds away whatever its layout holds. Being a button, it reads ``&`` as a shortcut."""

    BAR = 24
    contentsCollapsed = Signal(bool)
    text = Property(str, lambda self: self.bar.text(), lambda self, text: self.bar.setText(text))
    collapsed = Property(bool, lambda self: not self.bar.isChecked(), lambda self, new: self.bar.setChecked(not new))
    collapsedHeight = stored(int, 14, "fold")

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self.BAR, 0, 0)
        self.setSizePolicy(Policy.Minimum, Policy.Preferred)
        self.bar = QtWidgets.QToolButton(self)
        self.bar.setToolButtonStyle(QtCore.Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.bar.setCheckable(True)
        self.bar.toggled.connect(self.fold)
        self.bar.toggled.connect(lambda unfolded: self.contentsCollapsed.emit(not unfolded))
        self.bar.setChecked(True)

    def fold(self):
        unfolded = self.bar.isChecked()
        self.bar.setArrowType(QtCore.Qt.ArrowType.DownArrow if unfolded else QtCore.Qt.ArrowType.RightArrow)
        self.setMinimumHeight(0 if unfolded else self.BAR + self.collapsedHeight)
        self.setMaximumHeight(100_000 if unfolded else self.BAR + self.collapsedHeight)
        for child in self.children():
            if child.isWidgetType() and child is not self.bar:
                child.setVisible(unfolded)

    def showEvent(self, event):
        self.fold()

    def resizeEvent(self, event):
        self.bar.setGeometry(0, 0, self.width(), self.BAR)

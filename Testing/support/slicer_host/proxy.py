"""Real Qt objects behind PythonQt's rules, and a few stricter ones.

A name enters the lists below only after it was found in PythonQt's generated wrappers, or as a slot in Qt.
"""

import enum
import inspect
from types import ModuleType, SimpleNamespace

from support.slicer_host.binding import QtCore, QtGui, QtWidgets

# Class: its methods. Subclasses inherit them. Properties and signals come from Qt's own meta-object.
METHODS = {
    "QObject": "deleteLater findChild",
    "QWidget": "heightForWidth layout setSizePolicy",
    "QAction": "",
    "QMenu": "addAction",
    "QSettings": "remove setValue value",
    "QDoubleSpinBox": "setRange",
    "QLayout": "addWidget setContentsMargins",
    "QBoxLayout": "addStretch",
    "QHBoxLayout": "",
    "QVBoxLayout": "",
    "QGridLayout": "setColumnStretch setSpacing",
    "QCheckBox": "",
    "QComboBox": "addItem clear setSizeAdjustPolicy",
    "QScrollArea": "setFrameShape setWidget verticalScrollBar",
    "QLabel": "setAlignment setTextFormat setTextInteractionFlags",
    "QLineEdit": "",
    "QListWidget": "addItem clear item sizeHintForRow",
    "QListWidgetItem": "checkState setCheckState setText",
    "QPlainTextEdit": "appendPlainText clear",
    "QProgressBar": "setRange",
    "QPushButton": "setMenu",
    "QTabBar": "addTab setElideMode setTabToolTip",
    "QTableWidget": "clear columnWidth resizeColumnsToContents setColumnWidth setEditTriggers "
    "setHorizontalHeaderLabels setItem verticalHeader",
    "QTableWidgetItem": "setToolTip",
    "QTimer": "setSingleShot start stop",
}
ENUMS = {
    "QFrame": "Shape.NoFrame",
    "Qt": "AlignmentFlag.AlignTop TextElideMode.ElideRight "
    "CheckState.Checked CheckState.Unchecked TextFormat.PlainText TextInteractionFlag.TextSelectableByMouse",
    "QAbstractItemView": "EditTrigger.NoEditTriggers",
    "QComboBox": "SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon",
    "QSizePolicy": "Policy.Fixed Policy.Preferred",
    "QStandardPaths": "StandardLocation.AppLocalDataLocation",
}
STATICS = {
    "QDesktopServices": "openUrl",
    "QFileDialog": "getExistingDirectory getSaveFileName",
    "QStandardPaths": "writableLocation",
    "QUrl": "fromLocalFile",
}

slot_errors = []
"""What slots raised. PythonQt would print and swallow it; here it fails the test."""


class Constant(int):
    """An enum value as PythonQt gives it: an integer."""

    def __new__(cls, value):
        constant = super().__new__(cls, value.value if isinstance(value, enum.Enum) else int(value))
        constant._real = value
        return constant


def real(value):
    """The binding's own object. Tests use it to click and type as a user would."""
    return getattr(value, "_real", value)


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    if isinstance(value, enum.Enum):
        return Constant(value)
    return Proxy(value) if isinstance(value, QtCore.QObject | QtWidgets.QListWidgetItem) else value


def strict(function):
    """Takes no keywords."""
    return lambda *arguments: wrap(function(*map(real, arguments)))


class Proxy:
    def __init__(self, target):
        vars(self)["_real"] = target

    def _property(self, name):
        if isinstance(self._real, QtCore.QObject):
            meta = self._real.metaObject()
            if (index := meta.indexOfProperty(name)) >= 0:
                return meta.property(index)
        return None

    def __getattr__(self, name):
        if self._property(name):
            return wrap(self._real.property(name))
        for kind in type(self._real).__mro__:
            if name in METHODS.get(kind.__name__, getattr(kind, "INVOKABLE", "")).split():
                return strict(getattr(self._real, name))
        raise AttributeError(f"{type(self._real).__name__}.{name} is not known to work in Slicer")

    def __setattr__(self, name, value):
        found = self._property(name)
        if not found or not found.isWritable():
            raise AttributeError(f"{type(self._real).__name__} has no writable property {name}")
        expected = {"bool": bool, "int": int, "double": int | float, "QString": str, "QStringList": list}[
            found.typeName()
        ]
        if not isinstance(value, expected) or not self._real.setProperty(name, value):
            raise TypeError(f"{name} cannot be {value!r}")

    def connect(self, signature, slot):
        if self._real.metaObject().indexOfSignal(signature) < 0:
            raise ValueError(f"{type(self._real).__name__} has no signal {signature}")
        name, _, types = signature[:-1].partition("(")
        count = len(types.split(",")) if types else 0
        if inspect.isroutine(slot):
            count = min(count, len(inspect.signature(slot).parameters))

        def call(*arguments):
            try:
                slot(*wrap(arguments[:count]))
            except Exception as error:
                slot_errors.append(error)

        getattr(self._real, name).connect(call)
        return True


def constructor(kind):
    """A function, so that product code cannot derive from a Qt class."""

    def construct(*arguments):
        return Proxy(kind(*map(real, arguments)))

    construct._real = kind  # for findChild
    return construct


def qt_module():
    qt = ModuleType("qt")
    for name in {*METHODS, *ENUMS, *STATICS}:
        kind = next(getattr(home, name) for home in (QtWidgets, QtCore, QtGui) if hasattr(home, name))
        face = constructor(kind) if name in METHODS else SimpleNamespace()
        for scope, member in (path.split(".") for path in ENUMS.get(name, "").split()):
            setattr(face, member, Constant(getattr(getattr(kind, scope), member)))
        for member in STATICS.get(name, "").split():
            setattr(face, member, strict(getattr(kind, member)))
        setattr(qt, name, face)
    return qt

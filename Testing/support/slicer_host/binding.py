"""The real Qt behind the host: Qt 5, as in Slicer's official builds, unless ROBUSTRAD_QT names PySide6."""

import os
from importlib import import_module

NAME = os.environ.get("ROBUSTRAD_QT", "PyQt5")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

QtCore, QtGui, QtWidgets, QtTest = (import_module(f"{NAME}.Qt{part}") for part in ("Core", "Gui", "Widgets", "Test"))
Signal, Property = (QtCore.pyqtSignal, QtCore.pyqtProperty) if NAME == "PyQt5" else (QtCore.Signal, QtCore.Property)

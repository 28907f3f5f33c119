"""A stand-in for the Slicer application: real MRML and module logics, real Qt, and recorded dialogs."""

import importlib.util
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import vtk

from support.slicer_host import i18n, proxy, scripted, widgets
from support.slicer_host.binding import QtCore, QtWidgets
from support.slicer_host.services import services

PANEL_WIDTH, PANEL_HEIGHT = 450, 800
LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}


@dataclass
class User:
    """The answers that dialogs get, and what the application showed."""

    agrees: bool = True
    picks: str = ""
    questions: list = field(default_factory=list)
    opened: list = field(default_factory=list)

    def confirm(self, text, windowTitle=None):
        self.questions.append(text)
        return self.agrees


@dataclass(slots=True)
class ModuleDescription:
    """The properties of qSlicerScriptedLoadableModule."""

    path: str
    title: str = ""
    categories: tuple = ()
    dependencies: tuple = ()
    contributors: tuple = ()
    helpText: str = ""
    acknowledgementText: str = ""


user = User()


def start():
    """Makes ``slicer``, ``qt`` and ``ctk`` what a scripted module expects."""
    _start_mrml()
    _start_qt()
    services.install()
    for name, value in vars(slicer.util).items():
        if callable(value) and getattr(slicer, name, None) is value:
            delattr(slicer, name)  # only the wheel copies these to the top
    slicer.util.confirmOkCancelDisplay = user.confirm
    slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted
    slicer.i18n = sys.modules["slicer.i18n"] = i18n


def _start_mrml():
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    temporary = tempfile.TemporaryDirectory()
    cache, transfers = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(Path(temporary.name, "cache")))
    transfers.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)

    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    slicer.modules = SimpleNamespace()
    vtk.vtkObject.GlobalWarningDisplayOff()  # the wheel has no colour files
    for name, kind in LOGICS.items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    vtk.vtkObject.GlobalWarningDisplayOn()
    for kind in ("vtkMRMLLayoutNode", "vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode"):
        view = getattr(slicer, kind)()
        view.SetSingletonTag(view.GetSingletonTag() or "Red")
        scene.AddNode(view)

    slicer.app = SimpleNamespace(
        applicationLogic=lambda: application,
        layoutManager=lambda: None,
        processEvents=QtWidgets.QApplication.processEvents,
        temporaryPath=temporary.name,
        _keep=(temporary, QtWidgets.QApplication(["Slicer"])),
    )


def _start_qt():
    font = QtWidgets.QApplication.font()
    font.setPixelSize(13)  # a desktop's, where the offscreen platform's is larger
    QtWidgets.QApplication.setFont(font)
    QtCore.QCoreApplication.setOrganizationName("slicer.org")
    QtCore.QSettings.setDefaultFormat(ini := QtCore.QSettings.Format.IniFormat)
    QtCore.QSettings.setPath(ini, QtCore.QSettings.Scope.UserScope, slicer.app.temporaryPath)
    qt = sys.modules["qt"] = proxy.qt_module()
    qt.QDesktopServices.openUrl = lambda url: user.opened.append(Path(QtCore.QUrl.toLocalFile(url)))
    qt.QFileDialog.getExistingDirectory = lambda parent, caption: user.picks
    qt.QFileDialog.getSaveFileName = lambda parent, caption, path, filters: user.picks
    ctk = sys.modules["ctk"] = ModuleType("ctk")
    ctk.ctkCollapsibleButton = proxy.constructor(widgets.ctkCollapsibleButton)
    ctk.ctkPathLineEdit = proxy.constructor(widgets.ctkPathLineEdit)
    vars(ctk.ctkPathLineEdit).update(Dirs=1, Files=2)
    slicer.qMRMLNodeComboBox = proxy.constructor(widgets.qMRMLNodeComboBox)


def load_modules(folder):
    """Runs every script in the folder, as Slicer does at start-up, and gives their descriptions by name."""
    sys.path.insert(0, str(folder))
    descriptions = {}
    for script in sorted(Path(folder).glob("*.py")):
        specification = importlib.util.spec_from_file_location(script.stem, script)
        module = sys.modules[script.stem] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        descriptions[script.stem] = getattr(module, script.stem)(ModuleDescription(str(script))).parent
    return descriptions


def open_panel(name):
    frame = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(frame)
    widget = getattr(sys.modules[name], f"{name}Widget")(proxy.Proxy(frame))
    widget.setup()
    services.widgets[name] = widget
    frame.setFixedWidth(PANEL_WIDTH)
    frame.show()
    widget.enter()
    return widget


def close_panel(widget):
    widget.cleanup()
    for selector in proxy.real(widget.parent).findChildren(widgets.qMRMLNodeComboBox):
        selector.blockSignals(True)
        selector.setMRMLScene(None)
    proxy.real(widget.parent).close()

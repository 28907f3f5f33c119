"""Stand-ins for the application's services, with only the members that the extension uses.

They follow ctkDICOMDatabase.h, SampleData.py, SegmentEditor.py and qMRMLSegmentEditorWidget.h.
"""

import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pydicom
import slicer
from vtk.util.numpy_support import vtk_to_numpy


class DicomDatabase:
    """Patients go by a number of the database's own, which is text. Lists come as tuples, as through PythonQt."""

    isOpen = True

    def __init__(self):
        self._patients, self._series = {}, {}

    def addFolder(self, folder):
        """What the DICOM module's import does when it links to the files."""
        for file in sorted(path for path in Path(folder).rglob("*") if path.is_file()):
            header = pydicom.dcmread(file, stop_before_pixels=True)
            patient = str(header.get("PatientID", "")), str(header.get("PatientName", ""))
            studies = self._patients.setdefault(patient, {})
            studies.setdefault(header.StudyInstanceUID, {})[header.SeriesInstanceUID] = None
            self._series.setdefault(header.SeriesInstanceUID, []).append(file.as_posix())

    def patients(self):
        return tuple(str(number + 1) for number in range(len(self._patients)))

    def fieldForPatient(self, field, key, /):
        return dict(zip(("PatientID", "PatientsName"), list(self._patients)[int(key) - 1], strict=True))[field]

    def nameForPatient(self, key, /):
        return self.fieldForPatient("PatientsName", key)

    def studiesForPatient(self, key, /):
        return tuple(list(self._patients.values())[int(key) - 1])

    def seriesForStudy(self, uid, /):
        return tuple(series for studies in self._patients.values() for series in studies.get(uid, ()))

    def filesForSeries(self, uid, /):
        return tuple(self._series[uid])


class SegmentEditor:
    """The widget hands its choices to Slicer's own logic, which here is the real one."""

    def __init__(self):
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)

    def enter(self):
        """Without a choice, it takes the scene's first segmentation."""
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if not node:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            node = slicer.mrmlScene.AddNode(node)
        self._logic.SetSegmentEditorNode(node)
        if not node.GetSegmentationNode():
            self.setSegmentationNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode"))

    def setSegmentationNode(self, node, /):
        self._logic.SetSegmentationNode(node)

    def setSourceVolumeNode(self, node, /):
        self._logic.SetSourceVolumeNode(node)

    def setCurrentSegmentID(self, key, /):
        self._logic.SetCurrentSegmentID(key)

    def paint(self, box, erase=False):
        """A stroke over these voxels of the source volume, applied as the Paint and Erase effects apply theirs."""
        logic = self._logic
        assert logic.ResetModifierLabelmapToDefault()
        brush = logic.GetModifierLabelmap()
        vtk_to_numpy(brush.GetPointData().GetScalars()).reshape(brush.GetDimensions()[::-1])[box] = np.uint8(1)
        brush.Modified()
        mode = logic.ModificationModeRemove if erase else logic.ModificationModeAdd
        logic.ModifySegmentByLabelmap(
            logic.GetSegmentationNode(), logic.GetCurrentSegmentID(), brush, mode, False, False
        )


def _register_sample(category="Custom", sampleName=None, uris=None, fileNames=None, nodeNames=None, **more):
    """Without text or a list for ``uris``, Slicer's fails on its length."""
    assert more.keys() <= {"customDownloader", "thumbnailFileName"}
    source = SimpleNamespace(sampleName=sampleName, **more)
    if not isinstance(uris, str) and not len(uris) == len(fileNames):
        raise ValueError("All fields of sample data source must have the same length")
    if source not in (sources := slicer.modules.sampleDataSources.setdefault(category, [])):
        sources.append(source)


class Services:
    """``selected`` is the module in front."""

    def __init__(self):
        self.selected, self.editor, self.on_startup = "", None, []

    def install(self):
        self.editor = SegmentEditor()
        self.widgets = {"SegmentEditor": SimpleNamespace(editor=self.editor)}
        slicer.util.selectModule = self.select
        slicer.util.getModuleWidget = self.widgets.__getitem__
        slicer.app.connect = lambda signal, slot: {"startupCompleted()": self.on_startup}[signal].append(slot)
        slicer.modules.sampleDataSources = {}
        sample_data = sys.modules["SampleData"] = ModuleType("SampleData")
        sample_data.SampleDataLogic = SimpleNamespace(registerCustomSampleDataSource=_register_sample)
        for name in ("Viridis", "DivergingBlueRed"):  # Slicer reads these from files that the wheel lacks.
            colours = slicer.vtkMRMLColorTableNode()
            colours.SetTypeToRainbow()
            colours.SetSingletonTag(f"File{name}.txt")
            colours.SaveWithSceneOff()
            slicer.mrmlScene.AddNode(colours)
        self.reset()

    def reset(self):
        self.selected, slicer.dicomDatabase = "", DicomDatabase()

    def select(self, name):
        self.selected = name
        if name == "SegmentEditor":
            self.editor.enter()


services = Services()

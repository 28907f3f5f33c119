"""What the three logic classes share: from nodes or paths, through the worker, to nodes."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from robustrad.errors import InputError
from robustrad.volume import Volume
from RobustRadiomicsLib.Cases import ShownCase, caseAt, cohortOf
from RobustRadiomicsLib.Columns import loadColumns, saveColumns
from RobustRadiomicsLib.DicomDatabase import DicomPatients
from RobustRadiomicsLib.Installation import Installation, home
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.Nodes import FILE, Node, fileOf
from RobustRadiomicsLib.Result import COHORT, Result
from RobustRadiomicsLib.RingLimits import ringLimits
from RobustRadiomicsLib.SceneCohort import Lesions, eachRow, folderItem, loadedScans, matchScene
from RobustRadiomicsLib.SceneCopies import copyOf
from RobustRadiomicsLib.ScenePairing import mismatch
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.Suspects import Suspect, suspectsOf
from RobustRadiomicsLib.TableNodes import columnsOf, garblingFormat, watchTables

Source = Any
"""A table node, the path of a table, ``Lesions``, or a list of ``Lesions``."""
Segments = Sequence[str] | str | None


def sourceOf(source: Any, segmentationNode: Node, segments: Segments) -> Source:
    """Lets a method take a volume and its segmentation where it takes a cohort."""
    return Lesions(source, segmentationNode, segments) if isinstance(source, slicer.vtkMRMLVolumeNode) else source


class RadiomicsLogic(ScriptedLoadableModuleLogic):
    """Each method waits for the worker and returns its main node; ``lastResult`` has the other nodes and the files.

    Unusable input raises ``InputError``. Further keywords are those of the ``robustrad`` function behind the method.
    """

    def __init__(self) -> None:
        super().__init__()
        self.settings = SceneSettings()
        self.installation = Installation()
        self.lastResult: Result | None = None
        watchTables()

    def getParameterNode(self) -> Node:
        return self.settings.node

    def resultsFolder(self) -> Path:
        return Path(self.settings.get("folder") or home() / "results").expanduser().absolute()

    def start(self, task: str, source: Source = None, **arguments: Any) -> Job:
        """Starts a task of ``worker.tasks`` and returns at once."""
        return self._start(task, source, arguments)

    def _start(
        self, task: str, source: Source, arguments: dict[str, Any], then: Callable[[], None] = lambda: None
    ) -> Job:
        """An argument may be a ``Volume`` or a table node. ``then`` is called once the worker has answered."""
        self.installation.ensure()
        job, results = Job(), self.resultsFolder()
        asked = {"task": task, "arguments": _storable(arguments)}
        request: dict[str, Any] = {
            "name": task,
            "output": results / f"{datetime.now():%Y-%m-%d_%H%M%S}_{task}_{job.folder.name[-4:]}",
            "cache": os.environ.get("ROBUSTRAD_CACHE") or results / "cache",
            "corrections": results / "corrections",
        }

        def before() -> Iterator[object]:
            request["source"], request["arguments"] = {}, _originOf(arguments["case"]) if task == "case" else {}
            request["arguments"] |= {name: _passable(value, job.folder / name) for name, value in arguments.items()}
            # A stroke of the brush leaves no file behind.
            masks = job.folder / "masks" if task == "live" else None
            yield from self._describe(source, job.folder, request["source"], masks, ringLimits(arguments))
            caution = mismatch(source.volume, source.segmentation) if isinstance(source, Lesions) else ""
            request.update(loaded=list(loadedScans()), cautions=[caution] * bool(caution))

        def finish(answer: dict[str, Any]) -> Any:
            then()
            if task == "live":
                return loadColumns(answer["live"])
            if task == "case":
                return ShownCase.loading(answer, arguments["case"])
            return answer["message"] if "message" in answer else self._loading(asked | answer)

        return job.start("tasks.perform", request, finish, [self.installation.folder], before())

    def run(self, task: str, source: Source = None, **arguments: Any) -> Result:
        return self.start(task, source, **arguments).result()

    def loadDemoCohort(self) -> Node:
        """A cohort table of generated scans from three sites."""
        return self.run("demo_cohort").main

    def cohortFromFolder(self, folder: str | Path) -> Node:
        """A cohort table of the images and masks whose names match. The table ``unmatched`` lists the rest."""
        return self.run("folder_cohort", path=folder).main

    def cohortFromScene(self, folder: int | str | None = None) -> Node:
        """A cohort table of every segment whose segmentation belongs to a volume.

        ``folder`` limits it to a folder, patient or study of the Data module, by its name or item ID.
        """
        pairs, unmatched = matchScene(None if folder is None else folderItem(folder))
        return self.run("scene_cohort", pairs, unmatched=unmatched).main

    def cohortFromDicomDatabase(self, patients: Sequence[str] | str | None = None) -> Node:
        """A cohort table of each RTSTRUCT and SEG in Slicer's DICOM database, with its scan. None of them is loaded."""
        return self.run("dicom_cohort", DicomPatients(patients)).main

    def suspectCases(self, tableNode: Node) -> list[Suspect]:
        """The table's lesions in the order in which to look at them, each with its ``row`` and ``reasons``."""
        return suspectsOf(tableNode)

    def showCase(self, tableNode: Node, row: int) -> Result:
        """Loads the scan and contour behind a row, with any rings, habitats and maps, in place of the last."""
        return self.run("case", cohortOf(tableNode), case=caseAt(tableNode, row))

    def editCase(self) -> None:
        """Opens the Segment Editor on the contour of the case on show."""
        _shownCase().edit()

    def saveCorrection(self) -> Result | str:
        """Keeps the edited contour for all later runs, in a file of its own, and runs that case alone again.

        Returns the new result; or a message, if the case was chosen in a cohort that has not been measured.
        """
        return self.startCorrection().result()

    def restoreContour(self) -> Result | str:
        """Goes back to the original contour of the case on show, and runs that case alone again."""
        case = _shownCase()
        answer = self.startCorrection(restore=True).result()
        self.run("case", cohortOf(case.table), case=case.cells)
        return answer

    def startCorrection(self, restore: bool = False) -> Job:
        case = _shownCase()
        cells, contour, saved = case.cells, None if restore else case.contour(), case.digests()
        arguments = _originOf(cells) | {"case": cells, "contour": contour, "segment_was_edited": case.isUsersSegment}
        if result := Result.of(case.table):
            arguments["earlier"] = {key: result.record.get(key) for key in ("task", "arguments")}
            arguments["features"] = result.nodes.get("features")
        return self._start("correct", cohortOf(case.table), arguments, lambda: case.markAsSaved(saved, not restore))

    def exportTable(self, tableNode: Node, path: str | Path) -> None:
        """Writes CSV, TSV or Excel with every digit, which Slicer's own Save does not."""
        self.run("export", tableNode, path=path)

    def exportPaper(self, results: str | Path, path: str | Path, **more: Any) -> None:
        """Turns a results folder, such as ``lastResult.file()``, into a folder of figures, tables and a Word file."""
        self.run("export_paper", results=results, path=path, **more)

    def saveStudyFile(self, cohort: Source, path: str | Path, **settings: Any) -> None:
        """Writes the file for ``robustrad run``."""
        self.run("save_study", cohort, path=path, **settings)

    def _describe(
        self, source: Source, folder: Path, into: dict[str, Any], masks: Path | None, limits: list[str]
    ) -> Iterator[object]:
        """Fills in the source as the worker takes it, in steps."""
        if isinstance(source, str | os.PathLike):
            into["file"] = Path(source).expanduser().absolute()
        elif isinstance(source, Lesions | list):
            rows = eachRow(
                source if isinstance(source, list) else [source], self.resultsFolder() / "scene", masks, limits
            )
            yield from map(into.setdefault("rows", []).append, rows)
        elif isinstance(source, DicomPatients):
            yield from source.listInto(into.setdefault("patients", []))
        elif isinstance(source, slicer.vtkMRMLTableNode):
            into |= _passable(source, folder / "input")
        elif source is not None:
            raise InputError(_("Give the volume first and then its segmentation; or a table node, or a table's path."))

    def _loading(self, answer: Mapping[str, Any]) -> Generator[None, None, Result]:
        self.lastResult = result = yield from Result.loading(answer, self.moduleName)
        if (role := answer.get("offer", "")) in result.nodes:
            self.settings.node.SetNodeReferenceID(f"{role}.table", result.nodes[role].GetID())
            self.settings.set(f"input.{role}.kind", "table")
        if (model := result.file("model.robustrad")).exists():
            self.settings.set("predict.model", str(model))
        if answer.get("centre"):
            result.show(result.main)
        return result


def _passable(value: Any, path: Path) -> Any:
    """A table node or a ``Volume`` as the worker takes it, by way of a file at this path. Anything else as it is."""
    if isinstance(value, Volume):
        return copyOf(value, path)
    if not isinstance(value, slicer.vtkMRMLTableNode):
        return value
    return {
        "view": saveColumns(columnsOf(value), path.with_suffix(".table")),
        "file": value.GetAttribute(FILE) or fileOf(value),
        "cohort": value.GetAttribute(COHORT),
        "garbled": garblingFormat(value),
        "notes": [],
    }


def _storable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a result's record can hold."""
    return {name: value for name, value in arguments.items() if not isinstance(value, Volume | slicer.vtkMRMLNode)}


def _originOf(cells: Mapping[str, str]) -> dict[str, Any]:
    """The folder and the labels of the result in which a case was chosen."""
    table = slicer.mrmlScene.GetNodeByID(cells.get("table", ""))
    if not table or not (result := Result.of(table)):
        return {}
    arguments = result.record.get("arguments") or {}
    return {"folder": result.file()} | {key: arguments[key] for key in ("label", "labels") if key in arguments}


def _shownCase() -> ShownCase:
    if not (case := ShownCase.current()):
        raise InputError(_("No case is on show. Choose a row of a cohort or of its results first."))
    return case

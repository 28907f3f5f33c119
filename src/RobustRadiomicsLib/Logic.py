"""What the three logic classes share: from nodes or paths, through the worker, to nodes."""

import os
import shutil
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from robustrad.errors import InputError
from robustrad.io.tables.roles import role_of
from RobustRadiomicsLib.Columns import CASE_COLUMNS, saveColumns
from RobustRadiomicsLib.ImageNodes import readImages
from RobustRadiomicsLib.Installation import Installation, home, workerEnvironment
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.Nodes import FILE, Node, fileOf, maskOf, segmentNames
from RobustRadiomicsLib.Result import COHORT, Result
from RobustRadiomicsLib.SceneCohort import Lesions, eachRow, loadedScans, matchScene
from RobustRadiomicsLib.SceneCopies import digest
from RobustRadiomicsLib.ScenePairing import mismatch
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.TableNodes import cellText, columnNames, columnsOf, mayBeGarbled, watchTables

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
        self._shownCases: dict[Result, list[str]] = {}
        watchTables()

    def getParameterNode(self) -> Node:
        return self.settings.node

    def resultsFolder(self) -> Path:
        return Path(self.settings.get("folder") or home() / "results").expanduser().absolute()

    def start(self, task: str, source: Source = None, **arguments: Any) -> Job:
        """Starts a task of ``worker.tasks`` and returns at once."""
        self.installation.ensure()
        job, results = Job(), self.resultsFolder()
        try:
            described, steps = self._describe(source, job.folder)
        except Exception:
            shutil.rmtree(job.folder)
            raise
        request = {
            "name": task,
            "arguments": arguments,
            "source": described,
            "output": results / f"{datetime.now():%Y-%m-%d_%H%M%S}_{task}_{job.folder.name[-4:]}",
            "cache": os.environ.get("ROBUSTRAD_CACHE") or results / "cache",
            "loaded": [],
            "cautions": list(filter(None, [mismatch(source.volume, source.segmentation)]))
            if isinstance(source, Lesions)
            else [],
        }

        def before() -> Iterator[object]:
            yield from steps
            request["loaded"] = list(loadedScans())

        def finish(answer: dict[str, Any]) -> Generator[None, None, Result | str]:
            yield from readImages(answer)
            return self._showCase(answer) if task == "case" else self._load(answer)

        return job.start("tasks.perform", request, finish, [self.installation.folder], workerEnvironment(), before())

    def run(self, task: str, source: Source = None, **arguments: Any) -> Result:
        return self.start(task, source, **arguments).result()

    def loadDemoCohort(self) -> Node:
        """A cohort table of generated scans from three sites."""
        return self.run("demo_cohort").main

    def cohortFromFolder(self, folder: str | Path) -> Node:
        """A cohort table of the images and masks whose names match. The table ``unmatched`` lists the rest."""
        return self.run("folder_cohort", path=folder).main

    def cohortFromScene(self) -> Node:
        """A cohort table of every segment whose segmentation belongs to a volume."""
        pairs, unmatched = matchScene()
        return self.run("scene_cohort", pairs, unmatched=unmatched).main

    def showCase(self, tableNode: Node, row: int) -> Result:
        """Loads the scan and contour behind one row of a cohort or of results, in place of the last such case."""
        return self.run("case", cohortOf(tableNode), case=caseAt(tableNode, row))

    def exportTable(self, tableNode: Node, path: str | Path) -> None:
        """Writes CSV, TSV or Excel with every digit, which Slicer's own Save does not."""
        self.run("export", tableNode, path=path)

    def exportPaper(self, results: str | Path, path: str | Path, **more: Any) -> None:
        """Turns a results folder, such as ``lastResult.file()``, into a folder of figures, tables and a Word file."""
        self.run("export_paper", results=results, path=path, **more)

    def saveStudyFile(self, cohort: Source, path: str | Path, **settings: Any) -> None:
        """Writes the file for ``robustrad run``."""
        self.run("save_study", cohort, path=path, **settings)

    def _describe(self, source: Source, folder: Path) -> tuple[dict[str, Any], Iterable[object]]:
        """The source as the worker takes it, and the steps that fill that in."""
        if source is None:
            return {}, ()
        if isinstance(source, str | os.PathLike):
            return {"file": Path(source).expanduser().absolute()}, ()
        if isinstance(source, Lesions | list):
            rows: list[dict[str, str]] = []
            scans = source if isinstance(source, list) else [source]
            return {"rows": rows}, map(rows.append, eachRow(scans, self.resultsFolder() / "scene"))
        if not isinstance(source, slicer.vtkMRMLTableNode):
            raise InputError(_("Give the volume first and then its segmentation; or a table node, or a table's path."))
        return {
            "view": saveColumns(columnsOf(source), folder / "input.table"),
            "file": source.GetAttribute(FILE) or fileOf(source),
            "cohort": source.GetAttribute(COHORT),
            "garbled": mayBeGarbled(source),
        }, ()

    def _load(self, answer: Mapping[str, Any]) -> Result | str:
        if "message" in answer:
            return answer["message"]
        self.lastResult = Result.load(answer, self.moduleName)
        if (role := answer.get("offer", "")) in self.lastResult.nodes:
            self.settings.node.SetNodeReferenceID(f"{role}.table", self.lastResult.nodes[role].GetID())
            self.settings.set(f"input.{role}.kind", "table")
        if (model := self.lastResult.file("model.robustrad")).exists():
            self.settings.set("predict.model", str(model))
        if answer.get("centre"):
            self._shownCases.clear()  # The preview may lie over one's scan.
            self.lastResult.show(self.lastResult.main)
        return self.lastResult

    def _showCase(self, answer: Mapping[str, Any]) -> Result:
        """Removes the cases shown earlier, apart from those on this scan or on one whose contour was edited."""
        present = [case for case in Result.inScene("") if case in self._shownCases]
        edited = [case for case in present if _contours(case) != self._shownCases[case]]
        needed = {answer["scan"], *(case.record["scan"] for case in edited)}
        for case in present:
            if case.record["scan"] not in needed:
                case.remove()
        case = Result.load(answer, module="")
        case.show(case.nodes["contours"])
        self._shownCases[case] = _contours(case)
        return case


def caseAt(tableNode: Node, row: int) -> dict[str, str]:
    """The cells that say which case a row is about. Empty for a table that is not about cases."""
    roles = {role_of(name): index for index, name in enumerate(columnNames(tableNode)[:200])}
    return {role: cellText(tableNode, row, roles[role]) for role in CASE_COLUMNS if role in roles}


def cohortOf(tableNode: Node) -> Source:
    """The cohort in which a table's cases are found: the one that it names, or else the table itself."""
    return tableNode.GetAttribute(COHORT) or tableNode


def _contours(case: Result) -> list[str]:
    node, scan = case.nodes.get("contours"), loadedScans().get(case.record["scan"])
    return [digest(maskOf(node, key, scan)) for key in segmentNames(node)] if node and scan else []

"""What one job adds to the scene. It is a folder of the subject hierarchy, and so is saved with the scene."""

import json
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Columns import loadColumns
from RobustRadiomicsLib.ImageNodes import addImage, readImages, volumeIn
from RobustRadiomicsLib.Job import plain
from RobustRadiomicsLib.Nodes import FILE, MADE_HERE, Node, addSegmentation, ancestors, children, hierarchy
from RobustRadiomicsLib.SceneCohort import loadedScans, markAsShowing
from RobustRadiomicsLib.TableNodes import addChart, addTable

VERSION = 1
RECORD = "RobustRadiomics.Result"
NAME = "RobustRadiomics.Name"
COHORT = "RobustRadiomics.Cohort"
"""The attribute of a table that names the cohort file in which its cases are found."""


@dataclass(frozen=True)
class Result:
    item: int

    @classmethod
    def inScene(cls, module: str | None = None) -> list["Result"]:
        """Those of one module, or all. The cases that were shown belong to the module ""."""
        items = children(hierarchy().GetSceneItemID(), recursive=True)
        results = [cls(item) for item in items if hierarchy().GetItemAttribute(item, RECORD)]
        return [result for result in results if module is None or result.record["module"] == module]

    @classmethod
    def of(cls, node: Node) -> "Result | None":
        return next((cls(item) for item in ancestors(node) if hierarchy().GetItemAttribute(item, RECORD)), None)

    @classmethod
    def loading(cls, answer: Mapping[str, Any], module: str) -> Generator[None, None, "Result"]:
        """Adds the worker's answer to the scene, in steps. If those are broken off, nothing of it stays."""
        yield from readImages(answer)
        title = hierarchy().GenerateUniqueItemName(answer["title"])
        result = cls(hierarchy().CreateFolderItem(hierarchy().GetSceneItemID(), title))
        record = {
            key: answer.get(key)
            for key in ("folder", "summary", "cautions", "failed", "centre", "scan", "task", "arguments")
        }
        # A saved scene cuts an item's attribute short at its first "|".
        text = json.dumps({"version": VERSION, "module": module, **record}, default=plain).replace("|", "\\u007c")
        hierarchy().SetItemAttribute(result.item, RECORD, text)
        try:
            yield from result._loadImages(answer)
            yield from result._loadTables(answer)
        except BaseException:
            result.remove()
            raise
        return result

    @property
    def record(self) -> dict[str, Any]:
        return json.loads(hierarchy().GetItemAttribute(self.item, RECORD))

    @property
    def title(self) -> str:
        return hierarchy().GetItemName(self.item)

    @property
    def summary(self) -> list[str]:
        return self.record["summary"] or []

    @property
    def nodes(self) -> dict[str, Node]:
        """The tables, plots, volumes and segmentations by name, the main one first."""
        nodes = [hierarchy().GetItemDataNode(item) for item in children(self.item)]
        return {node.GetAttribute(NAME): node for node in nodes if node and node.GetAttribute(NAME)}

    @property
    def main(self) -> Node:
        return next(iter(self.nodes.values()), None)

    @property
    def pictures(self) -> list[Path]:
        """The pages of the contact sheet, or those of the predicted cases. The one to open comes first."""
        pages = sorted(self.file("predictions_pages").glob("*.html"))  # The index leads, and is no use for one case.
        return sorted(self.file().glob("contact_sheet*.html")) or (pages[1:] if len(pages) == 2 else pages)

    def file(self, name: str = "") -> Path:
        """A file that the job wrote, or without a name their folder."""
        return Path(self.record["folder"], name)

    def show(self, node: Node) -> None:
        """Puts one of the nodes in Slicer's views."""
        if node.IsA("vtkMRMLTableNode"):
            Views.showTable(node)
        elif node.IsA("vtkMRMLPlotChartNode"):
            Views.showChart(node)
        else:
            ours = self.nodes.values()
            for outlines in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
                if outlines.GetAttribute(MADE_HERE):
                    outlines.SetDisplayVisibility(outlines in ours)
            labels = node if node.IsA("vtkMRMLLabelMapVolumeNode") else None
            overlay = node if node.GetAttribute(Views.OVERLAY) else None
            Views.showScan(node if _isScan(node) else self.scan, self.record["centre"], labels, overlay)

    def remove(self, keep: str = "") -> None:
        """Takes it out of the scene, but for the node of that name."""
        nodes = self.nodes
        others = [hierarchy().GetItemByDataNode(node) for name, node in nodes.items() if name != keep]
        for item in others if keep in nodes else [self.item]:
            hierarchy().RemoveItem(item)

    @property
    def scan(self) -> Node:
        """The volume that its segments and maps lie over."""
        return next(filter(_isScan, self.nodes.values()), None) or loadedScans().get(self.record["scan"])

    def _loadTables(self, answer: Mapping[str, Any]) -> Iterator[None]:
        for table in answer.get("tables", ()):
            node = addTable(loadColumns(table["view"]), f"{self.title}: {table['name']}")
            node.SetAttribute(FILE, table["file"])
            node.SetAttribute(COHORT, answer["cohort"])
            self._adopt(node, table["name"])
            yield
        for chart in answer.get("charts", ()):
            node, *parts = addChart(chart)
            item = self._adopt(node, chart["title"])
            for part in parts:
                _place(part, item)
            yield

    def _loadImages(self, answer: Mapping[str, Any]) -> Iterator[None]:
        for image in answer.get("images", ()):
            node = addImage(image, f"{self.title}: {image['name']}")
            if image["file"]:
                markAsShowing(node, image["file"])
            node.SetAttribute(MADE_HERE, "1")
            self._adopt(node, image["name"])
            yield
        for name, segments in answer.get("segmentations", {}).items():
            masks = {segment: volumeIn(view) for segment, view in segments.items()}
            node = addSegmentation(masks, f"{self.title}: {name}", self.scan, filled=name != "contours")
            node.SetAttribute(MADE_HERE, "1")
            self._adopt(node, name)
            yield

    def _adopt(self, node: Node, name: str) -> int:
        node.SetAttribute(NAME, name)
        return _place(node, self.item)


def _isScan(node: Node) -> bool:
    return node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetAttribute(Views.OVERLAY)


def _place(node: Node, parent: int) -> int:
    item = hierarchy().GetItemByDataNode(node) or hierarchy().CreateItem(parent, node)
    hierarchy().SetItemParent(item, parent)
    return item

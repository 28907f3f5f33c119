"""What one job adds to the scene. It is a folder of the subject hierarchy, and so is saved with the scene."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Columns import loadColumns
from RobustRadiomicsLib.ImageNodes import addImage, volumeIn
from RobustRadiomicsLib.Nodes import FILE, MADE_HERE, Node, addSegmentation, children, hierarchy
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
    def inScene(cls, module: str) -> list["Result"]:
        items = children(hierarchy().GetSceneItemID(), recursive=True)
        results = [cls(item) for item in items if hierarchy().GetItemAttribute(item, RECORD)]
        return [result for result in results if result.record["module"] == module]

    @classmethod
    def load(cls, answer: Mapping[str, Any], module: str) -> "Result":
        """Adds the worker's answer to the scene, once ``readImages`` has read its images."""
        title = hierarchy().GenerateUniqueItemName(answer["title"])
        result = cls(hierarchy().CreateFolderItem(hierarchy().GetSceneItemID(), title))
        record = {key: answer.get(key) for key in ("folder", "summary", "failed", "centre", "scan")}
        # A saved scene cuts an item's attribute short at its first "|".
        text = json.dumps({"version": VERSION, "module": module, **record}).replace("|", "\\u007c")
        hierarchy().SetItemAttribute(result.item, RECORD, text)
        for table in answer.get("tables", ()):
            node = addTable(loadColumns(table["view"]), f"{title}: {table['name']}")
            node.SetAttribute(FILE, table["file"])
            node.SetAttribute(COHORT, answer["cohort"])
            result._adopt(node, table["name"])
        for chart in answer.get("charts", ()):
            node, *parts = addChart(chart)
            item = result._adopt(node, chart["title"])
            for part in parts:
                _place(part, item)
        result._loadImages(answer)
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
            volume = node if node.GetClassName() == "vtkMRMLScalarVolumeNode" else self._background()
            Views.showScan(volume, self.record["centre"], node if node.IsA("vtkMRMLLabelMapVolumeNode") else None)

    def remove(self) -> None:
        hierarchy().RemoveItem(self.item)

    def _background(self) -> Node:
        volumes = [node for node in self.nodes.values() if node.GetClassName() == "vtkMRMLScalarVolumeNode"]
        return volumes[0] if volumes else loadedScans().get(self.record["scan"])

    def _loadImages(self, answer: Mapping[str, Any]) -> None:
        for image in answer.get("images", ()):
            node = addImage(image, f"{self.title}: {image['name']}")
            if image["file"]:
                markAsShowing(node, image["file"])
            node.SetAttribute(MADE_HERE, "1")
            self._adopt(node, image["name"])
        if contours := answer.get("contours"):
            masks = {name: volumeIn(view) for name, view in contours.items()}
            node = addSegmentation(masks, f"{self.title}: contours", self._background())
            node.SetAttribute(MADE_HERE, "1")
            self._adopt(node, "contours")

    def _adopt(self, node: Node, name: str) -> int:
        node.SetAttribute(NAME, name)
        return _place(node, self.item)


def _place(node: Node, parent: int) -> int:
    item = hierarchy().GetItemByDataNode(node) or hierarchy().CreateItem(parent, node)
    hierarchy().SetItemParent(item, parent)
    return item

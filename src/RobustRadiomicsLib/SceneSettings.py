"""The panels' settings, kept in the scene so that they are saved with it."""

import json
from typing import Any

import slicer

from RobustRadiomicsLib.Nodes import Node

VERSION = 2
TAG = "RobustRadiomics"


class SceneSettings:
    """Values that differ from their defaults, under dotted keys that follow the study file: ``model.folds``.

    The three modules share them, so that a study is set up across their panels.
    """

    @property
    def node(self) -> Node:
        node = slicer.mrmlScene.GetSingletonNode(TAG, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(TAG)
            node.SetName(TAG)
            node = slicer.mrmlScene.AddNode(node)
        return node

    def values(self) -> dict[str, Any]:
        stored = json.loads(self.node.GetParameter("settings") or "{}")
        # Version 1 was saved before PET was converted, and before a default bin width could be refused.
        earlier = {"extraction.setting.suv": "none", "extraction.setting.binWidth": 25.0}
        return (earlier if stored.get("version") == 1 else {}) | stored.get("values", {})

    def get(self, key: str, default: Any = None) -> Any:
        return self.values().get(key, default)

    def set(self, key: str, value: Any, default: Any = None) -> None:
        values = {**self.values(), key: value}
        if value == default:
            del values[key]
        self.node.SetParameter("settings", json.dumps({"version": VERSION, "values": values}))

    def section(self, name: str) -> dict[str, Any]:
        """The values under one name, nested as in a study file."""
        nested: dict[str, Any] = {}
        for key, value in self.values().items():
            *parents, last = key.split(".")
            place = nested
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = value
        return nested.get(name, {})

"""The panels' settings, kept in the scene so that they are saved with it. Those about the computer stay with it."""

import json
from collections.abc import Mapping
from typing import Any

import qt
import slicer

from robustrad.settings.patches import as_first_released
from RobustRadiomicsLib.Nodes import Node

VERSION = 2
TAG = "RobustRadiomics"
OF_THIS_COMPUTER = ("folder", "jobs")
"""Kept in Slicer's own settings, so that closing a scene does not send the next patient's scan elsewhere."""


class Choices:
    """Values that differ from their defaults, under dotted keys that follow the study file: ``model.folds``."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = dict(values or {})

    def values(self) -> dict[str, Any]:
        return self._values

    def get(self, key: str, default: Any = None) -> Any:
        return self.values().get(key, default)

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


class SceneSettings(Choices):
    """The choices as they stand now. The three modules share them, so that a study is set up across their panels."""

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
        """A scene of the first release may name a folder and processes, which hold while it is open."""
        application = qt.QSettings()
        kept = {key: application.value(f"{TAG}/{key}") for key in OF_THIS_COMPUTER}
        return {key: json.loads(text) for key, text in kept.items() if text} | self._inScene()

    def set(self, key: str, value: Any, default: Any = None) -> None:
        if key in OF_THIS_COMPUTER:
            qt.QSettings().setValue(f"{TAG}/{key}", "" if value == default else json.dumps(value))
            value = default
        self.setInScene(key, value, default)

    def setInScene(self, key: str, value: Any, default: Any = None) -> None:
        """Sets a value that lasts only as long as the scene, even if it is about the computer."""
        values = {**self._inScene(), key: value}
        if value == default:
            del values[key]
        # A node's ID changes when its scene is added to another, and only a reference follows that.
        if isinstance(value, dict):
            self.node.SetNodeReferenceID(key, value["node"])
        self.node.SetParameter("settings", json.dumps({"version": VERSION, "values": values}))

    def _inScene(self) -> dict[str, Any]:
        stored = json.loads(self.node.GetParameter("settings") or "{}")
        # Version 1 was saved before PET was converted, and before a default bin width could be refused.
        earlier = {"extraction.setting.suv": "none", "extraction.setting.binWidth": 25.0}
        values = {
            key: {"node": self.node.GetNodeReferenceID(key) or ""} if isinstance(value, dict) else value
            for key, value in stored.get("values", {}).items()
        }
        patches = {key: values.get(f"patches.{key}") for key in ("grid", "voxel_sizes")}
        earlier |= {f"patches.{key}": value for key, value in as_first_released(patches).items()}
        return (earlier if stored.get("version") == 1 else {}) | values

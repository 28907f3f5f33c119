"""The case of a cohort that is on show, and its way to the Segment Editor and back."""

import json
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from robustrad.errors import InputError
from robustrad.io.tables.roles import role_of
from robustrad.volume import Volume
from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Columns import CASE_COLUMNS
from RobustRadiomicsLib.Nodes import MADE_HERE, Node, maskOf, segmentNames
from RobustRadiomicsLib.Result import COHORT, Result
from RobustRadiomicsLib.SceneCopies import digest
from RobustRadiomicsLib.ScenePairing import Pairing
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.TableNodes import cellText, columnNames

_STATE, _TABLE, _EDITED = "RobustRadiomics.Case", "RobustRadiomics.Table", "RobustRadiomics.Edited"
_ON_SHOW = "case.contours"


def caseAt(tableNode: Node, row: int) -> dict[str, str]:
    """The cells that say which case a row is about, and the table's ID. Empty for a table that is not about cases."""
    roles = {role_of(name): index for index, name in enumerate(columnNames(tableNode, 200))}
    cells = {role: cellText(tableNode, row, roles[role]) for role in CASE_COLUMNS if role in roles}
    return cells and cells | {"table": tableNode.GetID()}


def cohortOf(tableNode: Node) -> Any:
    """The cohort in which a table's cases are found: the one that it names, or else the table itself."""
    return tableNode.GetAttribute(COHORT) or tableNode


@dataclass(frozen=True)
class ShownCase:
    """A case in the scene. What is known of it is kept in its contours' node, and so is saved with the scene."""

    result: Result

    @classmethod
    def current(cls) -> "ShownCase | None":
        """The one that was shown last."""
        node = SceneSettings().node.GetNodeReference(_ON_SHOW)
        return cls(result) if node and (result := Result.of(node)) else None

    @classmethod
    def loading(cls, answer: Mapping[str, Any], cells: Mapping[str, str]) -> Generator[None, None, Result]:
        """Shows the worker's case in place of those shown earlier. A contour with unsaved edits stays."""
        earlier = [case for case in map(cls, Result.inScene("")) if case._state]
        edited = [case for case in earlier if case.isEdited]
        same = (case for case in edited if case.result.scan and case._state["identity"] == answer["identity"])
        if not (shown := next(same, None)):
            shown = cls((yield from Result.loading(answer, module="")))
            (key,) = segmentNames(shown.contours)
            shown._note(
                name=answer["title"],
                identity=answer["identity"],
                segment=key,
                corrected=answer["corrected"],
                digests=shown.digests(),
            )
        shown._note(cells=dict(cells))
        shown.contours.SetNodeReferenceID(_TABLE, cells.get("table"))
        SceneSettings().node.SetNodeReferenceID(_ON_SHOW, shown.contours.GetID())
        shown.result.show(shown.result.main if shown.result.main.GetAttribute(Views.OVERLAY) else shown.contours)

        unneeded = [case.result for case in earlier if case not in edited]
        unneeded += [result for result in Result.inScene("") if list(result.nodes) == ["scan"]]
        needed = {result.record["scan"] for result in Result.inScene() if result not in unneeded}
        for result in unneeded:
            result.remove(keep="scan" if result.record["scan"] in needed else "")
        return shown.result

    @property
    def contours(self) -> Node:
        return self.result.nodes.get("contours")

    @property
    def table(self) -> Node:
        """The one in which the case was chosen."""
        return self.contours.GetNodeReference(_TABLE)

    @property
    def cells(self) -> dict[str, str]:
        """As ``caseAt`` gave them."""
        if not self.table:
            raise InputError(_("The table of this case has left the scene. Choose the case in another."))
        return self._state["cells"] | {"table": self.table.GetID()}

    @property
    def name(self) -> str:
        return self._state["name"]

    def isOf(self, cells: Mapping[str, str]) -> bool:
        return cells == self._state["cells"]

    @property
    def isCorrected(self) -> bool:
        return self._state["corrected"]

    @property
    def isEdited(self) -> bool:
        """Whether it may hold work that has not been saved as a correction. Without its scan, it may."""
        return not self.result.scan or self.digests() != self._state["digests"]

    @property
    def isUsersSegment(self) -> bool:
        return self._target()[0] is not self.contours

    def contour(self) -> Volume:
        """As it stands now."""
        node, key = self._target()
        if key not in segmentNames(node) or not self.result.scan:
            raise InputError(_("The case's segment or scan has been removed or moved. Show the case again."))
        return maskOf(node, key, self.result.scan)

    def edit(self) -> None:
        """Opens the Segment Editor on the contour; or on the user's own segment, if the contour is a copy of that."""
        contour = self.contour()
        if not self.isUsersSegment and not self.result.scan.GetAttribute(MADE_HERE):
            self._turnToOriginal(contour)
        self.result.show(self.contours)
        node, key = self._target()
        self.contours.SetDisplayVisibility(False)
        node.SetDisplayVisibility(True)
        Views.editSegment(self.result.scan, node, key)

    def markAsSaved(self, digests: list[str], corrected: bool) -> None:
        """``digests`` are those from before the worker's run, during which the user may have painted on."""
        if self._state and (segment := self.contours.GetSegmentation().GetSegment(self._state["segment"])):
            segment.SetName("lesion (corrected)" if corrected else "lesion")
            self._note(digests=digests, corrected=corrected)

    def digests(self) -> list[str]:
        """Of its segments. Their place is rounded, as a saved scene rounds it too."""
        masks = (maskOf(self.contours, key, self.result.scan) for key in segmentNames(self.contours))
        return [digest(Volume(mask.array, (), tuple((np.round(mask.origin, 2) + 0).tolist()), ())) for mask in masks]

    @property
    def _state(self) -> dict[str, Any]:
        return json.loads((self.contours and self.contours.GetAttribute(_STATE)) or "{}")

    def _note(self, **values: Any) -> None:
        self.contours.SetAttribute(_STATE, json.dumps(self._state | values))

    def _target(self) -> tuple[Node, str]:
        original = self.contours.GetNodeReference(_EDITED)
        return (original, self._state["original"]) if original else (self.contours, self._state["segment"])

    def _turnToOriginal(self, contour: Volume) -> None:
        for node in (mask for mask in Pairing().masks if mask.IsA("vtkMRMLSegmentationNode")):
            for key in segmentNames(node):
                mask = maskOf(node, key, self.result.scan)
                if np.array_equal(mask.array, contour.array) and np.allclose(mask.origin, contour.origin, 0, 1e-3):
                    self.contours.SetNodeReferenceID(_EDITED, node.GetID())
                    self._note(original=key)
                    return

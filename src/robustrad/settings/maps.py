"""Feature maps: the window, under PyRadiomics's names, and which maps to make."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting

LARGEST_RADIUS = 20
MAPPED_FAMILIES = ("firstorder", "histogram", "glcm", "gldm", "glrlm", "glszm", "ngtdm", "ngldm")
"""Those whose features a window can have."""


@dataclass(frozen=True)
class MapSettings(Settings):
    __pydantic_config__: ClassVar = Settings.__pydantic_config__ | {"allow_inf_nan": True}

    features: tuple[str, ...] = setting(
        (), "Features", "The maps to make, by name or by a pattern such as *_glcm_Contrast. Empty: all.", basic=True
    )
    kernelRadius: int = setting(
        1, "Window radius", "The window reaches this many voxels each way.", basic=True, ge=1, le=LARGEST_RADIUS
    )
    maskedKernel: bool = setting(True, "Masked window", "Count only those voxels of a window that are in the region.")
    initValue: float = setting(0.0, "Value outside", "What a map holds outside the region: a number, or nan.")

    def __post_init__(self) -> None:
        if math.isinf(self.initValue):
            raise InputError("initValue must be a finite number, or nan.")


def with_voxel_setting(params: Mapping[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    """The written settings of maps, with those of the parameter file's ``voxelSetting`` where they say nothing."""
    window = params.get("voxelSetting") or {}
    if not isinstance(window, Mapping):
        raise InputError(f"voxelSetting must hold lines of the form 'key: value', not {window!r}.")
    # Memory is bounded whatever the batch.
    return {key: value for key, value in window.items() if key != "voxelBatch"} | dict(written)

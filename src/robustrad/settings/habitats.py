"""Settings of habitats."""

import re
from dataclasses import dataclass
from typing import Literal

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting
from robustrad.wording import name_key

MOST_HABITATS = 8
HABITAT_SHARE = "habitat_share"
"""The feature that gives a habitat's share of its lesion's voxels."""

HABITAT_NAME = r"(?<![^\W_])habitat-\d"


@dataclass(frozen=True)
class HabitatSettings(Settings):
    count: int = setting(3, "Habitats", "How many habitats the cohort shares.", basic=True, ge=2, le=MOST_HABITATS)
    sequences: tuple[str, ...] = setting(
        (),
        "Sequences",
        "The registered sequences whose voxels are clustered together. The first orders the habitats. Empty: all.",
        basic=True,
    )
    intensity: bool = setting(True, "Cluster by intensity", "Use each voxel's intensity in each sequence.")
    maps: tuple[str, ...] = setting(
        (),
        "Cluster by feature maps",
        "Also use these features of each voxel's neighbourhood, such as original_firstorder_Entropy.",
        basic=True,
    )
    radius: int = setting(
        1, "Neighbourhood radius", "How far those maps look from each voxel, in voxels.", unit="voxels", ge=1, le=5
    )
    relative_to: Literal["cohort", "lesion"] = setting(
        "cohort",
        "High and low are relative to",
        "Cohort: a habitat has the same values in every patient. Lesion: each lesion's values become z-scores first.",
    )
    measure: Literal["all", "original", "firstorder", "share"] = setting(
        "all",
        "Features of each habitat",
        "Besides its share: all that the parameter file asks for, those of the unfiltered image, only its first-order "
        "ones, or none. A model measures them again for every fold.",
    )
    stability: bool = setting(
        True, "Test their stability", "Learn them again with other seeds and from perturbed contours, and compare."
    )

    def __post_init__(self) -> None:
        if not (self.intensity or self.maps):
            raise InputError("Habitats need something to cluster. Keep 'intensity' on, or name some 'maps'.")
        if len(set(map(name_key, self.sequences))) < len(self.sequences) or len(set(self.maps)) < len(self.maps):
            raise InputError("Name each of the habitats' sequences and maps once.")

    @property
    def channels(self) -> list[str]:
        """What is known of each voxel, such as 'T1 intensity', in the order of its values."""
        measures = ("intensity",) * self.intensity + self.maps
        return [f"{sequence} {measure}".strip() for sequence in self.sequences or ("",) for measure in measures]


def habitat_name(number: int) -> str:
    """The ``region`` of the habitat that has this label in the label maps."""
    return f"habitat-{number}"


def is_habitat(region: str) -> bool:
    """Whether a ``region`` is named as habitats are."""
    return bool(re.search(f"{HABITAT_NAME}$", region))


def is_share(column: str) -> bool:
    """Whether a column, with or without its prefix, is a habitat's share."""
    return column.rpartition("__")[2] == HABITAT_SHARE

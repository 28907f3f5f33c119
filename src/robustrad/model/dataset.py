"""What a model is trained and tested on: one row for each case."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from robustrad.model.outcomes.protocol import Outcome
from robustrad.robustness.repeats import RepeatTest
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.settings.habitats import HABITAT_NAME
from robustrad.settings.rings import RING_NAME
from robustrad.stats.folds import patients_by_stratum
from robustrad.tables.measurements import BOTH_SITES, Measurements, belongs

# The names of a lesion's size, best first: PyRadiomics's, and then those of other tools.
_SIZES = (
    *(rf"(?:^|_){name}$" for name in ("shape_MeshVolume(?:_RNU0)?", "shape_VoxelVolume(?:_YEKZ)?")),
    *(rf"(?:^|_){name}$" for name in ("shape2D_MeshSurface", "shape2D_PixelSurface")),
    r"mesh.?volume$",
    r"voxel.?volume$",
    r"(?:^|__|(?:shape|morph[a-z]*|volumetric|tumou?r|lesion|gtv)[\W_]*)vol(?:ume)?(?:[\W_]*(?:ml|cc|cm3|mm3)\W*)?$",
)


@dataclass(frozen=True)
class Dataset:
    measured: Measurements
    outcome: Outcome
    patients: np.ndarray
    """Numbers that do not depend on the order of the table's rows."""
    augmented: Sequence[np.ndarray] = ()
    """Values from strongly perturbed contours. Every three in a row are an erosion, a dilation and a redrawing."""
    turned: Mapping[float, np.ndarray] = field(default_factory=dict)
    """Values after rotation, by angle above 0."""
    tests: Sequence[tuple[np.ndarray, PerturbationTest | RotationTest | RepeatTest]] = ()
    """The robustness tests, each with the columns that it judges."""
    pools_sites: bool = False
    """Whether cases of different sites are compared with each other."""

    def __len__(self) -> int:
        return len(self.patients)

    def robust(self, rows: np.ndarray) -> np.ndarray:
        """For each column, whether it passes every robustness test on these cases."""
        passes = np.ones(len(self.measured.names), bool)
        for columns, test in self.tests:
            passes[columns] &= test.passes(rows)
        return passes

    @property
    def radiomic(self) -> np.ndarray:
        return belongs(self.measured.names, "")

    @cached_property
    def sites(self) -> np.ndarray:
        return site_labels(self.measured)

    @cached_property
    def site_numbers(self) -> np.ndarray:
        return np.zeros(len(self), int) if self.pools_sites else site_numbers_of(self.sites, self.patients)


def site_numbers_of(sites: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Cases are compared only with others of the same number.

    Where most patients are their site's only one, those share a number: no model that tests them has seen it.
    """
    numbers = np.unique(sites, return_inverse=True)[1] + 1
    alone = patients_by_stratum(numbers, patients)[numbers] == 1
    return np.where(alone & (alone.mean() > 0.5), 0, numbers)


def size_columns(names: np.ndarray) -> np.ndarray:
    """Which features are the lesion's size: one for each sequence and region but rings and habitats."""
    texts = pd.Series(names).str
    radiomic = belongs(names, "") & ~texts.contains(rf"(?:{RING_NAME}|{HABITAT_NAME})(?:_.*)?__").to_numpy()
    found = (texts.contains(pattern, flags=re.IGNORECASE).to_numpy() & radiomic for pattern in _SIZES)
    return next(filter(np.any, found), np.zeros_like(radiomic))


def site_labels(measured: Measurements) -> np.ndarray:
    """One label a case, which joins the sites of its sequences. It is "" where none is known."""
    if not measured.sites:
        return np.full(len(measured.values), "")
    by_case = (BOTH_SITES.join(sites).split(BOTH_SITES) for sites in zip(*measured.sites.values(), strict=True))
    return np.array([BOTH_SITES.join(dict.fromkeys(filter(None, sites))) for sites in by_case])

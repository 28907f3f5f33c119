"""Settings of patch-based texture features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting

MOST_PATTERNS = 256
MOST_COMBINATIONS = 1000

_PAPER = {"ratios": (0.5, 1.0, 1.5), "patch_sizes": (3, 5), "levels": (8, 16, 32, 64)}
_WHOLE_MM, _BREAST_MM = ("pixel", "1", "2", "3", "4", "5"), ("pixel", "1", "1.3", "1.5", "1.7", "2")
GRIDS: dict[str, dict[str, Any]] = {
    "small": {
        "ratios": (1.0,),
        "voxel_sizes": ("fine", "coarse"),
        "patch_sizes": (3, 5),
        "patterns": (64,),
        "levels": (32,),
    },
    "full": _PAPER | {"voxel_sizes": _WHOLE_MM, "patterns": (64, 128, 192, 256)},
    "full-breast": _PAPER | {"voxel_sizes": _BREAST_MM, "patterns": (32, 128, 160, 256)},
}
_CONVENTIONAL_SIZES = {"full-breast": _WHOLE_MM}  # Where they differ from the patches'.


@dataclass(frozen=True)
class PatchSettings(Settings):
    """Every combination of the lists gives 39 features. An empty list is taken from the grid."""

    grid: Literal["small", "full", "full-breast"] = setting(
        "small",
        "Grid",
        "Small: 4 combinations at voxel sizes that suit the scans. Full: the paper's 144 for cervical cancer. "
        "Full-breast: its 144 with finer voxels for the patches.",
        basic=True,
    )
    conventional: bool = setting(
        True, "Conventional features too", "The same 39 features on grey levels, to compare with.", basic=True
    )
    window: tuple[float, ...] = setting(
        (),
        "Intensity window",
        "The lowest and highest intensity, for CT or PET. Left empty: each lesion's mean ± 3 standard deviations.",
    )
    drop_outliers: bool = setting(
        False, "Drop outliers", "Leave out of the lesion any voxel over 3 standard deviations from its mean."
    )
    ratios: tuple[float, ...] = setting(
        (), "Band-pass ratios", "The weight of the middle frequencies against the rest; 1 is no filter."
    )
    voxel_sizes: tuple[str, ...] = setting(
        (),
        "Voxel sizes",
        "In mm; or pixel for each scan's in-plane size, fine for about the cohort's voxel size, coarse for twice that.",
    )
    patch_sizes: tuple[int, ...] = setting(
        (), "Patch sizes", "The side of a patch in voxels: 1, 3, 5 or 7.", unit="voxels"
    )
    patterns: tuple[int, ...] = setting((), "Dictionary sizes", f"The number of patterns, up to {MOST_PATTERNS}.")
    levels: tuple[int, ...] = setting((), "Grey levels", f"For the conventional features, up to {MOST_PATTERNS}.")
    sample: int = setting(
        50_000, "Patches to learn from", "Drawn equally from the cases, for each dictionary.", ge=1000, le=100_000
    )
    conventional_voxel_sizes: tuple[str, ...] = setting(
        (),
        "Conventional voxel sizes",
        "For the conventional features. Left empty: the voxel sizes given, else the grid's.",
    )

    def __post_init__(self) -> None:
        if self.window and (len(self.window) != 2 or self.window[0] >= self.window[1]):
            raise InputError("The window needs the lowest and then the highest intensity, such as -1000,400.")
        if not all(0.01 <= ratio <= 100 for ratio in self.ratios):
            raise InputError("Each band-pass ratio must lie between 0.01 and 100.")
        if not set(self.patch_sizes) <= {1, 3, 5, 7}:
            raise InputError("Each patch size must be 1, 3, 5 or 7, so that a patch has a centre.")
        if not all(2 <= count <= MOST_PATTERNS for count in (*self.patterns, *self.levels)):
            raise InputError(f"Each number of patterns or grey levels must lie between 2 and {MOST_PATTERNS}.")
        lists = self._lists()
        patches = len(lists["voxel_sizes"]) * len(lists["patch_sizes"]) * len(lists["patterns"])
        conventional = len(lists["conventional_voxel_sizes"] or lists["voxel_sizes"]) * 2 * len(lists["levels"])
        if len(lists["ratios"]) * max(patches, conventional) > MOST_COMBINATIONS:
            raise InputError(f"The lists make over {MOST_COMBINATIONS} combinations, the limit. Shorten them.")

    def filled(self) -> Self:
        """With every list spelt out, so that saved settings do not depend on what a grid's name means."""
        return replace(self, **self._lists())

    @property
    def quantized_sizes(self) -> tuple[str, ...]:
        """The voxel sizes of the conventional features, if any, once the settings are filled."""
        return (self.conventional_voxel_sizes or self.voxel_sizes) if self.conventional else ()

    @property
    def every_size(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.voxel_sizes, *self.quantized_sizes)))

    def _lists(self) -> dict[str, Any]:
        given = {name: getattr(self, name) or default for name, default in GRIDS[self.grid].items()}
        given["voxel_sizes"] = map(_voxel_size, given["voxel_sizes"])
        of_grid = () if self.voxel_sizes else _CONVENTIONAL_SIZES.get(self.grid, ())
        given["conventional_voxel_sizes"] = map(_voxel_size, self.conventional_voxel_sizes or of_grid)
        return {name: tuple(dict.fromkeys(values)) for name, values in given.items()}


def as_first_released(section: Mapping[str, Any]) -> dict[str, Any]:
    """What to add to patch settings that release 0.1 stored. Its conventional features had the patches' voxel sizes."""
    differs = section.get("grid") == "full-breast" and not section.get("voxel_sizes")
    return {"conventional_voxel_sizes": list(_BREAST_MM)} if differs else {}


def _voxel_size(written: str) -> str:
    if written in ("pixel", "fine", "coarse"):
        return written
    if not (written.replace(".", "", 1).isdecimal() and 0.001 <= float(written) <= 50):
        raise InputError(f"A voxel size cannot be '{written}'. Give mm from 0.001 to 50, or pixel, fine or coarse.")
    return f"{float(written):g}"

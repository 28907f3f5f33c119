"""The changed copies of a case, and the names that feature tables give them."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from robustrad.features.lesion import Features

ORIGINAL = "original"
SMALL = ("erosion", "dilation", "contour", "noise", "shift")
ROBUSTNESS_TEST = {"erosion", "dilation", "contour", "translation"}
"""What a feature must pass to be called robust (Lo Iacono et al.)."""
TRANSLATIONS = ("translation+x", "translation-x", "translation+y", "translation-y")
AUGMENTATIONS = ("erosion-large", "dilation-large", "contour-large")
CONTOUR_FACTS = ("dice", "volume_ratio", "mean_superpixel_area")
ROTATION_FACTS = ("pitch", "yaw", "total_angle", "mirrored")
ABOUT_COPIES = ("variant", "angle", "draw", *CONTOUR_FACTS, *ROTATION_FACTS)
"""The columns that a table of copies has beyond those of a plain one."""


class Variant(NamedTuple):
    labels: dict[str, Any]
    """Which copy this is, and numbers that describe it, by the name of their column."""
    features: "Features"

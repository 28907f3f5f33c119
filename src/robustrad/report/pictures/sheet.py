"""The contact sheet: every lesion's contour on its scan, the suspect ones first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from robustrad.report.pictures.pages import private_page
from robustrad.stats.suspects import rounded

SHEET = "contact_sheet.html"
TILES_A_PAGE = 1000
_STEPS = {
    "perturbation": (
        "Perturbed contours",
        "Green is the drawn contour and pink the first draw of each perturbation, on the grid where they are measured.",
    ),
    "rotation": ("Rotated lesions", "The first draw at some of the angles, in the box that is resampled and measured."),
}
Example = tuple[str, Sequence[Sequence[str]]]
"""A lesion's name, and the label and the picture of each of its copies."""


@dataclass(frozen=True)
class Tile:
    row: int
    name: str
    views: Sequence[str]
    reasons: Sequence[str]
    about: str


def about_picture(picture: Mapping[str, Any]) -> str:
    """The line under a lesion's views, such as '1.2 ml, mean 35 HU, soft tissue window.'"""
    facts = picture["facts"]
    size = f"{rounded(facts['volume_ml'])} ml" if "volume_ml" in facts else f"{rounded(facts['area_mm2'])} mm²"
    mean = f"mean {rounded(facts['mean_intensity'])}{' HU' * (facts['modality'] == 'CT')}"
    return ", ".join(filter(None, [size, mean, picture["window"]])) + "."


def sheet_pages(
    lead: Sequence[str], tiles: Sequence[Tile], examples: Mapping[str, Sequence[Example]]
) -> dict[str, bytes]:
    """The pages by file name. However large the cohort, no page is slow to open."""
    starts = range(0, len(tiles), TILES_A_PAGE)
    names = [SHEET.replace(".", f"_{page}.") if page > 1 else SHEET for page in range(1, len(starts) + 1)]
    copies = [
        {"name": step, "title": title, "caption": caption, "examples": examples[step]}
        for step, (title, caption) in _STEPS.items()
        if examples.get(step)
    ]
    return {
        name: private_page(
            "sheet.html",
            title="Contact sheet",
            lead=lead,
            pages=names,
            page=page,
            suspect=[tile for tile in tiles[start : start + TILES_A_PAGE] if tile.reasons],
            others=[tile for tile in tiles[start : start + TILES_A_PAGE] if not tile.reasons],
            copies=copies if page == 1 else [],
        )
        for page, (name, start) in enumerate(zip(names, starts, strict=True), 1)
    }

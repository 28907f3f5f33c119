"""Rings: regions inside and outside the contour."""

import math
import re
from dataclasses import dataclass, fields
from typing import Any

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting

LESION = "lesion"
"""The ``region`` of a lesion that has rings, and no name of its own."""
MOST_RINGS, FARTHEST_MM = 20, 100
RING_NAME = r"(?<![^\W_])ring--?[\d.]+--?[\d.]+mm"


@dataclass(frozen=True)
class Ring:
    """The voxels between two distances from the contour, in mm. Negative distances lie inside."""

    start: float
    stop: float
    intensities: tuple[float, float] | None = None
    within: str | None = None
    avoid: str | None = None

    @property
    def name(self) -> str:
        return f"ring-{self.start:g}-{self.stop:g}mm"


def is_ring(region: str) -> bool:
    """Whether a ``region`` is named as rings are."""
    return bool(re.search(f"{RING_NAME}$", region))


@dataclass(frozen=True)
class RingSettings(Settings):
    rings: tuple[str, ...] = setting(
        (),
        "Rings",
        "Further regions between two distances from the contour, such as 0:5,-2:0. Negative distances lie inside.",
    )
    ring_range: tuple[str, ...] = setting(
        (),
        "Intensities in rings",
        "Rings keep only these intensities, such as -150:200, or -150: without an upper limit. CT=-150:200 limits "
        "one sequence.",
    )
    ring_within: str | None = setting(
        None, "Rings stay within", "A label of the same mask, such as the organ, that rings do not leave."
    )
    ring_avoid: str | None = setting(
        None, "Rings avoid", "A label of the same mask, or a union such as bone+vessel, that stays out of rings."
    )

    def __post_init__(self) -> None:
        if len(self.rings_of(None)) > MOST_RINGS:
            raise InputError(f"Give at most {MOST_RINGS} rings.")
        if not self.rings and (limits := list(self.ring_mapping())):
            raise InputError(f"--{limits[0].replace('_', '-')} limits rings. Add some, as in --rings 0:5.")

    def rings_of(self, sequence: str | None) -> list[Ring]:
        """Each ring once, with the limits that hold in this sequence."""
        ranges = self.ranges()
        intensities = ranges.get((sequence or "").casefold(), ranges.get(""))
        distances = dict.fromkeys(map(_distances, _entries(self.rings)))
        return [Ring(*pair, intensities, self.ring_within or None, self.ring_avoid or None) for pair in distances]

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The intensities to keep, by the sequence's name in lower case. The name '' serves all the others."""
        ranges = {}
        for entry in _entries(self.ring_range):
            sequence, _, text = entry.rpartition("=")
            if not (pair := _pair(text)) or not any(map(math.isfinite, pair)):
                raise InputError(
                    f"'{entry}' is not a range of intensities. In --ring-range, write LOW:HIGH with the lower first, "
                    "such as -150:200."
                )
            if (name := sequence.strip().casefold()) in ranges:
                raise InputError("--ring-range takes one range, or one for each sequence, as in CT=-150:200,PET=0.5:.")
            ranges[name] = pair
        return ranges

    def ring_mapping(self) -> dict[str, Any]:
        """The settings of the rings that were given, as plain data."""
        given = {known.name: getattr(self, known.name) for known in fields(RingSettings)}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items() if value}


def _entries(texts: tuple[str, ...]) -> list[str]:
    return [entry for text in texts for part in text.split(",") if (entry := part.strip())]


def _pair(text: str) -> tuple[float, float] | None:
    """Two rising numbers around a colon. One that is left out is infinite."""
    try:
        low, high = (part.strip() for part in text.replace("\N{MINUS SIGN}", "-").split(":"))
        pair = float(low or "-inf") + 0, float(high or "inf") + 0  # Adding 0 turns -0 into 0.
    except ValueError:
        return None
    return pair if pair[0] < pair[1] else None


def _distances(text: str) -> tuple[float, float]:
    if not (pair := _pair(text.removesuffix("mm"))):
        raise InputError(
            f"'{text}' is not a ring. In --rings, write two distances in mm with the lower first: 0:5 for the 5 mm "
            "around the lesion, or -2:0 for its outer 2 mm."
        )
    if max(map(abs, pair)) > FARTHEST_MM:
        raise InputError(f"The ring '{text}' must give two distances of at most {FARTHEST_MM} mm from the contour.")
    return round(pair[0], 3), round(pair[1], 3)

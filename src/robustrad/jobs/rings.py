"""The rings of one case: their extractors and their masks."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.rings import RingExtractor, Surroundings
from robustrad.io.images.case import Case, read_case, segments_in
from robustrad.io.row import Row
from robustrad.settings.extraction import Extraction
from robustrad.volume import Volume, bounding_box

# A case's rings share the labels that limit them, which are read once.
_SURROUNDINGS: WeakKeyDictionary[Case, dict[tuple, tuple[Surroundings, list[str]]]] = WeakKeyDictionary()


def for_row(extractor: Any, case: Case, row: Row) -> Any:
    """The extractor itself for a lesion's row, and for a ring's row one that measures that ring."""
    if (ring := row.ring) is None:
        return extractor
    known, labels = _SURROUNDINGS.setdefault(case, {}), (ring.within, ring.avoid)
    if labels not in known:
        notes: list[str] = []
        # The lesion has another label than the organ around it, and an inner ring must not be lost to that.
        within = [_label(row, ring.within, "within"), case.image.with_array(case.mask)] if ring.within else []
        avoid = _avoided(row, ring.avoid, notes) if ring.avoid else None
        known[labels] = Surroundings(case.image, within, avoid), notes
    return RingExtractor(extractor, ring, *known[labels])


def ring_mask(case: Case, row: Row, extraction: Extraction) -> Volume:
    """The Boolean mask that a ring's row measures, on the grid where it does. Raises InputError if it is empty."""
    extractor = Extractor(extraction.of(row.sequence), dimensions=case.mask.ndim)
    return for_row(extractor, case, row).ring_mask(case.image, case.mask)


def ring_masks(case: Case, row: Row, extraction: Extraction) -> tuple[dict[str, Volume], list[str]]:
    """The mask of each of the extraction's rings around a row's lesion, by name; and why any other is empty.

    Example:
        >>> extraction = read_extraction({"rings": {"rings": ["0:5"]}})
        >>> masks, reasons = ring_masks(read_row(row, extraction), row, extraction)
    """
    masks, reasons = {}, []
    for ring in extraction.rings.rings_of(row.sequence):
        try:
            masks[ring.name] = ring_mask(case, replace(row, ring=ring), extraction)
        except InputError as error:
            reasons.append(str(error))
    return masks, reasons


def _label(row: Row, label: str, option: str) -> Volume:
    try:
        other = read_case(row.image, row.mask, label, choice=row.choice, suv="none")
    except InputError as error:
        raise InputError(f"For --ring-{option}: {error}") from None
    part = other.image.with_array(other.mask).crop(bounding_box(other.mask))
    return part.with_array(part.array.copy())


def _avoided(row: Row, label: str, notes: list[str]) -> Volume | None:
    try:
        return _label(row, label, "avoid")
    except InputError:
        # A bare label map has no trace of a part that this patient lacks. A name that is absent may be misspelt.
        segments, numbers = segments_in(row.mask, row.choice), [part.strip() for part in label.split("+")]
        if not all(map(str.isdecimal, numbers)) or any(one.name or str(one.number) in numbers for one in segments):
            raise
    notes.append(f"The mask has no label {label} for the ring to avoid.")
    return None

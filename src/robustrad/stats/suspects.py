"""The order in which to look at contours: those most likely wrong come first. The contact sheet and Slicer share it.

Neither the outcome nor a model's errors count, since contours that were corrected by those would flatter the model.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

FEWEST_CASES = 8
FEWEST_VOXELS = 10
FALSE_ALARMS = 0.01
"""The chance that one measure finds any outlier in a clean group, whatever its size."""
COMMON = 0.25
"""A flaw that more than this share of a group has is the cohort's habit, and marks no case as suspect."""
FLAT_END = 0.9
_MAD_OF_NORMAL, _MAD_EFFICIENCY = 0.6745, 0.37

Columns = Mapping[str, np.ndarray]

# The first column that a table has stands for each measure. Sizes and ratios are judged by their logarithms.
_SIZES = r"volume_ml", r"area_mm2", r"original_shape\w*_(VoxelVolume|PixelSurface)(_\w{4})?"
_MEANS = r"mean_intensity", r"original_firstorder_Mean(_\w{4})?"
# A feature table knows nothing of pieces or flat ends. These tell of a leak in their place.
_LEAKS = {
    r"original_shape\w*_Sphericity(_\w{4})?": ("round", "irregular", "a sphericity of "),
    r"original_firstorder_Minimum(_\w{4})?": ("bright", "dark", "a least intensity of "),
    r"original_firstorder_Maximum(_\w{4})?": ("bright", "dark", "a greatest intensity of "),
}
_FACTS = "status", "note", "warning", "modality", "relative_intensity", "voxels", "pieces", "specks", "flat_end"
_READ = re.compile("|".join([*_SIZES, *_MEANS, *_LEAKS, *_FACTS, "touches_edge", "sequence", "region"]))


@dataclass
class Verdict:
    place: int
    """The case's position in the columns."""
    reasons: list[str] = field(default_factory=list)
    """Why it is suspect, worst first. Empty if it is not."""
    remarks: list[str] = field(default_factory=list)
    """Its flaws that are common in the cohort."""


def is_telling(column: str) -> bool:
    """Whether ``rank`` reads this column."""
    return bool(_READ.fullmatch(column))


def rank(columns: Columns, count: int) -> list[Verdict]:
    """Every case: the failed ones, then the suspect ones, worst first, then the rest from the least typical.

    Cases are compared within a ``sequence`` and ``region``. A test whose column is absent is left out.
    """
    names = [
        f"{a}\0{b}" for a, b in zip(*(_texts(columns, role, count) for role in ("sequence", "region")), strict=True)
    ]
    groups = np.unique(names, return_inverse=True)[1]
    verdicts, oddness = [Verdict(place) for place in range(count)], np.zeros(count)
    found: list[list[tuple[float, str]]] = [[] for _ in verdicts]
    failed = _texts(columns, "status", count) == "failed"
    for place, note in zip(np.flatnonzero(failed), _texts(columns, "note", count)[failed], strict=True):
        found[place].append((np.inf, note or "It could not be measured."))
    for members in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        group = {name: np.asarray(cells)[members] for name, cells in columns.items() if is_telling(name)}
        for distances, texts in _outliers(group, len(members)):
            oddness[members] = np.maximum(oddness[members], distances)
            for at in np.flatnonzero(distances > 1).tolist():
                found[members[at]].append((1 + distances[at], texts[at]))
        for weight, flawed in _flaws(group, len(members)):
            for at, text in flawed.items():
                if len(members) >= FEWEST_CASES and len(flawed) > COMMON * len(members):
                    verdicts[members[at]].remarks.append(text)
                else:
                    found[members[at]].append((weight, text))
    for verdict, reasons in zip(verdicts, found, strict=True):
        verdict.reasons = [text for _, text in sorted(reasons, reverse=True)]
    return sorted(verdicts, key=lambda one: (-max(found[one.place], default=(0.0,))[0], -oddness[one.place]))


def _flaws(group: Columns, count: int) -> Iterator[tuple[float, dict[int, str]]]:
    """Each kind of flaw: its weight, and its words for the cases that have it."""
    voxels, pieces, specks, flat_end = (_numbers(group, name, count) for name in _FACTS[-4:])
    at_edge = np.isin(np.char.lower(_texts(group, "touches_edge", count)), ("true", "1", "1.0"))
    notes, warnings = _texts(group, "note", count), _texts(group, "warning", count)
    for weight, flawed, words in (
        (2.0, voxels < FEWEST_VOXELS, lambda at: f"The mask is a speck of {_some(voxels[at], 'voxel')}."),
        (1.8, (flat_end >= FLAT_END) & ~at_edge, lambda at: "The mask ends at its widest, as if cut off."),
        (1.7, at_edge, lambda at: "The mask reaches the edge of the scan."),
        (1.6, pieces - specks > 1, lambda at: f"The mask is in {_some(pieces[at] - specks[at], 'piece')}."),
        (1.5, specks > 0, lambda at: f"The mask has {_some(specks[at], 'speck')} apart from the lesion."),
        (1.4, warnings != "", lambda at: warnings[at]),
        (1.3, _texts(group, "status", count) == "partial", lambda at: notes[at] or "Some features are undefined."),
    ):
        yield weight, {at: str(words(at)) for at in np.flatnonzero(flawed).tolist()}


def _outliers(group: Columns, count: int) -> Iterator[tuple[np.ndarray, list[str]]]:
    """For size and intensity: each case's distance from the median, where 1 is the limit, and the words for it."""
    kinds = Counter(filter(None, _texts(group, "modality", count)))
    modality = max(kinds, key=kinds.__getitem__, default="")
    size = _first(group, _SIZES)
    unit = {"volume_ml": " ml", "area_mm2": " mm²"}.get(size, " mm²" if "Surface" in size else " mm³")
    measures = [(size, True, "large", "small", "", unit)]
    if modality == "MR":  # Its units differ from scan to scan.
        measures.append(("relative_intensity", True, "bright", "dark", "a mean of ", " times the scan's level"))
    else:
        unit = " HU" if modality == "CT" else ""
        measures.append((_first(group, _MEANS), modality == "PET", "bright", "dark", "a mean of ", unit))
    measures += [(_first(group, (pattern,)), False, *words, "") for pattern, words in _LEAKS.items()]
    for name, by_ratio, high, low, before, unit in measures:
        values = _numbers(group, name, count)
        if (known := np.isfinite(values)).sum() < FEWEST_CASES:
            continue
        median, distances = float(np.median(values[known])), np.zeros(count)
        if by_ratio and np.mean(values[known] > 0) > 0.9:
            distances[known] = _distances(np.log(np.maximum(values[known], median * 1e-6)), 0.1)
        else:
            distances[known] = _distances(values[known], 0.02 * abs(median))
        sides = np.where(values > median, high, low)
        words = f"Unusually {{}}: {before}{{}}{unit}, against a median of {rounded(median)}."
        yield distances, [words.format(side, rounded(value)) for side, value in zip(sides, values, strict=True)]


def _distances(values: np.ndarray, least_spread: float) -> np.ndarray:
    """From the median, as a share of the limit. The spread is the median absolute deviation, wider on a skewed side.

    The limit is Bonferroni's, from Student's t with the degrees of freedom that such a spread is worth.
    """
    from scipy.special import stdtrit

    offsets = values - np.median(values)
    above, below, both = (np.median(np.abs(offsets[side])) for side in (offsets >= 0, offsets <= 0, slice(None)))
    spread = np.maximum(np.maximum(np.where(offsets > 0, above, below), both) / _MAD_OF_NORMAL, least_spread)
    limit = -stdtrit(_MAD_EFFICIENCY * len(values), FALSE_ALARMS / 2 / len(values))
    return np.divide(np.abs(offsets), spread * limit, out=np.zeros(len(values)), where=spread > 0)


def rounded(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:z,.0f}" if 100 <= abs(value) < 1e9 else f"{value:z.3g}"


def _some(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'s' * int(count != 1)}"


def _first(columns: Columns, patterns: tuple[str, ...]) -> str:
    names = (name for pattern in patterns for name in columns if re.fullmatch(pattern, name))
    return next((name for name in names if np.isfinite(_numbers(columns, name, 0)).any()), "")


def _numbers(columns: Columns, name: str, count: int) -> np.ndarray:
    is_numeric = name in columns and columns[name].dtype.kind in "fiu"
    return columns[name].astype(float) if is_numeric else np.full(count, np.nan)


def _texts(columns: Columns, name: str, count: int) -> np.ndarray:
    texts = np.array([str(cell) for cell in columns.get(name, [""] * count)], str)
    return np.where(np.isin(texts, ("nan", "None", "<NA>")), "", texts)

"""Stops a command whose default bin width would flatten the texture of its scans."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median_high

import numpy as np

from robustrad.errors import InputError
from robustrad.features.intensity import correct
from robustrad.io.row import Row
from robustrad.jobs.modality import modality_of
from robustrad.settings.extraction import ImageSettings
from robustrad.study.advice import FEWEST_LEVELS, Reader, by_sequence, in_sample_order
from robustrad.wording import Doubt, caution, in_sequence

_MOST_READ = 15
_ENOUGH_TO_PASS = 3  # The lead of sound regions over flat ones that ends the reading.
_ENOUGH_TO_STOP = 6
_REMEDY = (
    "Add --params auto (in Python, params=\"auto\") to choose settings that suit the scans, as 'init' does. "
    "To keep that width, give a parameter file with 'setting: {binWidth: 25}'."
)


class UnsuitedWidthError(InputError):
    """The default bin width would flatten the scans' texture."""


def check_default_width(rows: Sequence[Row], read: Reader, setting: ImageSettings, remedy: str = _REMEDY) -> list[str]:
    """Refuse a bin width that the user did not choose, if it leaves a typical region of a sequence too few levels.

    CT only gets a caution, which is returned: 25 Hounsfield units are the convention, and about the scanner's noise.
    """
    cautions: list[str] = []
    for name, group in by_sequence(rows).items():
        levels, in_hounsfield = [], []
        for count, is_ct in _levels(group, read, setting):
            levels.append(count)
            in_hounsfield.append(is_ct)
            lead = sum(1 if count >= FEWEST_LEVELS else -1 for count in levels)
            if lead == _ENOUGH_TO_PASS or (lead == -_ENOUGH_TO_PASS and all(in_hounsfield)) or lead <= -_ENOUGH_TO_STOP:
                break
        if not levels or (typical := median_high(levels)) >= FEWEST_LEVELS:
            continue
        finding = (
            f"The default bin width of {setting.binWidth:g} leaves a typical region{in_sequence(name)} "
            f"{typical} grey {'level' if typical == 1 else 'levels'}, and texture needs {FEWEST_LEVELS} or more."
        )
        flat = [is_ct for count, is_ct in zip(levels, in_hounsfield, strict=True) if count < FEWEST_LEVELS]
        if 2 * sum(flat) < len(flat):
            raise UnsuitedWidthError(f"{finding} {remedy}")
        cautions.append(caution(f"{finding} It is the usual width for CT, and was kept. {remedy}", Doubt.LIMITED))
    return cautions


def _levels(rows: list[Row], read: Reader, setting: ImageSettings) -> Iterator[tuple[int, bool]]:
    """The grey levels that each sampled region spans, and whether its values are Hounsfield units."""
    for row in islice(in_sample_order(rows), _MOST_READ):
        try:
            case = read(row)
            image = correct(case.image, case.mask, setting) if setting.normalize else case.image
        except InputError:  # The extraction will report it.
            continue
        values = image.array[case.mask]
        values = values[np.isfinite(values)]
        if values.size and (low := float(values.min())) < (high := float(values.max())):  # No width helps a constant.
            count = int(high // setting.binWidth - low // setting.binWidth) + 1
            yield count, not setting.normalize and modality_of(case, row) == "CT"

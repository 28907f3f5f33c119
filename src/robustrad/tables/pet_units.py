"""Keeps PET in SUV apart from PET in other units, by the columns that a DICOM series adds to its row."""

from collections.abc import Callable, Collection, Iterator

import pandas as pd

from robustrad.errors import InputError
from robustrad.settings.extraction import SUV_OF_UNITS, UNSTATED_UNITS
from robustrad.wording import in_sequence, listing


def pet_units(rows: pd.DataFrame) -> pd.Series:
    """The units of each row that is DICOM PET. The release left those of an enhanced file empty."""
    modality, units = (_text(rows, name) for name in ("dicom_modality", "dicom_units"))
    return units[(modality == "PT") | (units != "")].replace("", UNSTATED_UNITS)


def suv_settings(rows: pd.DataFrame) -> pd.Series:
    """The value of ``suv`` that each row of DICOM PET was read with, where its units show it."""
    units = pet_units(rows)
    return units[units != UNSTATED_UNITS].map(lambda name: SUV_OF_UNITS.get(name, "none"))


def unconverted_among_suv(rows: pd.DataFrame) -> pd.Index:
    """The rows of DICOM PET that are not in the SUV which others of their sequence were converted to."""
    units, sequences = pet_units(rows), _sequences(rows)
    usual = units.where(units.isin(SUV_OF_UNITS)).groupby(sequences).transform("first")
    return units.index[usual.notna() & (units != usual)]


def refuse_mixed_units(rows: pd.DataFrame) -> None:
    """Refuses a table that was put together from extractions with different values of ``suv``."""
    if "status" in rows:
        rows = rows[rows["status"] != "failed"]
    if len(unconverted_among_suv(rows)):
        raise InputError(
            f"The table mixes PET in the units {listing(pet_units(rows).unique())}, as its column 'dicom_units' shows. "
            "Extract all its rows with one value of the setting 'suv'."
        )


def suv_difference(rows: pd.DataFrame, expected: Callable[[str], Collection[str]]) -> str | None:
    """The start of a sentence, if a row's PET was read with no ``suv`` of those expected for its sequence."""
    used = suv_settings(rows)
    for sequence, suv in sorted(set(zip(_sequences(rows)[used.index], used, strict=True))):
        if (allowed := expected(sequence)) and suv not in allowed:
            return f"The table's PET was extracted with suv = {suv}, but it is {listing(allowed)}"
    return None


def cautions_on_units(rows: pd.DataFrame) -> Iterator[str]:
    """A sentence for each sequence whose measured rows may hold PET in several units."""
    rows = rows[rows["status"] != "failed"]
    for _, group in rows.groupby(_sequences(rows)):
        units, name = pet_units(group), _text(group, "sequence").iloc[0]
        of = in_sequence(name)
        if len(unconverted := unconverted_among_suv(group)):
            yield f"For {len(unconverted)} row(s){of}, the PET states no units, so it fails beside those in SUV."
        elif units.nunique() > 1:
            yield (
                f"The PET scans{of} are in different units: {listing(units.unique())}. "
                "The setting 'suv: bw' makes them one."
            )
        elif units.isin(SUV_OF_UNITS).any() and (others := (_text(group, "dicom_modality") == "").sum()):
            yield (
                f"The DICOM PET scans{of} were converted to {units.iloc[0]}, and {others} other row(s) are not DICOM "
                "and were measured as they are. If those are PET, make sure that they are in the same units."
            )


def _text(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows.reindex(columns=[name])[name].astype(object).fillna("").astype(str)


def _sequences(rows: pd.DataFrame) -> pd.Series:
    return _text(rows, "sequence").str.casefold()

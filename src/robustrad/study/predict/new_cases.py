"""Cases that a finished model has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.patches import dictionary as dictionaries
from robustrad.io.parameters import read_stored_extraction
from robustrad.io.tables.columns import classes, find_column, spelt_as
from robustrad.io.tables.roles import is_radiomic
from robustrad.jobs.copies import ABOUT_COPIES
from robustrad.model.file import Model
from robustrad.robustness.aggregation import with_averages
from robustrad.robustness.variants import SMALL
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.sources import TableSource
from robustrad.tables.feature_columns import feature_columns
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import learn_parts, measurements_of, source_of
from robustrad.tables.measurements import CLINICAL, Measurements, belongs
from robustrad.tables.origin import HARMONIZED, Origin, origin_of
from robustrad.tables.pet_units import suv_difference
from robustrad.wording import listing, name_key


@dataclass(frozen=True)
class NewCases:
    table: FeatureTable
    cases: pd.MultiIndex
    """In the order of the table."""
    measured: Measurements
    usable: np.ndarray
    """The cases that have any of the features needed."""
    copies: Sequence[tuple[str, FeatureTable]] = ()
    """Their rows under each perturbed ``contour`` and each ``rotation``, as far as those are known."""

    @classmethod
    def of(cls, model: Model, table: FeatureTable) -> Self:
        layout, pipeline = model.layout, model.pipeline
        table = replace(table, rows=_spelt_as_in_training(model, table.rows))
        for prefix, part in table.split(layout.parts).items():
            if not belongs(pipeline.needed, prefix).any():
                continue
            if not len(part):
                wanted = " and ".join(f"the {role} '{name}'" for role, name in layout.parts[prefix].items())
                raise InputError(
                    f"The model needs {wanted}, and no row has it. Add those rows, or spell them as in training."
                )
            if len(kinds := learn_parts(part)) > 1:
                raise InputError(
                    f"A case has rows of several sequences or regions ({listing(kinds, 5)}), where the model knows "
                    "one. Keep the rows that are like its training rows, or tell lesions apart in a column 'case'."
                )
        measured = measurements_of(table, layout, table.cases.unique(), pipeline.names)
        features = np.isin(pipeline.names, pipeline.needed) & belongs(pipeline.names, "")
        usable = np.isfinite(measured.values[:, features]).any(axis=1) | (not features.any())
        return cls(table, table.cases.unique(), measured, usable)


def needed_columns(model: Model, prefix: str = "") -> list[str]:
    """The feature columns that a table must have: for all sequences and regions, or for the one with this prefix."""
    needed = model.pipeline.needed
    return list(dict.fromkeys(source_of(name, model.layout) for name in needed[belongs(needed, prefix)].tolist()))


def holds_scans(table: pd.DataFrame) -> bool:
    return "image" in table and "mask" in table and not any(map(is_radiomic, table))


def from_table(model: Model, frame: pd.DataFrame, source: TableSource) -> NewCases:
    """The cases of a feature table that was loaded from ``source``."""
    origin = origin_of(source, frame)
    _require_same_origin(model, FeatureTable.of(frame.filter([HARMONIZED, "angle", "draw"])), origin)
    _require_same_units(model, frame, origin)
    offered = [source_of(name, model.layout) for name in model.pipeline.names[belongs(model.pipeline.names, "")]]
    needed = needed_columns(model)
    table = table_of(frame, needed)
    table = replace(table, rows=table.rows.drop(columns=offered, errors="ignore"))
    kind = "contour" if table.copied_by == "variant" else "rotation"
    copies = [(kind, rows) for (copy, _), rows in table.copies() if (copy in SMALL if kind == "contour" else copy)]
    return replace(NewCases.of(model, table.originals()), copies=copies)


def table_of(frame: pd.DataFrame, needed: list[str]) -> FeatureTable:
    """The table of the needed features alone. Averages of wavelet bands are worked out where they are absent."""
    frame = with_averages(frame, needed)
    if missing := [name for name in needed if name not in frame]:
        raise InputError(
            f"The table lacks {len(missing)} of the {len(needed)} features that the model needs: "
            f"{listing(missing, 3)}. Extract it with the training table's settings, or give the scans themselves."
        )
    if needed:
        feature_columns(frame[needed])
    return FeatureTable.of(frame, needed)


def prediction_table(table: FeatureTable, cases: pd.MultiIndex, columns: Mapping[str, object]) -> pd.DataFrame:
    """The columns that have one value in each case, then ours. The index is the place of the case's first row."""
    ours = ("status", "note", *(ABOUT_COPIES if "draw" in table.rows else ()))
    names = [name for name in table.rows if name not in ours and not is_radiomic(name)]
    table = replace(table.select([]), rows=table.rows[names]).take(table.cases.isin(cases))
    described = table.by_case(cases=cases.unique()).rows.drop(columns=table.varying_in_cases(names, gaps=False))
    described = described.iloc[cases.unique().get_indexer(cases)]
    return described.rename(columns=lambda name: f"cohort_{name}" if name in columns else name).assign(**columns)


def _spelt_as_in_training(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with the model's spellings of its columns, its sites and the categories of its covariates."""
    layout, pipeline = model.layout, model.pipeline
    clinical = [name for name in layout.clinical if np.strings.startswith(pipeline.needed, CLINICAL + name).any()]
    optional = [name for name in (layout.batch, *layout.covariates) if name and name_key(name) in map(name_key, rows)]
    rows = rows.assign(**{name: rows[find_column(rows, name)] for name in (*clinical, *optional)})
    combats = pipeline.preparation.combats.values()
    known = {name: levels for combat in combats for name, levels in combat.covariates_.items() if levels}
    known[str(layout.batch)] = [site for combat in combats for site in combat.sites_]
    return rows.assign(**{name: spelt_as(classes(rows, name), known[name]) for name in optional if name in known})


def _require_same_origin(model: Model, table: FeatureTable, origin: Origin) -> None:
    """Refuse a table that was made in another way. Its columns have the model's names, but other numbers."""
    harmonized = model.description.get("table_was_harmonized", False)
    if (HARMONIZED in table.rows) != harmonized:
        wanted = "a table harmonised by the same ComBat fit" if harmonized else "the raw table"
        raise InputError(f"Of this table and the model's training table, only one was harmonised. Give {wanted}.")
    require_same_resampling(model.from_rotation, table)
    sequences = [part.get("sequence", "") for part in model.layout.parts.values()]
    if model.extraction and (difference := origin.difference(read_stored_extraction(model.extraction), sequences)):
        raise InputError(f"{difference} in the model. Give the scans themselves, or extract them alike.")
    uses_patches = any(start in name for name in model.pipeline.needed.tolist() for start in PATCH_COLUMNS)
    if uses_patches and len({_plain(saved) for saved in (model.dictionary, origin.dictionary) if saved}) > 1:
        raise InputError(
            "The table's patch features come from another dictionary than the model's. Give the scans themselves."
        )


def _require_same_units(model: Model, rows: pd.DataFrame, origin: Origin) -> None:
    """Refuse PET in other units than the model's. Without DICOM PET on either side, ``suv`` changes no value."""
    extraction = read_stored_extraction(model.extraction) if model.extraction else None
    trained_on = model.description.get("suv", ())
    difference = suv_difference(rows, lambda name: [extraction.of(name).setting.suv] if extraction else trained_on)
    if trained_on and "dicom_units" not in rows and origin.extraction:  # Its settings are all there is to go by.
        used = {
            parameters.setting.suv for parameters in (origin.extraction.common, *origin.extraction.sequences.values())
        }
        difference = (
            None
            if used & set(trained_on)
            else f"The table was extracted with suv = {listing(used)}, but it is {listing(trained_on)}"
        )
    if difference:
        raise InputError(f"{difference} in the model. Give the scans themselves, or extract them alike.")


def require_same_resampling(from_rotation: bool, table: FeatureTable) -> None:
    """Refuse to mix a plain table with a rotation study's, in which even the unrotated reference is resampled."""
    if (table.copied_by == "angle") != from_rotation:
        raise InputError(
            "Of this table and the model's training table, only one is from a rotation study, which resamples every "
            f"scan. Give the scans themselves, or a table from 'robustrad {'rotate' if from_rotation else 'extract'}'."
        )


def _plain(dictionary: bytes) -> bytes:
    """The dictionary written anew, since archives from two systems differ in their headers."""
    return dictionaries.to_bytes(dictionaries.from_bytes(dictionary))

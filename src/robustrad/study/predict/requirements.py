"""What a model asks of new cases, and the refusal of a table that was made in another way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robustrad.errors import InputError
from robustrad.features.patches import dictionary as dictionaries
from robustrad.io.parameters import read_stored_extraction
from robustrad.model.file import Model
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction
from robustrad.settings.habitats import is_habitat
from robustrad.settings.sources import Document
from robustrad.tables.delta import Delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import source_of
from robustrad.tables.measurements import CaseLayout, belongs, clinical_names
from robustrad.tables.origin import HARMONIZED, LEARNT_HABITATS, Origin
from robustrad.tables.pet_units import suv_difference
from robustrad.wording import listing

FEWEST_TO_VALIDATE = 3
"""A model counts as validated on a kind of gap if this many of its training cases had it."""


@dataclass(frozen=True)
class Requirements:
    layout: CaseLayout
    names: np.ndarray
    """The columns of the model's measurements."""
    needed: np.ndarray
    """Those of them that it uses."""
    extraction: Extraction | None
    harmonized: bool
    from_rotation: bool
    dictionary: bytes | None = None
    categories: Mapping[str, Sequence[str]] | None = None
    """The sites, and the categories of the covariates, as ComBat spells them."""
    optional_parts: Sequence[str] = ()
    """The prefixes of the sequences and regions that a case may lack, since enough training cases did."""
    most_missing: float = 0.5
    """The share of the needed features that a case may lack otherwise."""
    patient_column: str | None = None
    suv: Sequence[str] = ()
    """The values of the setting ``suv`` that its training cases' PET was read with."""
    habitats: Document | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        pipeline, facts, combats = model.pipeline, model.description, model.pipeline.preparation.combats.values()
        categories = {name: levels for combat in combats for name, levels in combat.covariates_.items() if levels}
        if model.layout.batch:
            categories[model.layout.batch] = [site for combat in combats for site in combat.sites_]
        return cls(
            model.layout,
            pipeline.names,
            pipeline.needed,
            None if model.extraction is None else read_stored_extraction(model.extraction),
            facts.get("table_was_harmonized", False),
            model.from_rotation,
            model.dictionary,
            categories,
            [prefix for prefix, count in facts.get("cases_lacking", {}).items() if count >= FEWEST_TO_VALIDATE],
            max(cls.most_missing, facts.get("share_missing", 0)),
            facts.get("patient_column"),
            facts.get("suv", ()),
            model.habitats,
        )

    @property
    def clinical(self) -> list[str]:
        """The clinical columns that the model uses."""
        used = set(self.needed)
        return [name for name, levels in self.layout.clinical.items() if used & set(clinical_names(name, levels))]

    def columns(self, prefix: str = "") -> list[str]:
        """The feature columns that a table must have: for every part of a case, or for the one with this prefix."""
        names = self.needed[belongs(self.needed, prefix)].tolist()
        return list(dict.fromkeys(source_of(name, self.layout) for name in names))

    def to_measure(self, prefix: str) -> list[str]:
        """The columns that one part's rows must have, for its own sake or for a change between time points."""
        delta, parts = Delta.stored(self.layout.delta), self.layout.parts
        if delta and parts[prefix]["timepoint"] in delta.later_by_part:
            return []
        prefixes = [prefix, *(delta.drawing_on(parts, prefix) if delta else ())]
        return list(dict.fromkeys(name for each in prefixes for name in self.columns(each)))

    @property
    def habitat_parts(self) -> list[str]:
        """The prefixes of its habitats. Any lesion may lack one, so their gaps are no fault of the case."""
        parts = self.layout.parts.items() if self.habitats else ()
        return [prefix for prefix, part in parts if is_habitat(part.get("region", ""))]

    @property
    def habitat_columns(self) -> list[str]:
        """The feature columns that its habitats' rows must have."""
        return list(dict.fromkeys(name for prefix in self.habitat_parts for name in self.to_measure(prefix)))

    def missing_share(self, values: np.ndarray) -> np.ndarray:
        """The share of the needed features that each case lacks, apart from the parts that it lacks as a whole."""
        needed = np.isin(self.names, self.needed) & belongs(self.names, "")
        for prefix in self.habitat_parts:
            needed &= ~belongs(self.names, prefix)
        counted = np.tile(needed, (len(values), 1))
        for prefix, lacks in self.lacking(values).items():
            counted[np.ix_(lacks, belongs(self.names, prefix))] = False
        return (np.isnan(values) & counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)

    def lacking(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """For each sequence or region that is needed, habitats apart, which cases have none of its features."""
        parts = [prefix for prefix in self.layout.parts if prefix not in self.habitat_parts]
        used = {prefix: np.isin(self.names, self.needed) & belongs(self.names, prefix) for prefix in parts}
        return {prefix: np.isnan(values[:, columns]).all(axis=1) for prefix, columns in used.items() if columns.any()}

    def require_same_origin(self, table: FeatureTable, origin: Origin) -> None:
        """Refuse a table that was made in another way. Its columns have the model's names, but other numbers."""
        if (HARMONIZED in table.rows) != self.harmonized:
            wanted = "a table harmonised by the same ComBat fit" if self.harmonized else "the raw table"
            raise InputError(f"Of this table and the model's training table, only one was harmonised. Give {wanted}.")
        if (table.copied_by == "angle") != self.from_rotation:
            command = "rotate" if self.from_rotation else "extract"
            raise InputError(
                "Of this table and the model's training table, only one is from a rotation study, which resamples "
                f"every scan. Give the scans themselves, or a table from 'robustrad {command}'."
            )
        if self.extraction and origin.doubts:
            remedy = "Give the scans themselves, or remove that record if the table was made like the model's."
            raise InputError(f"{origin.doubts[0]} {remedy}")
        sequences = [part.get("sequence", "") for part in self.layout.parts.values()]
        difference = self.extraction and origin.difference(self.extraction, sequences)
        if difference := difference or self._other_units(table, origin):
            raise InputError(f"{difference} in the model. Give the scans themselves, or extract them alike.")
        learnt = [one for one in (self.habitats, origin.settings.get(LEARNT_HABITATS)) if one]
        if self.habitat_columns and any(learnt[0][key] != learnt[-1].get(key) for key in ("mean", "spread", "centres")):
            raise InputError("The table's habitats are other ones than the model's. Give the scans themselves.")
        uses_patches = any(name.startswith(PATCH_COLUMNS) for name in self.columns())
        if uses_patches and len({_plain(saved) for saved in (self.dictionary, origin.dictionary) if saved}) > 1:
            raise InputError(
                "The table's patch features come from another dictionary than the model's. Give the scans themselves."
            )

    def _other_units(self, table: FeatureTable, origin: Origin) -> str | None:
        """The start of a sentence, if the table's PET is in other units. Without DICOM PET, ``suv`` changes nothing."""
        if (
            self.suv and "dicom_units" not in table.rows and origin.extraction
        ):  # Its settings are all there is to go by.
            used = {block.setting.suv for block in (origin.extraction.common, *origin.extraction.sequences.values())}
            differs = f"The table was extracted with suv = {listing(used)}, but it is {listing(self.suv)}"
            return None if used.intersection(self.suv) else differs
        extraction = self.extraction
        return suv_difference(table.rows, lambda name: [extraction.of(name).setting.suv] if extraction else self.suv)


def _plain(dictionary: bytes) -> bytes:
    """The dictionary written anew, since archives from two systems differ in their headers."""
    return dictionaries.to_bytes(dictionaries.from_bytes(dictionary))

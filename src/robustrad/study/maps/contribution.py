"""What a linear model's features add to its score, with each voxel's window in the place of the lesion."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.maps import has_map
from robustrad.model.file import Model
from robustrad.model.learners.predictors import Blend, Linear
from robustrad.model.signature.scales import scale_of
from robustrad.robustness.aggregation import bands_of
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction
from robustrad.settings.rings import is_ring
from robustrad.study.maps.feature_maps import VoxelTable
from robustrad.study.predict.new_cases import NewCases
from robustrad.study.predict.requirements import Requirements
from robustrad.tables.delta import Delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import source_of
from robustrad.tables.measurements import Measurements, belongs
from robustrad.wording import caution, detail, listing, name_key

_VALUES_AT_ONCE = 1 << 21


class MappedModel:
    """A model that can be shown as a map. Any other is refused."""

    proviso = "The model learnt from whole lesions, so its map is no prediction for a voxel."

    def __init__(self, model: Model) -> None:
        self.pipeline, self.wanted = model.pipeline, Requirements.of(model)
        self.extraction = _extraction_of(self.wanted)
        predictor = self.pipeline.decision.predictor
        if not isinstance(predictor.features if isinstance(predictor, Blend) else predictor, Linear):
            raise InputError(
                "This model is not linear, so its score is no sum of its features' contributions. "
                "Train a linear one, such as a signature with --max-features."
            )
        self.scale = scale_of(self.pipeline.decision.link)
        # The number keeps apart two classes that differ only in what a file's name cannot hold.
        classes = enumerate((re.sub(r"[^A-Za-z0-9]+", "-", name)[:40] for name in self.scale.classes or ()), 1)
        self.names = [f"contribution_{number}_{name}" for number, name in classes] or ["contribution"]
        needed, layout = self.pipeline.needed, self.wanted.layout
        # A habitat's coefficients hold for its own voxels alone, and a change is no property of one scan.
        changes = delta.later_by_part if (delta := Delta.stored(layout.delta)) else {}
        self._parts = {
            prefix: part
            for prefix, part in layout.parts.items()
            if prefix not in self.wanted.habitat_parts and part.get("timepoint") not in changes
        }
        by_part = {prefix: needed[belongs(needed, prefix)].tolist() for prefix in self._parts}
        self.columns = {
            prefix: mapped
            for prefix, names in by_part.items()
            if (mapped := {name: source for name in names if _can_be_mapped(source := source_of(name, layout))})
        }
        if not self.columns:
            raise InputError(
                "This model uses no first-order or texture feature of a lesion or ring in one scan, "
                f"only {listing(needed, 5)}. Those have no map."
            )

    def parts_like(self, known: Mapping[str, object]) -> list[str]:
        """The prefixes of the model's scans that have this sequence and region. A ring's must be named."""
        given = {name_key(role): name_key(name) for role, name in known.items()}
        return [
            prefix
            for prefix, part in self._parts.items()
            if all(
                given.get(role, "" if is_ring(name) else name_key(name)) == name_key(name)
                for role, name in part.items()
            )
        ]

    def ignores(self, known: Mapping[str, object]) -> bool:
        """Whether this is one of the model's scans, but one that gives it no feature with a map."""
        return len(parts := self.parts_like(known)) == 1 and parts[0] not in self.columns

    def of_scan(self, known: Mapping[str, object]) -> "Contribution":
        if len(parts := self.parts_like(known)) == 1 and parts[0] in self.columns:
            return Contribution(self, parts[0], known)
        described = (self.wanted.layout.parts[prefix].items() for prefix in self.columns)
        options = (" ".join(f"--known {role}={name}" for role, name in part) for part in described)
        raise InputError(f"Say which of the model's scans this is. It has maps for: {listing(options)}.")


def _extraction_of(wanted: Requirements) -> Extraction:
    if wanted.harmonized or wanted.from_rotation:
        source = "a harmonised table" if wanted.harmonized else "a rotation study"
        raise InputError(f"A model of {source} cannot be mapped. Train it on the table from 'robustrad extract'.")
    if wanted.extraction is None:
        raise InputError("This model does not know how its features were extracted. Train it again with --params.")
    return wanted.extraction


def _can_be_mapped(column: str) -> bool:
    return has_map(column) and not column.startswith(PATCH_COLUMNS)


class Contribution:
    """The model's map of one scan. ``known`` has the scan's sequence, region and site, as far as they matter."""

    def __init__(self, model: MappedModel, prefix: str, known: Mapping[str, object]) -> None:
        self._model, self._prefix, self._columns, self.names = model, prefix, model.columns[prefix], model.names
        part = model.wanted.layout.parts[prefix]
        self._known = {name: value for name, value in known.items() if name_key(name) not in part} | part
        sequence = str(self._known.get("sequence", ""))
        if model.extraction.sequences and not sequence:
            raise InputError(
                f"The model measures each of {listing(model.extraction.sequences)} in its own way. "
                "Name the scan's with --known sequence=NAME."
            )
        self.parameters, rings = model.extraction.of(sequence), model.extraction.rings.rings_of(sequence)
        self.ring = next((ring for ring in rings if part.get("region", "").endswith(ring.name)), None)
        self.features = list(dict.fromkeys(band for name in self._columns.values() for band in bands_of(name)))

    def at_site(self, acquisition: Mapping[str, str]) -> Callable[[VoxelTable], list[str]]:
        """A function that adds the contributions to a table of the features, and returns notes on them.

        ``acquisition`` has the columns from the scan's header, where the site may be.
        """
        layout = replace(self._model.wanted.layout, delta=None)
        wanted = replace(self._model.wanted, layout=layout, needed=np.array(list(self._columns)))
        case = NewCases.of(wanted, FeatureTable.of(pd.DataFrame([{**acquisition, **self._known}]))).measured
        combats, notes = self._model.pipeline.preparation.combats, []
        for prefix in {self._prefix, ""}.intersection(combats):
            if not any(site := case.sites[prefix]):
                raise InputError(
                    f"The model corrects for the site. Name it with --known {wanted.layout.batch}=NAME: "
                    f"{listing(combats[prefix].sites_)}, or another."
                )
            filled = np.zeros((1, belongs(wanted.names, prefix).sum()))
            (said,) = combats[prefix].notes_with_kinds(filled, batch=site, covariates=case.covariates)
            notes += [caution(f"In the model's ComBat: {note.text}.") for note in said]
        return partial(self._fill, case, notes)

    def _fill(self, case: Measurements, notes: Sequence[str], table: VoxelTable) -> list[str]:
        preparation, decision = self._model.pipeline.preparation, self._model.pipeline.decision
        places = pd.Index(preparation.names).get_indexer(list(self._columns))
        low, high = preparation.knots[places, 0], preparation.knots[places, -1]
        average = decision.predictor(decision.projection(np.zeros((1, len(preparation.names)))))
        outside, size = np.zeros(len(places)), max(_VALUES_AT_ONCE // len(preparation.names), 1)
        for first in range(0, table.count, size):
            voxels = slice(first, min(first + size, table.count))
            windows = case.take(np.zeros(voxels.stop - first, int))
            windows.values[:] = np.nan  # What is missing counts as average, and so adds nothing.
            for place, source in zip(places, self._columns.values(), strict=True):
                windows.values[:, place] = np.mean([table.read(band, voxels) for band in bands_of(source)], axis=0)
            outside += ((windows.values[:, places] < low) | (windows.values[:, places] > high)).sum(axis=0)
            scores = decision.predictor(decision.projection(preparation.apply(windows))) - average
            for name, values in zip(self.names, self._model.scale.slope * scores.T, strict=True):
                table.write(name, first, values)
        return [*self._about(outside > table.count / 2), *notes]

    def _about(self, mostly_outside: np.ndarray) -> list[str]:
        needed, names = self._model.pipeline.needed.tolist(), np.array(list(self._columns))
        left = [name for name in needed if name not in self._columns]
        notes = [
            f"The map adds up {len(names)} of the model's {len(needed)} features, in the units of its score."
            + (f" It leaves out {listing(left, 5)}." if left else ""),
            detail(self._model.scale.meaning),
            self._model.proviso,
        ]
        if mostly_outside.any():
            notes.append(
                caution(
                    f"In most windows, {mostly_outside.sum()} of the features lie outside the training lesions' range "
                    f"({listing(names[mostly_outside], 3)}). Compare places within the map, and do not read its level."
                )
            )
        return notes

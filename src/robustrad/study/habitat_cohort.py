"""A cohort as habitats see it: lesions with a row for each sequence, and a row of the results for each habitat."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from robustrad.errors import InputError, suggestion
from robustrad.features.habitats.centres import Habitats
from robustrad.io.cohort import Cohort
from robustrad.io.rings import with_lesion_names
from robustrad.io.row import Row
from robustrad.settings.habitats import HabitatSettings, habitat_name
from robustrad.study.held_out import part_of
from robustrad.tables.feature_table import FeatureTable
from robustrad.wording import listing, name_key

_SAME_LESION = ("region", "timepoint", "reader")


@dataclass(frozen=True)
class HabitatCohort:
    scans: Cohort
    settings: HabitatSettings
    """With the sequences spelt out."""
    lesions: list[list[int]]
    """The places of each lesion's rows, in the order of the sequences."""
    refusals: dict[int, str]
    """By their places, why rows of those sequences are part of no lesion."""

    @classmethod
    def of(cls, cohort: Cohort, settings: HabitatSettings) -> Self:
        """The cohort's lesions. Without sequences in the settings, all of the cohort's are clustered."""
        table = FeatureTable.of(cohort.table)
        sequences = [name_key(row.sequence or "") for row in cohort.rows]
        present = {name_key(name): name for name in sorted({row.sequence or "" for row in cohort.rows}, reverse=True)}
        if unknown := [name for name in settings.sequences if name_key(name) not in present]:
            named = sorted(filter(None, present.values()))
            advice = suggestion(unknown[0], named) if named else "Name each scan's in a column 'sequence'."
            raise InputError(f"The habitats need the sequence '{unknown[0]}', and no row has it. {advice}")
        wanted = list(map(name_key, settings.sequences)) or sorted(present)
        if len(wanted) > 1 and "" in wanted:
            raise InputError("Some rows name no sequence. Fill in that column, or choose sequences with --sequences.")
        settings = replace(settings, sequences=tuple(present[key] for key in wanted if key))

        groups: dict[tuple, list[int]] = defaultdict(list)
        roles = [map(name_key, table.labels(role)) for role in _SAME_LESION]
        for place, (row, sequence, *others) in enumerate(zip(cohort.rows, sequences, *roles, strict=True)):
            if sequence in wanted and not row.ring:
                groups[(place,) if len(wanted) == 1 else (row.patient, row.case, *others)].append(place)
        lesions, refusals = [], dict[int, str]()
        for group in groups.values():
            for places in _by_mask(group, cohort.rows, len(wanted)):
                found = [sequences[place] for place in places]
                if sorted(found) == sorted(wanted):
                    lesions.append([places[found.index(key)] for key in wanted])
                else:
                    refusals |= dict.fromkeys(places, _refusal(cohort.rows[places[0]], found, settings.sequences))
        return cls(cohort, settings, lesions, refusals)

    @classmethod
    def for_learnt(cls, cohort: Cohort, habitats: Habitats) -> Self:
        """The lesions of another cohort than the one that taught these habitats."""
        found = cls.of(cohort, habitats.settings)
        if len(found.settings.channels) != len(habitats.settings.channels):
            raise InputError(
                f"The habitats were learnt on one unnamed sequence, and this cohort has "
                f"{listing(found.settings.sequences)}. Keep only the rows of that one."
            )
        return found

    def require_every_sequence(self) -> None:
        if self.refusals:
            others = dict.fromkeys(self.scans.rows[place].case for place in self.refusals)
            more = f" The cases like it: {listing(others, 5)}." if len(others) > 1 else ""
            raise InputError(next(iter(self.refusals.values())) + more)

    def rows_of_lesions(self) -> list[list[Row]]:
        return [[self.scans.rows[place] for place in places] for places in self.lesions]

    @property
    def places(self) -> list[int]:
        """The rows that get habitats, in the cohort's order."""
        return sorted([*self.refusals, *(place for places in self.lesions for place in places)])

    def with_habitats(self) -> Cohort:
        """A row for each of the ``places`` and each habitat."""
        is_lesion = np.array([not row.ring for row in self.scans.rows])
        named, prefixes = with_lesion_names(part_of(self.scans, is_lesion))
        places = (is_lesion.cumsum() - 1)[self.places].repeat(count := self.settings.count)
        names = [prefixes[place] + habitat_name(row % count + 1) for row, place in enumerate(places)]
        table = named.table.iloc[places].reset_index(drop=True).assign(region=names)
        return Cohort(table, tuple(named.rows[place] for place in places), named.notes)


def _by_mask(places: list[int], rows: Sequence[Row], sequences: int) -> Iterator[list[int]]:
    """A case's rows; or, where it has several of a sequence, those of each mask."""
    apart = len(places) > sequences
    masks = [(rows[place].mask, rows[place].label) if apart else None for place in places]
    for mask in dict.fromkeys(masks):
        yield [place for place, own in zip(places, masks, strict=True) if own == mask]


def _refusal(row: Row, found: list[str], sequences: Sequence[str]) -> str:
    if lacking := [name for name in sequences if name_key(name) not in found]:
        return (
            f"The case '{row.case}' has no row of the sequence '{lacking[0]}' to go with its others, and habitats need "
            f"{' and '.join(sequences)}. Add it, tell several contours apart in a column 'case' or 'reader', "
            "or cluster fewer with --sequences."
        )
    return (
        f"The case '{row.case}' has several rows of one sequence, so habitats cannot tell which belong together. "
        "Tell them apart in a column 'case', 'timepoint' or 'reader'."
    )

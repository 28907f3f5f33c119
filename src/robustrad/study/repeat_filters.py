"""The robustness filters that a cohort's own readers and repeat scans give."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from robustrad.model.dataset import Dataset
from robustrad.robustness.repeats import BETWEEN, RepeatKind, Repeats, RepeatTest
from robustrad.settings.model import ModelSettings
from robustrad.settings.robustness import FEWEST_CASES, PerturbationSettings
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import with_all_parts
from robustrad.tables.measurements import CaseLayout
from robustrad.tables.repeats import repeats_in
from robustrad.wording import Remark

_ENOUGH_CASES = 20
_HOW_TO_MARK = {
    "readers": "Give each reader's contour a row, named in a column 'reader'.",
    "retest": "Give each scan a row with its own image, and tell them apart in a column 'reader'.",
}


def with_repeat_tests(
    dataset: Dataset,
    table: FeatureTable,
    layout: CaseLayout,
    cases: pd.MultiIndex,
    settings: ModelSettings,
    judging: PerturbationSettings,
) -> tuple[Dataset, list[str]]:
    """The dataset with a test for each kind of repeats that is asked for and present, and notes on them."""
    if not (asked := [name for name in _HOW_TO_MARK if name in settings.robustness_filters]):
        return dataset, []
    if settings.reproducible_above is not None:
        judging = replace(judging, stable_above=settings.reproducible_above)
    columns = np.flatnonzero(dataset.radiomic)
    names, served = pd.Index(dataset.measured.names[columns]), set[str]()
    parts: dict[RepeatKind, list[tuple[np.ndarray, Repeats]]] = defaultdict(list)
    for prefix, part in with_all_parts(table, layout).split(layout.parts).items():
        start = f"{prefix}__" if prefix else ""
        measured = [name for name in sorted(part.names) if start + name in names]
        found = repeats_in(part.select(measured), "reader", cases)
        chosen = {name: kind for name in asked if (kind := _serving(name, found))}
        served |= chosen.keys()
        places = names.get_indexer([start + name for name in measured])
        for kind in dict.fromkeys(chosen.values()):
            parts[kind].append((places, found[kind]))
    tests = [RepeatTest(kind, names.tolist(), found, judging) for kind, found in parts.items()]
    notes = list(map(_about, tests))
    if settings.robustness_filters != ModelSettings.robustness_filters:
        notes += [
            f"The filter '{name}' tested nothing, since fewer than {FEWEST_CASES} cases have such rows. {advice}"
            for name, advice in _HOW_TO_MARK.items()
            if name in asked and name not in served
        ]
    return replace(dataset, tests=[*dataset.tests, *((columns, test) for test in tests)]), notes


def _serving(name: str, found: dict[RepeatKind, Repeats]) -> RepeatKind | None:
    """Where no scan has two readers, ``readers`` compares the rows that the column 'reader' does tell apart."""
    kinds: tuple[RepeatKind, ...] = ("readers", "repeats", "retest") if name == "readers" else ("retest", "repeats")
    return next((kind for kind in kinds if kind in found), None)


def _about(test: RepeatTest) -> str:
    cases, failing = test.repeated_cases, np.count_nonzero(~test.passes())
    finding = (
        f"Between the {BETWEEN[test.kind]} of {cases} cases, {failing:,} of {len(test.columns):,} features miss an ICC "
        f"of {test.settings.stable_above:g}. Each fold dropped those that did so on its training patients."
    )
    if cases >= _ENOUGH_CASES:
        return Remark(finding, "finding")
    return f"{finding} So few cases give uncertain ICCs, and a fold with under {FEWEST_CASES} drops none."

"""Gathers a study's methods: how its table was made, and what each step then did."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace

import pandas as pd

import robustrad
from robustrad.report.blocks import Block, Caution, Section
from robustrad.report.methods.declared import CHECKLISTS, METHODS, further, values
from robustrad.report.methods.extraction import corrections, extraction_methods
from robustrad.report.methods.steps import step_methods
from robustrad.settings.catalogue import PATCH_COLUMNS, split_name
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.extraction import Extraction
from robustrad.settings.parsing import parse
from robustrad.settings.rings import RingSettings
from robustrad.settings.schema import describe
from robustrad.settings.study import StepSettings
from robustrad.study.context import Study
from robustrad.study.results import Results
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.origin import HARMONIZED, recorded_features
from robustrad.tables.pet_units import pet_units

_MOST_LABELS = 6
_STEPS = describe(StepSettings)
_IN_FOLDS = "For the model, this was learnt afresh from the training patients of each outer fold."
_UNRECORDED = (
    "For the authors: nothing records how this table's features were extracted. State the software, resampling, "
    "grey levels and filters."
)


def with_methods(results: Results, study: Study, ran: Mapping[str, object]) -> Results:
    """The results with one section of methods. ``ran`` has what each step recorded as its settings, by its name."""
    blocks = [
        *_paragraphs(study, results, ran),
        *(block for section in results.sections if section.title == METHODS for block in section.blocks),
        f"Every other setting had its default in RobustRadiomics {robustrad.__version__}.",
    ]
    sections = [section for section in results.sections if section.title != METHODS] + [Section(METHODS, blocks)]
    return replace(results, sections=sorted(sections, key=lambda section: section.title == CHECKLISTS))


def _paragraphs(study: Study, results: Results, ran: Mapping[str, object]) -> Iterator[Block]:
    if (table := study.table) is not None:
        rows, columns, record, extraction = table.rows, table.names, table.origin.settings, table.origin.extraction
    else:
        rows, record, extraction = results.table, results.settings, study.extraction
        columns = recorded_features(rows)
    if extraction:
        yield from filter(None, [" ".join(_measuring(study, extraction, rows, columns, record))])
    else:
        yield Caution(_UNRECORDED)
    changes = results.settings.get("delta")
    if changes:
        baseline, *later = changes["timepoints"]
        yield f"Each feature's {changes['delta']} change from the time point {baseline} to {values(later)} was added."
    told = (RingSettings, DeltaSettings) if changes else (RingSettings,)
    yield from further(study.settings, ["title", "steps", "seed", *(one.name for kind in told for one in fields(kind))])
    if HARMONIZED in study.cohort.table:
        yield "The table had been harmonised by ComBat beforehand."
    for step in _STEPS:
        earlier = table is not None and step.key in record and _made(step.key, table)
        written = ran.get(step.key) or (record[step.key] if earlier else None)
        if written and step.key != "model":  # Its methods depend on what it found, so it writes them itself.
            if isinstance(written, Mapping):
                keys = {option.key for option in step.section}
                written = parse(type(step.default), {key: written[key] for key in keys & written.keys()})
            seed = study.settings.seed if step.key in ran else record.get("seed", 0)
            sentences = step_methods(step.title, written, judged=step.key in ran)
            in_folds = [_IN_FOLDS] * ("model" in ran and step.key in study.settings.learning_steps)
            yield " ".join([*sentences, *in_folds, f"The random seed was {seed}."])


def _made(step: str, table: FeatureTable) -> bool:
    """Whether a step in a table's record made that table. A study's tables share one record of all its steps."""
    made = {
        "perturbation": table.copied_by == "variant",
        "rotation": table.copied_by == "angle",
        "patches": any(name.startswith(PATCH_COLUMNS) for name in table.names),
        "habitats": table.has_habitats,
        "harmonization": False,
        "clustering": False,
    }
    return made.get(step, "steps" not in table.origin.settings)


def _measuring(
    study: Study, extraction: Extraction, rows: pd.DataFrame, columns: list[str], record: Mapping[str, object]
) -> Iterator[str]:
    has_pet, engine = bool(len(pet_units(rows))), str(record.get("engine", "robustrad"))
    if usual := [name for name in columns if split_name(name) and not name.startswith(PATCH_COLUMNS)]:
        release = f"RobustRadiomics {study.table.origin.release if study.table else robustrad.__version__}".strip()
        software = release if engine == "robustrad" else engine.replace("pyradiomics", "PyRadiomics")
        sequences = rows["sequence"].astype("str").fillna("").unique().tolist() if "sequence" in rows else []
        yield from extraction_methods(extraction, usual, sequences, has_pet, software)
    else:
        yield from corrections(extraction.common.setting, has_pet)
    if study.settings.label is None and not study.settings.labels:
        yield from _labels(rows)


def _labels(rows: pd.DataFrame) -> Iterator[str]:
    """The regions that were measured, unless a label is one patient's own and so may name that patient."""
    if "label" in rows and "patient" in rows:
        patients = rows.groupby("label")["patient"].nunique()
        if 0 < len(patients) <= _MOST_LABELS and patients.min() > 1:
            yield f"The masks' regions with the label {values(patients.index.tolist(), 'or')} were measured."

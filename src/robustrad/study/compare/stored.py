"""A model's result folder, read back as the sets of cases that it was tested on."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.covariates import as_labels
from robustrad.io.files import read_mapping
from robustrad.io.tables import columns
from robustrad.io.tables.files import read_table
from robustrad.model.dataset import site_numbers_of
from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.continuous import Continuous
from robustrad.model.outcomes.protocol import Outcome, Predictions
from robustrad.model.outcomes.survival import Survival
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import Document, FilePath
from robustrad.study.result_columns import KNOWN_SITE, PATIENT_GROUP, SITES, external_table_name
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.outcome_columns import other_outcomes
from robustrad.tables.sites import batch_column
from robustrad.wording import name_key

VALIDATION = "validation"
# The columns that the leading metric reads. For classes they are the probabilities.
_OUTPUTS = {"survival": ["risk"], "continuous": ["prediction", "training_mean"]}


@dataclass(frozen=True)
class StoredTest:
    """One table of predictions. Whatever has an entry for each case is in the order of ``cases``."""

    name: str
    external: bool
    table: FeatureTable
    settings: ModelSettings

    @property
    def cases(self) -> pd.MultiIndex:
        return self.table.cases.unique().sort_values()

    @property
    def splits(self) -> np.ndarray:
        """A number for each row's repeat and fold."""
        rows = self.table.rows
        return np.zeros(len(rows), int) if self.external else rows.groupby(["repeat", "fold"]).ngroup().to_numpy()

    @property
    def folds(self) -> Counter[frozenset[tuple[str, str]]]:
        splits = self.splits
        return Counter(frozenset(self.table.cases[splits == split]) for split in np.unique(splits))

    @property
    def groups(self) -> np.ndarray:
        """For each case, a number that it shares with those of its patient, or of the same scan."""
        if PATIENT_GROUP in self.table.rows:
            return pd.factorize(self.table.case_values(PATIENT_GROUP, self.cases))[0]
        return pd.factorize(self.cases.get_level_values(0))[0]

    @property
    def sites(self) -> np.ndarray:
        """For each case, a number that it shares with those that it was compared with."""
        rows = self.table.rows
        if self.external:
            return pd.factorize(as_labels(self.table.case_values(KNOWN_SITE, self.cases)))[0]
        column = SITES if SITES in rows.loc[:, "fold":] else batch_column(rows, self.settings)
        column = None if column and name_key(column) == name_key(self.settings.outcome) else column
        return site_numbers_of(as_labels(self.table.case_values(column, self.cases)), self.groups)

    def truth(self, outcome: Outcome) -> np.ndarray:
        cells = other_outcomes(self.table, self.settings, outcome.names if outcome.kind == "classes" else ())
        if cells.isna().any(axis=None):
            raise InputError(f"Some cases of '{self.name}' have no outcome. Restore the table, or train again.")
        return outcome.of_other_cases(cells.reindex(self.cases)).truth

    def predictions(self, outcome: Outcome, sites: np.ndarray) -> Predictions:
        wanted = _OUTPUTS.get(outcome.kind) or [f"probability_{name}" for name in outcome.names]
        spelling = {name_key(name): name for name in self.table.rows}
        names = [spelling.get(name_key(name)) for name in wanted]
        outputs = self.table.rows.reindex(columns=names).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if not np.isfinite(outputs).all():
            raise InputError("Some predictions are missing or are not numbers. Restore the table, or train again.")
        case, splits = self.cases.get_indexer(self.table.cases), self.splits
        found = Predictions(case, splits, self.truth(outcome)[case], outputs, np.zeros_like(case), sites[case])
        return found.take(np.lexsort((case, splits)))


@dataclass(frozen=True)
class StoredResult:
    outcome: Outcome
    """Says how the outcome is coded. It has no cases."""
    tests: list[StoredTest]
    """The validation, then the external cohorts."""
    files: list[Path]
    seed: int


def read_result(folder: FilePath) -> StoredResult:
    files = [Path(folder, name) for name in ("settings.json", "metrics.json", "predictions.csv")]
    if absent := [file.name for file in files if not file.is_file()]:
        raise InputError(f"'{folder}' has no {absent[0]}. Give a folder that 'robustrad train' or 'run' wrote.")
    record, metrics = read_mapping(files[0]).get("settings", {}), read_mapping(files[1])
    if "model" not in record or "model" not in metrics:
        raise InputError(f"The last run into '{folder}' made no model. Train again, into a folder of its own.")
    settings, cohorts = parse(ModelSettings, record["model"]), list(metrics.get("external_cohorts", ()))
    files += [Path(folder, f"{external_table_name(number, len(cohorts))}.csv") for number in range(len(cohorts))]
    tests = [
        StoredTest(name, number > 0, _read_predictions(file, number > 0), settings)
        for number, (name, file) in enumerate(zip([VALIDATION, *cohorts], files[2:], strict=True))
    ]
    return StoredResult(_outcome(settings, metrics), tests, files, record.get("seed", 0))


def _outcome(settings: ModelSettings, metrics: Document) -> Outcome:
    if settings.kind == "survival":
        return Survival(np.empty((0, 2)), ())
    if settings.kind == "continuous":
        return Continuous(np.empty(0))
    return Classes(tuple(metrics["classes"]), np.empty(0, int))


def _read_predictions(file: Path, external: bool) -> FeatureTable:
    """The table, with its cases named so that neither a letter's case nor the order of the rows matters."""
    rows = read_table(file)
    if not external and not {"repeat", "fold"} <= set(rows):
        raise InputError(f"'{file}' has no repeats and folds, so training did not write it. Train again.")
    rows = columns.load_table(rows)[0]
    scans = rows.filter(["image", "mask", "label"]).astype(str).agg("\n".join, axis=1) if "mask" in rows else None
    if columns.patient_source(rows) is None and scans is None:
        raise InputError(
            f"Nothing in '{file}' names the cases, so they cannot be paired. Add a column 'patient' to the feature "
            "tables, and train again."
        )
    patients = columns.patients(rows, rows.get("image"))
    names = [patients, columns.cases(rows, patients if scans is None else scans)]
    cases = pd.MultiIndex.from_arrays([level.map(name_key) for level in names], names=[None, None])
    if pd.MultiIndex.from_arrays([*names, np.zeros(len(rows)) if external else rows["repeat"]]).has_duplicates:
        raise InputError(
            f"Several cases in '{file}' have the same name, so they cannot be paired. Tell them apart in a column "
            "'case' of the feature tables, and train again."
        )
    return FeatureTable(rows, np.empty((len(rows), 0)), [], cases)

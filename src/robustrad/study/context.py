"""A study, a step of it, and what the steps share while it runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from robustrad.features.rings import CUT
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import Case
from robustrad.io.parameters import read_extraction
from robustrad.io.rings import require_ring_sequences, with_lesion_names, with_rings
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.io.tables.columns import find_column
from robustrad.jobs.extractors import EngineExtractors, Extractors
from robustrad.jobs.measuring import Measurement
from robustrad.report.steps.features import cases_section
from robustrad.report.steps.rings import rings_section, rings_summary
from robustrad.report.steps.timepoints import delta_section, delta_summary
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction, Parameters
from robustrad.settings.model import ColumnSettings
from robustrad.settings.parsing import parse
from robustrad.settings.rings import RingSettings, is_ring
from robustrad.settings.schema import describe, leaves
from robustrad.settings.sources import AUTO, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.advice import advise
from robustrad.study.causes import by_cause
from robustrad.study.default_width import check_default_width
from robustrad.study.gallery import Gallery
from robustrad.study.measure import cohort_files, measure_cohort
from robustrad.study.results import Results
from robustrad.tables.delta import Delta, chosen_delta, read_delta, visit_counts, with_change_columns, with_delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.origin import Origin
from robustrad.tables.pet_units import cautions_on_units
from robustrad.wording import Doubt, caution, detail

Addition = Callable[[str, FeatureTable], FeatureTable]
"""Adds learnt features to the table of the step with this name."""
S_contra = TypeVar("S_contra", contravariant=True)


@dataclass(frozen=True)
class Study:
    """What a study file or a command asks for."""

    settings: StudySettings
    cohort: Cohort
    """A study that starts from a feature table has that table's other columns here, and no scans."""
    inputs: Sequence[object]
    """What it was read from. No file among them may be overwritten."""
    extraction: Extraction = Extraction(Parameters())  # noqa: RUF009
    table: FeatureTable | None = None
    preset: str | None = None
    """Set for a whole study, and None for the command of one step."""
    params: Mapping[str, object] = field(default_factory=dict)
    """The parameter file's content, without the defaults."""
    reasons: Sequence[str] = ()
    """Why the extraction settings were chosen, if the user gave none."""
    at_hand: Mapping[Row, Case] = field(default_factory=dict)
    """A lone case that was read to check the settings, so that it need not be read again."""

    @classmethod
    def of_scans(
        cls,
        cohort: Cohort,
        params: Params,
        settings: StudySettings,
        *inputs: object,
        check_width: bool = True,
        first_bin: bool = True,
    ) -> Self:
        """A command's study. ``check_width`` refuses a default bin width that does not suit; see also ``advise``."""
        advice = advise(cohort, first_bin=first_bin) if params == AUTO else None
        extraction = read_extraction(advice.params if advice else params)
        at_hand: dict[Row, Case] = {}

        def read(row: Row) -> Case:
            case = read_row(row, extraction=extraction)
            return at_hand.setdefault(row, case) if len(cohort.rows) == 1 else case

        if params is None and check_width:
            cautions = check_default_width(cohort.rows, read, extraction.common.setting)
            cohort = replace(cohort, notes=(*cohort.notes, *cautions))
        inputs = (params, *inputs, *cohort_files(cohort))
        return cls(
            settings, cohort, inputs, extraction, reasons=advice.reasons if advice else (), at_hand=at_hand
        ).with_rings()

    def with_rings(self) -> Self:
        """The study with a row for each ring. The rings join the extraction, which tables and models record."""
        rings = parse(RingSettings, self.settings.ring_mapping()) if self.settings.rings else self.extraction.rings
        require_ring_sequences(self.cohort, rings)
        cohort = with_lesion_names(self.cohort)[0] if "habitats" in self.settings.steps else self.cohort
        return replace(self, cohort=with_rings(cohort, rings), extraction=replace(self.extraction, rings=rings))

    @classmethod
    def of_table(
        cls, source: TableSource, settings: StudySettings, clinical: TableSource | None = None, predicts: bool = False
    ) -> Self:
        """No column that the settings name is taken for a feature. Only a study that ``predicts`` needs an outcome."""
        named = [settings.clustering.control_column, settings.model.test_column]
        for option in leaves(describe(settings)):
            if option.kind == "column" and option.key != "model.patient_column":
                named += option.default if option.many else [option.default or ""]
        needs_outcome = predicts and settings.model.kind != "survival"
        named = [name for name in named if needs_outcome or name != ColumnSettings.outcome]
        table = read_delta(FeatureTable.read(source, settings.model, named, clinical), settings)
        return cls(
            settings, Cohort(table.rows, (), ()), [source, clinical, *(settings.model.external or ())], table=table
        )

    @cached_property
    def delta(self) -> Delta | None:
        """The change between time points that joins the features of a study of scans."""
        return chosen_delta(FeatureTable.of(self.cohort.table), self.settings) if self.table is None else None

    def require_site_columns(self) -> None:
        """Refuse a site or a covariate that the cohort lacks. Columns from the scans' headers come only later."""
        combat = self.settings.harmonization
        for name in (self.settings.model.batch, *combat.covariates, *combat.categorical):
            if name and not name.casefold().startswith("dicom_"):
                find_column(self.cohort.table, name)


def ring_counts(rows: pd.DataFrame) -> pd.DataFrame:
    """For each ring among these rows, how many there are, and how many failed or are cut."""
    facts = {"rows": 1, "not measured": rows["status"] == "failed"}
    facts["cut by the image's edge"] = rows["note"].str.contains(CUT, regex=False)
    return pd.DataFrame(facts).groupby(rows["region"].rename("ring"), sort=False).sum().reset_index()


@dataclass
class Context:
    study: Study
    workers: Workers
    cache: Path | None
    tables: dict[str, FeatureTable] = field(default_factory=dict)
    """The feature tables so far, by the step that made each. One that the user gave is under ``features``."""
    gallery: Gallery = field(default_factory=Gallery)

    @property
    def settings(self) -> StudySettings:
        return self.study.settings

    @property
    def whole_study(self) -> bool:
        """False in the command of one step."""
        return self.study.preset is not None

    @cached_property
    def extractors(self) -> Extractors:
        return EngineExtractors(self.study.extraction, self.study.cohort.rows)

    def measure(self, measurement: Measurement) -> FeatureTable:
        extraction, delta = self.study.extraction, self.study.delta
        gallery = self.gallery if self.settings.pictures and (self.whole_study or measurement.drawings) else None
        table = measure_cohort(
            self.study.cohort, measurement, self.workers, extraction, self.cache, self.study.at_hand, gallery
        )
        step = {"variant": "perturbation", "angle": "rotation"}.get(table.copied_by or "")
        judging = {step: asdict(getattr(self.settings, step))} if step else {}
        return with_delta(replace(table, origin=Origin(judging | {"extraction": extraction.as_mapping()})), delta)

    def contact_sheet(self) -> Results:
        """That of the scans which the steps so far have measured, if they drew any."""
        if not self.gallery.found:
            return Results()
        return self.gallery.contact_sheet(self.study.cohort, next(iter(self.tables.values())).originals().rows)

    def _about_rings(self, rows: pd.DataFrame) -> Results:
        if not self.study.extraction.rings.rings:
            return Results()
        counts = ring_counts(rows[rows["region"].map(is_ring)])
        return Results(sections=[rings_section(counts)], summary=rings_summary(counts))

    def about_changes(self, table: FeatureTable) -> Results:
        """How many cases have a change between time points, if the table is to have any."""
        if (delta := Delta.of(table)) is None:
            return Results()
        found = delta.kind, delta.timepoints[0], visit_counts(table, delta)
        section = delta_section(*found, survival=self.settings.model.kind == "survival")
        return Results(sections=[section], settings={"delta": delta.as_mapping()}, summary=delta_summary(*found))

    def results_of(self, table: FeatureTable, name: str = "features") -> Results:
        """A measured table as results. A case has failed when its unchanged copy has.

        The first table is called ``features``, and comes with an account of its rows. Later ones go by ``name``.
        """
        rows = table.originals().rows.reset_index(drop=True)
        failed, frame = rows["status"] == "failed", with_change_columns(table).frame()
        if (first := self.tables.get("features", table)) is not table:
            more = rows[failed & first.originals().measured]
            return Results({name: frame}, failed=len(more), summary=by_cause(more, f"failed in {name}.csv"))
        about_units = (caution(text, Doubt.BIASED) for text in cautions_on_units(rows))
        notes = [*self.study.cohort.notes, *about_units, *(() if self.whole_study else self.study.reasons)]
        counts = ", ".join(f"{count:,} {status}" for status, count in rows["status"].value_counts().items())
        sentence = f"{len(table.names):,} features for {len(rows):,} {'row' if len(rows) == 1 else 'rows'}: {counts}."
        causes = by_cause(rows[failed], "failed") + by_cause(rows[rows["status"] == "partial"], "lacked some values")
        results = Results(
            {"features": frame},
            sections=[cases_section(rows, sentence, notes)],
            failed=int(failed.sum()),
            summary=[
                *map(detail, notes),
                detail(sentence) if self.settings.steps and self.whole_study else sentence,
                *causes,
            ],
        )
        return Results.combine([results, self._about_rings(rows), self.about_changes(table)])


class Step(Protocol[S_contra]):
    """One part of a study. A command is a study of one step."""

    name: str
    """That of its file in ``steps``, and of its section of the settings."""
    title: str
    writes: tuple[str, ...]
    """The files of its command, which are checked against the inputs before any work."""
    needs: tuple[str, ...] = ()
    """The steps whose tables it reads. They run first, unless the user gave the table."""
    leads_report: bool = False

    def check(self, study: Study, settings: S_contra) -> None:
        """Refuse, before any case is measured, what would stop this step later."""
        return

    def run(self, context: Context, settings: S_contra) -> Results: ...

    def in_folds(self, context: Context, teachers: Sequence[np.ndarray]) -> Iterable[Addition]:
        """For one of the ``learning_steps``: its features as learnt from each choice of the cohort's rows."""
        return ()

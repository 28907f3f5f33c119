"""Fit ComBat to a table and say whether it helped, or apply a saved fit to new patients."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any, get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.covariates import complete_rows
from robustrad.harmonization.diagnostics import SiteStudy, site_signal
from robustrad.io.tables.columns import classes, find_column, patients
from robustrad.randomness import generator
from robustrad.report.steps.harmonization import fitted_section, fitted_summary, site_cautions
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings, NewSites
from robustrad.settings.model import ColumnSettings, ModelSettings
from robustrad.settings.parsing import parse, take
from robustrad.settings.sources import Document, FilePath, OutputPath, TableSource
from robustrad.settings.study import StudySettings
from robustrad.stats.association import associate
from robustrad.study.combat_fit import FIT_FILE, apply_saved_fit, harmonised_frame, stored_fits
from robustrad.study.context import Context, Step, Study
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.sites import SiteTable, batch_column, block_parts, cases_at_sites
from robustrad.wording import Remark, detail, listing

_NOT_FOR_TRAINING = (
    "To build a model, give 'train' the table as it was: it fits ComBat within each fold, "
    "whereas these values have seen every patient."
)


def harmonize(
    table: TableSource,
    output: OutputPath = None,
    *,
    plot: str | None = None,
    apply: FilePath | Document | None = None,
    new_sites: NewSites = "leave",
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, ColumnSettings, HarmonizationSettings],
) -> Results:
    """Remove differences between sites with ComBat, or apply a saved fit to new patients.

    Args:
        table, output: The feature table, and the folder to write to.
        plot: The feature to show by site, before and after. Default: the one that differs most.
        apply: The combat.json of an earlier result. With it, nothing is fitted.
        new_sites: With a saved fit: leave a site that it lacks as it is, adapt it from its own cases, or refuse.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: ``batch``, ``outcome``, ``ignore``, and those of ``HarmonizationSettings``.

    Example:
        >>> robustrad.harmonize("features.csv", "results", batch="scanner", covariates=["age"]).table
    """
    columns, combat = parse(ModelSettings, take(ColumnSettings, settings)), parse(HarmonizationSettings, settings)
    if new_sites not in get_args(NewSites):
        raise InputError(f"New sites cannot be treated as '{new_sites}'. {suggestion(new_sites, get_args(NewSites))}")
    if apply is None:
        study = Study.of_table(table, StudySettings(seed=seed, model=columns, harmonization=combat))
        return run_alone(Harmonization(plot), study, output, Workers(jobs, scheduler))
    if combat != HarmonizationSettings():
        raise InputError(f"A saved fit brings its own settings. Leave out {listing(settings)}, or fit anew.")
    out = FolderOutput(output, [table, apply], STEP.title, STEP.writes)
    return out.write(apply_saved_fit(table, apply, columns.batch, new_sites))


@dataclass
class Harmonization(Step[HarmonizationSettings]):
    """Each sequence and region gets a fit of its own, on its original cases; all rows are then harmonised."""

    plot: str | None = None
    name, title, writes = "harmonization", "Harmonisation", ("features.csv", FIT_FILE)
    needs = ("features",)

    def check(self, study: Study, settings: HarmonizationSettings) -> None:
        study.require_site_columns()

    def run(self, context: Context, settings: HarmonizationSettings) -> Results:
        table, columns, seed = context.tables["features"], context.settings.model, context.settings.seed
        batch = batch_column(table.rows, columns)
        if context.whole_study and not (batch and classes(table.rows, batch).nunique() > 1):
            return Results()
        sites = SiteTable.of(table, columns, settings)
        table, batch = sites.table, sites.require_batch()
        if (plot := self.plot) and (plot := find_column(table.frame(), plot)) not in table.names:
            raise InputError(f"The column '{plot}' is not a feature, so it cannot be plotted by site. Name a feature.")
        cases = {name: cases_at_sites(block, batch) for name, block in table.split(block_parts(table)).items()}
        if not (blocks := {name: block for name, block in cases.items() if len(block)}):
            raise InputError("No row of the table has feature values. Its 'note' column may say why.")
        workers = context.workers if len(blocks) > 1 else Workers(jobs=1)
        finished = workers.map_or_raise(partial(_fit_and_study, sites, plot, seed), blocks.values(), "Harmonising")
        fits = {name: fit for name, (fit, _) in zip(blocks, finished, strict=True)}
        studies = {name: study for name, (_, study) in zip(blocks, finished, strict=True)}
        result, flags = harmonised_frame(table, fits, batch, table.rows)
        cautions = site_cautions(studies, sites.settings)
        summary = [*fitted_summary(studies), *(Remark(text, "caution") for text in cautions), detail(_NOT_FOR_TRAINING)]
        if context.whole_study and "model" in context.settings.steps:
            # The cautions stay in their section, where they cannot be taken for the model's.
            summary = [detail(f"In the whole table, which the model does not use: {summary[0]}")]
        return Results(
            tables={
                "harmonized_features" if context.whole_study else "features": result,
                "site_tests": _stacked({name: _site_tests(study, table.names) for name, study in studies.items()}),
                "components": _stacked({name: _components(study) for name, study in studies.items()}),
            },
            metrics={self.name: {"blocks": [_metrics(*item) for item in studies.items()], "cautions": cautions}},
            sections=[fitted_section(studies, table.names, batch, sites.settings, cautions, flags, list(table.notes))],
            files={FIT_FILE: stored_fits(fits, batch)},
            settings={self.name: asdict(sites.settings) | {"batch": batch, "seed": seed}},
            summary=summary,
        )


STEP = Harmonization()


def _fit_and_study(table: SiteTable, plot: str | None, seed: int, cases: FeatureTable) -> tuple[ComBat, SiteStudy]:
    combat, sites, outcomes = table.fit(cases), cases.labels(table.batch), cases.labels(table.outcome)
    covariates = cases.rows[list(table.settings.covariates)]
    harmonised = combat.transform(cases.features(), batch=sites, covariates=covariates).to_numpy()
    before, after = site_signal(cases.values, harmonised, sites, cases.patients, covariates, combat, seed)
    shown = cases.names.index(plot) if plot else int(np.argmin(np.nan_to_num(before.p, nan=2)))
    return combat, SiteStudy(
        patients=patients(cases.rows).to_numpy(),
        sites=sites,
        outcomes=outcomes,
        confounding=associate(
            sites, outcomes, cases.patients, ClusterSettings.permutations, generator(seed, "outcome")
        ),
        incomplete=int(np.count_nonzero(~complete_rows(covariates))),
        reference=combat.reference,
        unchanged_features=combat.unchanged_features_,
        before=before,
        after=after,
        shown_feature=cases.names[shown],
        shown_values=np.array([cases.values[:, shown], harmonised[:, shown]]),
    )


def _site_tests(study: SiteStudy, features: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"feature": features, "p_before": study.before.p, "p_after": study.after.p})


def _components(study: SiteStudy) -> pd.DataFrame:
    table = pd.DataFrame({"patient": study.patients, "site": study.sites})
    table[["pc1_before", "pc2_before", "pc1_after", "pc2_after"]] = np.hstack([study.before.scores, study.after.scores])
    return table.sort_values("patient", kind="stable")


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The blocks' tables as one, with a column for the block if it has a name."""
    return pd.concat(tables, names=["block"]).reset_index("block", drop=not any(tables)).reset_index(drop=True)


def _metrics(name: str, study: SiteStudy) -> dict[str, object]:
    signals = {"before": study.before, "after": study.after}
    return {
        "block": name,
        "sites": study.site_sizes.to_dict(),
        "share_differing": {when: signal.share_differing for when, signal in signals.items()},
        "site_auc": {when: signal.auc for when, signal in signals.items()},
        "site_against_outcome": study.confounding and asdict(study.confounding),
        "unchanged_features": study.unchanged_features,
    }

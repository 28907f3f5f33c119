"""Cluster the cases' departures from controls, and test what the clusters go with."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.covariates import as_labels
from robustrad.harmonization.profiles import Clustering, cluster_profiles
from robustrad.io.tables.columns import classes, find_column
from robustrad.io.tables.roles import role_of
from robustrad.model.outcomes.classes import ordered_classes
from robustrad.randomness import generator
from robustrad.report.privacy import anonymous_note
from robustrad.report.steps.clustering import clustering_section, clustering_summary
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings
from robustrad.settings.model import ColumnSettings, ModelSettings
from robustrad.settings.parsing import parse, take
from robustrad.settings.schema import split_pair
from robustrad.settings.sources import OutputPath, TableSource
from robustrad.settings.study import StudySettings
from robustrad.stats.association import associate, holm
from robustrad.study.context import Context, Step, Study
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.delta import Delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.sites import SiteTable, block_parts, cases_at_sites, harmonised
from robustrad.tables.timepoints import with_visits
from robustrad.wording import caution, name_key, number_of

WHOLE = "all"
_CELLS_WORTH_A_PROCESS = 1_000_000


def cluster(
    table: TableSource,
    output: OutputPath = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, ColumnSettings, ClusterSettings, HarmonizationSettings],
) -> Results:
    """Cluster cases by how they depart from controls, and test the clusters against site and outcome.

    If the table has sites, both the raw features and those after ComBat are clustered.

    Args:
        table, output: The feature table, and the folder to write to.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: ``batch``, ``outcome``, ``ignore``, and those of ``ClusterSettings`` and ``HarmonizationSettings``.

    Example:
        >>> robustrad.cluster("features.csv", "results", controls="outcome=healthy").table
    """
    columns = parse(ModelSettings, take(ColumnSettings, settings))
    combat = parse(HarmonizationSettings, take(HarmonizationSettings, settings))
    chosen = StudySettings(seed=seed, model=columns, harmonization=combat, clustering=parse(ClusterSettings, settings))
    return run_alone(STEP, Study.of_table(table, chosen), output, Workers(jobs, scheduler))


class ProfileClustering(Step[ClusterSettings]):
    name, title, writes = "clustering", "Profile clustering", ("clusters.csv", "metrics.json")
    needs = ("features",)

    def check(self, study: Study, settings: ClusterSettings) -> None:
        study.require_site_columns()
        find_column(study.cohort.table, _with_controls(study, settings).control_column)

    def run(self, context: Context, settings: ClusterSettings) -> Results:
        named, seed = settings.controls, context.settings.seed
        settings = _with_controls(context.study, settings)
        chosen = f"The controls are the cases with {settings.controls}. --clustering-controls names others."
        table = context.tables["features"].without_features([*settings.against, "scanner"])
        if delta := Delta.of(table):
            table = with_visits(table, delta.timepoints)
        column, value = (
            find_column(table.rows, settings.control_column),
            split_pair(str(settings.controls))[1],
        )
        against = [find_column(table.rows, name) for name in settings.against]
        scanners = [name for name in table.rows if name_key(name) == "scanner"]
        labels = [column, *(against or scanners)]
        sites = SiteTable.of(table, context.settings.model, context.settings.harmonization, labels)
        table, notes = sites.table, list(sites.table.notes)
        against = list(dict.fromkeys(against or filter(None, [sites.batch, *scanners, sites.outcome or column])))
        known = {name_key(label): label for label in table.rows[column].dropna().unique()}
        if not (control := known.get(name_key(value))):
            raise InputError(f"No row has '{value}' in the column '{column}'. {suggestion(value, known.values())}")

        forms = {"raw": table}
        if sites.batch and table.rows[sites.batch].nunique() > 1:
            forms["combat"], flags = _harmonised_blindly(sites, column)
            notes += [f"ComBat, {number_of(count, 'row')}: {flag}." for flag, count in flags.head(5).items()]
        work = [(scope, form, forms[form].take(rows)) for scope, rows in _scopes(table) for form in forms]
        cluster_one = partial(_cluster, (column, control), against, [sites.batch, *scanners], settings, seed)
        is_long = len(work) > 2 or (len(work) == 2 and table.values.size >= _CELLS_WORTH_A_PROCESS)
        finished = (context.workers if is_long else Workers(jobs=1)).map(cluster_one, work, "Clustering")
        clusterings = []
        for (scope, form, _), result in zip(work, finished, strict=True):
            if not isinstance(result, Failure):
                clusterings.append(result)
            elif scope == WHOLE:
                raise result.as_error()
            elif form == "raw":
                notes.append(f"The {scope} could not be clustered alone. {anonymous_note(result.reason)}")

        tests = _tests(clusterings)
        return Results(
            tables={"clusters": _assignments(table, clusterings, against, column, control), "cluster_tests": tests},
            metrics={self.name: [_metrics(clustering, tests) for clustering in clusterings]},
            sections=[clustering_section(clusterings, tests, settings, notes)],
            settings={
                self.name: asdict(settings) | {"against": against, "seed": seed},
                "harmonization": sites.settings,
            },
            summary=clustering_summary(clusterings, tests) + ([] if named else [caution(chosen)]),
        )


STEP = ProfileClustering()


def _with_controls(study: Study, settings: ClusterSettings) -> ClusterSettings:
    """Check the controls. Unless a whole study names them, they are the negative one of two classes."""
    model = study.settings.model
    if not settings.controls and study.preset and model.kind == "classes":
        names = ordered_classes(classes(study.cohort.table, model.outcome), model.positive, model.names_of_classes)
        if len(names) != 2:
            raise InputError("Clustering needs its controls. Name them, as in --clustering-controls outcome=healthy.")
        return replace(settings, controls=f"{model.outcome}={names[0]}")
    if not all(split_pair(settings.controls or "")):
        raise InputError("Say which cases are the controls as COLUMN=VALUE, such as --controls outcome=healthy.")
    return settings


def _harmonised_blindly(sites: SiteTable, control_column: str) -> tuple[FeatureTable, pd.Series]:
    """Harmonise without the outcome or the controls' column, which would plant the very clusters that are sought."""
    blind = tuple(name for name in sites.settings.covariates if name not in (sites.outcome, control_column))
    sites, table, batch = (
        replace(sites, settings=replace(sites.settings, covariates=blind)),
        sites.table,
        str(sites.batch),
    )
    cases = {name: cases_at_sites(block, batch) for name, block in table.split(block_parts(table)).items()}
    values, notes = harmonised(table, {name: sites.fit(block) for name, block in cases.items() if len(block)}, batch)
    flags = pd.Series(["; ".join(note.text for note in row) for row in notes if row])
    return replace(table, values=values), flags.value_counts()


def _scopes(table: FeatureTable) -> Iterator[tuple[str, np.ndarray]]:
    """The name and rows of everything together, then of each sequence and each region alone."""
    yield WHOLE, np.arange(len(table))
    for role in ("sequence", "region"):
        if len(names := np.setdiff1d(table.labels(role), [""])) > 1:
            yield from ((f"{role} {name}", np.flatnonzero(table.labels(role) == name)) for name in names)


def _cluster(
    control: tuple[str, str],
    against: list[str],
    technical: list[str | None],
    settings: ClusterSettings,
    seed: int,
    work: tuple[str, str, FeatureTable],
) -> Clustering:
    scope, form, table = work
    parts, table = block_parts(table, table.varying_in_cases(["timepoint"])), table.originals()
    table = table.take(table.measured)
    table.require_readers(parts)
    cases = table.by_case(parts).in_order_of_values()
    blocks = {name: block.by_case(cases=cases.cases).rows for name, block in table.select([]).split(parts).items()}

    def by_block(column: str) -> pd.DataFrame:
        return pd.DataFrame({name: rows[column].to_numpy() for name, rows in blocks.items()})

    labels: dict[str, np.ndarray] = {}
    for name in against:
        if by_block(name).nunique(axis=1).max() > 1:  # Such as the makers of a patient's MR and PET scanners.
            labels |= {f"{name} ({block})": as_labels(column) for block, column in by_block(name).items()}
        else:
            labels[name] = cases.labels(name)
    controls = by_block(control[0]).eq(control[1]).any(axis=1).to_numpy()
    profiles = cluster_profiles(cases.values, controls, cases.patients, settings, generator(seed, "clusters", scope))
    associations = {
        name: associate(
            as_labels(profiles.labels), column, cases.patients, settings.permutations, generator(seed, "shuffles", name)
        )
        for name, column in labels.items()
    }
    return Clustering(
        scope=scope,
        form=form,
        cases=cases.cases,
        features=[f"{block} {name}".strip() for block in blocks for name in table.names],
        controls=controls,
        profiles=profiles,
        labels=labels,
        technical={label for label in labels if label in technical or label.rpartition(" (")[0] in technical},
        associations={name: found for name, found in associations.items() if found},
    )


def _tests(clusterings: list[Clustering]) -> pd.DataFrame:
    tests = pd.DataFrame(
        [
            {"scope": clustering.scope, "form": clustering.form, "against": name, **asdict(association)}
            for clustering in clusterings
            for name, association in clustering.associations.items()
        ],
        columns=["scope", "form", "against", "cases", "chi2", "p_chi2", "p", "v", "v_by_chance", "v_corrected"],
    )
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))


def _assignments(
    features: FeatureTable, clusterings: list[Clustering], against: list[str], column: str, control: str
) -> pd.DataFrame:
    """A row for each case, in the table's order. ``cluster`` is from all raw features; the other columns say more."""
    described = features.rows.set_axis(features.cases)
    shown = [name for name in described if role_of(name) in ("id", "patient", "case") or name in (*against, column)]
    table = pd.DataFrame({name: _joined_by_case(described[name]) for name in shown}, features.cases.unique())
    table["is_control"] = described[column].eq(control).groupby(level=[0, 1], sort=False).any()
    for clustering in clusterings:
        words = [word for word in (clustering.scope.partition(" ")[2], clustering.form) if word not in ("", "raw")]
        table["_".join(["cluster", *words])] = pd.Series(clustering.profiles.labels, clustering.cases, dtype="Int64")
        if clustering.scope == WHOLE:
            for axis, scores in zip(("pc1", "pc2"), clustering.profiles.scores.T, strict=True):
                table["_".join([axis, *words])] = pd.Series(scores, clustering.cases)
    return table.reset_index(drop=True)


def _joined_by_case(cells: pd.Series) -> list[str]:
    """For each case in turn, the distinct values in its rows."""
    found: dict[object, dict[str, None]] = {case: {} for case in cells.index}
    for case, cell in cells.dropna().astype(str).items():
        found[case][cell] = None
    return [" / ".join(values) for values in found.values()]


def _metrics(clustering: Clustering, tests: pd.DataFrame) -> dict[str, object]:
    profiles, tests = clustering.profiles, clustering.among(tests)
    return {
        "scope": clustering.scope,
        "form": clustering.form,
        "cases": len(profiles.labels),
        "controls": int(clustering.controls.sum()),
        "components": profiles.components,
        "k": profiles.k,
        "sizes": profiles.sizes,
        "silhouette": profiles.silhouettes[profiles.k],
        "silhouette_by_k": profiles.silhouettes,
        "ari": {"mean": profiles.stability.mean(), "sd": profiles.stability.std(ddof=1)},
        "against": tests.drop(columns=["scope", "form"]).set_index("against").to_dict("index"),
    }

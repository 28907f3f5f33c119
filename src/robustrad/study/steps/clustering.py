"""Cluster the cases' departures from controls, and test what the clusters go with."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.covariates import as_labels
from robustrad.harmonization.profiles import Clustering, cluster_profiles
from robustrad.io.tables.columns import find_column, load_table
from robustrad.io.tables.roles import role_of
from robustrad.randomness import generator
from robustrad.report.steps.clustering import clustering_section, clustering_summary
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import FilePath, TableSource
from robustrad.stats.association import associate, holm
from robustrad.study.merging import PART_ROLES
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.site_table import Rows, SiteTable, apply_combat
from robustrad.wording import name_key

WHOLE = "all"


def cluster(
    table: TableSource,
    output: FilePath | None = None,
    *,
    batch: str | None = None,
    outcome: str | None = None,
    ignore: Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Cluster the cases by how their features depart from the controls', as in ``controls="outcome=healthy"``.

    ``settings`` are those of ``ClusterSettings`` and of ``HarmonizationSettings``. If the table has sites, the
    clustering is done both on the raw features and after ComBat.
    """
    out = FolderOutput(output, [table], "Profile clustering", ["clusters.csv", "metrics.json"])
    for_combat = {name: settings.pop(name) for name in asdict(HarmonizationSettings()) if name in settings}
    return out.write(
        cluster_step(
            table,
            parse(ClusterSettings, settings),
            combat=parse(HarmonizationSettings, for_combat),
            batch=batch,
            outcome=outcome,
            ignore=ignore,
            workers=Workers(jobs, scheduler),
            seed=seed,
        )
    )


def cluster_step(
    table: TableSource,
    settings: ClusterSettings,
    *,
    combat: HarmonizationSettings = HarmonizationSettings(),  # noqa: B008
    batch: str | None = None,
    outcome: str | None = None,
    ignore: Iterable[str] = (),
    workers: Workers = Workers(jobs=1),  # noqa: B008
    seed: int = 0,
) -> Results:
    column, equals, value = (part.strip() for part in (settings.controls or "").partition("="))
    if not (column and equals and value):
        raise InputError("Say which cases are the controls as COLUMN=VALUE, such as --controls outcome=healthy.")
    table, notes = load_table(table)
    column = find_column(table, column)
    against = [find_column(table, name) for name in settings.against]
    scanners = [name for name in table if name_key(name) == "scanner"]
    loaded = SiteTable.load(table, combat, batch, outcome, ignore, [column, *(against or scanners)])
    against = list(dict.fromkeys(against or filter(None, [loaded.batch, *scanners, loaded.outcome or column])))
    known = {name_key(label): label for label in loaded.table[column].dropna().unique()}
    if name_key(value) not in known:
        raise InputError(f"No row has '{value}' in the column '{column}'. {suggestion(value, known.values())}")
    control = known[name_key(value)]

    forms = {"raw": loaded.rows}
    if loaded.batch and loaded.table[loaded.batch].nunique() > 1:
        forms["combat"], flags = _harmonised_blindly(loaded, column)
        notes += [f"ComBat, {count} row(s): {flag}." for flag, count in flags.head(5).items()]
    work = [(scope, form, rows[chosen]) for scope, chosen in _scopes(loaded.rows) for form, rows in forms.items()]
    cluster_one = partial(
        _cluster, loaded.features, (column, control), against, [loaded.batch, *scanners], settings, seed
    )
    finished = (workers if len(work) > 2 else Workers(jobs=1)).map(cluster_one, work, "Clustering")
    clusterings = []
    for (scope, form, _), result in zip(work, finished, strict=True):
        if not isinstance(result, Failure):
            clusterings.append(result)
        elif scope == WHOLE:
            raise result.as_error()
        elif form == "raw":
            notes.append(f"The {scope} could not be clustered alone. {result.reason}")

    tests = _tests(clusterings)
    return Results(
        tables={"clusters": _assignments(loaded, clusterings, against, column, control), "cluster_tests": tests},
        metrics={"clustering": [_metrics(clustering, tests) for clustering in clusterings]},
        sections=[clustering_section(clusterings, tests, settings, notes + loaded.notes)],
        settings={
            "clustering": asdict(settings) | {"against": against, "seed": seed},
            "harmonization": loaded.settings,
        },
        summary=clustering_summary(clusterings, tests),
    )


def _harmonised_blindly(loaded: SiteTable, control_column: str) -> tuple[Rows, pd.Series]:
    """ComBat without the outcome or the controls' column, which would plant the very clusters that are looked for."""
    blind = tuple(name for name in loaded.settings.covariates if name not in (loaded.outcome, control_column))
    loaded, batch = replace(loaded, settings=replace(loaded.settings, covariates=blind)), loaded.require_batch()
    values = loaded.rows.values.copy()
    flags: list[str] = []
    for block in loaded.rows.blocks().values():
        if len((cases := loaded.rows[block].cases(batch)).values):
            values[block], notes = apply_combat(loaded.fit(cases), loaded.rows[block], batch)
            flags += filter(None, notes)
    return Rows(loaded.rows.described, values), pd.Series(flags).value_counts()


def _scopes(rows: Rows) -> Iterator[tuple[str, np.ndarray]]:
    """Everything together, then each sequence and each region alone."""
    yield WHOLE, np.arange(len(rows.values))
    for role in PART_ROLES:
        if role in rows.described and len(names := np.setdiff1d(rows.labels(role), [""])) > 1:
            yield from ((f"{role} {name}", np.flatnonzero(rows.labels(role) == name)) for name in names)


def _cluster(
    features: list[str],
    control: tuple[str, str],
    against: list[str],
    technical: list[str | None],
    settings: ClusterSettings,
    seed: int,
    work: tuple[str, str, Rows],
) -> Clustering:
    scope, form, rows = work
    blocks = {name: rows[block].cases() for name, block in rows.blocks().items()}
    values = pd.concat([pd.DataFrame(block.values, block.described.index) for block in blocks.values()], axis=1)
    described = pd.concat({name: block.described for name, block in blocks.items()}, axis=1).reindex(values.index)
    cases = Rows(described, values.to_numpy()).ordered()

    by_block = {name: cases.described.xs(name, axis=1, level=1) for name in (*against, control[0])}
    labels: dict[str, np.ndarray] = {}
    for name in against:
        if by_block[name].nunique(axis=1).max() > 1:  # Such as the makers of a patient's MR and PET scanners.
            labels |= {f"{name} ({block})": as_labels(own) for block, own in by_block[name].items()}
        else:
            labels[name] = as_labels(by_block[name].bfill(axis=1).iloc[:, 0])
    controls = by_block[control[0]].eq(control[1]).any(axis=1).to_numpy()
    profiles = cluster_profiles(cases.values, controls, cases.patients, settings, generator(seed, "clusters", scope))
    associations = {
        name: associate(
            as_labels(profiles.labels), own, cases.patients, settings.permutations, generator(seed, "shuffles", name)
        )
        for name, own in labels.items()
    }
    return Clustering(
        scope=scope,
        form=form,
        cases=cases.described.index,
        features=[f"{block} {name}".strip() for block in blocks for name in features],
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
    loaded: SiteTable, clusterings: list[Clustering], against: list[str], column: str, control: str
) -> pd.DataFrame:
    """A row for each case, in the table's order. ``cluster`` is from all raw features; the other columns say more."""
    described = loaded.rows.described
    shown = [name for name in described if role_of(name) in ("id", "patient", "case") or name in (*against, column)]
    by_case = described[shown].groupby(level=[0, 1], sort=False)
    table = by_case.agg(lambda cells: " / ".join(cells.dropna().astype(str).unique()))
    table["is_control"] = described[column].eq(control).groupby(level=[0, 1], sort=False).any()
    for clustering in clusterings:
        words = [word for word in (clustering.scope.partition(" ")[2], clustering.form) if word not in ("", "raw")]
        table["_".join(["cluster", *words])] = pd.Series(clustering.profiles.labels, clustering.cases, dtype="Int64")
        if clustering.scope == WHOLE:
            for axis, scores in zip(("pc1", "pc2"), clustering.profiles.scores.T, strict=True):
                table["_".join([axis, *words])] = pd.Series(scores, clustering.cases)
    return table.reset_index(drop=True)


def _metrics(clustering: Clustering, tests: pd.DataFrame) -> dict[str, Any]:
    profiles, own = clustering.profiles, clustering.among(tests)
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
        "against": own.drop(columns=["scope", "form"]).set_index("against").to_dict("index"),
    }

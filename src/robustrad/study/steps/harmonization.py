"""Fit ComBat to a table and say whether it helped, or apply a saved fit to new patients."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.covariates import complete_rows
from robustrad.harmonization.diagnostics import SiteStudy, site_signal
from robustrad.io.files import read_mapping
from robustrad.io.tables.columns import classes, feature_columns, find_column, load_table, spelt_as
from robustrad.randomness import generator
from robustrad.report.steps.harmonization import applied_section, fitted_section, fitted_summary, site_cautions
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings, NewSites
from robustrad.settings.parsing import parse
from robustrad.settings.sources import FilePath, TableSource
from robustrad.stats.association import associate
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.site_table import Rows, SiteTable, apply_combat, rows_of
from robustrad.study.table_origin import HARMONIZED
from robustrad.wording import listing, name_key

FIT_FILE = "combat.json"
_FIT_VERSION = 1
_NOT_FOR_TRAINING = (
    "To build a model, give 'train' the table as it was: it fits ComBat within each fold, "
    "whereas these values have seen every patient."
)


def harmonize(
    table: TableSource,
    output: FilePath | None = None,
    *,
    batch: str | None = None,
    outcome: str | None = None,
    ignore: Iterable[str] = (),
    plot: str | None = None,
    apply: FilePath | Mapping[str, Any] | None = None,
    new_sites: NewSites = "leave",
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Remove the differences between sites from a feature table.

    ``batch`` and ``outcome`` name those columns, if they are not ``site`` and ``outcome``. ``plot`` is the feature
    that the report shows by site. ``settings`` are those of ``HarmonizationSettings``. With ``apply``, a combat.json or
    its content, nothing is fitted, and sites that it lacks are left, adapted or refused as ``new_sites`` says.
    """
    out = FolderOutput(output, [table, apply], "Harmonisation", ["features.csv", FIT_FILE])
    parsed = parse(HarmonizationSettings, settings)
    if new_sites not in get_args(NewSites):
        raise InputError(f"New sites cannot be treated as '{new_sites}'. {suggestion(new_sites, get_args(NewSites))}")
    if apply is None:
        workers = Workers(jobs, scheduler)
        return out.write(
            harmonize_step(
                table, parsed, batch=batch, outcome=outcome, ignore=ignore, plot=plot, workers=workers, seed=seed
            )
        )
    if parsed != HarmonizationSettings():
        raise InputError(f"A saved fit brings its own settings. Leave out {listing(settings)}, or fit anew.")
    return out.write(_apply(table, apply, batch, new_sites))


def harmonize_step(
    table: TableSource,
    settings: HarmonizationSettings,
    *,
    batch: str | None = None,
    outcome: str | None = None,
    ignore: Iterable[str] = (),
    plot: str | None = None,
    workers: Workers = Workers(jobs=1),  # noqa: B008
    seed: int = 0,
) -> Results:
    """Each sequence and region gets a fit of its own, on its original cases; all rows are then harmonised."""
    loaded = SiteTable.load(table, settings, batch, outcome, ignore)
    batch = loaded.require_batch()
    if plot and (plot := find_column(loaded.table, plot)) not in loaded.features:
        raise InputError(f"The column '{plot}' is not a feature, so it cannot be plotted by site. Name a feature.")
    blocks = {name: rows for name, rows in loaded.rows.blocks().items() if np.isfinite(loaded.rows.values[rows]).any()}
    if not blocks:
        raise InputError("No row of the table has feature values. Its 'note' column may say why.")
    finished = (workers if len(blocks) > 1 else Workers(jobs=1)).map_or_raise(
        partial(_fit_and_study, loaded, plot, seed), blocks.items(), "Harmonising"
    )
    fits = {name: fit for name, (fit, _) in zip(blocks, finished, strict=True)}
    studies = {name: study for name, (_, study) in zip(blocks, finished, strict=True)}
    harmonised, flags = _harmonised(loaded.table, loaded.rows, loaded.features, fits, batch)
    cautions = site_cautions(studies, loaded.settings)
    return Results(
        tables={
            "features": harmonised,
            "site_tests": _stacked({name: _site_tests(study, loaded.features) for name, study in studies.items()}),
            "components": _stacked({name: _components(study) for name, study in studies.items()}),
        },
        metrics={"harmonization": {"blocks": [_metrics(*item) for item in studies.items()], "cautions": cautions}},
        sections=[fitted_section(studies, loaded.features, batch, loaded.settings, cautions, flags, loaded.notes)],
        files={FIT_FILE: _stored(fits, batch)},
        settings={"harmonization": asdict(loaded.settings) | {"batch": batch, "seed": seed}},
        summary=[*fitted_summary(studies), *cautions, _NOT_FOR_TRAINING],
    )


def _fit_and_study(
    loaded: SiteTable, plot: str | None, seed: int, block: tuple[str, np.ndarray]
) -> tuple[ComBat, SiteStudy]:
    batch = loaded.require_batch()
    cases = loaded.rows[block[1]].cases(batch)
    combat = loaded.fit(cases)
    sites, harmonised = cases.labels(batch), apply_combat(combat, cases, batch)[0]
    covariates = cases.described[list(loaded.settings.covariates)]
    before, after = site_signal(cases.values, harmonised, sites, cases.patients, covariates, combat, seed)
    outcomes = cases.labels(loaded.outcome) if loaded.outcome else np.full(len(sites), "")
    shown = loaded.features.index(plot) if plot else int(np.argmin(np.nan_to_num(before.p, nan=2)))
    return combat, SiteStudy(
        patients=cases.described.index.get_level_values(0).to_numpy(),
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
        shown_feature=loaded.features[shown],
        shown_values=np.array([cases.values[:, shown], harmonised[:, shown]]),
    )


def _apply(source: TableSource, saved: FilePath | Mapping[str, Any], batch: str | None, new_sites: NewSites) -> Results:
    fits, fitted_batch = _read_fits(saved)
    table, notes = load_table(source)
    if HARMONIZED in table:
        raise InputError(
            "This table is harmonised already, and the fit is for raw values. Give the table as extracted."
        )
    batch = find_column(table, batch or fitted_batch)
    features = list(next(iter(fits.values())).feature_names_in_)
    if missing := [name for name in features if name not in table]:
        raise InputError(
            f"The table lacks {len(missing)} of the fit's features: {listing(missing, 3)}. "
            "Extract the new cases with the settings that the training cases had."
        )
    feature_columns(table[features])
    rows = rows_of(table, features)
    sites = [site for fit in fits.values() for site in fit.sites_]
    rows.described[batch] = spelt_as(classes(table, batch, notes), sites).to_numpy()
    for name, levels in {name: levels for fit in fits.values() for name, levels in fit.covariates_.items()}.items():
        column = table[find_column(table, name)]
        rows.described[name] = (spelt_as(classes(table, name), levels) if levels else column).to_numpy()

    blocks = rows.blocks()
    fit_of = _match_blocks(blocks, fits)
    for name, fitted_as in fit_of.items():
        cases, combat = rows[blocks[name]].cases(batch), fits[fitted_as]
        unknown = sorted(set(cases.labels(batch)) - {"", *combat.sites_})
        if unknown and new_sites == "refuse":
            raise InputError(
                f"The fit does not know the site(s) {listing(unknown)}; it knows {listing(combat.sites_)}. "
                "Correct the names, or use --new-sites adapt or leave."
            )
        if unknown and new_sites == "adapt":
            values = pd.DataFrame(cases.values, columns=features)
            fits[fitted_as] = combat.adapt(values, batch=cases.labels(batch), covariates=cases.described)
            if adapted := [site for site in unknown if site in fits[fitted_as].sites_]:
                notes.append(
                    f"Adapted from their own cases in this table: {listing(adapted)}. That is sound only if their "
                    "mix of patients is like the training cohort's."
                )
    harmonised, flags = _harmonised(table, rows, features, {name: fits[as_] for name, as_ in fit_of.items()}, batch)
    if others := [name for name in feature_columns(table.select_dtypes("number")) if name not in features]:
        notes.append(f"Not in the fit, and left as they were: {listing(others, 5)}.")
    done = int((harmonised[HARMONIZED] != "no").sum())
    summary = [f"Harmonised {done} of {len(table)} rows with the saved fit.", *notes]
    return Results(
        tables={"features": harmonised},
        sections=[applied_section(len(features), flags)],
        files={FIT_FILE: _stored(fits, fitted_batch)},
        settings={"harmonization": {"batch": batch, "new_sites": new_sites}},
        summary=summary + [f"{count} row(s): {flag}." for flag, count in flags.head(3).items()],
    )


def _match_blocks(blocks: Iterable[str], fits: Mapping[str, ComBat]) -> dict[str, str]:
    """The name of each block's fit. A lone fit serves a lone block if only one of the two tables names its sequence."""
    blocks, known = list(blocks), {name_key(name): name for name in fits}
    if len(blocks) == len(fits) == 1 and "" in (*blocks, *fits):
        return {blocks[0]: next(iter(fits))}
    if matches := {name: known[name_key(name)] for name in blocks if name_key(name) in known}:
        return matches
    raise InputError(
        f"The fit is for the sequences and regions '{listing(fits)}', but the table has '{listing(blocks)}'. "
        "Give the table the 'sequence' and 'region' columns that the training table had."
    )


def _harmonised(
    table: pd.DataFrame, rows: Rows, features: list[str], fits: Mapping[str, ComBat], batch: str
) -> tuple[pd.DataFrame, pd.Series]:
    """The table with new values and its rows flagged, and how many rows have each flag."""
    values, measured = rows.values.copy(), np.isfinite(rows.values).any(axis=1)
    flags = np.where(measured, "not harmonised: the fit lacks this sequence or region", "").astype(object)
    for name, block in rows.blocks().items():
        if name in fits:
            values[block], flags[block] = apply_combat(fits[name], rows[block], batch)
    described = table.drop(columns=features)
    untouched = ~measured | np.array([flag.startswith("not harmonised") for flag in flags])
    described[HARMONIZED] = np.select([untouched, flags != ""], ["no", "partly"], "yes")
    earlier = described["note"].fillna("") if "note" in described else [""] * len(flags)
    sentences = [flag and f"ComBat: {flag}." for flag in flags]
    described["note"] = [" ".join(filter(None, pair)) for pair in zip(earlier, sentences, strict=True)]
    harmonised = pd.concat([described, pd.DataFrame(values, columns=features, copy=False)], axis=1)
    return harmonised, pd.Series(flags[flags != ""]).value_counts()


def _site_tests(study: SiteStudy, features: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"feature": features, "p_before": study.before.p, "p_after": study.after.p})


def _components(study: SiteStudy) -> pd.DataFrame:
    table = pd.DataFrame({"patient": study.patients, "site": study.sites})
    table[["pc1_before", "pc2_before", "pc1_after", "pc2_after"]] = np.hstack([study.before.scores, study.after.scores])
    return table.sort_values("patient", kind="stable")


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The blocks' tables as one, with a column for the block if it has a name."""
    return pd.concat(tables, names=["block"]).reset_index("block", drop=not any(tables)).reset_index(drop=True)


def _metrics(name: str, study: SiteStudy) -> dict[str, Any]:
    signals = {"before": study.before, "after": study.after}
    return {
        "block": name,
        "sites": study.site_sizes.to_dict(),
        "share_differing": {when: signal.share_differing for when, signal in signals.items()},
        "site_auc": {when: signal.auc for when, signal in signals.items()},
        "site_against_outcome": study.confounding and asdict(study.confounding),
        "unchanged_features": study.unchanged_features,
    }


def _stored(fits: Mapping[str, ComBat], batch: str) -> dict[str, Any]:
    return {"version": _FIT_VERSION, "batch": batch, "fits": {name: fit.to_dict() for name, fit in fits.items()}}


def _read_fits(saved: FilePath | Mapping[str, Any]) -> tuple[dict[str, ComBat], str]:
    stored = saved if isinstance(saved, Mapping) else read_mapping(saved)
    try:
        if stored["version"] > _FIT_VERSION:
            raise InputError("This ComBat fit was saved by a later release. Update RobustRadiomics to use it.")
        fits = {name: ComBat.from_dict(fit) for name, fit in stored["fits"].items()}
        (_features,) = {tuple(fit.feature_names_in_) for fit in fits.values()}
        return fits, stored["batch"]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"That is not a whole ComBat fit. Give the {FIT_FILE} that 'harmonize' wrote.") from None

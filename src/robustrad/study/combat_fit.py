"""A table harmonised by ComBat fits, and the file in which those are saved for new patients."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.fitted import FORMAT_VERSION
from robustrad.io.files import read_mapping
from robustrad.io.tables.classes import spelt_as
from robustrad.io.tables.columns import amounts_or_classes, find_column, load_table, with_feature_names
from robustrad.io.tables.roles import is_radiomic
from robustrad.report.steps.harmonization import applied_section
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.harmonization import NewSites
from robustrad.settings.sources import Document, FilePath, TableSource
from robustrad.study.results import Results
from robustrad.tables.delta import change_columns, read_delta, with_change_columns
from robustrad.tables.feature_columns import require_numbers
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.origin import HARMONIZED
from robustrad.tables.sites import block_parts, cases_at_sites, harmonised
from robustrad.wording import listing, name_key, number_of

FIT_FILE = "combat.json"


def apply_saved_fit(source: TableSource, saved: FilePath | Document, batch: str | None, new_sites: NewSites) -> Results:
    fits, fitted_batch = _read_fits(saved)
    frame, notes = load_table(source)
    if HARMONIZED in frame:
        raise InputError(
            "This table is harmonised already, and the fit is for raw values. Give the table as extracted."
        )
    batch = find_column(frame, batch or fitted_batch)
    features = list(next(iter(fits.values())).feature_names_in_)
    frame = with_feature_names(frame, features)
    if missing := [name for name in features if name not in frame]:
        raise InputError(
            f"The table lacks {len(missing)} of the fit's features: {listing(missing, 3)}. "
            "Extract the new cases with the settings that the training cases had."
        )
    require_numbers(frame, features)
    changes = change_columns([*features, *(name for name in frame if name not in features)])
    given = read_delta(FeatureTable.of(frame, list(dict.fromkeys([*features, *changes]))), DeltaSettings())
    given = given if given.names == features else FeatureTable.of(frame, features)
    spelt = {batch: spelt_as(frame[batch], [site for fit in fits.values() for site in fit.sites_])}
    for name, levels in {name: levels for fit in fits.values() for name, levels in fit.covariates_.items()}.items():
        spelt[name] = spelt_as(frame[find_column(frame, name)], levels) if levels else amounts_or_classes(frame, name)
    table = replace(given, rows=given.rows.assign(**spelt))

    blocks = table.split(block_parts(table))
    fit_of = _match_blocks(list(blocks), fits)
    for name, fitted_as in fit_of.items():
        cases, combat = cases_at_sites(blocks[name], batch), fits[fitted_as]
        unknown = sorted(set(cases.labels(batch)) - {"", *combat.sites_})
        if unknown and new_sites == "refuse":
            raise InputError(
                f"The fit does not know the site(s) {listing(unknown)}; it knows {listing(combat.sites_)}. "
                "Correct the names, or use --new-sites adapt or leave."
            )
        if unknown and new_sites == "adapt":
            fits[fitted_as] = combat.adapt(cases.features(), batch=cases.labels(batch), covariates=cases.rows)
            if adapted := [site for site in unknown if site in fits[fitted_as].sites_]:
                notes.append(
                    f"Adapted from their own cases in this table: {listing(adapted)}. That is sound only if their "
                    "mix of patients is like the training cohort's."
                )
    result, flags = harmonised_frame(table, {name: fits[as_] for name, as_ in fit_of.items()}, batch, given.rows)
    if others := list(filter(is_radiomic, given.rows)):
        notes.append(f"Not in the fit, and left as they were: {listing(others, 5)}.")
    summary = [f"Harmonised {(result[HARMONIZED] != 'no').sum()} of {len(table)} rows with the saved fit.", *notes]
    return Results(
        tables={"features": result},
        sections=[applied_section(len(features), flags)],
        files={FIT_FILE: stored_fits(fits, fitted_batch)},
        settings={"harmonization": {"batch": batch, "new_sites": new_sites}},
        summary=summary + [f"{number_of(count, 'row')}: {flag}." for flag, count in flags.head(3).items()],
    )


def harmonised_frame(
    table: FeatureTable, fits: Mapping[str, ComBat], batch: str, rows: pd.DataFrame
) -> tuple[pd.DataFrame, pd.Series]:
    """``rows`` beside the harmonised values, each row flagged; and how many rows have each flag."""
    values, notes = harmonised(table, fits, batch)
    flags = pd.Series(["; ".join(note.text for note in row) for row in notes])
    untouched = ~table.measured | [any(note.kind == "untouched" for note in row) for row in notes]
    sentences = zip(table.labels("note"), (flag and f"ComBat: {flag}." for flag in flags), strict=True)
    rows = rows.assign(
        **{HARMONIZED: np.select([untouched, flags != ""], ["no", "partly"], "yes")},
        note=[" ".join(filter(None, pair)) for pair in sentences],
    )
    return with_change_columns(replace(table, rows=rows, values=values)).frame(), flags[flags != ""].value_counts()


def stored_fits(fits: Mapping[str, ComBat], batch: str) -> Document:
    return {"version": FORMAT_VERSION, "batch": batch, "fits": {name: fit.to_dict() for name, fit in fits.items()}}


def _match_blocks(blocks: list[str], fits: Mapping[str, ComBat]) -> dict[str, str]:
    """The name of each block's fit. A lone fit serves a lone block if only one of the two tables names its sequence."""
    known = {name_key(name): name for name in fits}
    if len(blocks) == len(fits) == 1 and "" in (*blocks, *fits):
        return {blocks[0]: next(iter(fits))}
    if matches := {name: known[name_key(name)] for name in blocks if name_key(name) in known}:
        return matches
    raise InputError(
        f"The fit is for the sequences and regions '{listing(fits)}', but the table has '{listing(blocks)}'. "
        "Give the table the 'sequence' and 'region' columns that the training table had."
    )


def _read_fits(saved: FilePath | Document) -> tuple[dict[str, ComBat], str]:
    stored = saved if isinstance(saved, Mapping) else read_mapping(saved)
    try:
        if stored["version"] > FORMAT_VERSION:
            raise InputError("This ComBat fit was saved by a later release. Update RobustRadiomics to use it.")
        fits = {name: ComBat.from_dict(fit) for name, fit in stored["fits"].items()}
        (_features,) = {tuple(fit.feature_names_in_) for fit in fits.values()}
        return fits, stored["batch"]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"That is not a whole ComBat fit. Give the {FIT_FILE} that 'harmonize' wrote.") from None

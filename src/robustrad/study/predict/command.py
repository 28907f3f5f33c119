"""Predictions for new cases, each with how far it can be relied on."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.files import reading
from robustrad.io.images.files import write_image
from robustrad.io.tables.columns import has_our_status
from robustrad.io.tables.roles import role_of
from robustrad.model.evaluation.explain import contributions
from robustrad.model.file import LARGEST_FILE, Model, from_bytes
from robustrad.model.outcomes.protocol import Link
from robustrad.model.pipeline import Pipeline
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath, ImageSource, Labels, OutputPath, TableSource
from robustrad.study.measure import cohort_files, cohort_of
from robustrad.study.output import TableOutput
from robustrad.study.predict.new_cases import Ends, NewCases, from_table, holds_scans, load_new, prediction_table
from robustrad.study.predict.new_sites import about_adapting, check_new_sites, with_new_sites
from robustrad.study.predict.requirements import Requirements
from robustrad.study.predict.scans import from_scans
from robustrad.study.predict.summary import prediction_summary
from robustrad.study.results import Results
from robustrad.tables.feature_table import PART_ROLES
from robustrad.tables.layout import features_of, with_all_parts
from robustrad.volume import is_sitk_image
from robustrad.wording import caution, name_key

DRIVERS = 3
_AT_ONCE = 200


def predict(
    model: FilePath | bytes,
    source: TableSource | ImageSource,
    mask: ImageSource | None = None,
    *,
    output: OutputPath = None,
    label: int | str | None = None,
    labels: Labels = None,
    known: Mapping[str, object] | None = None,
    clinical_table: TableSource | None = None,
    ranges: bool = True,
    report: bool = False,
    new_sites: Literal["leave", "adapt"] = "leave",
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
) -> Results:
    """Predict the outcome of new cases, and say how reliable each prediction is.

    Args:
        model: The model.robustrad that training wrote.
        source: A feature table, a cohort, or one image.
        mask: The mask of the one image.
        output: The table to write.
        known: What the model needs besides the scan, the same for every case, such as site=GE or age=61.
        ranges: Measure scans again under perturbed contours and rotations, to show how far the prediction can move.
        report: Write a page for each case, for your own eyes, in a folder beside the table.
        new_sites: Leave a site that the model has not seen as it is, or adapt ComBat to it from its cases here.
        clinical_table: A table of further columns, joined by patient.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.

    Example:
        >>> robustrad.predict("results/model.robustrad", "ct.nii.gz", "tumour.nii.gz", known={"age": 61}).table
    """
    loaded, workers = read_model(model), Workers(jobs, scheduler)
    _check_known(loaded, known or {})
    check_new_sites(loaded, new_sites)
    if mask is None and is_sitk_image(source):
        raise InputError("An image needs its mask. Give it as the third argument.")
    inputs = [model, source, clinical_table]
    notes: list[str] = []
    wanted = Requirements.of(loaded)
    table, patient_column = load_new(source, clinical_table, wanted) if mask is None else (None, None)
    if table is None or holds_scans(table, wanted):
        with TemporaryDirectory() as folder:
            given = {"image": source, "mask": mask}
            in_memory = {}
            for role, image in given.items():
                if is_sitk_image(image):
                    in_memory[role] = Path(folder, f"{role}.nrrd")
                    write_image(image, in_memory[role])
            cohort = cohort_of(
                in_memory.get("image", source),
                in_memory.get("mask", mask),
                label,
                clinical_table,
                patient_column,
                labels,
            )
            out = TableOutput(output, [*inputs, *cohort_files(cohort)])
            notes += cohort.notes
            described = _with_known(cohort.table, known).assign(**dict.fromkeys(in_memory, "(in memory)"))
            cases = from_scans(wanted, replace(cohort, table=described), workers, seed, ranges, report)
    else:
        out = TableOutput(output, inputs)
        cases = from_table(wanted, _with_known(table, known), source)
    if new_sites == "adapt":
        loaded, adapted = with_new_sites(loaded, cases)
        cases.notes.append(about_adapting(adapted))
    outputs = loaded.pipeline.outputs(cases.measured)
    ends, agreements = _over_copies(loaded, cases, outputs)
    predictions = _table(loaded, cases, outputs, ends, agreements)
    failed, summary = predictions["status"] == "failed", prediction_summary(predictions, loaded.pipeline.decision.link)
    if mask is not None and failed.any():
        raise InputError(predictions["note"].iloc[0])
    doubts = [*_if_unproven(loaded), *_site_advice(loaded, cases), *cases.notes]
    results = Results(
        tables={"predictions": predictions},
        failed=int(failed.sum()),
        settings={"model": loaded.description, "ranges": ranges, "new_sites": new_sites, "seed": seed},
        summary=[*notes, *summary, *doubts],
    )
    if report:
        from robustrad.study.predict.pages import patient_pages

        pages = patient_pages(loaded, cases, predictions, outputs, ends, doubts, output, seed)
        results = Results.combine([results, pages])
    return out.write(results)


def read_model(source: FilePath | bytes) -> Model:
    if isinstance(source, bytes):
        return from_bytes(source)
    with reading(path := Path(source)):
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over 2 GB, so it is not a model file. Give a model.robustrad.")
        data = path.read_bytes()
    return from_bytes(data)


def _check_known(model: Model, known: Mapping[str, object]) -> None:
    layout = model.layout
    used = [layout.batch or "site", *layout.clinical, *layout.covariates, *PART_ROLES]
    keys = {name_key(name).removeprefix("cohort_") for name in used}
    if unused := [name for name in known if not role_of(name) and name_key(name).removeprefix("cohort_") not in keys]:
        raise InputError(f"The model has no use for a column '{unused[0]}'. {suggestion(unused[0], used)}")


def _if_unproven(model: Model) -> list[str]:
    validated = next(filter(None, map(model.description.get, ("auc", "c_index", "r2"))), {"value": 0})
    unproven = "The model's validation gave no result, as when site and outcome coincide. It may know only the scanner."
    return [caution(unproven)] if pd.isna(validated["value"]) else []


def _site_advice(model: Model, cases: NewCases) -> list[str]:
    if not model.pipeline.preparation.combats or any(map(any, cases.measured.sites.values())):
        return []
    return [f"Name the site in a column '{model.layout.batch}', or with --known {model.layout.batch}=NAME."]


def _with_known(table: pd.DataFrame, known: Mapping[str, object] | None) -> pd.DataFrame:
    given = {name.casefold() for name in known or ()}
    return table[[name for name in table if name.casefold() not in given]].assign(**known or {})


def _table(model: Model, new: NewCases, outputs: np.ndarray, ends: Ends, agreements: list[np.ndarray]) -> pd.DataFrame:
    pipeline, link = model.pipeline, model.pipeline.decision.link
    predicted = link.predict(outputs)
    subject, about = link.subject(predicted)
    ours: dict[str, object] = link.columns(outputs, predicted) | about | _ranges(link, ends, subject)
    if agreements and predicted.dtype.kind == "i":
        ours["stable"] = pd.array(np.fmin.reduce(agreements), "boolean")
    warnings = [" ".join(said) for said in pipeline.warnings(new.measured)]
    ours |= {"drivers": _drivers(pipeline, new, subject), "warning": warnings}
    table = prediction_table(new.table, new.cases, ours).reset_index(drop=True)
    table[list(ours)] = table[list(ours)].where(pd.Series(new.usable), axis=0)
    noted = new.table.select([]).take((new.table.labels("note") != "") & has_our_status(new.table.rows))
    reasons = zip(noted.by_case(cases=new.cases).labels("note"), new.failures, strict=True)
    notes = [" ".join(filter(None, pair)) for pair in reasons]
    return table.assign(status=np.where(new.usable, "ok", "failed"), note=notes)


def _over_copies(model: Model, new: NewCases, outputs: np.ndarray) -> tuple[Ends, list[np.ndarray]]:
    """The least and greatest outputs over each kind of copy, and whether each copy gets its case's class or group."""
    pipeline, measured, link = model.pipeline, new.measured, model.pipeline.decision.link
    needed, predicted = np.isin(measured.names, pipeline.needed), link.predict(outputs)
    found, agreements = defaultdict(list), []
    for kind, rows in new.copies:
        values = features_of(with_all_parts(rows, model.layout, new.table), model.layout, new.cases, measured.names)
        exists = np.isfinite(values[:, needed]).any(axis=1)
        moved = pipeline.outputs(replace(measured, values=np.where(np.isnan(values), measured.values, values)))
        found[kind].append(np.where(exists[:, None], moved, np.nan))
        agreements.append(np.where(exists, link.predict(moved) == predicted, np.nan))
    ends = {
        kind: (np.minimum(np.fmin.reduce(copies), outputs), np.maximum(np.fmax.reduce(copies), outputs))
        for kind, copies in found.items()
    }
    return ends, agreements


def _ranges(link: Link, ends: Ends, subject: np.ndarray) -> dict[str, object]:
    ranged = {"": subject} | {f"_{name}": np.full_like(subject, place) for name, place in link.further_ranges.items()}
    return {
        f"{kind}{name}_{end}": values[np.arange(len(places)), places]
        for kind, both in ends.items()
        for name, places in ranged.items()
        for end, values in zip(("low", "high"), both, strict=True)
    }


def _drivers(pipeline: Pipeline, cases: NewCases, subject: np.ndarray) -> list[str]:
    """The features that move each prediction most, each with how far."""
    drivers = []
    for start in range(0, len(subject), _AT_ONCE):
        rows = np.arange(start, min(start + _AT_ONCE, len(subject)))
        for effects in contributions(pipeline, cases.measured.take(rows))[np.arange(len(rows)), :, subject[rows]]:
            strongest = [place for place in np.argsort(-np.abs(effects), kind="stable")[:DRIVERS] if effects[place]]
            drivers.append("; ".join(f"{pipeline.needed[place]} ({effects[place]:+.2g})" for place in strongest))
    return drivers

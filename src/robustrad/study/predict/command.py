"""Predictions for new cases, each with how far it can be relied on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.covariates import as_labels
from robustrad.io.files import reading
from robustrad.io.images.files import write_image
from robustrad.io.tables.columns import load_table
from robustrad.io.tables.roles import role_of
from robustrad.model.evaluation.explain import contributions
from robustrad.model.file import LARGEST_FILE, Model, from_bytes
from robustrad.model.pipeline import Pipeline
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath, TableSource
from robustrad.study.measure import cohort_files, cohort_of
from robustrad.study.output import TableOutput
from robustrad.study.predict.new_cases import NewCases, from_scans, from_table, holds_scans, with_predictions
from robustrad.study.results import Results
from robustrad.tables.measurements import belongs
from robustrad.wording import name_key

DRIVERS = 3
_AT_ONCE = 200


def predict(
    model: FilePath | bytes,
    source: Any,
    mask: Any = None,
    *,
    output: FilePath | None = None,
    label: int | str | None = None,
    known: Mapping[str, Any] | None = None,
    clinical_table: TableSource | None = None,
    ranges: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
) -> Results:
    """Apply a model file to a feature table, a cohort, or one image and its mask (paths or SimpleITK images).

    ``known`` gives columns that hold for every case, such as ``{"site": "Site A", "age": 61}``. With ``ranges``,
    scans are also measured under perturbed contours and rotations, to show how far the probability can move.

    >>> robustrad.predict("results/model.robustrad", "ct.nii.gz", "tumour.nii.gz").table
    """
    loaded, workers = read_model(model), Workers(jobs, scheduler)
    _check_known(loaded, known or {})
    if mask is None and isinstance(source, sitk.Image):
        raise InputError("An image needs its mask. Give it as the third argument.")
    inputs = [model, source, clinical_table]
    tabular = mask is None and (isinstance(source, pd.DataFrame) or not Path(source).is_dir())
    table = load_table(source, clinical_table)[0] if tabular else None
    if table is None or holds_scans(table):
        with TemporaryDirectory() as folder:
            given = {"image": source, "mask": mask}
            in_memory = {role: Path(folder, f"{role}.nrrd") for role in given if isinstance(given[role], sitk.Image)}
            for role, path in in_memory.items():
                write_image(given[role], path)
            cohort = cohort_of(in_memory.get("image", source), in_memory.get("mask", mask), label, clinical_table)
            out = TableOutput(output, [*inputs, *cohort_files(cohort)])
            described = _with_known(cohort.table, known).assign(**dict.fromkeys(in_memory, "(in memory)"))
            cases = from_scans(loaded, replace(cohort, table=described), workers, seed, ranges)
    else:
        out = TableOutput(output, inputs)
        cases = from_table(loaded, _with_known(table, known), source)
    predictions = _table(loaded.pipeline, cases)
    failed = predictions["status"] == "failed"
    if mask is not None and failed.any():
        raise InputError(predictions["note"].iloc[0])
    return out.write(
        Results(
            tables={"predictions": predictions},
            failed=int(failed.sum()),
            settings={"model": loaded.description, "ranges": ranges, "seed": seed},
            summary=_summary(predictions) + _site_advice(loaded, cases),
        )
    )


def read_model(source: FilePath | bytes) -> Model:
    if isinstance(source, bytes):
        return from_bytes(source)
    with reading(path := Path(source)):
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over 2 GB, so it is not a model file. Give a model.robustrad.")
        data = path.read_bytes()
    return from_bytes(data)


def _check_known(model: Model, known: Mapping[str, Any]) -> None:
    layout = model.layout
    used = [layout.batch or "site", *layout.clinical, *layout.covariates, "sequence", "region"]
    for name in known:
        if not role_of(name) and name_key(name) not in map(name_key, used):
            raise InputError(f"The model has no use for a column '{name}'. {suggestion(name, used)}")


def _site_advice(model: Model, cases: NewCases) -> list[str]:
    if not model.pipeline.preparation.combats or any(map(any, cases.measured.sites.values())):
        return []
    return [f"Name the site in a column '{model.layout.batch}', or with --known {model.layout.batch}=NAME."]


def _with_known(table: pd.DataFrame, known: Mapping[str, Any] | None) -> pd.DataFrame:
    given = {name.casefold() for name in known or ()}
    return table[[name for name in table if name.casefold() not in given]].assign(**known or {})


def _table(pipeline: Pipeline, cases: NewCases) -> pd.DataFrame:
    measured, link = cases.measured, pipeline.decision.link
    probabilities = pipeline.outputs(measured)
    predicted = link.predict(probabilities)
    table = with_predictions(cases.merger.described(pipeline.names.tolist()), link.columns(probabilities, predicted))
    subject, added = link.subject(predicted)
    added |= _ranges(pipeline, cases, probabilities, subject) | {"drivers": _drivers(pipeline, cases, subject)}
    added["warning"] = np.array([" ".join(said) for said in pipeline.warnings(measured)])
    table = table.rename(columns=lambda name: f"cohort_{name}" if name in added else name).assign(**added)
    ours = table.columns[table.columns.get_loc("prediction") :]
    table[ours] = table[ours].where(pd.Series(cases.usable), axis=0)
    notes = as_labels(cases.merger.first("note", (cases.merger.table.get("note", "") != "") & (cases.merger.case >= 0)))
    notes = np.where(cases.usable | (notes != ""), notes, "None of the features that the model needs has a value.")
    return table.assign(status=np.where(cases.usable, "ok", "failed"), note=notes)


def _ranges(pipeline: Pipeline, cases: NewCases, probabilities: np.ndarray, subject: np.ndarray) -> dict[str, Any]:
    """The least and greatest probability over each kind of copy, and whether all the copies get the same class."""
    measured, everyone, classify = cases.measured, np.arange(len(subject)), pipeline.decision.link.predict
    needed = np.isin(measured.names, pipeline.needed) & belongs(measured.names, "")
    columns: dict[str, Any] = {}
    agreements = []
    for kind, copies in cases.copies.items():
        found = []
        for values in copies:
            exists = np.isfinite(values[:, needed]).any(axis=1)
            own = pipeline.outputs(replace(measured, values=np.where(np.isnan(values), measured.values, values)))
            found.append(np.where(exists, own[everyone, subject], np.nan))
            agreements.append(np.where(exists, classify(own) == classify(probabilities), np.nan))
        for end, extreme, include in (("low", np.fmin, np.minimum), ("high", np.fmax, np.maximum)) if found else ():
            columns[f"{kind}_{end}"] = include(extreme.reduce(found), probabilities[everyone, subject])
    return columns | ({"stable": pd.array(np.fmin.reduce(agreements), "boolean")} if agreements else {})


def _drivers(pipeline: Pipeline, cases: NewCases, subject: np.ndarray) -> list[str]:
    """The features that move each probability most, each with how far."""
    drivers = []
    for start in range(0, len(subject), _AT_ONCE):
        rows = np.arange(start, min(start + _AT_ONCE, len(subject)))
        for effects in contributions(pipeline, cases.measured.take(rows))[np.arange(len(rows)), :, subject[rows]]:
            strongest = [place for place in np.argsort(-np.abs(effects), kind="stable")[:DRIVERS] if effects[place]]
            drivers.append("; ".join(f"{pipeline.needed[place]} ({effects[place]:+.2g})" for place in strongest))
    return drivers


def _summary(table: pd.DataFrame) -> list[str]:
    done = table[table["status"] == "ok"]
    if len(table) == len(done) == 1:
        case = done.iloc[0]
        sentences = [
            f"Prediction: {case['prediction']}. The probability of {case['about']} is "
            f"{case['probability_' + case['about']]:.2f} (threshold {case['threshold']:.2f})."
        ]
        for kind, words in (("contour", "perturbed contours"), ("rotation", "rotations")):
            if pd.notna(case.get(f"{kind}_low")):
                sentences.append(
                    f"Over {words} it ranges from {case[f'{kind}_low']:.2f} to {case[f'{kind}_high']:.2f}."
                )
        if "stable" in done and not done["stable"].fillna(True).all():
            sentences.append("That crosses the threshold, so the prediction is not stable.")
        return [*sentences, *filter(None, [case["drivers"] and f"Driven by: {case['drivers']}.", case["warning"]])]
    counts = ", ".join(f"{count} as '{name}'" for name, count in done["prediction"].value_counts().items())
    sentences = [f"Predicted {len(done)} of {len(table)} cases{': ' if counts else ''}{counts}."]
    if "stable" in done and (unstable := int((~done["stable"]).sum())):
        sentences.append(f"For {unstable}, another contour or a rotation changes the class (column 'stable').")
    if len(warned := done.loc[done["warning"] != "", "warning"]):
        sentences.append(f"Cases with a warning: {len(warned)}. The first: {warned.iloc[0]}")
    if len(failed := table.loc[table["status"] == "failed", "note"]):
        sentences.append(f"{len(failed)} failed. The first: {failed.iloc[0]}")
    return sentences

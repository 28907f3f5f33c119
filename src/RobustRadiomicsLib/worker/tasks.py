"""The tasks that Slicer can ask for. Each calls what the command line calls."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import robustrad
from robustrad.commands import COMMANDS
from robustrad.errors import InputError
from robustrad.io.cohort import match_cohort, read_cohort
from robustrad.io.files import protect, read_mapping
from robustrad.io.parameters import read_extraction, with_default_suv
from robustrad.io.tables.files import read_table, write_table
from robustrad.io.tables.roles import is_radiomic
from robustrad.runtime.progress import announce
from robustrad.settings.sources import AUTO
from robustrad.study.progress import reporting_to
from robustrad.study.results import Results
from robustrad.wording import listing
from RobustRadiomicsLib.RingLimits import ringLimits
from RobustRadiomicsLib.worker import again, cases, live, previews
from RobustRadiomicsLib.worker.corrections import Corrections, with_full_paths
from RobustRadiomicsLib.worker.inputs import table_file
from RobustRadiomicsLib.worker.news import tell
from RobustRadiomicsLib.worker.rows import Cells, find_place
from RobustRadiomicsLib.worker.work import Answer, Work

_SHOWING: dict[str, Any] = {task.__name__: task for task in (cases.case, live.live, previews.rings, previews.filtered)}
_SHOWING |= {task.__name__: task for task in (previews.contours, previews.rotated, previews.patterns)}
_PREVIEWS = tuple(_SHOWING)
_ON_TABLES = ("harmonize", "cluster", "train", "export", "verify")
"""These may take a feature table, in which no contour can be corrected any more."""
_BINNING = ("extract", "perturb", "rotate", "run", "live", "maps", "habitats")
# A result's title, the table that is shown first, and the one that the panels are offered, where those are not plain.
_SHOWN = {
    "run": ("Study", "predictions", "features"),
    "perturb": ("Perturbation", "robustness", ""),
    "rotate": ("Rotation", "rotation", ""),
    "patches": ("Patch textures", "", "features"),
    "harmonize": ("Harmonisation", "", ""),
    "cluster": ("Clusters", "", ""),
    "habitats": ("Habitats", "", "features"),
    "verify": ("Verification", "", ""),
    "train": ("Model", "predictions", ""),
}


def perform(
    folder: Path, name: str, arguments: dict[str, Any], output: str, cache: str, cautions: list[str], **context: Any
) -> Answer:
    os.environ["ROBUSTRAD_CACHE"] = cache
    regions = arguments.pop if name in (*_PREVIEWS, "correct") else arguments.get
    context |= {key: regions(key, None) for key in ("label", "labels")}
    kept = Path(context.pop("corrections"))
    with reporting_to(partial(tell, folder)):
        corrections = _corrections(kept, arguments) if name not in _ON_TABLES else None
        leaves_no_result = name in (*_PREVIEWS, "export", "export_paper")
        work = Work(folder, folder if leaves_no_result else Path(output), corrections=corrections, **context)
        if isinstance(clinical := arguments.get("clinical_table"), dict):  # a table node
            arguments["clinical_table"] = str(table_file(clinical, work.output / "input" / "clinical"))
        if "suv" in arguments:
            arguments["params"] = with_default_suv(read_mapping(arguments["params"]), arguments.pop("suv"))
        suit, params = arguments.pop("suit", None), arguments.get("params")
        if suit or (name in _PREVIEWS and params == AUTO):
            arguments["params"] = work.suited(params)
        elif suit is False and name in _BINNING and isinstance(params, dict) and not arguments.get("dictionary"):
            work.check_width(params)
        answer = TASKS[name](work, **arguments)
    said = list(
        dict.fromkeys(
            [
                *cautions,
                *work.source.get("notes", ()),
                *(corrections.cautions if corrections and name != "correct" else ()),
            ]
        )
    )
    if "message" in answer:
        return {"message": " ".join([*said, answer["message"]])}
    return answer | {"summary": [*said, *answer["summary"]]}


def _corrections(folder: Path, arguments: dict[str, Any]) -> Corrections:
    """They follow the default label and the rings of the parameter file, or of the result that a case is from."""
    if not any(folder.glob("*.json")) and "contour" not in arguments:
        return Corrections(folder)
    params = arguments.get("params")
    extraction = cases.extraction_in(arguments.get("folder", "")) or read_extraction(None if params == AUTO else params)
    limits = ringLimits({**arguments, "rings of the parameter file": extraction.rings.ring_mapping()})
    return Corrections(folder, extraction.default_label, limits)


def command(name: str, work: Work, /, **arguments: Any) -> Answer:
    """Any command that takes a table and writes a folder."""
    title, first, offer = _SHOWN.get(name, (name.capitalize(), "", ""))
    return work.answer(title, getattr(robustrad, name)(work.input, work.output, **arguments), first, offer)


def extract(work: Work, **arguments: Any) -> Answer:
    results = robustrad.extract(work.input, output=work.output / "features.csv", **arguments)
    return work.answer("Features", results, offer="features")


def run(work: Work, **arguments: Any) -> Answer:
    if not work.is_study_file:
        return command("run", work, **arguments)
    written = read_mapping(work.given)
    chosen = arguments if arguments.get("label") is not None or arguments.get("labels") else written
    regions = {key: chosen.get(key) for key in ("label", "labels")}
    cohort = work.given.parent / Path(str(arguments.get("cohort") or written.get("cohort") or "")).expanduser()
    if work.corrections and work.corrections.records and written.get("cohort"):
        extraction = written.get("extraction")
        params = work.given.parent / extraction if isinstance(extraction, str) and extraction != AUTO else extraction
        corrections = _corrections(work.corrections.folder, {"params": params, **arguments, "study": written})
        corrected = replace(work, corrections=corrections).corrected(cohort, **regions)
        arguments |= {"cohort": str(corrected)} if corrected != cohort else {}
        work.corrections.cautions += corrections.cautions
    return command("run", work, **arguments) | {"cohort": str(cohort), "arguments": arguments | regions}


def maps(work: Work, case: Cells | None = None, **arguments: Any) -> Answer:
    """Of every row; or, given a ``case``, of that one or else the first."""
    if case is not None and len(work.cohort.rows) > 1:
        place = found[0] if (found := find_place(work, case)) else 0
        write_table(with_full_paths(work.cohort).iloc[[place]], path := work.output / "input" / "case.csv")
        work = replace(work, source={"file": path}, label=None, labels=None)
    elif arguments.get("labels"):
        write_table(with_full_paths(work.cohort), path := work.output / "input" / "regions.csv")
        work = replace(work, source={"file": path}, labels=None)
    arguments.pop("labels", None)
    results = robustrad.maps(work.input, output=work.output, **arguments)
    if results.failed == len(results.table):
        raise InputError(results.table["note"].iloc[0])
    return cases.with_first_case(work, work.answer("Feature maps", results))


def habitats(work: Work, **arguments: Any) -> Answer:
    return cases.with_first_case(work, command("habitats", work, **arguments))


def predict(work: Work, model: str, **arguments: Any) -> Answer:
    if work.corrections and work.corrections.records and _has_features(work.given):
        work = replace(work, corrections=None)
    results = robustrad.predict(model, work.input, output=work.output / "predictions.csv", **arguments)
    return work.answer("Prediction", results)


def compare(work: Work, first: str, second: str, **arguments: Any) -> Answer:
    folders = [Path(folder).expanduser() for folder in (first, second)]
    return work.answer("Comparison", robustrad.compare(folders[0], folders[1], work.output, **arguments))


def check_study(work: Work, jobs: int | None = None, **arguments: Any) -> Answer:
    """With the extraction settings that the study would choose."""
    robustrad.init(work.input, work.output / "study.yaml", **arguments)
    return work.answer("Check", robustrad.check(work.output / "study.yaml", work.output, jobs=jobs))


def save_study(work: Work, path: str, **arguments: Any) -> Answer:
    return {"message": " ".join(robustrad.init(work.input, path, **arguments).summary)}


def export(work: Work, path: str) -> Answer:
    protect([work.input], [Path(path)])
    if Path(path).exists() and not str(path).lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".csv.gz", ".tsv.gz")):
        raise InputError(f"'{path}' is not a table, and would be replaced. Choose a name that ends in .csv or .xlsx.")
    write_table(read_table(work.input), path)
    return {"message": f"Saved {path}."}


def export_paper(work: Work, results: str, path: str, **arguments: Any) -> Answer:
    exported = robustrad.export(Path(results).expanduser(), Path(path).expanduser(), **arguments)
    return {"message": " ".join(exported.summary)}


def demo_cohort(work: Work) -> Answer:
    cohort = read_table(_write_demo(work))
    summary = [f"{len(cohort)} synthetic patients from three sites. Results on them mean nothing clinically."]
    return work.answer("Demo cohort", Results({"cohort": cohort}, summary=summary), offer="cohort")


def demo_features(work: Work) -> Answer:
    return extract(replace(work, source={"file": _write_demo(work)})) | {"title": "Demo features"}


def folder_cohort(work: Work, path: str) -> Answer:
    announce("Looking for images and masks.")
    table, folder = with_full_paths(read_cohort(path)), Path(path).absolute()
    hint = "A mask needs a word such as 'mask', 'label' or 'seg' in its path, and the rest of its image's name."
    return _built(work, table, [file.relative_to(folder).as_posix() for file in match_cohort(folder).unmatched], hint)


def scene_cohort(work: Work, unmatched: list[str]) -> Answer:
    hint = "A segmentation needs its scan as source volume, in its study or folder, in its name, or alone on its grid."
    return _built(replace(work, source={}), pd.DataFrame(work.source["rows"]), unmatched, hint)


def dicom_cohort(work: Work) -> Answer:
    from RobustRadiomicsLib.worker.dicom_database import dicom_rows

    rows, unmatched, structures = dicom_rows(work.source["patients"])
    hint = "A scan needs an RTSTRUCT or SEG that refers to it. Import those too."
    answer = _built(replace(work, source={}), rows, unmatched, hint)
    if len(structures) > 1:
        counted = listing((f"{name} ({count})" for name, count in structures.most_common()), 15)
        answer["summary"].append(f"The masks hold {counted}. Name the one to measure as the label.")
    return answer


def _has_features(table: Path) -> bool:
    return table.is_file() and any(map(is_radiomic, read_table(table)))


def _write_demo(work: Work) -> Path:
    from robustrad.study.synthetic import write_cohort

    announce("Generating the synthetic cohort.")
    return write_cohort(work.output)


def _built(work: Work, rows: pd.DataFrame, unmatched: list[str], hint: str) -> Answer:
    left = f"Unmatched: {listing(unmatched, 5)}. {hint}" if unmatched else "Nothing is unmatched."
    if rows.empty:
        raise InputError(f"No image could be paired with a mask. {left if unmatched else hint}")
    tables = {"cohort": rows.assign(outcome="", site="")}
    if unmatched:
        tables["unmatched"] = pd.DataFrame({"unmatched": unmatched})
    for name, table in tables.items():
        write_table(table.drop(columns=["outcome", "site"], errors="ignore"), work.output / f"{name}.csv")
    patients = rows["patient"].nunique()
    summary = [
        f"{len(rows):,} matched, of {patients:,} patient{'s' * (patients > 1)}. {left}",
        "Check the patients, and fill in outcomes and sites, in the table view.",
    ]
    return work.answer("Cohort", Results(tables, summary=summary), offer="cohort")


TASKS: dict[str, Any] = {
    **{name: partial(command, name) for name in COMMANDS},
    **{task.__name__: task for task in (extract, run, predict, compare, check_study, save_study, export)},
    **{task.__name__: task for task in (export_paper, demo_cohort, demo_features, folder_cohort, scene_cohort)},
    **{task.__name__: task for task in (maps, habitats, dicom_cohort)},
    **_SHOWING,
}
TASKS["correct"] = partial(again.correct, TASKS)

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
from robustrad.io.parameters import with_default_suv
from robustrad.io.tables.files import read_table, write_table
from robustrad.runtime.progress import announce
from robustrad.settings.sources import AUTO
from robustrad.study.progress import reporting_to
from robustrad.study.results import Results
from robustrad.wording import listing
from RobustRadiomicsLib.worker import previews
from RobustRadiomicsLib.worker.news import tell
from RobustRadiomicsLib.worker.work import Answer, Work

_PREVIEWS = ("case", "filtered", "contours", "rotated", "patterns")
_BINNING = ("extract", "perturb", "rotate", "run")
# A result's title, the table that is shown first, and the one that the panels are offered, where those are not plain.
_SHOWN = {
    "run": ("Study", "predictions", "features"),
    "perturb": ("Perturbation", "robustness", ""),
    "rotate": ("Rotation", "rotation", ""),
    "patches": ("Patch textures", "", "features"),
    "harmonize": ("Harmonisation", "", ""),
    "cluster": ("Clusters", "", ""),
    "train": ("Model", "predictions", ""),
}


def perform(
    folder: Path, name: str, arguments: dict[str, Any], output: str, cache: str, cautions: list[str], **context: Any
) -> Answer:
    os.environ["ROBUSTRAD_CACHE"] = cache
    regions = arguments.pop if name in _PREVIEWS else arguments.get
    context |= {key: regions(key, None) for key in ("label", "labels")}
    work = Work(folder, folder if name in (*_PREVIEWS, "export", "export_paper") else Path(output), **context)
    with reporting_to(partial(tell, folder)):
        if "suv" in arguments:
            arguments["params"] = with_default_suv(read_mapping(arguments["params"]), arguments.pop("suv"))
        suit, params = arguments.pop("suit", None), arguments.get("params")
        if suit or (name in _PREVIEWS and params == AUTO):
            arguments["params"] = work.suited(params)
        elif suit is False and name in _BINNING and isinstance(params, dict) and not arguments.get("dictionary"):
            work.check_width(params)
        answer = TASKS[name](work, **arguments)
    return answer | {"summary": [*cautions, *answer.get("summary", ())]}


def command(name: str, work: Work, /, **arguments: Any) -> Answer:
    """Any command that takes a table and writes a folder."""
    title, first, offer = _SHOWN.get(name, (name.capitalize(), "", ""))
    return work.answer(title, getattr(robustrad, name)(work.input, work.output, **arguments), first, offer)


def extract(work: Work, **arguments: Any) -> Answer:
    results = robustrad.extract(work.input, output=work.output / "features.csv", **arguments)
    return work.answer("Features", results, offer="features")


def run(work: Work, **arguments: Any) -> Answer:
    from robustrad.study.file import SUFFIXES, load_study

    answer = command("run", work, **arguments)
    if work.input.suffix.lower() in SUFFIXES:
        answer["cohort"] = load_study(work.input, None, {}, {}).settings.cohort
    return answer


def predict(work: Work, model: str, **arguments: Any) -> Answer:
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
    cohort, folder = read_cohort(path), Path(path).absolute()
    table = cohort.table.assign(
        image=[str(row.image) for row in cohort.rows], mask=[str(row.mask) for row in cohort.rows]
    )
    hint = "A mask needs a word such as 'mask', 'label' or 'seg' in its path, and the rest of its image's name."
    return _built(work, table, [file.relative_to(folder).as_posix() for file in match_cohort(folder).unmatched], hint)


def scene_cohort(work: Work, unmatched: list[str]) -> Answer:
    hint = "A segmentation needs its scan as source volume, in its study or folder, in its name, or alone on its grid."
    return _built(replace(work, source={}), pd.DataFrame(work.source["rows"]), unmatched, hint)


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
    summary = [
        f"{len(rows):,} matched, of {rows['patient'].nunique():,} patient(s). {left}",
        "Check the patients, and fill in outcomes and sites, in the table view.",
    ]
    return work.answer("Cohort", Results(tables, summary=summary), offer="cohort")


TASKS: dict[str, Any] = {
    **{name: partial(command, name) for name in COMMANDS},
    **{task.__name__: task for task in (extract, run, predict, compare, check_study, save_study, export)},
    **{task.__name__: task for task in (export_paper, demo_cohort, demo_features, folder_cohort, scene_cohort)},
    **{name: getattr(previews, name) for name in _PREVIEWS},
}

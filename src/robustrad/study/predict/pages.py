"""A page for each predicted case, in a folder beside the table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.model.evaluation.shapley import shapley_values
from robustrad.model.file import Model
from robustrad.randomness import generator
from robustrad.report.pictures.patient import Patient, PatientPages, index_page
from robustrad.runtime.progress import announce
from robustrad.settings.sources import OutputPath
from robustrad.study.gallery import name_of
from robustrad.study.predict.new_cases import Ends, NewCases
from robustrad.study.results import Results

INDEX = "index.html"
_LONGEST_NAME = 40
_UNSTABLE = "The prediction is not stable: another contour or a rotation puts the case in another class or risk group."


def patient_pages(
    model: Model,
    new: NewCases,
    predictions: pd.DataFrame,
    outputs: np.ndarray,
    ends: Ends,
    doubts: Sequence[str],
    output: OutputPath,
    seed: int,
) -> Results:
    """``output`` is the table's path, and ``doubts`` hold for every case."""
    folder, decision = pages_folder(output), model.pipeline.decision
    pages = PatientPages(model, doubts, len(predictions))
    prepared, pictures = model.pipeline.preparation.apply(new.measured), defaultdict(list)
    for case, name, picture in new.pictures:
        pictures[case].append((name, picture))
    files, listed = {}, []
    for case, cells in enumerate(predictions.to_dict("records")):
        announce("Writing each case's page", case, len(predictions))
        name = name_of({role: cells.get(role) for role in ("patient", "case")}) or _unnamed(cells, case)
        warnings = [cells["warning"], _UNSTABLE * (cells.get("stable") is False)] if new.usable[case] else []
        patient = Patient(name, case + 1, pictures[case], [*filter(None, warnings)], cells["note"])
        if new.usable[case]:
            spans = {
                kind: (low[case], high[case]) for kind, (low, high) in ends.items() if np.isfinite(low[case]).all()
            }
            shares = shapley_values(decision, prepared[case], generator(seed, "shapley"))
            values = new.measured.values[case, decision.projection.columns]
            page, headline = pages.predicted(patient, values, outputs[case], spans, shares)
        else:
            page, headline = pages.failed(patient), "None"
        listed.append((patient, file := page_name(case + 1, name), headline))
        files[f"{folder}/{file}"] = page
    announce("Writing each case's page", len(predictions), len(predictions))
    files[f"{folder}/{INDEX}"] = index_page(listed)
    first = Path(output or "").parent / folder / (listed[0][1] if len(listed) == 1 else INDEX)
    return Results(files=files, summary=[f"For your own eyes, each case has a page: {first}"] if output else [])


def pages_folder(output: OutputPath) -> str:
    return f"{Path(output or 'predictions').name.partition('.')[0]}_pages"


def page_name(row: int, name: str) -> str:
    """The row keeps names apart where letter case is ignored, and keeps off Windows's reserved names."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return f"row-{row}_{re.sub('[^A-Za-z0-9]+', '-', letters)[:_LONGEST_NAME].strip('-')}".rstrip("_") + ".html"


def _unnamed(cells: dict, case: int) -> str:
    return Path(cells["image"]).name if isinstance(cells.get("image"), str) else f"Case {case + 1}"

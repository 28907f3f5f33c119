"""The demo and each preset give the numbers that were recorded, so that no change moves one unnoticed.

This shows that numbers have stayed, not that they are right. Where a change is meant to move them, run this file with
ROBUSTRAD_RECORD=1, read the difference in git, and give the upgrade step in the changelog.
"""

import json
import os
import re
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad.study.synthetic import write_cohort

QUICK = {"folds": 3, "repeats": 1, "inner_folds": 2, "bootstraps": 100}
COARSE = {"setting": {"binWidth": 25, "resampledPixelSpacing": [2, 2, 2]}}
FEW = COARSE | {"featureClass": {"shape": [], "firstorder": [], "glcm": ["Contrast", "Correlation", "Idm"]}}
PRESETS = {
    "endometriosis": {"params": FEW, "model": QUICK, "clustering": {"bootstraps": 5, "permutations": 99}},
    "patch-texture": {
        "params": FEW,
        "patches": {"patterns": [8], "sample": 2000},
        "model": QUICK | {"feature_counts": [1, 3]},
    },
    "perturbation": {"params": COARSE, "model": QUICK},
    "rotation": {"params": FEW, "rotation": {"angles": [20, 60]}, "model": QUICK},
}


def digest(texts):
    return sha256("\n".join(map(str, texts)).encode()).hexdigest()[:12]


def fingerprint(table):
    """A few values that change with any cell, and that bear a difference in the last digits."""
    numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
    scaled = np.arcsinh(np.nan_to_num(numbers, nan=-7, posinf=-8, neginf=-9)).ravel()
    return {
        "shape": table.shape,
        "columns": digest(table.columns),
        "text": digest(table.select_dtypes(exclude="number").to_numpy().ravel()),
        "numbers": scaled @ np.cos(np.arange(len(scaled))),
    }


def flattened(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in flattened(item, f"{path}/{key}").items()}


def assert_as_recorded(name, results, folder, cohort):
    new = pd.read_csv(cohort).head(2)
    new[["image", "mask"]] = new[["image", "mask"]].map(lambda path: str(cohort.parent / path))
    predicted = robustrad.predict(folder / "model.robustrad", new, jobs=1).table.drop(columns=["image", "mask"])
    tables = results.tables | {"new cases": predicted}
    found = {
        "summary": results.summary,
        "metrics": json.loads((folder / "metrics.json").read_bytes()),
        "tables": {title: fingerprint(table) for title, table in tables.items()},
    }
    text, path = json.dumps(found, indent=1), Path(__file__).with_name(f"{name}.json")
    if os.environ.get("ROBUSTRAD_RECORD"):
        path.write_text(text + "\n")
    # A table's one number sums thousands of cells, whose last bits depend on the processor. Calibration takes the log
    # odds of probabilities next to 1, which magnifies those bits.
    assert flattened(json.loads(text)) == {
        place: pytest.approx(value, rel=1e-7, abs=1e-4 if re.search("/numbers$|/calibration/", place) else 1e-6)
        if isinstance(value, float)
        else value
        for place, value in flattened(json.loads(path.read_text())).items()
    }


def assert_as_the_manual_says(preset, folder):
    """The titles and tables that docs/papers.md names for the preset's paper are there."""
    manual = (Path(__file__).parents[2] / "docs/papers.md").read_text(encoding="utf-8")
    part = next(part for part in manual.split("\n## ") if f"`{preset}`" in part.partition("\n")[0])
    sections = json.loads((folder / "report.json").read_bytes())["sections"]
    shown = [
        each.get("title") or each.get("caption", "") for section in sections for each in (section, *section["blocks"])
    ]
    titles = re.findall("“(.+?)”", part)
    assert len(titles) > 3
    assert [title for title in titles if not any(title in text for text in shown)] == []
    assert [name for name in re.findall(r"`(\w+\.csv)`", part) if not (folder / name).exists()] == []


def test_the_demo_gives_the_recorded_numbers(tmp_path):
    assert_as_recorded("demo", robustrad.demo(tmp_path, jobs=1), tmp_path, tmp_path / "synthetic/cohort.csv")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_gives_the_recorded_numbers(preset, tmp_path):
    cohort = write_cohort(tmp_path / "scans", patients=36)
    uneven = pd.read_csv(cohort).query("outcome == 'fine' or index < 24")  # So that there are classes to balance.
    uneven.to_csv(cohort, index=False)
    results = robustrad.run(cohort, tmp_path / "results", preset=preset, jobs=1, **PRESETS[preset])
    assert_as_the_manual_says(preset, tmp_path / "results")
    assert_as_recorded(preset, results, tmp_path / "results", cohort)

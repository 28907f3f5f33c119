"""Inputs modelled on the faults that users of other tools reported. Each folder states its right values."""

import json
import os
from pathlib import Path

import pytest

import robustrad

FOLDER = Path(os.environ.get("ROBUSTRAD_DATA", ""), "hard-files")
PARAMS = {"featureClass": {"firstorder": ["Mean", "Energy"], "shape": ["VoxelVolume"]}}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FOLDER.glob("*/expected.json")) or ["none found"])
def test_a_hard_file_gives_its_right_values_or_is_refused(data, name, capfd):
    folder = data / "hard-files" / name
    expected = json.loads((folder / "expected.json").read_bytes())
    table = robustrad.extract(folder / ("data" if "cohort" in expected else "cohort.csv"), params=PARAMS, jobs=1).table
    assert capfd.readouterr() == ("", "")
    if "refuse" in expected:
        assert table["status"].tolist() == ["failed"]
        assert str(folder) in table["note"][0]
        return
    assert "failed" not in set(table["status"]), table["note"].tolist()
    for feature in (key for key in expected if key.startswith("original_")):
        assert table[feature].to_numpy() == pytest.approx(expected[feature], rel=expected.get("tolerance", 1e-3))
    if "cohort" in expected:
        assert (sorted(set(table["patient"])), len(table)) == (expected["patients"], expected["rows"])

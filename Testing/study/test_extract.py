import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import robustrad
from robustrad.io.tables.files import read_table
from support.studies import FEW_FEATURES, command

MEAN = "original_firstorder_Mean"


def lesion(shape=(8, 9, 10)):
    """An image, its mask, and the mean under the mask."""
    values = np.random.default_rng(0).normal(100, 40, shape)
    inside = np.pad(np.ones([side - 4 for side in shape], np.uint8), 2)
    return sitk.GetImageFromArray(values), sitk.GetImageFromArray(inside), values[inside == 1].mean()


@pytest.fixture
def mean(tmp_path, monkeypatch):
    """Works in a folder with image.nrrd and mask.nrrd, whose mean this is."""
    monkeypatch.chdir(tmp_path)
    image, mask, mean = lesion()
    sitk.WriteImage(image, "image.nrrd")
    sitk.WriteImage(mask, "mask.nrrd")
    return mean


def cohort(**columns):
    return pd.DataFrame({"image": "image.nrrd", "mask": "mask.nrrd"} | columns)


def test_a_pair_gives_the_same_numbers_from_images_paths_and_the_shell(mean):
    features = robustrad.extract(*lesion()[:2])

    assert len(features) == 107
    assert features[MEAN] == pytest.approx(mean)
    assert robustrad.extract("image.nrrd", "mask.nrrd") == features
    assert robustrad.extract("image.nrrd", "mask.nrrd", output="python.csv") == features
    assert command("extract", "image.nrrd", "mask.nrrd", "-o", "shell.csv") == 0
    assert read_table("shell.csv").iloc[0][list(features)].to_dict() == features


def test_a_label_chooses_the_region(mean):
    image, mask, _ = lesion()
    sitk.WriteImage(mask + 1, "mask.nrrd")
    assert command("extract", "image.nrrd", "mask.nrrd", "-o", "out.csv") == 2
    assert command("extract", "image.nrrd", "mask.nrrd", "--label", 2, "-o", "out.csv") == 0
    assert read_table("out.csv")[MEAN][0] == pytest.approx(mean)
    assert robustrad.extract(image, mask + 1, {"setting": {"label": 2}})[MEAN] == pytest.approx(mean)


def test_a_failed_case_is_a_row_with_its_reason_and_exit_code_1(mean, capsys):
    cohort(patient=["007", "=1+1"], mask=["absent.nrrd", "mask.nrrd"], rating=[3, 5]).to_csv("cohort.csv", index=False)

    assert command("extract", "cohort.csv", "-o", "features.csv", "--jobs", 1) == 1

    table = read_table("features.csv")
    assert list(table)[:6] == ["image", "mask", "patient", "rating", "status", "note"]
    assert list(table["patient"]) == ["007", "=1+1"]
    assert list(table["status"]) == ["failed", "ok"]
    assert "absent.nrrd" in table["note"][0]
    assert table[MEAN].tolist() == pytest.approx([np.nan, mean], nan_ok=True)
    assert "absent.nrrd" in capsys.readouterr().out


def test_settings_and_versions_go_beside_the_table(mean, tmp_path):
    robustrad.extract(cohort(patient=["a"]), params={"setting": {"binWidth": 7}}, output="out/features.csv")
    record = json.loads((tmp_path / "out/features.settings.json").read_text())
    assert record["versions"]["numpy"] == np.__version__
    assert record["settings"]["extraction"]["setting"]["binWidth"] == 7


def test_each_sequence_gets_its_own_settings(mean):
    params = FEW_FEATURES | {"setting": {"normalizeScale": 10}, "sequences": {"t1": {"normalize": True}}}
    table = robustrad.extract(cohort(patient="a", sequence=["CT", "T1"]), params=params, jobs=1).table
    values = sitk.GetArrayFromImage(lesion()[0])
    assert table[MEAN].tolist() == pytest.approx([mean, 10 * (mean - values.mean()) / values.std(ddof=1)])


@pytest.mark.parametrize(
    ("sequences", "message"),
    [({"T1ww": {"binWidth": 5}}, "Did you mean 't1w'"), ({"CT": {"binwidth": 5}}, "binWidth"), (["CT"], "such as")],
)
def test_mistaken_settings_of_a_sequence_are_refused(mean, sequences, message):
    with pytest.raises(robustrad.InputError, match=message):
        robustrad.extract(cohort(patient="a", sequence=["CT", "T1w"]), params={"sequences": sequences})


def test_a_cohort_of_2d_images_gets_2d_shape(mean):
    image, mask, mean = lesion((9, 10))
    sitk.WriteImage(image, "image.nrrd")
    sitk.WriteImage(mask, "mask.nrrd")
    params = {"setting": {"force2D": True}, "featureClass": {"shape2D": ["PixelSurface"], "firstorder": ["Mean"]}}
    table = robustrad.extract(cohort(patient=["a", "b"]), params=params, jobs=1).table
    assert table[["original_shape2D_PixelSurface", MEAN]].iloc[1].tolist() == pytest.approx([30, mean])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", "-o", "out.csv"], "absent.csv"),
        (["image.nrrd", "-o", "out.csv"], "mask"),
        (["image.nrrd", "absent.nrrd", "-o", "out.csv"], "absent.nrrd"),
        (["image.nrrd", "mask.nrrd", "-o", "."], "is a folder"),
        (["image.nrrd", "mask.nrrd", "-o", "image.nrrd/out.csv"], "is a file"),
        (["image.nrrd", "mask.nrrd", "-o", "out.csv", "--jobs", 0], "1 or more"),
    ],
)
def test_unusable_input_exits_with_2_and_names_the_cause(mean, tmp_path, capsys, arguments, message):
    assert command("extract", *arguments) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_the_package_and_its_help_load_nothing_heavy():
    script = (
        "import atexit, sys; from robustrad.cli.app import main\n"
        "heavy = {'numpy', 'pandas', 'numba', 'SimpleITK', 'sklearn', 'matplotlib'}\n"
        "atexit.register(lambda: print('loaded:', sorted(heavy & set(sys.modules)))); main(['--help'])"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "extract" in shown
    assert "loaded: []" in shown


def test_a_fault_of_the_program_is_not_taken_for_a_finished_run(mean, monkeypatch, capsys):
    monkeypatch.setattr("robustrad.study.output.write_table", None)
    assert command("extract", "image.nrrd", "mask.nrrd", "-o", "out.csv") == 3
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.parametrize(("terminal", "shown"), [(True, "30/30"), (False, "Extracting features: 30 of 30\n")])
def test_progress_is_a_bar_in_a_terminal_and_lines_in_a_log(mean, monkeypatch, capsys, terminal, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    cohort(patient=range(30)).to_csv("cohort.csv", index=False)
    assert command("extract", "cohort.csv", "-o", "out.csv", "--jobs", 1) == 0
    assert shown in capsys.readouterr().err

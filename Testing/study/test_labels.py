"""``label`` and ``labels``, in each command that measures a cohort."""

import numpy as np
import pandas as pd
import pytest
import yaml

import robustrad
from robustrad.io.tables.files import read_table
from support.scans import intensities, placed, saved
from support.studies import command

MEAN = "original_firstorder_Mean"
PARAMS = {"featureClass": {"firstorder": ["Mean"]}}
SHAPE = (10, 24, 24)
LABELS = np.zeros(SHAPE, np.uint8)
LABELS[2:8, 3:11, 3:11], LABELS[2:8, 3:11, 11:20], LABELS[2:8, 13:21, 5:15] = 1, 2, 4


def scan(patient):
    return intensities(SHAPE, patient) + (patient % 2) * np.int16(300) * (LABELS == 2)


def means(*values, patients=range(4)):
    return pytest.approx([scan(one)[np.isin(LABELS, value)].mean() for one in patients for value in values])


def written_cohort(path, patients):
    mask = saved(placed(LABELS), path.with_name("mask.nii"))
    images = [saved(placed(scan(one)), path.with_name(f"{one}.nii")) for one in patients]
    outcomes = [one % 2 for one in patients]
    pd.DataFrame({"patient": patients, "image": images, "mask": mask, "outcome": outcomes}).to_csv(path, index=False)
    return path


@pytest.fixture
def cohort(tmp_path):
    return written_cohort(tmp_path / "cohort.csv", range(4))


@pytest.mark.parametrize(
    ("option", "regions", "values"), [("all", ["1", "2", "4"], [1, 2, 4]), ("1+2,4", ["1+2", "4"], [(1, 2), 4])]
)
def test_extract_makes_a_row_for_each_label(cohort, tmp_path, option, regions, values):
    assert command("extract", cohort, "--labels", option, "-o", tmp_path / "f.csv", "--jobs", 1) == 0
    table = read_table(tmp_path / "f.csv")
    assert table["region"].tolist() == regions * 4
    assert table[MEAN].tolist() == means(*values)


def test_one_image_with_all_its_labels_gives_a_table(cohort):
    table = robustrad.extract(cohort.with_name("0.nii"), cohort.with_name("mask.nii"), labels="all", jobs=1).table
    assert table[MEAN].tolist() == means(1, 2, 4, patients=[0])


@pytest.mark.parametrize(
    ("name", "settings"),
    [("perturb", {"perturbations": ["erosion"]}), ("rotate", {"angles": [10]}), ("patches", {}), ("check", {})],
)
def test_the_other_commands_take_both(cohort, name, settings):
    for chosen, labels in [({"label": "1+2"}, {"1+2"}), ({"labels": "all"}, {"1", "2", "4"})]:
        results = getattr(robustrad, name)(cohort, params=PARAMS, jobs=1, **chosen, **settings)
        assert results.failed == 0
        assert set(results.tables["check" if name == "check" else "features"]["label"]) == labels


def test_the_study_file_keeps_the_label_and_an_option_wins_over_it(cohort, tmp_path):
    study = tmp_path / "study.yaml"
    robustrad.init(cohort, study, label="1+2", params=PARAMS, steps=[])
    assert yaml.safe_load(study.read_text(encoding="utf-8"))["label"] == "1+2"
    assert robustrad.run(study, jobs=1).tables["features"][MEAN].tolist() == means((1, 2))
    assert robustrad.check(study, jobs=1).tables["check"]["label"].tolist() == ["1+2"] * 4
    assert command("run", study, "--labels", "all", "-o", tmp_path / "all", "--jobs", 1) == 0
    assert read_table(tmp_path / "all/features.csv")[MEAN].tolist() == means(1, 2, 4)
    assert command("init", cohort, "--label", 4, "-o", study) == 0
    assert robustrad.check(study, jobs=1).tables["check"]["voxels"].tolist() == [(LABELS == 4).sum()] * 4


def test_a_model_of_all_labels_is_tested_on_an_external_cohort_and_predicts(tmp_path):
    cohort, external = written_cohort(tmp_path / "a.csv", range(20)), written_cohort(tmp_path / "b.csv", range(20, 26))
    model = {"external": external, "repeats": 1, "folds": 3}
    robustrad.run(cohort, tmp_path / "out", labels="all", params=PARAMS, steps=["model"], model=model, jobs=1)
    predicted = robustrad.predict(tmp_path / "out/model.robustrad", external, labels="all", ranges=False, jobs=1).table
    assert predicted["prediction"].tolist() == ["0", "1"] * 3

import shutil
from dataclasses import fields, replace
from pathlib import Path

import pytest
import yaml

import robustrad
from robustrad.settings.model import ModelSettings
from robustrad.settings.presets import PRESETS
from robustrad.study.file import load_study
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES, command

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=3)


@pytest.fixture
def folder(pristine, tmp_path):
    return shutil.copytree(pristine.parent, tmp_path / "study")


def load(path, **overrides):
    return load_study(path, None, None, overrides)


def study_file(folder, text):
    (folder / "study.yaml").write_text(text)
    return folder / "study.yaml"


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_the_study_that_the_cohort_alone_would_give(folder, preset):
    assert command("init", folder / "cohort.csv", "--preset", preset, "-o", folder / "study.yaml") == 0
    from_file, from_cohort = load(folder / "study.yaml"), load_study(folder / "cohort.csv", preset, None, {})
    assert (
        from_file.settings == from_cohort.settings == replace(PRESETS[preset].study, cohort=str(folder / "cohort.csv"))
    )
    assert from_file.extraction == from_cohort.extraction


def test_init_spells_out_and_explains_every_setting(folder):
    reasons = robustrad.init(folder / "cohort.csv", folder / "study.yaml").summary
    text = (folder / "study.yaml").read_text()
    comments = " ".join(line.strip()[2:] for line in text.splitlines() if line.strip().startswith("#"))
    assert list(yaml.safe_load(text)["model"]) == [field.name for field in fields(ModelSettings)]
    assert all(field.metadata["description"] in comments for field in fields(ModelSettings))
    assert "CT" in reasons[0]
    assert reasons[0] in comments


def test_options_reach_the_file_and_odd_text_comes_back_unchanged(folder):
    title = "no: #1 \n 'Größe'"
    options = ["--title", title, "--outcome", "yes", "--clinical", "age,007", "--rotation-angles", "10,30", "--seed", 4]
    assert command("init", folder / "cohort.csv", "-o", folder / "study.yaml", *options) == 0
    settings = load(folder / "study.yaml").settings
    assert (settings.title, settings.seed, settings.rotation.angles) == (title, 4, (10, 30))
    assert (settings.model.outcome, settings.model.clinical) == ("yes", ("age", "007"))


def test_a_study_moves_with_its_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    robustrad.init("study/cohort.csv", "study/study.yaml", params=FEW_FEATURES)
    moved = folder.rename(tmp_path / "moved")
    assert load("moved/study.yaml").cohort.rows[0].image == moved / "images/synthetic-001.nrrd"


def test_overrides_win_over_the_file_and_the_file_over_its_preset(folder):
    (folder / "params.yaml").write_text("setting: {binWidth: 3}")
    text = "cohort: cohort.csv\npreset: rotation\nextraction: params.yaml\nrotation:\nmodel: {folds: 3, repeats: 4}"
    study = load(study_file(folder, text), model={"repeats": 2})
    assert study.settings.model == replace(PRESETS["rotation"].study.model, folds=3, repeats=2)
    assert study.settings.rotation == PRESETS["rotation"].study.rotation
    assert study.extraction.common.setting.binWidth == 3
    assert "Wavelet" in study.extraction.common.imageType


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cohort: cohort.csv\nmodle: {}", "Did you mean 'model'"),
        ("cohort: cohort.csv\nmodel: {repeat: 3}", "Did you mean 'repeats'"),
        ("cohort: cohort.csv\nmodel: {folds: 1}", "'model.folds' cannot be 1"),
        ("cohort: cohort.csv\nmodel: 3", "'model' cannot be 3"),
        ("cohort: cohort.csv\npreset: rotate", "Did you mean 'rotation'"),
        ("cohort: cohort.csv\nextraction: [1]", "'extraction' must hold"),
        ("cohort: cohort.csv\nextraction: {setting: {binwidth: 5}}", "Did you mean 'binWidth'"),
        ("cohort: cohort.csv\nmodel: {resamplers: [perturbation]}", "augmentation_draws"),
        ("cohort: cohort.csv\nversion: 3", "Update robustrad"),
        ("cohort: absent.csv", "absent.csv"),
        ("seed: 1", "names no cohort"),
        ("setting: {binWidth: 5}", "is a parameter file"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, text, message):
    with pytest.raises(robustrad.InputError, match=message):
        load(study_file(folder, text))


def test_a_preset_that_the_file_would_hide_is_refused(folder):
    with pytest.raises(robustrad.InputError, match="would hide"):
        load_study(study_file(folder, "cohort: cohort.csv\npreset: default"), "rotation", None, {})


def test_a_study_file_of_version_1_still_opens(folder):
    study = load(shutil.copy(FIXTURES / "study-1.yaml", folder))
    assert study.settings.steps == ("perturbation", "rotation", "patches", "harmonization", "clustering", "model")
    assert (study.settings.seed, study.settings.model.repeats, study.settings.rotation.angles) == (7, 2, (10, 30))
    assert study.extraction.of("T1").setting.binWidth == 5
    assert (study.settings.harmonization.scaling, study.settings.perturbation.test_shape) == ("none", False)
    assert (study.settings.clustering.clip, study.settings.clustering.smallest_cluster) == (None, 1)


@pytest.mark.parametrize(("version", "largest"), [(1, "2"), (2, "5")])
def test_a_breast_study_of_version_1_keeps_its_conventional_voxel_sizes(folder, version, largest):
    (path := folder / "breast.yaml").write_text(
        f"version: {version}\ncohort: cohort.csv\npatches: {{grid: full-breast}}"
    )
    assert load(path).settings.patches.filled().quantized_sizes[-1] == largest


def test_a_study_file_of_version_2_still_opens(folder):
    settings = load(shutil.copy(FIXTURES / "study-2.yaml", folder)).settings
    assert (settings.seed, settings.harmonization.scaling, settings.clustering.clip) == (7, "rank", 3)


def test_init_keeps_a_study_file_that_was_edited(folder, tmp_path):
    (tmp_path / "mine.yaml").write_text("title: my edits")
    for _ in range(2):
        robustrad.init(folder / "cohort.csv", tmp_path / "mine.yaml")
    assert [path.read_text() for path in tmp_path.glob("mine.old*")] == ["title: my edits"]

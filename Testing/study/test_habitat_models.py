"""Habitats in a study with a model: learnt in each fold, stored, and found again in new scans."""

import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad import InputError
from robustrad.model.file import from_bytes
from robustrad.runtime.workers import Workers
from robustrad.study.measure import cohort_of
from robustrad.study.predict.requirements import Requirements
from robustrad.study.predict.scans import from_scans
from robustrad.study.steps import model as model_step
from support.habitats import planted_cohort, write_lesion

FEW = {"featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean"]}}
PATIENTS = 15
FIRST_CUTS = np.array([-6, 1]).take(range(PATIENTS), mode="wrap") + np.arange(PATIENTS) / 10
FOLDS = {"folds": 2, "repeats": 1, "inner_folds": 2, "bootstraps": 100}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The outcome follows the share of the first habitat."""
    rows = planted_cohort(tmp_path_factory.mktemp("planted"), [(cut, 5) for cut in FIRST_CUTS])
    cuts = FIRST_CUTS.repeat(2)
    return rows.assign(outcome=np.where(cuts > 0, "large", "small"), amount=cuts, time=20 - cuts, event=1)


def study(cohort, steps=(), model=None, habitats=None, params=FEW, **more):
    settings = {"model": FOLDS | (model or {}), "habitats": {"stability": False} | (habitats or {})}
    return robustrad.run(cohort, steps=[*steps, "habitats", "model"], params=params, jobs=1, **settings | more)


def learnt_in_folds(monkeypatch, cohort, **settings):
    """The study's results, and each fold's training cases, habitats and dataset. The final model's come last."""
    folds, learn = [], model_step.with_learnt_features

    def watched(context, training, settings, teachers):
        for cases, fold in zip(teachers, learn(context, training, settings, teachers), strict=True):
            folds.append((cases, fold.table.habitats, fold.dataset))
            yield fold

    with monkeypatch.context() as patch:
        patch.setattr(model_step, "with_learnt_features", watched)
        return study(cohort, **settings), folds


def largest_difference(results, cohort):
    """Between the study's tables and what ``predict`` measures in the scans, relative to the value or to 1."""
    wanted = Requirements.of(from_bytes(results.files["model.robustrad"]))
    new = from_scans(wanted, cohort_of(cohort), Workers(1), 0, with_copies=False)
    table = pd.concat([results.tables["features"], results.tables["habitat_features"]])
    table = table.set_index(["patient", table["sequence"] + "_" + table["region"]])
    parts = [name.split("__") for name in wanted.needed]
    assert {"habitat", "lesion"} <= {part.split("_")[-1].split("-")[0] for part, _ in parts}
    expected = np.array([[table.at[(patient, part), name] for part, name in parts] for patient, _ in new.cases])
    found = new.measured.values[:, np.isin(wanted.names, wanted.needed)]
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    return np.nanmax(np.abs(found - expected) / np.maximum(np.abs(expected), 1))


@pytest.fixture(scope="module")
def trained(cohort):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return learnt_in_folds(monkeypatch, cohort)


def test_each_fold_has_the_habitats_of_its_training_patients_alone(trained, cohort):
    results, folds = trained
    assert results.metrics["auc"]["value"] > 0.9
    for (_, habitats, _), (_, tested) in zip(folds, results.tables["predictions"].groupby("fold"), strict=False):
        alone = cohort[~cohort["patient"].isin(tested["patient"])]
        expected = robustrad.habitats(alone, params=FEW, stability=False, jobs=1).files["habitats.json"]
        assert habitats["centres"] == expected["centres"]
    assert folds[0][1]["centres"] != folds[1][1]["centres"] != folds[2][1]["centres"]


def test_a_test_patients_scan_changes_nothing_that_was_learnt(trained, cohort, tmp_path, monkeypatch):
    changed = cohort.copy()
    changed.loc[:1, "image"] = [row["image"] for row in write_lesion(tmp_path, "p0", (8, 9), 99, gain=3)]
    unseen = 0
    for (cases, before, data), (same_cases, after, other) in zip(
        trained[1], learnt_in_folds(monkeypatch, changed)[1], strict=True
    ):
        assert np.array_equal(cases, same_cases)
        assert (before != after) == (0 in cases)
        if 0 not in cases:
            np.testing.assert_array_equal(data.measured.values[1:], other.measured.values[1:])
            unseen += 1
    assert unseen == 1


def test_held_out_patients_change_nothing_in_the_model_by_scan_or_outcome(cohort, tmp_path):
    cohort = cohort[:20].assign(part=np.where(np.arange(20) < 4, "test", "train"))
    changed = cohort.assign(outcome=[*cohort["outcome"][:4][::-1], *cohort["outcome"][4:]])
    changed.loc[:1, "image"] = [row["image"] for row in write_lesion(tmp_path, "p0", (-2, 2), 99, gain=3)]
    first, second = (study(rows, model={"test_where": "part=test"}) for rows in (cohort, changed))
    assert first.files["model.robustrad"] == second.files["model.robustrad"]
    assert len(first.tables["external_predictions"]) == 2


def test_the_model_holds_its_habitats_and_names_no_patient_or_path(trained, cohort):
    content = trained[0].files["model.robustrad"]
    assert from_bytes(content).habitats["centres"] == trained[0].files["habitats.json"]["centres"]
    text = zipfile.ZipFile(BytesIO(content)).read("model.json").decode()
    assert not any(word in text for word in ("p11", "nrrd", "planted"))
    assert largest_difference(trained[0], cohort[:4]) == 0


def test_predict_gives_ranges_and_fails_only_the_case_without_a_sequence(trained, cohort):
    model = trained[0].files["model.robustrad"]
    table = robustrad.predict(model, cohort[:3].drop(columns="outcome"), jobs=1).table
    assert table["status"].tolist() == ["ok", "failed"]
    assert table["prediction"][0] == "small"
    assert table["contour_low"][0] < table["contour_high"][0]
    assert "no row of the sequence 'T2'" in table["note"][1]


def test_a_lesion_that_lacks_habitats_is_predicted_with_a_warning(trained, tmp_path):
    uniform = pd.DataFrame(write_lesion(tmp_path, "new", (98, 99), 0))
    (row,) = robustrad.predict(trained[0].files["model.robustrad"], uniform, ranges=False, jobs=1).table.itertuples()
    assert (row.status, row.prediction) == ("ok", "large")
    assert "missing" in row.warning


def test_a_models_map_shows_the_lesions_features_and_no_habitats(trained, cohort):
    scan, model = cohort.loc[0, ["image", "mask"]], trained[0].files["model.robustrad"]
    maps = robustrad.maps(*scan, model=model, known={"sequence": "T1"})
    assert list(maps) == ["contribution"]
    with pytest.raises(InputError, match="region=lesion"):
        robustrad.maps(*scan, model=model, known={"sequence": "T1", "region": "habitat-1"})


@pytest.mark.parametrize(
    ("model", "metric"), [({"time": "time", "event": "event"}, "c_index"), ({"outcome": "amount"}, "r2")]
)
def test_habitats_serve_survival_and_amounts(cohort, model, metric):
    model |= {"outcome_type": "continuous"} if metric == "r2" else {}
    results = study(cohort[cohort["sequence"] == "T2"], model=model, habitats={"count": 2, "measure": "share"})
    assert results.metrics[metric]["value"] > 0.7
    assert "habitat-1__habitat_share" in results.tables["model_features"]["feature"].tolist()


def test_the_robustness_filters_judge_habitats_found_anew_in_each_copy(cohort, monkeypatch):
    copies = {"rotation": {"angles": [40], "sampling": "exact"}, "perturbation": {"perturbations": ["erosion"]}}
    model = {"robustness_filters": ["perturbation", "rotation"]}
    results, folds = learnt_in_folds(monkeypatch, cohort[:24], steps=copies, model=model, **copies)
    dataset = folds[-1][2]
    names, robust = dataset.measured.names.tolist(), dataset.tests[0][1].table().set_index("feature")
    share = names.index("T1_habitat-1__habitat_share")
    assert 0.9 < robust["icc_erosion"].iloc[share] < 1
    assert robust["tested"].iloc[share]
    # The sequences turn together, so the same tissue keeps its habitat.
    assert 0 < np.abs(dataset.turned[40][:, share] - dataset.measured.values[:, share]).max() < 0.05
    assert "T1_lesion__habitat_share" not in names
    wanted = Requirements.of(from_bytes(results.files["model.robustrad"]))
    new = from_scans(wanted, cohort_of(cohort[:2]), Workers(1), 0, with_copies=False).measured
    needed = np.isin(wanted.names, wanted.needed)
    assert new.values[0, needed] == pytest.approx(dataset.measured.values[0, np.isin(names, wanted.needed)])


def test_habitats_of_maps_are_reproduced_under_the_ibsis_convention(cohort):
    setting = {"convention": "ibsi", "resampledPixelSpacing": [2.5] * 3, "resegmentOutliers": 3}
    params = {"setting": setting, "featureClass": {"firstorder": ["Mean"]}, "imageType": {"Original": {}, "Mean": {}}}
    results = study(cohort[:16], params=params, habitats={"maps": ["original_firstorder_Median_Y12H"]})
    assert "original_firstorder_Mean_Q4LE" in results.tables["habitat_features"]
    assert largest_difference(results, cohort[:2]) < 1e-12


def test_readers_and_several_regions_each_have_habitats(cohort):
    rows = cohort[:16].query("sequence == 'T2'")
    rows = pd.concat([rows.assign(region=region, reader=reader) for region in ("GTVp", "GTVn") for reader in "ab"])
    results = study(rows, habitats={"count": 2, "measure": "share"}, model={"robustness_filters": ["readers"]})
    model = results.files["model.robustrad"]
    shares = [name for name in from_bytes(model).pipeline.names if "habitat" in name]
    assert shares == [f"{region}-habitat-{number}__habitat_share" for region in ("GTVn", "GTVp") for number in (1, 2)]
    predicted = robustrad.predict(model, rows.query("patient == 'p0'"), ranges=False, jobs=1).table
    assert predicted["prediction"].tolist() == ["small"]


def test_time_points_share_their_habitats_and_give_the_change_of_each_share(cohort, tmp_path):
    rows = cohort[:16].query("sequence == 'T2'")
    images = [write_lesion(tmp_path, f"p{number}", (number / 2, 9), 50 + number)[1]["image"] for number in range(8)]
    rows = pd.concat([rows.assign(timepoint="baseline"), rows.assign(timepoint="week 6", image=images)])
    results = study(rows, habitats={"count": 2, "measure": "share"}, delta="absolute")
    table = results.tables["habitat_features"].query("patient == 'p0' and region == 'habitat-1'")
    before, after = table["habitat_share"]
    assert table.filter(regex="delta.*share").iloc[1, 0] == pytest.approx(after - before)
    model = results.files["model.robustrad"]
    assert any("delta" in name and "share" in name for name in from_bytes(model).pipeline.needed)
    assert not robustrad.predict(model, rows.query("patient == 'p0'"), jobs=1).failed


def test_a_table_of_habitats_learnt_on_everyone_is_not_taken_for_honest(cohort, tmp_path):
    table = robustrad.habitats(cohort, tmp_path, params=FEW, stability=False, jobs=1).table
    results = robustrad.train(tmp_path / "features.csv", jobs=1, **FOLDS)
    assert any(one.startswith("Caution") and "have seen the test scans" in one for one in results.summary)
    model = results.files["model.robustrad"]
    from_scan, from_table = (
        robustrad.predict(model, rows, ranges=False, jobs=1).table.filter(like="probability_")
        for rows in (cohort[:4], table[:12])
    )
    pd.testing.assert_frame_equal(from_scan, from_table)
    other = robustrad.habitats(cohort[:4], params=FEW, stability=False, jobs=1).table
    with pytest.raises(InputError, match="habitats are other ones"):
        robustrad.predict(model, other)


def test_a_study_of_sarcomas_with_a_ring_and_habitats_is_reproduced_from_the_scans(data, tmp_path):
    rows = pd.read_csv(data / "sarcoma" / "cohort.csv").drop(columns=["site", "scanner"])
    rows = rows[rows["patient"].str[-2:].isin(["02", "03", "08", "12", "15", "19", "24", "25", "35", "42"])]
    rows = rows.assign(**{role: [str(data / "sarcoma" / path) for path in rows[role]] for role in ("image", "mask")})
    rows["outcome"] = ["a", "a", "b", "b"] * 5
    params = FEW | {"setting": {"resampledPixelSpacing": [4, 4, 4]}, "sequences": {"MR_T1": {"normalize": True}}}
    habitats = {"maps": ["original_firstorder_Variance"]}
    results = study(rows, params=params, habitats=habitats, rings=["0:8"], output=tmp_path)
    assert not results.failed
    assert "MR_T1_ring-0-8mm__original_firstorder_Mean" in from_bytes(results.files["model.robustrad"]).pipeline.needed
    assert largest_difference(results, rows[:6]) == 0
    report = (tmp_path / "report.html").read_text()
    assert "assigned to 3 habitats by MR_T1 intensity, MR_T1 local variance, PET intensity and" in report
    assert "learnt afresh from the training patients" in report
    assert len(list(tmp_path.glob("labels/*.nrrd"))) == len(rows)

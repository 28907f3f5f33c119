import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import robustrad
from robustrad import InputError
from robustrad.cli.app import main
from robustrad.study.predict import scans
from robustrad.study.synthetic import write_cohort
from support.feature_tables import QUICK, feature_table, perturbed, rotated

PATCHES = {"conventional": False, "ratios": [1], "voxel_sizes": ["2"], "patch_sizes": [3], "patterns": [8]}
PARAMS = {
    "setting": {"binWidth": 10, "resampledPixelSpacing": [2, 2, 2]},
    "imageType": {"Original": {}, "Wavelet": {}},
    "featureClass": {"glcm": ["Contrast", "Correlation", "Idm"], "shape": ["MeshVolume"]},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    cohort = write_cohort(folder, patients=12)
    robustrad.extract(cohort, params=PARAMS, output=folder / "table.csv", jobs=1)
    (model := folder / "model.robustrad").write_bytes(trained(folder / "table.csv", selectors=["anova"]))
    first = pd.read_csv(cohort).iloc[0]
    pair = folder / first["image"], folder / first["mask"]
    return SimpleNamespace(
        folder=folder,
        cohort=cohort,
        model=model,
        pair=pair,
        expected=robustrad.predict(model, folder / "table.csv").table,
    )


@pytest.fixture(scope="module")
def table_model():
    return trained(feature_table(60, signal=3))


def trained(table, **settings):
    return robustrad.train(table, **QUICK, **settings).files["model.robustrad"]


def probabilities(table):
    return table.filter(like="probability_").to_numpy()


@pytest.mark.parametrize("respell", [str.upper, lambda name: name.replace("_", " ").title()])
def test_features_are_found_in_another_letter_case_or_punctuation(table_model, respell):
    table = feature_table(60, signal=3)
    respelt = table.rename(columns=respell)
    expected, found = (robustrad.predict(table_model, one).table for one in (table, respelt))
    np.testing.assert_array_equal(probabilities(found), probabilities(expected))


def test_a_new_process_predicts_from_scans_what_was_predicted_from_their_features(study, tmp_path):
    command = ["predict", study.model, study.cohort, "-o", tmp_path / "out.csv", "--no-ranges", "--jobs", "1"]
    subprocess.run([sys.executable, "-m", "robustrad", *command], check=True, capture_output=True)
    predicted = pd.read_csv(tmp_path / "out.csv")
    assert np.ptp(probabilities(predicted)[:, 0]) > 0.3
    assert probabilities(predicted) == pytest.approx(probabilities(study.expected), abs=1e-9)
    assert predicted["prediction"].tolist() == study.expected["prediction"].tolist()


def test_one_scan_gets_its_ranges_from_only_the_features_needed(study, monkeypatch):
    asked, extractor = [], scans.Extractor
    monkeypatch.setattr(
        scans, "Extractor", lambda *given, **named: asked.extend(named["only"]) or extractor(*given, **named)
    )
    results = robustrad.predict(study.model, *study.pair, known={"site": "site a"})
    case = results.table.iloc[0]
    assert case["probability_fine"] == pytest.approx(study.expected["probability_fine"][0])
    for kind in ("contour", "rotation"):
        assert case[f"{kind}_low"] <= case["probability_fine"] <= case[f"{kind}_high"] != case[f"{kind}_low"]
    assert 0 < len(asked) < 28
    assert case["drivers"].split(" ")[0] in asked
    assert results.summary[0].startswith(f"Prediction: {case['prediction']}.")


def test_a_model_of_a_rotation_study_predicts_from_scans_through_the_same_resampling(study, tmp_path):
    robustrad.rotate(study.cohort, tmp_path, params=PARAMS, angles=[30], aggregation="orientation", jobs=1)
    model = trained(tmp_path / "features.csv", feature_sets=["averaged-wavelet"], tune=False)
    from_table = robustrad.predict(model, tmp_path / "features.csv").table
    from_scan = robustrad.predict(model, *study.pair, known={"site": "Site A"}, ranges=False).table
    assert probabilities(from_scan)[0] == pytest.approx(probabilities(from_table)[0], abs=1e-9)
    assert (from_table["rotation_high"] > from_table["rotation_low"]).all()


def test_a_scan_that_cannot_be_read_fails_alone(study, tmp_path):
    cohort = pd.read_csv(study.cohort)[:3]
    cohort.loc[1, "mask"] = "lost.nrrd"
    cohort.to_csv(study.folder / "broken.csv", index=False)
    with pytest.raises(SystemExit) as exit_:
        main(
            [
                "predict",
                str(study.model),
                str(study.folder / "broken.csv"),
                "-o",
                str(tmp_path / "out.csv"),
                "--jobs",
                "1",
            ]
        )
    predicted = pd.read_csv(tmp_path / "out.csv")
    assert exit_.value.code == 1
    assert predicted["status"].tolist() == ["ok", "failed", "ok"]
    assert "lost.nrrd" in predicted["note"][1]
    assert predicted.loc[1, "prediction":"warning"].isna().all()


def test_scans_are_refused_by_a_model_that_does_not_know_their_settings(study, table_model):
    with pytest.raises(InputError, match="train it again with --params"):
        robustrad.predict(table_model, *study.pair)


def test_a_case_is_predicted_alike_whatever_its_company_or_outcome(table_model):
    new = feature_table(10, signal=3, seed=1)
    together = robustrad.predict(table_model, new).table
    alone = robustrad.predict(table_model, new[7:8].drop(columns="outcome").iloc[:, ::-1]).table
    assert probabilities(alone)[0] == pytest.approx(probabilities(together)[7], abs=1e-12)
    assert together["prediction"].tolist() == new["outcome"].tolist()


def test_the_drivers_are_the_features_with_the_signal_and_point_the_predictions_way(table_model):
    for _, case in robustrad.predict(table_model, feature_table(6, signal=3, seed=1)).table.iterrows():
        assert f"_F0 ({'+' if case['prediction'] == 'malignant' else '-'}" in case["drivers"].split("; ")[0]


def test_cases_unlike_the_training_cases_are_warned_of(table_model):
    new = feature_table(40, signal=3, seed=1)
    new.loc[0, "original_glcm_F0"] = 1000
    new.loc[1, "site"] = "Elsewhere"
    new.loc[2, "original_glcm_F0"] = np.nan
    warnings = robustrad.predict(table_model, new).table["warning"]
    assert "original_glcm_F0 is far outside" in warnings[0]
    assert "is not harmonised: site 'Elsewhere'" in warnings[1]
    assert "original_glcm_F0 is missing" in warnings[2]
    assert (warnings[3:] != "").mean() < 0.15


def test_a_perturbed_table_gives_each_cases_range_and_whether_its_class_holds(table_model):
    table = perturbed(feature_table(4, signal=3, seed=1))
    signal = table.filter(like="_F0").columns
    eroded_first = (table["variant"] == "erosion") & (table["case"] == "lesion-000")
    table.loc[eroded_first, signal] = 10 if table["outcome"][0] == "benign" else -10
    predicted = robustrad.predict(table_model, table).table
    assert predicted["stable"].tolist() == [False, True, True, True]
    assert predicted["contour_low"][0] < predicted["threshold"][0] < predicted["contour_high"][0]


def test_what_a_model_needs_and_a_table_lacks_is_named():
    t1 = feature_table(24, signal=3).assign(sequence="T1")
    both = pd.concat([t1, t1.assign(sequence="T2")], ignore_index=True).assign(stage=lambda own: own["outcome"].str[0])
    model = trained(both, clinical=["stage"], tune=False)
    assert len(robustrad.predict(model, both.assign(sequence=both["sequence"].str.lower())).table) == 24
    for table, message in [
        (both.drop(columns="original_glcm_F0"), "lacks 1 of .* original_glcm_F0"),
        (both.drop(columns="stage"), "no column 'stage'"),
        (both.drop(columns="sequence"), "needs T1, T2 of each case"),
        (both[:24], "needs the sequence 'T2'"),
    ]:
        with pytest.raises(InputError, match=message):
            robustrad.predict(model, table)


def test_a_table_that_was_made_differently_is_refused(study, tmp_path):
    finer = PARAMS | {"setting": PARAMS["setting"] | {"binWidth": 5}}
    robustrad.extract(*study.pair, finer, output=tmp_path / "finer.csv")
    with pytest.raises(InputError, match=r"binWidth = 5.* 10.* in the model"):
        robustrad.predict(study.model, tmp_path / "finer.csv")
    with pytest.raises(InputError, match=r"binWidth = 10.* 5.* in --params"):
        trained(study.folder / "table.csv", params=finer)
    harmonised = robustrad.harmonize(study.folder / "table.csv", jobs=1).table
    with pytest.raises(InputError, match="Give the raw table"):
        robustrad.predict(study.model, harmonised)
    with pytest.raises(InputError, match="Train it on the raw table"):
        robustrad.predict(trained(harmonised), *study.pair)


def test_images_in_memory_are_predicted_as_their_files_are(study):
    images = [sitk.ReadImage(path) for path in study.pair]
    predicted = robustrad.predict(study.model, *images, known={"Site": "Site A"}, ranges=False).table
    assert probabilities(predicted)[0] == pytest.approx(probabilities(study.expected)[0])
    assert "--known site=NAME" in robustrad.predict(study.model, *images, ranges=False).summary[-1]
    with pytest.raises(InputError, match="Did you mean 'site'"):
        robustrad.predict(study.model, *images, known={"sit": "Site A"})


def test_a_patch_model_carries_its_dictionary_and_refuses_features_of_another(study, tmp_path):
    for seed in (0, 1):
        robustrad.patches(study.cohort, tmp_path / str(seed), seed=seed, jobs=1, **PATCHES)
    model = trained(tmp_path / "0/features.csv", tune=False)
    from_scan = robustrad.predict(model, *study.pair, known={"site": "Site A"}).table
    from_table = robustrad.predict(model, tmp_path / "0/features.csv").table
    assert probabilities(from_scan)[0] == pytest.approx(probabilities(from_table)[0], abs=1e-9)
    assert from_scan["rotation_low"][0] < from_scan["rotation_high"][0]
    with pytest.raises(InputError, match="another dictionary"):
        robustrad.predict(model, tmp_path / "1/features.csv")


@pytest.mark.parametrize("role", ["sequence", "region"])
def test_rows_that_training_would_have_kept_apart_are_not_averaged(table_model, role):
    new = feature_table(4, signal=3, seed=1)
    with pytest.raises(InputError, match=r"several sequences or regions \(A, B\)"):
        robustrad.predict(table_model, pd.concat([new.assign(**{role: name}) for name in "AB"]))
    assert len(robustrad.predict(table_model, new.assign(**{role: list("ABAB")})).table) == 4


def test_a_rotation_studys_features_and_plain_ones_do_not_stand_in_for_each_other(table_model, tmp_path):
    plain = feature_table(24, signal=3)
    with pytest.raises(InputError, match="a table from 'robustrad extract'"):
        robustrad.predict(table_model, rotated(plain))
    with pytest.raises(InputError, match="a table from 'robustrad rotate'"):
        robustrad.predict(trained(rotated(plain), tune=False), plain)
    plain.to_csv(tmp_path / "external.csv", index=False)
    with pytest.raises(InputError, match="a table from 'robustrad rotate'"):
        trained(rotated(plain), external=tmp_path / "external.csv")


def test_a_scan_is_measured_with_the_settings_of_its_own_sequence(study, tmp_path):
    cohort = pd.read_csv(study.cohort).assign(sequence=6 * ["T1"] + 6 * ["T2"])
    cohort.to_csv(study.folder / "sequences.csv", index=False)
    params = PARAMS | {"sequences": {"T1": {"binWidth": 40}}}
    robustrad.extract(study.folder / "sequences.csv", params=params, output=tmp_path / "table.csv", jobs=1)
    model = trained(tmp_path / "table.csv", tune=False)
    from_scan = robustrad.predict(model, *study.pair, known={"site": "Site A", "sequence": "T1"}, ranges=False).table
    from_table = robustrad.predict(model, tmp_path / "table.csv").table
    assert probabilities(from_scan)[0] == pytest.approx(probabilities(from_table)[0], abs=1e-9)
    with pytest.raises(InputError, match="--known sequence=NAME"):
        robustrad.predict(model, *study.pair)

"""Held-out patients, external cohorts, new sites, and what radiomics adds to clinical columns."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import robustrad
from robustrad import InputError
from robustrad.stats.calibration import logistic_slope
from robustrad.study.file import load_study
from robustrad.study.synthetic import write_cohort
from support.feature_tables import (
    AMOUNT,
    QUICK,
    SURVIVAL,
    VOLUME,
    feature_table,
    perturbed,
    rotated,
    with_time_and_amount,
)
from support.studies import command

MODEL, PROBABILITY = "model.robustrad", "probability_malignant"
FLIPPED = {"benign": "malignant", "malignant": "benign"}


def train(table, *output, **settings):
    return robustrad.train(table, *output, **QUICK | {"tune": False} | settings)


def others(seed, **arguments):
    table = feature_table(30, signal=1, seed=seed, **arguments)
    return table.assign(patient=f"cohort{seed} " + table["patient"])


def features(table):
    return [name for name in table if "_glcm_" in name]


@pytest.mark.parametrize(
    "with_copies", [lambda table: table, perturbed, rotated], ids=["plain", "perturbed", "rotated"]
)
def test_held_out_patients_leave_no_trace_in_the_model_or_its_validation(with_copies):
    table = feature_table(45, signal=1, lesions=2)
    west = table["site"] == "West"
    table = with_copies(table.assign(group=np.where(west & (table.index % 2 == 0), 1, 0)))  # One lesion of each.
    held = train(table, test_where="Group=1", clinical="age", new_sites="adapt")
    without = train(table[table["site"] != "West"], clinical="age", ignore="group")
    assert held.files[MODEL] == without.files[MODEL]
    pd.testing.assert_frame_equal(held.table, without.table)
    assert (held.metrics["external"]["cases"], held.metrics["external"]["patients"]) == (30, 15)


def test_a_patient_who_shares_a_scan_with_a_test_patient_is_held_out_too():
    table = feature_table(36, signal=1)
    twin = table[table["site"] == "West"].head(1).assign(patient="twin", site="North")
    results = train(pd.concat([table, twin]), test_where="site=west")
    assert "twin" not in set(results.table["patient"])
    assert (results.metrics["external"]["cases"], results.metrics["external"]["patients"]) == (13, 12)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("site", "COLUMN=VALUE"),
        ("site=Wset", "No row has 'Wset'.*West"),
        ("centre=West", "no column 'centre'"),
        ("outcome=benign", "cannot be chosen by their outcome"),
        ("patient=person-001", "names single cases"),
        ("everyone=yes", "nobody to train on"),
    ],
)
def test_a_condition_that_cannot_hold_patients_out_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        train(feature_table().assign(everyone="yes"), test_where=condition)


def test_each_cohort_has_its_predictions_baselines_and_calibration_and_no_path_is_told(tmp_path):
    table, cohorts = feature_table(90, signal=0.6), [others(1), others(2)]
    paths = [tmp_path / folder / "features.csv" for folder in ("one, with a comma", "two")]
    for cohort, path in zip(cohorts, paths, strict=True):
        path.parent.mkdir()
        cohort.assign(site="East").to_csv(path, index=False)
    table.to_csv(tmp_path / "table.csv", index=False)
    options = ["--folds", 3, "--repeats", 1, "--bootstraps", 100, "--jobs", 1, "--no-tune", "--clinical", "age"]
    options += ["--test-where", "site=West", "--external", paths[0], "--external", paths[1]]
    out = tmp_path / "out"
    assert command("train", tmp_path / "table.csv", "-o", out, *options) == 0

    found = json.loads((out / "metrics.json").read_bytes())["external_cohorts"]
    assert list(found) == ["site=West", "features (1)", "features (2)"]
    training = table[table["site"] != "West"]
    cohorts = [table[table["site"] == "West"], *(cohort.assign(site="East") for cohort in cohorts)]
    for number, (cohort, result) in enumerate(zip(cohorts, found.values(), strict=True), 1):
        stored, present = pd.read_csv(out / f"external_predictions_{number}.csv"), cohort["outcome"] == "malignant"
        predicted = robustrad.predict(out / MODEL, cohort).table[PROBABILITY]
        assert stored["patient"].tolist() == cohort["patient"].tolist()
        assert stored[PROBABILITY].to_numpy() == pytest.approx(predicted)
        assert result["auc"]["value"] == pytest.approx(auc := roc_auc_score(present, predicted))
        slope = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(predicted.to_frame()), present).coef_.item()
        assert result["calibration"]["slope"]["value"] == pytest.approx(slope, rel=1e-4)
        assert result["calibration"]["observed_minus_predicted"]["value"] == pytest.approx(
            present.mean() - predicted.mean()
        )
        for name, column in (("volume", VOLUME), ("clinical", "age")):
            # The direction is the training patients', whatever this cohort's own is. Beyond their range, cases tie.
            direction = np.sign(roc_auc_score(training["outcome"], training[column]) - 0.5)
            expected = roc_auc_score(present, direction * cohort[column].clip(*training[column].agg(["min", "max"])))
            assert result["baselines"][name]["value"] == pytest.approx(expected, abs=0.01)
            assert result["baselines"][name]["model_gain"]["value"] == pytest.approx(auc - max(expected, 0.5), abs=0.01)
    for name in ("report.html", "metrics.json", "settings.json"):
        text = (out / name).read_text(encoding="utf-8")
        assert "features (2)" in text
        assert tmp_path.name not in text
        assert "person-" not in text


def test_the_volume_is_a_baseline_though_the_model_has_no_use_for_it():
    results = train(feature_table(45, signal=2), test_where="site=West", feature_sets="wavelet")
    assert set(results.metrics["external"]["baselines"]) == {"volume"}
    assert results.metrics["external"]["baselines"]["volume"]["value"] != 0.5


@pytest.mark.parametrize("sites", [("North", "South"), ("North", "North")], ids=["two sites", "one site"])
def test_a_new_site_is_adapted_from_its_features_and_never_from_its_outcomes(sites):
    table = feature_table(150, signal=1.5)
    table[features(table)] -= table["site"].map({"North": 0, "South": 1, "West": 2}).to_numpy()[:, None]
    table["site"] = table["site"].replace(dict(zip(("North", "South"), sites, strict=True)))
    west = table["site"] == "West"
    table.loc[west, features(table)] += 1
    left, adapted = (train(table, test_where="site=West", new_sites=choice) for choice in ("leave", "adapt"))
    assert left.metrics["external"]["calibration"]["observed_minus_predicted"]["value"] < -0.2
    assert abs(adapted.metrics["external"]["calibration"]["observed_minus_predicted"]["value"]) < 0.1
    assert (left.metrics["external"]["adapted_sites"], adapted.metrics["external"]["adapted_sites"]) == (
        {},
        {"West": 50},
    )
    assert "adapted to West" in str(adapted.sections)
    assert "adapted" not in str(left.sections)

    def predicted(results, rows, **options):
        return (
            robustrad.predict(results.files[MODEL], rows.drop(columns="outcome"), **options)
            .table[PROBABILITY]
            .to_numpy()
        )

    tested = adapted.tables["external_predictions"][PROBABILITY].to_numpy()
    assert predicted(adapted, table[west], new_sites="adapt") == pytest.approx(tested)
    assert predicted(adapted, table[west]) == pytest.approx(left.tables["external_predictions"][PROBABILITY])
    assert predicted(adapted, table[~west], new_sites="adapt") == pytest.approx(predicted(left, table[~west]))
    table.loc[west, "outcome"] = table["outcome"].map(FLIPPED)
    table.loc[table.index[west][:10], "outcome"] = None
    again = train(table, test_where="site=West", new_sites="adapt").tables["external_predictions"]
    assert np.array_equal(again[PROBABILITY], tested[10:])


@pytest.mark.parametrize("scaling", ["rank", "z-score"])
def test_a_model_of_few_features_is_adapted_as_predict_does_and_warns_of_no_others(scaling):
    table = feature_table(90, signal=1)
    few = {"selectors": "fisher", "feature_counts": 4, "scaling": scaling}
    results = train(table, test_where="site=West", new_sites="adapt", **few)
    predicted = robustrad.predict(results.files[MODEL], table[table["site"] == "West"], new_sites="adapt").table
    assert predicted[PROBABILITY].to_numpy() == pytest.approx(results.tables["external_predictions"][PROBABILITY])
    assert not predicted["warning"].str.contains("ComBat|harmonised").any()


def test_adapting_without_combat_is_refused():
    table = feature_table(signal=1).drop(columns="site")
    with pytest.raises(InputError, match="needs raw features and the training cases' site"):
        train(table, new_sites="adapt")
    with pytest.raises(InputError, match="has no ComBat fit"):
        robustrad.predict(train(table).files[MODEL], table, new_sites="adapt")


def test_a_study_of_scans_keeps_its_test_patients_from_the_settings_the_dictionary_and_the_model(tmp_path):
    cohort = pd.read_csv(path := write_cohort(tmp_path, patients=18))
    cohort.assign(part=["test", "train", "train"] * 6).to_csv(path, index=False)
    cohort.assign(part="train")[cohort.index % 3 > 0].to_csv(rest := path.with_name("rest.csv"), index=False)
    assert (
        load_study(path, None, None, {"model": {"test_where": "part=test"}}).reasons
        == load_study(rest, None, None, {}).reasons
    )
    model = {"folds": 2, "repeats": 1, "inner_folds": 2, "bootstraps": 100, "tune": False, "feature_sets": ["patch"]}
    params = {
        "setting": {"binWidth": 25, "resampledPixelSpacing": [2, 2, 2]},
        "featureClass": {"shape": ["MeshVolume"]},
    }
    study = {"params": params, "steps": ["patches", "model"], "patches": {"patterns": [4], "sample": 1000}, "jobs": 1}
    held = robustrad.run(path, model=model | {"test_where": "part=test"}, **study)
    assert held.files[MODEL] == robustrad.run(rest, model=model, **study).files[MODEL]
    assert held.metrics["external"]["cases"] == 6
    assert "volume" in held.metrics["external"]["baselines"]


@pytest.mark.parametrize("written", ["a.csv", ["a.csv"], ["a.csv", "more/b.csv"]])
def test_a_study_file_names_one_external_table_or_several_from_its_own_folder(tmp_path, written):
    pd.DataFrame({"image": ["a.nii"], "mask": ["b.nii"]}).to_csv(tmp_path / "cohort.csv", index=False)
    study = {"cohort": "cohort.csv", "extraction": {}, "model": {"external": written}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    robustrad.init(tmp_path / "study.yaml", tmp_path / "again.yaml")
    names = np.atleast_1d(written).tolist()
    assert yaml.safe_load((tmp_path / "again.yaml").read_text(encoding="utf-8"))["model"]["external"] == names
    loaded = load_study(tmp_path / "again.yaml", None, None, {}).settings.model.external
    assert loaded == tuple(str(tmp_path / name) for name in names)


def test_the_calibration_slope_is_that_of_r_and_undefined_without_overlap():
    number = np.arange(60)
    present = number % 5 < 2
    probability, weights = expit((number * 7 % 11 + 2 * present - 6) / 2), np.ones((1, 60))
    assert logistic_slope(probability, present, weights) == pytest.approx(0.340081855330)  # R's glm.
    assert logistic_slope(0.3 + 0.4 * present, present, weights) == np.inf
    assert np.isnan(logistic_slope(np.full(60, 0.4), present, weights))
    assert np.isnan(logistic_slope(probability, np.ones(60, bool), weights))


@pytest.mark.parametrize("settings", [{"tune": True}, {"classifiers": ["logistic", "knn"], "selectors": ["anova"]}])
def test_the_radiomic_model_beside_the_combined_one_is_that_of_a_run_without_clinical_columns(settings):
    table = feature_table(60, signal=0.5)
    table["age"] += 15 * (table["outcome"] == "malignant")
    both, plain = train(table, clinical="age", **settings).metrics, train(table, **settings).metrics
    found = both["added_value"]
    assert found["radiomic"] == pytest.approx(plain["auc"])
    assert found["combined"] == both["auc"] != found["radiomic"]
    assert found["combined_minus_clinical"] == both["baselines"]["clinical"]["model_gain"]
    assert found["combined_minus_radiomic"]["value"] == pytest.approx(both["auc"]["value"] - plain["auc"]["value"])
    assert "added_value" not in plain


@pytest.mark.parametrize(("signal", "verdict"), [(0, "does not clearly add to"), (2, "adds to")])
def test_the_summary_says_whether_radiomics_adds_anything(signal, verdict):
    table = feature_table(90, signal=signal)
    table["age"] += 8 * (table["outcome"] == "malignant")
    results = train(table, clinical="age")
    assert f"Radiomics {verdict} the clinical columns: the AUC" in " ".join(results.summary)
    assert "Does radiomics add anything?" in [section.title for section in results.sections]


def harrell(rows, risk):
    first = (rows["days"].to_numpy()[:, None] < rows["days"].to_numpy()) & (rows["died"].to_numpy()[:, None] == 1)
    return np.mean((np.sign(risk[:, None] - risk)[first] + 1) / 2)


@pytest.mark.parametrize(("kind", "metric", "output"), [(SURVIVAL, "c_index", "risk"), (AMOUNT, "r2", "prediction")])
def test_survival_and_amounts_are_held_out_adapted_and_set_against_clinical_columns(tmp_path, kind, metric, output):
    table = with_time_and_amount(feature_table(90), effect=1.5)
    table["days"] += table.index / 100  # No ties.
    west, settings = table["site"] == "West", kind | {"tune": True, "new_sites": "adapt"}
    results = train(table, tmp_path, test_where="site=West", clinical="age", **settings)
    assert results.files[MODEL] == train(table[~west], clinical="age", **settings).files[MODEL]
    assert results.metrics["added_value"]["radiomic"] == pytest.approx(train(table[~west], **settings).metrics[metric])

    found, rows = results.metrics["external"], table[west]
    unlabelled = rows.drop(columns=["days", "died", "level"])
    predicted = robustrad.predict(results.files[MODEL], unlabelled, new_sites="adapt").table[output].to_numpy()
    assert results.tables["external_predictions"][output].to_numpy() == pytest.approx(predicted)
    assert set(found["baselines"]) == {"volume", "clinical"}
    if metric == "c_index":
        assert found[metric]["value"] == pytest.approx(harrell(rows, predicted))
        assert abs(found["baselines"]["clinical"]["value"] - 0.5) == pytest.approx(
            abs(harrell(rows, rows["age"].to_numpy()) - 0.5), abs=0.01
        )
        assert found["calibration"]["slope"] == found["calibration_slope"]
    else:
        errors, plain = rows["level"] - predicted, rows["level"] - table.loc[~west, "level"].mean()
        assert found[metric]["value"] == pytest.approx(1 - (errors**2).sum() / (plain**2).sum())
        assert found["calibration"]["slope"]["value"] == pytest.approx(np.polyfit(predicted, rows["level"], 1)[0])
        assert found["calibration"]["observed_minus_predicted"]["value"] == pytest.approx(errors.mean())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "External test: site=West" in page
    assert "Does radiomics add anything?" in page


@pytest.mark.parametrize(("kind", "title"), [({}, "AUC"), (SURVIVAL, "C-index"), (AMOUNT, "R²")])
def test_one_test_patient_gives_a_prediction_and_no_claim(kind, title):
    table = with_time_and_amount(feature_table(45)) if kind else feature_table(45)
    results = train(table.assign(alone=table.index == 0), test_where="alone=true", **kind)
    assert f"the finished model has no {title}." in repr(results)
    assert len(results.tables["external_predictions"]) == 1

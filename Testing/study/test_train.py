import json
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import robustrad
from robustrad import InputError
from robustrad.cli.app import main
from robustrad.model.file import from_bytes
from robustrad.model.outcomes.classes import ordered_classes
from robustrad.settings.model import ModelSettings
from support.feature_tables import QUICK, VOLUME, experiment_of, feature_table, perturbed, rotated


def train(table, **settings):
    return robustrad.train(table, **(QUICK | settings))


def cases_of(table, **settings):
    return experiment_of(table, ModelSettings(**settings)).dataset


def test_the_command_writes_predictions_from_which_the_auc_follows(tmp_path):
    table = (
        feature_table(36, signal=2, lesions=2).rename(columns={"outcome": "Grade"}).assign(image="/home/ward/scan.nrrd")
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    options = ["--outcome", "grade", "--folds", "3", "--repeats", "2", "--inner-folds", "2", "--jobs", "1"]
    with pytest.raises(SystemExit) as exit_:
        main(["train", str(tmp_path / "table.csv"), "-o", str(tmp_path / "out"), *options])
    assert exit_.value.code == 0
    predictions, metrics = (
        pd.read_csv(tmp_path / "out/predictions.csv"),
        json.loads((tmp_path / "out/metrics.json").read_text()),
    )
    assert predictions["case"].tolist() == 2 * table["case"].tolist()
    assert (predictions.groupby(["repeat", "patient"])["fold"].nunique() == 1).all()
    by_fold = [
        roc_auc_score(own["Grade"], own["probability_malignant"]) for _, own in predictions.groupby(["repeat", "fold"])
    ]
    assert 0.8 < metrics["pooled_auc"]["low"] < metrics["pooled_auc"]["value"] == pytest.approx(np.mean(by_fold))
    with zipfile.ZipFile(BytesIO((tmp_path / "out/model.robustrad").read_bytes())) as archive:
        content = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert b"original_glcm_F0" in content
    assert not any(word in content for word in (b"person-", b"lesion-", b"ward", tmp_path.name.encode()))


@pytest.mark.parametrize("dropped", [[], ["patient", "case"]])
def test_the_order_of_rows_and_columns_changes_nothing(dropped):
    table = feature_table(24, signal=1).drop(columns=dropped)
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (
        train(own, resamplers=["smote"], classifiers=["logistic", "random-forest"]) for own in (table, shuffled)
    )
    assert first.files == second.files
    assert first.table["probability_benign"][shuffled.index].tolist() == second.table["probability_benign"].tolist()


def test_two_workers_give_the_numbers_of_one_and_another_seed_does_not():
    table = feature_table(24, signal=1)
    one, two, reseeded = (train(table, **own).table for own in ({}, {"jobs": 2}, {"seed": 1}))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one["fold"].equals(reseeded["fold"])


def test_readers_are_averaged_and_sequences_stand_side_by_side_each_with_its_site():
    t1 = feature_table(12).assign(sequence="T1")
    pet = feature_table(12, seed=1).assign(sequence="PET", outcome=t1["outcome"], site="Cyclotron")
    second_reader = t1.assign(original_glcm_F0=t1["original_glcm_F0"] + 2)
    measured = cases_of(pd.concat([t1, pet[1:], second_reader], ignore_index=True)).measured
    values = pd.DataFrame(measured.values, columns=measured.names)
    assert values["T1__original_glcm_F0"].tolist() == pytest.approx((t1["original_glcm_F0"] + 1).tolist())
    assert values["PET__original_glcm_F0"].tolist() == pytest.approx(
        [np.nan, *pet["original_glcm_F0"][1:]], nan_ok=True
    )
    assert measured.sites["T1"].tolist() == t1["site"].tolist()
    assert measured.sites["PET"].tolist() == ["", *11 * ["Cyclotron"]]


def test_a_region_that_differs_only_between_cases_makes_no_columns_of_its_own():
    assert VOLUME in cases_of(feature_table(12).assign(region=6 * ["left", "right"])).measured.names


def test_a_carried_column_is_used_only_when_named_and_then_forms_a_baseline():
    table = feature_table(30)
    table = table.assign(rating=(table["outcome"] == "malignant") * 4, sex=15 * ["F", "M"])
    assert train(table).metrics["auc"]["value"] < 0.75
    named = train(table, clinical=["Rating", "sex"])
    assert named.metrics["baselines"]["clinical"]["value"] == 1
    assert named.tables["model_features"]["feature"][0] == "clinical:rating"


def test_a_model_that_only_knows_size_or_site_is_shown_up_by_the_baselines():
    table = feature_table(60)
    malignant = table["outcome"] == "malignant"
    table[VOLUME] *= np.where(malignant, 50, 1)
    table["site"] = np.where(malignant ^ (np.arange(60) < 6), "Oncology", "Screening")
    results = train(table)
    assert results.metrics["baselines"]["volume"]["value"] > 0.95
    assert results.metrics["baselines"]["site"]["value"] == pytest.approx(0.9, abs=0.05)
    assert "beats volume" not in " ".join(results.summary)
    assert any("differs between sites" in sentence for sentence in results.summary)


def test_combat_in_the_fold_recovers_a_signal_that_site_offsets_hide():
    table = feature_table(90, signal=2, per_image=1)[["patient", "outcome", "site", "original_glcm_F0"]]
    table["original_glcm_F0"] += table["site"].map({"North": 0, "South": 30, "West": -30})
    raw, harmonised = (
        train(table, harmonization=[choice]).metrics["pooled_auc"]["value"] for choice in ("none", "combat")
    )
    assert raw < 0.75 < 0.85 < harmonised


def test_three_classes_get_a_probability_each():
    results = train(feature_table(45, signal=3, classes=("I", "II", "III")), classifiers=["logistic", "rbf-svm"])
    assert results.metrics["auc"]["value"] > 0.8
    assert results.table.filter(like="probability_").sum(axis=1).tolist() == pytest.approx([1] * 45)


def test_a_held_out_split_tests_its_share_once():
    predictions = train(feature_table(40, signal=2, lesions=2), validation="held-out").table
    assert predictions.groupby("outcome")["patient"].nunique().tolist() == [5, 5]
    assert len(predictions) == 20


def test_leaving_one_site_out_makes_each_site_a_fold():
    predictions = train(feature_table(36, signal=2), validation="leave-one-site-out").table
    assert predictions.groupby("fold")["site"].unique().map(list).tolist() == [["North"], ["South"], ["West"]]


def test_an_external_table_is_scored_by_the_saved_model_and_must_hold_other_patients(tmp_path):
    table, others = feature_table(30, signal=1), feature_table(30, signal=1, seed=1)
    renamed = "other " + table["patient"]
    for name, own in {
        "fair": others.assign(patient=renamed),
        "same": others,
        "copied": table.assign(patient=renamed),
    }.items():
        own.to_csv(tmp_path / f"{name}.csv", index=False)
    results = train(table, external=tmp_path / "fair.csv")
    predicted = robustrad.predict(results.files["model.robustrad"], others).table
    assert results.metrics["external"]["pooled_auc"]["value"] == pytest.approx(
        roc_auc_score(others["outcome"], predicted["probability_malignant"])
    )
    with pytest.raises(InputError, match="patients of the training table: person-000"):
        train(table, external=tmp_path / "same.csv")
    others.assign(patient=renamed).drop(columns=VOLUME).to_csv(tmp_path / "narrow.csv", index=False)
    with pytest.raises(InputError, match="lacks 1 of the 33 features"):
        train(table, external=tmp_path / "narrow.csv")
    with pytest.raises(InputError, match="exactly the features of a training case"):
        train(table, external=tmp_path / "copied.csv")


def test_copies_in_a_table_are_never_cases():
    table = feature_table(24, signal=2)
    assert (
        train(perturbed(table), resamplers=["perturbation"], amounts=["augment"]).table["case"].tolist()
        == table["case"].tolist()
    )
    assert train(rotated(table)).table["case"].tolist() == table["case"].tolist()


def test_rotation_costs_accuracy_only_for_the_features_that_it_changes():
    results = train(rotated(feature_table(60, signal=3)), feature_sets=["wavelet", "simoncelli"])
    trends = results.tables["model_angle_trends"].set_index("configuration")
    assert trends.loc["wavelet", "change_high"] < 0
    assert trends.loc["simoncelli", ["change", "changed"]].tolist() == [0, 0]


def test_one_scan_under_two_names_stays_in_one_fold():
    table = feature_table(20)
    results = train(pd.concat([table, table.assign(patient="again " + table["patient"])]))
    assert (results.table.groupby("case")["fold"].nunique() == 1).all()
    assert results.metrics["patients"] == 20


def test_failed_rows_missing_outcomes_and_bad_cells_spoil_no_other_case():
    table = feature_table(30, signal=3).assign(original_glcm_Flat=1.0, original_glcm_Empty=np.nan)
    table.loc[0, VOLUME:] = np.nan
    table.loc[1, "outcome"] = "n/a"
    table.loc[2:3, "original_glcm_F0"] = [np.inf, np.nan]
    table.loc[4:5, "site"] = [None, "Tiny"]
    results = train(table)
    assert results.table["case"].tolist() == table["case"][2:].tolist()
    assert results.metrics["auc"]["value"] > 0.9
    assert "Caution: 2 of 30 cases were left out: 1 has no outcome, and 1 has no features." in results.summary


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [("10", None, "1"), (["mets", "no_mets"], None, "mets"), (["cancer", "Control"], None, "cancer"), ("ab", "A", "a")],
)
def test_the_positive_class_is_the_one_that_does_not_read_as_negative(labels, positive, expected):
    assert ordered_classes(pd.Series(list(labels)), positive)[1] == expected


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({}, {"outcome": "outcom"}, "Did you mean 'outcome'"),
        ({"outcome": "benign"}, {}, "has 1 class"),
        ({"outcome": np.arange(24) / 7}, {}, "from 2 to 20"),
        ({"outcome": ["rare"] + 23 * ["common"]}, {}, "Only 1 patient.*'rare'"),
        ({"case": "one", "patient": np.arange(24) // 4}, {}, "different outcomes"),
        ({}, {"positive": "malign"}, "Did you mean 'malignant'"),
        ({}, {"clinical": ["patient"]}, "identifies nobody"),
        ({}, {"clinical": ["outcome"]}, "cannot also be"),
        ({}, {"batch": "outcome"}, "cannot also be"),
        ({}, {"reference": "Nort"}, "Did you mean 'North'"),
        ({"site": "North"}, {"validation": "leave-one-site-out"}, "at least two sites"),
        ({}, {"resamplers": ["perturbation"]}, "--augmentation-draws"),
        ({}, {"preset": "rotaton"}, "Did you mean 'rotation'"),
        ({}, {"selectors": ["fisher"], "feature_counts": range(1, 30_000)}, "the limit is 20,000"),
        ({}, {"clasifiers": ["knn"]}, "Did you mean 'classifiers'"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(columns, settings, message):
    with pytest.raises(InputError, match=message):
        train(feature_table(24).assign(**columns), **settings)


def test_a_feature_set_that_was_not_extracted_is_named():
    with pytest.raises(InputError, match="no features of the set 'simoncelli'"):
        train(feature_table(24).filter(regex="^(?!simoncelli)"), feature_sets=["original", "simoncelli"])


def test_a_public_table_gives_its_known_auc(data):
    # The median of radMLBench's pipelines on this table is 0.81.
    results = robustrad.train(data / "tables/WORC-Lipo.csv.gz", outcome="Target", repeats=1, jobs=1)
    assert 0.8 < results.metrics["auc"]["value"] < 0.9


def test_a_part_that_compares_all_pairs_refuses_too_many_rows(monkeypatch):
    monkeypatch.setattr("robustrad.model.validation.recipes.MOST_PAIRED", 90)
    with pytest.raises(InputError, match=r"'rbf-svm' compares all pairs of training rows.* not 96"):
        train(feature_table(24), classifiers=["rbf-svm"], resamplers=["ros"], amounts=["augment"])


def test_each_sequence_is_compared_with_all_together():
    informative = feature_table(36, signal=3).assign(sequence="PET")
    useless = feature_table(36, seed=1).assign(sequence="T1", outcome=informative["outcome"])
    table = train(pd.concat([informative, useless]), each_sequence=True).tables["model_configurations"]
    aucs = table.set_index("configuration")["auc"]
    assert aucs["all, T1"] < 0.75 < 0.9 < min(aucs["all, PET"], aucs["all, all sequences"])


def test_a_published_protocol_changes_neither_the_result_nor_the_model():
    table = feature_table(24, signal=1)
    plain, beside = (
        train(table, selectors=["anova"], **own) for own in ({}, {"leak_through": "selection", "leak_outcome": True})
    )
    assert plain.files == beside.files
    assert beside.metrics.pop("leaky_published_protocol")["auc"]["value"] > beside.metrics["auc"]["value"]
    assert plain.metrics["auc"] == beside.metrics["auc"]


@pytest.mark.parametrize("blank", ["patient", "case"])
def test_copies_find_their_case_by_its_files_where_its_name_is_blank(blank):
    table = feature_table(12).drop(columns=["patient", "case"])
    table = table.assign(image=[f"{number:02}.nii" for number in range(12)], mask="mask.nii", **{blank: None})
    copies = rotated(table).sample(frac=1, random_state=0)
    cases = experiment_of(copies, ModelSettings()).dataset
    volume = cases.measured.names.tolist().index(VOLUME)
    assert cases.measured.values[:, volume].tolist() == cases.turned[30][:, volume].tolist() == table[VOLUME].tolist()


@pytest.mark.parametrize("covariates", [[], ["histology"]])
def test_combats_settings_mean_to_the_model_what_they_mean_to_harmonize(covariates):
    table = feature_table(45, signal=1).assign(Histology=np.arange(45) % 3 + 1)
    results = train(table, covariates=covariates, categorical=["histology"], reference="north", tune=False)
    combat = from_bytes(results.files["model.robustrad"]).pipeline.preparation.combats[""]
    assert (combat.covariates_, combat.reference) == ({"Histology": ["1", "2", "3"]}, "North")

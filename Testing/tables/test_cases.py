"""Who is one patient, what is one case, and which cells are one class."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import robustrad
from robustrad import InputError
from robustrad.io.tables.columns import classes, load_table
from robustrad.study.synthetic import write_cohort
from support.feature_tables import QUICK, feature_table
from support.studies import FEW_FEATURES, command

MEAN = "original_glcm_F0"


def train(table, **settings):
    return robustrad.train(table, **QUICK | settings)


def folds_of_each(results, column):
    return results.tables["predictions"].groupby(column)["fold"].nunique()


@pytest.mark.parametrize("name", ["MRN", "PatientName", "hospital_no", "ID", "Kennung"])
def test_a_repeating_identifier_stops_until_the_patients_column_is_named(name):
    table = feature_table(40, lesions=3).rename(columns={"patient": name})
    if name in ("MRN", "hospital_no"):
        table[name] = table[name].str[-3:].astype(int) + 7000
    with pytest.raises(InputError, match=f"add: --patient-column {name}\n.*add: --patient-column case"):
        train(table)
    results = train(table, patient_column=name.lower())
    assert (results.metrics["cases"], results.metrics["patients"]) == (120, 40)
    assert (folds_of_each(results, "patient") == 1).all()
    assert train(table, patient_column="case").metrics["patients"] == 120


def test_scanners_dates_and_sexes_are_no_identifiers_and_the_assumption_is_said():
    table = feature_table(40).drop(columns="patient")
    table = table.assign(
        scanner=[f"model {n // 2}" for n in range(40)],
        seen=[f"2020-01-{n // 2 + 1:02}" for n in range(40)],
        patient_sex=["f", "m", "x", "f"] * 10,
    )
    assert "so each value of 'case' was taken for another patient" in " ".join(train(table).summary)


def test_the_patients_column_may_stand_in_the_clinical_table_and_serves_new_cases():
    table = feature_table(20, lesions=2, signal=2).rename(columns={"patient": "MRN"})
    joined = train(table.drop(columns="MRN"), clinical_table=table[["case", "MRN"]], patient_column="MRN")
    assert joined.metrics["patients"] == 20
    two = table.drop(columns="case").assign(sequence=["T1", "T2"] * 20)
    model = train(two, patient_column="MRN").files["model.robustrad"]
    assert robustrad.predict(model, two).table["status"].tolist() == ["ok"] * 20


def test_one_scan_under_two_patients_stays_in_one_fold(tmp_path):
    cohort = write_cohort(tmp_path, patients=12)
    rows = pd.read_csv(cohort).rename(columns={"patient": "MRN"})
    copies = rows[:6].assign(MRN=rows["MRN"] + " again", image=[f"{n}.nii.gz" for n in range(6)])
    for n, row in rows[:6].iterrows():
        sitk.WriteImage(sitk.Cast(sitk.ReadImage(tmp_path / row["image"]), sitk.sitkFloat32), tmp_path / f"{n}.nii.gz")
        sitk.WriteImage(sitk.BinaryErode(sitk.ReadImage(tmp_path / row["mask"])), tmp_path / f"{n}.nrrd")
    pd.concat([rows, copies.assign(mask=[f"{n}.nrrd" for n in range(6)])]).to_csv(cohort, index=False)
    arguments = ["--patient-column", "MRN", "--steps", "model", "--model-repeats", 2, "--jobs", 1]
    assert command("run", cohort, "-o", tmp_path / "out", *arguments) == 0
    again = train(tmp_path / "out/features.csv", repeats=2).table
    for predictions in (pd.read_csv(tmp_path / "out/predictions.csv"), again):
        person = predictions["patient"].str.removesuffix(" again")
        assert predictions.groupby([person, "repeat"])["fold"].nunique().tolist() == [1] * 24


def twice(column, values, **further):
    """Each patient in two rows, of which only the second carries the signal."""
    rows = [feature_table(30, signal=signal, seed=0).drop(columns="case") for signal in (0, 3)]
    return pd.concat([table.assign(**{column: value}, **further) for table, value in zip(rows, values, strict=True)])


@pytest.mark.parametrize("column", ["label", "image", "lesion"])
def test_rows_that_differ_in_more_than_their_reader_are_not_averaged(column):
    table = twice(column, ["1", "2"])
    for call in (train, robustrad.harmonize, lambda rows: robustrad.cluster(rows, controls="outcome=benign")):
        with pytest.raises(InputError, match=rf"differ in '{column}' \(1, 2\).*'case'.*'region'.*'reader'"):
            call(table)
    assert "30 cases have several rows" in " ".join(train(table.assign(Reader=table[column])).summary)


def test_a_cohort_of_several_labels_is_refused_before_it_is_measured(tmp_path, monkeypatch):
    rows = pd.read_csv(cohort := write_cohort(tmp_path, patients=8))
    pd.concat([rows.assign(label=1), rows.assign(label=2)]).to_csv(cohort, index=False)
    monkeypatch.setattr("robustrad.study.context.measure_cohort", None)
    for call in (
        robustrad.perturb,
        robustrad.rotate,
        lambda *given, **named: robustrad.run(*given, steps="model", **named),
    ):
        with pytest.raises(InputError, match="differ in 'label'"):
            call(cohort, params=FEW_FEATURES, jobs=1)


def test_time_points_stand_side_by_side():
    features = train(twice("Time point", ["before", "after"])).tables["model_features"]
    assert set(features["feature"].str.partition("__")[0]) == {"before", "after"}
    assert features["feature"].iloc[0].startswith("after__")
    dated = twice("timepoint", [[f"{year}-01-{day + 1}" for day in range(30)] for year in (2020, 2021)])
    with pytest.raises(InputError, match="in place of dates"):
        train(dated)


@pytest.mark.parametrize(("column", "is_doubtful"), [("reader", False), ("mask", True)])
def test_named_readers_are_averaged_without_a_caution(column, is_doubtful):
    (sentence,) = (line for line in train(twice(column, ["a", "b"])).summary if "were averaged" in line)
    assert sentence.startswith("Caution") == is_doubtful


def test_readers_of_several_sequences_are_counted():
    table = pd.concat([twice("mask", ["a", "b"], sequence=name) for name in ("T1", "T2")])
    assert "30 cases have several rows, which were averaged" in " ".join(train(table).summary)


@pytest.mark.parametrize("use", ["clinical", "covariates"])
def test_a_case_with_two_ages_is_refused(use):
    table = twice("sequence", ["T1", "T2"]).reset_index(drop=True)
    table.loc[3, "age"] = np.nan
    train(table, **{use: "age"})
    table.loc[3, "age"] = 7
    with pytest.raises(InputError, match=r"'person-003' disagree on 'age': .*\b7\b"):
        train(table, **{use: "age"})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("yes|no|?|-|.|Unknown|missing|n.d.|not done", "yes|no|||||||"),
        ("yes|yes|no|no|Y|n|TRUE|0", "yes|yes|no|no|yes|no|yes|no"),
        ("+|-|?|+|pos", "+|-||+|+"),
        ("M|M|F|F|male|Female", "M|M|F|F|M|F"),
        ("0|1|2|no", "0|1|2|no"),
        ("none|N|T|nd", "none|N|T|nd"),
    ],
)
def test_classes_as_people_type_them(cells, expected):
    assert "|".join(classes(pd.DataFrame({"x": cells.split("|")}), "x").fillna("")) == expected


def test_a_typed_table_gives_the_result_of_the_clean_one():
    clean = feature_table(40, signal=1, classes=("no", "yes")).astype({"age": float})
    clean.loc[:2, "outcome"], clean.loc[5:7, "age"], clean.loc[9, "site"] = np.nan, np.nan, np.nan
    typed = clean.astype({"age": str})
    typed.loc[:2, "outcome"], typed.loc[5:7, "age"], typed.loc[9, "site"] = ["?", "n.d.", "-"], "unknown", "missing"
    typed.loc[30:, "outcome"] = typed["outcome"].map({"no": "N", "yes": "Y"})
    expected, found = (train(table, clinical="age", covariates="age") for table in (clean, typed))
    assert found.metrics["auc"] == expected.metrics["auc"]
    model = found.files["model.robustrad"]
    assert (
        robustrad.predict(model, typed)
        .table["probability_yes"]
        .equals(robustrad.predict(model, clean).table["probability_yes"])
    )


def test_the_named_patient_column_joins_a_clinical_table_that_has_no_other_identifier():
    scans, clinical = (
        pd.DataFrame({"patient": ["07", "12"], "image": "a"}),
        pd.DataFrame({"MRN": ["12", "07"], "age": [61, 48]}),
    )
    assert load_table(scans, clinical, "MRN")[0][["patient", "age"]].to_numpy().tolist() == [["07", 48], ["12", 61]]
    with pytest.raises(InputError, match="--patient-column"):
        load_table(scans, clinical)

"""Nothing becomes a feature, and no feature is dropped, on a guess."""

import shlex

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad import InputError
from robustrad.study.synthetic import write_cohort
from support.feature_tables import QUICK
from support.studies import FEW_FEATURES, command

FOREIGN = [
    f"{family}_{name}" for family in ("Shape", "GLCM", "Intensity") for name in ("Mean", "Energy", "Range", "Sum")
]
PYRADIOMICS = [f"original_firstorder_{name}" for name in ("Mean", "Energy", "Range", "Median")]


def table_of(names, patients=30):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(patients, len(names))), columns=names)
    return values.assign(patient=[f"p{number}" for number in range(patients)], outcome=["no", "yes"] * (patients // 2))


def offered(table, **settings):
    return set(robustrad.train(table, **QUICK | settings).tables["model_features"]["feature"])


def test_a_joined_tables_numbers_are_features_only_when_named_as_clinical():
    table = table_of(FOREIGN)
    clinical = table[["patient"]].assign(fu=np.arange(30) % 2 * 100.0, Shape_score=1.5, x=np.arange(30))
    assert offered(table, clinical_table=clinical) == set(FOREIGN)
    assert offered(table, clinical_table=clinical, features="*", clinical="x") == {*FOREIGN, "clinical:x"}
    with pytest.raises(InputError, match="only through --clinical"):
        offered(table, clinical_table=clinical, features="fu")


def test_follow_up_time_of_the_head_and_neck_cohort_stays_out(data):
    features, clinical = (data / f"tables/survival_hn1_{name}.csv" for name in ("features", "clinical"))
    found = offered(features, clinical_table=clinical, outcome="event_overall_survival")
    assert found == set(pd.read_csv(features).columns[1:])


@pytest.mark.parametrize(
    ("names", "features"),
    [
        ([*FOREIGN, *(f"Wavelet_LLL_NGTDM_{name}" for name in "ABCDE")], slice(None)),
        ([*PYRADIOMICS, *(f"deep_{number}" for number in range(12))], slice(None)),
        ([*PYRADIOMICS, "nodule_shape_score", "mean_shape_score", "age", "days", "sex", "stage", "x"], slice(4)),
        (["a", "b", "c"], slice(None)),
    ],
)
def test_a_plain_table_needs_no_option(names, features):
    assert offered(table_of(names).assign(mass_shape_BIRADS="oval")) == set(names[features])


@pytest.mark.parametrize(
    ("names", "features"),
    [
        ([*FOREIGN, "nodule_shape_score"], slice(-1)),
        (["Survival.time", *FOREIGN], slice(1, None)),
        (["tte", *FOREIGN], slice(1, None)),
        (["a", "b", "c", "MRN"], slice(3)),
        ([*(f"{letter}$(x), y" for letter in "abcdefghijklmno"), "OS_months"], slice(-1)),
        ([*PYRADIOMICS[:2], "a", "b", "c", "age"], slice(-1)),
    ],
)
def test_a_doubt_stops_with_the_option_that_settles_it(names, features, tmp_path):
    table_of(names).to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="--features") as refusal:
        offered(path)
    option = shlex.split(str(refusal.value).rpartition(": ")[2])
    assert command("train", path, "-o", tmp_path / "out", "--repeats", 1, "--jobs", 1, *option) == 0
    assert set(pd.read_csv(tmp_path / "out/model_features.csv")["feature"]) == set(names[features])


def test_the_multiscanner_tables_clinical_columns_are_named(data):
    with pytest.raises(InputError, match=r"KVP, days, sex.*This takes 102 of the 111: --features 'T1_\*'$"):
        offered(data / "tables/multiscanner_nsclc.csv", outcome="event")


def test_our_tables_record_their_features(tmp_path):
    foreign = table_of([*FOREIGN, "days"]).assign(site=list("AAB") * 10)
    harmonised = robustrad.harmonize(foreign, tmp_path, features=["shape_*", "GLCM_Mean"], jobs=1).table
    assert offered(harmonised) == offered(tmp_path / "features.csv") == set(FOREIGN[:5])


def test_each_sequence_is_tried_alone_under_foreign_names():
    rows = pd.concat([table_of(FOREIGN).assign(sequence=name) for name in ("T1", "T2")])
    compared = robustrad.train(rows, each_sequence=True, **QUICK).tables["model_configurations"]
    assert compared["configuration"].tolist() == ["all, all sequences", "all, T1", "all, T2"]


def test_a_clinical_column_can_be_marked_as_categorical():
    table = table_of(PYRADIOMICS).assign(histology=[1, 2, 3] * 10, site=list("ABC") * 10)
    found = offered(table, clinical="histology", categorical="histology")
    assert found - set(PYRADIOMICS) == {f"clinical:histology={code}" for code in (1, 2, 3)}


def test_predict_asks_only_for_the_clinical_columns_that_the_model_uses():
    table = table_of(PYRADIOMICS).assign(age=60, age_group=["young", "old"] * 15)
    model = robustrad.train(table, clinical=["age", "age_group"], **QUICK).files["model.robustrad"]
    predicted = robustrad.predict(model, table.drop(columns="age")).table
    assert predicted["prediction"].tolist() == table["outcome"].tolist()


@pytest.mark.parametrize("name", ["status", "Variant", "note"])
def test_the_outcome_may_have_the_name_of_one_of_our_columns(name, tmp_path):
    cohort = write_cohort(tmp_path, patients=12)
    rows = pd.read_csv(cohort).drop(columns="site").rename(columns={"outcome": name})
    rows.to_csv(cohort, index=False)
    quick = {key: value for key, value in QUICK.items() if key != "jobs"}
    study = robustrad.run(cohort, tmp_path / "out", params=FEW_FEATURES, outcome=name, model=quick, jobs=1)
    perturbed = study.tables["perturbed_features"]
    bare = perturbed.drop(columns=perturbed.filter(like="cohort_").columns)
    trained = [
        robustrad.train(tmp_path / "out/perturbed_features.csv", outcome=name, **QUICK),
        robustrad.train(bare, clinical_table=rows[["patient", name]], outcome=name, **QUICK),
    ]
    assert [results.metrics["classes"] for results in (study, *trained)] == [{"coarse": 6, "fine": 6}] * 3


def test_a_spreadsheet_error_in_a_data_frame_is_a_gap_as_it_is_in_a_file():
    table = table_of(PYRADIOMICS)
    typed = table.assign(**{PYRADIOMICS[0]: ["#NAME?", *map(repr, table[PYRADIOMICS[0]].tolist()[1:])]})
    table.loc[0, PYRADIOMICS[0]] = np.nan
    assert robustrad.train(typed, **QUICK).metrics["brier"] == robustrad.train(table, **QUICK).metrics["brier"]

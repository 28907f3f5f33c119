"""A model speaks only of cases like those that it was validated on, and counts the others."""

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad import InputError
from robustrad.model.file import from_bytes
from robustrad.study.synthetic import write_cohort
from support.feature_tables import QUICK, feature_table
from support.studies import FEW_FEATURES


def regions(patients=30, seed=0, start=""):
    rows = [feature_table(patients, signal=2, seed=seed).assign(region=name) for name in ("core", "rim")]
    rows[1].iloc[:, 5:-1] += np.random.default_rng(seed).normal(size=(patients, rows[1].shape[1] - 6))
    table = pd.concat(rows, ignore_index=True)
    return table.assign(patient=start + table["patient"])


def test_a_case_without_a_region_fails_unless_the_model_was_validated_on_such_cases():
    new = regions(4, seed=1).drop(index=4)
    whole = robustrad.train(regions(), tune=False, **QUICK)
    predicted = robustrad.predict(whole.files["model.robustrad"], new)
    assert predicted.table["status"].tolist() == ["failed", "ok", "ok", "ok"]
    assert "lacks all of 'rim'" in predicted.table["note"][0]
    assert predicted.table.iloc[0].filter(regex="^pr").isna().all()
    assert predicted.failed == 1

    gappy = robustrad.train(regions().drop(index=range(30, 36)), tune=False, **QUICK)
    assert "6 of 30 cases lack all of 'rim'" in " ".join(gappy.summary)
    for rows in (new, new[:1]):
        assert set(robustrad.predict(gappy.files["model.robustrad"], rows).table["status"]) == {"ok"}


def test_a_case_without_most_of_its_features_fails():
    model = robustrad.train(feature_table(30, signal=2), tune=False, **QUICK).files["model.robustrad"]
    new = feature_table(3, seed=1)
    new.iloc[0, 7:], new.iloc[1, -2:] = np.nan, np.nan
    predicted = robustrad.predict(model, new).table
    assert predicted["status"].tolist() == ["failed", "ok", "ok"]
    assert "lacks 94% of the features" in predicted["note"][0]


def test_an_external_test_counts_the_cases_that_it_leaves_out(tmp_path):
    external = regions(20, seed=1, start="other ").drop(index=[22, 23, 24])
    external.loc[external["patient"] == "other person-000", "outcome"] = "?"
    external.to_csv(path := tmp_path / "external.csv", index=False)
    results = robustrad.train(regions(), external=path, tune=False, **QUICK)
    assert results.metrics["external"]["cases"] == 16
    assert results.metrics["external"]["left_out"] == {"without_outcome": 1, "without_features": 3}
    assert "4 of 20 external cases were left out: 1 has no outcome, and 3 have no features." in " ".join(
        results.summary
    )


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """Tables of other patients, at two bin widths."""
    folder = tmp_path_factory.mktemp("tables")
    rows = pd.read_csv(write_cohort(folder, patients=18))
    rows[["image", "mask"]] = rows[["image", "mask"]].map(lambda path: str(folder / path))
    tables = {}
    for name, part, width in (("old", rows[:12], 25), ("new", rows[12:], 25), ("fine", rows[12:], 5)):
        params = FEW_FEATURES | {"setting": {"binWidth": width}}
        tables[name] = robustrad.extract(part, params=params, output=folder / f"{name}.csv", jobs=1).table
    return folder, tables


def test_a_data_frame_is_checked_against_the_models_extraction(extracted):
    folder, tables = extracted
    for training in (tables["old"], folder / "old.csv"):
        model = robustrad.train(training, **QUICK).files["model.robustrad"]
        assert not robustrad.predict(model, tables["new"]).failed
        with pytest.raises(InputError, match="extracted with binWidth = 5"):
            robustrad.predict(model, tables["fine"][:3].assign(sex="f"))
    assert "could not be checked" in robustrad.predict(model, pd.read_csv(folder / "new.csv")).summary[-1]


def test_a_data_frame_loses_its_record_when_its_values_are_changed(extracted):
    tables = extracted[1]
    model = robustrad.train(tables["old"], **QUICK).files["model.robustrad"]
    doubled = {name: table.assign(**2 * table.filter(like="original_")) for name, table in tables.items()}
    with pytest.raises(InputError, match="changed after extraction"):
        robustrad.predict(model, doubled["new"])
    assert from_bytes(robustrad.train(doubled["old"], **QUICK).files["model.robustrad"]).extraction is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "extracted with binWidth = 5"),
        (lambda table: table.drop(columns="age"), "no column 'age'"),
        (lambda table: table.assign(harmonized="yes"), "only one was harmonised"),
        (lambda table: pd.concat([table.assign(label=1), table.assign(label=2)]), "differ in 'label'"),
        (lambda table: table.loc[:, :"site"], "no column 'age'"),
    ],
)
def test_an_external_table_that_does_not_fit_is_refused_before_the_validation(extracted, change, message, monkeypatch):
    folder, tables = extracted
    if change:
        change(tables["new"]).to_csv(folder / "changed.csv", index=False)
    monkeypatch.setattr("robustrad.study.steps.model.evaluate", None)
    with pytest.raises(InputError, match=f"In the external table: .*{message}"):
        robustrad.train(folder / "old.csv", clinical="age", external=folder / ("changed.csv" if change else "fine.csv"))


def test_predict_says_when_the_validation_gave_no_result():
    table = feature_table(40)
    for sites, unproven in ((table["outcome"], True), (table["site"], False)):
        model = robustrad.train(table.assign(site=sites), **QUICK).files["model.robustrad"]
        assert any("gave no result" in line for line in robustrad.predict(model, table[:2]).summary) == unproven

"""The change between time points, from the table to the prediction."""

import json

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.study import StudySettings
from robustrad.study.context import Study
from robustrad.study.predict.command import read_model
from robustrad.study.training_set import training_set
from robustrad.tables.delta import chosen_delta, with_change_columns, with_delta
from robustrad.tables.feature_table import FeatureTable
from support.feature_tables import AMOUNT, QUICK, SURVIVAL
from support.scans import placed, saved
from support.studies import command

MEAN, LEAST = "original_firstorder_Mean", "original_firstorder_Minimum"
FEW = {"setting": {"binWidth": 5}, "featureClass": {"firstorder": ["Mean", "Minimum"], "shape": ["VoxelVolume"]}}


def visits(*by_case):
    rows = [(f"p{case}", name) for case, names in enumerate(by_case) for name in names]
    return FeatureTable.of(pd.DataFrame(rows, columns=["patient", "timepoint"]))


def order(table, named=()):
    return chosen_delta(table, DeltaSettings("absolute", named)).timepoints


@pytest.mark.parametrize(
    "names",
    [
        ("0", "6", "12"),
        ("-1", "0.5"),
        ("202001", "202012"),
        ("pre", "post"),
        ("Pre-treatment", "mid", "post_RT"),
        ("Baseline", "Follow-up"),
        ("baseline", "week 2", "week 10"),
        ("T2", "T10"),
        ("visit-1", "visit-2"),
        ("1 month", "12 months"),
    ],
)
def test_numbers_and_plain_words_order_themselves(names):
    assert order(visits(names[::-1], names)) == names


@pytest.mark.parametrize(
    "names",
    [
        ("b", "a"),
        ("screening", "baseline"),
        ("pre", "baseline"),
        ("mid", "post"),
        ("2 weeks", "1 month"),
        ("day -7", "day 1"),
        ("day -7", "day -1"),
        ("day -7", "baseline"),
        ("pre 2", "pre 1"),
        ("15122020", "03012021"),
        ("12.2020", "01.2021"),
    ],
)
def test_any_other_order_has_to_be_named(names):
    with pytest.raises(InputError, match="with --timepoints"):
        order(visits(names))
    assert order(visits(names[::-1]), tuple(map(str.upper, names))) == names


@pytest.mark.parametrize(
    "times",
    [
        [("01/02/2021", "25/12/2020"), ("03/04/2019", "02/05/2019"), ("05/05/2020", "04/06/2020")],
        [("100", "9"), ("0", "43"), ("2", "51")],
    ],
)
def test_dates_and_days_are_ordered_within_each_case(times):
    table = visits(*times).with_features(["x"], np.array([[5.0], [2], [1], [11], [7], [3]]))
    changed = with_change_columns(with_delta(table, chosen_delta(table, DeltaSettings("absolute")))).frame()
    np.testing.assert_array_equal(changed["delta-absolute__x"], [3, np.nan, np.nan, 10, np.nan, -4])
    assert changed["timepoint"][0] == times[0][0]


@pytest.mark.parametrize(
    ("table", "named", "message"),
    [
        (FeatureTable.of(pd.DataFrame({"patient": ["a", "a"]})), (), "needs a column 'timepoint'"),
        (visits(["pre"], ["post"]), (), "none has them"),
        (visits(["01/02/2021", "02/01/2021"]), (), "the day or the month first"),
        (visits(["pre", "post"]), ("pre", "pots"), "No row has the time point 'pots'"),
        (visits(["pre", "mid", "post"]), ("pre", "post"), "leaves out mid"),
        (visits(["pre", "post"]), ("pre", "PRE"), "two or more different names"),
    ],
)
def test_a_change_that_cannot_be_taken_is_refused(table, named, message):
    with pytest.raises(InputError, match=message):
        order(table, named)


def test_each_reader_is_compared_with_their_own_baseline_or_else_with_the_mean():
    rows = pd.DataFrame(
        {"patient": "p", "timepoint": list("00111"), "reader": list("ABBAC"), "x": [10.0, 20, 25, 12, 45]}
    )
    table = FeatureTable.of(rows, ["x"])
    changed = with_change_columns(with_delta(table, chosen_delta(table, DeltaSettings("relative"))))
    assert changed.values[2:, 1].tolist() == pytest.approx([0.25, 0.2, 2])


def paired(patients=60, seed=0):
    """Lesions differ widely, and only their change tells the outcome. Each site adds its own offset."""
    random = np.random.default_rng(seed)
    response, first = random.normal(size=patients), random.lognormal(7, 1, (patients, 3))
    second = first * (1 + np.column_stack([0.1 * response, random.normal(0, 0.1, (patients, 2))]))
    about = {"patient": [f"p{number:02}" for number in range(patients)], "outcome": (response > 0) * 1}
    about |= {"level": response, "days": np.ceil(500 * np.exp(-response)), "died": np.arange(patients) % 5 > 0}
    names = [MEAN, LEAST, "original_firstorder_Range"]
    frames = (
        pd.DataFrame(about | dict(zip(names, values.T, strict=True))).assign(timepoint=name)
        for name, values in (("post", second), ("pre", first))
    )
    return pd.concat(frames, ignore_index=True)


@pytest.mark.parametrize(("outcome", "metric"), [({}, "auc"), (SURVIVAL, "c_index"), (AMOUNT, "r2")])
def test_a_model_finds_an_outcome_that_lies_in_the_change_alone(outcome, metric):
    table = paired().drop(index=[0, 1, 62])
    results = robustrad.train(table, delta="relative", features="original*", **outcome, **QUICK)
    assert results.metrics[metric]["value"] > 0.8
    assert results.tables["model_features"]["feature"][0] == f"delta-post__{MEAN}"
    assert any("known for 57 cases; 1 lack the baseline and 2 lack 'post'" in line for line in results.summary)
    assert robustrad.predict(results.files["model.robustrad"], paired(seed=1)).table["status"].eq("ok").all()


def test_a_change_belongs_to_both_of_its_sites():
    table = paired(12).assign(site=["B"] * 8 + ["A"] * 12 + ["B"] * 4)
    settings = StudySettings(steps=(), delta="absolute")
    study = Study.of_table(table, settings)
    dataset = training_set({"features": study.table}, settings.model, settings.harmonization).dataset
    assert dataset.measured.sites["delta-post"].tolist() == ["A / B"] * 8 + ["B / A"] * 4
    assert dataset.sites[0] == "A / B"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Both visits' files have the same names. The first patient's lesion has a minimum of 0 at the baseline."""
    folder, rows = tmp_path_factory.mktemp("visits"), []
    for number in range(16):
        random = np.random.default_rng(number)
        level, mask = random.uniform(100, 300), np.zeros((8, 16, 16), np.uint8)
        mask[2:6, 4 : 10 + number % 3, 4:12] = 1
        for name, gain in ("scan B", 1), ("scan A", 1 + 0.3 * (number % 2) + random.normal(0, 0.02)):
            image = gain * level + random.normal(0, 10, mask.shape)
            image[3, 6, 6] *= bool(number or name == "scan A")
            files = {
                role: saved(placed(array), folder / f"{number}/{name}/{role}.nrrd").relative_to(folder)
                for role, array in (("image", image), ("mask", mask))
            }
            rows.append({"patient": number, "timepoint": name, **files, "outcome": number % 2, "site": number // 8})
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    pd.DataFrame(rows).drop(index=[2, 5]).to_csv(folder / "gaps.csv", index=False)
    return folder


def test_extract_writes_the_change_which_train_and_combat_then_take_up(cohort, tmp_path, capsys):
    arguments = ["extract", cohort / "gaps.csv", "-o", tmp_path / "t.csv", "--jobs", 1, "--delta", "relative"]
    (tmp_path / "few.json").write_text(json.dumps(FEW))
    arguments += ["--params", tmp_path / "few.json"]
    assert command(*arguments) == 2
    assert "scan A, scan B is the first" in capsys.readouterr().err
    assert command(*arguments, "--timepoints", "scan B,scan A") == 0
    assert "known for 14 cases; 1 lack the baseline and 1 lack 'scan A'" in capsys.readouterr().out

    def check(table):
        means = table.pivot(index="patient", columns="timepoint", values=[MEAN, f"delta-relative__{MEAN}"])
        expected = means[MEAN]["scan A"] / means[MEAN]["scan B"] - 1
        np.testing.assert_allclose(means[f"delta-relative__{MEAN}"], np.column_stack([expected, expected * np.nan]))

    check(table := pd.read_csv(tmp_path / "t.csv"))
    assert np.isnan(table[f"delta-relative__{LEAST}"][1])
    assert table["note"][1:3].tolist() == [
        f"No relative change from a baseline of 0: {LEAST}.",
        "No change: it has no baseline.",
    ]

    explained = pd.read_csv(tmp_path / "t.dictionary.csv", index_col="column", keep_default_na=False)
    volume = explained.loc["delta-relative__original_shape_VoxelVolume"]
    assert (volume["name"], volume["unit"]) == ("Voxel volume, relative change from the baseline", "")

    # The table alone, without its record, says which change it has and which visit is the baseline.
    table = table.loc[:, [name for name in table if "original" not in name or name.endswith(MEAN)]]
    model = read_model(robustrad.train(table, **QUICK).files["model.robustrad"])
    assert model.layout.delta == {"delta": "relative", "timepoints": ["scan B", "scan A"]}
    assert model.pipeline.names.tolist() == [f"{part}__{MEAN}" for part in ("delta-scan A", "scan A", "scan B")]

    fitted = robustrad.harmonize(table, jobs=1)
    check(fitted.table)
    assert not np.allclose(fitted.table[MEAN], table[MEAN])
    applied = robustrad.harmonize(table, apply=fitted.files["combat.json"]).table
    pd.testing.assert_frame_equal(applied.filter(like=MEAN), fitted.table.filter(like=MEAN))


def test_a_models_map_finds_its_visits_among_dates(cohort):
    table = pd.read_csv(cohort / "cohort.csv")
    table["timepoint"] = [f"{2020 + row % 2}-01-{row // 2 + 1:02}" for row in range(len(table))]
    table.to_csv(cohort / "dated.csv", index=False)
    table[1::-1].to_csv(cohort / "one.csv", index=False)
    model = {"repeats": 1, "folds": 2, "bootstraps": 100, "harmonization": "none"}
    trained = robustrad.run(cohort / "dated.csv", params=FEW, steps=["model"], model=model, delta="absolute", jobs=1)
    mapped = robustrad.maps(cohort / "one.csv", model=trained.files["model.robustrad"], jobs=1)
    assert mapped.tables["maps"]["status"].tolist() == ["ok", "ok"]


def test_a_row_without_a_time_point_says_why_it_has_no_change(cohort):
    table = pd.read_csv(cohort / "cohort.csv")[:4].assign(timepoint=["pre", "post", "pre", None])
    table.to_csv(cohort / "undated.csv", index=False)
    notes = robustrad.extract(cohort / "undated.csv", params=FEW, delta="absolute", jobs=1).table["note"]
    assert notes.tolist() == ["", "", "", "No change: its 'timepoint' is empty."]


def test_a_model_of_the_changes_alone_asks_for_a_table(cohort, tmp_path):
    table, order = tmp_path / "features.csv", ["scan B", "scan A"]
    robustrad.extract(cohort / "cohort.csv", params=FEW, delta="absolute", timepoints=order, output=table, jobs=1)
    trained = robustrad.train(table, features=["delta*"], repeats=1, folds=2, bootstraps=100, jobs=1)
    assert robustrad.predict(trained.files["model.robustrad"], table).failed == 0
    with pytest.raises(InputError, match="extract --delta absolute"):
        robustrad.predict(trained.files["model.robustrad"], cohort / "cohort.csv")


def test_a_missing_visit_is_not_blamed_on_the_habitats(cohort):
    found = robustrad.habitats(cohort / "cohort.csv", params=FEW, count=2, measure="share", stability=False, jobs=1)
    trained = robustrad.train(found.table, repeats=1, folds=2, bootstraps=100, harmonization="none", jobs=1)
    note = robustrad.predict(trained.files["model.robustrad"], found.table.iloc[2:]).table["note"].iloc[0]
    assert note.startswith("It lacks all of 'habitat-")
    assert "scan B" in note


def test_a_study_filters_the_change_and_predicts_it_from_two_scans(cohort):
    model = {"repeats": 1, "folds": 2, "bootstraps": 100, "max_features": 1}
    settings = {"delta": "relative", "timepoints": ["scan B", "scan A"], "rings": ["0:1"]}
    results = robustrad.run(cohort / "cohort.csv", params=FEW, model=model, jobs=1, **settings)
    saved_model = results.files["model.robustrad"]
    (needed,) = read_model(saved_model).pipeline.needed
    assert "_delta-scan A__" in needed
    assert results.metrics["auc"]["value"] > 0.9

    # An erosion of both visits would leave their change as it is, and so pass any test.
    copies = results.tables["perturbed_features"].query("region == 'lesion' and timepoint == 'scan A'")
    volumes = copies.groupby("variant")["delta-relative__original_shape_VoxelVolume"].mean()
    assert volumes[["erosion", "original", "dilation"]].tolist() == pytest.approx([-0.15, 0, 0.15], abs=0.01)
    verdicts = results.tables["robustness"].set_index("feature")["stable"].filter(like="lesion_delta")
    assert (verdicts.filter(like="Mean").item(), verdicts.filter(like="Volume").item()) == (True, False)

    from_table = robustrad.predict(saved_model, results.tables["features"]).table
    from_scans = robustrad.predict(saved_model, cohort / "gaps.csv", jobs=1).table
    assert from_scans["status"].tolist() == ["ok", "failed", "failed"] + ["ok"] * 13
    np.testing.assert_allclose(from_scans["probability_1"][3:], from_table["probability_1"][3:])
    assert (from_scans["contour_low"] < from_scans["contour_high"])[3:].all()
    with pytest.raises(InputError, match="the timepoint 'scan A'"):
        robustrad.predict(saved_model, results.tables["features"].query("timepoint == 'scan B'"))

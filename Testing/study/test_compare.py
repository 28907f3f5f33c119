import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import robustrad
from robustrad import InputError
from robustrad.stats.delong import delong_test
from support.feature_tables import AMOUNT, QUICK, SURVIVAL, feature_table, with_time_and_amount
from support.studies import command

TABLE = feature_table(60, signal=0.8, lesions=2)


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Trains into a folder of that name. Only the comparison's report is drawn."""
    monkeypatch.chdir(tmp_path)

    def train(name, table=TABLE, **settings):
        with monkeypatch.context() as patch:
            patch.setattr("robustrad.study.output.render", lambda *_: "")
            return robustrad.train(table, name, **QUICK | {"tune": False} | settings).metrics

    return train


def example():
    number = np.arange(60)
    positive = number % 5 < 2
    first = number * 7 % 11 + 2 * positive
    return np.column_stack([first, first + number * 5 % 7 + 3 * positive]), positive


def test_delongs_test_is_that_of_proc():
    found = delong_test(*example(), np.arange(60), np.zeros(60, int))
    # roc.test(..., method="delong", paired=TRUE) of pROC 1.19.1, on scores with many ties.
    expected = {"value": 0.79513888888889 - 0.64583333333333, "low": 0.06271601796737, "high": 0.23589509314374}
    assert found == pytest.approx(expected | {"z": 3.37954815017456, "p": 0.00072605088187}, rel=1e-9)


def test_copies_of_a_patients_lesion_do_not_make_delongs_test_surer():
    (scores, positive), who = example(), np.repeat(np.arange(60), 4)
    assert delong_test(scores[who], positive[who], who, 0 * who)["z"] == pytest.approx(3.37954815017456)


def test_delongs_test_holds_its_level_with_sites_and_lesions_of_both_classes_in_a_patient():
    random, who, rejected = np.random.default_rng(0), np.repeat(np.arange(60), np.arange(60) % 5 + 1), []
    for _ in range(300):
        positive = random.normal(size=60)[who] + random.normal(0, 0.5, len(who)) > 0
        scores = positive[:, None] + random.normal(size=(60, 2))[who] + random.normal(0, 0.3, (len(who), 2))
        rejected.append(
            [delong_test(scores, positive, each, who % 2)["p"] < 0.05 for each in (who, np.arange(len(who)))]
        )
    by_patient, by_lesion = np.mean(rejected, axis=0)
    assert 0.02 < by_patient < 0.085 < 0.15 < by_lesion


def test_the_same_predictions_do_not_differ_and_no_variance_gives_no_p():
    (scores, positive), cases = example(), np.arange(60)
    assert delong_test(scores[:, [0, 0]], positive, cases, 0 * cases)["p"] == 1
    assert np.isnan(delong_test(np.column_stack([0 * cases, positive]), positive, cases, 0 * cases)["p"])
    assert np.isnan(delong_test(scores, cases == 0, cases, 0 * cases)["p"])


def test_two_results_keep_their_own_figures_and_a_fixed_test_set_gets_delongs_test(trained):
    first = trained("a", feature_sets="original", test_where="site=West", repeats=2)
    second = trained("b", TABLE.sample(frac=1, random_state=0), test_where="site=West", repeats=2)
    assert command("compare", "a", "b", "-o", "out") == 0
    found = json.loads(Path("out/metrics.json").read_bytes())
    for ours, theirs in ((found, (first, second)), (found["external"], (first["external"], second["external"]))):
        assert [ours["first"], ours["second"]] == [pytest.approx(each["auc"]) for each in theirs]
        assert ours["difference"]["value"] == pytest.approx(theirs[1]["auc"]["value"] - theirs[0]["auc"]["value"])
    assert found["same_folds"]
    assert "delong" not in found
    tables = [pd.read_csv(f"{name}/external_predictions.csv").sort_values("case") for name in "ab"]
    scores, positive = (
        np.column_stack([table["probability_malignant"] for table in tables]),
        tables[0]["outcome"] == "malignant",
    )
    expected = delong_test(scores, positive.to_numpy(), pd.factorize(tables[0]["patient"])[0], np.zeros(40, int))
    assert found["external"]["delong"] == pytest.approx(expected)
    assert expected["value"] == pytest.approx(
        roc_auc_score(positive, scores[:, 1]) - roc_auc_score(positive, scores[:, 0])
    )
    assert pd.read_csv("out/comparison.csv")["test"].tolist() == ["validation", "site=West"]


def test_the_report_holds_no_path_or_patient_and_no_result_is_overwritten(trained, tmp_path):
    trained("a", validation="held-out")
    trained("b", validation="held-out")
    results = robustrad.compare(tmp_path / "a", tmp_path / "b", "out")
    assert results.metrics["difference"]["value"] == results.metrics["delong"]["value"] == 0
    for text in (path.read_text(encoding="utf-8") for path in results.written):
        assert tmp_path.name not in text
        assert "person-" not in text
    with pytest.raises(InputError, match=r"(settings|metrics)\.json"):
        robustrad.compare("a", "b", "b")


def test_the_choice_of_the_positive_class_makes_no_difference(trained):
    trained("a", test_where="site=West")
    trained("b", test_where="site=West", positive="benign")
    assert robustrad.compare("a", "b").metrics["external"]["delong"]["value"] == 0


def test_sites_of_each_sequence_and_shared_scans_are_counted_as_in_training(trained):
    table = pd.concat([TABLE, TABLE.head(6).assign(patient=lambda rows: "twin of " + rows["patient"])])
    table = pd.concat([table.assign(sequence="T1", site="North"), table.assign(sequence="T2")])
    own = trained("a", table)
    found = robustrad.compare("a", "a").metrics
    assert (found["patients"], found["first"]) == (60, pytest.approx(own["auc"]))


def test_other_folds_and_other_sites_are_explained(trained):
    trained("a")
    trained("b", TABLE.drop(columns="site"), seed=1)
    results = robustrad.compare("a", "b")
    assert not results.metrics["same_folds"]
    assert "The folds differ" in repr(results)
    assert "different sites" in repr(results)


def test_models_of_different_training_cases_are_compared_on_the_test_set_that_they_share(trained):
    trained("a", test_where="site=West")
    trained("b", TABLE[TABLE["site"] != "South"], test_where="site=West")
    results = robustrad.compare("a", "b")
    assert set(results.metrics) == {"metric", "external", "external_cohorts"}
    assert "Not compared, as the other result was not tested on the same cases: 'validation'" in repr(results)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[2:], r"not tested on the same cases: 2 are only in the first \(lesion-000, lesion-001\)"),
        (TABLE.assign(outcome=np.roll(TABLE["outcome"], 2)), "have different outcomes in the two results"),
        (TABLE.replace({"outcome": {"benign": "low", "malignant": "high"}}), "different classes"),
        (TABLE[::2].drop(columns=["patient", "case"]), "Nothing in .* names the cases"),
    ],
)
def test_results_of_other_cases_or_outcomes_are_refused_by_cause(trained, table, message):
    trained("a")
    trained("b", table)
    with pytest.raises(InputError, match=message):
        robustrad.compare("a", "b")


def test_a_folder_without_whole_results_is_refused(trained):
    trained("a")
    with pytest.raises(InputError, match="'nowhere' has no settings"):
        robustrad.compare("a", "nowhere")
    table = pd.read_csv(shutil.copytree("a", "b") + "/predictions.csv")
    for change, message in (
        (table.drop(columns="fold"), "no repeats and folds"),
        (table.assign(probability_benign=None), "predictions are missing"),
        (table.assign(outcome=table["outcome"][2:]), "have no outcome"),
        (pd.concat([table, table[:1]]), "same name"),
    ):
        change.to_csv("b/predictions.csv", index=False)
        with pytest.raises(InputError, match=message):
            robustrad.compare("a", "b")


@pytest.mark.parametrize(("kind", "metric", "column"), [(SURVIVAL, "c_index", "days"), (AMOUNT, "r2", "level")])
def test_survival_and_amounts_are_compared_by_their_own_metric(trained, kind, metric, column):
    table, settings = with_time_and_amount(TABLE), kind | {"test_where": "site=West", "repeats": 2}
    first, second = trained("a", table, feature_sets="wavelet", **settings), trained("b", table, **settings)
    found = robustrad.compare("a", "b", "out").metrics
    for ours, theirs in ((found, (first, second)), (found["external"], (first["external"], second["external"]))):
        assert [ours["first"], ours["second"]] == [pytest.approx(each[metric]) for each in theirs]
        assert "delong" not in ours
    trained("later", table.assign(**{column: table[column] + 1}), **settings)
    with pytest.raises(InputError, match="different outcomes"):
        robustrad.compare("a", "later")
    trained("classes")
    with pytest.raises(InputError, match="different kinds of outcome"):
        robustrad.compare("a", "classes")


def test_a_worse_training_mean_does_not_flatter_a_model(trained):
    table, settings = with_time_and_amount(TABLE), AMOUNT | {"test_where": "site=West"}
    trained("a", table, **settings)
    trained(
        "b",
        table.assign(
            level=table["level"] + 100 * (table["site"] != "West"),
            patient=table["patient"].where(table["site"] == "West", "other " + table["patient"]),
        ),
        **settings,
    )
    results = robustrad.compare("a", "b")
    assert results.metrics["external"]["difference"]["value"] < -10
    assert "both R² are against the first's" in repr(results)

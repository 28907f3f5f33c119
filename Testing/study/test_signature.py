import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import robustrad
from robustrad import InputError
from robustrad.model.file import from_bytes
from robustrad.report.blocks import Figure
from support.feature_tables import AMOUNT, QUICK, SURVIVAL, VOLUME, feature_table, with_time_and_amount
from support.formulas import from_equations, from_spreadsheet, score_from_csv
from support.studies import command

SIGNAL = "original_glcm_F0"


def cohort(patients=60, seed=0, **design):
    """Without sites; in units far from z-scores, with gaps, an outlier and categories that matter."""
    table, random = feature_table(patients, signal=2, seed=seed, **design), np.random.default_rng(seed)
    table[SIGNAL] = 1e7 + 3e5 * table[SIGNAL]
    table["wavelet-LLH_glcm_F0"] *= 1e-6
    table.loc[0, "simoncelli-1_glcm_F0"] = 40
    table["stage"] = np.where(table["outcome"] == "benign", "I", "III")
    table["stage"] = table["stage"].mask(random.random(patients) < 0.6, random.choice(["I", "II", "III"], patients))
    measured = [name for name in table if name.endswith("F0")] + ["age", "stage"]
    table[measured] = table[measured].mask(random.random((patients, len(measured))) < 0.06)
    return table.drop(columns="site")


def trained(table, folder, **settings):
    """The signature's table and text as they were written, and the results."""
    results = robustrad.train(table, **(QUICK | {"max_features": 5} | settings))
    results.tables["signature"].to_csv(folder / "signature.csv", index=False)
    return pd.read_csv(folder / "signature.csv"), results.files["signature.txt"].decode(), results


def predictions(results, table):
    return robustrad.predict(results.files["model.robustrad"], table, jobs=1).table


def assert_texts_give(expected, columns, text, table, rows):
    for found in from_equations(text, table, rows), from_spreadsheet(text, table[table.columns[::-1]]):
        np.testing.assert_allclose(found[columns], expected[columns].astype(float), rtol=0, atol=1e-6)


def test_the_command_writes_a_formula_that_gives_the_predictions_of_new_cases(tmp_path):
    table, new, out = cohort(), cohort(30, seed=1), tmp_path / "out"
    table.to_csv(tmp_path / "table.csv", index=False)
    options = ["--max-features", "5", "--clinical", "age,stage", "--folds", "3", "--repeats", "1", "--jobs", "1"]
    assert command("train", tmp_path / "table.csv", "-o", out, *options) == 0
    rows, expected = pd.read_csv(out / "signature.csv"), robustrad.predict(out / "model.robustrad", new, jobs=1).table
    np.testing.assert_allclose(expit(score_from_csv(rows, new)), expected["probability_malignant"], rtol=0, atol=1e-6)
    assert_texts_give(expected, ["probability_malignant"], (out / "signature.txt").read_text(), new, rows)

    used = json.loads((out / "metrics.json").read_text())["signature"]["features"]
    assert {"age", "stage"} < set(used) <= set(table)
    assert len(used) == 5
    rows = rows.set_index("feature")
    assert rows.loc["age", ["if_missing", "odds_ratio"]].tolist() == pytest.approx(
        [table["age"].mean(), np.exp(rows.loc["age", "coefficient"])]
    )
    spread = table["age"].fillna(table["age"].mean()).std(ddof=0)
    assert rows.loc["age", "odds_ratio_per_sd"] == pytest.approx(rows.loc["age", "odds_ratio"] ** spread)
    assert rows["reference"].dropna().tolist() == 2 * [table["stage"].mode()[0]]
    assert "Nomogram" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    "settings",
    [{}, {"classifiers": "linear-svm"}, {"resamplers": "smote", "amounts": "augment"}, {"balance_weights": True}],
    ids=str,
)
def test_calibration_is_inside_the_coefficients(settings, tmp_path):
    table = cohort()
    table = table.drop(table.index[table["outcome"] == "benign"][:12])
    rows, text, results = trained(table, tmp_path, **settings)
    expected = predictions(results, table)
    assert expected["probability_malignant"].std() > 0.05
    np.testing.assert_allclose(expit(score_from_csv(rows, table)), expected["probability_malignant"], rtol=0, atol=1e-6)
    assert_texts_give(expected, ["probability_malignant"], text, table, rows)


def test_three_classes_have_a_score_and_a_nomogram_each_and_share_the_features(tmp_path):
    table = cohort(75, classes=("benign", "cyst", "malignant"))
    rows, text, results = trained(table, tmp_path, clinical="stage", max_features=4)
    expected = predictions(results, table)
    shares = pd.DataFrame({name: expit(score_from_csv(own, table)) for name, own in rows.groupby("class")})
    shares = shares.div(shares.sum(axis=1), axis=0).add_prefix("probability_")
    np.testing.assert_allclose(shares, expected[shares.columns], rtol=0, atol=1e-6)
    assert_texts_give(expected, list(shares), text, table, rows)
    assert len(results.metrics["signature"]["features"]) <= 4
    figures = [block for block in results.sections[1].blocks if isinstance(block, Figure)]
    assert sum(figure.caption.startswith("Nomogram") for figure in figures) == 3


@pytest.mark.parametrize("clinical", [[], ["age", "stage"]], ids=["alone", "clinical"])
@pytest.mark.parametrize(
    ("outcome", "metric", "score", "effect", "further"),
    [
        (
            SURVIVAL | {"horizons": [100, 365.25]},
            "c_index",
            "risk",
            "hazard_ratio_per_sd",
            ["survival_100", "survival_365.25"],
        ),
        (AMOUNT, "r2", "prediction", "change_per_sd", ["prediction_low", "prediction_high"]),
    ],
    ids=["survival", "amount"],
)
def test_the_formula_gives_the_risk_and_survival_or_the_amount(
    outcome, metric, score, effect, further, clinical, tmp_path
):
    times = with_time_and_amount(feature_table(60, signal=2))
    table = cohort().join(times[["days", "died"] if score == "risk" else ["level"]])
    rows, text, results = trained(table, tmp_path, **outcome, clinical=clinical, output=tmp_path / "out")
    new = cohort(30, seed=1)
    expected = predictions(results, new)
    np.testing.assert_allclose(score_from_csv(rows, new), expected[score], rtol=0, atol=1e-6)
    assert_texts_give(expected, [score, *further], text, new, rows)

    assert 0 < len(results.metrics["signature"]["features"]) <= 5
    per_deviation = rows["coefficient"] * rows["sd"]
    np.testing.assert_allclose(rows[effect], np.exp(per_deviation) if score == "risk" else per_deviation)
    full = robustrad.train(table, **QUICK, **outcome, clinical=clinical)
    assert results.metrics["signature"]["full_model"][metric] == full.metrics[metric]
    assert "Nomogram" in (tmp_path / "out/report.html").read_text()


def test_the_volume_of_a_survival_model_counts_towards_the_limit():
    table = with_time_and_amount(feature_table(60), effect=2).drop(columns="level")
    results = robustrad.train(table, **QUICK, **SURVIVAL, max_features=1)
    assert from_bytes(results.files["model.robustrad"]).pipeline.needed.tolist() == [SIGNAL]


def two_sequences(table):
    """A row for each sequence, and the same side by side."""
    features = [name for name in table if "_glcm_" in name or name == VOLUME]
    second = table.copy()
    second[features] = np.random.default_rng(5).normal(size=(len(table), len(features)))
    second[SIGNAL] += 3 * (table["outcome"] == "benign")
    wide = [table.drop(columns=features), table[features].add_prefix("T1__"), second[features].add_prefix("T2__")]
    return pd.concat([table.assign(sequence="T1"), second.assign(sequence="T2")]), pd.concat(wide, axis=1)


def test_features_of_several_sequences_carry_their_prefix(tmp_path):
    table, wide = two_sequences(cohort())
    rows, text, results = trained(table, tmp_path)
    assert {name[:2] for name in rows["feature"][1:]} == {"T1", "T2"}
    expected = predictions(results, table)
    np.testing.assert_allclose(expit(score_from_csv(rows, wide)), expected["probability_malignant"], rtol=0, atol=1e-6)
    assert_texts_give(expected, ["probability_malignant"], text, wide, rows)


@pytest.mark.parametrize("sequences", [1, 2])
@pytest.mark.parametrize("covariates", [(), ("age", "stage")], ids=["plain", "covariates"])
def test_with_the_table_of_sites_the_formula_gives_the_predictions(sequences, covariates, tmp_path):
    table = wide = cohort(75).assign(site=feature_table(75)["site"])
    if sequences == 2:
        table, wide = two_sequences(table)
    rows, text, results = trained(table, tmp_path, covariates=covariates)
    table, wide = (each.assign(site=each["site"].mask(each.index < 4, "New")) for each in (table, wide))
    harmonised = wide.copy()
    for line in results.tables["signature_sites"].to_dict("records"):
        parts = {"(intercept)": line["offset"]} | {key[6:]: line[key] for key in line if key.startswith("slope:")}
        terms = pd.DataFrame({"feature": list(parts), "coefficient": list(parts.values())})
        terms["if_missing"] = [line.get(f"if_missing:{name}") for name in parts]
        value = line["scale"] * wide[line["feature"]] + score_from_csv(terms, wide)
        harmonised.loc[wide["site"] == line["site"], line["feature"]] = value
    expected = predictions(results, table)["probability_malignant"]
    np.testing.assert_allclose(expit(score_from_csv(rows, harmonised)), expected, rtol=0, atol=1e-6)
    assert np.abs(expit(score_from_csv(rows, wide)) - expected).max() > 0.01
    pasted = from_spreadsheet(text, harmonised.add_prefix("harmonised "))
    np.testing.assert_allclose(pasted["probability_malignant"], expected, rtol=0, atol=1e-6)


def test_one_training_site_needs_no_terms_and_held_out_patients_get_the_formula(tmp_path):
    table = cohort(75).assign(site=["North", "North", "South"] * 25)
    rows, text, results = trained(table, tmp_path, test_where="site=South", new_sites="adapt")
    assert "signature_sites" not in results.tables
    assert_texts_give(predictions(results, table), ["probability_malignant"], text, table, rows)


def test_where_no_feature_helps_the_signature_is_its_intercept(tmp_path):
    table = feature_table(40)[["patient"]].assign(outcome=[0, 0, 1, 1] * 10, **{VOLUME: [1.0, 2.0] * 20})
    rows, _, results = trained(table, tmp_path, output=tmp_path / "out")
    assert rows["feature"].tolist() == ["(intercept)"]
    assert rows["coefficient"].item() == pytest.approx(0, abs=1e-3)
    assert "uses 0 of at most 5" in " ".join(results.summary)


def with_two_volumes():
    table, random = feature_table(60, signal=0.7).drop(columns="site"), np.random.default_rng(2)
    table[VOLUME] = 5000 + 1000 * (random.normal(size=60) + 3 * (table["outcome"] == "malignant"))
    return table.assign(original_shape_VoxelVolume=table[VOLUME] + random.normal(0, 150, 60))


@pytest.mark.parametrize(
    "selector", ["none", "mrmr", "fisher", "relieff", "inf-fs", "ec-fs", "mutual-information", "anova", "elastic-net"]
)
def test_no_selector_keeps_both_volumes_or_too_many_features(selector):
    results = robustrad.train(with_two_volumes(), **QUICK, max_features=3, selectors=selector, tune=False)
    needed = from_bytes(results.files["model.robustrad"]).pipeline.needed
    assert len(needed) == 3
    assert sum(name.endswith("Volume") for name in needed) == 1
    chosen = results.tables["signature_stability"].set_index("feature")["selection_frequency"]
    assert chosen.sum() == pytest.approx(3)
    assert chosen.filter(like="Volume").sum() == pytest.approx(1)


def test_twins_that_take_turns_are_a_group_that_is_always_chosen():
    results = robustrad.train(with_two_volumes(), **QUICK | {"repeats": 4}, max_features=1)
    saved, twin = results.tables["signature_stability"].to_dict("records")
    assert 0 < saved["selection_frequency"] < saved["group_frequency"] == 1
    assert twin["stands_in_for"] == saved["feature"] == results.tables["signature"]["feature"][1]


def test_the_loss_is_against_the_default_model_on_the_same_folds():
    table = feature_table(60, signal=0.9)
    small, full = robustrad.train(table, **QUICK, max_features=1), robustrad.train(table, **QUICK)
    found = small.metrics["signature"]
    assert found["full_model"] == {"auc": full.metrics["auc"], "features": full.metrics["model"]["features"]}
    loss = found["minus_full_model"]
    assert loss["value"] == pytest.approx(small.metrics["auc"]["value"] - full.metrics["auc"]["value"])
    assert loss["low"] < loss["value"] < min(0, loss["high"])
    assert any(f"{loss['value']:+.3f}" in sentence for sentence in small.summary)
    assert "signature" not in full.metrics | full.tables


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"classifiers": ["logistic", "random-forest"]}, "'random-forest' gives no formula"),
        ({"selectors": "sspca"}, "'sspca' gives no formula"),
        ({"components": 3}, "'components' gives no formula"),
        ({"clinical": ["age", "stage"]}, "Raise it to at least 3"),
        ({"max_features": 0}, "'max_features' cannot be 0"),
    ],
)
def test_what_cannot_give_a_formula_is_refused_by_name(settings, named):
    with pytest.raises(InputError, match=named):
        robustrad.train(cohort(), **{"max_features": 2} | settings)

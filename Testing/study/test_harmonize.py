import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import robustrad
from robustrad import ComBat, InputError
from robustrad.harmonization import diagnostics
from robustrad.io.tables.files import read_table
from robustrad.model.file import from_bytes
from robustrad.tables.measurements import Measurements
from support.sites import simulate
from support.studies import command

FEATURES = [f"f{number}" for number in range(30)]


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(diagnostics, "ExtraTreesClassifier", lambda **given: ExtraTreesClassifier(10, **given))


def table_of(sizes, seed=0):
    cases, measured, _ = simulate(sizes, seed=seed)
    return pd.concat([cases, measured], axis=1)


def test_a_saved_fit_gives_one_new_patient_the_value_of_the_whole_run(tmp_path):
    table = table_of({"A": 25, "B": 25, "$\\tiny<b>": 1}).rename(columns={"site": "Scanner"})
    table.to_csv(tmp_path / "all.csv", index=False)
    new = table.iloc[[30], ::-1].drop(columns="outcome").assign(Scanner="b").rename(columns={"age": "AGE"})
    new.to_csv(tmp_path / "new.csv", index=False)

    fit, applied = tmp_path / "fit", tmp_path / "applied"
    assert (
        command("harmonize", tmp_path / "all.csv", "--batch", "scanner", "--covariates", "age,outcome", "-o", fit) == 0
    )
    assert command("harmonize", tmp_path / "new.csv", "--apply", fit / "combat.json", "-o", applied) == 0

    whole, one = read_table(fit / "features.csv"), read_table(applied / "features.csv")
    expected = ComBat(scaling="rank").fit_transform(
        table[FEATURES], batch=table.Scanner, covariates=table[["age", "outcome"]]
    )
    np.testing.assert_allclose(whole[FEATURES], expected, rtol=1e-9)
    assert one.loc[0, FEATURES].tolist() == whole.loc[30, FEATURES].tolist()
    assert whole.patient.tolist() == table.patient.tolist()
    assert whole.harmonized.tolist() == ["yes"] * 50 + ["no"]
    assert "fewer than 3 cases" in whole.note[50]
    assert "$\\tiny&lt;b&gt;" in (fit / "report.html").read_text()
    assert "0030" not in (fit / "combat.json").read_text().split('"')


def test_a_fit_saved_by_the_first_release_still_applies():
    # Fitted without shrinkage to A: 1, 2, 3 and B: 10, 12, 14, whose pooled variance is 10 / 6.
    saved = Path(__file__).parents[1] / "fixtures" / "combat-1.json"
    applied = robustrad.harmonize(pd.DataFrame({"site": ["A", "B"], "volume": [3.0, 12.0]}), apply=saved)
    assert applied.table.volume.tolist() == pytest.approx([7 + (10 / 6) ** 0.5, 7])


def test_a_fit_of_version_2_still_applies():
    # Fitted without shrinkage to A: 1, 2, 4, 8, 16 and B: a hundred times those. They meet near ten times.
    saved = Path(__file__).parents[1] / "fixtures" / "combat-2.json"
    new = pd.DataFrame({"site": ["A", "B", "B", "C"], "volume": [2.0, 800.0, 3200.0, 5.0]})
    assert robustrad.harmonize(new, apply=saved).table.volume.tolist() == pytest.approx(
        [21.64058, 79.01375, 316.5402, 5]
    )


def test_the_order_of_the_rows_changes_no_number():
    table = table_of({"A": 15, "B": 15})
    first, second = (robustrad.harmonize(rows, ignore=["age"]) for rows in (table, table[::-1]))
    np.testing.assert_array_equal(first.table[FEATURES], second.table[FEATURES][::-1])
    assert first.metrics == second.metrics


def test_each_sequence_is_harmonised_by_its_own_sites():
    mr, pet = table_of({"A": 20, "B": 20}), table_of({"X": 10, "A": 30}, seed=1)
    table = pd.concat([mr.assign(sequence="MR"), pet.assign(sequence="PET")]).drop(columns="age")
    results = robustrad.harmonize(table, reference="X", jobs=1)
    expected = [
        ComBat(scaling="rank", reference=reference).fit_transform(part[FEATURES], batch=part.site)
        for part, reference in ((mr, None), (pet, "X"))
    ]
    np.testing.assert_allclose(results.table[FEATURES], pd.concat(expected), rtol=1e-9)
    assert any(sentence.startswith("MR: No case is from the reference") for sentence in results.summary)

    applied = robustrad.harmonize(table.replace({"MR": "CT"}), apply=results.files["combat.json"])
    assert applied.table.harmonized.tolist() == ["no"] * 40 + ["yes"] * 40


def test_copies_second_readers_and_failed_rows_do_not_count_as_cases():
    table = table_of({"A": 20, "B": 20, "C": 2}).drop(columns="age").assign(variant="original", note="Read.")
    eroded = table.assign(variant="erosion", **(table[FEATURES] * 2))
    failed = table[-1:].assign(patient="x", **dict.fromkeys(FEATURES, np.nan))
    harmonised = robustrad.harmonize(pd.concat([table, table, eroded, failed])).table
    combat = ComBat(scaling="rank").fit(table[FEATURES], batch=table.site)
    np.testing.assert_allclose(harmonised[FEATURES][84:-1], combat.transform(eroded[FEATURES], batch=table.site))
    assert harmonised.note[41].startswith("Read. ComBat: not harmonised")
    assert harmonised.note.iloc[-1] == "Read."


def test_it_says_whether_it_helped_and_when_sites_are_small_or_confounded():
    table = table_of({"A": 40, "B": 40, "C": 8}).drop(columns="age")
    independent = robustrad.harmonize(table)
    confounded = robustrad.harmonize(table.assign(outcome=table.outcome.mask(table.site == "A", "ill")))
    (block,) = independent.metrics["harmonization"]["blocks"]
    assert block["share_differing"]["after"] < 0.1 < 0.8 < block["share_differing"]["before"]
    assert block["site_auc"]["after"] < 0.7 < 0.95 < block["site_auc"]["before"]
    assert "too small for a dependable correction, which takes about 20 cases: C (8)" in repr(independent)
    assert "confounded with the outcome" not in repr(independent)
    assert "confounded with the outcome" in repr(confounded)


def test_invented_sites_stay_unrecognisable_and_positive_features_positive():
    random = np.random.default_rng(0)
    table = pd.DataFrame(np.exp(random.normal(0, 3, (200, 30))), columns=FEATURES).assign(site=["A", "B"] * 100)
    table[FEATURES[:5]] = random.poisson(2, (200, 5))
    ranked, plain = (robustrad.harmonize(table, **given) for given in ({}, {"scaling": "none"}))
    ours, theirs = (found.metrics["harmonization"]["blocks"][0]["site_auc"]["after"] for found in (ranked, plain))
    assert ours < 0.62 < 0.95 < theirs
    assert ranked.table[FEATURES[5:]].min(axis=None) > 0 > plain.table[FEATURES[5:]].min(axis=None)
    np.testing.assert_array_equal(ranked.table[FEATURES[:5]], table[FEATURES[:5]])
    assert "5 of 30 features have too many equal values" in repr(ranked)
    assert "made the site easier to recognise" in repr(plain)
    np.testing.assert_allclose(plain.table[FEATURES], ComBat().fit_transform(table[FEATURES], batch=table.site))


def test_a_tiny_site_does_not_dilute_the_auc_of_the_large_ones():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(230, 30)), columns=FEATURES)
    table = table.assign(site=["A", "B"] * 100 + list("CDEFGH") * 5)
    table.loc[table.site == "A", FEATURES] += 2
    table.loc[200:, FEATURES] += np.resize([[0], [2], [2], [0]], (30, 1))  # These sites have nothing in common.
    assert robustrad.harmonize(table).metrics["harmonization"]["blocks"][0]["site_auc"]["before"] > 0.85


def test_one_site_changes_nothing_and_says_so(tmp_path):
    table = table_of({"A": 6})
    results = robustrad.harmonize(table, tmp_path, ignore="age")
    np.testing.assert_array_equal(results.table[FEATURES], table[FEATURES])
    assert results.summary[0].startswith("Nothing was changed")


def test_a_new_site_is_left_refused_or_adapted():
    table = table_of({"A": 30, "B": 30, "C": 30}).drop(columns="age")
    fit, new = robustrad.harmonize(table[:60]).files["combat.json"], table[60:]
    np.testing.assert_array_equal(robustrad.harmonize(new, apply=fit).table[FEATURES], new[FEATURES])
    with pytest.raises(InputError, match=r"does not know the site\(s\) C"):
        robustrad.harmonize(new, apply=fit, new_sites="refuse")

    adapted = robustrad.harmonize(new, apply=fit, new_sites="adapt")
    assert (adapted.table[FEATURES].mean() - table[:60][FEATURES].mean()).abs().mean() < 0.2
    later = robustrad.harmonize(new[:1], apply=adapted.files["combat.json"])
    np.testing.assert_array_equal(later.table[FEATURES], adapted.table[FEATURES][:1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--batch", "sight"], "no column 'sight'"),
        (["--reference", "Z"], "reference 'Z' is not a site"),
        (["--covariates", "site"], "'site' is confounded"),
        (["--plot", "outcome"], "not a feature"),
        (["--apply", "other.json"], "not a whole ComBat fit"),
        (["--apply", "later.json"], "later release"),
        (["--apply", "other.json", "--mean-only"], "brings its own settings"),
    ],
)
def test_unusable_input_is_explained(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    table_of({"A": 5, "B": 5}).drop(columns="age").to_csv("table.csv", index=False)
    Path("other.json").write_text(json.dumps({"auc": 0.8}))
    Path("later.json").write_text(json.dumps({"version": 3}))
    assert command("harmonize", "table.csv", "-o", "out", *arguments) == 2
    assert message in capsys.readouterr().err


def planted(by):
    """Three groups of profiles, which follow either the disease or the site."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient": range(90), "site": list("ABC") * 30, "outcome": np.repeat(["well", "x", "y"], 30)})
    table[FEATURES] = random.normal(size=(90, 30)) + random.normal(0, 3, (3, 30))[pd.factorize(table[by])[0]]
    return table


def test_clusters_of_disease_survive_combat(tmp_path):
    planted("outcome").to_csv(tmp_path / "table.csv", index=False)
    assert (
        command("cluster", tmp_path / "table.csv", "--controls", "Outcome=Well", "--bootstraps", 3, "-o", tmp_path) == 0
    )
    clusters = read_table(tmp_path / "clusters.csv")
    for column in ("cluster", "cluster_combat"):
        assert sorted(pd.crosstab(clusters[column], clusters.outcome).to_numpy().ravel()) == [0] * 6 + [30] * 3
    for found in json.loads((tmp_path / "metrics.json").read_text())["clustering"]:
        assert (found["k"], found["controls"], found["ari"]["mean"]) == (3, 30, 1)
        assert (found["against"]["outcome"]["v"], found["against"]["site"]["v"]) == pytest.approx((1, 0))
    assert "where the scans were made" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("outliers", [1, 2])
def test_outliers_make_no_cluster(outliers):
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(40, 200)))
        .add_prefix("f")
        .assign(outcome=["well", "ill"] * 20)
    )
    table.iloc[1 : 1 + outliers, :200] += 50
    quick = {"controls": "outcome=well", "bootstraps": 2, "permutations": 99}
    default, papers = (
        robustrad.cluster(table, **quick, **given).metrics["clustering"][0]["sizes"]
        for given in ({}, {"clip": None, "smallest_cluster": 1})
    )
    assert (sum(default), min(papers)) == (40, outliers)
    assert min(default) >= 3


def test_clusters_made_by_site_are_reported_as_such_and_combat_never_sees_the_outcome():
    table, quick = planted("site"), {"controls": "outcome=well", "bootstraps": 3, "permutations": 999}
    results = robustrad.cluster(table, **quick)
    raw, harmonised = results.summary
    assert "They go with site (V 1.00" in raw
    assert "where the scans were made" in raw
    assert "They go with none of" in harmonised
    reordered = robustrad.cluster(table[::-1], covariates=["outcome"], **quick)
    assert reordered.metrics == results.metrics


def test_regions_are_clustered_together_and_alone():
    uterus, ovary = planted("outcome").assign(region="uterus"), planted("site").assign(region="ovary")[:-1]
    table = pd.concat([uterus, ovary]).rename(columns={"site": "scanner"})
    results = robustrad.cluster(table, controls="outcome=well", bootstraps=2, permutations=99, jobs=1)
    v = results.tables["cluster_tests"].set_index(["scope", "against"]).v
    assert v["region uterus", "outcome"] == v["region ovary", "scanner"] == pytest.approx(1)
    assert results.table[["cluster", "cluster_uterus", "cluster_ovary"]].count().tolist() == [90, 90, 89]


def test_a_region_without_controls_does_not_stop_the_others():
    table = planted("outcome").drop(columns="site")
    regions = pd.concat([table.assign(region="uterus"), table[30:].assign(region="lesion")])
    results = robustrad.cluster(regions, controls="outcome=well", bootstraps=2, permutations=99, jobs=1)
    assert [found["scope"] for found in results.metrics["clustering"]] == ["all", "region uterus"]
    assert "region lesion could not be clustered" in results.sections[0].blocks[-1].items[0]


@pytest.mark.parametrize(
    ("controls", "message"),
    [(None, "COLUMN=VALUE"), ("outcome=wel", "Did you mean 'well'"), ("patient=1", "larger group")],
)
def test_unusable_controls_are_explained(controls, message):
    with pytest.raises(InputError, match=message):
        robustrad.cluster(planted("site"), controls=controls)


def test_a_fit_is_not_applied_to_a_table_twice():
    fitted = robustrad.harmonize(table_of({"A": 12, "B": 12}), ignore="age", jobs=1)
    with pytest.raises(InputError, match="harmonised already"):
        robustrad.harmonize(fitted.table, apply=fitted.files["combat.json"])


@pytest.mark.parametrize("scaling", ["rank", "z-score"])
def test_a_model_leaves_tied_features_alone_under_either_of_its_scalings(scaling, tmp_path):
    table = table_of({"A": 20, "B": 20}).drop(columns="age").assign(f0=[0, 1, 1, 1, 1] * 4 + [0, 1] * 10)
    table.to_csv(tmp_path / "table.csv", index=False)
    quick = "--repeats", 1, "--folds", 2, "--jobs", 1
    assert command("train", tmp_path / "table.csv", "--scaling", scaling, *quick, "-o", tmp_path) == 0
    preparation = from_bytes((tmp_path / "model.robustrad").read_bytes()).pipeline.preparation
    prepared = preparation.apply(Measurements(preparation.names, np.ones((2, 30)), {"": np.array(["A", "B"])}))
    assert (preparation.scores is None) == (scaling == "z-score")
    assert prepared[0, 0] == prepared[1, 0]
    assert prepared[0, 1] != prepared[1, 1]


def test_a_model_reads_two_spellings_of_a_covariate_as_one():
    table = table_of({"A": 20, "B": 20}).assign(sex=["F", "M", "M", "M", "F"] * 8)
    untidy = table.assign(sex=table["sex"].mask(table.index % 7 == 0, table["sex"].str.lower()))
    found = []
    for given in (table, untidy):
        results = robustrad.train(given, covariates=["sex"], ignore="age", repeats=1, folds=2, jobs=1)
        found.append(results.table.filter(like="probability").to_numpy())
    np.testing.assert_array_equal(*found)

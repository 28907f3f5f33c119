"""Whole studies, from scans to the report."""

import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import robustrad
from robustrad.io.tables.files import read_table, write_table
from robustrad.study.synthetic import write_cohort
from support.browser import visit
from support.studies import FEW_FEATURES, command

QUICK = {"folds": 2, "repeats": 1, "inner_folds": 2, "bootstraps": 100}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Twenty-four patients, as a table with whole paths."""
    path = write_cohort(tmp_path_factory.mktemp("cohort"), patients=24)
    table = read_table(path)
    return table.assign(**{role: [str(path.parent / name) for name in table[role]] for role in ("image", "mask")})


def assert_sound(report):
    seen = visit(report)
    assert (seen.errors, seen.requests, seen.scripts) == ([], [], 0)
    assert len(seen.ink) >= 4
    assert min(seen.ink) > 0.01
    return seen.text


def test_the_demo_finds_the_texture_that_volume_misses(tmp_path):
    assert command("demo", "-o", tmp_path, "--jobs", 1) == 0

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["auc"]["low"] > 0.8
    assert metrics["baselines"]["volume"]["value"] < 0.7
    assert {"features.csv", "robustness.csv", "combat.json", "predictions.csv", "model.robustrad"} <= {
        path.name for path in tmp_path.iterdir()
    }
    assert "synthetic" in assert_sound(tmp_path / "report.html")


def test_lidc_gives_the_auc_that_other_tools_reach(data):
    results = robustrad.run(data / "lidc/cohort.csv", model={"repeats": 1})
    assert results.failed == 0
    assert 0.91 < results.metrics["auc"]["value"] < 0.96
    # Volume alone reaches 0.92 over all the nodules, and a little more within the largest site.
    largest = results.tables["features"].query("site == site.mode()[0]")
    expected = roc_auc_score(largest["outcome"], largest["original_shape_MeshVolume"])
    assert results.metrics["baselines"]["volume"]["value"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("preset", "smaller", "written"),
    [
        ("endometriosis", {"clustering": {"permutations": 99, "bootstraps": 2}}, "clusters.csv"),
        ("patch-texture", {"patches": {"sample": 1000}, "model": {"feature_counts": [1, 5]}}, "dictionary.npz"),
        ("perturbation", {}, "robustness.csv"),
        ("rotation", {"rotation": {"angles": [30, 60]}}, "rotation.csv"),
    ],
)
def test_each_papers_preset_runs_from_scans_to_one_report(cohort, tmp_path, preset, smaller, written):
    params = {"setting": {"resampledPixelSpacing": [2, 2, 2], "binCount": 16}} | FEW_FEATURES
    settings = smaller | {"model": QUICK | smaller.get("model", {})}
    results = robustrad.run(cohort, tmp_path, preset=preset, params=params, jobs=1, **settings)

    assert results.failed == 0
    assert (tmp_path / written).exists()
    assert f"AUC of {results.metrics['auc']['value']:.2f}" in assert_sound(tmp_path / "report.html")


def test_the_features_of_a_study_are_those_of_a_plain_extraction(cohort):
    params = FEW_FEATURES | {"setting": {"resampledPixelSpacing": [2, 2, 2]}, "imageType": {"LoG": {"sigma": [2.0]}}}
    studied = robustrad.run(cohort[:4], params=params, steps=["perturbation"], jobs=1).table
    assert_frame_equal(studied, robustrad.extract(cohort[:4], params=params, jobs=1).table, check_exact=True)


def test_a_failed_case_is_reported_once_and_by_its_row(cohort, tmp_path):
    name = "<script>=1+1</script>"
    broken = cohort.copy()
    broken.loc[0, ["patient", "mask"]] = name, "absent.nrrd"
    broken["site"] = broken["site"].replace("Site A", "$A^$")

    results = robustrad.run(broken, tmp_path, params=FEW_FEATURES, jobs=1, model=QUICK)

    assert results.failed == 1
    assert sum("Row 1 failed: " in sentence for sentence in results.summary) == 1
    assert name not in assert_sound(tmp_path / "report.html")
    assert read_table(tmp_path / "features.csv")["patient"][0] == name


def test_a_cohort_without_sites_is_not_harmonised(cohort):
    results = robustrad.run(cohort.drop(columns="site"), params=FEW_FEATURES, jobs=1, model=QUICK)
    assert "auc" in results.metrics
    assert "harmonization" not in results.metrics


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--outcome", "outcomes"], "Did you mean 'outcome'"),
        (["--batch", "scanner"], "no column 'scanner'"),
        (["--clinical", "weight"], "no column 'weight'"),
        (["--steps", "clustering", "--outcome", "site"], "needs its controls"),
    ],
)
def test_a_missing_column_is_refused_before_any_case_is_measured(cohort, tmp_path, capsys, options, message):
    write_table(cohort[:12], tmp_path / "cohort.csv")
    (tmp_path / "params.json").write_text("{}")
    output = tmp_path / "results"
    assert command("run", tmp_path / "cohort.csv", "--params", tmp_path / "params.json", "-o", output, *options) == 2
    assert message in capsys.readouterr().err
    assert not output.exists()


def test_a_late_refusal_keeps_the_finished_steps(cohort, tmp_path):
    with pytest.raises(robustrad.InputError, match="Site Z"):
        robustrad.run(cohort, tmp_path, params=FEW_FEATURES, jobs=1, harmonization={"reference": "Site Z"})
    assert len(pd.read_csv(tmp_path / "features.csv")) == 24
    assert "This study stopped early" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_study_whose_cases_all_fail_gives_the_reason(cohort):
    with pytest.raises(robustrad.InputError, match=r"No case could be measured.*absent\.nrrd"):
        robustrad.run(cohort.assign(mask="absent.nrrd"), params=FEW_FEATURES, jobs=1)


def test_a_survival_study_goes_from_scans_and_dates_to_a_report_and_a_new_patient(cohort, tmp_path, capsys):
    quick = (cohort["outcome"] == "fine").to_numpy()
    start = pd.Timestamp("2019-01-07") + pd.to_timedelta(9 * cohort.index, "D")
    end = start + pd.to_timedelta(1000 - 850 * quick + 11 * cohort.index, "D")
    status = ["Dead" if dies or row % 3 else "alive" for row, dies in enumerate(quick)]
    dates = {"Diagnosed": start.strftime("%d/%m/%Y"), "Last seen": end.strftime("%d/%m/%Y")}
    write_table(cohort.drop(columns="outcome").assign(**dates, Status=status)[2:], table := tmp_path / "cohort.csv")
    (params := tmp_path / "params.json").write_text(json.dumps(FEW_FEATURES))
    columns = "--time", "diagnosed,last seen", "--event", "status", "--horizons", 365

    assert command("check", table, *columns[:4], "--params", params, "--jobs", 1) == 0
    assert command("init", table, *columns, "--params", params, "--model-repeats", 1, "-o", tmp_path / "s.yaml") == 0
    assert command("run", tmp_path / "s.yaml", "-o", tmp_path / "results", "--jobs", 1) == 0
    metrics = json.loads((tmp_path / "results/metrics.json").read_text())
    assert metrics["events"] == status[2:].count("Dead")
    assert metrics["horizons"]["365"]["observed_survival"] == pytest.approx(1 - 9 / 22)
    assert "Kaplan-Meier curves" in assert_sound(tmp_path / "results/report.html")

    found = []
    for _, new in cohort[:2].iterrows():
        arguments = new["image"], new["mask"], "--known", f"site={new['site']}", "--jobs", 1, "-o", tmp_path / "new.csv"
        assert command("predict", tmp_path / "results/model.robustrad", *arguments) == 0
        found.append(read_table(tmp_path / "new.csv").iloc[0])
    assert found[0]["survival_365"] > found[1]["survival_365"]
    assert found[1]["contour_survival_365_low"] < found[1]["contour_survival_365_high"]
    assert "Survival at 365" in "".join(capsys.readouterr())


def test_a_protocol_that_claims_no_leak_is_refused_beside_a_shared_patch_dictionary(cohort):
    with pytest.raises(robustrad.InputError, match="features learnt on all patients"):
        robustrad.run(cohort, params=FEW_FEATURES, steps=["patches", "model"], model={"leak_through": "inner-folds"})

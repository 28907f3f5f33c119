import re

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy.stats import spearmanr

import robustrad
from robustrad.cli.app import main
from robustrad.errors import InputError

MEAN = "original_firstorder_Mean"
FEW = {"featureClass": {"firstorder": ["Mean", "Variance"], "shape": ["VoxelVolume"]}}


def two_way_icc(first, second):
    table = np.column_stack([first, second])
    n, between, raters = len(table), 2 * table.mean(axis=1).var(ddof=1), len(table) * table.mean(axis=0).var(ddof=1)
    error = np.var(table[:, 0] - table[:, 1], ddof=1) / 2
    return (between - error) / (between + error + 2 * (raters - error) / n)


def perturb(cohort, output=None, **settings):
    return robustrad.perturb(cohort, output, params=FEW, jobs=1, **settings)


def test_the_command_writes_the_copies_their_iccs_and_a_report(nodules, tmp_path):
    nodules.to_csv(tmp_path / "cohort.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["perturb", str(tmp_path / "cohort.csv"), "-o", str(tmp_path / "out"), "--jobs", "1"])
    features = pd.read_csv(tmp_path / "out/features.csv")
    verdicts = pd.read_csv(tmp_path / "out/robustness.csv", index_col="feature")
    means = features.pivot(index="case", columns="variant", values=MEAN)
    iccs = {name: two_way_icc(means["original"], means[name]) for name in means}
    assert features["variant"][:5].tolist() == ["original", "erosion", "dilation", "contour", "translation+x"]
    assert verdicts.loc[MEAN, "icc_contour"] == pytest.approx(iccs["contour"])
    assert verdicts.loc[MEAN, "icc_translation"] == pytest.approx(np.mean([iccs[n] for n in iccs if "transl" in n]))
    assert verdicts.loc[MEAN, "icc_erosion_low"] < iccs["erosion"] < verdicts.loc[MEAN, "icc_erosion_high"]
    assert len(verdicts) == 107
    assert "Stability against discrimination" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_nothing_is_called_robust_after_erosion_and_dilation_alone(nodules, tmp_path):
    results = perturb(nodules, tmp_path, perturbations=["erosion", "dilation"])
    verdicts = results.tables["robustness"]
    lowest = verdicts[["icc_erosion", "icc_dilation"]].min(axis=1)
    assert verdicts["passes"].tolist() == (lowest > 0.75).tolist()
    assert verdicts["robust"].isna().all()
    assert "robust" not in results.metrics["perturbation"]
    assert "stable under erosion and dilation" in repr(results)
    assert not re.search(r"\b[Rr]obust\b", re.sub(r'base64,[^"]+', "", (tmp_path / "report.html").read_text("utf-8")))


def test_the_order_of_the_rows_changes_no_number(nodules):
    forwards, backwards = (perturb(cohort).tables["robustness"] for cohort in (nodules, nodules[::-1]))
    pd.testing.assert_frame_equal(forwards, backwards, check_exact=True)


def test_a_failed_case_spoils_no_other(nodules):
    broken = pd.concat([nodules, nodules[:1].assign(case="lost", mask="absent.nii.gz")])
    results = perturb(broken)
    assert results.failed == 1
    pd.testing.assert_frame_equal(results.tables["robustness"], perturb(nodules).tables["robustness"])


def test_a_cohort_that_fails_altogether_still_gives_its_reasons(nodules, tmp_path):
    results = perturb(nodules.assign(mask="absent.nii.gz"), tmp_path)
    assert results.failed == len(nodules)
    assert "absent.nii.gz" in results.table["note"][0]


def test_one_lesion_learns_how_far_each_feature_moves(nodules, tmp_path):
    results = perturb(nodules[:1], tmp_path)
    eroded = results.table.query("variant == 'erosion'")[MEAN]
    row = results.tables["robustness"].set_index("feature").loc[MEAN]
    assert len(eroded) == 20
    assert row["change_erosion"] == pytest.approx(100 * abs(eroded / results.table[MEAN][0] - 1).median())
    assert pd.isna(row["robust"])
    assert "move least" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_sequences_are_judged_apart(nodules):
    both = pd.concat([nodules.assign(sequence="A"), nodules[:4].assign(sequence="B")])
    verdicts = perturb(both).tables["robustness"].set_index("feature")
    alone = perturb(nodules[:4].assign(sequence="B")).tables["robustness"].set_index("feature")
    assert verdicts.loc[f"B__{MEAN}"].equals(alone.loc[MEAN])
    assert verdicts.loc[f"A__{MEAN}", "cases"] == len(nodules)


def test_real_readers_get_an_icc_of_their_own(nodules):
    cohort = nodules.assign(patient=np.arange(8) // 2, case=np.arange(8) // 2, Rater=["a", "b"] * 4)
    results = perturb(cohort, perturbations=["erosion"], reader="rater")
    means = results.table.query("variant == 'original'")[MEAN].to_numpy()
    row = results.tables["robustness"].set_index("feature").loc[MEAN]
    assert row["icc_readers"] == pytest.approx(two_way_icc(means[::2], means[1::2]))
    assert row["cases"] == 4
    with pytest.raises(InputError, match="several rows with 'a'"):
        perturb(cohort.assign(Rater="a"), reader="rater")


def test_a_new_threshold_needs_no_new_extraction(nodules, tmp_path, monkeypatch):
    lenient = perturb(nodules, tmp_path, perturbations=["erosion"], stable_above=0)
    monkeypatch.setattr("robustrad.jobs.measuring.read_row", None)
    strict = perturb(nodules, tmp_path, perturbations=["erosion"], stable_above=0.999999)
    assert [run.metrics["perturbation"]["stable"] for run in (lenient, strict)] == [3, 0]
    assert strict.failed == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"area_chnge": 0.2}, "area_change"), ({"perturbations": []}, "at least one"), ({"preset": "paper"}, "either")],
)
def test_unusable_settings_are_explained(nodules, settings, message):
    with pytest.raises(InputError, match=message):
        perturb(nodules, **settings)


def test_a_feature_that_readers_disagree_on_is_not_robust_and_the_report_compares_the_two(nodules, tmp_path):
    """The second reader draws the lesion as it is in half the cases, and only its brighter half in the others."""
    second = nodules.assign(reader="B")
    for number, place in enumerate(second.index):
        image, mask = (sitk.ReadImage(second.loc[place, role]) for role in ("image", "mask"))
        values, inside = sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(mask) > 0
        drawn = sitk.GetImageFromArray((inside & (values >= np.quantile(values[inside], number % 2 / 2))).astype("u1"))
        drawn.CopyInformation(mask)
        for role, written in ("image", image), ("mask", drawn):  # A copy of a scan is no repeat scan.
            sitk.WriteImage(written, path := str(tmp_path / f"{role}{number}.nrrd"))
            second.loc[place, role] = path
    cohort = pd.concat([nodules.assign(reader="A"), second])
    results = robustrad.perturb(cohort, jobs=1, rings="-90:-80", discriminative_below=0.95)
    verdicts = results.tables["robustness"].query("cases > 0")
    stable, agrees = verdicts["stable"].astype(bool), verdicts["icc_readers"] > 0.75
    assert (stable & verdicts["discriminative"] & ~agrees).any()
    assert not verdicts.loc[~agrees, ["robust", "passes"]].any(axis=None)
    assert verdicts["robust"].any()
    assert "icc_retest" not in verdicts

    lowest = verdicts[["icc_erosion", "icc_dilation", "icc_contour"]].min(axis=1)
    found = results.metrics["perturbation"]["readers"]
    assert (found["cases"], found["missed"]) == (8, (stable & ~agrees).sum())
    assert found["spearman"] == pytest.approx(spearmanr(lowest, verdicts["icc_readers"], nan_policy="omit")[0])
    assert "Perturbation against readers" in [chart.title for chart in results.charts]

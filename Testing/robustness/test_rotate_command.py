import pandas as pd
import pytest
from scipy import stats

import robustrad
from robustrad.cli.app import main
from robustrad.errors import InputError

FEATURE = "wavelet-HLH_glcm_Contrast"
WAVELET = {"imageType": {"Wavelet": {}}, "featureClass": {"glcm": ["Contrast"]}}


def test_the_command_tests_the_papers_features_against_the_angle(nodules, tmp_path):
    nodules.to_csv(tmp_path / "cohort.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "rotate",
                str(tmp_path / "cohort.csv"),
                "--angles",
                "10,60",
                "--preset",
                "paper",
                "-o",
                str(tmp_path),
                "--jobs",
                "1",
            ]
        )
    values = pd.read_csv(tmp_path / "features.csv").pivot(index="case", columns="angle", values=FEATURE)
    effects = pd.read_csv(tmp_path / "rotation.csv", index_col="feature")
    change = 100 * (values[[10, 60]].div(values[0], axis=0) - 1).to_numpy()
    expected = [stats.iqr(change, axis=0).mean(), *stats.spearmanr(change.ravel(), [10, 60] * len(values))]
    assert effects.loc[FEATURE, ["iqr", "rho", "p"]].tolist() == pytest.approx(expected)
    assert effects["kind"].value_counts().to_dict() == {"other filters": 930, "wavelet": 744, "shape": 14}
    groups = pd.read_csv(tmp_path / "rotation_groups.csv").query("by == 'filter' and group == 'gradient'")
    interval = stats.ttest_1samp(effects.query("filter == 'gradient'")["iqr"], 0).confidence_interval()
    assert groups[["low_iqr", "high_iqr"]].iloc[0].tolist() == pytest.approx(list(interval))
    assert "fewer than 8 grey levels" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_on_lidc_wavelets_follow_rotation_and_simoncelli_does_not(lidc):
    types = {"Original": {}, "LoG": {"sigma": [1.0]}, "Gradient": {}, "Wavelet": {}, "Simoncelli": {"level": [1, 2]}}
    results = robustrad.rotate(
        lidc[::25], params={"imageType": types}, angles=[10, 30, 50, 80], aggregation="orientation", jobs=1
    )
    iqr = results.metrics["rotation"]["median_iqr"]
    assert iqr["wavelet"] > 3 * iqr["other filters"]
    assert iqr["Simoncelli"] < 1.5 * iqr["other filters"]
    assert iqr["averaged wavelet"] < iqr["wavelet"]


def test_one_lesion_gets_an_iqr_from_repeated_draws(nodules, tmp_path):
    results = robustrad.rotate(nodules[:1], tmp_path, params=WAVELET, angles=[20, 70])
    change = 100 * (results.table.query("angle == 70")[FEATURE] / results.table[FEATURE][0] - 1)
    assert len(change) == 20
    assert results.tables["rotation"].set_index("feature").loc[FEATURE, "iqr_70"] == pytest.approx(stats.iqr(change))


def test_row_order_and_a_failed_case_change_no_number(nodules):
    other = pd.concat([nodules[:1].assign(case="lost", mask="absent.nii.gz"), nodules[::-1]])
    clean, mixed = (robustrad.rotate(cohort, params=WAVELET, angles=[20, 70], jobs=1) for cohort in (nodules, other))
    assert mixed.failed == 1
    pd.testing.assert_frame_equal(*(run.tables["rotation"].drop(columns="undefined") for run in (clean, mixed)))


def test_when_every_lesion_is_left_out_the_summary_says_so(nodules, tmp_path):
    results = robustrad.rotate(
        nodules, tmp_path, params=WAVELET | {"setting": {"padDistance": 99}}, angles=[20], border="exclude", jobs=1
    )
    assert "No lesion could be rotated" in " ".join(results.summary)
    assert not results.tables["rotation"]["passes"].any()


@pytest.mark.parametrize("angles", [[], [0], [-10], [400]])
def test_unusable_angles_are_explained(nodules, angles):
    with pytest.raises(InputError, match="between 0 and 180"):
        robustrad.rotate(nodules, angles=angles)

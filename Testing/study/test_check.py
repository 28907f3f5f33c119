import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association, chi2_contingency

import robustrad
from robustrad.cli.app import main
from robustrad.io.tables.files import read_table, write_table
from robustrad.stats.association import cramers_v
from support.scans import SHAPE, dicom_slices, intensities, lesion, placed, saved, saved_series


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Twenty CT patients of two classes, with nothing to object to."""
    folder = tmp_path_factory.mktemp("cohort")
    rows = [
        {
            "patient": f"p{number}",
            "image": saved(placed(intensities(seed=number)), folder / f"p{number}.nrrd"),
            "mask": saved(placed(lesion()), folder / f"p{number}_mask.nrrd"),
            "outcome": "ab"[number % 2],
        }
        for number in range(20)
    ]
    return pd.DataFrame(rows)


def objections(table, **arguments):
    return " ".join(robustrad.check(table, jobs=1, **arguments).metrics["cautions"])


def test_the_ibsis_convention_is_checked_too(sound):
    results = robustrad.check(sound[:2], params={"setting": {"convention": "ibsi"}}, jobs=1)
    assert results.failed == 0
    assert results.table.loc[0, "grey_levels"] == np.ptp(intensities()[lesion() == 1]) // 25 + 1
    assert "169 features will take" in " ".join(results.summary)


def test_a_sound_cohort_passes_with_its_sizes_and_costs(sound):
    results = robustrad.check(sound, jobs=1)
    assert (results.failed, results.metrics["cautions"]) == (0, [])
    bins = intensities()[lesion() == 1] // 25
    first = results.table.loc[0, ["modality", "voxels", "volume_ml", "grey_levels"]].tolist()
    assert first == ["CT", 78, pytest.approx(0.078), np.ptp(bins) + 1]
    assert results.metrics["core_seconds"] > 0
    assert "107 features will take" in " ".join(results.summary)


@pytest.mark.parametrize("in_file", [False, True])
def test_it_foretells_the_rings_that_extraction_fails_or_cuts(sound, tmp_path, in_file):
    table, rings = sound[:2], ["0:2", "-9:-8", "0:50"]
    if in_file:
        table.to_csv(tmp_path / "cohort.csv", index=False)
        (tmp_path / "study.yaml").write_text(f"cohort: cohort.csv\nextraction: {{setting: {{}}}}\nrings: {rings}")
    checked = (
        robustrad.check(tmp_path / "study.yaml", jobs=1) if in_file else robustrad.check(table, rings=rings, jobs=1)
    )
    extracted = robustrad.extract(table, rings=rings, jobs=1).table.query("region != 'lesion'")
    columns = ["patient", "region", "status", "note"]
    assert checked.tables["rings"][columns].to_numpy().tolist() == extracted[columns].to_numpy().tolist()
    assert (checked.failed, len(checked.table)) == (2, 2)
    assert "2 rows would lack ring--9--8mm (1, 2)" in (summary := " ".join(checked.summary))
    assert "ring-0-50mm in 2 of 2 rows" in summary


def test_it_foretells_exactly_the_rows_that_extraction_fails(sound, tmp_path):
    line = np.zeros(SHAPE, np.uint8)
    line[1:6, 3, 3] = 1
    masks = [placed(line), placed(lesion(), origin=(0, 0, 0)), placed(lesion() * 0.5)]
    table = sound[:6].copy()
    table.loc[:3, "mask"] = [*(saved(mask, tmp_path / f"{n}.nrrd") for n, mask in enumerate(masks)), tmp_path / "gone"]
    checked, extracted = robustrad.check(table, jobs=1), robustrad.extract(table, jobs=1)
    assert checked.table["status"].tolist() == extracted.table["status"].tolist() == ["failed"] * 4 + ["ok"] * 2
    assert checked.table["note"].tolist() == extracted.table["note"].tolist()
    assert f"Row 4 would fail: The mask does not exist: {tmp_path / 'gone'}" in " ".join(checked.summary)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"setting": {"normalize": True}}, "under 8 grey levels in original"),
        ({"imageType": {"Original": {}, "LBP2D": {}}}, "under 8 grey levels in lbp-2D,"),
        ({"setting": {"binWidth": 1.2}, "featureClass": {"firstorder": []}}, "grey levels in original, which is slow"),
        ({"imageType": {"LoG": {"sigma": [9.0]}}}, "Some features are undefined"),
    ],
)
def test_settings_that_do_not_suit_are_found_for_each_filter(sound, params, message):
    assert message in objections(sound[:3], params=params)


def test_one_scan_under_two_names_is_found_by_its_content(sound, tmp_path):
    table = sound.copy()
    table.loc[5, "image"] = saved(placed(intensities(seed=2)), tmp_path / "copy.mha")
    found = objections(table)
    assert "identical to another row's in rows 3, 6" in found
    assert "One scan serves different patients in rows 3, 6" in found


def test_raw_mr_and_mixed_voxel_sizes_are_found(tmp_path):
    for number, spacing in enumerate([(0.5, 0.5, 2), (1, 1, 5)]):
        saved(placed(intensities(seed=number) + 1000, spacing), tmp_path / f"p{number}.nrrd")
        saved(placed(lesion(), spacing), tmp_path / f"p{number}_mask.nrrd")
    found = objections(tmp_path)
    assert "'normalize' is off" in found
    assert "from 0.5 x 0.5 x 2 to 1 x 1 x 5 mm" in found


def test_small_sites_and_an_outcome_that_follows_the_site_are_found(sound):
    found = objections(sound.assign(Centre=[*sound["outcome"][:-1].str.upper(), "C"]), batch="centre")
    assert "too small to harmonise: C (1)" in found
    assert "harmonised unreliably: A (10), B (9)" in found
    assert "outcome depends on the site (Cramér's V 1.00" in found
    assert "depends on the site" not in objections(sound.assign(site=["A"] * 10 + ["B"] * 10))


def test_faults_of_the_outcome_are_found(sound):
    found = objections(sound[:4].assign(patient=["p", "p", "q", "r"], outcome=["a", "b", None, "a"]))
    assert "outcome is missing in row 3" in found
    assert "different outcomes in rows 1, 2" in found
    assert "have the outcome a (2), b (1)" in found


def test_the_association_is_scipys():
    counts = np.array([[12, 3], [5, 9], [7, 7]])
    assert cramers_v(counts) == pytest.approx((association(counts), chi2_contingency(counts).pvalue))


def test_a_dicom_column_can_be_the_batch(sound, tmp_path):
    table = sound[:2].copy()
    table["image"] = [
        saved_series(dicom_slices(placed(intensities()), ConvolutionKernel=kernel), tmp_path / kernel)
        for kernel in ("B30f", "B70f")
    ]
    assert "B30f (1), B70f (1)" in objections(table, batch="dicom_kernel")


def test_the_command_checks_a_study_file_and_exits_with_1_for_a_failing_row(sound, tmp_path, capsys):
    table = sound[:3].assign(patient=["=1+1", "<script>", "p"], site="<script>")
    table.loc[1, "mask"] = "gone.nii"
    write_table(table, tmp_path / "cohort.csv")
    (tmp_path / "study.yaml").write_text("cohort: cohort.csv\nextraction: {setting: {binWidth: 900}}\n")
    with pytest.raises(SystemExit, match="1"):
        main(["check", str(tmp_path / "study.yaml"), "-o", str(tmp_path / "out"), "--jobs", "1"])
    assert "Caution: A typical region has under 8 grey levels" in capsys.readouterr().out
    assert read_table(tmp_path / "out/check.csv")["patient"].tolist() == ["=1+1", "<script>", "p"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page

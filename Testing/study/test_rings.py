"""Rings from the cohort to the prediction."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy.ndimage import distance_transform_edt

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.parameters import read_extraction
from robustrad.io.scans import read_row
from robustrad.jobs.rings import ring_masks
from robustrad.study.predict import scans
from robustrad.study.predict.command import read_model
from support.scans import placed, saved
from support.studies import command

FEW = {"setting": {"binWidth": 10}, "featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean", "Variance"]}}
MEAN, SPACING = "original_firstorder_Mean", (1.0, 1.2, 2.0)


def case(number):
    """A lesion (1) in an organ (2) that ends at a bone (3). The outcome shows only in the tissue around the lesion."""
    random = np.random.default_rng(number)
    labels = np.full((14, 24, 28), 2, np.uint8)
    labels[:, :, 21:], labels[:, :6], labels[5:9, 8 : 14 + number % 3, 10:18] = 3, 0, 1
    levels = np.array([-900, random.normal(60, 20), 80 * (number % 2) + random.normal(0, 10), 700])
    return levels[labels] + random.normal(0, 10, labels.shape), labels


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("rings"), []
    for number in range(20):
        for kind, array in zip(("image", "mask"), case(number), strict=True):
            saved(placed(array, SPACING), folder / f"{kind}{number}.nrrd")
        files = {kind: str(folder / f"{kind}{number}.nrrd") for kind in ("image", "mask")}
        rows.append({"patient": f"p{number}", **files, "label": 1, "outcome": number % 2})
    return pd.DataFrame(rows)


def shell(labels, far=5):
    distance = distance_transform_edt(labels != 1, SPACING[::-1])
    return (distance > 0) & (distance <= far + 1e-9)


def test_the_command_adds_rows_and_writes_their_label_maps(cohort, tmp_path):
    cohort[:2].to_csv(tmp_path / "cohort.csv", index=False)
    arguments = ["extract", tmp_path / "cohort.csv", "-o", tmp_path / "out.csv", "--jobs", 1, "--ring-masks", "--rings"]
    assert command(*arguments, "-2:0,0:5,-30:-20") == 1
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["region"].tolist() == ["lesion", "ring--2-0mm", "ring-0-5mm", "ring--30--20mm"] * 2
    assert table["status"].tolist() == ["ok", "ok", "ok", "failed"] * 2
    assert "over 20 mm inside" in table["note"][3]
    image, labels = case(1)
    assert table[MEAN][[4, 6]].tolist() == pytest.approx([image[labels == 1].mean(), image[shell(labels)].mean()])
    written = sitk.ReadImage(tmp_path / "out_rings" / "row-7_ring-0-5mm.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(written), shell(labels))
    assert written.GetOrigin() == pytest.approx(sitk.ReadImage(cohort["image"][1]).GetOrigin())

    # The table's dictionary and the label maps are still ours after a run that wrote fewer of them.
    assert [command(*arguments, rings) for rings in ("0:3", "-2:0,0:5,-30:-20")] == [0, 1]


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({"ring_range": "-200:300"}, [2]),
        ({"ring_range": "-200:"}, [2, 3]),
        ({"ring_within": 2}, [2]),
        ({"ring_avoid": "3"}, [0, 2]),
        ({"ring_avoid": "7"}, [0, 2, 3]),
    ],
)
def test_limits_keep_air_and_bone_out_and_the_cache_tells_them_apart(cohort, tmp_path_factory, limits, kept):
    output = tmp_path_factory.getbasetemp() / "limited" / "features.csv"
    table = robustrad.extract(cohort[:1], params=FEW, output=output, rings="0:5,-2:0", **limits).table
    image, labels = case(0)
    assert table[MEAN][1] == pytest.approx(image[shell(labels) & np.isin(labels, kept)].mean())
    assert table["status"].tolist() == ["ok"] * 3


def test_the_summary_counts_the_rings_that_the_edge_cuts(cohort):
    summary = " ".join(robustrad.extract(cohort[:2], params=FEW, rings="0:5,0:11", jobs=1).summary)
    assert "The edge of the image cuts ring-0-11mm in 2 of 2 rows. Only" in summary


def test_a_missing_organ_costs_only_the_ring(cohort):
    table = robustrad.extract(cohort["image"][0], cohort["mask"][0], FEW, 1, rings=["0:5"], ring_within="liver").table
    assert table["status"].tolist() == ["ok", "failed"]
    assert "--ring-within: The mask has no label 'liver'" in table["note"][1]


def test_a_range_may_hold_for_one_sequence(cohort):
    both = pd.concat([cohort[:1].assign(sequence=name) for name in ("CT", "PET")])
    means = robustrad.extract(both, params=FEW, rings="0:5", ring_range="ct=-200:300", jobs=1).table[MEAN]
    image, labels = case(0)
    assert means[[1, 3]].tolist() == pytest.approx([image[shell(labels) & kept].mean() for kept in (labels == 2, True)])
    with pytest.raises(InputError, match="the sequence 'mr', which the cohort lacks"):
        robustrad.extract(both, params=FEW, rings="0:5", ring_range="MR=0:1")


def test_rings_are_named_after_their_region_only_where_a_case_has_several(cohort):
    table = robustrad.extract(cohort[:1].drop(columns="label"), params=FEW, labels="1,3", rings="0:2", jobs=1).table
    assert table["region"].tolist() == ["1", "1-ring-0-2mm", "3", "3-ring-0-2mm"]
    table = robustrad.extract(cohort[:2].assign(region=["left", "right"]), params=FEW, rings="0:2", jobs=1).table
    assert table["region"].tolist() == ["lesion", "ring-0-2mm"] * 2
    assert table["cohort_region"].tolist() == ["left", "left", "right", "right"]


def test_a_cases_masks_come_with_the_reason_for_an_empty_one(cohort):
    extraction, row = read_extraction({"rings": ["0:5", "80:90"]}), read_cohort(cohort).rows[0]
    masks, reasons = ring_masks(read_row(row, extraction), row, extraction)
    np.testing.assert_array_equal(masks.pop("ring-0-5mm").array, shell(case(0)[1]))
    assert (masks, reasons) == ({}, ["The ring-80-90mm is empty: the image ends before it."])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rings": "5"}, "not a ring"),
        ({"rings": "5:0"}, "lower first"),
        ({"rings": "0:nan"}, "not a ring"),
        ({"rings": "0:"}, "at most 100 mm"),
        ({"rings": [f"0:{far}" for far in range(1, 30)]}, "at most 20 rings"),
        ({"ring_avoid": "3"}, "--ring-avoid limits rings"),
        ({"rings": "0:5", "ring_range": "bone"}, "LOW:HIGH"),
        ({"ring": "0:5"}, "rings"),
    ],
)
def test_bad_rings_are_refused_before_any_scan_is_read(settings, message):
    with pytest.raises(InputError, match=message):
        robustrad.extract("absent.csv", **settings)


def test_a_study_files_rings_reach_the_model_which_derives_them_from_one_mask(cohort, tmp_path, monkeypatch):
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    # YAML would take 9:12 and -2:0 for numbers in base 60.
    (tmp_path / "study.yaml").write_text("cohort: cohort.csv\nrings: [0:5, 9:12, -2:0]\nring_within: 2\n")
    model = {"repeats": 1, "folds": 2, "bootstraps": 100, "max_features": 1}
    results = robustrad.run(tmp_path / "study.yaml", params=FEW, model=model, jobs=1)
    saved_model, features = results.files["model.robustrad"], results.tables["features"]
    assert results.metrics["auc"]["value"] > 0.95
    (needed,) = read_model(saved_model).pipeline.needed
    assert needed in (f"ring-0-5mm__{MEAN}", f"ring-9-12mm__{MEAN}")
    assert results.tables["robustness"]["feature"].str.partition("__")[0].nunique() == 4

    measured, measure = [], scans.measure_cohort
    monkeypatch.setattr(
        scans, "measure_cohort", lambda rows, *rest, **more: measured.append(rows) or measure(rows, *rest, **more)
    )
    from_table = robustrad.predict(saved_model, features).table
    from_scan = robustrad.predict(saved_model, cohort["image"][3], cohort["mask"][3], label=1).table.iloc[0]
    assert from_scan["probability_1"] == pytest.approx(from_table["probability_1"][3])
    assert from_scan["contour_low"] < from_scan["contour_high"]
    assert measured[0].table["region"].tolist() == ["lesion", needed.partition("__")[0]]

    unlimited = robustrad.extract(cohort[:2], params=FEW, rings="0:5,9:12", jobs=1).table
    with pytest.raises(InputError, match="limited by nothing, but by ring_within = 2"):
        robustrad.predict(saved_model, unlimited)

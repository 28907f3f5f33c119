"""The command ``habitats``."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import robustrad
from robustrad import InputError
from robustrad.features.habitats.centres import Habitats
from robustrad.features.habitats.stability import agreement, matched
from robustrad.settings.habitats import HabitatSettings
from support.habitats import MEANS, planted, planted_cohort, write_lesion
from support.scans import placed, saved
from support.studies import command

CUTS = [(-4, 4), (-6, 1), (-1, 7), (0, 99)]  # The last lesion lacks the third habitat.
FEW = {"featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean", "Maximum"], "glcm": ["Contrast"]}}
QUICK = {"params": FEW, "jobs": 1, "stability": False}
FEATURES = ["habitat_share", "original_shape_VoxelVolume", "original_firstorder_Mean", "original_glcm_Contrast"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return planted_cohort(tmp_path_factory.mktemp("planted"), CUTS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("habitats")


@pytest.fixture(scope="module")
def learnt(cohort, folder):
    return robustrad.habitats(cohort, folder, params=FEW, jobs=1)


def label_maps(results):
    """By the place of their row."""
    found = {re.match(r"labels/row-(\d+)_", name): made for name, made in results.files.items()}
    return {int(match[1]) - 1: made().to_sitk() for match, made in found.items() if match}


def lowest_dice(label_map, cuts):
    truth, found = planted(label_map, cuts), sitk.GetArrayFromImage(label_map)
    assert np.array_equal(found > 0, truth > 0)
    both = [(truth == number, found == number) for number in np.unique(truth)[1:]]
    return min(2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in both)


def in_order(table):
    return table.sort_values(["patient", "sequence", "region"])[FEATURES].to_numpy()


def test_planted_sub_regions_are_recovered_on_the_grid_of_each_sequence(learnt):
    maps = label_maps(learnt)
    assert len(maps) == 8
    assert min(lowest_dice(label_map, CUTS[place // 2]) for place, label_map in maps.items()) > 0.9
    centres = learnt.tables["habitats"]
    for sequence, means in MEANS.items():
        assert centres[f"{sequence} intensity"].to_numpy() == pytest.approx(means, abs=15)
    assert centres["description"][0] == "low T1 intensity and low T2 intensity"
    assert centres["lesions"].tolist() == [4, 4, 3]


def test_the_table_is_what_extract_gives_for_the_written_label_maps(learnt, cohort, folder):
    (label_map,) = folder.glob("labels/row-4_*.nrrd")
    labels = sitk.GetArrayFromImage(sitk.ReadImage(label_map))
    rows = learnt.table.query("patient == 'p1' and sequence == 'T2'").set_index("region")
    for number in (1, 2, 3):
        expected = dict(robustrad.extract(cohort["image"][3], label_map, FEW, number))
        expected["habitat_share"] = np.mean(labels[labels > 0] == number)
        assert rows.loc[f"habitat-{number}", list(expected)].to_dict() == pytest.approx(expected, rel=1e-12)


def test_a_habitat_that_a_lesion_lacks_has_share_0_and_a_reason(learnt):
    rows = learnt.table.query("patient == 'p3' and region == 'habitat-3'")
    assert rows["habitat_share"].tolist() == [0, 0]
    assert rows[FEATURES[1:]].isna().all(axis=None)
    assert rows["note"].str.contains("no voxel of this habitat").all()
    assert not learnt.failed


def test_distinct_habitats_are_stable_and_a_divided_cloud_of_noise_is_not(learnt, tmp_path):
    stability = learnt.tables["habitat_stability"].groupby("change").min()
    assert set(stability.index) == {"seed", "erosion", "dilation", "contour"}
    assert stability["same_voxels"].min() > 0.97
    eroded = learnt.tables["habitat_stability"].query("change == 'erosion'")
    assert eroded["share_change"].between(0.001, 0.05).all()
    assert eroded["share_icc"].iloc[0] > 0.95
    assert not any(sentence.startswith("Caution") for sentence in learnt.summary)
    noise = robustrad.habitats(planted_cohort(tmp_path, [(98, 99)]), jobs=1, measure="share")
    assert noise.tables["habitat_stability"].query("change == 'seed'")["same_voxels"].min() < 0.9
    assert any("unstable" in sentence for sentence in noise.summary)


def test_habitats_that_only_swap_their_numbers_count_as_the_same():
    first = Habitats(HabitatSettings(), np.zeros(1), np.ones(1), np.array([[0.0], [10], [20]]))
    voxels = np.array([[0.0], [4], [10], [20]]), np.array([1, 1, 2, 4])
    second, renumbered = matched(first, replace(first, centres=np.array([[20.0], [-4], [10]])), *voxels)
    assert renumbered
    assert agreement(first, second, *voxels) == pytest.approx([7 / 8, 2 / 3, 4 / 5, 1])


def test_neither_row_order_nor_workers_nor_a_failed_case_changes_a_number(learnt, cohort):
    lost = cohort[:2].assign(patient="lost", image="nowhere.nrrd")
    again = robustrad.habitats(pd.concat([lost, cohort[::-1]]), **QUICK | {"jobs": 2})
    assert again.failed == 6
    assert again.files["habitats.json"]["centres"] == learnt.files["habitats.json"]["centres"]
    np.testing.assert_array_equal(in_order(again.table.query("patient != 'lost'")), in_order(learnt.table))


def test_each_patient_weighs_the_same_whatever_the_size_and_number_of_lesions(tmp_path):
    def lesion(patient, case, side, values):
        scan = np.resize(np.array(values, np.float32), (side,) * 3)
        image = saved(placed(scan), tmp_path / f"{case}.nrrd")
        mask = saved(placed(np.ones(scan.shape, np.uint8)), tmp_path / f"{case}_mask.nrrd")
        return {"patient": patient, "case": case, "image": image, "mask": mask}

    rows = [lesion("small", "a", 4, [0, 1000]), *(lesion("large", case, 12, [10, 1010]) for case in "bcd")]
    centres = robustrad.habitats(pd.DataFrame(rows), count=2, measure="share", **QUICK).tables["habitats"]
    assert centres["intensity"].tolist() == pytest.approx([5, 1005])


def test_sequences_that_do_not_overlap_or_are_missing_are_named(cohort, tmp_path):
    apart = pd.DataFrame(write_lesion(tmp_path, "moved", (-4, 4), 9, shift=10))
    table = robustrad.habitats(pd.concat([cohort[:2], apart]), **QUICK).table
    assert table["status"].tolist() == ["ok"] * 6 + ["failed"] * 6
    assert "Register the scans" in table["note"].iloc[-1]
    with pytest.raises(InputError, match=r"contours of T1 and T2 share \d+% in patient space"):
        robustrad.habitats(apart, **QUICK)
    with pytest.raises(InputError, match="'p3' has no row of the sequence 'T2'"):
        robustrad.habitats(cohort[:-1], **QUICK)
    with pytest.raises(InputError, match="need the sequence 'T3'"):
        robustrad.habitats(cohort, sequences=["T1", "T3"], **QUICK)
    assert set(robustrad.habitats(cohort[:-1], sequences="t1", count=2, **QUICK).table["sequence"]) == {"T1"}


def test_scans_on_different_scales_are_pointed_out_and_can_be_clustered_within_each_lesion(tmp_path):
    gains = enumerate((1, 20, 40))
    rows = pd.DataFrame([row for n, gain in gains for row in write_lesion(tmp_path, f"p{n}", (-4, 4), n, gain)])
    relative = robustrad.habitats(rows, relative_to="lesion", measure="share", **QUICK)
    assert min(lowest_dice(label_map, (-4, 4)) for label_map in label_maps(relative).values()) > 0.9
    flat = [row for n in (1, 5, 9) for row in write_lesion(tmp_path, f"q{n}", (98, 99), n, n)]
    assert "tell scans apart" in robustrad.habitats(pd.DataFrame(flat), measure="share", **QUICK).summary[-1]


def test_a_map_finds_a_sub_region_that_differs_only_in_texture(tmp_path):
    rough = np.broadcast_to(np.arange(24) >= 12, (10, 12, 24))
    scan = np.where(rough, 50, 5) * np.random.default_rng(0).choice([-1.0, 1.0], rough.shape)
    image = saved(placed(scan), tmp_path / "scan.nrrd")
    mask = saved(placed(np.ones(scan.shape, np.uint8)), tmp_path / "mask.nrrd")
    rows, settings = pd.DataFrame({"image": [image], "mask": [mask]}), QUICK | {"count": 2, "intensity": False}
    results = robustrad.habitats(rows, maps="original_firstorder_Variance", **settings)
    assert np.mean(sitk.GetArrayFromImage(label_maps(results)[0]) == 1 + rough) > 0.95
    with pytest.raises(InputError, match="no map 'original_shape_VoxelVolume'"):
        robustrad.habitats(rows, maps="original_shape_VoxelVolume", **settings)


def test_voxels_out_of_the_intensity_range_are_in_no_habitat(cohort):
    params = FEW | {"setting": {"resegmentRange": [150]}}
    results = robustrad.habitats(cohort[:4], sequences="T2", count=2, **QUICK | {"params": params})
    scan, labels = (sitk.GetArrayFromImage(one) for one in (sitk.ReadImage(cohort["image"][1]), label_maps(results)[1]))
    assert np.array_equal(labels > 0, scan >= 150)
    assert results.table["habitat_share"][:2].sum() == pytest.approx(1)


def test_resampled_habitats_are_written_on_the_scans_own_grid(cohort):
    params = FEW | {"setting": {"resampledPixelSpacing": [1, 1, 1]}, "imageType": {"Original": {}, "Wavelet": {}}}
    results = robustrad.habitats(cohort[:2], **QUICK | {"params": params})
    assert min(lowest_dice(label_map, CUTS[0]) for label_map in label_maps(results).values()) > 0.85
    # The habitats share their lesion's filtered image, so their means add up to its mean.
    whole = robustrad.extract(cohort["image"][0], cohort["mask"][0], params)
    rows, name = results.table[:3], "wavelet-LLL_firstorder_Mean"
    assert rows[name] @ rows["habitat_share"] == pytest.approx(whole[name], rel=1e-9)


def test_saved_habitats_give_the_same_features_from_the_command_line(learnt, cohort, folder, tmp_path):
    cohort[2:4].to_csv(tmp_path / "one.csv", index=False)
    saved_file = folder / "habitats.json"
    assert command("habitats", tmp_path / "one.csv", "-o", tmp_path / "out", "--centres", saved_file, "--jobs", 1) == 0
    again = pd.read_csv(tmp_path / "out" / "features.csv")
    np.testing.assert_allclose(in_order(again), in_order(learnt.table.query("patient == 'p1'")), rtol=1e-12)
    assert "p1" not in saved_file.read_text()
    with pytest.raises(InputError, match="learnt with count = 3"):
        robustrad.habitats(cohort, centres=saved_file, count=2)
    (damaged := tmp_path / "damaged.json").write_text(json.dumps(json.loads(saved_file.read_text()) | {"mean": [1]}))
    with pytest.raises(InputError, match="not a whole set of habitats"):
        robustrad.habitats(cohort, centres=damaged)


def test_the_habitats_of_format_1_still_open(cohort):
    stored = Path(__file__).parents[1] / "fixtures" / "habitats-1.json"
    assert lowest_dice(label_maps(robustrad.habitats(cohort[:2], centres=stored, jobs=1))[0], CUTS[0]) > 0.9

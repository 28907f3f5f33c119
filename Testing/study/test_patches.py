from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustrad
from robustrad import InputError, PatchDictionary
from robustrad.io.tables.files import read_table
from robustrad.study.steps import patches
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES, command

FEW = {"voxel_sizes": ["coarse"], "patch_sizes": [3], "patterns": [8], "sample": 2000}
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    path = write_cohort(tmp_path_factory.mktemp("cohort"), 0, patients=20)
    table = pd.read_csv(path)
    table[["image", "mask"]] = table[["image", "mask"]].map(lambda name: str(path.parent / name))
    return table


@pytest.fixture(scope="module")
def learnt(cohort):
    return robustrad.patches(cohort, jobs=1, **FEW)


def patch_columns(table):
    return table.filter(regex="^patch-")


def test_a_saved_dictionary_reproduces_the_features(cohort, tmp_path):
    cohort[:4].to_csv(tmp_path / "cohort.csv", index=False)
    cohort[2:3].to_csv(tmp_path / "one.csv", index=False)
    first, again = tmp_path / "first", tmp_path / "again"
    assert command("patches", tmp_path / "cohort.csv", "--sample", 1000, "--jobs", 1, "-o", first) == 0
    saved = first / "dictionary.npz"
    assert command("patches", tmp_path / "one.csv", "--dictionary", saved, "--label-images", "-o", again) == 0

    for name, start in (("features", "patch-"), ("conventional", "quantized-")):
        whole, one = (read_table(folder / f"{name}.csv").loc[:, "note":].iloc[:, 1:] for folder in (first, again))
        assert whole.shape == (4, 156)
        assert whole.columns.str.startswith(start).all()
        assert one.iloc[0].tolist() == whole.iloc[2].tolist()
    labels, mask = sitk.ReadImage(again / "labels/row-1_patch-R1-Sfine-P3-K64.nrrd"), sitk.ReadImage(cohort["mask"][2])
    under = sitk.GetArrayFromImage(sitk.Resample(mask, labels, sitk.Transform(), sitk.sitkNearestNeighbor)) > 0
    assert np.mean(under == (sitk.GetArrayFromImage(labels) > 0)) > 0.98
    assert (first / "report.html").read_text().count("<img") == 4


def test_a_dictionary_saved_by_the_first_release_still_gives_its_features():
    # Its patterns are all 2 and all 6, and the window leaves intensities as they are: the labels are the two halves.
    array = np.broadcast_to([2.0, 2, 6, 6], (4, 4, 4))
    pair = sitk.GetImageFromArray(array), sitk.GetImageFromArray(np.ones((4, 4, 4), np.uint8))
    features = PatchDictionary.load(FIXTURES / "dictionary-1.npz").transform([pair]).iloc[0]
    assert features["patch-R1-S1-P3-K2_glszm_LZE"] == 32**2
    assert features["patch-R1-S1-P3-K2_glszm_HGZE"] == 27 * (2**2 + 6**2) / 2


def test_neither_the_order_of_the_rows_nor_a_failed_case_changes_the_others(cohort, learnt):
    backwards = robustrad.patches(cohort[::-1], jobs=1, **FEW)
    assert backwards.files["dictionary.npz"] == learnt.files["dictionary.npz"]
    broken = robustrad.patches(cohort[:3].assign(image=["absent.nii", *cohort.image[1:3]]), jobs=1, **FEW)
    assert broken.table.status.tolist() == ["failed", "ok", "ok"]


def test_each_sequence_has_its_own_dictionary(cohort):
    both = robustrad.patches(cohort[:6].assign(sequence=["T1"] * 3 + ["T2"] * 3), jobs=1, **FEW)
    alone = robustrad.patches(cohort[3:6], jobs=1, **FEW)
    np.testing.assert_array_equal(patch_columns(both.table)[3:], patch_columns(alone.table))
    with pytest.raises(InputError, match="one of: t1, t2"):
        robustrad.patches(cohort[:1], dictionary=both.files["dictionary.npz"])


def test_settings_that_contradict_a_dictionary_are_refused(cohort, learnt):
    with pytest.raises(InputError, match="learnt with grid = small"):
        robustrad.patches(cohort[:1], dictionary=learnt.files["dictionary.npz"], grid="full")


def test_the_estimator_gives_the_commands_features_and_works_in_a_pipeline(cohort, learnt, tmp_path):
    pairs = list(zip(cohort.image, cohort["mask"], strict=True))
    dictionary = clone(PatchDictionary(**FEW)).fit(pairs)
    dictionary.save(tmp_path / "dictionary.npz")
    features = PatchDictionary.load(tmp_path / "dictionary.npz").transform(pairs)
    pd.testing.assert_frame_equal(features, patch_columns(learnt.table), check_exact=True)
    pipeline = make_pipeline(PatchDictionary(**FEW), StandardScaler(), RidgeClassifier())
    assert cross_val_score(pipeline, pairs, cohort.outcome, cv=2, scoring="roc_auc").mean() > 0.6


def test_patch_features_go_through_perturb_rotate_and_harmonize(cohort, learnt):
    saved = learnt.files["dictionary.npz"]
    perturbed = robustrad.perturb(cohort[:8], dictionary=saved, perturbations=["erosion", "translation"], jobs=1)
    originals = patch_columns(perturbed.table[perturbed.table.variant == "original"])
    np.testing.assert_array_equal(originals, patch_columns(learnt.table)[:8])
    assert perturbed.tables["robustness"].icc_erosion.between(-1, 1, "neither").sum() > 70

    rotated = robustrad.rotate(cohort[:4], dictionary=saved, angles=[20, 40], jobs=1).tables["rotation"]
    assert (rotated.iqr[rotated.feature.str.startswith("patch-")] > 0).sum() == 39
    harmonised = robustrad.harmonize(learnt.table).table
    before = patch_columns(learnt.table)
    untied = before.nunique() == len(before)
    assert untied.sum() > 30
    assert (patch_columns(harmonised) != before).loc[:, untied].any().all()


def test_a_study_learns_each_folds_dictionary_from_its_training_patients(cohort, tmp_path, monkeypatch):
    seen, teachers, learn = [], [], patches.learn_dictionaries

    def watched(study, workers, rows=None):
        learnt = learn(study, workers, rows)
        if rows is None:
            return learnt
        seen[-1].append((rows[0], learnt.to_bytes()))
        teachers.append(set(study.cohort.table["patient"][rows]))
        return learnt

    def study(table):
        seen.append([])
        settings = {"patches": FEW, "model": {"folds": 2, "repeats": 1}, "params": FEW_FEATURES}
        return robustrad.run(table, steps=["perturbation", "patches", "model"], jobs=1, **settings)

    monkeypatch.setattr(patches, "learn_dictionaries", watched)
    results, patients = study(cohort), set(cohort["patient"])
    tested = [set(fold["patient"]) for _, fold in results.tables["predictions"].groupby("fold")]
    assert teachers == [*(patients - fold for fold in tested), patients]
    noisy = sitk.AdditiveGaussianNoise(sitk.ReadImage(cohort.image[0]), 30, seed=1)
    sitk.WriteImage(noisy, changed := str(tmp_path / Path(cohort.image[0]).name))
    study(cohort.assign(image=[changed, *cohort.image[1:]]))

    assert sorted(trained for trained, _ in seen[0]) == [False, True, True]
    for (trained, before), (_, after) in zip(*seen, strict=True):
        assert (before != after) == trained
    compared = results.tables["model_configurations"]
    assert compared.iloc[:, 0].tolist() == ["all", "patch", "conventional"]


def test_a_model_of_patch_features_carries_its_dictionary(cohort, tmp_path):
    table = robustrad.patches(cohort, tmp_path, jobs=1, **FEW).table
    robustrad.train(tmp_path / "features.csv", tmp_path / "model", folds=2, repeats=1, jobs=1)
    (tmp_path / "dictionary.npz").unlink()
    from_scans, from_table = (
        robustrad.predict(tmp_path / "model/model.robustrad", rows[:3], jobs=1).table.filter(like="probability_")
        for rows in (cohort, table)
    )
    pd.testing.assert_frame_equal(from_scans, from_table)

"""The filters that real readers and repeat scans give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import robustrad
from robustrad.model.validation.loop import run_split
from robustrad.model.validation.splits import outer_splits
from robustrad.study.file import load_study
from robustrad.study.predict.command import read_model
from support.feature_tables import (
    AMOUNT,
    QUICK,
    SURVIVAL,
    experiment_of,
    feature_table,
    small_preset,
    with_time_and_amount,
)

BY_READER, BY_SCAN, SOUND = "original_glcm_F1", "original_glcm_F2", "original_glcm_F0"


def repeated(table, cases=40):
    """Two readers of two scans. Readers disagree on one feature, and scans on another."""
    random, rows = np.random.default_rng(2), []
    for scan in (1, 2):
        of_scan = table.assign(image=table["case"] + f"-{scan}.nrrd", mask="", status="ok")
        of_scan[BY_SCAN] += random.normal(0, 3, len(table))
        for reader in "AB":
            rows.append(of_scan.assign(reader=f"{reader}{scan}"))
            rows[-1][BY_READER] += random.normal(0, 1.3, len(table))
    return pd.concat([rows[0], *(more[:cases] for more in rows[1:])], ignore_index=True)


def robust(table, rows=None, **settings):
    dataset = experiment_of(table, replace(small_preset("default"), **settings)).dataset
    passes = dataset.robust(np.arange(len(dataset)) if rows is None else rows)
    return set(dataset.measured.names[~passes].tolist())


def test_readers_and_repeat_scans_are_judged_apart_and_both_by_default():
    table = repeated(feature_table(60), 60)
    assert robust(table) == {BY_READER, BY_SCAN}
    assert robust(table, robustness_filters=("readers",)) == {BY_READER}
    assert robust(table, robustness_filters=("retest",), reproducible_above=0.5) == {BY_SCAN}
    assert robust(table, robustness_filters=("perturbation",)) == set()
    for name in ("readers", "retest"):  # Without an image, nothing says which rows are of one scan.
        assert robust(table.drop(columns="image"), robustness_filters=(name,)) == {BY_READER, BY_SCAN}


def test_each_sequence_is_judged_alone():
    plain = feature_table(40)
    others = pd.concat([plain.assign(reader=name, image="scan-" + plain["case"], mask="") for name in "AB"])
    table = pd.concat([repeated(plain).assign(sequence="T1"), others.assign(sequence="T2", status="ok")])
    assert robust(table) == {f"T1__{BY_READER}", f"T1__{BY_SCAN}"}


def test_a_fold_with_too_few_repeated_cases_drops_nothing():
    table = repeated(feature_table(40), 12)
    assert BY_SCAN in robust(table, np.arange(30))
    assert robust(table, np.arange(10, 40)) == set()


@pytest.mark.parametrize("name", ["readers", "retest"])
def test_the_test_patients_repeats_change_nothing_fitted(name):
    table = repeated(feature_table(30, signal=2))
    settings = replace(small_preset("default"), robustness_filters=(name,))
    experiment = experiment_of(table, settings)
    split = outer_splits(experiment.dataset, settings, seed=0)[0]
    rows = table["case"].isin([f"lesion-{case:03}" for case in split.test[2:]])
    table.loc[rows, SOUND] = np.random.default_rng(0).normal(0, 100, rows.sum())
    changed = experiment_of(table, settings)
    (before,), (after,) = run_split(experiment, split), run_split(changed, split)
    assert np.array_equal(before.outputs[:, :2], after.outputs[:, :2])
    assert before.widths == after.widths
    # Judged on all the patients, the same change would have dropped the feature.
    assert SOUND in robust(table, robustness_filters=(name,))
    assert SOUND not in robust(table, split.train, robustness_filters=(name,))


@pytest.mark.parametrize("outcome", [SURVIVAL, AMOUNT])
def test_every_kind_of_outcome_is_filtered_and_says_so(outcome):
    table = repeated(with_time_and_amount(feature_table(40)))
    results = robustrad.train(table, features="original_*", **outcome, **QUICK)
    assert not {BY_READER, BY_SCAN} & set(read_model(results.files["model.robustrad"]).pipeline.names)
    assert any(line.startswith("Between the readers of 40 cases, 1 of 5 features") for line in results.summary)


def test_a_filter_that_was_asked_for_and_finds_nothing_says_so():
    summary = robustrad.train(feature_table(30), robustness_filters=["retest"], **QUICK).summary
    assert any("'retest' tested nothing" in line for line in summary)


def test_a_study_file_of_the_first_release_keeps_its_filters(tmp_path):
    (tmp_path / "cohort.csv").write_text("image,mask\na.nrrd,b.nrrd\n")
    filters = []
    for version in (1, 2):
        (tmp_path / "study.yaml").write_text(f"version: {version}\ncohort: cohort.csv\n")
        filters.append(load_study(tmp_path / "study.yaml", None, {}, {}).settings.model.robustness_filters)
    assert filters == [("perturbation",), ("perturbation", "readers", "retest")]

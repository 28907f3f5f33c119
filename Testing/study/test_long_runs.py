"""Resuming, the cache, and what a bad case costs."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import SimpleITK as sitk
from pandas.testing import assert_frame_equal

import robustrad
from robustrad.io.parameters import read_extraction
from robustrad.jobs import measuring
from robustrad.jobs.extractors import EngineExtractors
from robustrad.runtime.cache import _code_digest
from robustrad.runtime.workers import DIED, Workers
from robustrad.study.measure import cohort_of, measure_cohort
from robustrad.study.output import CACHE
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=6)


@pytest.fixture
def cohort(pristine, tmp_path):
    return shutil.copytree(pristine.parent, tmp_path / "cohort") / "cohort.csv"


@pytest.fixture
def again(cohort, tmp_path, monkeypatch):
    """After one run, runs again: checks the table against an uncached one, and tells which masks were read."""
    output = tmp_path / "features.csv"
    robustrad.extract(cohort, params=FEW_FEATURES, output=output, jobs=1)
    read, read_row = [], measuring.read_row
    monkeypatch.setattr(
        measuring, "read_row", lambda row, settings: read.append(row.mask.stem) or read_row(row, settings)
    )

    def again(params=FEW_FEATURES):
        fresh = robustrad.extract(cohort, params=params, jobs=1).table
        read.clear()
        assert_frame_equal(
            robustrad.extract(cohort, params=params, output=output, jobs=1).table, fresh, check_exact=True
        )
        return read

    return again


def edit(cohort, change):
    change(pd.read_csv(cohort)).to_csv(cohort, index=False)


def test_a_reordered_cohort_with_new_outcomes_recomputes_nothing(cohort, again):
    edit(cohort, lambda table: table[::-1].assign(outcome="unknown"))
    assert again() == []


def test_a_mask_changed_in_one_voxel_is_recomputed_although_its_size_and_time_stay(cohort, again):
    path = cohort.parent / "masks/synthetic-002.nrrd"
    mask = sitk.ReadImage(path)
    sitk.WriteImage(mask, path)
    again()
    before = path.stat()
    mask[[size // 2 for size in mask.GetSize()]] = 0
    sitk.WriteImage(mask, path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert again() == ["synthetic-002"]


def test_changed_voxels_behind_an_unchanged_header_are_recomputed(cohort, again):
    image = sitk.ReadImage(cohort.parent / "images/synthetic-001.nrrd")
    edit(cohort, lambda table: table.replace("images/synthetic-001.nrrd", "first.mhd"))
    for shift in (0, 50):
        sitk.WriteImage(image + shift, cohort.parent / "first.mhd")
        assert again() == ["synthetic-001"]


def test_changed_settings_recompute_every_case(again):
    assert len(again(FEW_FEATURES | {"setting": {"binWidth": 10}})) == 6


def test_changed_code_recomputes_every_case(again, tmp_path, monkeypatch, request):
    package = shutil.copytree(Path(robustrad.__file__).parent, tmp_path / "code", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(robustrad, "__file__", str(package / "__init__.py"))
    request.addfinalizer(_code_digest.cache_clear)
    _code_digest.cache_clear()
    assert again() == []
    with (package / "features/families/glcm.py").open("a") as file:
        file.write("EDITED = True\n")
    _code_digest.cache_clear()
    assert len(again()) == 6


def test_damaged_entries_are_recomputed(again, tmp_path):
    empty, cut, flipped, *_ = (tmp_path / CACHE).iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-8])
    flipped.write_bytes(flipped.read_bytes()[:-8] + b"changed!")
    assert len(again()) == 3


def test_a_run_killed_midway_resumes_to_the_same_table(cohort, tmp_path):
    # Sixty cases of many features last long enough to be interrupted.
    edit(cohort, lambda table: pd.concat([table] * 10).assign(patient=range(60)))
    params = tmp_path / "params.yaml"
    params.write_text("imageType: {Original: {}, Wavelet: {}}")
    output = tmp_path / "out" / "features.csv"
    process = subprocess.Popen(
        [sys.executable, "-m", "robustrad", "extract", cohort, "--params", params, "--jobs", "2", "-o", output],
        stderr=subprocess.DEVNULL,
    )
    while len(kept := list(output.parent.glob(f"{CACHE}/[!.]*"))) < 5 and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert len(kept) >= 5
    assert not output.exists()
    files = [entry.stat().st_ino for entry in kept]

    robustrad.extract(cohort, params=params, output=output, jobs=1)

    assert [entry.stat().st_ino for entry in kept] == files
    robustrad.extract(cohort, params=params, output=tmp_path / "unbroken.csv", jobs=1)
    assert output.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_a_case_that_crashes_its_worker_is_one_failed_row(pristine):
    cohort = cohort_of(pristine)
    plain = measuring.measure_plainly(EngineExtractors(read_extraction(FEW_FEATURES), cohort.rows), "Extracting")

    def crashing(case, row):
        return os._exit(9) if row.patient == "synthetic-004" else plain.measure(case, row)

    table = measure_cohort(cohort, replace(plain, measure=crashing), Workers(2), read_extraction(None)).frame()

    assert list(table["status"]) == ["ok", "ok", "ok", "failed", "ok", "ok"]
    assert table["note"][3] == DIED.reason
    assert_frame_equal(table.drop(3), robustrad.extract(pristine, params=FEW_FEATURES, jobs=1).table.drop(3))


@pytest.mark.parametrize("name", ["cohort.csv", "images/../cohort.csv", "masks/synthetic-001.nrrd"])
def test_an_input_is_never_overwritten(cohort, name):
    target = cohort.parent / name
    before = target.read_bytes()
    with pytest.raises(robustrad.InputError, match="also an input"):
        robustrad.extract(cohort, output=target, jobs=1)
    assert target.read_bytes() == before


def test_a_shared_cache_serves_another_output(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUSTRAD_CACHE", str(tmp_path / "shared"))
    first = robustrad.extract(cohort, params=FEW_FEATURES, output=tmp_path / "a/features.csv", jobs=1)
    monkeypatch.setattr(measuring, "read_row", None)
    second = robustrad.extract(cohort, params=FEW_FEATURES, output=tmp_path / "b/features.csv", jobs=1)
    assert second.failed == 0
    assert_frame_equal(first.table, second.table)


def test_a_cache_that_cannot_be_written_costs_no_case(cohort, tmp_path):
    (tmp_path / CACHE).touch()
    assert robustrad.extract(cohort, params=FEW_FEATURES, output=tmp_path / "features.csv", jobs=1).failed == 0

"""The worker is kept between jobs, but never its answers about a scan that has changed."""

import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
import SimpleITK as sitk
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from RobustRadiomicsLib import WorkerProcess
from RobustRadiomicsLib.Job import JobError
from RobustRadiomicsLib.SceneCohort import Lesions, cohortRows
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf

MEAN = "original_firstorder_Mean"


def workers():
    alive = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return {child.pid for child in alive if "Bootstrap.py" in " ".join(child.cmdline())}


def test_one_worker_serves_until_it_dies_is_cancelled_or_is_out_of_date(tmp_path, monkeypatch):
    logic = RadiomicsRobustnessLogic()

    def serving():
        """The process after a job that needs no library."""
        job = logic.installation.start()
        job.result()
        (found,) = workers()
        return found

    seen = [serving()]
    assert serving() == seen[0]
    os.kill(seen[0], signal.SIGKILL)
    os.waitid(os.P_PID, seen[0], os.WEXITED | os.WNOWAIT)
    seen.append(serving())
    (job := logic.installation.start()).cancel()
    assert not workers()
    with pytest.raises(JobError, match="Cancelled"):
        job.result()
    seen.append(serving())
    monkeypatch.setenv("HTTPS_PROXY", "set in the console")
    seen.append(serving())
    monkeypatch.setattr(WorkerProcess, "_codeStamp", lambda: 0)
    seen.append(serving())
    assert len(set(seen)) == 5

    worker = WorkerProcess._idle[0]._process
    worker.stdin.close()  # as when Slicer crashes
    assert worker.wait(30) == 0
    worker.stdin = None


def test_whatever_changes_in_the_scene_reaches_the_kept_worker(tmp_path, monkeypatch):
    scan, segmentation = addLesion("scan", 300)
    logic, voxels = RadiomicsRobustnessLogic(), slicer.util.arrayFromVolume(scan)

    def mean():
        return columnsOf(logic.extractFeatures(scan, segmentation))[MEAN][0]

    assert mean() == pytest.approx(300)
    first = workers()
    (copy,) = map(Path, columnsOf(logic.lastResult.main)["image"])
    written = copy.stat().st_mtime_ns
    assert mean() == pytest.approx(300)
    assert copy.stat().st_mtime_ns == written

    voxels[7, 15, 15] += 720  # through NumPy, of which Slicer is not told
    assert mean() == pytest.approx(301)
    moved = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    scan.SetAndObserveTransformNodeID(moved.GetID())
    for slices in (1, 2):
        moved.SetMatrixTransformToParent(
            slicer.util.vtkMatrixFromArray(np.eye(4) + np.eye(4, k=1) * [0, 0, 0, 2 * slices])
        )
        assert mean() == pytest.approx(voxels[5 - slices : 11 - slices, 11:21, 10:22].mean())
    Path(columnsOf(logic.lastResult.main)["image"][0]).unlink()
    assert mean() == pytest.approx(voxels[3:9, 11:21, 10:22].mean())

    with pytest.raises(InputError, match="binWidth"):
        logic.extractFeatures(scan, segmentation, params={"setting": {"binWidth": -1}})
    monkeypatch.chdir(tmp_path)
    logic.exportTable(logic.lastResult.main, "relative.csv")
    assert (tmp_path / "relative.csv").exists()
    assert workers() == first


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.float32])
def test_a_scans_copy_is_an_image_that_itk_reads_whole(tmp_path, dtype):
    scan, segmentation = addLesion("scan", 50)
    voxels = slicer.util.arrayFromVolume(scan).clip(0, 100).astype(dtype)
    slicer.util.updateVolumeFromArray(scan, voxels)
    scan.SetIJKToRASMatrix(
        slicer.util.vtkMatrixFromArray(np.array([[0, 0.7, 0, 1], [0, 0, 3, 2], [1 / 3, 0, 0, 3], [0, 0, 0, 1]]))
    )
    image = sitk.ReadImage(cohortRows([Lesions(scan, segmentation)], tmp_path)[0]["image"])
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), voxels, strict=True)
    assert image.TransformIndexToPhysicalPoint((3, 10, 1)) == pytest.approx((-8, -5, 4))

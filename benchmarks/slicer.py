"""How soon the panel answers for a 2 cm segment of a 512 x 512 x 300 scan, in the tests' stand-in for Slicer."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
from harness import print_table

ROOT = Path(__file__).resolve().parents[1]
sys.path[0] = str(ROOT / "Testing")  # This file would hide the package of its name.
slicer = import_module("slicer")
application = import_module("support.slicer_host.application")

REPEATS = 5


def processor_seconds() -> float:
    """Those of Slicer and its worker together, which other work on the machine changes little."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def timed(act: Callable[[], object], is_busy: Callable[[], bool]) -> tuple[float, float, float]:
    """The seconds until the work is done, the processor's, and the longest for which the main thread did not answer."""
    used, start = processor_seconds(), time.perf_counter()
    act()
    longest = time.perf_counter() - start
    while is_busy():
        time.sleep(0.002)
        turn = time.perf_counter()
        slicer.app.processEvents()
        longest = max(longest, time.perf_counter() - turn)
    return time.perf_counter() - start, processor_seconds() - used, longest


def rows() -> Iterator[tuple[str, ...]]:
    from robustrad.volume import Volume
    from RobustRadiomicsLib.Installation import Installation
    from RobustRadiomicsLib.Nodes import addSegmentation, addVolume, segmentNames
    from support.slicer_host.binding import QtWidgets
    from support.slicer_host.driver import Driver

    Installation().folder.mkdir(parents=True)  # Being empty, it leaves the worker with this Python's packages.
    voxels = np.random.default_rng(0).integers(-200, 200, (300, 512, 512), np.int16)
    scan = Volume(voxels, (0.7, 0.7, 1.0), (0.0, 0.0, 0.0), tuple(np.eye(3).flat))
    z, y, x = np.ogrid[-150:150, -256:256, -256:256]
    ball = (0.7 * x) ** 2 + (0.7 * y) ** 2 <= 10**2 - z**2
    volume = addVolume(scan, "CT")
    segmentation = addSegmentation({"lesion": scan.with_array(ball)}, "Segmentation", volume)
    (key,) = segmentNames(segmentation)
    # As after loading a file, the segment's label map is as large as the scan.
    slicer.util.updateSegmentBinaryLabelmapFromArray(ball.view(np.uint8), segmentation, key, volume)
    labels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(segmentation, key)
    panel = Driver("RadiomicsRobustness")
    bar = panel.frame.findChild(QtWidgets.QProgressBar)

    def paint() -> None:
        """One more voxel, so that no answer comes from the cache."""
        labels[150, 256, np.flatnonzero(labels[150, 256])[-1] + 1] = 1

    def row(
        name: str, act: Callable[[], object], repeats: int = REPEATS, is_busy: Callable[[], bool] = bar.isVisible
    ) -> tuple[str, ...]:
        times = []
        for _ in range(repeats):
            paint()
            times.append(timed(act, is_busy))
            if panel.alarmed:
                sys.exit(panel.text("status"))
        whole, used, blocked = np.transpose(times)
        return name, *(f"{seconds:.2f} s" for seconds in (np.median(whole), np.median(used), blocked.max()))

    def button(text: str) -> Callable[[], object]:
        """One that is on show, or else in a folded section."""
        found = (each for each in panel.frame.findChildren(QtWidgets.QPushButton) if each.text() == text)
        return max(found, key=lambda each: each.isVisible()).click

    yield row("First extraction, which copies the scan and starts the worker", button("Extract features"), 1)
    yield row("**Extraction after an edit**", button("Extract features"))
    yield row("Next case", button("Next case"), 1)
    yield row("Show filters", button("Show filters"))

    panel.tick("live")
    table = slicer.util.getNode("Live features*")
    panel.wait(until=lambda: "updating" not in table.GetName())
    stroke = segmentation.GetBinaryLabelmapInternalRepresentation(key).Modified
    yield row("A stroke, to live features and their ranges", stroke, is_busy=lambda: "updating" in table.GetName())
    panel.tick("live")

    panel.tab("Perturb")
    yield row("Show contours", button("Show contours"))
    panel.run("Cohort from scene")
    slicer.mrmlScene.RemoveNode(volume)
    yield row("Next case, which loads its scan", button("Next case"), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"ROBUSTRAD_SLICER_HOME": home, "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR", "")}
        application.start()
        import_module("vtk").vtkObject.GlobalWarningDisplayOff()  # The stand-in has no layouts or colour files.
        application.load_modules(ROOT / "RadiomicsRobustness")
        print_table(
            __doc__,
            ["Click", "Until the result (median)", "Processor time", "Longest pause of the main thread"],
            rows(),
        )

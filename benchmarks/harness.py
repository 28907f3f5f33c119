"""What the benchmarks share: the data folder, timers and the printed table."""

from __future__ import annotations  # PyRadiomics's Python 3.9 imports this too.

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

MULTI_SCALE_TYPES = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}}
MULTI_SCALE_CT = {"setting": {"resampledPixelSpacing": [1, 1, 1], "binWidth": 25}, "imageType": MULTI_SCALE_TYPES}
MULTI_SCALE_MR = {
    "setting": {"resampledPixelSpacing": [1, 1, 1], "binWidth": 5, "normalize": True, "normalizeScale": 100},
    "imageType": MULTI_SCALE_TYPES,
}
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)
WHOLE_BODY = """
import sys, numpy as np, SimpleITK as sitk
image = np.random.default_rng(0).integers(-100, 200, (600, 512, 512), np.int16)
z, y, x = np.ogrid[-15:16, -15:16, -15:16]
mask = np.zeros(image.shape, np.uint8)
mask[285:316, 200:231, 300:331] = z**2 + (0.7 * y) ** 2 + (0.7 * x) ** 2 <= 100
for array, path in zip((image, mask), sys.argv[1:]):
    volume = sitk.GetImageFromArray(array.astype(np.float32) if path.endswith('.nrrd') else array)
    volume.SetSpacing((0.7, 0.7, 1.0))
    sitk.WriteImage(volume, path)
"""
ROBUSTRAD = (sys.executable, "-m", "robustrad")


def data_folder() -> Path:
    if "ROBUSTRAD_DATA" not in os.environ:
        sys.exit("Set ROBUSTRAD_DATA to the folder of public data.")
    return Path(os.environ["ROBUSTRAD_DATA"])


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of several runs, so that the first may warm up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def whole_process(command: Sequence[object], environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """The seconds that a command takes, and the peak memory in GB of its largest process (Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), env={**os.environ, **(environment or {})}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

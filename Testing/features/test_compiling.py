import os
import subprocess
import sys

EXTRACT = """
import numpy as np, SimpleITK as sitk, robustrad
for seed in range(8):
    random = np.random.default_rng(seed)
    pair = random.normal(0, 150, (8, 12, 12)), (random.random((8, 12, 12)) < 0.8).astype(np.uint8)
    print(robustrad.extract(*map(sitk.GetImageFromArray, pair), {}))
"""


def test_the_run_that_compiles_gives_the_same_digits_as_later_ones(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (subprocess.check_output([sys.executable, "-c", EXTRACT], env=environment) for _ in range(2))
    assert b"original_glszm_ZoneVariance" in first
    assert first == later

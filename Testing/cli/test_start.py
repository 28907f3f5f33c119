"""A command for one case loads no library that it does not use."""

import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import robustrad
from robustrad.features.resampling import _inverse_axes
from robustrad.study.synthetic import write_cohort
from support.studies import FEW_FEATURES

UNUSED = {"SimpleITK", "sklearn", "matplotlib", "scipy.linalg", "scipy.stats", "scipy.optimize", "scipy.sparse"}
PROGRAM = "import sys; from robustrad.cli.app import main\ntry: main()\nfinally: print(*sys.modules)"


def test_neither_extract_nor_predict_loads_what_only_other_work_needs(tmp_path):
    params = FEW_FEATURES | {"setting": {"resampledPixelSpacing": [1, 1, 1], "binWidth": 25}}
    features = robustrad.extract(write_cohort(tmp_path, patients=16), params=params, jobs=1).table
    quick = {"folds": 2, "repeats": 1, "inner_folds": 2, "bootstraps": 100, "harmonization": ["combat"]}
    (tmp_path / "model").write_bytes(robustrad.train(features, jobs=1, **quick).files["model.robustrad"])
    (tmp_path / "params.yaml").write_text(str(params))
    pair = features.loc[0, ["image", "mask"]].tolist()
    for arguments in (["extract", *pair, "--params", "params.yaml"], ["predict", "model", *pair]):
        for _ in range(2):  # A kernel may have to be compiled first, which loads more.
            line = [sys.executable, "-c", PROGRAM, *arguments, "-o", f"{arguments[0]}.csv"]
            said = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
            if not (loaded := UNUSED.intersection(said.split())):
                break
        assert not loaded


@pytest.mark.parametrize("dimensions", [2, 3])
def test_upright_axes_are_inverted_to_the_same_bits_without_itk(dimensions):
    random, probe = np.random.default_rng(0), sitk.Image([1] * dimensions, sitk.sitkUInt8)
    for _ in range(300):
        probe.SetSpacing(random.uniform(0.1, 8, dimensions).tolist())
        probe.SetDirection(np.diag(random.choice([-1.0, 1.0], dimensions)).ravel().tolist())
        expected = [probe.TransformPhysicalPointToContinuousIndex(unit) for unit in np.eye(dimensions).tolist()]
        np.testing.assert_array_equal(_inverse_axes(probe.GetSpacing(), probe.GetDirection()), expected)

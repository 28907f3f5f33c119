"""LBP2D against scikit-image on whole slices. Few intensities make many ties, which only its rounding decides."""

import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from robustrad.features.filters.patterns import ring_patterns
from robustrad.features.filters.view import View
from robustrad.settings.extraction import ImageSettings


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize("method", ["default", "ror", "uniform", "var"])
@pytest.mark.parametrize("samples", [1, 3, 8, 9, 16, 31, 32, 33, 70])
def test_any_box_has_the_patterns_of_the_whole_slices(method, samples):
    random = np.random.default_rng(samples)
    for radius in (0.3, 1.0, 1.5, 2.0, 3.7, 77.7):
        across, planar = int(random.integers(3)), random.random() < 0.3
        across, dtype = 0 if planar else across, random.choice(["int16", "uint8", "int32", "float32", "float64"])
        stack = (random.integers(3, size=(1 if planar else 3, *random.integers(1, 140, 2))) * 37.3 + 11).astype(dtype)
        expected = np.array([local_binary_pattern(plane, samples, radius, method) for plane in stack])
        with np.errstate(invalid="ignore"):
            expected = (expected if planar else expected.astype(dtype)).swapaxes(0, across)
        array, setting = stack.swapaxes(0, across), {"lbp2DSamples": samples, "lbp2DRadius": radius}
        part = tuple(slice(*sorted(random.choice(size + 1, 2, replace=False).tolist())) for size in array.shape)
        for box in (part, tuple(slice(0, size) for size in array.shape)):
            view = View(array, box, (1.0,) * 3, (1, 2) if planar else (0, 1, 2), across, frozenset())
            found = ring_patterns(view, ImageSettings(lbp2DMethod=method, **setting))
            np.testing.assert_array_equal(found, expected[box], strict=True)

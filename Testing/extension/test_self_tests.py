import sys

import pytest
import slicer


@pytest.mark.parametrize("name", ["RadiomicsRobustness", "RadiomicsHarmonize", "RadiomicsModel"])
def test_the_self_test_passes(name):
    case = getattr(sys.modules[name], f"{name}Test")
    assert any(method.startswith("test_") for method in vars(case))
    slicer.selfTests[name]()

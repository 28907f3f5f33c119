"""The versions that a result was made with."""

import platform
from functools import cache
from importlib.metadata import version

import robustrad

LIBRARIES = ("numpy", "scipy", "numba", "SimpleITK", "PyWavelets", "scikit-image", "scikit-learn", "pandas", "pydicom")


@cache
def versions() -> dict[str, str]:
    return {
        "robustrad": robustrad.__version__,
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }

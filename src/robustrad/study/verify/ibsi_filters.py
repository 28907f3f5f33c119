"""The IBSI's reference tests of filters (part 2, arXiv:2006.05470), as sections of a parameter file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.region import Region
from robustrad.io.images.files import read_layers
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume, whole_box

Section = dict[str, object]

TOLERANCE = 0.01
"""The largest error that the IBSI allows in a response map, as a share of the map's range."""

_SLICES: Section = {"force2D": True}
_ZERO: Section = {"boundary": "zero"}
_PERIODIC: Section = {"boundary": "periodic"}


class MapTest(NamedTuple):
    phantom: str
    image_type: str
    setting: Section


class MapResult(NamedTuple):
    test: str
    description: str
    error: float
    """The largest difference from the reference map, as a share of its range."""
    passed: bool


def _laws(group: str, phantom: str, kernels: str, setting: Section) -> dict[str, MapTest]:
    """The response, then its maximum over rotations, then the energy of that."""
    stages: list[Section] = [
        {"lawsPooling": "none", "lawsEnergy": False},
        {"lawsPooling": "max", "lawsEnergy": False},
        {"lawsPooling": "max", "lawsDistance": 7},
    ]
    return {
        f"{group}.{number}": MapTest(phantom, "Laws", {"lawsKernels": kernels} | stage | setting)
        for number, stage in enumerate(stages, 1)
    }


def _gabor(sigma: float, wavelength: float, gamma: float, step: float = 0, angle: float = 0) -> Section:
    """One angle, or the mean over steps. Opposite angles have the same modulus, so half a turn is enough."""
    angles = {"gaborAngles": np.arange(0, 180, step).tolist()} if step else {"gaborAngles": angle}
    scales = {"gaborSigma": sigma, "gaborWavelength": wavelength, "gaborGamma": gamma}
    return scales | angles | {"gaborPooling": "mean" if step else "none"}


def _band(wavelet: str, level: int, band: str) -> Section:
    return {"wavelet": wavelet, "level": [level], "bands": band}


# The boundary is a mirror unless a test names another.
RESPONSE_MAPS = {
    **{
        f"1.a.{number}": MapTest("checkerboard", "Mean", {"meanSize": 15, "boundary": boundary})
        for number, boundary in enumerate(("zero", "nearest", "periodic", "mirror"), 1)
    },
    "1.b.1": MapTest("impulse", "Mean", {"meanSize": 15} | _SLICES | _ZERO),
    "2.a": MapTest("impulse", "LoG", {"sigma": 3} | _ZERO),
    "2.b": MapTest("checkerboard", "LoG", {"sigma": 5}),
    "2.c": MapTest("checkerboard", "LoG", {"sigma": 5} | _SLICES),
    **_laws("3.a", "impulse", "E5L5S5", _ZERO),
    **_laws("3.b", "checkerboard", "E3W5R5", {}),
    **_laws("3.c", "checkerboard", "L5S5", _SLICES),
    "4.a.1": MapTest("impulse", "Gabor", _gabor(10, 4, 0.5, angle=60) | _ZERO),
    "4.a.2": MapTest("impulse", "Gabor", _gabor(10, 4, 0.5, step=45) | _ZERO),
    "4.b.1": MapTest("sphere", "Gabor", _gabor(20, 8, 2.5, angle=225)),
    "4.b.2": MapTest("sphere", "Gabor", _gabor(20, 8, 2.5, step=22.5)),
    "5.a.1": MapTest("impulse", "Wavelet", _band("db2", 1, "LHL") | _ZERO),
    "5.a.2": MapTest("impulse", "PooledWavelet", _band("db2", 1, "LHL") | _ZERO),
    "6.a.1": MapTest("sphere", "Wavelet", _band("coif1", 1, "HHL") | _PERIODIC),
    "6.a.2": MapTest("sphere", "PooledWavelet", _band("coif1", 1, "HHL") | _PERIODIC),
    "7.a.1": MapTest("checkerboard", "PooledWavelet", _band("haar", 2, "LLL")),
    "7.a.2": MapTest("checkerboard", "PooledWavelet", _band("haar", 2, "HHH")),
    **{f"8.a.{level}": MapTest("checkerboard", "Simoncelli", {"level": level} | _PERIODIC) for level in (1, 2, 3)},
    "9.a": MapTest("impulse", "Riesz", {"rieszOf": "LoG", "sigma": 3, "rieszOrders": "x"} | _ZERO),
    "9.b.1": MapTest("sphere", "Riesz", {"rieszOf": "LoG", "sigma": 3, "rieszOrders": "yy"} | _ZERO),
    "10.b.1": MapTest(
        "pattern_1", "Riesz", {"rieszOf": "Simoncelli", "level": 1, "rieszOrders": "yy", "boundary": "nearest"}
    ),
}


def _phase_2(dimensions: int) -> list[Section]:
    return [
        {"Original": {}},
        {"Mean": {"meanSize": 5}},
        {"LoG": {"sigma": 1.5, "logCutoff": 4}},
        {"Laws": {"lawsKernels": "L5E5E5"[: 2 * dimensions], "lawsPooling": "max", "lawsDistance": 7}},
        {"Gabor": _gabor(5, 2, 1.5, step=22.5)},
        {"PooledWavelet": _band("db3", 1, "LLH"[-dimensions:])},
        {"PooledWavelet": _band("db3", 2, "HHH"[-dimensions:])},
        # These reference values come from a transform of the image as it is, without padding.
        {"Simoncelli": {"level": 1} | _PERIODIC},
        {"Simoncelli": {"level": 2} | _PERIODIC},
    ]


FILTERED_FEATURES: dict[str, dict[str, Section]] = {
    f"{number}.{letter}": {"setting": {"force2D": dimensions == 2, "boundary": "mirror"}, "imageType": image_type}
    for letter, dimensions in (("A", 2), ("B", 3))
    for number, image_type in enumerate(_phase_2(dimensions), 1)
}
"""For each test of filtered features, the part of a parameter file that gives its one image."""


def check_response_maps(folder: Path) -> list[MapResult]:
    """Filter each phantom in ``filter_phantoms``, and compare the response with the reference in ``filter_maps``."""
    return [check_response_map(folder, test) for test in RESPONSE_MAPS]


def check_response_map(folder: Path, test: str) -> MapResult:
    phantom, image_type, setting = RESPONSE_MAPS[test]
    image = _read(folder, f"filter_phantoms/nifti/{phantom}/image/{phantom}")
    expected = _read(folder, f"filter_maps/{test.replace('.', '_')}-ValidCRM").array
    if expected.shape != image.array.shape:
        raise InputError(f"The response map of test {test} does not have its phantom's size. Fetch both again.")
    parameters = parse_parameters({"setting": {"convention": "ibsi"}, "imageType": {image_type: setting}})
    whole = Region(image, np.ones(expected.shape, bool), whole_box(expected.shape))
    ((_, response),) = Extractor(parameters).filtered(whole)
    error = float(np.abs(response.array - expected).max() / np.ptp(expected))
    details = ", ".join(f"{key} {value}" for key, value in setting.items())
    return MapResult(test, f"{image_type} of the {phantom} phantom: {details}", error, error <= TOLERANCE)


def _read(folder: Path, stem: str) -> Volume:
    for ending in ".nii.gz", ".nii":
        if (path := folder / f"{stem}{ending}").is_file():
            return read_layers(path).volumes[0]
    raise InputError(f"{folder} has no {stem}.nii.gz, which the IBSI's filter tests need.")

"""Extraction by PyRadiomics itself. No release of it installs on current Python, so it runs in a process of its own."""

import atexit
import json
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor, Features
from robustrad.features.lesion import slice_axis
from robustrad.features.region import prepare
from robustrad.settings.catalogue import split_name
from robustrad.settings.extraction import Parameters, PreparationSettings
from robustrad.settings.filters import OUR_FILTER_KEYS, OUR_IMAGE_TYPES
from robustrad.volume import Volume, bounding_box

INTERPRETER_VARIABLE = "ROBUSTRAD_PYRADIOMICS_PYTHON"

# Steps that PyRadiomics lacks are done here first; the mask arrives as label 1.
_OUR_STEPS = ("minimumIslandSize", "denoiseSigma", "biasCorrection", "floatingPoint")
_LACKING = ("convention", "roundIntensities", "resegmentOutliers")
_NORMALISATION = ("normalize", "normalizeRegion", "normalizeScale", "removeOutliers")
_NOT_PASSED = ("label", "label_channel", "suv", *OUR_FILTER_KEYS)


class PyRadiomicsExtractor:
    """Has the columns of an Extractor, and fills them with PyRadiomics's values."""

    def __init__(self, parameters: Parameters, dimensions: int = 3) -> None:
        if ours := [key for key in _LACKING if getattr(parameters.setting, key) != getattr(PreparationSettings, key)]:
            raise InputError(f"PyRadiomics has no setting '{ours[0]}'. Take it out of the parameters.")
        if "pet" in parameters.featureClass:
            raise InputError("PyRadiomics has no feature class 'pet'. Take it out of the parameters.")
        for image_type in parameters.imageType:
            if image_type in OUR_IMAGE_TYPES or parameters.setting_for(image_type).binMinimum is not None:
                lacking = image_type if image_type in OUR_IMAGE_TYPES else "binMinimum"
                raise InputError(f"PyRadiomics has no {lacking}. Take it out of the parameters.")
        self.parameters = parameters
        self.columns = Extractor(parameters, dimensions=dimensions).columns
        reference_version()
        self.seconds = 0.0  # that PyRadiomics itself took for the latest case

    def extract(self, image: Volume, mask: np.ndarray) -> Features:
        setting = self.parameters.setting
        ours = _OUR_STEPS + (_NORMALISATION if setting.normalizeRegion != "image" else ())
        region = prepare(image, mask, replace(PreparationSettings(), **{key: getattr(setting, key) for key in ours}))
        arrays = [(array.tobytes(), array.dtype.str) for array in (region.image.array, region.mask.view(np.uint8))]
        written = json.dumps(self._written(image, region.mask, ours + _NOT_PASSED))
        found, self.seconds = _ask((written, arrays, mask.shape, image.spacing, image.origin, image.direction))
        if isinstance(found, str):
            raise InputError(f"PyRadiomics failed: {found}")
        values = np.array([found.get(column, np.nan) for column in self.columns])
        lacking = np.count_nonzero(np.isnan(values))
        notes = (f"PyRadiomics gave no value for {lacking} features.",) if lacking else ()
        return Features(values, notes, {}, self.columns)

    def _written(self, image: Volume, mask: np.ndarray, left_out: tuple[str, ...]) -> dict[str, Any]:
        written = self.parameters.as_mapping()
        blocks = [(written["setting"], self.parameters.setting)]
        blocks += [(block, self.parameters.setting_for(name)) for name, block in written["imageType"].items()]
        for block, setting in blocks:
            for key in left_out:
                block.pop(key, None)
            if "force2Ddimension" in block:
                block["force2Ddimension"] = (slice_axis(image, setting) - 3 + mask.ndim) % 3
            if block.get("resampledPixelSpacing"):
                del block["resampledPixelSpacing"][mask.ndim :]
            if "voxelArrayShift" in block:
                block["voxelArrayShift"] = round(block["voxelArrayShift"])
        families: dict[str, dict[str, None]] = defaultdict(dict)
        for name in filter(None, map(split_name, self.columns)):
            families[name.family][name.feature] = None
        if mask.ndim == 3 and mask[bounding_box(mask)].shape[slice_axis(image, self.parameters.setting)] > 1:
            families.pop("shape2D", None)  # It would fail the whole case.
        written["setting"]["additionalInfo"] = False
        return written | {"featureClass": {family: list(names) for family, names in families.items()}}


def reference_version() -> str:
    """Raises InputError where PyRadiomics is not installed."""
    return _process()[1]


def _ask(request: tuple) -> Any:
    process, _ = _process()
    try:
        pickle.dump(request, process.stdin, 4)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError):
        _process.cache_clear()
        raise InputError("PyRadiomics crashed on this case, most likely for lack of memory.") from None


@cache
def _process() -> tuple[Any, str]:
    """The running process, and its version of PyRadiomics."""
    interpreter = os.environ.get(INTERPRETER_VARIABLE, sys.executable)
    script = Path(__file__).with_name("reference_process.py").read_text(encoding="utf-8")
    # Slicer sets PYTHONHOME and PYTHONPATH, with which another Python cannot start.
    flags = [] if interpreter == sys.executable else ["-E"]
    try:
        process: Any = subprocess.Popen(
            [interpreter, *flags, "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(process.communicate)
        return process, pickle.load(process.stdout)
    except (EOFError, OSError):
        raise InputError(
            f"PyRadiomics is not installed for {interpreter}. Install it in a Python 3.9 environment "
            "(pip install pyradiomics 'numpy<2' scipy scikit-image trimesh) "
            f"and set {INTERPRETER_VARIABLE} to that Python."
        ) from None

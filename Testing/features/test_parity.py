"""Our values beside those of the installed PyRadiomics."""

import re

import numpy as np
import pytest

from robustrad.features.extractor import Extractor
from robustrad.io.images.case import read_case
from robustrad.jobs.agreement import TOLERANCE, differences
from robustrad.jobs.reference import PyRadiomicsExtractor
from robustrad.settings.parameters import parse_parameters
from support.random_cases import IMAGE_TYPES, KINDS, random_case, random_parameters

pytestmark = pytest.mark.usefixtures("pyradiomics")

MULTI_SCALE = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}}
EVERY_TYPE = {name: {} for name in (*IMAGE_TYPES, "LBP2D", "LBP3D")} | MULTI_SCALE
CT = {"resampledPixelSpacing": [1, 1, 1]}
MR = CT | {"normalize": True, "normalizeScale": 100, "binWidth": 5}


def differing(image, mask, written):
    parameters = parse_parameters(written)
    ours = Extractor(parameters, dimensions=mask.ndim).extract(image, mask)
    theirs = PyRadiomicsExtractor(parameters, mask.ndim).extract(image, mask)
    assert np.isfinite(theirs.values).mean() > 0.5
    apart = differences(ours.values, theirs.values, ours.columns)
    return [ours.columns[at] for at in np.flatnonzero(apart > TOLERANCE)], dict(
        zip(ours.columns, theirs.values, strict=True)
    )


@pytest.mark.parametrize(
    ("image", "mask", "setting", "types"),
    [
        ("pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd", MR, MULTI_SCALE),
        ("pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd", {}, EVERY_TYPE),
        ("pyradiomics/brain1_image.nrrd", "pyradiomics/brain1_label.nrrd", MR, EVERY_TYPE),
        ("pyradiomics/brain2_image.nrrd", "pyradiomics/brain2_label.nrrd", {"force2D": True}, MULTI_SCALE),
        ("sarcoma/STS_001/PET_image.nii.gz", "sarcoma/STS_001/PET_mask.nii.gz", {"binCount": 64}, EVERY_TYPE),
        ("ibsi/ct_phantom/nifti/image/phantom.nii.gz", "ibsi/ct_phantom/nifti/mask/mask.nii.gz", CT, MULTI_SCALE),
    ],
)
def test_real_cases_agree_in_every_feature(data, image, mask, setting, types):
    case = read_case(data / image, data / mask)
    assert differing(case.image, case.mask, {"setting": setting, "imageType": types})[0] == []


def test_nodules_agree_although_their_spacings_put_voxels_on_rounding_ties(data):
    for image in sorted((data / "lidc/images").iterdir())[::40]:
        case = read_case(image, data / "lidc/masks" / image.name)
        if len(case.mask) == 2:  # There ITK reads outside its memory.
            continue
        assert differing(case.image, case.mask, {"setting": CT, "imageType": MULTI_SCALE})[0] == [], image.name


def is_rounding_noise(column, theirs, setting):
    """The three places, described in docs/features.md, where PyRadiomics's own value hangs on a last bit."""
    image = column.split("_")[0]
    constant = theirs[f"{image}_firstorder_Range"] <= 1e-13 * abs(theirs[f"{image}_firstorder_Mean"])
    return bool(
        (constant and image in ("exponential", "logarithm"))
        or re.fullmatch(r"lbp-3D-m[2-9]_firstorder_RobustMeanAbsoluteDeviation", column)
        or (setting.get("symmetricalGLCM") is False and column.endswith(("_MCC", "_Correlation")))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_random_cases_agree_under_random_settings(kind):
    for seed in range(KINDS.index(kind), 64, len(KINDS)):
        written = random_parameters(seed)
        columns, theirs = differing(*random_case(seed), written)
        assert [column for column in columns if not is_rounding_noise(column, theirs, written["setting"])] == [], seed
        assert len(columns) <= 2, seed


def test_the_features_that_must_be_asked_for_agree():
    families = {
        "shape": ["Compactness1", "Compactness2", "SphericalDisproportion"],
        "firstorder": ["StandardDeviation"],
    }
    assert differing(*random_case(0), {"featureClass": families})[0] == []
    assert differing(*random_case(7), {"featureClass": {"shape2D": ["SphericalDisproportion"]}})[0] == []


def test_our_own_preprocessing_reaches_pyradiomics_too():
    setting = {"denoiseSigma": 0.5, "minimumIslandSize": 4, "normalize": True, "normalizeRegion": "foreground"}
    planes = {"force2D": True, "force2Ddimension": "coronal", "binWidth": 0.2}
    assert differing(*random_case(1), {"setting": setting | planes | CT})[0] == []

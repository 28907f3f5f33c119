"""Maps beside PyRadiomics's, and beside calculations on single windows."""

from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk

import robustrad
from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.maps import mapped_names, voxel_values
from robustrad.io.images.case import read_case
from robustrad.jobs.agreement import TOLERANCE, differences
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume, bounding_box, grow
from support.maps_reference import pyradiomics_maps
from support.random_cases import random_case

TEXTURE = {family: [] for family in ("glcm", "gldm", "glrlm", "glszm", "ngtdm")}
BRAIN = "pyradiomics/brain1_image.nrrd", "pyradiomics/brain1_label.nrrd"
BREAST = "pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd"
PET = "sarcoma/STS_001/PET_image.nii.gz", "sarcoma/STS_001/PET_mask.nii.gz"
WINDOWS = [{"kernelRadius": radius, "maskedKernel": masked} for radius in (1, 2, 3) for masked in (True, False)]


def arrays(image, mask, params=None, **settings):
    found = robustrad.maps(image.to_sitk(), image.with_array(mask).to_sitk(), params or {}, **settings)
    return {name: sitk.GetArrayFromImage(each) for name, each in found.items()}


def tip(data, files, reach=(2, 4, 4)):
    """A real scan, and the part of its lesion around one voxel of the contour."""
    case = read_case(*(data / name for name in files))
    voxels = np.argwhere(case.mask)
    near = grow(tuple(slice(at, at + 1) for at in voxels[voxels[:, 2].argmin()]), reach, case.mask.shape)
    mask = np.zeros_like(case.mask)
    mask[near] = case.mask[near]
    box = grow(near, 10, mask.shape)
    return case.image.crop(box).to_sitk(), case.image.with_array(mask).crop(box).to_sitk()


def differing(folder, cases):
    """The maps that are not PyRadiomics's, apart from the exceptions in docs/maps.md."""
    wrong, compared = [], set()
    for number, (case, (theirs, _)) in enumerate(zip(cases, pyradiomics_maps(folder, cases), strict=True)):
        ours, geometry = robustrad.maps(*case), theirs.pop("geometry")
        assert list(ours) == list(theirs)
        for name, image in ours.items():
            found, expected = sitk.GetArrayFromImage(image), theirs[name]
            assert found.shape == expected.shape
            assert np.allclose(image.GetOrigin() + image.GetSpacing() + image.GetDirection(), geometry)
            if name.endswith("_MCC") and expected.min() == expected.max():
                continue
            if name.endswith("_JointAverage"):
                expected = np.where(np.isnan(expected), found, expected)
            if name.endswith("_Busyness"):  # Divided by a 0 that it did not round to 0.
                expected = np.where(expected > 1e13, 0, expected)
            compared.add(name.split("_", 1)[1])
            if apart := np.count_nonzero(differences(found, expected, [name]) > TOLERANCE):
                wrong.append((number, name, apart))
    assert len(compared) >= 74
    return wrong


@pytest.mark.usefixtures("pyradiomics")
class TestBesidePyRadiomics:
    def test_real_3d_cases_agree_masked_and_unmasked_at_each_radius(self, data, tmp_path):
        scans = [(tip(data, BRAIN), {"binWidth": 50}), (tip(data, PET, (2, 2, 2)), {"binCount": 16})]
        cases = [(*scan, {"setting": setting, "voxelSetting": window}) for scan, setting in scans for window in WINDOWS]
        assert differing(tmp_path, cases) == []

    def test_real_2d_cases_agree_masked_and_unmasked_at_each_radius(self, data, tmp_path):
        image, mask = tip(data, BRAIN, (1, 6, 6))
        middle = int(sitk.GetArrayViewFromImage(mask).sum(axis=(1, 2)).argmax())
        kinds = [
            (image, mask, {"setting": {"force2D": True}}),
            (image[:, :, middle : middle + 1], mask[:, :, middle : middle + 1], {}),
            # PyRadiomics's first-order maps fail on an image with two axes.
            (image[:, :, middle], mask[:, :, middle], {"featureClass": TEXTURE}),
        ]
        cases = [(*scan, written | {"voxelSetting": window}) for *scan, written in kinds for window in WINDOWS]
        assert differing(tmp_path, cases) == []

    def test_filters_resampling_and_the_other_settings_agree(self, data, tmp_path):
        types = {"Wavelet": {}, "LoG": {"sigma": [2.0]}, "Gradient": {}, "SquareRoot": {}}
        settings = [
            {"resampledPixelSpacing": [1.5, 1.5, 1.5], "padDistance": 1, "normalize": True, "binWidth": 0.5},
            {"resegmentRange": [-1, 1.5], "resegmentMode": "sigma", "distances": [1, 2], "gldm_a": 1, "binCount": 8},
            {"weightingNorm": "euclidean", "voxelArrayShift": 300, "preCrop": True},
            {"force2D": True, "force2Ddimension": 1, "symmetricalGLCM": False, "weightingNorm": "no_weighting"},
        ]
        window, scan = {"kernelRadius": 2, "initValue": -7.5, "voxelBatch": 5000}, tip(data, BREAST)
        cases = [(*scan, {"setting": setting, "voxelSetting": window}) for setting in settings]
        unmasked = {"kernelRadius": 2, "maskedKernel": False}
        cases += [(*scan, {"setting": settings[0], "voxelSetting": unmasked})]
        cases += [(*scan, {"setting": {"binCount": 12}, "imageType": types, "voxelSetting": unmasked})]
        assert differing(tmp_path, cases) == []


def matrices(levels):
    """The symmetric co-occurrence shares of each direction that has a pair. Level 0 is outside."""
    padded = np.pad(levels, 1)
    for step in (step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)):
        matrix = np.zeros((levels.max() + 1,) * 2)
        np.add.at(matrix, (padded, np.roll(padded, step, (0, 1, 2))), 1)
        if matrix[1:, 1:].any():
            yield (matrix + matrix.T)[1:, 1:] / (2 * matrix[1:, 1:].sum())


def maximal_correlation(shares):
    shares = shares[np.ix_(*[shares.any(axis=0)] * 2)]
    margin = shares.sum(axis=0)
    eigenvalues = np.linalg.eigvals((shares / margin[:, None]) @ (shares / margin).T).real
    return np.sqrt(abs(np.sort([0, *eigenvalues])[-2]))


@pytest.mark.parametrize("radius", [1, 2])
def test_mcc_and_joint_average_leave_out_the_directions_without_a_pair(radius):
    image, mask = random_case(9)  # Islands, some of a single voxel.
    found = arrays(image, mask, kernelRadius=radius, features=["*_MCC", "*_JointAverage"])
    levels = np.where(mask, image.array // 25 - image.array[mask].min() // 25 + 1, 0).astype(int)
    box = grow(bounding_box(mask), radius, mask.shape)
    expected, lacking = [], []
    for voxel in np.argwhere(mask)[::3]:
        stack = list(matrices(levels[grow(tuple(slice(at, at + 1) for at in voxel), radius, mask.shape)]))
        lacking.append(13 - len(stack))
        pairs = [(each.sum(axis=0) @ np.arange(1, len(each) + 1), maximal_correlation(each)) for each in stack]
        expected.append(np.mean(pairs, axis=0) if pairs else [np.nan, np.nan])
    assert {0, 13} < set(lacking)
    ours = np.transpose([each[mask[box]][::3] for each in found.values()])
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_a_window_over_the_whole_lesion_gives_the_lesions_features():
    image, mask = random_case(6)
    parameters = parse_parameters({"imageType": {"Original": {}, "Gradient": {}}})
    names = mapped_names(parameters, 3)
    extractor = Extractor(parameters, names)
    found = voxel_values(extractor.prepare(image, mask), parameters, names, 4)
    assert found.shape == (mask.sum(), 186)
    np.testing.assert_allclose(found, np.tile(extractor.extract(image, mask).values, (len(found), 1)), atol=1e-7)


def test_voxel_values_follow_the_names_and_the_mask_and_are_nan_outside_the_range():
    array = np.arange(60.0).reshape(3, 4, 5)
    image, mask = Volume(array, (1.0,) * 3, (0.0,) * 3, tuple(np.eye(3).flat)), array % 7 > 0
    parameters = parse_parameters({"setting": {"resegmentRange": [22, 100]}})
    region = Extractor(parameters).prepare(image, mask)
    found = voxel_values(region, parameters, ["original_firstorder_Minimum", "original_firstorder_Maximum"], 1)
    assert np.array_equal(np.isnan(found).any(axis=1), array[mask] < 22)
    assert found[-1].tolist() == [33, 59]
    with pytest.raises(InputError, match="has no map"):
        voxel_values(region, parameters, ["original_shape_Sphericity"], 1)


def test_one_thread_and_several_give_the_same_bits():
    image, mask = random_case(0)
    alone, shared = (arrays(image, mask, kernelRadius=5, jobs=jobs) for jobs in (1, 3))  # In several pieces.
    assert all(np.array_equal(alone[name], shared[name]) for name in alone)


def test_a_flat_window_of_fractions_has_no_spread():
    image, mask = random_case(0)
    found = arrays(image.with_array(np.full(mask.shape, 0.1)), mask, features=["*Skewness", "*Kurtosis", "*r_Variance"])
    assert len(found) == 3 and not any(each.any() for each in found.values())


def test_only_the_wanted_families_are_computed():
    image, mask = random_case(0)
    params = {"setting": {"binWidth": 1e-4}}  # Far too many grey levels, which the mean does not need.
    assert list(arrays(image, mask, params, features=["*_Mean"])) == ["original_firstorder_Mean"]
    with pytest.raises(InputError, match="grey levels"):
        arrays(image, mask, params)


IBSI_FAMILIES = {name: [] for name in ("firstorder", "histogram", "glcm", "glrlm", "glszm", "ngtdm", "ngldm")}


@pytest.mark.parametrize(
    ("seed", "radius", "masked", "setting", "depth"),
    [
        (9, 1, True, {"minimumROIDimensions": 1}, 1),
        (0, 2, True, {"aggregation": ["3D-merged", "2.5D-direction-merged", "2.5D-merged"], "distances": [1, 2]}, 2),
        (5, 2, False, {"gldm_a": 1}, 2),
        (0, 2, True, {"force2D": True, "aggregation": ["2D-averaged", "2D-slice-merged"]}, 0),
        (7, 3, False, {}, 3),
    ],
)
def test_ibsi_maps_are_the_features_of_each_window_as_a_region(seed, radius, masked, setting, depth):
    image, mask = random_case(seed)
    setting = {"convention": "ibsi", "binWidth": 40, "binMinimum": float(image.array.min())} | setting
    params = {"setting": setting, "featureClass": IBSI_FAMILIES}
    found = arrays(image, mask, params, kernelRadius=radius, maskedKernel=masked)
    extractor = Extractor(parse_parameters(params), dimensions=mask.ndim)
    assert tuple(found) == extractor.columns
    assert all(np.shape(each) == mask[grow(bounding_box(mask), radius, mask.shape)].shape for each in found.values())
    ours = np.transpose([each[mask[grow(bounding_box(mask), radius, mask.shape)]] for each in found.values()])
    by_all_levels = np.array(["NormalisedInverseDifference" in name for name in found])
    compared = 0
    for number, voxel in list(enumerate(np.argwhere(mask)))[:: mask.sum() // 25]:
        window, reach = np.zeros_like(mask), (depth, radius, radius)[-mask.ndim :]
        window[grow(tuple(slice(at, at + 1) for at in voxel), reach, mask.shape)] = True
        if np.count_nonzero(window := window & mask if masked else window) > 1:
            expected = extractor.extract(image, window).values
            np.testing.assert_allclose(ours[number, ~by_all_levels], expected[~by_all_levels], 1e-9, 1e-7)
            compared += 1
    assert compared > 20


@pytest.mark.parametrize(("radius", "bin_width", "distances"), [(1, 40, [1]), (2, 40, [1, 3]), (2, 0.25, [1])])
def test_a_window_that_has_slid_along_rows_with_gaps_has_the_features_of_its_voxels(radius, bin_width, distances):
    random = np.random.default_rng(radius)
    image = Volume(random.uniform(0, 100, (3, 3, 120)), (1.0,) * 3, (0.0,) * 3, tuple(np.eye(3).flat))
    mask = random.random((3, 3, 120)) < 0.8
    for width, start in enumerate(range(55, 111, 11), 2):  # Narrower than a window, as wide, and wider.
        mask[1, 1, start : start + width] = False
    setting = {"convention": "ibsi", "binWidth": bin_width, "binMinimum": 0, "distances": distances}
    parameters = parse_parameters({"setting": setting, "featureClass": IBSI_FAMILIES})
    names = [name for name in mapped_names(parameters, 3) if "NormalisedInverseDifference" not in name]
    extractor = Extractor(parameters, names)
    found = np.zeros((*mask.shape, len(names)))
    found[mask] = voxel_values(extractor.prepare(image, mask), parameters, names, radius)
    for x in np.flatnonzero(mask[1, 1]):
        expected = extractor.extract(image, mask & (abs(np.arange(120) - x) <= radius)).values
        np.testing.assert_allclose(found[1, 1, x], expected, 1e-9, 1e-7)


def test_ibsi_maps_bin_the_resampled_lesion_and_leave_out_the_families_of_whole_regions():
    image, mask = random_case(6)
    sizes = [0.7 * size for size in image.spacing]
    params = {"setting": {"convention": "ibsi", "binCount": 6, "resampledPixelSpacing": sizes}}
    found = arrays(image, mask, params, kernelRadius=9, initValue="nan")
    assert {name.split("_")[1] for name in found} == set(IBSI_FAMILIES)
    expected = Extractor(parse_parameters(params), found).extract(image, mask).values
    for extreme in (np.nanmin, np.nanmax):
        np.testing.assert_allclose([extreme(each) for each in found.values()], expected, 1e-9, 1e-7)

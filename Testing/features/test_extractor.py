from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy import ndimage

from robustrad.errors import InputError
from robustrad.features import compiling
from robustrad.features.extractor import Extractor
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume
from support.random_cases import random_case

FILTERS = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0]}, "Square": {}, "LBP3D": {}, "Simoncelli": {}}


def volume(array, spacing=(1.0, 1.0, 1.0)):
    return Volume(array, spacing, (0.0, 0.0, 0.0), tuple(np.eye(3).flat))


def lesion(seed=0, shape=(12, 20, 24)):
    mask = np.zeros(shape, bool)
    mask[3:9, 5:14, 6:17] = True
    return np.random.default_rng(seed).normal(300, 60, shape), mask


def extractor(types=None, only=None, **setting):
    return Extractor(parse_parameters({"setting": setting, "imageType": types}), only)


def values(image, mask, types=None, **setting):
    found = extractor(types, **setting).extract(image if isinstance(image, Volume) else volume(image), mask)
    return dict(zip(found.columns, found.values, strict=True))


def test_only_the_features_asked_for_are_computed(monkeypatch):
    array, mask = lesion()
    everything = values(array, mask, FILTERS)
    wanted = ["original_shape_Sphericity", "wavelet-HLH_glcm_Contrast", "lbp-3D-k_firstorder_Mean"]
    for unneeded in ("sample.zones", "sample.neighbourhoods"):
        monkeypatch.setattr(f"robustrad.features.{unneeded}", None)

    found = extractor(FILTERS, only=wanted).extract(volume(array), mask)

    assert dict(zip(found.columns, found.values, strict=True)) == {name: everything[name] for name in wanted}
    assert list(found.levels) == ["wavelet-HLH"]


@pytest.mark.parametrize("setting", [{}, {"preCrop": True, "padDistance": 2}, {"resegmentRange": [250]}])
def test_masks_measured_together_get_the_values_of_separate_extractions(setting):
    array, mask = lesion()
    masks = [mask, ndimage.binary_erosion(mask), np.roll(mask, 4, axis=2), np.zeros_like(mask)]
    engine = extractor(FILTERS, **setting)

    *found, empty = engine.measure(engine.prepare(volume(array), mask, room=6.0), masks_in(engine, array, masks))

    for together, alone in zip(found, masks, strict=False):
        np.testing.assert_allclose(together.values, engine.extract(volume(array), alone).values, rtol=1e-9, atol=1e-12)
    assert np.isnan(empty.values).all()
    assert empty.notes == ("The mask is empty.",)


def masks_in(engine, array, masks):
    image = engine.prepare(volume(array), masks[0], room=6.0).image
    corner = np.array(image.origin[::-1], int)
    return [mask[tuple(map(slice, corner, corner + image.array.shape))] for mask in masks]


def test_room_for_other_masks_changes_no_value_of_the_lesion():
    image, mask = random_case(0)
    engine = extractor(FILTERS, resampledPixelSpacing=[1, 1, 1], padDistance=1)
    [roomy] = engine.measure(engine.prepare(image, mask, room=(0, 9, 9)))
    np.testing.assert_allclose(roomy.values, engine.extract(image, mask).values, rtol=1e-7)


@pytest.mark.parametrize(
    ("box", "setting", "message"),
    [
        (np.s_[4, 6, 7], {}, "single voxel"),
        (np.s_[4, 6, 7:12], {}, "line of voxels"),
        (np.s_[4, 6:9, 7:12], {"minimumROISize": 15}, "has 15 voxels"),
        (np.s_[4:6, 6:9, 7:12], {"resegmentRange": [5000]}, "resegmentRange leaves"),
        (np.s_[4:6, 6:9, 7:12], {"binWidth": 0.001}, "Raise binWidth"),
        (np.s_[4:6, 6:9, 7:12], {"resampledPixelSpacing": [0.001] * 3}, "larger resampledPixelSpacing"),
        (np.s_[4:6, 6:8, 6:8], {"resampledPixelSpacing": [20, 20, 20]}, "vanishes"),
    ],
)
def test_an_unusable_region_is_refused_with_its_cause(box, setting, message):
    array, mask = lesion()
    mask[:] = False
    mask[box] = True
    with pytest.raises(InputError, match=message):
        values(array, mask, **setting)


def test_a_thin_image_keeps_its_log_columns_and_says_why_they_are_empty():
    array, mask = lesion()
    found = extractor({"Original": {}, "LoG": {"sigma": [1]}}).extract(volume(array[3:6]), mask[3:6])
    assert [column.startswith("log-sigma-1-mm") for column in found.columns] == np.isnan(found.values).tolist()
    assert found.notes == ("No values, since the image is too thin for this width: log-sigma-1-mm-3D.",)


def test_a_flat_region_has_placeholders_and_is_flagged():
    _, mask = lesion()
    found = extractor().extract(volume(np.full(mask.shape, 7)), mask)
    assert found.values[found.columns.index("original_ngtdm_Coarseness")] == 1e6
    assert "placeholders" in found.notes[0]


def test_nan_is_refused_inside_the_region_and_harmless_outside():
    array, mask = lesion()
    array[0, 0, 0] = array.min()
    expected = values(array, mask, normalize=True, resampledPixelSpacing=[2, 2, 2])
    array[0, 0, 0] = np.nan
    assert values(array, mask, normalize=True, resampledPixelSpacing=[2, 2, 2]) == expected
    array[4, 6, 7] = np.inf
    with pytest.raises(InputError, match="NaN or infinite"):
        values(array, mask)


@pytest.mark.parametrize(("plane", "axis"), [("axial", 1), ("coronal", 0), ("sagittal", 2), ("acquisition", 0)])
def test_planes_can_be_named_on_a_coronal_stack(plane, axis):
    array, mask = lesion()
    image = replace(volume(array, (0.8, 0.8, 0.6)), direction=(1.0, 0, 0, 0, 0, 1, 0, -1, 0))
    found = {
        at: values(image, mask, force2D=True, force2Ddimension=at)["original_glcm_Contrast"] for at in (plane, 0, 1, 2)
    }
    assert [at for at in range(3) if found[at] == found[plane]] == [axis]


def test_a_fixed_first_bin_gives_every_patient_the_same_levels():
    _, mask = lesion()
    for value, level in [(-1200, 1), (0, 41), (260, 51)]:
        assert values(np.full(mask.shape, value), mask, binMinimum=-1000)["original_glcm_JointAverage"] == level


def test_foreground_z_scores_ignore_air_and_intensity_scale():
    array, mask = lesion()
    tissue = array.clip(200)

    def mean(image, air):
        found = values(np.pad(image, air), np.pad(mask, air), normalize=True, normalizeRegion="foreground")
        return found["original_firstorder_Mean"]

    expected = (tissue[mask].mean() - tissue.mean()) / tissue.std(ddof=1)
    assert [mean(tissue, 3), mean(tissue, 9), mean(7 * tissue, 3)] == pytest.approx([expected] * 3)


def test_denoising_is_a_three_voxel_gaussian():
    array, mask = lesion()
    taps = np.exp(-np.array([1, 0, 1]) / (2 * 0.5**2))
    kernel = np.einsum("i,j,k", taps, taps, taps) / taps.sum() ** 3
    expected = ndimage.convolve(array, kernel)[mask].var()
    for crop in (False, True):
        found = values(array, mask, denoiseSigma=0.5, preCrop=crop, padDistance=0)
        assert found["original_firstorder_Variance"] == pytest.approx(expected)


def test_bias_correction_evens_out_shading():
    body = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0) < 10
    shaded = volume(body * 500 * np.linspace(0.8, 1.2, 24), (2.0, 2.0, 2.0))
    before, after = (values(shaded, body, biasCorrection=on)["original_firstorder_Variance"] for on in (False, True))
    assert after < before / 10


def test_islands_that_touch_only_by_a_corner_are_removed():
    array, mask = lesion()
    speckled = mask.copy()
    speckled[9, 14, 17] = speckled[0, 0, :9] = True
    assert values(array, speckled, minimumIslandSize=10) == values(array, mask)


def test_floating_point_makes_features_independent_of_the_stored_type():
    array, mask = lesion()
    whole, setting = array.astype(np.int16), {"resampledPixelSpacing": [0.7, 0.7, 0.7]}
    as_float = values(whole.astype(np.float32), mask, floatingPoint=True, **setting)
    assert values(whole, mask, floatingPoint=True, **setting) == as_float != values(whole, mask, **setting)


def test_compiling_is_announced_once_and_only_when_it_happens():
    said = []
    kernels = [numba.njit(lambda: 1), numba.njit(lambda: 2)]
    for _ in range(2):
        with compiling.before_compiling(lambda: said.append("compiling")):
            assert [kernel() for kernel in kernels] == [1, 2]
    assert said == ["compiling"]

"""The IBSI's filters against its reference maps, and against their definitions worked out by SciPy."""

from functools import reduce
from itertools import product

import numpy as np
import pytest
import pywt
from scipy import ndimage, signal

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.filters.registry import FILTERS
from robustrad.settings.catalogue import ImageType
from robustrad.settings.parameters import parse_parameters
from robustrad.study.verify.ibsi_filters import FILTERED_FEATURES, RESPONSE_MAPS, check_response_map
from robustrad.volume import Volume, grow, within
from support.filtering import responses, setting_of

NOISE = np.random.default_rng(0).normal(size=(5, 17, 20))
BOX = (slice(0, 2), slice(7, 10), slice(15, 20))
MODES = {"mirror": "reflect", "nearest": "nearest", "periodic": "wrap", "zero": "constant"}
PADDING = {"mirror": "symmetric", "nearest": "edge", "periodic": "wrap", "zero": "constant"}
L5, E5, S3 = (np.array(taps) / np.linalg.norm(taps) for taps in ([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1], [0, -1, 2, -1, 0]))
LOCAL = {
    "Mean": {"meanSize": [3, 7]},
    "LoG": {"sigma": [1, 1.5]},
    "Laws": {"lawsDistance": [1, 3]},
    "Gabor": {"gaborSigma": 1, "gaborWavelength": [3, 4]},
    "Wavelet": {"wavelet": "db2", "level": 2},
    "PooledWavelet": {"wavelet": "db2", "level": [1, 2]},
}
EVERY = LOCAL | {"Simoncelli": {"level": [1, 2]}, "Riesz": {"rieszOf": ["LoG", "Simoncelli"], "sigma": 1}}


def ibsi(image_type, array=NOISE, box=None, **setting):
    return responses(image_type, array, box, convention="ibsi", **setting)


def close(found, expected, atol=1e-12):
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


def turned(kernel):
    """A cube in its 24 rotations."""
    faces = [np.rot90(kernel, n, (0, 1)) for n in range(4)] + [np.rot90(kernel, n, (0, 2)) for n in (1, 3)]
    return [np.rot90(face, n, (1, 2)) for face in faces for n in range(4)]


@pytest.mark.parametrize("test", RESPONSE_MAPS)
def test_responses_match_the_reference_maps(data, test):
    result = check_response_map(data / "ibsi", test)
    assert result.error < 0.01
    assert result.passed


def test_every_reference_map_is_tested(data):
    files = (data / "ibsi/filter_maps").glob("*.nii.gz")
    assert {file.name.split("-")[0].replace("_", ".") for file in files} == set(RESPONSE_MAPS)


def test_a_folder_without_the_phantoms_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no filter_phantoms/nifti/impulse/image/impulse\.nii\.gz"):
        check_response_map(tmp_path, "2.a")


@pytest.mark.parametrize("written", FILTERED_FEATURES.values(), ids=FILTERED_FEATURES)
def test_each_test_of_filtered_features_has_one_image(written):
    (image_type,) = written["imageType"]
    setting = setting_of(image_type, convention="ibsi", **(written["setting"] | written["imageType"][image_type]))
    assert len(list(FILTERS[ImageType[image_type]].names(setting, 3))) == 1


@pytest.mark.parametrize("boundary", MODES)
class TestDefinitions:
    def test_mean(self, boundary):
        found = ibsi("Mean", box=BOX, meanSize=13, boundary=boundary)["mean-13"]
        close(found, ndimage.uniform_filter(NOISE, 13, mode=MODES[boundary])[BOX])

    def test_log(self, boundary):
        found = ibsi("LoG", box=BOX, sigma=3.0, logCutoff=3, spacing=(2, 2, 2), boundary=boundary)
        close(found["log-sigma-3-0-mm-3D"], ndimage.gaussian_laplace(NOISE, 1.5, mode=MODES[boundary], truncate=3)[BOX])

    def test_laws(self, boundary):
        kernel, mode = reduce(np.multiply.outer, [S3, E5, L5]), MODES[boundary]
        pooled = np.max([ndimage.convolve(NOISE, each, mode=mode) for each in turned(kernel)], axis=0)
        setting = {"box": BOX, "lawsKernels": "L5E5S3", "boundary": boundary}
        upright = ibsi("Laws", lawsPooling="none", lawsEnergy=False, **setting)["laws-L5E5S3"]
        close(upright, ndimage.convolve(NOISE, kernel, mode=mode)[BOX])
        energy = ibsi("Laws", lawsDistance=6, **setting)["laws-L5E5S3-max-energy6"]
        close(energy, ndimage.uniform_filter(abs(pooled), 13, mode=mode)[BOX])

    def test_gabor_on_oblong_pixels(self, boundary):
        y, x = np.mgrid[-40:41, -40:41] * np.array([0.8, 1.1])[:, None, None]
        along, across = x * np.sqrt(3) / 2 + y / 2, y * np.sqrt(3) / 2 - x / 2
        kernel = np.exp(-(along**2 + 0.64 * across**2) / (2 * 3**2) + 2j * np.pi * along / 5)
        padded = np.pad(NOISE, [(0, 0), (40, 40), (40, 40)], PADDING[boundary])
        scales = {"gaborSigma": 3, "gaborWavelength": 5, "gaborGamma": 0.8, "gaborAngles": 30, "gaborPooling": "none"}
        found = ibsi("Gabor", box=BOX, spacing=(3, 0.8, 1.1), boundary=boundary, **scales)
        expected = abs(signal.fftconvolve(padded, kernel[None], "valid"))[BOX]
        close(found["gabor-sigma-3-lambda-5-gamma-0-8-theta-30"], expected, 1e-6)

    def test_wavelet_levels(self, boundary):
        def second_level(array):
            bank = pywt.Wavelet("db2")
            for axis, taps in enumerate([bank.dec_lo, bank.dec_lo, bank.dec_hi]):
                array = ndimage.convolve1d(array, [*bank.dec_lo, 0], axis, mode=MODES[boundary])
                array = ndimage.convolve1d(array, [*np.kron(taps, [1, 0]), 0], axis, mode=MODES[boundary])
            return array

        setting = {"box": BOX, "wavelet": "db2", "level": [2], "bands": "HLL", "boundary": boundary}
        close(ibsi("Wavelet", **setting)["wavelet2-HLL"], second_level(NOISE)[BOX])
        # The IBSI pools by turning the image, filtering it and turning it back.
        each = np.empty((24, NOISE.size))
        for row, places in zip(each, turned(np.arange(NOISE.size).reshape(NOISE.shape)), strict=True):
            row[places] = second_level(NOISE.ravel()[places])
        for pooling in "mean", "max":
            found = ibsi("PooledWavelet", pooling=pooling, **setting)["pooledwavelet2-LLH"]
            close(found, getattr(each, pooling)(axis=0).reshape(NOISE.shape)[BOX])


@pytest.mark.parametrize(
    ("kernels", "taps"), [("L5S3S3", (L5, S3, S3)), ("E5E3W5", (E5, [0, -1, 0, 1, 0], [-1, 2, 0, -2, 1]))]
)
def test_laws_pools_by_the_mean(kernels, taps):
    kernel = reduce(np.multiply.outer, [np.array(each) / np.linalg.norm(each) for each in taps[::-1]])
    found = ibsi("Laws", lawsKernels=kernels, lawsPooling="mean", lawsEnergy=False)[f"laws-{kernels}-mean"]
    close(found, ndimage.convolve(NOISE, np.mean(turned(kernel), axis=0)))


def test_laws_gives_exactly_nothing_on_a_ramp():
    ramp = np.indices((9, 9, 9)).sum(axis=0) * 37 - 1000
    assert not ibsi("Laws", ramp, (slice(2, 7),) * 3, lawsEnergy=False)["laws-L5E5E5-max"].any()


def test_log_is_isotropic_in_mm_on_thick_slices():
    spacing = (2, 0.5, 0.5)
    z, y, x = np.indices((41, 61, 61)) * np.array(spacing)[:, None, None, None]
    centre = (slice(20, 21), slice(30, 31), slice(30, 31))
    for along in x, y, z:
        (found,) = ibsi("LoG", along**2, centre, spacing=spacing, sigma=2, logCutoff=7).values()
        assert found.item() == pytest.approx(2 * 0.5**2, rel=1e-2)  # A curvature of 2 per mm², in pixels.


def test_riesz_of_a_wave_is_its_direction_times_the_isotropic_response():
    spacing, cycles = np.array([2, 1, 0.5]), np.array([1, 2, 3])
    phase = 2 * np.pi * np.tensordot(cycles, np.indices((16, 16, 16)), 1) / 16
    z, y, x = cycles / spacing / np.linalg.norm(cycles / spacing)
    setting = {"spacing": tuple(spacing), "sigma": 1, "boundary": "periodic"}
    (even,), (odd,) = (ibsi("LoG", wave(phase), **setting).values() for wave in (np.cos, np.sin))
    found = ibsi("Riesz", np.cos(phase), rieszOf="LoG", rieszOrders=[1, "yy", "zx"], **setting)
    expected = {"x": x * odd, "y": y * odd, "z": z * odd, "yy": -y * y * even, "xz": -np.sqrt(2) * x * z * even}
    assert list(found) == [f"riesz-{order}-log-sigma-1-mm" for order in expected]
    close(list(found.values()), list(expected.values()))


def test_the_second_riesz_derivatives_add_up_to_simoncelli():
    parts = ibsi("Riesz", box=BOX, rieszOrders=["xx", "yy", "zz"], level=2)
    close(-sum(parts.values()), ibsi("Simoncelli", box=BOX, level=2)["simoncelli-2"])


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_gabor_pools_its_angles_and_then_averages_the_planes(pooling):
    setting = {"gaborSigma": 1, "gaborAngles": [0, 45, 90, 135], "spacing": (2, 1, 1.5)}
    planes = [ibsi("Gabor", gaborPooling="none", force2Ddimension=axis, **setting).values() for axis in range(3)]
    expected = [getattr(np, pooling)(list(angles), axis=0) for angles in planes]
    close(*ibsi("Gabor", gaborPooling=pooling, **setting).values(), np.mean(expected, axis=0))
    close(*ibsi("Gabor", gaborPooling=pooling, gaborThreePlanes=False, **setting).values(), expected[0])


@pytest.mark.parametrize(("image_type", "across"), list(product(EVERY, range(3))))
def test_a_slice_is_filtered_as_a_2d_image_is(image_type, across):
    spacing = [1.5, 1.0, 0.8]
    stack = ibsi(image_type, spacing=tuple(spacing), force2D=True, force2Ddimension=across, **EVERY[image_type])
    del spacing[across]
    alone = ibsi(image_type, NOISE.take(3, across)[None], spacing=(1, *spacing), dimensions=2, **EVERY[image_type])
    assert list(alone) == list(stack)
    close([each.take(3, across) for each in stack.values()], [each[0] for each in alone.values()])


@pytest.mark.parametrize("image_type", EVERY)
def test_one_wanted_image_is_computed_alone_and_is_the_same(image_type):
    name, expected = ibsi(image_type, box=BOX, **EVERY[image_type]).popitem()
    found = ibsi(image_type, box=BOX, wanted=[name], **EVERY[image_type])
    assert list(found) == [name]
    np.testing.assert_array_equal(found[name], expected)


@pytest.mark.parametrize("image_type", [*LOCAL, "Simoncelli", "Gradient"])
def test_nothing_past_the_reach_is_read(image_type):
    image = np.random.default_rng(1).normal(size=(80, 80, 80))
    box, spacing, setting = (slice(38, 41), slice(37, 42), slice(38, 42)), (2, 1, 0.8), EVERY.get(image_type, {})
    setting = setting | {"convention": "ibsi" if image_type in LOCAL else "pyradiomics"}
    near = grow(box, FILTERS[ImageType[image_type]].reach(setting_of(image_type, **setting), spacing), image.shape)
    assert image[near].size < image.size
    whole = responses(image_type, image, box, spacing, **setting)
    close(list(responses(image_type, image[near], within(box, near), spacing, **setting).values()), [*whole.values()])


@pytest.mark.parametrize(
    ("image_type", "setting"),
    [("Mean", {"boundary": "periodic"}), ("Simoncelli", {"convention": "ibsi"}), ("Riesz", {})],
)
def test_some_filters_need_the_whole_image(image_type, setting):
    assert FILTERS[ImageType[image_type]].reach(setting_of(image_type, **setting), (1, 1, 1)) is None


@pytest.mark.parametrize("image_type", EVERY)
def test_a_box_gets_the_response_of_the_whole_image(image_type):
    whole = [each[BOX] for each in ibsi(image_type, **EVERY[image_type]).values()]
    close(list(ibsi(image_type, box=BOX, **EVERY[image_type]).values()), whole)


@pytest.mark.parametrize("across", [None, 0, 1])
@pytest.mark.parametrize("image_type", LOCAL)
def test_a_large_box_is_filtered_in_slabs_with_the_same_result(monkeypatch, image_type, across):
    setting = LOCAL[image_type] | {"force2D": across is not None, "force2Ddimension": across or 0}
    at_once = ibsi(image_type, **setting)
    monkeypatch.setattr("robustrad.features.filters.separable._SLAB_VOXELS", 1)
    monkeypatch.setattr("robustrad.features.filters.gabor._VOXELS_AT_ONCE", 1)
    for name, expected in at_once.items():
        close(ibsi(image_type, wanted=[name], **setting)[name], expected)


def test_in_a_plane_lh_and_hl_are_pooled_apart():
    bank, plane = pywt.Wavelet("db3"), NOISE[0]
    found = ibsi("PooledWavelet", NOISE[:1], dimensions=2, wavelet="db3")
    for band, (x, y) in {"LH": (bank.dec_lo, bank.dec_hi), "HL": (bank.dec_hi, bank.dec_lo)}.items():
        kernel = np.mean([np.rot90(np.outer([*y, 0], [*x, 0]), turns) for turns in range(4)], axis=0)
        close(found[f"pooledwavelet-{band}"][0], ndimage.convolve(plane, kernel))
    assert not np.allclose(found["pooledwavelet-LH"], found["pooledwavelet-HL"])


@pytest.mark.parametrize("image_type", EVERY)
def test_a_scan_of_one_slice_has_values(image_type):
    assert all(np.isfinite(each).all() for each in ibsi(image_type, NOISE[:1], **EVERY[image_type]).values())


@pytest.mark.parametrize(
    ("image_type", "setting"),
    [("LoG", {"sigma": 900}), ("Gabor", {"gaborSigma": 900}), ("Riesz", {"rieszOf": "LoG", "sigma": 900})],
)
def test_a_filter_that_would_fill_the_memory_gives_its_reason(image_type, setting):
    assert set(ibsi(image_type, **setting).values()) == {"the filter is too wide for voxels of this size"}


def test_an_image_that_would_fill_the_memory_gives_its_reason():
    found = ibsi("Riesz", np.broadcast_to(0.0, (800, 800, 800)), BOX)
    assert set(found.values()) == {"the image is too large to transform at this voxel size"}


def test_the_new_types_give_features_under_pyradiomics_s_convention():
    types = {"Mean": {}, "Laws": {"lawsKernels": ["L5E5E5", "E3W5R5"]}, "Gabor": {}, "Riesz": {"rieszOrders": "xy"}}
    extractor = Extractor(parse_parameters({"imageType": types, "featureClass": {"firstorder": ["Mean"]}}))
    mask = np.zeros(NOISE.shape, bool)
    mask[BOX] = True
    values = extractor.extract(Volume(NOISE, (1, 1, 1), (0, 0, 0), tuple(np.eye(3).flat)), mask).values
    assert [column.removesuffix("_firstorder_Mean") for column in extractor.columns] == [
        "mean-5",
        "laws-L5E5E5-max-energy7",
        "laws-E3W5R5-max-energy7",
        "gabor-sigma-5-lambda-4-gamma-1-mean",
        "riesz-xy-simoncelli-1",
    ]
    assert values[0] == pytest.approx(ndimage.uniform_filter(NOISE, 5)[BOX].mean())
    assert np.isfinite(values).all()


@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize("crop", [{"preCrop": True}, {"resampledPixelSpacing": [1, 1, 1]}])
def test_the_new_types_read_past_pyradiomics_s_crop_and_leave_its_values(crop, slices):
    array = np.random.default_rng(2).normal(300, 100, (21, 50, 50)).astype(np.int16)
    image, mask = Volume(array, (0.8, 0.8, 2.5), (0, 0, 0), tuple(np.eye(3).flat)), np.zeros(array.shape, bool)
    mask[9 : 9 + slices, 22:28, 21:27] = True

    def values(types, margin):
        written = {"setting": crop | {"padDistance": margin}, "imageType": types, "featureClass": {"firstorder": []}}
        return Extractor(parse_parameters(written)).extract(image, mask).values

    theirs = {"Original": {}, "Wavelet": {}, "Square": {}, "Simoncelli": {}}
    for ours in {"Mean": {"meanSize": 9}}, {"Laws": {}}, {"Gabor": {"gaborSigma": 2}}, {"Riesz": {}}:
        np.testing.assert_allclose(values(theirs | ours, 1), [*values(theirs, 1), *values(ours, 100)], rtol=1e-9)


def test_bands_choose_among_pyradiomics_s_wavelet_images():
    assert list(responses("Wavelet", NOISE, bands=["HHH", "LLL"], level=2)) == [
        "wavelet-HHH",
        "wavelet2-LLL",
        "wavelet2-HHH",
    ]


@pytest.mark.parametrize(
    ("image_type", "setting", "message"),
    [
        ("Mean", {"meanSize": 4}, "odd numbers"),
        ("Mean", {"meanSize": []}, "odd numbers"),
        ("Laws", {"lawsKernels": "L5E7E5"}, "L3, E3, S3, L5, E5, S5, W5 or R5"),
        ("Laws", {"lawsKernels": "L5E5"}, "takes 3 kernels"),
        ("Laws", {"lawsKernels": "L5E5E5", "force2D": True}, "takes 2 kernels"),
        ("Laws", {"lawsPooling": "mean"}, "0 everywhere"),
        ("Laws", {"lawsDistance": 51}, "from 0 to 50"),
        ("Laws", {"pooling": "max"}, "no effect on Laws, which takes lawsKernels, lawsPooling"),
        ("Gabor", {"sigma": 2}, "no effect on Gabor, which takes gaborSigma.*belongs to LoG or Riesz"),
        ("Gabor", {"gaborGamma": 0}, "from 0.1 to 10"),
        ("Gabor", {"gaborWavelength": []}, "from 0.01"),
        ("Gabor", {"gaborAngles": -45}, "from 0 to 360"),
        ("Gabor", {"gaborSigma": [*range(1, 21)], "gaborWavelength": [*range(1, 21)]}, "3,200 kernels"),
        ("Wavelet", {"pooling": "mean"}, "belongs to PooledWavelet"),
        ("Wavelet", {"bands": "LH"}, "works in 3D"),
        ("Wavelet", {"bands": "LXH"}, "an L or an H"),
        ("Wavelet", {"wavelet": "db38", "level": 5}, "spans"),
        ("Riesz", {"rieszOf": "LoG"}, "needs its widths"),
        ("Riesz", {"rieszOrders": [0, 2, 0]}, r"such as \[x, yy\]"),
        ("Riesz", {"rieszOrders": "z", "force2D": True}, "works in 2D"),
    ],
)
def test_bad_settings_are_refused(image_type, setting, message):
    with pytest.raises(InputError, match=message):
        Extractor(parse_parameters({"setting": {"convention": "ibsi"}, "imageType": {image_type: setting}}))

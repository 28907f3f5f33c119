import numpy as np
import pytest
import SimpleITK as sitk

from robustrad.features.filters.invariant import pooled_wavelet, simoncelli
from robustrad.features.filters.view import View
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import whole_box

NOISE = np.random.default_rng(0).normal(size=(14, 17, 20))


def responses(function, array, box=None, **setting):
    view = View(
        array, box or whole_box(array.shape), (1, 1, 1), (0, 1, 2), setting.get("force2Ddimension", 0), frozenset()
    )
    return dict(function(view, ImageSettings(**setting)))


@pytest.mark.parametrize(
    ("reference", "phantom", "name", "setting"),
    [
        ("5_a_2", "impulse", "pooledwavelet-LLH", {"wavelet": "db2", "boundary": "zero"}),
        ("6_a_2", "sphere", "pooledwavelet-LHH", {"wavelet": "coif1", "boundary": "periodic"}),
        ("7_a_1", "checkerboard", "pooledwavelet2-LLL", {"wavelet": "haar", "level": 2}),
        ("7_a_2", "checkerboard", "pooledwavelet2-HHH", {"wavelet": "haar", "level": 2}),
        *((f"8_a_{j}", "checkerboard", f"simoncelli-{j}", {"level": j, "boundary": "periodic"}) for j in (1, 2, 3)),
    ],
)
def test_responses_match_the_ibsi_consensus_maps(data, reference, phantom, name, setting):
    (path,) = (data / "ibsi/filter_phantoms/nifti" / phantom / "image").iterdir()
    image, expected = (
        sitk.GetArrayFromImage(sitk.ReadImage(file))
        for file in (path, data / f"ibsi/filter_maps/{reference}-ValidCRM.nii.gz")
    )
    function = simoncelli if "simoncelli" in name else pooled_wavelet
    assert np.abs(responses(function, image, **setting)[name] - expected).max() < 0.01 * np.ptp(expected)


@pytest.mark.parametrize("force2D", [False, True])
@pytest.mark.parametrize(
    ("function", "pooling"), [(simoncelli, "mean"), (pooled_wavelet, "mean"), (pooled_wavelet, "max")]
)
def test_responses_turn_with_the_image_by_right_angles(function, pooling, force2D):
    setting = {"level": (1, 2), "pooling": pooling, "force2D": force2D}
    upright = responses(function, NOISE, **setting)
    for plane in [(1, 2)] if force2D else [(1, 2), (0, 1)]:
        for name, turned in responses(function, np.rot90(NOISE, axes=plane), **setting).items():
            np.testing.assert_allclose(turned, np.rot90(upright[name], axes=plane), atol=1e-12)


@pytest.mark.parametrize(
    ("degrees", "mean", "maximum", "isotropic"),
    [(0, 0.083, 0.465, 0.629), (45, 0.214, 0.303, 0.619), (90, 0.083, 0.465, 0.629)],
)
def test_only_simoncelli_answers_a_wave_alike_at_every_angle(degrees, mean, maximum, isotropic):
    _, y, x = np.indices((32, 32, 32))
    wave = np.cos(2 * np.pi * (x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))) / 5)
    centre = (slice(8, 24),) * 3
    pooled = [
        responses(pooled_wavelet, wave, centre, pooling=how)["pooledwavelet-LLH"].std() for how in ("mean", "max")
    ]
    assert pooled == pytest.approx([mean, maximum], abs=6e-4)
    assert responses(simoncelli, wave, centre)["simoncelli-1"].std() == pytest.approx(isotropic, abs=6e-4)


@pytest.mark.parametrize("boundary", ["mirror", "periodic", "zero"])
def test_a_box_gets_the_pooled_response_of_the_whole_image(boundary):
    box = (slice(0, 3), slice(7, 10), slice(15, 20))
    whole = responses(pooled_wavelet, NOISE, boundary=boundary, level=(1, 2))
    for name, response in responses(pooled_wavelet, NOISE, box, boundary=boundary, level=(1, 2)).items():
        np.testing.assert_array_equal(response, whole[name][box])


@pytest.mark.parametrize("function", [simoncelli, pooled_wavelet])
def test_slice_by_slice_filtering_ignores_the_other_slices(function):
    alone = responses(function, NOISE[:, 5:6], force2D=True, force2Ddimension=1)
    for name, response in responses(function, NOISE, force2D=True, force2Ddimension=1).items():
        np.testing.assert_allclose(response[:, 5:6], alone[name], atol=1e-12)

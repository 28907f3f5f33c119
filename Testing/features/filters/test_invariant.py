import numpy as np
import pytest

from support.filtering import responses

NOISE = np.random.default_rng(0).normal(size=(14, 17, 20))


@pytest.mark.parametrize("force2D", [False, True])
@pytest.mark.parametrize(
    ("image_type", "pooling"), [("Simoncelli", "mean"), ("PooledWavelet", "mean"), ("PooledWavelet", "max")]
)
def test_responses_turn_with_the_image_by_right_angles(image_type, pooling, force2D):
    setting = {"level": (1, 2), "pooling": pooling, "force2D": force2D}
    upright = responses(image_type, NOISE, **setting)
    for plane in [(1, 2)] if force2D else [(1, 2), (0, 1)]:
        for name, turned in responses(image_type, np.rot90(NOISE, axes=plane), **setting).items():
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
        responses("PooledWavelet", wave, centre, pooling=how)["pooledwavelet-LLH"].std() for how in ("mean", "max")
    ]
    assert pooled == pytest.approx([mean, maximum], abs=6e-4)
    assert responses("Simoncelli", wave, centre)["simoncelli-1"].std() == pytest.approx(isotropic, abs=6e-4)


@pytest.mark.parametrize("boundary", ["mirror", "periodic", "zero"])
def test_a_box_gets_the_pooled_response_of_the_whole_image(boundary):
    box = (slice(0, 3), slice(7, 10), slice(15, 20))
    whole = responses("PooledWavelet", NOISE, boundary=boundary, level=(1, 2))
    for name, response in responses("PooledWavelet", NOISE, box, boundary=boundary, level=(1, 2)).items():
        np.testing.assert_array_equal(response, whole[name][box])


@pytest.mark.parametrize("image_type", ["Simoncelli", "PooledWavelet"])
def test_slice_by_slice_filtering_ignores_the_other_slices(image_type):
    alone = responses(image_type, NOISE[:, 5:6], force2D=True, force2Ddimension=1)
    for name, response in responses(image_type, NOISE, force2D=True, force2Ddimension=1).items():
        np.testing.assert_allclose(response[:, 5:6], alone[name], atol=1e-12)

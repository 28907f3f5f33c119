import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.robustness.rotation import Turntable, draw_rotation, rotated_features, rotated_lesion
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.robustness import RotationSettings
from robustrad.volume import Volume, bounding_box

PLAIN = Extractor(parse_parameters({}))
OBLIQUE = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()


def lesion(shape=(31, 64, 55), spacing=(1.0, 0.8, 1.7), radii=(3, 9, 5), direction=OBLIQUE):
    offsets = np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 2
    array = 900 * gaussian_filter(np.random.default_rng(0).normal(size=shape), 1)
    geometry = spacing, (10.0, -20.0, 30.0)[: len(shape)], tuple(direction.flat)
    return Volume(array, *geometry), np.linalg.norm(offsets / radii, axis=-1) < 1


def centre_of(image, mask):
    return image.position(np.argwhere(mask).mean(axis=0)[::-1])


@pytest.mark.parametrize("spacing", [None, [1.1, 0.9, 1.4]])
def test_a_turned_lesion_is_what_simpleitk_resamples(spacing):
    image, mask = lesion()
    rotation = Rotation.from_euler("ZX", [70, 40], degrees=True).as_matrix()
    extractor = Extractor(parse_parameters({"setting": {"resampledPixelSpacing": spacing}}))
    region = Turntable(extractor, image, mask).turned(rotation)
    transform = sitk.AffineTransform(rotation.ravel().tolist(), (0, 0, 0), centre_of(image, mask).tolist())
    expected, expected_mask = (
        sitk.GetArrayFromImage(sitk.Resample(volume.to_sitk(), region.image.to_sitk(), transform, method, fill))
        for volume, method, fill in (
            (image, sitk.sitkBSpline, np.nan),
            (image.with_array(mask), sitk.sitkLabelGaussian, 0),
        )
    )
    assert region.image.spacing == tuple(spacing or [0.8] * 3)
    assert np.isfinite(expected).mean() > 0.9
    assert np.nanmax(np.abs(region.image.array - expected)) < 1e-3
    assert np.array_equal(region.mask, expected_mask)
    margin = 5 if spacing else 10
    assert bounding_box(region.mask) == tuple(slice(margin, size - margin) for size in region.mask.shape)


def test_a_tilt_is_a_pitch_about_x_followed_by_a_yaw_about_z():
    rotation, facts = draw_rotation(40, RotationSettings(), np.random.default_rng(0))
    expected = Rotation.from_euler("ZX", [facts["yaw"], facts["pitch"]], degrees=True)
    np.testing.assert_allclose(rotation, expected.as_matrix(), atol=1e-14)
    assert facts["total_angle"] == pytest.approx(np.degrees(expected.magnitude()))


@pytest.mark.parametrize(("level", "total"), [(5, 10), (40, 54), (80, 104)])
def test_the_total_angle_of_a_tilt_is_larger_than_its_level(level, total):
    random = np.random.default_rng(0)
    totals = [draw_rotation(level, RotationSettings(), random)[1]["total_angle"] for _ in range(2000)]
    assert np.mean(totals) == pytest.approx(total, abs=1.5)


def test_an_exact_rotation_has_its_angle_and_any_axis():
    random = np.random.default_rng(0)
    turns = Rotation.from_matrix(
        [draw_rotation(30, RotationSettings(sampling="exact"), random)[0] for _ in range(1000)]
    )
    assert np.degrees(turns.magnitude()) == pytest.approx(30)
    np.testing.assert_allclose(np.cov(turns.as_rotvec(degrees=True).T / 30), np.eye(3) / 3, atol=0.04)


def test_the_features_at_each_angle_are_those_of_the_volume_that_is_shown():
    settings = RotationSettings(angles=(30,))
    for labels, features in rotated_features(PLAIN, *lesion(), settings, 3, "case"):
        region = rotated_lesion(PLAIN, *lesion(), int(labels["angle"]), settings, 3, "case")
        np.testing.assert_allclose(features.values, PLAIN.extract(region.image, region.mask).values, rtol=1e-9)
        assert centre_of(region.image, region.mask) == pytest.approx(centre_of(*lesion()), abs=0.1)


def test_an_angle_gets_the_same_draw_whichever_others_are_asked_for():
    alone, among, reseeded = (
        rotated_features(PLAIN, *lesion(), RotationSettings(angles=angles), seed)[-1].features.values
        for angles, seed in (((40.0,), 0), ((10, 40), 0), ((40,), 1))
    )
    assert np.array_equal(alone, among)
    assert not np.array_equal(alone, reseeded)


def test_intensities_are_normalised_by_the_whole_scan_before_it_is_turned():
    image, mask = lesion()
    extractor = Extractor(parse_parameters({"setting": {"normalize": True}}))
    raw, scaled = (rotated_lesion(one, image, mask, 30, RotationSettings()).image.array for one in (PLAIN, extractor))
    np.testing.assert_allclose(scaled, (raw - image.array.mean()) / image.array.std(ddof=1), atol=1e-9)


def test_the_border_adds_no_edge_at_any_angle():
    image, mask = lesion(shape=(5, 40, 40))
    array = np.full(mask.shape, 100.0)
    array[0, 0, 0] = -1000
    extractor = Extractor(parse_parameters({"imageType": {"Gradient": {}}}), ["gradient_firstorder_Maximum"])
    for labels, features in rotated_features(
        extractor, image.with_array(array), mask, RotationSettings(angles=(45, 80))
    ):
        assert features.values[0] < 1e-3
        assert labels["mirrored"] == pytest.approx(1 - 5 / (5 + 2 * 5 * 0.8 / 1.7), abs=1e-5)
        assert "near the image border" in features.notes[0]


def test_lesions_at_the_border_can_be_left_out():
    settings = RotationSettings(angles=(45,), border="exclude")
    near, clear = (rotated_features(PLAIN, *lesion(shape), settings) for shape in ((5, 40, 40), (31, 40, 40)))
    assert [np.isnan(copy.features.values).all() for copy in near + clear] == [False, True, False, False]
    assert clear[1].labels["mirrored"] == 0


def test_a_lesion_in_one_slice_keeps_its_volume():
    image, mask = lesion(radii=(0.5, 9, 7))
    copies = rotated_features(PLAIN, image, mask, RotationSettings(angles=(50,)))
    assert "too thin" in copies[1].features.notes[0]
    volume = copies[1].features.values[PLAIN.columns.index("original_shape_VoxelVolume")]
    assert volume == pytest.approx(mask.sum() * np.prod(image.spacing), rel=0.05)


def test_a_2d_image_turns_in_its_plane():
    image, mask = lesion((41, 51), (1.0, 1.0), (4, 9), np.eye(2))
    extractor = Extractor(parse_parameters({}), dimensions=2)
    upright, turned = (rotated_lesion(extractor, image, mask, a, RotationSettings(sampling="exact")) for a in (0, 90))
    assert any(np.allclose(turned.image.array, np.rot90(upright.image.array, quarter)) for quarter in (1, -1))
    assert np.array_equal(turned.mask, np.rot90(upright.mask))


def test_an_impossibly_fine_grid_is_refused_at_once():
    extractor = Extractor(parse_parameters({"setting": {"resampledPixelSpacing": [0.001] * 3}}))
    with pytest.raises(InputError, match="larger resampledPixelSpacing"):
        rotated_features(extractor, *lesion(), RotationSettings())

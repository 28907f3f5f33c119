"""Rings against distances worked out voxel by voxel in patient space."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.region import Region
from robustrad.features.rings import RingExtractor, Surroundings, derive_ring
from robustrad.robustness.perturbation import perturbed_contours, perturbed_features
from robustrad.robustness.rotation import Turntable, rotated_features
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.rings import Ring
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.volume import Volume, bounding_box

IBSI = {"convention": "ibsi", "resampledPixelSpacing": [1.5, 1.5, 1.5]}
FEW = {"firstorder": ["Mean", "Maximum"], "shape": ["VoxelVolume"]}


def centres(volume):
    """Every voxel's centre in patient space, as ITK places it."""
    field = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat64, volume.array.shape[::-1], volume.origin, volume.spacing, volume.direction
    )
    return sitk.GetArrayFromImage(field)


def brute_force(volume, lesion, start, stop):
    points, ring = centres(volume), np.zeros(lesion.shape, bool)
    outward = cKDTree(points[lesion]).query(points[~lesion])[0].round(9)
    inward = cKDTree(points[~lesion]).query(points[lesion])[0].round(9)
    ring[~lesion], ring[lesion] = (outward > start) & (outward <= stop), (inward > -stop) & (inward <= -start)
    return ring


def scene(seed=0, shape=(16, 36, 44), spacing=(0.8, 1.1, 2.0), radius=7.0):
    random = np.random.default_rng(seed)
    direction = tuple(Rotation.random(rng=random).as_matrix().ravel())
    image = Volume(random.normal(50, 40, shape), spacing, (-20.0, 7.0, 133.0), direction)
    points = centres(image)
    return image, np.linalg.norm(points - points.mean(axis=(0, 1, 2)), axis=-1) < radius


def extractor_of(ring, image, setting=None, **limits):
    parameters = parse_parameters(
        {"setting": setting, "featureClass": {"firstorder": ["Mean"]} if setting is IBSI else FEW}
    )
    return RingExtractor(Extractor(parameters), ring, Surroundings(image, **limits))


def named(features):
    return {name.split("_")[2]: value for name, value in zip(features.columns, features.values, strict=True)}


@pytest.mark.parametrize("seed", range(12))
def test_rings_match_brute_force_on_oblique_anisotropic_grids(seed):
    random = np.random.default_rng(seed)
    image, lesion = scene(seed, (12, 22, 26), tuple(random.uniform(0.5, 2.5, 3)), radius=6)
    lesion ^= random.random(lesion.shape) < 0.002 * (seed % 2)  # holes, and islands at the image's edge
    for start, stop in [(0, 5), (2.5, 6), (-3, 0), (-4, -1.5), (-2.6, 3)]:
        found, _ = derive_ring(Region(image, lesion), lesion, Ring(start, stop), Surroundings(image))
        np.testing.assert_array_equal(found, brute_force(image, lesion, start, stop))


def test_a_voxel_exactly_at_the_limit_belongs_to_the_nearer_ring_whatever_the_headers_precision():
    image = Volume(np.zeros((30, 30)), (float(np.float32(0.1)) * 10, 1.0), (0.0, 0.0), (1.0, 0.0, 0.0, 1.0))
    lesion = np.zeros((30, 30), bool)
    lesion[15, 15] = True
    near, far = (derive_ring(Region(image, lesion), lesion, Ring(a, a + 5), Surroundings(image))[0] for a in (0, 5))
    assert (near.sum(), far.sum(), (near & far).sum()) == (80, 236, 0)  # Gauss's circle problem: 81 and 317 points


@pytest.mark.parametrize(
    "setting", [None, IBSI, {"resampledPixelSpacing": [1.5, 1.5, 1.5]}, {"preCrop": True, "padDistance": 0}]
)
def test_the_ring_is_derived_on_the_grid_where_it_is_measured(setting):
    image, lesion = scene()
    extractor = extractor_of(Ring(0, 5), image, setting)
    region = Extractor(extractor.parameters).prepare(image, lesion, 8.0)
    expected = brute_force(region.image, region.mask, 0, 5)
    features = extractor.extract(image, lesion)
    assert named(features)["Mean"] == pytest.approx(region.image.array[expected].mean(), rel=1e-6)
    assert extractor.ring_mask(image, lesion).array.sum() == expected.sum()
    assert not features.notes


def test_a_ring_is_normalised_by_its_lesion():
    image, lesion = scene()
    image.array[lesion] += 200
    found = extractor_of(Ring(0, 3), image, {"normalize": True, "normalizeRegion": "mask"}).extract(image, lesion)
    ring, inside = image.array[brute_force(image, lesion, 0, 3)], image.array[lesion]
    assert named(found)["Mean"] == pytest.approx((ring.mean() - inside.mean()) / inside.std(ddof=1))


def test_the_edge_of_the_image_is_noted_and_is_no_contour():
    image, lesion = scene()
    for first, cuts in [(0, (False, False)), (4, (True, False)), (7, (True, True))]:
        part, mask = image.crop((slice(first, 16), slice(0, 36), slice(0, 44))), lesion[first:]
        for ring, cut in zip((Ring(0, 5), Ring(-2, 0)), cuts, strict=True):
            found, notes = derive_ring(Region(part, mask), mask, ring, Surroundings(part))
            np.testing.assert_array_equal(found, brute_force(part, mask, ring.start, ring.stop))
            assert any("edge of the image" in note for note in notes) == cut


@pytest.mark.parametrize(
    ("ring", "reason"),
    [
        (Ring(0, 0.5), "thinner than a voxel"),
        (Ring(-30, -20), "over 20 mm inside"),
        (Ring(60, 70), "the image ends"),
        (Ring(0, 5, (900, np.inf)), "keeps 900 to inf"),
    ],
)
def test_an_empty_ring_says_why(ring, reason):
    image, lesion = scene()
    with pytest.raises(InputError, match=reason):
        extractor_of(ring, image).ring_mask(image, lesion)
    features = extractor_of(ring, image).extract(image, lesion)
    assert np.isnan(features.values).all()
    assert reason in features.notes[0]


def test_each_perturbed_contour_has_a_ring_of_its_own():
    image, lesion = scene()
    extractor, settings = extractor_of(Ring(0, 4), image), PerturbationSettings(("erosion", "dilation", "translation"))
    contours = perturbed_contours(Extractor(extractor.parameters), image, lesion, settings, 3, "case")
    variants = perturbed_features(extractor, image, lesion, settings, 3, "case")
    assert len(variants) == len(contours) == 7
    for labels, features in variants:
        expected = image.array[brute_force(image, contours[labels["variant"]].array, 0, 4)].mean()
        assert named(features)["Mean"] == pytest.approx(expected)


def test_a_rotated_ring_is_whole_and_its_limits_turn_with_it():
    image, lesion = scene(shape=(30, 34, 38), spacing=(1.0, 1.0, 1.2))
    bone = np.zeros(lesion.shape, bool)
    bone[:, :, 24:] = True
    image.array[:] = 0
    image.array[:, :, 26:] = 1000
    settings = RotationSettings(angles=(40.0, 90.0), sampling="exact")
    extractor = extractor_of(Ring(0, 5), image)
    region = Turntable(extractor, image, lesion).turned(Rotation.from_rotvec([0.5, 0.2, 0.4]).as_matrix(), False)
    assert min(side.start for side in bounding_box(region.mask)) >= 5
    assert named(extractor.measure(region)[0])["VoxelVolume"] == brute_force(region.image, region.mask, 0, 5).sum()

    free = [named(features) for _, features in rotated_features(extractor, image, lesion, settings)]
    avoiding = extractor_of(Ring(0, 5), image, avoid=image.with_array(bone))
    limited = [named(features) for _, features in rotated_features(avoiding, image, lesion, settings)]
    assert all(copy["Maximum"] > 900 for copy in free)
    assert all(copy["Maximum"] < 60 for copy in limited)
    assert [copy["VoxelVolume"] for copy in limited] == pytest.approx([limited[0]["VoxelVolume"]] * 3, rel=0.05)


def test_a_rotated_ring_holds_no_mirrored_tissue():
    image, lesion = scene(shape=(30, 34, 38), spacing=(1.0, 1.0, 1.0))
    image, lesion = image.crop((slice(7, 30), slice(0, 34), slice(0, 38))), lesion[7:]
    extractor = extractor_of(Ring(0, 6), image)
    plain = named(extractor.extract(image, lesion))["VoxelVolume"]
    for _, features in rotated_features(extractor, image, lesion, RotationSettings(angles=(50.0,), sampling="exact")):
        assert named(features)["VoxelVolume"] == pytest.approx(plain, rel=0.04)
        assert any("edge of the image" in note for note in features.notes)

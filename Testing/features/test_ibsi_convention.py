"""The IBSI's convention against formulas worked out directly. The reference values are in study/test_ibsi.py."""

import re
from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist, pdist, squareform
from skimage.measure import marching_cubes, mesh_surface_area

import robustrad
from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.settings.catalogue import split_name
from robustrad.settings.glossary import describe
from robustrad.settings.ibsi import AGGREGATIONS
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume

SPACING = np.array([2.5, 0.9, 1.3])  # z, y, x
OBLIQUE = sitk.VersorTransform((1, 2, 3), 0.6).GetMatrix()
FILTERS = {"Original": {}, "LoG": {"sigma": [2.0], "binCount": 8}, "Laws": {"lawsDistance": 1}, "Simoncelli": {}}
seeds = st.integers(0, 10_000)


def lesion(seed=0, shape=(12, 24, 20)):
    rng = np.random.default_rng(seed)
    array = ndimage.gaussian_filter(rng.normal(0, 300, shape), 0.8) + 100
    field = ndimage.gaussian_filter(rng.normal(size=shape), 1.2)
    mask = np.zeros(shape, bool)
    inner = tuple(slice(rng.integers(0, 4), size - rng.integers(0, 4)) for size in shape)
    mask[inner] = field[inner] > np.median(field[inner])
    return array, mask


def volume(array):
    return Volume(
        array,
        tuple(SPACING[::-1][: array.ndim]),
        (5.0, -3.0, 40.0)[: array.ndim],
        OBLIQUE if array.ndim == 3 else (1, 0, 0, 1),
    )


def extractor(families=(), types=None, only=None, dimensions=3, **setting):
    params = {"setting": {"convention": "ibsi"} | setting, "featureClass": dict.fromkeys(families), "imageType": types}
    return Extractor(parse_parameters(params), only, dimensions)


def values(array, mask, *families, **setting):
    """By the feature's name with any aggregation, if one family is asked for."""
    found = extractor(families, dimensions=mask.ndim, **setting).extract(volume(array), mask)
    names = [
        re.sub(r"^original_[a-z]+_|_[A-Z0-9]{4}$", "", name) if len(families) == 1 else name for name in found.columns
    ]
    return dict(zip(names, found.values, strict=True))


@given(seeds, st.tuples(st.integers(8, 11), st.integers(8, 15), st.integers(8, 37)))
def test_moran_and_geary_equal_the_sums_over_all_pairs(seed, shape):
    array, drawn = lesion(seed, shape)
    mask = drawn & (array >= 40)
    points, x = np.argwhere(mask) * SPACING, array[mask]
    weights, z = squareform(1 / pdist(points)), x - x.mean()

    found = values(array, drawn, "spatial", resegmentRange=[40], minimumROIDimensions=1)

    assert found["MoransI"] == pytest.approx(len(x) * (z @ weights @ z) / weights.sum() / (z @ z), abs=1e-11)
    differences = (weights * np.subtract.outer(x, x) ** 2).sum()
    assert found["GearysC"] == pytest.approx((len(x) - 1) * differences / 2 / weights.sum() / (z @ z), rel=1e-10)
    shift = x @ points / x.sum() - np.argwhere(drawn).mean(axis=0) * SPACING
    assert found["CentreOfMassShift"] == pytest.approx(np.linalg.norm(shift))


@pytest.mark.parametrize("convention", ["ibsi", "pyradiomics"])
@pytest.mark.parametrize("seed", range(3))
def test_pet_measures_follow_the_region_above_a_share_of_the_maximum(convention, seed):
    array, drawn = lesion(seed)
    mask = drawn & (array >= 0.4 * array[drawn].max())
    near = cdist(np.argwhere(mask) * SPACING, np.argwhere(np.ones_like(mask)) * SPACING) ** 3 <= 750 / np.pi
    means, millilitres = near @ array.ravel() / near.sum(axis=1), mask.sum() * SPACING.prod() / 1000
    setting = {
        "convention": convention,
        "resegmentMode": "relative",
        "resegmentRange": [0.4],
        "preCrop": True,
        "padDistance": 1,
    }

    assert values(array, drawn, "pet", **setting) == pytest.approx(
        {
            "SUVmax": array[mask].max(),
            "SUVmean": array[mask].mean(),
            "SUVpeak": means.max(),
            "MetabolicVolume": millilitres,
            "TotalLesionGlycolysis": millilitres * array[mask].mean(),
        }
    )
    if convention == "ibsi":
        peaks = values(array, drawn, "local", **setting)
        assert peaks == pytest.approx({"LocalPeak": means[array[mask].argmax()], "GlobalPeak": means.max()})


@given(seeds)
def test_the_mesh_is_closed_even_where_voxels_touch_at_an_edge(seed):
    mask = np.random.default_rng(seed).random((5, 6, 7)) < 0.5
    points, faces, _, _ = marching_cubes(np.pad(mask, 1).astype(float), 0.5, spacing=tuple(SPACING))
    enclosed, area, hull = (
        abs(np.linalg.det(points[faces]).sum()) / 6,
        mesh_surface_area(points, faces),
        ConvexHull(points),
    )

    found = values(np.zeros(mask.shape), mask, "shape")

    assert (found["MeshVolume"], found["SurfaceArea"]) == pytest.approx((enclosed, area), rel=1e-5)
    assert found["ConvexHullVolumeDensity"] == pytest.approx(enclosed / hull.volume, rel=1e-5)
    assert found["ConvexHullAreaDensity"] == pytest.approx(area / hull.area, rel=1e-5)


@pytest.mark.parametrize(("interpolator", "order"), [("sitkLinear", 1), ("sitkBSpline", 3), ("sitkNearestNeighbor", 0)])
@pytest.mark.parametrize("size", [0.7, 1.7])
def test_the_grid_shares_its_centre_with_the_image(interpolator, order, size):
    array, mask = lesion(1)
    counts = np.ceil(array.shape * SPACING / size)
    axes = [
        (np.arange(new) - (new - 1) / 2) * size / step + (old - 1) / 2
        for new, old, step in zip(counts, array.shape, SPACING, strict=True)
    ]
    grid = np.meshgrid(*axes, indexing="ij")
    inside = ndimage.map_coordinates(mask.astype(float), grid, order=1, mode="nearest").round(6) >= 0.5
    expected = ndimage.map_coordinates(array, grid, order=order, mode="nearest")

    region = extractor(resampledPixelSpacing=[size] * 3, interpolator=interpolator).prepare(volume(array), mask)

    close = np.isclose(region.image.array[region.mask], expected[inside], atol=1e-4)
    assert close.all() if order else close.mean() > 0.9  # A point halfway between two voxels may take either.
    centre = volume(array).position(
        np.array([axis[index].mean() for axis, index in zip(axes, inside.nonzero(), strict=True)])[::-1]
    )
    assert region.image.position(np.argwhere(region.mask).mean(axis=0)[::-1]) == pytest.approx(centre)


def test_bins_start_at_the_ranges_lower_end_and_outliers_go_after_the_range():
    array, mask = lesion()
    ranged = array[mask & (array >= -300) & (array <= 180)]
    kept = ranged[abs(ranged - ranged.mean()) <= 1.5 * ranged.std()]

    found = values(array, mask, "histogram", resegmentRange=[-300, 180], resegmentOutliers=1.5, binWidth=7)

    assert found["Mean"] == pytest.approx(((kept + 300) // 7 + 1).mean())
    assert values(array, mask, "histogram", binWidth=7)["Mean"] == pytest.approx(
        ((array[mask] - array[mask].min()) // 7 + 1).mean()
    )
    assert values(array, mask, "shape", resegmentRange=[100]) == values(array, mask, "shape")


def test_the_intensity_volume_histogram_of_fractions_needs_no_bins():
    array, mask = lesion()
    falling = np.sort(array[mask])[::-1]
    found = values(array, mask, "ivh")
    assert (found["I10"], found["I90"]) == (falling[len(falling) // 10], falling[len(falling) * 9 // 10])
    assert found["V90"] == pytest.approx((falling >= falling[-1] + 0.9 * np.ptp(falling)).mean())


@pytest.mark.parametrize("across", [None, 0, 1, 2])
def test_zone_distances_are_measured_from_the_drawn_outline(across):
    array, _ = lesion()
    drawn = np.pad(np.ones((10, 20, 15), bool), [(0, 2), (2, 2), (5, 0)])
    levels, distances = np.where(drawn & (array >= 60), (array - 60) // 40 + 1, 0), []
    touching, faces = np.ones((3, 3, 3), bool), ndimage.generate_binary_structure(3, 1)
    for side in (0, 2) if across is not None else ():
        np.moveaxis(touching, across, 0)[side] = np.moveaxis(faces, across, 0)[side] = False
    depth = sum(ndimage.binary_erosion(drawn, faces, steps) if steps else drawn.astype(int) for steps in range(12))
    for level in np.unique(levels)[1:]:
        zones, count = ndimage.label(levels == level, touching)
        distances += list(ndimage.minimum(depth, zones, range(1, count + 1)))
    plane = {} if across is None else {"aggregation": "2.5D-merged", "force2Ddimension": across}

    found = list(values(array, drawn, "gldzm", resegmentRange=[60], binWidth=40, **plane).values())

    assert (found[1], found[14]) == pytest.approx((np.mean(np.square(distances)), len(distances) / (levels > 0).sum()))


def test_a_slice_without_pairs_in_a_direction_does_not_count_in_that_direction():
    array, mask = np.arange(18.0).reshape(3, 2, 3) ** 2 % 7, np.zeros((3, 2, 3), bool)
    mask[0], mask[1, 0], mask[2, 0, 0] = True, True, True
    contrasts = []
    for plane, (dy, dx) in product(range(3), [(0, 1), (1, 0), (1, 1), (1, -1)]):
        cells = {(y, x): array[plane, y, x] for y, x in np.argwhere(mask[plane])}
        gaps = [(level - cells[y + dy, x + dx]) ** 2 for (y, x), level in cells.items() if (y + dy, x + dx) in cells]
        contrasts += [np.mean(gaps)] if gaps else []

    found = values(array, mask, "glcm", binWidth=1, force2D=True)

    assert found["Contrast_2DAveraged"] == pytest.approx(np.mean(contrasts))


def test_runs_are_counted_in_all_directions_and_lone_voxels_have_no_grey_tone_difference():
    array, mask = np.zeros((3, 3, 8)), np.zeros((3, 3, 8), bool)
    mask[1, :2, :3] = True
    # Nine directions leave the slice, with six runs each. The others have 2, 3, 4 and 4.
    assert values(array, mask, "glrlm")["RunPercentage"] == pytest.approx((9 * 6 + 13) / 6 / 13)
    array[1, 0, 0], alone = 30, mask.copy()
    alone[1, 2, 7] = True
    assert values(array, alone, "ngtdm") == values(array, mask, "ngtdm")


def test_columns_name_their_aggregation_and_end_in_their_code():
    usual, every = extractor().columns, extractor(aggregation=list(AGGREGATIONS)).columns
    assert (len(usual), len(every), len(set(every))) == (169, 482, 482)
    assert {"original_glcm_JointMaximum_GYBY", "original_shape_MeshVolume_RNU0"} < set(usual) < set(every)
    assert {"original_glcm_JointMaximum_25DMerged_GYBY", "original_ngtdm_Strength_2D_1X9X"} < set(every)
    assert all(split_name(f"T1__{name}").is_known and describe(name).code == name[-4:] for name in every)
    assert len({describe(name).plain for name in every}) == len(every)
    assert not any(map(split_name, ["tumour_pet_done", "prior_local_recurrence", "original_glcm_Contrast_T2"]))


@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [1.5, 1.5, 1.5], "roundIntensities": True}])
def test_a_value_does_not_depend_on_what_else_is_computed(setting):
    array, _ = lesion(shape=(24, 60, 50))
    mask = np.pad(lesion(shape=(8, 14, 12))[1], [(8, 8), (23, 23), (19, 19)])
    whole = extractor(types=FILTERS, **setting)
    found = dict(zip(whole.columns, whole.extract(volume(array), mask).values, strict=True))
    # With room for everything, the filters see the whole image, as the IBSI has it.
    uncropped = whole.measure(whole.prepare(volume(array), mask, room=500))[0].values
    assert list(found.values()) == pytest.approx(list(uncropped), rel=1e-9, abs=1e-9)
    for column in (name for name in found if name.endswith(("Q4LE", "0F91", "N365"))):
        alone = extractor(types=FILTERS, only=[column], **setting).extract(volume(array), mask)
        assert alone.values[0] == pytest.approx(found[column], rel=1e-9)


@pytest.mark.parametrize("interpolator", ["sitkLinear", "sitkBSpline"])
def test_rounding_gives_a_flat_region_no_texture(interpolator):
    array, mask = lesion()
    setting = {"binCount": 16, "resampledPixelSpacing": [1, 1, 1], "interpolator": interpolator}
    found = extractor(types=FILTERS, **setting).extract(volume(np.full_like(array, 37.3)), mask)
    named = dict(zip(found.columns, found.values, strict=True))
    assert set(found.levels.values()) == {1}
    assert {value for name, value in named.items() if name.endswith(("ACUI", "KE2A"))} == {0}
    assert np.isnan(named["original_spatial_MoransI_N365"])
    assert named["original_firstorder_Mean_Q4LE"] == pytest.approx(37.3)


def test_a_normalised_scan_has_no_pet_measures():
    array, mask = lesion()
    found = extractor(["pet", "local"], normalize=True).extract(volume(array), mask)
    assert np.isnan(found.values).tolist() == ["_pet_" in name for name in found.columns]
    assert "a normalised scan has no SUV" in " ".join(found.notes)


def test_the_files_number_type_plays_no_part():
    array, mask = lesion()
    setting = {"resampledPixelSpacing": [1, 1, 1]}
    assert values(array.astype(np.int16), mask, **setting) == values(
        np.trunc(array).astype(np.float32), mask, **setting
    )


def test_a_picture_is_measured_as_one_slice():
    array, mask = (part[5] for part in lesion())
    found, stacked = values(array, mask), values(array[None], mask[None], force2D=True)
    assert "original_shape2D_Perimeter" in found
    textures = [name for name in found if "_2D" in name]
    assert len(textures) == 95
    assert [found[name] for name in textures] == [stacked[name] for name in textures]


def test_a_flat_region_has_no_skewness_whatever_the_rounding_of_its_mean():
    array, mask = lesion()
    level = next(level for level in np.arange(1, 99) / 7 if np.full(mask.sum(), level).mean() != level)
    assert values(np.full_like(array, level), mask, "firstorder")["Skewness"] == 0


def test_undefined_values_have_their_reason():
    mask = np.zeros((3, 6, 6), bool)
    mask[1, 1:5, 1:5] = True
    found = extractor().extract(volume(np.zeros(mask.shape)), mask)
    assert [name[-4:] for name, value in zip(found.columns, found.values, strict=True) if not np.isfinite(value)] == [
        *("6BDE", "KLMA", "N365", "NPT7", "7TET", "9S40")
    ]
    assert all(cause in " ".join(found.notes) for cause in ("is flat", "all equal", "sum is 0", "One grey level"))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"setting": {"aggregation": "3D-merged"}}, "set 'convention: ibsi'"),
        ({"setting": {"convention": "ibsi", "weightingNorm": "euclidean"}}, "'aggregation' merges"),
        ({"featureClass": {"gldzm": []}}, "belongs to 'convention: ibsi'"),
        ({"setting": {"convention": "ibsi"}, "featureClass": {"gldm": []}}, "ngldm"),
        ({"setting": {"convention": "ibsi"}, "featureClass": {"glcm": ["JointMaximun"]}}, "JointMaximum"),
        ({"imageType": {"Gradient": {}}, "featureClass": {"pet": []}}, "Add Original"),
        ({"sequences": {"T1": {"convention": "ibsi"}}}, "Set it once"),
        ({"setting": {"convention": "ibsi", "resampledPixelSpacing": [0.01] * 3}}, "the limit is"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(params, message):
    array, mask = lesion()
    with pytest.raises(InputError, match=message):
        robustrad.extract(volume(array).to_sitk(), volume(mask).to_sitk(), params)

import json
from dataclasses import replace
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import pywt
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from robustrad import InputError
from robustrad.features.patches.dictionary import Dictionary, fine_size, from_bytes, patch_name, to_bytes
from robustrad.features.patches.extractor import PatchExtractor
from robustrad.features.patches.learning import learn_patterns, middles, sample_patches
from robustrad.features.patches.scales import ScaledLesion
from robustrad.features.threads import using_threads
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings
from robustrad.volume import Volume

SETTINGS = PatchSettings(ratios=(0.5, 1), voxel_sizes=("pixel", "2"), patterns=(8,), levels=(8,)).filled()


def lesion(shape=(21, 70, 64), spacing=(0.8, 0.8, 2.5), seed=0):
    array = 500 + 300 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    offsets = np.indices(shape).T - np.array(shape) // 2
    mask = (np.linalg.norm(offsets * spacing[::-1], axis=-1) < 7).T
    return Volume(array, spacing, (5.0,) * len(shape), tuple(np.eye(len(shape)).flat)), mask


def extractor_for(image, mask, settings=SETTINGS):
    """The patterns are some of the lesion's own patches."""
    dictionary = Dictionary(settings, {}, 1.0)
    for (ratio, size), patches in sample_patches(image, mask, dictionary, 8, seed=0).patches.items():
        dictionary.patterns.update({patch_name(ratio, size, side, 8): middles(patches, side) for side in (3, 5)})
    return PatchExtractor(dictionary)


@pytest.mark.parametrize("ratio", [0.5, 1, 1.5])
def test_a_scale_is_the_weighted_wavelet_bands_interpolated_by_cubic_splines(ratio):
    image, mask = lesion((9, 30, 28))
    bands, outer = pywt.dwtn(image.array, "sym8", "symmetric"), 4 / (3 * ratio + 1)
    weighted = {name: band * outer * (1 if name in ("aaa", "ddd") else ratio) for name, band in bands.items()}
    filtered = image.with_array(pywt.idwtn(weighted, "sym8", "symmetric")[:9] / outer)

    ((_, scale),) = ScaledLesion(image, mask, SETTINGS, 1.0).scales("1.37", [ratio])
    grid = scale.mask.to_sitk()
    expected = sitk.GetArrayFromImage(sitk.Resample(filtered.to_sitk(), grid, sitk.Transform(), sitk.sitkBSpline))
    nearest = sitk.Resample(image.with_array(mask).to_sitk(), grid, sitk.Transform(), sitk.sitkNearestNeighbor)
    assert scale.mask.spacing == (1.37,) * 3
    np.testing.assert_array_equal(scale.mask.array, sitk.GetArrayFromImage(nearest))
    np.testing.assert_allclose(scale.inside, expected[scale.mask.array], rtol=1e-7)


@pytest.mark.parametrize("window", [(), (450, 550)])
def test_each_voxel_is_labelled_with_the_pattern_nearest_to_its_normalised_mirrored_patch(window):
    image, mask = lesion((8, 20, 20), spacing=(2.0, 2.0, 2.0))
    assert mask[-1].any()
    extractor = extractor_for(image, mask, replace(SETTINGS, window=window))
    inside = image.array[mask]
    normalised = 4 + ((image.array - 500) * 6 / 100 if window else (image.array - inside.mean()) / inside.std())
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(normalised.clip(1, 7), 2, "symmetric"), (5, 5, 5))
    name = "patch-R1-S2-P5-K8"
    distances = cdist(patches[mask].reshape(-1, 125), extractor.dictionary.patterns[name].reshape(8, -1))

    labels = dict(extractor.label_images(image, mask))[name]
    np.testing.assert_array_equal(labels.array[labels.array > 0], distances.argmin(axis=1) + 1)
    np.testing.assert_allclose(labels.origin, image.position(np.argwhere(mask).min(axis=0)[::-1]))


def test_threads_change_no_bit():
    image, mask = lesion()
    extractor = extractor_for(image, mask, replace(SETTINGS, voxel_sizes=("0.4",)))
    alone = extractor.extract(image, mask).values
    with using_threads(2):
        np.testing.assert_array_equal(extractor.extract(image, mask).values, alone)


def test_a_dictionary_with_a_pattern_that_is_no_number_is_refused():
    content = to_bytes({"": Dictionary(SETTINGS, {}, 1.0, {"patch-R1-S2-P3-K8": np.full((8, 3, 3, 3), np.nan)})})
    with pytest.raises(InputError, match="some patterns are not numbers"):
        from_bytes(content)


def test_the_features_do_not_depend_on_how_the_file_orders_its_axes_or_scales_its_intensities():
    image, mask = lesion()
    extractor = extractor_for(image, mask)
    scan, contour = (
        Volume.from_sitk(sitk.DICOMOrient(image.with_array(array).to_sitk(), "AIL"))
        for array in (3 * image.array, mask)
    )
    expected = extractor.extract(image, mask).values
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(extractor.extract(scan, contour.array > 0).values, expected, rtol=1e-9)


def test_a_moved_mask_and_a_few_columns_get_the_values_of_a_whole_extraction():
    image, mask = lesion((21, 90, 90))
    extractor = extractor_for(image, mask)
    region = extractor.prepare(image, mask, room=5)
    moved, empty = extractor.measure(region, [np.roll(region.mask, 5, axis=2), np.zeros_like(region.mask)])
    expected = extractor.extract(image, np.roll(mask, 5, axis=2))
    np.testing.assert_array_equal(moved.values, expected.values)
    assert np.isnan(empty.values).all()
    few = PatchExtractor(extractor.dictionary, only=extractor.columns[::100])
    np.testing.assert_array_equal(few.extract(image, np.roll(mask, 5, axis=2)).values, expected.values[::100])


def test_a_single_slice_has_square_patches_whether_it_is_stored_in_2d_or_3d():
    image, mask = lesion((40, 44), spacing=(0.8, 0.8))
    extractor = extractor_for(image, mask)
    assert extractor.dictionary.patterns["patch-R1-S2-P5-K8"].shape == (8, 5, 5)
    stacked = Volume(image.array[None], (0.8, 0.8, 5.0), (0.0,) * 3, tuple(np.eye(3).flat))
    np.testing.assert_allclose(extractor.extract(stacked, mask[None]).values, extractor.extract(image, mask).values)
    with pytest.raises(InputError, match="learnt from single slices"):
        extractor.extract(*lesion())


def test_flat_and_tiny_lesions_are_noted():
    image, mask = lesion()
    extractor = extractor_for(image, mask)
    flat = extractor.extract(image.with_array(np.full(mask.shape, 123, np.int16)), mask)
    assert {value for name, value in zip(flat.columns, flat.values, strict=True) if "Coarseness" in name} == {1e6}
    assert "one intensity" in flat.notes[0]

    image, pair = replace(image, spacing=(0.8, 0.8, 0.8)), np.zeros_like(mask)
    pair[10, 30, 30:32] = True
    tiny = extractor.extract(image, pair)
    assert {name.split("-")[2] for name, value in zip(tiny.columns, tiny.values, strict=True) if np.isnan(value)} == {
        "S2"
    }
    assert "voxel size 2." in tiny.notes[0]


def test_outliers_can_be_dropped_from_the_lesion():
    image, mask = lesion((15, 20, 20), spacing=(2.0, 2.0, 2.0))
    image.array[7, 10, 10] = 5000
    labels = dict(extractor_for(image, mask, replace(SETTINGS, drop_outliers=True)).label_images(image, mask))
    assert np.count_nonzero(labels["patch-R1-S2-P3-K8"].array) == mask.sum() - 1


def test_the_staged_k_means_is_nearly_as_good_as_three_whole_runs():
    image, mask = lesion((30, 30, 30), spacing=(0.5, 0.5, 0.5))
    patches = middles(sample_patches(image, mask, Dictionary(SETTINGS, {}, 1.0), 5000, 0).patches[1, "pixel"], 3)
    rows, patterns = patches.reshape(5000, -1), learn_patterns([patches], 32, np.random.default_rng(0)).reshape(32, -1)
    whole = KMeans(32, n_init=3, max_iter=100, random_state=0).fit(rows).inertia_
    assert cdist(rows, patterns, "sqeuclidean").min(axis=1).sum() < 1.03 * whole
    assert (np.diff(patterns.mean(axis=1)) >= 0).all()


def test_with_few_distinct_patches_they_are_the_dictionary():
    distinct = np.array(list(product((1, 2), repeat=2)), np.float32).reshape(4, 1, 2)
    patterns = learn_patterns([np.repeat(distinct, [900, 1, 1, 1], axis=0)], 8, np.random.default_rng(0))
    assert sorted(patterns.tolist()) == distinct.tolist()


@pytest.mark.parametrize(("spacing", "size"), [((0.7, 0.7, 2), 1), ((5.5, 5.5, 3.3), 5), ((0.1, 0.1), 0.1)])
def test_the_fine_size_suits_the_voxels(spacing, size):
    assert fine_size([spacing, spacing, (50, 50, 50)]) == size


@pytest.mark.parametrize("grid", ["full", "full-breast"])
def test_the_papers_grids_have_5616_features(grid):
    columns = PatchExtractor(Dictionary(PatchSettings(grid).filled(), {}, 1.0)).columns
    assert len(set(columns)) == 2 * 5616
    assert sum(name.startswith("patch-") for name in columns) == 5616


def sizes_of(settings):
    columns = PatchExtractor(Dictionary(settings.filled(), {}, 1.0)).columns
    by_kind = ([name.split("-")[2] for name in columns if name.startswith(kind)] for kind in ("patch", "quantized"))
    return [" ".join(dict.fromkeys(sizes)) for sizes in by_kind]


def test_the_breast_grid_has_the_voxel_sizes_of_the_papers_table_2():
    assert sizes_of(PatchSettings("full-breast")) == ["Spixel S1 S1.3 S1.5 S1.7 S2", "Spixel S1 S2 S3 S4 S5"]
    assert sizes_of(PatchSettings("full-breast", voxel_sizes=("3",))) == ["S3", "S3"]


def test_a_stored_breast_dictionary_keeps_its_voxel_sizes_and_its_bytes():
    content = (Path(__file__).parents[2] / "fixtures/dictionary-1-breast.npz").read_bytes()
    stored = from_bytes(content)
    assert sizes_of(stored[""].settings) == 2 * ["Spixel S1 S1.3 S1.5 S1.7 S2"]
    about = [json.loads(np.load(BytesIO(each))["about"].item()) for each in (content, to_bytes(stored))]
    assert about[0]["settings"] == about[1]["settings"]


def test_conventional_features_are_measured_at_their_own_voxel_sizes():
    def measured(**sizes):
        settings = PatchSettings(ratios=(1,), patch_sizes=(3,), levels=(8,), **sizes).filled()
        saved = to_bytes({"": Dictionary(settings, {}, 1.0)})
        found = PatchExtractor.from_bytes(saved).extract(*lesion())
        return {name: value for name, value in zip(found.columns, found.values, strict=True) if "quantized" in name}

    assert measured(voxel_sizes=("1",), conventional_voxel_sizes=("2",)) == pytest.approx(measured(voxel_sizes=("2",)))


@pytest.mark.parametrize(
    "written", [{"voxel_sizes": ["big"]}, {"patch_sizes": [4]}, {"patterns": [1000]}, {"window": [5]}, {"ratios": [0]}]
)
def test_impossible_settings_are_refused(written):
    with pytest.raises(InputError):
        parse(PatchSettings, written)


def test_a_damaged_dictionary_is_refused():
    content = to_bytes({"": extractor_for(*lesion()).dictionary})
    for damaged in (b"", b"text", content[:-50], content[:3000] + b"xxxx" + content[3004:]):
        with pytest.raises(InputError, match="not a whole patch dictionary"):
            from_bytes(damaged)

"""Each fast kernel against a library that does the same the plain way."""

import numpy as np
import pytest
import pywt
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from robustrad.features.extractor import Extractor
from robustrad.features.families import shape
from robustrad.features.families.glcm import glcm_features
from robustrad.features.outline import Outline
from robustrad.features.region import Region
from robustrad.features.texture.lattice import Lattice
from robustrad.features.texture.zones import zones
from robustrad.settings.catalogue import FAMILIES
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume
from support.random_cases import random_case

seeds = st.integers(0, 10**6)


def filtered(image, mask, image_types):
    """Each response, with the box of the image that it covers."""
    extractor = Extractor(parse_parameters({"imageType": image_types}), dimensions=mask.ndim)
    for name, part in extractor.filtered(Region(image, mask)):
        corner = np.linalg.solve(image.axes, np.subtract(part.origin, image.origin)).round().astype(int)[::-1]
        yield name, part.array, tuple(map(slice, corner, corner + part.array.shape))


@given(seeds, st.sampled_from([(1, 1, 1), (0.5, 2, 1.25)]))
def test_resampling_gives_itks_voxels_even_on_rounding_ties(seed, spacing):
    image, mask = random_case(seed)
    parameters = parse_parameters({"setting": {"resampledPixelSpacing": spacing}})
    region = Extractor(parameters, dimensions=mask.ndim).prepare(image, mask)
    grid, still = region.image.to_sitk(), sitk.Transform(mask.ndim, sitk.sitkIdentity)

    def by_itk(volume, method):
        return sitk.GetArrayFromImage(sitk.Resample(volume.to_sitk(), grid, still, method))

    np.testing.assert_array_equal(region.mask, by_itk(image.with_array(mask), sitk.sitkNearestNeighbor))
    np.testing.assert_allclose(region.image.array, by_itk(image, sitk.sitkBSpline), rtol=2e-7, atol=1e-9)


def test_two_slices_are_resampled_with_mirrored_edges_where_itk_reads_outside_the_image():
    array = np.random.default_rng(0).normal(size=(2, 6, 7))
    image = Volume(array, (1.0, 1.0, 2.5), (0.0, 0.0, 0.0), tuple(np.eye(3).flat))
    parameters = parse_parameters({"setting": {"resampledPixelSpacing": [1, 1, 1]}})
    z, y, x = np.indices((5, 6, 7))
    expected = ndimage.map_coordinates(array, [(z + 0.5) / 2.5 - 0.5, y, x], mode="mirror")
    np.testing.assert_allclose(Extractor(parameters).prepare(image, np.ones((2, 6, 7), bool)).image.array, expected)


@given(seeds, st.sampled_from([0.7, 2.0]))
def test_the_laplacian_equals_itks(seed, sigma):
    image, mask = random_case(seed)
    expected = sitk.GetArrayFromImage(sitk.LaplacianRecursiveGaussian(image.to_sitk(), sigma, True))
    [(_, found, box)] = filtered(image, mask, {"LoG": {"sigma": [sigma]}})
    np.testing.assert_allclose(found, expected[box], atol=1e-4)


@given(seeds, st.sampled_from(["coif1", "haar", "sym8"]))
def test_wavelet_bands_equal_pywavelets(seed, wavelet):
    image, mask = random_case(seed)
    even = np.pad(image.array, [(0, size % 2) for size in mask.shape], "wrap")
    [expected] = pywt.swtn(even, wavelet, 1, axes=range(mask.ndim)[::-1])
    bands = list(filtered(image, mask, {"Wavelet": {"wavelet": wavelet}}))
    assert len(bands) == 2**mask.ndim
    for name, found, box in bands:
        key = name.removeprefix("wavelet-").replace("L", "a").replace("H", "d")
        np.testing.assert_allclose(found, expected[key][box], atol=1e-3 if found.dtype == np.float32 else 1e-10)


@given(seeds, st.integers(1, 9), st.sampled_from([None, 0, 1, 2]))
def test_zones_are_the_connected_components_of_each_label(seed, count, across):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, count + 1, rng.integers(2, 20, 3))
    labels.flat[0] = 1
    touching = np.ones((3, 3, 3), bool)
    if across is not None:
        touching &= np.indices((3, 3, 3))[across] == 1
    expected = [
        (label, size)
        for label in range(1, count + 1)
        for size in np.bincount(ndimage.label(labels == label, touching)[0].ravel())[1:]
    ]
    lattice = Lattice(labels > 0)
    found = zones(lattice.spread(labels[labels > 0]), lattice, across)[:2]
    assert sorted(zip(*found, strict=True)) == sorted(expected)


@given(seeds, st.integers(2, 150), st.sampled_from([0.02, 0.2, 1.0]), st.booleans())
def test_mcc_is_the_second_singular_value(seed, count, density, symmetric):
    rng = np.random.default_rng(seed)
    pairs = (rng.integers(1, 50, (count, count)) * (rng.random((count, count)) < density)).astype(np.int32)
    pairs[np.arange(count), rng.permutation(count)] += 1
    matrix = pairs + symmetric * pairs.T
    expected = np.linalg.svd(matrix / np.sqrt(np.outer(matrix.sum(axis=1), matrix.sum(axis=0))), compute_uv=False)[1]
    found = glcm_features(pairs[None], np.arange(1.0, count + 1), symmetric, True)
    assert found[FAMILIES["glcm"].names.index("MCC")] == pytest.approx(expected, abs=1e-6)


@given(seeds)
def test_diameters_from_hulls_equal_those_from_all_vertices(seed):
    rng = np.random.default_rng(seed)
    mask, spacing = rng.random(rng.integers(2, 9, 3)) < rng.uniform(0.1, 0.9), rng.uniform(0.5, 3, 3)
    mask.flat[[0, -1]] = True
    vertices = marching_cubes(np.pad(mask, 1).astype(float), 0.5, method="lorensen")[0].astype(float)
    distances = pdist(vertices * spacing)

    names = FAMILIES["shape"].names
    found = dict(zip(names, shape.compute(Outline(mask, tuple(spacing)), frozenset(names)), strict=False))

    assert found["Maximum3DDiameter"] == pytest.approx(distances.max())
    for axis, plane in enumerate(["Slice", "Column", "Row"]):
        assert found[f"Maximum2DDiameter{plane}"] == pytest.approx(distances[pdist(vertices[:, [axis]]) == 0].max())

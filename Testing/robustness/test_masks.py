from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.segmentation import slic as reference_slic

from robustrad.robustness.masks import resize, translate
from robustrad.robustness.superpixels import Superpixels, slic

CROSS = ndimage.generate_binary_structure(2, 1)
seeds, percents = st.integers(0, 10**6), st.integers(1, 99)


def blobs(seed):
    """Slices from empty to nearly full, with islands, holes and pieces on the border."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, 23, 31)), (0, 2, 2))
    return np.array(
        [plane > np.quantile(plane, q) for plane, q in zip(field, (1, 0.999, 0.97, 0.8, 0.5, 0.1), strict=True)]
    )


@given(seeds, percents, st.sampled_from((-1, 1)))
def test_every_slice_gets_exactly_its_target_area(seed, percent, sign):
    mask = blobs(seed)
    wanted = [int(int(area) * Fraction(100 + sign * percent, 100) + Fraction(1, 2)) for area in mask.sum(axis=(1, 2))]
    changed = resize(mask, sign * percent / 100, np.random.default_rng(seed))
    assert changed.sum(axis=(1, 2)).tolist() == [0, *np.clip(wanted[1:], 1, 23 * 31)]


@given(seeds, percents)
def test_eroded_lies_within_original_within_dilated(seed, percent):
    mask = blobs(seed)
    eroded, dilated = (resize(mask, sign * percent / 100, np.random.default_rng(seed)) for sign in (-1, 1))
    assert (eroded <= mask).all()
    assert (mask <= dilated).all()


@given(seeds, percents, st.sampled_from((-1, 1)))
def test_a_resized_slice_lies_between_two_whole_steps_of_the_cross(seed, percent, sign):
    mask = blobs(seed)[2:5]
    step = ndimage.binary_dilation if sign > 0 else ndimage.binary_erosion
    for whole, changed in zip(mask, resize(mask, sign * percent / 100, np.random.default_rng(seed)), strict=True):
        while not whole.all() and sign * step(whole, CROSS).sum() <= sign * changed.sum():
            whole = step(whole, CROSS)
        assert ((changed ^ whole) <= (step(whole, CROSS) ^ whole)).all()


def test_a_lesion_across_a_narrow_image_still_reaches_its_area():
    assert (
        resize(np.pad(np.ones((1, 3, 60), bool), ((0, 0), (0, 0), (0, 40))), 0.3, np.random.default_rng(0)).sum() == 234
    )


def test_half_a_pixel_rounds_up_although_the_share_is_not_exact_in_binary():
    assert resize(np.pad(np.ones((1, 5, 10), bool), 4), 0.15, np.random.default_rng(0)).sum() == 58


def test_each_pixel_of_the_last_ring_is_equally_likely_to_flip():
    mask = np.pad(np.ones((2000, 4, 4), bool), ((0, 0), (2, 2), (2, 2)))
    share = resize(mask, 0.25, np.random.default_rng(0)).mean(axis=0)
    assert share[ndimage.binary_dilation(mask[0], CROSS) & ~mask[0]] == pytest.approx(4 / 16, abs=0.035)


def test_translation_moves_by_a_share_of_the_extent_and_never_wraps():
    mask = np.zeros((1, 3, 12), bool)
    mask[0, 1, 1:11] = True
    assert np.flatnonzero(translate(mask, 2, 0.3)[0, 1]).tolist() == list(range(4, 12))
    assert np.flatnonzero(translate(mask, 2, -0.3)[0, 1]).tolist() == list(range(8))
    assert np.array_equal(translate(mask, 1, 0.3), np.roll(mask, 1, axis=1))
    assert not translate(mask, 2, 2).any()


@pytest.mark.parametrize(("shape", "pixels"), [((61, 70), 25), ((40, 33), 6.25), ((90, 101), 400), ((7, 60), 100)])
def test_superpixels_are_those_of_scikit_image(shape, pixels):
    image = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=shape), 3)
    image = (image - image.min()) / np.ptp(image)
    segments = round(image.size / pixels)
    expected = reference_slic(image, segments, compactness=0.05, sigma=1, channel_axis=None, start_label=0)
    assert np.array_equal(slic(image, 1.0, pixels), expected)


def test_a_superpixel_is_kept_always_never_or_as_often_as_it_overlaps():
    rows, columns = np.ogrid[:40, :40]
    mask = np.hypot(rows - 19, columns - 21)[None] < 13
    labels = slic(np.zeros((40, 40)), 1.0, 25.0)
    pieces, random = Superpixels(np.zeros(mask.shape), mask, (1.0, 1.0), 25.0), np.random.default_rng(0)
    kept = np.mean([pieces.redraw(random)[0] for _ in range(1500)], axis=0)
    overlap = ndimage.mean(mask[0], labels, np.arange(labels.max() + 1))[labels]
    doubtful = (overlap > 0.2) & (overlap < 0.9)
    assert doubtful.any()
    assert kept[doubtful] == pytest.approx(overlap[doubtful], abs=0.05)
    assert np.array_equal(kept[~doubtful], overlap[~doubtful] >= 0.9)


def test_a_slice_far_smaller_than_a_superpixel_does_not_vanish_and_an_empty_one_stays_empty():
    mask = np.zeros((2, 50, 50), bool)
    mask[1, 20:22, 20:22] = True
    redrawn = Superpixels(np.zeros(mask.shape), mask, (1.0, 1.0), 400.0).redraw(np.random.default_rng(0))
    assert redrawn.any(axis=(1, 2)).tolist() == [False, True]


def test_the_realised_superpixel_area_is_reported():
    mask = np.pad(np.ones((1, 14, 14), bool), ((0, 0), (13, 13), (13, 13)))
    assert Superpixels(np.zeros(mask.shape), mask, (2.0, 2.0), 25.0).mean_area == pytest.approx(16, abs=0.5)

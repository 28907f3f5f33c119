from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robustrad.features.extractor import Extractor
from robustrad.robustness.perturbation import perturbed_contours, perturbed_features
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.robustness import PerturbationSettings
from robustrad.volume import Volume
from support.random_cases import random_case

FILTERS = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0]}, "Square": {}, "Simoncelli": {}, "PooledWavelet": {}}
EVERYTHING = PerturbationSettings(
    ("erosion", "dilation", "contour", "translation", "noise", "shift"), augmentation_draws=1
)
PLAIN = Extractor(parse_parameters({}))


def ball(shape=(9, 90, 100), spacing=(0.9, 0.9, 2.5), radius=9, noise=40):
    offsets = np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 2
    mask = np.linalg.norm(offsets * spacing[::-1], axis=-1) < radius
    array = 200 * mask + np.random.default_rng(0).normal(0, noise, shape)
    return Volume(array, spacing, (3.0, -4.0, 5.0), tuple(np.eye(3).flat)), mask


def values(variants):
    return {(labels["variant"], labels["draw"]): features.values for labels, features in variants}


def on_grid(contour, image):
    corner = np.linalg.solve(image.axes, np.subtract(contour.origin, image.origin)).round().astype(int)[::-1]
    return np.pad(
        contour.array, list(zip(corner, np.subtract(image.array.shape, contour.array.shape) - corner, strict=True))
    )


@pytest.mark.parametrize("setting", [{}, {"preCrop": True}, {"normalize": True, "binCount": 16, "preCrop": True}])
def test_each_copy_has_the_features_of_a_plain_extraction_of_its_mask(setting):
    image, mask = ball()
    extractor = Extractor(parse_parameters({"setting": setting, "imageType": FILTERS}))
    measured = values(perturbed_features(extractor, image, mask, EVERYTHING))
    contours = perturbed_contours(extractor, image, mask, EVERYTHING)
    assert len(contours) == 11
    for name, contour in contours.items():
        np.testing.assert_array_equal(measured[name, 1], extractor.extract(image, on_grid(contour, image)).values)


@pytest.mark.parametrize("alone", ["dilation", "contour", "translation"])
def test_resampling_leaves_every_copy_the_room_and_the_values_of_a_plain_extraction(alone):
    image, mask = ball(radius=14)
    extractor = Extractor(parse_parameters({"setting": {"resampledPixelSpacing": [2, 2, 2]}, "imageType": FILTERS}))
    chosen = PerturbationSettings((alone,), area_change=0.9, translation=0.8)
    whole = extractor.prepare(image, mask, room=1000).image
    measured = values(perturbed_features(extractor, image, mask, chosen))
    np.testing.assert_array_equal(measured["original", 1], extractor.extract(image, mask).values)
    for name, contour in list(perturbed_contours(extractor, image, mask, chosen).items())[1:]:
        np.testing.assert_allclose(
            measured[name, 1], extractor.extract(whole, on_grid(contour, whole)).values, 1e-6, 1e-9
        )


@settings(max_examples=16)
@given(st.integers(0, 10**4))
def test_equal_seeds_give_equal_results_whatever_else_is_asked_for(seed):
    image, mask = random_case(seed)
    extractor = Extractor(parse_parameters({}), dimensions=mask.ndim)
    everything = values(perturbed_features(extractor, image, mask, replace(EVERYTHING, draws=2), seed, "case"))
    fewer = replace(EVERYTHING, perturbations=("noise", "contour", "dilation"))
    for copy, found in values(perturbed_features(extractor, image, mask, fewer, seed, "case")).items():
        np.testing.assert_array_equal(found, everything[copy])


def test_another_seed_case_or_draw_gives_other_copies():
    chosen = PerturbationSettings(("erosion", "noise", "shift"), draws=2)
    runs = [values(perturbed_features(PLAIN, *ball(), chosen, *stream)) for stream in ((0, "a"), (1, "a"), (0, "b"))]
    for name in chosen.perturbations:
        assert len({run[name, draw].tobytes() for run in runs for draw in (1, 2)}) == 6


@pytest.mark.parametrize(("plane", "axis"), [("acquisition", 2), ("axial", 0), ("coronal", 1)])
def test_contours_change_within_slices_of_the_chosen_plane(plane, axis):
    image, mask = ball((30, 32, 11), spacing=(3.0, 0.8, 0.8))
    contours = perturbed_contours(PLAIN, image, mask, PerturbationSettings(plane=plane))
    areas = {name: contour.array.sum(tuple({0, 1, 2} - {axis})) for name, contour in contours.items()}
    assert areas["erosion"].tolist() == [(85 * area + 50) // 100 for area in areas["original"]]


def test_added_noise_is_as_strong_as_the_images_own_unless_it_is_given():
    variance = PLAIN.columns.index("original_firstorder_Variance")
    for given_level, expected in (None, 2 * 40**2), (30, 40**2 + 30**2):
        copies = perturbed_features(PLAIN, *ball(radius=16), PerturbationSettings(("noise",), noise=given_level))
        assert copies[1].features.values[variance] == pytest.approx(expected, rel=0.08)


def test_a_shift_moves_the_image_by_under_half_a_voxel():
    image, mask = ball()
    ramp = image.with_array(np.indices(mask.shape)[2].astype(float))
    copies = perturbed_features(PLAIN, ramp, mask, PerturbationSettings(("shift",), draws=12))
    moves = np.array([copy.features.values[PLAIN.columns.index("original_firstorder_Mean")] for copy in copies]) - 50
    assert 0.25 < np.abs(moves).max() <= 0.5


def test_a_missing_voxel_beside_the_lesion_spoils_no_copy():
    image, mask = ball()
    image.array[4, 45, 70] = np.nan
    assert all(np.isfinite(copy.features.values).all() for copy in perturbed_features(PLAIN, image, mask, EVERYTHING))


def test_copies_report_their_overlap_and_what_left_the_image():
    image, _ = ball()
    mask = np.zeros(image.array.shape, bool)
    mask[3:6, 40:50, :10] = True
    copies = {copy.labels["variant"]: copy for copy in perturbed_features(PLAIN, image, mask, PerturbationSettings())}
    assert copies["erosion"].labels["dice"] == pytest.approx(2 * 85 / 185)
    assert copies["translation+x"].labels["dice"] == pytest.approx(0.7)
    assert copies["translation-x"].labels["volume_ratio"] == pytest.approx(0.7)
    assert "30.0% of the moved contour left the image." in copies["translation-x"].features.notes


def test_a_dilation_without_room_says_so():
    image, mask = ball((4, 6, 7), radius=100)
    dilated = perturbed_features(PLAIN, image, mask, PerturbationSettings(("dilation",)))[1]
    assert "grow it no further" in dilated.features.notes[0]


def test_closing_only_adds_to_a_redrawn_contour():
    raw, closed = (
        perturbed_contours(PLAIN, *ball(noise=300), PerturbationSettings(("contour",), closing=closing))[
            "contour"
        ].array
        for closing in (False, True)
    )
    assert (raw <= closed).all()
    assert closed.sum() > raw.sum()

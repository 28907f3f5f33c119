import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.study.advice import advise
from support.scans import placed, saved

FILTERS = {"imageType": {"Original": {}, "LoG": {"sigma": [2.0]}}}


def scans(folder, kind, spacing=(1, 1, 1), gains=(1, 1, 1), sequence=None):
    """A textured block in a plain surround, in the units of its kind."""
    surround, level, spread = {"CT": (-900, 40, 30), "MR": (0, 0.6, 0.08), "PET": (0.3, 5, 1)}[kind]
    mask = np.zeros((12, 16, 18), np.uint8)
    mask[4:8, 5:11, 5:13] = 1
    rows = []
    for number, gain in enumerate(gains):
        texture = gaussian_filter(np.random.default_rng(number).normal(size=mask.shape), 0.8)
        array = np.full(mask.shape, float(surround))
        array[2:-2, 2:-2, 2:-2] = (level + spread * texture / texture.std())[2:-2, 2:-2, 2:-2]
        image, region = (folder / f"{kind}{number}{end}.nrrd" for end in ("", "_mask"))
        rows.append((saved(placed(array * gain, spacing), image), saved(placed(mask, spacing), region), sequence))
    return pd.DataFrame(rows, columns=["image", "mask", "sequence"])


def entropies(table, params):
    features = robustrad.extract(table, params=params | {"featureClass": {"firstorder": ["Entropy"]}}, jobs=1).table
    return features.filter(like="Entropy")


@pytest.mark.parametrize(("kind", "side"), [("CT", 1), ("MR", 1), ("PET", 4)])
def test_no_modality_is_flattened_as_the_default_bin_width_would(tmp_path, kind, side):
    table = scans(tmp_path, kind, (side,) * 3)
    advice = advise(read_cohort(table), FILTERS)
    assert f"look like {kind}" in advice.reasons[0]
    assert advice.params["setting"].get("normalize", False) == (kind == "MR")
    assert entropies(table, {})["original_firstorder_Entropy"].max() < 2.5
    assert entropies(table, advice.params).min(axis=None) > 3


def test_the_ibsis_filters_are_not_flattened_either(tmp_path):
    table = scans(tmp_path, "CT")
    params = advise(read_cohort(table), FILTERS | {"setting": {"convention": "ibsi"}}).params
    features = robustrad.extract(table, params=params, jobs=1).table
    assert features.filter(like="histogram_Entropy").min(axis=None) > 3


@pytest.mark.parametrize(
    ("convention", "side", "widths"), [("ibsi", 4, [4, 8]), ("ibsi", 1, [1, 2]), ("pyradiomics", 4, [1, 2])]
)
def test_the_ibsis_log_is_at_least_a_voxel_wide(tmp_path, convention, side, widths):
    given = {"setting": {"convention": convention}, "imageType": {"LoG": {"sigma": [1, 2]}}}
    params = advise(read_cohort(scans(tmp_path, "PET", (side,) * 3)), given).params
    assert params["imageType"]["LoG"]["sigma"] == widths


def test_mr_features_do_not_depend_on_the_scanners_gain(tmp_path):
    plain, scaled = scans(tmp_path / "a", "MR"), scans(tmp_path / "b", "MR", gains=(4096, 1, 64))
    advice = advise(read_cohort(scaled), FILTERS)
    pd.testing.assert_frame_equal(entropies(scaled, advice.params), entropies(plain, advice.params))


def test_ct_features_do_not_depend_on_the_number_type_or_on_one_dark_voxel(tmp_path):
    params = advise(read_cohort(scans(tmp_path, "CT", (0.7, 0.7, 2.5)))).params
    array = np.random.default_rng(0).integers(0, 200, (8, 12, 12))
    mask = placed(np.pad(np.ones((4, 8, 8), np.uint8), 2))
    whole, real = (robustrad.extract(placed(array.astype(kind)), mask, params) for kind in (np.int16, np.float64))
    assert whole == pytest.approx(real, rel=1e-5)
    array[2, 5, 5] = -900
    name = "original_glrlm_HighGrayLevelRunEmphasis"
    assert robustrad.extract(placed(array), mask, params)[name] == pytest.approx(real[name], rel=0.1)


@pytest.mark.parametrize("mr", ["T1", None])
def test_each_sequence_gets_its_own_settings(tmp_path, mr):
    table = pd.concat(
        [scans(tmp_path, "MR", (0.5, 0.5, 4), sequence=mr), scans(tmp_path, "PET", (4, 4, 4), sequence="B")]
    )
    params = advise(read_cohort(table), FILTERS).params
    first, second = (params["setting"] | params["sequences"].get(name, {}) for name in ("T1", "B"))
    assert (first["normalize"], first["resampledPixelSpacing"]) == (True, [0.5, 0.5, 4])
    assert (second.get("normalize", False), second["resampledPixelSpacing"]) == (False, [4, 4, 4])
    assert entropies(table, params).min(axis=None) > 3
    assert advise(read_cohort(table[::-1]), FILTERS).params == params


def test_unnamed_modalities_and_wild_ranges_get_a_count_of_levels(tmp_path):
    mixed = advise(read_cohort(pd.concat([scans(tmp_path, "CT"), scans(tmp_path, "MR")])))
    assert "Add a 'sequence' column" in mixed.reasons[0]
    wild = advise(read_cohort(scans(tmp_path, "PET", gains=(1, 1, 5000)).assign(Modality="PT")))
    assert mixed.params["setting"]["binCount"] == wild.params["setting"]["binCount"] == 32


@pytest.mark.parametrize(
    ("spacing", "grid", "plane"),
    [((0.7, 0.7, 2.5), [1, 1, 1], None), ((0.5, 0.5, 6), [0.5, 0.5, 0], 0), ((6, 0.5, 0.5), [0, 0.5, 0.5], 2)],
)
def test_thick_slices_are_not_cut_into_cubes(tmp_path, spacing, grid, plane):
    setting = advise(read_cohort(scans(tmp_path, "CT", spacing))).params["setting"]
    assert (setting["resampledPixelSpacing"], setting.get("force2Ddimension")) == (grid, plane)


def test_a_cohort_with_no_readable_row_is_refused_with_a_cause():
    with pytest.raises(InputError, match=r"No row of the cohort can be read.*does not exist"):
        advise(read_cohort(pd.DataFrame({"image": ["gone.nii"], "mask": ["gone.nii"]})))


def test_the_sarcoma_cohort_is_recognised_from_its_intensities_alone(data):
    cohort = read_cohort(data / "sarcoma/cohort.csv")
    rows = [(row.image, row.mask, "ab"[row.sequence == "PET"]) for row in cohort.rows[:6]]
    own = advise(read_cohort(pd.DataFrame(rows, columns=["image", "mask", "sequence"]))).params["sequences"]
    assert own["a"]["normalize"]
    assert "normalize" not in own["b"]
    assert own["b"]["binWidth"] <= 0.5

"""The two ways in which one case is sped up change no value."""

import threading

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import ndimage

import robustrad
from robustrad.errors import InputError
from robustrad.features import extractor as engine
from robustrad.features.extractor import Extractor
from robustrad.features.threads import using_threads
from robustrad.settings.parameters import parse_parameters
from robustrad.volume import Volume

OBLIQUE = sitk.VersorTransform((1, 2, 3), 0.6).GetMatrix()
TYPES = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [0.6]}, "Gradient": {}, "Mean": {}}


@pytest.fixture(scope="module")
def scan():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 400, (90, 100, 110)), 0.7)
    return Volume(noise.astype(np.int16), (1.5, 1.7, 2.0), (3.0, -40.0, 7.0), OBLIQUE)


def strewn(shape, *strays, depth=6):
    mask = np.zeros(shape, bool)
    mask[20 : 20 + depth, 12:22, 15:24] = np.random.default_rng(1).random((depth, 10, 9)) < 0.8
    for stray in strays:
        mask[stray] = True
    return mask


def spied(monkeypatch):
    regions, find = [], engine.in_pieces
    monkeypatch.setattr(engine, "in_pieces", lambda *given: regions.append(find(*given)) or regions[-1])
    return regions


@pytest.mark.parametrize(
    ("setting", "strays", "depth", "pieced"),
    [
        ({"resampledPixelSpacing": [1.4, 1.4, 1.4]}, [(80, 90, 20), (22, 60, 100)], 6, True),
        ({"normalize": True, "binWidth": 0.2, "distances": [1, 3]}, [(80, 90, 20), (81, 15, 100)], 6, True),
        (
            {"resampledPixelSpacing": [2.2, 2.2, 2.2], "resegmentRange": [-50, 900]},
            [(80, 90, 100), (8, 88, 18)],
            6,
            True,
        ),
        # Only the stray voxel puts two voxels on a line through the slices.
        ({"preCrop": True}, [(80, 75, 79), (80, 14, 100)], 1, True),
        # A wavelet wraps around the image's edge.
        ({"resampledPixelSpacing": [2, 2, 2]}, [(89, 90, 100)], 6, False),
    ],
)
def test_stray_voxels_give_the_values_of_the_whole_box(scan, monkeypatch, setting, strays, depth, pieced):
    mask, regions = strewn(scan.array.shape, *strays, depth=depth), spied(monkeypatch)
    extractor = Extractor(parse_parameters({"setting": setting, "imageType": TYPES}))

    found, (whole,) = extractor.extract(scan, mask), extractor.measure(extractor.prepare(scan, mask))

    assert (regions[0] is not None and regions[0].mask.size < 10_000) == pieced
    np.testing.assert_allclose(found.values, whole.values, rtol=1e-9, atol=1e-11)
    assert found.notes == whole.notes
    assert f"{len(strays) + 1} parts that lie over 30 mm apart" in found.notes[0]


def test_stray_voxels_give_pyradiomics_values(pyradiomics, scan, monkeypatch):
    pair = scan.to_sitk(), scan.with_array(strewn(scan.array.shape, (80, 90, 20), (22, 60, 100))).to_sitk()
    params = {
        "setting": {"resampledPixelSpacing": [1.4, 1.4, 1.4]},
        "imageType": {"Original": {}, "LoG": {"sigma": [0.6]}},
    }
    regions = spied(monkeypatch)
    assert robustrad.extract(*pair, params) == pytest.approx(
        robustrad.extract(*pair, params, engine="pyradiomics"), rel=1e-5
    )
    assert any(regions)


def test_a_mask_without_wide_gaps_gets_no_note(scan):
    mask = strewn(scan.array.shape, (40, 20, 20))
    assert Extractor(parse_parameters({})).extract(scan, mask).notes == ()


@pytest.mark.parametrize("command", ["extract", "perturb", "rotate"])
@pytest.mark.parametrize("convention", ["pyradiomics", "ibsi"])
def test_one_thread_and_several_give_identical_tables(scan, tmp_path, monkeypatch, command, convention):
    mask = np.zeros(scan.array.shape, bool)
    mask[30:52, 30:54, 30:54] = True
    for name, volume in {"image": scan, "mask": scan.with_array(mask)}.items():
        sitk.WriteImage(volume.crop((slice(20, 62),) * 3).to_sitk(), tmp_path / f"{name}.nrrd")
    cohort = pd.DataFrame({"image": [tmp_path / "image.nrrd"], "mask": [tmp_path / "mask.nrrd"]})
    types = {"Original": {}, "Wavelet": {"binWidth": 1e5}, "LoG": {"sigma": [2.0, 3.0]}}
    options = {"params": {"setting": {"convention": convention}, "imageType": types}}
    options |= {"rotate": {"angles": [20, 40]}, "perturb": {"perturbations": ["erosion", "dilation"]}}.get(command, {})
    working, fill = [], engine._fill
    monkeypatch.setattr(engine, "_fill", lambda *task: working[-1].add(threading.get_ident()) or fill(*task))

    tables = []
    for jobs in (1, 3):
        working.append(set())
        tables.append(getattr(robustrad, command)(cohort, jobs=jobs, **options).tables["features"])

    assert len(working[0]) == 1 < len(working[1])
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_threads_name_the_first_image_that_has_too_many_levels(scan):
    extractor = Extractor(parse_parameters({"setting": {"binWidth": 0.001}, "imageType": TYPES}))
    with using_threads(4), pytest.raises(InputError, match="The original image would have"):
        extractor.extract(scan.crop((slice(0, 25),) * 3), np.ones((25, 25, 25), bool))

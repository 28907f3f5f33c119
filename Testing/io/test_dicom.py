import shutil

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import RLELossless
from skimage.measure import points_in_poly

import robustrad
from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from support.dicom import highdicom_seg, written
from support.scans import (
    OBLIQUE,
    ORIGIN,
    SHAPE,
    SPACING,
    dicom_slices,
    intensities,
    lesion,
    placed,
    rectangle,
    saved_series,
    saved_structures,
)

IMAGE, MASK = placed(intensities()), placed(lesion())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return saved_series(dicom_slices(IMAGE), tmp_path_factory.mktemp("Größe 病例"))


class TestSeries:
    def test_oblique_slices_with_oblong_pixels_keep_their_geometry(self, series):
        case = read_case(series, MASK)
        np.testing.assert_array_equal(case.image.array, intensities())
        np.testing.assert_array_equal(case.mask, lesion())
        geometry = (*case.image.spacing, *case.image.origin, *case.image.direction)
        assert geometry == pytest.approx((*SPACING, *ORIGIN, *OBLIQUE), abs=1e-5)

    def test_each_slice_has_its_own_scale(self, tmp_path):
        slices = dicom_slices(IMAGE)
        slopes = np.array([1, 0.5, 2, 0.25, 100, 1.5, 1])
        for one, slope in zip(slices, slopes, strict=True):
            one.RescaleSlope, one.RescaleIntercept = slope, -3
        image = read_case(saved_series(slices, tmp_path), MASK).image
        np.testing.assert_array_equal(image.array, intensities() * slopes[:, None, None] - 3)

    def test_scanner_kernel_and_thickness_become_columns(self, tmp_path):
        slices = dicom_slices(IMAGE, Manufacturer="Acme", ManufacturerModelName="X 1", ConvolutionKernel=["I30f", "3"])
        assert read_case(saved_series(slices, tmp_path), MASK).acquisition == {
            "dicom_modality": "CT",
            "dicom_manufacturer": "Acme",
            "dicom_scanner": "X 1",
            "dicom_kernel": "I30f 3",
            "dicom_slice_thickness": "2.5",
        }

    def test_what_a_pacs_adds_to_the_folder_is_passed_over(self, tmp_path):
        slices = dicom_slices(IMAGE)
        slices[2].compress(RLELossless, generate_instance_uid=False)
        folder = saved_series(slices, tmp_path / "DICOM" / "0001")
        shutil.copy(next(folder.iterdir()), folder / "copy.dcm")
        saved_series(dicom_slices(IMAGE[:, :, :1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), folder)
        saved_structures({"GTV": [rectangle(IMAGE, 2, (1, 4), (1, 3))]}, folder / "RS.dcm")
        (folder / "readme.txt").write_text("Not for diagnosis")
        (folder / "._copy.dcm").write_bytes(b"\0\5\x16\7")
        case = read_case(tmp_path, tmp_path)
        np.testing.assert_array_equal(case.image.array, intensities())
        assert case.mask.sum() == 6

    @pytest.mark.parametrize("keep", [200, 600, -100])
    def test_a_damaged_last_slice_is_not_dropped(self, tmp_path, keep):
        slices = dicom_slices(IMAGE)
        slices.pop().save_as(tmp_path / "last", enforce_file_format=True)
        (tmp_path / "last").write_bytes((tmp_path / "last").read_bytes()[:keep])
        with pytest.raises(InputError, match="last"):
            read_case(saved_series(slices, tmp_path), MASK)

    def test_a_folder_without_dicom_is_refused(self, tmp_path):
        with pytest.raises(InputError, match="holds no DICOM images"):
            read_case(tmp_path, MASK)

    def test_the_ibsi_ct_gives_the_features_of_its_nifti(self, data):
        folder = data / "ibsi/ct_phantom"
        from_dicom, from_nifti = (
            robustrad.extract(folder / image, folder / "nifti/mask/mask.nii.gz")
            for image in ("dicom/image", "nifti/image/phantom.nii.gz")
        )
        assert from_dicom == pytest.approx(from_nifti, rel=1e-6)


class TestStructures:
    def test_overlapping_structures_are_read_apart_and_a_ring_keeps_its_hole(self, series, tmp_path):
        ring = [rectangle(IMAGE, z, *sides) for z in (2, 3) for sides in [((2, 12), (1, 9)), ((5, 8), (3, 6))]]
        path = saved_structures({"Wand ü": ring, "GTV-1": [rectangle(IMAGE, 3, (1, 7), (2, 5))]}, tmp_path / "RS")
        wall, tumour = np.zeros((2, *SHAPE), bool)
        wall[2:4, 1:9, 2:12], wall[2:4, 3:6, 5:8], tumour[3, 2:5, 1:7] = True, False, True
        np.testing.assert_array_equal(read_case(series, path, "wand Ü").mask, wall)
        np.testing.assert_array_equal(read_case(series, path, "GTVp|gtv-1").mask, tumour)
        np.testing.assert_array_equal(read_case(IMAGE, path, 2).mask, tumour)
        with pytest.raises(InputError, match="several labels: 'Wand ü', 'GTV-1'"):
            read_case(series, path, default_label=1)
        with pytest.raises(InputError, match="swapped"):
            read_case(path, series)

    @pytest.mark.parametrize("seed", range(3))
    def test_a_jagged_outline_holds_the_voxel_centres_that_scikit_image_finds(self, tmp_path, seed):
        polygon = np.random.default_rng(seed).uniform(0, (15, 11), (9, 2))
        outline = [IMAGE.TransformContinuousIndexToPhysicalPoint((x, y, 4)) for x, y in polygon]
        mask = read_case(IMAGE, saved_structures({"GTV": [outline]}, tmp_path / "RS.dcm")).mask
        centres = np.argwhere(np.ones(SHAPE[1:]))[:, ::-1]
        np.testing.assert_array_equal(mask[4].ravel(), points_in_poly(centres, polygon))

    def test_marker_points_and_empty_structures_are_no_choice(self, tmp_path):
        structures = {"iso": [[ORIGIN]], "PTV": [], "GTV": [rectangle(IMAGE, 3, (1, 7), (2, 5))]}
        path = saved_structures(structures, tmp_path / "RS.dcm")
        assert read_case(IMAGE, path).mask.sum() == 18
        with pytest.raises(InputError, match="'PTV' has no closed contours"):
            read_case(IMAGE, path, "PTV")

    @pytest.mark.parametrize(
        ("planes", "slices"),
        [(np.arange(1.7, 4.4, 0.4), [2, 3, 4]), ([1.3, 3.3], [1, 2, 3, 4]), ([1, 2, 3, 6], [1, 2, 3, 6])],
        ids=["finer", "coarser", "two parts"],
    )
    def test_contours_fill_the_slices_that_they_span(self, tmp_path, planes, slices):
        path = saved_structures({"GTV": [rectangle(IMAGE, z, (1, 7), (2, 5)) for z in planes]}, tmp_path / "RS.dcm")
        expected = np.zeros(SHAPE, bool)
        expected[slices, 2:5, 1:7] = True
        np.testing.assert_array_equal(read_case(IMAGE, path).mask, expected)

    def test_contours_across_the_slices_of_a_reoriented_image_mark_the_same_voxels(self, tmp_path):
        path = saved_structures({"GTV": [rectangle(IMAGE, z, (1, 7), (2, 5)) for z in (2, 3, 4)]}, tmp_path / "RS.dcm")
        expected = np.zeros(SHAPE, np.uint8)
        expected[2:5, 2:5, 1:7] = 1
        image, expected = (sitk.PermuteAxes(one, [2, 0, 1]) for one in (IMAGE, placed(expected)))
        np.testing.assert_array_equal(read_case(image, path).mask, sitk.GetArrayFromImage(expected))

    def test_contours_of_another_scan_are_refused(self, series, tmp_path):
        path = saved_structures({"GTV": [rectangle(IMAGE, 3, (1, 7), (2, 5))]}, tmp_path / "RS.dcm", frame="1.2.99")
        with pytest.raises(InputError, match="drawn on another scan"):
            read_case(series, path)

    @pytest.mark.parametrize(
        ("folder", "prefix", "expected"),
        [
            ("files/dicom_rtstruct_small/PET", "", "expected_mask.nii.gz"),
            ("files/dicom_rtstruct_small/MR_T1", "", "expected_mask.nii.gz"),
            ("ibsi/ct_phantom", "dicom/", "nifti/mask/mask.nii.gz"),
        ],
    )
    def test_real_structures_match_their_published_masks(self, data, folder, prefix, expected):
        case = read_case(data / folder / f"{prefix}image", data / folder / f"{prefix}mask")
        assert dice(case.mask, read_case(case.image, data / folder / expected).mask) >= 0.99


class TestSeg:
    @pytest.mark.parametrize("kind", ["BINARY", "LABELMAP", "FRACTIONAL"])
    def test_fewer_frames_than_slices_are_placed_by_position(self, series, tmp_path, kind):
        array = lesion()
        array[[0, 3, 6], 9:11, 13:15] = 2
        path = written(highdicom_seg(dicom_slices(IMAGE), array, kind, ["tumour", "node"]), tmp_path / "seg.dcm")
        for number, name in enumerate(["tumour", "node"], 1):
            np.testing.assert_array_equal(read_case(series, path, name).mask, array == number)

    def test_probabilities_are_refused(self, series, tmp_path):
        path = written(highdicom_seg(dicom_slices(IMAGE), lesion() * 0.6, "FRACTIONAL"), tmp_path / "seg.dcm")
        with pytest.raises(InputError, match="'tumour' is fractional"):
            read_case(series, path)

    def test_a_real_seg_equals_its_label_map(self, data):
        folder = data / "files/dicom_seg_ct3slice"
        ours, theirs = (read_case(folder / "ct", folder / mask).mask for mask in ("liver.dcm", "liver_seg.nrrd"))
        np.testing.assert_array_equal(ours, theirs)

    def test_real_overlapping_segments_equal_what_highdicom_reads(self, data):
        folder = data / "files/dicom_seg_ct3slice"
        slices = sorted(map(pydicom.dcmread, (folder / "ct").iterdir()), key=lambda one: one.ImagePositionPatient[2])
        theirs = highdicom.seg.segread(folder / "partial_overlaps.dcm").get_pixels_by_source_instance(
            [one.SOPInstanceUID for one in slices], ignore_spatial_locations=True, assert_missing_frames_are_empty=True
        )
        for place in range(theirs.shape[-1]):
            ours = read_case(folder / "ct", folder / "partial_overlaps.dcm", place + 1).mask
            np.testing.assert_array_equal(ours, theirs[..., place])

import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.images import itk
from robustrad.io.images.case import dimensions_of, read_case
from robustrad.io.images.files import files_of, write_volume
from robustrad.volume import Volume
from support.scans import OBLIQUE, ORIGIN, SHAPE, SPACING, intensities, lesion, placed, saved

IMAGE, MASK = placed(intensities()), placed(lesion())


def refusal(*arguments):
    with pytest.raises(InputError) as caught:
        read_case(*arguments)
    return str(caught.value)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr"])
def test_every_format_keeps_values_type_and_geometry(tmp_path, suffix):
    case = read_case(saved(IMAGE, tmp_path / f"ct{suffix}"), saved(MASK, tmp_path / "mask.nrrd"))
    np.testing.assert_array_equal(case.image.array, intensities(), strict=True)
    np.testing.assert_array_equal(case.mask, lesion() == 1, strict=True)
    geometry = (*case.image.spacing, *case.image.origin, *case.image.direction)
    assert geometry == pytest.approx((*SPACING, *ORIGIN, *OBLIQUE), abs=1e-5)
    assert case.notes == ()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_suffix_in_capitals_is_read(tmp_path, suffix):
    path = saved(IMAGE, tmp_path / f"ct{suffix}").rename(tmp_path / f"CT{suffix.upper()}")
    np.testing.assert_array_equal(read_case(path, MASK).image.array, intensities())


@pytest.mark.parametrize("as_on_windows", [False, True])
@pytest.mark.parametrize("name", ["Müller 病例/ct.nii.gz", "scans/肺 ü.nrrd"])
def test_paths_beyond_ascii_are_written_and_read(tmp_path, monkeypatch, name, as_on_windows):
    monkeypatch.setattr(itk, "_NEEDS_ASCII", as_on_windows)
    given, write = [], sitk.WriteImage
    monkeypatch.setattr(sitk, "WriteImage", lambda image, to, **how: given.append(to) or write(image, to, **how))
    write_volume(Volume.from_sitk(IMAGE), tmp_path / name)
    np.testing.assert_array_equal(read_case(tmp_path / name, MASK).image.array, intensities())
    assert given[0].isascii() == (as_on_windows or name.startswith("scans"))
    assert list((tmp_path / name).parent.iterdir()) == [tmp_path / name]


@pytest.mark.parametrize(("header", "voxels"), [("a.mhd", "a.raw"), ("a.nhdr", "a.raw"), ("a.hdr", "a.img")])
def test_a_header_depends_on_its_separate_voxels(tmp_path, header, voxels):
    assert files_of(saved(IMAGE, tmp_path / header)) == [tmp_path / header, tmp_path / voxels]


def test_a_missing_file_is_named(tmp_path):
    assert f"mask does not exist: {tmp_path / 'gone.nii'}" in refusal(IMAGE, tmp_path / "gone.nii")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".img"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_file_cut_short_is_refused(tmp_path, suffix, share):
    path = saved(IMAGE, tmp_path / f"ct{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert f"Cannot read {path}" in refusal(path, MASK)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize(("side", "message"), [(30000, "the limit is"), (1000, "cut short")])
def test_a_header_that_claims_an_absurd_size_is_refused_before_its_voxels_are_read(tmp_path, suffix, side, message):
    path = saved(IMAGE, tmp_path / f"ct{suffix.removesuffix('.gz')}")
    old, new = (struct.pack("<3h", *size) for size in (SHAPE[::-1], [side] * 3))
    content = path.read_bytes().replace(old, new, 1).replace(b"16 12 7", f"{side} {side} {side}".encode(), 1)
    path = tmp_path / f"ct{suffix}"
    path.write_bytes(gzip.compress(content) if suffix.endswith(".gz") else content)
    assert message in refusal(path, MASK)


def test_a_flipped_bit_in_a_compressed_nifti_is_found(tmp_path):
    content = bytearray(saved(IMAGE, tmp_path / "ct.nii.gz").read_bytes())
    content[-200] ^= 1
    (tmp_path / "ct.nii.gz").write_bytes(content)
    assert "Cannot read" in refusal(tmp_path / "ct.nii.gz", MASK)


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("scale", [(1, 0), (0, 0), (np.nan, np.nan), (0.0123, -7.7), (1, -1024)])
def test_nifti_voxels_are_those_that_itk_reads(tmp_path, kind, scale):
    content = bytearray(saved(placed(intensities().astype(kind)), tmp_path / "ct.nii").read_bytes())
    struct.pack_into("<2f", content, 112, *scale)
    (tmp_path / "ct.nii").write_bytes(content)
    expected = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "ct.nii"))
    np.testing.assert_array_equal(read_case(tmp_path / "ct.nii", MASK).image.array, expected, strict=True)


def test_a_big_endian_nifti_is_read(tmp_path):
    layout = "i10s18sihcc8h3f4h11fh2c4f2i80s24s2h18f16s4s4s"
    header = saved(IMAGE, tmp_path / "ct.nii").read_bytes()[:352]
    swapped = struct.pack(f">{layout}", *struct.unpack(f"<{layout}", header))
    (tmp_path / "ct.nii").write_bytes(swapped + intensities().astype(">i2").tobytes())
    np.testing.assert_array_equal(read_case(tmp_path / "ct.nii", MASK).image.array, intensities(), strict=True)


def test_nan_in_a_nifti_does_not_become_zero(tmp_path):
    array = np.where(lesion(), np.nan, 1.0)
    np.testing.assert_array_equal(read_case(saved(placed(array), tmp_path / "adc.nii.gz"), MASK).image.array, array)


def test_reading_a_nifti_loads_neither_pandas_nor_pydicom(tmp_path):
    paths = [str(saved(IMAGE, tmp_path / "ct.nii.gz")), str(saved(MASK, tmp_path / "mask.nii.gz"))]
    code = "import sys; from robustrad.io.images.case import read_case; read_case(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "pydicom"} & set(loaded.split())


class TestAlignment:
    @pytest.mark.parametrize("orientation", ["RAS", "LPI", "SAL", "PIR"])
    def test_a_reoriented_mask_marks_the_same_voxels(self, orientation):
        case = read_case(IMAGE, sitk.DICOMOrient(MASK, orientation))
        np.testing.assert_array_equal(case.mask, lesion())
        assert "aligned in patient space" in case.notes[0]

    def test_a_cropped_mask_marks_the_same_voxels(self):
        np.testing.assert_array_equal(read_case(IMAGE, MASK[2:13, 1:9, 1:5]).mask, lesion())

    def test_a_mask_larger_than_its_image_marks_the_same_voxels(self):
        np.testing.assert_array_equal(read_case(IMAGE[2:13, 1:9, 1:5], MASK).mask, lesion()[1:5, 1:9, 2:13])

    def test_a_mask_on_a_finer_grid_marks_the_same_voxels(self):
        finer = sitk.Expand(MASK, [3, 3, 3], sitk.sitkNearestNeighbor)
        np.testing.assert_array_equal(read_case(IMAGE, finer).mask, lesion())

    def test_rounding_in_the_origin_is_accepted_and_recorded(self):
        case = read_case(IMAGE, placed(lesion(), origin=np.add(ORIGIN, (1e-4, 0, 0))))
        np.testing.assert_array_equal(case.mask, lesion())
        assert "0.0001 mm" in case.notes[0]

    def test_a_shifted_mask_moves_in_patient_space_and_the_offset_is_reported(self):
        case = read_case(IMAGE, placed(lesion(), origin=IMAGE.TransformIndexToPhysicalPoint((0, 0, 2))))
        np.testing.assert_array_equal(case.mask, np.roll(lesion(), 2, axis=0))
        assert "shifted by 5 mm" in case.notes[0]
        assert "100.0% lies in the image" in case.notes[0]

    def test_a_mask_100_mm_away_is_never_paired_by_index(self):
        message = refusal(IMAGE, placed(lesion(), origin=np.add(ORIGIN, (100, 0, 0))))
        assert "100% of the mask lies outside the image, shifted by 100 mm" in message

    def test_a_mask_without_its_origin_is_refused_with_both_extents(self):
        straight = np.eye(3).ravel()
        message = refusal(placed(intensities(), direction=straight), placed(lesion(), SPACING, (0, 0, 0), straight))
        assert "region spans x 1.2 to 5.8, y 1.2 to 6.0, z 1.2 to 8.8 mm" in message
        assert "image x -11.2 to -3.2, y 22.6 to 32.2, z 103.8 to 121.2 mm" in message
        assert "saved without its position" in message

    def test_a_blank_header_is_refused_even_if_the_mask_lands_in_the_image(self):
        image, blank = sitk.GetImageFromArray(intensities()), sitk.GetImageFromArray(lesion())
        np.testing.assert_array_equal(
            read_case(sitk.Flip(image, [True, False, False]), blank).mask, lesion()[..., ::-1]
        )
        image.SetSpacing((1.5, 1.5, 3))
        assert "saved without its position" in refusal(image, blank)

    def test_a_region_that_the_image_cuts_off_is_refused(self):
        assert "38% of the mask lies outside" in refusal(IMAGE[:, :, 2:], MASK)

    def test_a_mask_drawn_on_ct_lands_where_the_published_pet_mask_is(self, data):
        folder = data / "files/mask_other_grid"
        ours, theirs = (
            read_case(folder / "PET_image.nii.gz", folder / f"{on}_mask.nii.gz").mask for on in ("CT", "PET")
        )
        assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.99


class TestLabels:
    def test_a_sole_label_is_used_and_named(self):
        case = read_case(IMAGE, placed(lesion() * 255))
        np.testing.assert_array_equal(case.mask, lesion())
        assert case.notes == ("The mask's only label, 255, was used.",)

    def test_several_labels_are_listed_and_one_can_be_chosen(self):
        array = lesion()
        array[5, 1:3, 1:3] = 4
        assert "several labels: 1, 4." in refusal(IMAGE, placed(array))
        assert "no label '2'. It has 1, 4." in refusal(IMAGE, placed(array), 2)
        for arguments in [(4,), ("4.0",), (None, 4), ("4", 1), ("7|4",)]:
            np.testing.assert_array_equal(read_case(IMAGE, placed(array), *arguments).mask, array == 4)

    def test_an_empty_mask_is_refused(self):
        assert "mask is empty" in refusal(IMAGE, placed(lesion() * 0))

    @pytest.mark.parametrize("label", [None, 1])
    def test_a_fractional_mask_is_never_truncated(self, label):
        assert "fractional: it holds 0.003922" in refusal(IMAGE, placed(lesion() / 255), label)
        half = lesion().astype(float)
        half[1] *= 0.999
        assert "fractional: it holds values from 0.999 to 1" in refusal(IMAGE, placed(half), label)

    def test_a_float_mask_of_whole_numbers_is_read(self):
        array = np.where(lesion(), np.float32(0.99999994), np.float32("nan"))
        np.testing.assert_array_equal(read_case(IMAGE, placed(array)).mask, lesion())

    @pytest.mark.parametrize("label", [None, 1])
    @pytest.mark.parametrize("scale", [1, 0.37])
    def test_a_masked_image_and_swapped_arguments_are_told_apart(self, label, scale):
        assert "masked image" in refusal(IMAGE, placed(intensities() * lesion() * scale), label)
        assert "swapped" in refusal(MASK, placed(intensities() * scale), label)

    def test_an_atlas_of_many_labels_is_no_masked_image(self):
        atlas = np.arange(1, 85, dtype=np.uint8).repeat(16).reshape(SHAPE)
        np.testing.assert_array_equal(read_case(IMAGE, placed(atlas), 50).mask, atlas == 50)


class TestSlicerSegmentations:
    @pytest.fixture
    def layered(self, tmp_path):
        """Tumour and node on the first layer, and on the second a margin that overlaps the tumour."""
        array = np.zeros((*SHAPE, 2), np.uint8)
        array[..., 0] = lesion()
        array[5, 1:3, 1:3, 0] = 2
        array[1:5, 1:9, 2:7, 1] = 1
        image = placed(array)
        for place, segment in enumerate([("Tumör", 1, 0), ("margin", 1, 1), ("node", 2, 0), ("undrawn", 3, 0)]):
            for key, value in zip(("Name", "LabelValue", "Layer"), segment, strict=True):
                image.SetMetaData(f"Segment{place}_{key}", str(value))
        return saved(image, tmp_path / "regions.seg.nrrd"), array

    @pytest.mark.parametrize(
        ("labels", "layer", "value"),
        [
            (["Tumör"], 0, 1),
            (["MARGIN "], 1, 1),
            (["node"], 0, 2),
            ([2], 0, 2),
            (["1@1"], 1, 1),
            (["@1", 1], 1, 1),
            ([None, "1@0"], 0, 1),
            (["GTV|tumör"], 0, 1),
        ],
    )
    def test_a_segment_is_found_on_its_own_layer(self, layered, labels, layer, value):
        path, array = layered
        np.testing.assert_array_equal(read_case(IMAGE, path, *labels).mask, array[..., layer] == value)

    def test_doubt_about_the_segment_is_refused(self, layered):
        assert "'Tumör', 'margin', 'node'" in refusal(IMAGE, layered[0])
        assert "1@0 'Tumör', 1@1 'margin'" in refusal(IMAGE, layered[0], 1)
        assert "'undrawn' is empty" in refusal(IMAGE, layered[0], "undrawn")

    def test_segments_saved_by_slicer_have_the_voxels_that_the_file_stores(self, data):
        folder = data / "files/slicer_seg_nrrd"
        path = folder / "SegmentationOverlapping.seg.nrrd"
        stored = np.frombuffer(gzip.decompress(path.read_bytes().split(b"\n\n", 1)[1]), np.uint8)
        stored = stored.reshape(34, 128, 128, 2)
        for name, expected in [("right lung", stored[..., 0] == 5), ("overlapping sphere", stored[..., 1] == 1)]:
            np.testing.assert_array_equal(read_case(folder / "CTChest4.nrrd", path, name).mask, expected)


class TestImageKinds:
    grey = (intensities()[0] % 256).astype(np.uint8)

    def pictures(self, tmp_path, channels):
        image = sitk.GetImageFromArray(np.stack(channels, axis=-1), isVector=True)
        return saved(image, tmp_path / "us.png"), saved(sitk.GetImageFromArray(lesion()[1] * 255), tmp_path / "m.png")

    @pytest.mark.parametrize("opacity", [[], [np.full_like(grey, 255)]])
    def test_a_grey_picture_stored_as_colour_is_grey_and_its_spacing_is_doubted(self, tmp_path, opacity):
        image, mask = self.pictures(tmp_path, [self.grey] * 3 + opacity)
        case = read_case(image, mask)
        np.testing.assert_array_equal(case.image.array, self.grey)
        np.testing.assert_array_equal(case.mask, lesion()[1])
        assert "no reliable pixel size" in case.notes[0]
        assert dimensions_of(image) == 2

    def test_a_colour_picture_asks_for_one_channel(self, tmp_path):
        assert "3 colour channels" in refusal(*self.pictures(tmp_path, [self.grey, self.grey, self.grey // 2]))

    def test_a_picture_mask_must_have_the_size_of_its_image(self, tmp_path):
        mask = self.pictures(tmp_path, [self.grey] * 3)[1]
        np.testing.assert_array_equal(read_case(IMAGE[:, :, 3:4], mask).mask, lesion()[1:2])
        assert "16 x 12 pixels and the image 15 x 12" in refusal(IMAGE[1:, :, 3:4], mask)

    def test_a_2d_mask_cannot_say_which_slice_it_is(self):
        assert "which of the 7 slices" in refusal(IMAGE, MASK[:, :, 1])

    def test_a_2d_file_meets_a_single_slice(self):
        image, mask = (placed(array, direction=np.eye(3).ravel()) for array in (intensities(), lesion()))
        np.testing.assert_array_equal(read_case(image[:, :, 1], mask[2:, :, 1:2]).mask, lesion()[1])
        np.testing.assert_array_equal(read_case(image[:, :, 1:2], mask[2:, :, 1]).mask, lesion()[1:2])

    @pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
    def test_a_fourth_axis_is_dropped_if_it_has_one_frame_and_refused_otherwise(self, tmp_path, suffix):
        image, mask = (saved(sitk.JoinSeries([one]), tmp_path / f"{id(one)}{suffix}") for one in (IMAGE, MASK))
        case = read_case(image, mask)
        np.testing.assert_array_equal(case.image.array, intensities())
        np.testing.assert_array_equal(case.mask, lesion())
        frames = saved(sitk.JoinSeries([IMAGE, IMAGE + 1, IMAGE + 2]), tmp_path / f"dynamic{suffix}")
        assert "3 colour channels or time frames" in refusal(frames, MASK)

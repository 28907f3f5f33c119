"""Real values, real sizes, and the choice of one image among several."""

import copy

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from robustrad.io.row import Choice
from support.dicom import changed, compressed, enhanced, item, without_position, written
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
    saved,
    saved_series,
    saved_structures,
)

IMAGE, MASK = placed(intensities()), placed(lesion())
PIXELS, SPOT = (intensities()[0] + 1000).astype(np.uint16), lesion()[1]


@pytest.fixture(params=["slices", "enhanced"])
def save(request, tmp_path):
    """Saves slices as single files, or shuffled in one enhanced file."""

    def saved_enhanced(slices):
        shuffled = [slices[place] for place in np.random.default_rng(0).permutation(len(slices))]
        return written(enhanced(shuffled), tmp_path / "enhanced.dcm")

    return saved_enhanced if request.param == "enhanced" else lambda slices: saved_series(slices, tmp_path / "scan")


def volumes(*tags_of_each):
    """One series with several images at each position. The nth has the intensities of seed n."""
    return [
        one
        for seed, tags in enumerate(tags_of_each)
        for one in dicom_slices(placed(intensities(seed=seed)), SeriesInstanceUID="1.2.9", **tags)
    ]


def chosen(path, **columns):
    return read_case(path, MASK, choice=Choice(**columns)).image.array


def one_position(pixels, **tags):
    """A multi-frame file that states only its first frame's position."""
    dataset = changed(dicom_slices(IMAGE), RescaleSlope=None, RescaleIntercept=None, **tags)[0]
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    return dataset


class TestValues:
    def test_each_frame_has_its_own_position_and_scale(self, save):
        slices, slopes = dicom_slices(IMAGE), np.array([1, 0.5, 2, 0.25, 100, 1.5, 1])
        for one, slope in zip(slices, slopes, strict=True):
            one.RescaleSlope, one.RescaleIntercept = slope, -3
        image = read_case(save(slices), MASK).image
        np.testing.assert_array_equal(image.array, intensities() * slopes[:, None, None] - 3)
        assert (*image.spacing, *image.origin, *image.direction) == pytest.approx(
            (*SPACING, *ORIGIN, *OBLIQUE), abs=1e-5
        )

    @pytest.mark.parametrize("signed", [0, 1])
    @pytest.mark.parametrize("bits", [12, 16])
    @pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (1, -1024), (1, 100), (3, 0), (-1, 0), (0.5, 0)])
    def test_values_and_their_type_are_those_of_itk(self, tmp_path, signed, bits, slope, intercept):
        one = dicom_slices(IMAGE, RescaleSlope=slope, RescaleIntercept=intercept)[1]
        one.set_pixel_data(intensities()[0] if signed else PIXELS, "MONOCHROME2", bits)
        path = written(one, tmp_path / "one.dcm")
        ours, theirs = read_case(path, MASK[:, :, 1:2]).image.array, sitk.GetArrayFromImage(sitk.ReadImage(path))
        np.testing.assert_array_equal(ours, theirs, strict=True)

    @pytest.mark.parametrize(
        "syntax",
        [
            *(uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian),
            *(uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless),
        ],
        ids=lambda syntax: syntax.name,
    )
    def test_no_transfer_syntax_changes_or_inverts_the_values(self, tmp_path, syntax):
        large = intensities((2, 120, 160))
        for z, one in enumerate(dicom_slices(placed(large), RescaleIntercept=-24)):
            compressed(one, syntax).PhotometricInterpretation = "MONOCHROME1"
            written(one, tmp_path / str(z))
        np.testing.assert_array_equal(read_case(tmp_path, MASK[:, :, :2]).image.array, large - 24)

    def test_a_real_world_mapping_takes_the_place_of_the_slope(self, save):
        mapping = item(RealWorldValueSlope=0.25, RealWorldValueIntercept=3.0)
        path = save(dicom_slices(IMAGE, RescaleSlope=7, RealWorldValueMappingSequence=[mapping]))
        np.testing.assert_array_equal(chosen(path), intensities() * 0.25 + 3)

    def test_mappings_may_cover_ranges_and_be_tables(self, tmp_path):
        line, table = item(RealWorldValueSlope=2.0), item(RealWorldValueLUTData=[0.5, 0.25, 8.0])
        for mapping, (first, last) in zip((line, table), [(0, 1), (2, 4)], strict=True):
            mapping.add_new("RealWorldValueFirstValueMapped", "SS", first)
            mapping.add_new("RealWorldValueLastValueMapped", "SS", last)
        stored = intensities() % 6
        path = saved_series(dicom_slices(placed(stored), RealWorldValueMappingSequence=[line, table]), tmp_path)
        np.testing.assert_array_equal(chosen(path), np.array([0, 2, 0.5, 0.25, 8, np.nan])[stored])

    def test_mappings_to_two_quantities_are_refused(self, tmp_path):
        mappings = [item(RealWorldValueSlope=slope, LUTLabel=name) for slope, name in [(2.0, "iodine"), (3.0, "Z")]]
        with pytest.raises(InputError, match="several quantities: iodine, Z"):
            chosen(saved_series(dicom_slices(IMAGE, RealWorldValueMappingSequence=mappings), tmp_path))

    def test_a_parametric_map_keeps_its_floats(self, tmp_path):
        dataset, adc = enhanced(dicom_slices(IMAGE), SOPClassUID=uid.ParametricMapStorage), intensities() / 1e6
        changed([dataset], PixelData=None, BitsStored=None, HighBit=None, PixelRepresentation=None, BitsAllocated=64)
        dataset.DoubleFloatPixelData = adc.tobytes()
        np.testing.assert_array_equal(chosen(written(dataset, tmp_path / "adc.dcm")), adc)

    @pytest.mark.parametrize("first", [0, 105])
    def test_a_dose_is_scaled_and_placed_by_its_offsets(self, tmp_path, first):
        stored, offsets = (intensities() + 1000).astype(np.uint16), [first + 2.5 * z for z in range(7)]
        dose = one_position(stored, Modality="RTDOSE", DoseGridScaling=0.01, GridFrameOffsetVector=offsets)
        case = read_case(written(changed([dose], SliceThickness=None)[0], tmp_path / "RD.dcm"), MASK)
        np.testing.assert_allclose(case.image.array[case.mask], stored[lesion() > 0] / 100)

    def test_spect_may_be_stored_from_the_head_down(self, tmp_path):
        top = dicom_slices(IMAGE)[-1]
        detector = item(**{key: top.get(key) for key in ("ImagePositionPatient", "ImageOrientationPatient")})
        tags = {"ImagePositionPatient": None, "ImageOrientationPatient": None, "SliceVector": list(range(1, 8))}
        spect = one_position(intensities()[::-1], Modality="NM", SpacingBetweenSlices=-2.5, **tags)
        spect.DetectorInformationSequence = [detector]
        case = read_case(written(spect, tmp_path / "nm.dcm"), MASK)
        np.testing.assert_array_equal(case.image.array[case.mask], intensities()[lesion() > 0])

    def test_a_slice_that_lost_its_slope_is_refused(self, save):
        slices = dicom_slices(IMAGE, RescaleSlope=0.5)
        del slices[2].RescaleSlope
        with pytest.raises(InputError, match="lacks the RescaleSlope"):
            chosen(save(slices))

    def test_a_mosaic_is_refused(self, tmp_path):
        with pytest.raises(InputError, match="mosaic"):
            chosen(saved_series(dicom_slices(IMAGE, ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"])[:1], tmp_path))


def ultrasound_region(centimetres, kind=1):
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3, "RegionDataType": kind}
    return item(PhysicalDeltaX=centimetres[0], PhysicalDeltaY=centimetres[1], **units)


class TestSizes:
    @pytest.mark.parametrize(
        "tags",
        [
            {"PixelSpacing": [0.3, 0.2], "ImagerPixelSpacing": [0.5, 0.5]},
            {"ImagerPixelSpacing": [0.3, 0.2]},
            {"NominalScannedPixelSpacing": [0.3, 0.2]},
            {"SequenceOfUltrasoundRegions": [ultrasound_region((1.0, 1.0), 2), ultrasound_region((0.02, 0.03))]},
        ],
        ids=lambda tags: next(iter(tags)),
    )
    @pytest.mark.parametrize("mask_shape", [SPOT.shape, (1, *SPOT.shape)])
    def test_a_flat_image_has_its_real_pixel_size_whatever_its_mask_says(self, tmp_path, tags, mask_shape):
        mask = sitk.GetImageFromArray(SPOT.reshape(mask_shape))
        mask.SetSpacing([0.25] * len(mask_shape))
        case = read_case(written(without_position(PIXELS, **tags), tmp_path / "image.dcm"), mask)
        assert case.image.spacing == pytest.approx((0.2, 0.3, 1))
        np.testing.assert_array_equal(case.mask[0], SPOT)

    def test_a_cropped_mask_with_another_pixel_size_is_refused(self, tmp_path):
        path = written(without_position(PIXELS, PixelSpacing=[2, 2]), tmp_path / "image.dcm")
        with pytest.raises(InputError, match="pixels of 1 mm and the image of 2 mm"):
            read_case(path, sitk.GetImageFromArray(SPOT[:9]))

    def test_ultrasound_views_of_two_scales_are_refused(self, tmp_path):
        regions = [ultrasound_region((0.02, 0.02)), ultrasound_region((0.04, 0.04))]
        path = written(without_position(PIXELS, SequenceOfUltrasoundRegions=regions), tmp_path / "us.dcm")
        with pytest.raises(InputError, match="different pixel sizes"):
            read_case(path, sitk.GetImageFromArray(SPOT))

    @pytest.mark.parametrize(("tags", "depth"), [({}, 2.5), ({"SpacingBetweenSlices": 3}, 3)])
    def test_a_lone_slice_has_its_thickness(self, tmp_path, tags, depth):
        path = written(dicom_slices(IMAGE, **tags)[1], tmp_path / "one.dcm")
        assert read_case(path, MASK[:, :, 1:2]).image.spacing == (0.5, 0.8, depth)


def moved(slices, places):
    """Puts each slice at an (x, y, z) index of ``IMAGE``."""
    for one, place in zip(slices, places, strict=True):
        point = IMAGE.TransformContinuousIndexToPhysicalPoint([float(index) for index in place])
        one.ImagePositionPatient = np.round(point, 6).tolist()
    return slices


class TestTiltAndGaps:
    def test_a_tilted_cylinder_is_upright_again(self, save, tmp_path):
        # Each slice starts one row further on, so a column of tissue moves up by one row in each.
        tissue, shifted = intensities((7, 19, 16)), np.zeros(SHAPE, np.int16)
        for z in range(7):
            shifted[z] = tissue[z, z : z + 12]
        slices = moved(dicom_slices(placed(shifted)), [(0, z, z) for z in range(7)])
        outlines = [rectangle(IMAGE, z, (2, 9), (6, 10)) for z in range(1, 6)]
        case = read_case(save(slices), saved_structures({"GTV": outlines}, tmp_path / "RS.dcm"))
        assert np.argwhere(case.mask)[[0, -1]].tolist() == [[1, 6, 2], [5, 9, 8]]
        np.testing.assert_array_equal(case.image.array[case.mask], tissue[1:6, 6:10, 2:9].ravel())
        assert (*case.image.spacing, *case.image.direction) == pytest.approx((*SPACING, *OBLIQUE), abs=1e-5)
        assert [note[:36] for note in case.notes] == ["The image is sheared by 17.7 degrees"]

    @pytest.mark.parametrize(
        "places",
        [[(0, -0.7 * z, z) for z in range(7)], [(0, 0.4 * z, z) for z in (0, 1, 2, 3, 4, 7, 10)]],
        ids=["tilt", "tilt and gaps"],
    )
    def test_a_mask_drawn_on_the_slices_as_itk_stacks_them_marks_the_same_voxels(self, tmp_path, places):
        slices = moved(dicom_slices(IMAGE), places)
        stacked = sitk.ReadImage([str(written(one, tmp_path / "ct" / str(z))) for z, one in enumerate(slices)])
        mask = sitk.GetImageFromArray(lesion())
        mask.CopyInformation(stacked)
        case = read_case(tmp_path / "ct", saved(mask, tmp_path / "mask.nrrd"))
        np.testing.assert_array_equal(case.image.array[case.mask], intensities()[lesion() > 0])
        assert case.image.spacing == pytest.approx(SPACING)

    @pytest.mark.parametrize("lost", [1, 2, 3])
    def test_a_slice_missing_in_the_region_is_named(self, save, lost):
        slices = dicom_slices(IMAGE)
        del slices[lost]
        with pytest.raises(InputError, match=f"slice is missing .* slices {lost} and {lost + 1} are 5 mm apart"):
            chosen(save(slices))

    def test_contours_on_both_sides_of_a_missing_slice_are_refused(self, tmp_path):
        slices, outlines = dicom_slices(IMAGE), [rectangle(IMAGE, z, (2, 9), (6, 10)) for z in (2, 4)]
        del slices[3]
        with pytest.raises(InputError, match="slice is missing"):
            read_case(saved_series(slices, tmp_path), saved_structures({"GTV": outlines}, tmp_path / "RS.dcm"))

    def test_a_slice_missing_elsewhere_is_interpolated(self, save):
        slices, expected = dicom_slices(IMAGE), intensities()
        del slices[5]
        expected[5] = np.rint((expected[4] + expected[6]) / 2)
        case = read_case(save(slices), MASK)
        np.testing.assert_array_equal(case.image.array, expected, strict=True)
        np.testing.assert_array_equal(case.mask, lesion())
        assert "unevenly spaced" in case.notes[0]

    @pytest.mark.parametrize(("planes", "gap", "slices"), [((1, 2), 2.5, [1, 2]), ((4.6, 6.2), 4, [4, 5])])
    def test_the_region_keeps_the_slices_of_its_own_part_of_the_scan(self, tmp_path, planes, gap, slices):
        series = moved(dicom_slices(IMAGE), [(0, 0, z) for z in (0, 1, 2, 3, 4.6, 6.2, 7.8)])
        outlines = [rectangle(IMAGE, z, (2, 9), (6, 10)) for z in planes]
        case = read_case(saved_series(series, tmp_path), saved_structures({"GTV": outlines}, tmp_path / "RS.dcm"))
        np.testing.assert_array_equal(case.image.array[case.mask], intensities()[slices, 6:10, 2:9].ravel())
        assert case.image.spacing[2] == pytest.approx(gap)

    def test_slices_that_zigzag_are_refused(self, save):
        with pytest.raises(InputError, match="do not lie along one line"):
            chosen(save(moved(dicom_slices(IMAGE), [(3 * (z % 2), 0, z) for z in range(7)])))


class TestChoices:
    def test_a_b_value_is_asked_for_and_chosen(self, save):
        path = save(volumes({"DiffusionBValue": 0.0}, {"DiffusionBValue": 800.0}))
        np.testing.assert_array_equal(chosen(path, b_value="800"), intensities(seed=1))
        np.testing.assert_array_equal(chosen(path, b_value="0"), intensities(seed=0))
        with pytest.raises(InputError, match=r"b-values 0, 800\. Choose one in the column 'b_value'"):
            chosen(path, frame="1")
        with pytest.raises(InputError, match="no b_value '1000'; its header states 0, 800"):
            chosen(path, b_value="1000")

    @pytest.mark.parametrize(
        ("maker", "tag", "vr", "stored"),
        [
            ("SIEMENS", 0x0019100C, "IS", lambda b: b),
            ("GE MEDICAL SYSTEMS", 0x00431039, "IS", lambda b: [1_000_000_000 + b, 8, 0, 0]),
            ("Philips", 0x20011003, "FL", float),
        ],
    )
    def test_a_vendors_private_b_value_counts(self, tmp_path, maker, tag, vr, stored):
        slices = volumes({"Manufacturer": maker}, {"Manufacturer": maker})
        for place, one in enumerate(slices):
            one.add_new(tag, vr, stored(50 if place < 7 else 1000))
        np.testing.assert_array_equal(chosen(saved_series(slices, tmp_path), b_value="1000"), intensities(seed=1))

    @pytest.mark.parametrize(("echo", "seed"), [("1", 1), ("2", 0), ("2,3 ms", 1), ("80", 0)])
    def test_an_echo_is_chosen_by_number_or_time(self, save, echo, seed):
        path = save(volumes({"EffectiveEchoTime": 80.0}, {"EffectiveEchoTime": 2.3}))
        np.testing.assert_array_equal(chosen(path, echo=echo), intensities(seed=seed))
        with pytest.raises(InputError, match=r"echoes 2\.3 ms, 80 ms"):
            chosen(path)

    def test_a_time_frame_is_counted_in_order_of_time(self, save):
        path = save(volumes(*({"TemporalPositionIndex": number} for number in (10, 2, 3))))
        np.testing.assert_array_equal(chosen(path, frame="3"), intensities(seed=0))
        with pytest.raises(InputError, match=r"several images at one position.*'frame', from 1 to 3"):
            chosen(path)
        with pytest.raises(InputError, match="no frame '4'"):
            chosen(path, frame="4")

    def test_positions_that_are_rounded_differently_are_the_same(self, save):
        slices = volumes({"DiffusionBValue": 0.0}, {"DiffusionBValue": 800.0})
        moved(slices[7:], [(0, 0, z + 0.004) for z in range(7)])
        with pytest.raises(InputError, match="b-values 0, 800"):
            chosen(save(slices))

    def test_time_frames_may_pass_midnight(self, tmp_path):
        times = [("20240102", "0001"), ("20240101", "235930.5")]
        slices = volumes(*({"AcquisitionDate": day, "AcquisitionTime": time} for day, time in times))
        np.testing.assert_array_equal(chosen(saved_series(slices, tmp_path), frame="1"), intensities(seed=1))

    def test_time_frames_with_one_missing_are_refused(self, save):
        with pytest.raises(InputError, match="2 at some and 1 at others"):
            chosen(save(volumes({"TemporalPositionIndex": 1}, {"TemporalPositionIndex": 2})[1:]), frame="1")

    def test_time_frames_without_an_order_are_refused(self, tmp_path):
        with pytest.raises(InputError, match="no tag gives their order"):
            chosen(saved_series(volumes({}, {}), tmp_path), frame="1")

    def test_blank_slices_that_recur_in_time_are_no_copies(self, tmp_path):
        slices = volumes({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2})
        slices[7].PixelData = slices[0].PixelData
        again = changed(copy.deepcopy(slices[3:4]), SOPInstanceUID=uid.generate_uid())
        np.testing.assert_array_equal(
            chosen(saved_series(slices + again, tmp_path), frame="2")[1:], intensities(seed=1)[1:]
        )

    @pytest.mark.parametrize("cell", ["7", "Venous ", "1.2.7", "mr"])
    def test_a_series_is_chosen_by_any_of_its_names(self, tmp_path, cell):
        saved_series(dicom_slices(IMAGE, SeriesDescription="arterial", SeriesNumber=6), tmp_path)
        names = {"SeriesDescription": "venous", "SeriesNumber": 7, "SeriesInstanceUID": "1.2.7", "Modality": "MR"}
        saved_series(dicom_slices(placed(intensities(seed=1)), **names), tmp_path)
        np.testing.assert_array_equal(chosen(tmp_path, series=cell), intensities(seed=1))
        with pytest.raises(InputError, match=r"holds 2 series: .*7 MR 'venous' \(7 files\).*column 'series'"):
            chosen(tmp_path)
        with pytest.raises(InputError, match="has no series 'delayed'"):
            chosen(tmp_path, series="delayed")

    def test_a_frame_and_a_colour_of_a_cine_loop_are_chosen(self, tmp_path):
        loop = np.random.default_rng(0).integers(0, 255, (4, *SPOT.shape, 3), np.uint8)
        path = written(without_position(loop, uid.UltrasoundMultiFrameImageStorage, "RGB"), tmp_path / "us.dcm")
        on_loop = np.zeros(loop.shape[:3], np.uint8)
        on_loop[2] = SPOT
        for mask in map(sitk.GetImageFromArray, (SPOT, on_loop)):
            case = read_case(path, mask, choice=Choice(frame="3", channel="green"))
            np.testing.assert_array_equal(case.image.array[case.mask], loop[2, ..., 1][SPOT > 0])
        with pytest.raises(InputError, match="column 'frame'"):
            read_case(path, mask)
        with pytest.raises(InputError, match="outside the image"):
            read_case(path, mask, choice=Choice(frame="1", channel="green"))
        with pytest.raises(InputError, match="colour channels"):
            read_case(path, mask, choice=Choice(frame="3"))

    @pytest.mark.parametrize("name", ["SC_rgb_dcmtk_+eb+cy+s2.dcm", "examples_palette.dcm", "SC_rgb_jpeg_gdcm.dcm"])
    def test_compressed_and_palette_colours_are_those_of_itk(self, name):
        path = pydicom.data.get_testdata_file(name, download=False)
        theirs = sitk.GetArrayFromImage(sitk.ReadImage(path))[..., 0]
        mask = sitk.GetImageFromArray(np.ones(theirs.shape, np.uint8))
        np.testing.assert_array_equal(read_case(path, mask, choice=Choice(channel="red")).image.array, theirs)

    def test_a_concatenation_needs_all_its_parts(self, tmp_path):
        slices = dicom_slices(IMAGE)
        written(enhanced(slices[:4], InConcatenationTotalNumber=2), tmp_path / "a")
        with pytest.raises(InputError, match="1 of the 2 files"):
            chosen(tmp_path)
        written(enhanced(slices[4:], InConcatenationTotalNumber=2), tmp_path / "b")
        np.testing.assert_array_equal(chosen(tmp_path), intensities())

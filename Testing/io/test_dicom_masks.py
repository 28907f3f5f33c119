"""What contours enclose, and how far the planes of an RTSTRUCT or SEG reach."""

import numpy as np
import pydicom
import pytest
from pydicom import uid
from scipy import ndimage

from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from robustrad.io.row import Choice
from support.dicom import DEFLATED_FRAMES, changed, highdicom_seg, plain_seg, referring, without_position, written
from support.scans import SHAPE, dicom_slices, intensities, lesion, placed, rectangle, saved_series, saved_structures

IMAGE = placed(intensities())
TALL = placed(intensities((24, 12, 16)))
BLOCK = np.zeros(SHAPE[1:], np.uint8)
BLOCK[2:5, 1:7] = 1


def outline(points, z=3, digits=6):
    points = [IMAGE.TransformContinuousIndexToPhysicalPoint((float(x), float(y), z)) for x, y in points]
    return np.round(points, digits)


def plane_of(outlines, tmp_path, kind="CLOSED_PLANAR"):
    dataset = pydicom.dcmread(saved_structures({"GTV": outlines}, tmp_path / "RS.dcm"))
    changed(dataset.ROIContourSequence[0].ContourSequence, ContourGeometricType=kind)
    return read_case(IMAGE, written(dataset, tmp_path / "RS.dcm")).mask[3]


def boxes(*sides):
    return [rectangle(IMAGE, 3, *one) for one in sides]


def filled(x, y):
    plane = np.zeros(SHAPE[1:], bool)
    plane[slice(*y), slice(*x)] = True
    return plane


def slices_in(case):
    return np.flatnonzero(case.mask.any(axis=(1, 2))).tolist()


class TestContours:
    @pytest.mark.parametrize("digits", [6, 2])
    def test_a_disc_traced_through_its_edge_pixels_keeps_them(self, tmp_path, digits):
        y, x = np.indices(SHAPE[1:])
        disc = np.hypot(x - 7, y - 6) < 4.6
        edge = np.argwhere(disc & ~ndimage.binary_erosion(disc))[:, ::-1]
        edge = edge[np.argsort(np.arctan2(edge[:, 1] - 6, edge[:, 0] - 7))]
        np.testing.assert_array_equal(plane_of([outline(edge, digits=digits)], tmp_path), disc)

    def test_a_traced_hole_leaves_the_pixels_on_its_path(self, tmp_path):
        outer, hole = [(1, 1), (9, 1), (9, 8), (1, 8)], [(1, 3), (6, 3), (6, 6), (1, 6)]
        expected = filled((1, 10), (1, 9)) & ~filled((2, 6), (4, 6))
        np.testing.assert_array_equal(plane_of([outline(outer), outline(hole)], tmp_path), expected)

    def test_a_traced_pixel_or_line_is_kept(self, tmp_path):
        plane = plane_of([outline([(2, 2)]), outline([(5, 5), (8, 8)])], tmp_path)
        assert np.argwhere(plane).tolist() == [[2, 2], [5, 5], [6, 6], [7, 7], [8, 8]]

    def test_overlapping_and_repeated_contours_count_once(self, tmp_path):
        first, second = ((1, 8), (1, 6)), ((5, 12), (3, 9))
        outlines = [*boxes(first, second, first), boxes(second)[0][::-1]]
        np.testing.assert_array_equal(plane_of(outlines, tmp_path), filled(*first) | filled(*second))

    def test_holes_stay_with_their_islands_even_if_all_is_repeated(self, tmp_path):
        outer, hole, island = ((0, 15), (0, 11)), ((2, 12), (2, 9)), ((4, 7), (4, 7))
        expected = filled(*outer) & ~filled(*hole) | filled(*island)
        np.testing.assert_array_equal(plane_of(boxes(island, outer, hole) * 2, tmp_path), expected)

    def test_a_contour_in_the_bay_of_another_is_no_hole(self, tmp_path):
        bay = np.array([(0, 0), (12, 0), (12, 3), (3, 3), (3, 10), (0, 10)]) - 0.5
        expected = filled((0, 12), (0, 3)) | filled((0, 3), (0, 10)) | filled((2, 8), (2, 8))
        np.testing.assert_array_equal(plane_of([outline(bay), *boxes(((2, 8), (2, 8)))], tmp_path), expected)

    def test_overlaps_cancel_only_if_the_file_says_so(self, tmp_path):
        first, second = ((1, 8), (1, 6)), ((5, 12), (3, 9))
        plane = plane_of(boxes(first, second), tmp_path, "CLOSEDPLANAR_XOR")
        np.testing.assert_array_equal(plane, filled(*first) ^ filled(*second))

    def test_a_contour_of_an_unknown_type_is_not_dropped(self, tmp_path):
        with pytest.raises(InputError, match="unknown type 'CLOSED'"):
            plane_of(boxes(((1, 8), (1, 6))), tmp_path, "CLOSED")


class TestContourPlanes:
    def measured(self, tmp_path, planes, drawn_on, others=()):
        slices, structures = dicom_slices(TALL), {"body": others, "GTV": planes}
        outlines = {name: [rectangle(TALL, z, (1, 7), (2, 5)) for z in held] for name, held in structures.items()}
        path = saved_structures(outlines, tmp_path / "RS.dcm")
        referring(path, slices=[(slices if drawn_on == "these" else dicom_slices(TALL))[int(z)] for z in planes])
        return slices_in(read_case(saved_series(slices, tmp_path), path, "GTV"))

    @pytest.mark.parametrize(
        ("planes", "expected"),
        [
            ([4, 7], range(3, 9)),
            ([2, 3, 4, 7, 10, 13], range(2, 15)),
            ([1.2, 2.2, 3.2, 4.8, 6.4, 8], range(1, 9)),
            ([1, 4, 7, 19, 22], [*range(9), *range(18, 24)]),
            ([2, 20], [2, 20]),
        ],
        ids=["two thick", "thin then thick", "between slices", "two lesions", "too far apart"],
    )
    def test_contours_of_another_series_cover_its_slices(self, tmp_path, planes, expected):
        assert self.measured(tmp_path, planes, "others") == list(expected)

    def test_a_lone_contour_is_as_thick_as_the_other_structures_slices(self, tmp_path):
        assert self.measured(tmp_path, [7], "others", others=[1, 4, 7, 10]) == [6, 7, 8]

    def test_contours_on_this_series_cover_only_their_own_slices(self, tmp_path):
        assert self.measured(tmp_path, [2, 5, 8], "these") == [2, 5, 8]

    def test_a_wrong_frame_of_reference_is_excused_by_the_right_slices(self, tmp_path):
        slices = dicom_slices(IMAGE)
        path = saved_structures({"GTV": boxes(((1, 7), (2, 5)))}, tmp_path / "RS.dcm", frame="1.2.99")
        assert read_case(saved_series(slices, tmp_path), referring(path, slices=slices[3:4])).mask.sum() == 18

    def test_contours_choose_the_time_frame_that_they_were_drawn_on(self, tmp_path):
        phases = [
            dicom_slices(placed(intensities(seed=n)), SeriesInstanceUID="1.2", AcquisitionNumber=n) for n in (1, 2)
        ]
        path = saved_structures({"GTV": boxes(((1, 7), (2, 5)))}, tmp_path / "RS.dcm")
        folder = saved_series(phases[0] + phases[1], tmp_path)
        referring(path, slices=phases[1][3:4])
        np.testing.assert_array_equal(read_case(folder, path).image.array, intensities(seed=2))
        np.testing.assert_array_equal(
            read_case(folder, path, choice=Choice(frame="1")).image.array, intensities(seed=1)
        )


class TestSeg:
    @pytest.mark.parametrize(
        "syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, DEFLATED_FRAMES]
    )
    @pytest.mark.parametrize("columns", range(9, 16))
    def test_frames_need_not_end_on_a_byte(self, tmp_path, syntax, columns):
        noise = np.random.default_rng(columns).integers(0, 2, (7, 11, columns), np.uint8)
        image = IMAGE[:columns, :11]
        path = written(plain_seg(image, dict(enumerate(noise)), 2.5, syntax), tmp_path / "seg.dcm")
        np.testing.assert_array_equal(read_case(image, path).mask, noise)

    @pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless])
    @pytest.mark.parametrize("maximum", [1, 255])
    def test_a_fractional_seg_of_zeros_and_ones_is_binary(self, tmp_path, syntax, maximum):
        options = {"transfer_syntax_uid": syntax, "max_fractional_value": maximum}
        seg = changed(
            [highdicom_seg(dicom_slices(IMAGE), lesion(), "FRACTIONAL", **options)], MaximumFractionalValue=255
        )
        np.testing.assert_array_equal(read_case(IMAGE, written(seg[0], tmp_path / "seg.dcm")).mask, lesion())

    def test_frames_padded_to_a_byte_are_refused(self, tmp_path):
        seg = plain_seg(IMAGE, dict.fromkeys(range(5), BLOCK[:11, :15]), 2.5)
        seg.PixelData = 5 * np.packbits(BLOCK[:11, :15], bitorder="little").tobytes()
        with pytest.raises(InputError, match="pads each frame"):
            read_case(IMAGE, written(seg, tmp_path / "seg.dcm"))

    @pytest.mark.parametrize(
        ("planes", "thickness", "measures", "expected"),
        [
            ([4, 7, 13], 7.5, {}, [*range(3, 9), 12, 13, 14]),
            ([7], 7.5, {}, [6, 7, 8]),
            ([4, 7, 10], 6, {}, range(3, 12)),
            ([4, 7, 10], 2.5, {"SpacingBetweenSlices": 7.5}, range(3, 12)),
            ([4, 7, 10], 2.5, {}, [4, 7, 10]),
            ([4, 5, 7], 5, {}, [4, 5, 7]),
        ],
        ids=["thick", "lone", "thick with gaps", "stated spacing", "skipping", "overlapping"],
    )
    def test_frames_cover_the_slices_that_they_are_thick(self, tmp_path, planes, thickness, measures, expected):
        path = written(plain_seg(TALL, dict.fromkeys(planes, BLOCK), thickness, **measures), tmp_path / "seg.dcm")
        assert slices_in(read_case(saved_series(dicom_slices(TALL), tmp_path), path)) == list(expected)

    def test_frames_of_a_series_with_two_thicknesses_leave_no_stripes(self, tmp_path):
        seg = plain_seg(TALL, dict.fromkeys([2, 3, 4, 6, 9, 12], BLOCK), 2.5)
        for groups in seg.PerFrameFunctionalGroupsSequence[3:]:
            groups.PixelMeasuresSequence = [pydicom.Dataset()]
            groups.PixelMeasuresSequence[0].SliceThickness = 7.5
        assert slices_in(read_case(TALL, written(seg, tmp_path / "seg.dcm"))) == list(range(2, 14))

    def test_a_seg_of_a_tilted_series_marks_its_pixels(self, tmp_path):
        slices = dicom_slices(placed(intensities(), direction=np.eye(3).ravel()))
        for z, one in enumerate(slices):
            one.ImagePositionPatient[1] = 23 + z
        case = read_case(saved_series(slices, tmp_path), written(highdicom_seg(slices, lesion()), tmp_path / "seg.dcm"))
        np.testing.assert_array_equal(case.image.array[case.mask], intensities()[lesion() > 0])

    def test_a_seg_without_positions_finds_its_radiograph_and_no_other(self, tmp_path):
        views = [without_position(intensities(seed=seed)[0], SeriesInstanceUID="1.2") for seed in range(2)]
        path = written(highdicom_seg(views[1:], BLOCK), tmp_path / "seg.dcm")
        case = read_case(saved_series(views, tmp_path / "views"), path)
        np.testing.assert_array_equal(case.image.array[case.mask], intensities(seed=1)[0][BLOCK > 0])
        with pytest.raises(InputError, match="drawn on another image"):
            read_case(written(views[0], tmp_path / "other.dcm"), path)

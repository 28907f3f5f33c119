"""NIfTI and Analyze files as nibabel writes them, against the values that went in and against ITK."""

import gzip
import struct

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from robustrad.errors import InputError
from robustrad.io.images.case import dimensions_of, read_case
from robustrad.io.images.files import files_of, read_layers
from robustrad.io.row import Choice
from support.scans import OBLIQUE, ORIGIN, SPACING, intensities, lesion, placed, saved

MASK = placed(lesion())
AFFINE = np.eye(4)
AFFINE[:3] = np.column_stack([np.reshape(OBLIQUE, (3, 3)) * SPACING, ORIGIN]) * [[-1], [-1], [1]]
MOVED = nib.affines.from_matvec(Rotation.from_rotvec([0, 0.02, 0.05]).as_matrix(), [1.2, -0.7, 0.9]) @ AFFINE


@pytest.fixture
def written(tmp_path):
    def written(array, sform=AFFINE, qform=AFFINE, name="image.nii.gz", kind=nib.Nifti1Image, code=2, **fields):
        image = kind(array.T, None)
        image.header.set_zooms(SPACING + (1,) * (array.ndim - 3))
        image.header.set_qform(qform, int(qform is not None))
        image.header.set_sform(sform, code * (sform is not None))
        for field, value in fields.items():
            image.header[field] = value
        nib.save(image, tmp_path / name)
        return tmp_path / name

    return written


def patched(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def assert_is_the_scan(case):
    np.testing.assert_array_equal(case.image.array, intensities())
    np.testing.assert_array_equal(case.mask, lesion())
    assert case.image.spacing == pytest.approx(SPACING)


@pytest.mark.parametrize("seed", range(12))
def test_the_geometry_of_an_ordinary_file_is_the_one_that_itk_reads(written, seed):
    random = np.random.default_rng(seed)
    axes = Rotation.random(rng=random).as_matrix() * random.uniform(0.3, 5, 3) * random.choice([-1, 1], 3)
    affine = nib.affines.from_matvec(axes, random.normal(0, 200, 3))
    pixdim = [1 if np.linalg.det(axes) > 0 else -1, *np.linalg.norm(axes, axis=0), 1, 1, 1, 1]
    sform, qform = [(affine, affine), (affine, None), (None, affine), (None, None)][seed % 4]
    path = written(intensities(), sform, qform, pixdim=pixdim, xyzt_units=seed % 3 + 1)
    (ours,), theirs = read_layers(path).volumes, sitk.ReadImage(path)
    assert (ours.spacing, ours.origin) == (theirs.GetSpacing(), theirs.GetOrigin())
    assert ours.direction == pytest.approx(theirs.GetDirection(), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nib.Nifti2Image),
        ("a.nii.gz", nib.Nifti2Image),
        ("a.img", nib.Nifti2Pair),
        ("a.hdr.gz", nib.Nifti1Pair),
    ],
)
def test_nifti_2_and_pairs_are_read(written, name, kind):
    path = written(intensities(), name=name, kind=kind)
    assert_is_the_scan(read_case(path, MASK))
    assert dimensions_of(path) == 3


def test_a_big_endian_nifti_2_with_an_extension_is_read(tmp_path):
    image = nib.Nifti2Image(intensities().T, AFFINE, nib.Nifti2Header(endianness=">"), dtype="i2")
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"x" * 999))
    nib.save(image, tmp_path / "a.nii.gz")
    assert_is_the_scan(read_case(tmp_path / "a.nii.gz", MASK))


def test_the_content_says_whether_a_file_is_gzipped(written, tmp_path):
    plain = written(intensities(), name="a.nii").read_bytes()
    in_pieces = b"".join(gzip.compress(plain[start : start + 200]) for start in range(0, len(plain), 200))
    for name, content in [("b.nii.gz", plain), ("c.nii", gzip.compress(plain)), ("d.nii.gz", in_pieces + bytes(9))]:
        (tmp_path / name).write_bytes(content)
        assert_is_the_scan(read_case(tmp_path / name, MASK))


@pytest.mark.parametrize(
    ("header", "voxels"), [("U.HDR", "U.IMG"), ("z.hdr.gz", "z.img.gz"), ("a.b.hdr", "a.b.img.gz"), ("M.hdr", "M.IMG")]
)
def test_either_file_of_a_pair_leads_to_both(written, tmp_path, header, voxels):
    written(intensities(), name="pair.hdr", kind=nib.Nifti1Pair)
    for old, new in [("pair.hdr", header), ("pair.img", voxels)]:
        content = (tmp_path / old).read_bytes()
        (tmp_path / new).write_bytes(gzip.compress(content) if new.endswith(".gz") else content)
    for given in (header, voxels):
        assert files_of(tmp_path / given) == [tmp_path / header, tmp_path / voxels]
        assert_is_the_scan(read_case(tmp_path / given, MASK))
    (tmp_path / voxels).unlink()
    with pytest.raises(InputError, match=r"needs both a \.hdr and an \.img"):
        read_case(tmp_path / header, MASK)


class TestScale:
    @pytest.mark.parametrize("kind", [nib.Spm2AnalyzeImage, nib.Nifti1Pair])
    def test_a_pair_is_scaled(self, tmp_path, kind):
        nib.save(kind(intensities().T, np.diag([*SPACING, 1])), tmp_path / "a.hdr")
        (volume,) = read_layers(patched(tmp_path / "a.hdr", 112, "<2f", 0.25, -3)).volumes
        np.testing.assert_array_equal(volume.array, intensities() * 0.25 - 3)
        assert volume.spacing == pytest.approx(SPACING)

    def test_a_slope_of_0_means_no_scaling_at_all(self, written):
        assert_is_the_scan(read_case(patched(written(intensities(), name="a.nii"), 112, "<2f", 0, 5), MASK))

    @pytest.mark.parametrize("stored", ["u1", "i2"])
    @pytest.mark.parametrize("highest", [2, 7, 117])
    def test_labels_that_were_scaled_to_fit_their_type_are_recovered(self, tmp_path, stored, highest):
        array = lesion().astype(float)
        array[5, 1:3, 1:3] = highest
        nib.save(nib.Nifti1Image(array.T, AFFINE, dtype=stored), tmp_path / "m.nii")
        for label in (1, highest):
            np.testing.assert_array_equal(
                read_case(placed(intensities()), tmp_path / "m.nii", label).mask, array == label
            )

    def test_a_scaled_probability_map_is_still_fractional(self, tmp_path):
        array = lesion() * np.linspace(0.9, 1, 16)
        nib.save(nib.Nifti1Image(array.T, AFFINE, dtype="u1"), tmp_path / "m.nii")
        with pytest.raises(InputError, match="fractional"):
            read_case(placed(intensities()), tmp_path / "m.nii", 1)


class TestVoxelSize:
    ONES = [1] * 8

    @pytest.mark.parametrize(("unit", "factor"), [(1, 1e-3), (3, 1e3), (3 + 8, 1e3)])
    def test_metres_and_microns_become_millimetres(self, written, unit, factor):
        affine = np.diag([factor] * 3 + [1]) @ AFFINE
        assert_is_the_scan(read_case(written(intensities(), affine, affine, xyzt_units=unit), MASK))

    def test_a_pixdim_of_ones_is_a_placeholder(self, written):
        path = written(intensities(), qform=None, pixdim=self.ONES)
        assert_is_the_scan(read_case(path, MASK))
        assert_is_the_scan(read_case(path, placed(lesion(), spacing=(1, 1, 1))))

    @pytest.mark.parametrize("qform", [AFFINE, None])
    def test_an_sform_of_ones_is_a_placeholder(self, written, qform):
        image, mask = (written(array, np.eye(4), qform, f"{array.dtype}.nii") for array in (intensities(), lesion()))
        assert_is_the_scan(read_case(image, mask))

    def test_two_real_sizes_are_refused_and_both_named(self, written):
        with pytest.raises(InputError, match=r"1 x 1\.6 x 5 in its sform, and 0\.5 x 0\.8 x 2\.5 in pixdim"):
            read_case(written(intensities(), AFFINE @ np.diag([2, 2, 2, 1])), MASK)

    def test_a_size_of_0_is_taken_from_the_sform_or_refused(self, written):
        assert_is_the_scan(read_case(patched(written(intensities(), name="a.nii"), 88, "<f", 0), MASK))
        with pytest.raises(InputError, match=r"voxels measure 0\.5 x 0\.8 x 0"):
            read_case(patched(written(intensities(), None, name="a.nii"), 88, "<f", 0), MASK)


@pytest.mark.parametrize(("sform", "qform"), [(None, None), (None, AFFINE), (AFFINE, None)])
def test_a_mask_fits_whether_or_not_its_program_reversed_the_axis_of_a_negative_pixdim(written, sform, qform):
    path = patched(written(intensities(), sform, qform, "a.nii"), 80, "<f", -SPACING[0])
    by_itk = sitk.GetImageFromArray(lesion())
    by_itk.CopyInformation(sitk.ReadImage(path))
    for mask in (by_itk, written(lesion(), sform, qform)):
        assert_is_the_scan(read_case(path, mask))


class TestRegistered:
    """The sform has moved, and the qform has stayed."""

    def test_a_mask_on_another_grid_meets_the_image_where_the_sform_puts_it(self, written):
        finer = sitk.Expand(MASK, [3, 3, 3], sitk.sitkNearestNeighbor)
        assert_is_the_scan(read_case(written(intensities(), AFFINE, MOVED), finer))

    @pytest.mark.parametrize("code", [1, 2, 4])
    @pytest.mark.parametrize("mask", [MASK, MASK[2:13, 1:9, 1:5], sitk.DICOMOrient(MASK, "SAL")])
    def test_a_mask_saved_with_either_form_marks_the_same_voxels(self, written, mask, code):
        assert_is_the_scan(read_case(written(intensities(), AFFINE, MOVED, code=code), mask))
        assert_is_the_scan(read_case(written(intensities(), MOVED, AFFINE, code=code), mask))

    def test_the_mask_may_be_the_one_with_two_forms(self, written):
        assert_is_the_scan(read_case(placed(intensities()), written(lesion(), MOVED, AFFINE)))


class TestShear:
    @pytest.mark.parametrize("shear", [(0, 0, 0.47), (0, -0.3, 0), (0.2, 0.1, -0.25)])
    @pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
    def test_a_sheared_ball_keeps_its_values_its_volume_and_its_shape(self, written, shear, order):
        axes = np.array([[1, shear[0], shear[1]], [0, 1, shear[2]], [0, 0, 1]]) * (0.5, 0.6, 1.5)
        axes = (np.reshape(OBLIQUE, (3, 3)) @ axes)[:, order]
        size = np.array([60, 60, 20])[list(order)]
        points = (np.indices(size).T - size / 2) @ axes.T
        ball, values = np.linalg.norm(points, axis=-1) < 9, intensities(size[::-1])
        affine, pixdim = nib.affines.from_matvec(axes), [1, *np.linalg.norm(axes, axis=0), 1, 1, 1, 1]
        image, mask = (
            written(one, affine, None, f"{one.dtype}.nii", pixdim=pixdim) for one in (values, ball.view("u1"))
        )
        case = read_case(image, mask)
        assert sorted(case.image.array[case.mask]) == sorted(values[ball])
        assert np.prod(case.image.spacing) == pytest.approx(abs(np.linalg.det(axes)), rel=1e-6)
        centres = case.image.position(np.argwhere(case.mask)[:, ::-1])
        assert pdist(centres[::7]).max() == pytest.approx(18, abs=0.6)
        assert centres.mean(axis=0) == pytest.approx(axes @ (size / 2) * (-1, -1, 1), abs=0.1)
        assert "sheared by" in case.notes[-1]

    def test_pixdim_may_be_the_distance_between_tilted_slices(self, written):
        tilted = AFFINE @ nib.affines.from_matvec(np.array([[1, 0, 0], [0, 1, 1.4], [0, 0, 1]]))
        case = read_case(written(intensities(), tilted), MASK)
        assert case.image.spacing == pytest.approx(SPACING)
        np.testing.assert_array_equal(case.image.array[case.mask], intensities()[lesion() == 1])


class TestFurtherAxes:
    FRAMES = np.stack([intensities(seed=seed) for seed in (1, 0, 2)])

    @pytest.mark.parametrize("choice", [Choice(frame="2"), Choice(channel="2")])
    @pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
    @pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
    def test_a_column_chooses_along_the_fourth_axis(self, tmp_path, suffix, join, choice):
        path = saved(join([placed(frame) for frame in self.FRAMES]), tmp_path / f"a{suffix}")
        assert_is_the_scan(read_case(path, MASK, choice=choice))

    def test_a_mask_with_frames_gives_the_chosen_one(self, written):
        masks = np.stack([np.roll(lesion(), shift, axis=0) for shift in (1, 0, 2)])
        assert_is_the_scan(read_case(written(self.FRAMES), written(masks, name="m.nii"), choice=Choice(frame="2")))

    def test_frame_and_channel_choose_together(self, written):
        path = written(np.stack([self.FRAMES + 1, self.FRAMES]))
        assert_is_the_scan(read_case(path, MASK, choice=Choice(frame="2", channel="2")))
        with pytest.raises(InputError, match=r"no frame '4'.* from 1 to 3"):
            read_case(path, MASK, choice=Choice(frame="4", channel="2"))

    def test_colour_is_read_in_an_image_and_in_a_mask(self, written):
        colours = np.zeros(lesion().shape, [(name, "u1") for name in "RGB"])
        colours["R"], colours["G"] = lesion() * 255, lesion() * 128
        case = read_case(written(colours), written(colours), choice=Choice(channel="green"))
        np.testing.assert_array_equal(case.image.array, lesion() * 128)
        np.testing.assert_array_equal(case.mask, lesion())


def test_a_header_that_describes_too_few_voxels_is_refused(written):
    with pytest.raises(InputError, match="more voxels than its header describes"):
        read_case(patched(written(intensities(), name="a.nii"), 70, "<2h", 2, 8), MASK)

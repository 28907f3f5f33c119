import os
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image, ImageFilter

from robustrad.errors import InputError
from robustrad.io.images.case import dimensions_of, read_case, segments_in
from robustrad.io.row import Choice
from support.scans import dicom_slices, intensities, lesion, placed, saved, saved_series

GREY = (intensities((60, 80)) % 256).astype(np.uint8)
DISC = np.hypot(*np.ogrid[-27:33, -35:45]) < 17
SQUARE = np.pad(np.ones((9, 9), bool), ((4, 47), (66, 5)))
BOTH = (DISC + 2 * SQUARE).astype(np.uint8)
ORANGE, TEAL, BLACK = (255, 128, 0), (0, 128, 128), (0, 0, 0)


@pytest.fixture
def measured(tmp_path):
    def measured(picture, name="mask.png", label=None, **options):
        Image.fromarray(GREY).save(tmp_path / "image.png")
        (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(tmp_path / name, **options)
        return read_case(tmp_path / "image.png", tmp_path / name, label).mask

    return measured


def painted(indices, *colours):
    return np.array(colours, np.uint8)[indices.astype(int)]


def with_palette(indices, *colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


@pytest.mark.parametrize("name", ["m.png", "m.bmp", "m.tif"])
class TestColourMasks:
    def test_one_colour_on_black_is_the_region(self, measured, name):
        np.testing.assert_array_equal(measured(painted(DISC, BLACK, ORANGE), name), DISC)

    def test_several_colours_are_listed_and_chosen_by_their_code(self, measured, name):
        picture = painted(BOTH, BLACK, ORANGE, TEAL)
        with pytest.raises(InputError, match="several labels: '#008080', '#ff8000'"):
            measured(picture, name)
        np.testing.assert_array_equal(measured(picture, name, "#FF8000"), DISC)
        np.testing.assert_array_equal(measured(picture, name, "#008080+#ff8000"), BOTH > 0)

    def test_a_pure_colour_still_goes_by_its_value(self, measured, name):
        np.testing.assert_array_equal(measured(painted(DISC, BLACK, (255, 0, 0)), name, 255), DISC)
        value = 255 << 8 if name == "m.tif" else 255
        np.testing.assert_array_equal(measured(with_palette(DISC, BLACK, (255, 0, 0)), name, value), DISC)

    @pytest.mark.parametrize("background", [BLACK, (255, 255, 255)])
    def test_a_palettes_index_is_the_label(self, measured, tmp_path, name, background):
        picture = with_palette(BOTH, background, (128, 0, 0), (0, 128, 0))
        np.testing.assert_array_equal(measured(picture, name, 1), DISC)
        np.testing.assert_array_equal(measured(picture, name, 2), SQUARE)
        assert [one.number for one in segments_in(tmp_path / name)] == [1, 2]

    def test_black_is_the_background_wherever_it_is_in_the_palette(self, measured, name):
        np.testing.assert_array_equal(measured(with_palette(~DISC, ORANGE, BLACK), name), DISC)

    def test_one_bit_for_each_pixel_is_read(self, measured, name):
        np.testing.assert_array_equal(measured(Image.fromarray(DISC), name), DISC)


@pytest.mark.parametrize(
    "colours", [[(9, 9, 9, 0), (*ORANGE, 128)], [(*BLACK, 0), (*BLACK, 255)], [(255, 0), (255, 255)]]
)
def test_what_is_transparent_is_background(measured, colours):
    np.testing.assert_array_equal(measured(painted(DISC, *colours)), DISC)


@pytest.mark.parametrize("quality", [60, 75, 95])
@pytest.mark.parametrize("label", [None, 255])
@pytest.mark.parametrize(("mode", "name"), [("L", "m.jpg"), ("RGB", "m.jpeg"), ("L", "renamed.png")])
def test_a_jpeg_mask_gives_the_region_that_was_drawn(measured, quality, label, mode, name):
    picture = Image.fromarray(DISC).convert(mode)
    np.testing.assert_array_equal(measured(picture, name, label, format="JPEG", quality=quality), DISC)


@pytest.mark.parametrize("values", [(0, 1, 1), (0, 255, 128), (0, 255, 60), (BLACK, ORANGE, TEAL)])
def test_a_jpeg_mask_that_cannot_be_recovered_is_refused(measured, values):
    with pytest.raises(InputError, match="is a JPEG"):
        measured(painted(BOTH, *values), "m.jpg", quality=95)


def test_a_blurred_edge_is_not_dropped_without_a_word(measured):
    with pytest.raises(InputError, match="edge fades from 255"):
        measured(Image.fromarray(DISC).convert("L").filter(ImageFilter.GaussianBlur(1)), label=255)


def test_a_column_chooses_a_colour_channel(tmp_path):
    Image.fromarray(np.dstack([GREY // 2, GREY, GREY // 3])).save(tmp_path / "a.png")
    Image.fromarray(DISC).save(tmp_path / "m.png")
    case = read_case(tmp_path / "a.png", tmp_path / "m.png", choice=Choice(channel="Green"))
    np.testing.assert_array_equal(case.image.array, GREY)
    with pytest.raises(InputError, match="no frame '2'"):
        read_case(tmp_path / "a.png", tmp_path / "m.png", choice=Choice(frame="2"))


class TestStacks:
    @pytest.fixture
    def folders(self, tmp_path):
        """The slices are numbered from 7 to 13, which sort otherwise as text."""
        for name, array in [("ct", intensities()), ("mask", lesion())]:
            (tmp_path / name).mkdir()
            (tmp_path / name / "scan.log").touch()
            for z, plane in enumerate(array, 7):
                tifffile.imwrite(tmp_path / name / f"p2_z{z}.tif", plane)
        return tmp_path / "ct", tmp_path / "mask"

    def test_a_folder_of_slices_is_one_volume(self, folders):
        for mask in (folders[1], placed(lesion())):
            case = read_case(folders[0], mask)
            np.testing.assert_array_equal(case.image.array, intensities(), strict=True)
            np.testing.assert_array_equal(case.mask, lesion())
        assert "no reliable size" in case.notes[0]
        assert dimensions_of(folders[0]) == 3

    def test_a_preview_does_not_make_a_dicom_folder_a_stack_of_pictures(self, tmp_path):
        folder = saved_series(dicom_slices(placed(intensities())), tmp_path / "ct")
        for file in list(folder.iterdir()):
            file.rename(file.with_suffix(".dic"))
        Image.fromarray(GREY).save(folder / "preview.jpg")
        np.testing.assert_array_equal(read_case(folder, placed(lesion())).image.array, intensities())

    def test_a_missing_slice_or_a_stray_picture_is_refused(self, folders):
        (folders[0] / "p2_z9.tif").rename(folders[0] / "preview.tif")
        with pytest.raises(InputError, match="not one numbered stack"):
            read_case(*folders)
        (folders[0] / "preview.tif").unlink()
        with pytest.raises(InputError, match=r"slice is missing .* after 'p2_z8\.tif"):
            read_case(*folders)

    @pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif"])
    def test_a_tiffs_channels_and_voxel_size_come_from_its_description(self, tmp_path, name):
        array = np.stack([intensities(seed=1), intensities()], axis=1)
        if name == "imagej.tif":
            options = {
                "imagej": True,
                "resolution": (1 / 500, 1 / 800),
                "metadata": {"spacing": 2500, "unit": "micron"},
            }
        else:
            options = {
                "metadata": {
                    "PhysicalSizeX": 500,
                    "PhysicalSizeY": 800,
                    "PhysicalSizeZ": 2.5,
                    "PhysicalSizeZUnit": "mm",
                }
            }
        options["metadata"]["axes"] = "ZCYX"
        tifffile.imwrite(tmp_path / name, array, **options)
        case = read_case(tmp_path / name, placed(lesion()), choice=Choice(channel="2"))
        np.testing.assert_array_equal(case.image.array, intensities())
        assert case.image.spacing == pytest.approx((0.5, 0.8, 2.5))
        assert dimensions_of(tmp_path / name) == 3


def test_no_raw_warning_reaches_the_user(tmp_path, capfd):
    tifffile.imwrite(tmp_path / "a.tif", GREY, extratags=[(65000, "s", 0, "private", True)])
    Image.fromarray(DISC).save(tmp_path / "m.png")
    read_case(tmp_path / "a.tif", tmp_path / "m.png")
    read_case(saved(placed(intensities()), tmp_path / "a.hdr"), placed(lesion()))
    os.write(2, b"ours")
    assert capfd.readouterr() == ("", "ours")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no names that are not Unicode")
@pytest.mark.parametrize("suffix", [".png", ".tif", ".gipl", ".nii.gz", ".nrrd", ".mha"])
def test_a_name_that_is_not_utf8_is_read(tmp_path, suffix):
    folder = tmp_path / os.fsdecode(b"K\xf6ln")
    folder.mkdir()
    for name, array in [(b"M\xfcller", GREY), (b"mask", DISC.view("u1"))]:
        saved(sitk.GetImageFromArray(array), tmp_path / f"a{suffix}").rename(folder / (os.fsdecode(name) + suffix))
    code = "import sys; from robustrad.io.images.case import read_case; print(read_case(*sys.argv[1:]).mask.sum())"
    done = subprocess.run([sys.executable, "-c", code, *sorted(folder.iterdir())], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (str(DISC.sum()), "")

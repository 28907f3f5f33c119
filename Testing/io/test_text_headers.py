"""NRRD and MetaImage files, written here line by line after their specifications."""

import bz2
import gzip
import zlib

import numpy as np
import pytest
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.images.case import dimensions_of, read_case
from robustrad.io.images.files import files_of, read_layers
from support.scans import ORIGIN, SPACING, intensities, lesion, placed, saved

RAW = intensities().tobytes()
SLICES = [plane.tobytes() for plane in intensities()]
TEXT = " ".join(map(str, intensities().ravel())).encode()
NRRD = {
    "type": "short",
    "dimension": "3",
    "sizes": "16 12 7",
    "endian": "little",
    "encoding": "raw",
    "space": "left-posterior-superior",
    "space directions": "(0.5,0,0) (0,0.8,0) (0,0,2.5)",
    "space origin": "(-11,23,105)",
}
NO_SPACE = dict.fromkeys(("space", "space directions", "space origin"))
META = {
    "ObjectType": "Image",
    "NDims": "3",
    "DimSize": "16 12 7",
    "ElementSpacing": "0.5 0.8 2.5",
    "Offset": "-11 23 105",
    "ElementType": "MET_SHORT",
}
NUMBERED = {f"s{z:02}.raw": plane for z, plane in enumerate(SLICES, 1)}

# Each has the fields that differ, the bytes after the header, and further files.
NRRD_FORMS = {
    "raw": ({}, RAW, {}),
    "big-endian": ({"endian": "big"}, intensities().astype(">i2").tobytes(), {}),
    "gzip": ({"encoding": "gz"}, gzip.compress(RAW), {}),
    "bzip2": ({"encoding": "bzip2"}, bz2.compress(RAW), {}),
    "text": ({"encoding": "ASCII", "endian": None}, TEXT, {}),
    "hex": ({"encoding": "hex"}, RAW.hex("\n", 35).encode(), {}),
    "other spelling": ({"type": "int16_t", "space": "LPS"}, RAW + b"\n", {}),
    "RAS": (
        {"space": "RAS", "space directions": "(-0.5, 0, 0) (0, -0.8, 0) (0, 0, 2.5)", "space origin": "(11,-23,105)"},
        RAW,
        {},
    ),
    "LAS": (
        {
            "space": "left-anterior-superior",
            "space directions": "(.5,0,0) (0,-.8,0) (0,0,2.5)",
            "space origin": "(-11,-23,105)",
        },
        RAW,
        {},
    ),
    "centimetres": (
        {
            "space directions": "(.05,0,0) (0,.08,0) (0,0,.25)",
            "space origin": "(-1.1,2.3,10.5)",
            "space units": '"cm" "cm" "cm"',
        },
        RAW,
        {},
    ),
    "mixed units": (
        {
            "space directions": "(500,0,0) (0,800,0) (0,0,2.5)",
            "space origin": "(-11000,23000,105)",
            "space units": '"µm" "microns" "mm"',
        },
        RAW,
        {},
    ),
    "spacings": (NO_SPACE | {"spacings": "0.5 0.8 2.5", "axis mins": "-11.25 22.6 103.75"}, RAW, {}),
    "spacings in microns": (
        NO_SPACE
        | {
            "spacings": "500 800 2500",
            "axis mins": "-11e3 23e3 105e3",
            "centers": "node node node",
            "units": '"um" "um" "um"',
        },
        RAW,
        {},
    ),
    "two ends": (NO_SPACE | {"axis mins": "-11.25 22.6 103.75", "axis maxs": "-3.25 32.2 121.25"}, RAW, {}),
    "a list of one in the middle": (
        {"dimension": "4", "sizes": "16 1 12 7", "space directions": "(0.5,0,0) none (0,0.8,0) (0,0,2.5)"},
        RAW,
        {},
    ),
    "time": (
        {
            "dimension": "4",
            "sizes": "16 12 7 1",
            "space": "left-posterior-superior-time",
            "space directions": "(0.5,0,0,0) (0,0.8,0,0) (0,0,2.5,0) (0,0,0,9)",
            "space origin": "(-11,23,105,0)",
            "space units": '"mm" "mm" "mm" "ms"',
        },
        RAW,
        {},
    ),
    "skips": (
        {"line skip": "2", "byte skip": "3", "data file": "my scan.raw"},
        b"",
        {"my scan.raw": b"a\nb\nxyz" + RAW},
    ),
    "skip within gzip": (
        {"encoding": "gzip", "byteskip": "3", "datafile": "v.gz"},
        b"",
        {"v.gz": gzip.compress(b"xyz" + RAW)},
    ),
    "at the end": ({"byte skip": "-1", "data file": "v.dcm"}, b"", {"v.dcm": b"header" * 99 + RAW}),
    "numbered": ({"data file": "s%02d.raw 1 7 1"}, b"", NUMBERED),
    "counted down": ({"data file": "s%d 6 0 -1 2"}, b"", {f"s{6 - z}": plane for z, plane in enumerate(SLICES)}),
    "listed": ({"data file": "\n".join(["LIST 2", *NUMBERED])}, b"", NUMBERED),
}
META_FORMS = {
    "raw": ({}, RAW, {}),
    "big-endian": ({"ElementByteOrderMSB": "True"}, intensities().astype(">i2").tobytes(), {}),
    "compressed": ({"CompressedData": "True"}, zlib.compress(RAW), {}),
    "text": ({"BinaryData": "False"}, TEXT, {}),
    "other names": (
        {"Offset": None, "Position": "-11 23 105", "ElementSpacing": None, "ElementSize": ".5 .8 2.5"},
        RAW,
        {},
    ),
    "microns": ({"DistanceUnits": "um", "ElementSpacing": "500 800 2500", "Offset": "-11e3 23e3 105e3"}, RAW, {}),
    "scaled": (
        {"ElementToIntensityFunctionSlope": "0.5", "ElementToIntensityFunctionOffset": "-1024"},
        (2 * (intensities() + 1024)).tobytes(),
        {},
    ),
    "after a header": ({"HeaderSize": "3", "ElementDataFile": "my scan.raw"}, b"", {"my scan.raw": b"xyz" + RAW}),
    "at the end": ({"HeaderSize": "-1", "ElementDataFile": "v.dcm"}, b"", {"v.dcm": b"header" * 99 + RAW}),
    "gzipped since": ({"ElementDataFile": "v.raw"}, b"", {"v.raw.gz": gzip.compress(RAW)}),
    "numbered": ({"ElementDataFile": "s%02d.raw 1 7 1"}, b"", NUMBERED),
    "numbered from 1": ({"ElementDataFile": "s%02d.raw"}, b"", NUMBERED),
    "listed": ({"ElementDataFile": "\n".join(["LIST 2D", *NUMBERED])}, b"", NUMBERED),
}
FORMS = [(suffix, form) for suffix in (".nrrd", ".NHDR") for form in NRRD_FORMS]
FORMS += [(suffix, form) for suffix in (".mha", ".MHD") for form in META_FORMS]


def written(path, changes, voxels=RAW, others=(), line_end="\n"):
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        lines = [f"{name}: {value}" for name, value in (NRRD | changes).items() if value]
        lines = ["NRRD0005", "# a comment: with a colon", "site:=Lyon: 2", *lines, ""]
    else:
        fields = META | changes | {"ElementDataFile": changes.get("ElementDataFile", "LOCAL")}
        lines = [f"{name} = {value}" for name, value in fields.items() if value]
    path.write_bytes("\n".join([*lines, ""]).replace("\n", line_end).encode() + voxels)
    for name, content in dict(others).items():
        path.with_name(name).write_bytes(content)
    return path


@pytest.mark.parametrize(("suffix", "form"), FORMS)
def test_every_form_gives_the_same_scan_and_names_all_its_files(tmp_path, suffix, form):
    forms = NRRD_FORMS if suffix.lower() in (".nrrd", ".nhdr") else META_FORMS
    path = written(tmp_path / f"ct{suffix}", *forms[form], line_end="\r\n" if suffix.isupper() else "\n")
    (volume,) = read_layers(path).volumes
    np.testing.assert_array_equal(volume.array, intensities())
    assert (*volume.spacing, *volume.origin, *volume.direction) == pytest.approx((*SPACING, *ORIGIN, *np.eye(3).flat))
    assert sorted(files_of(path)) == sorted(tmp_path.iterdir())
    assert dimensions_of(path) == 3


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd", ".nii"])
@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("flat", [False, True])
def test_what_itk_writes_is_read_as_itk_reads_it(tmp_path, suffix, kind, flat):
    image = placed(intensities().astype(kind), spacing=np.random.default_rng(0).uniform(0.2, 3, 3))
    if flat:
        image = image[:, :, 0]
        image.SetDirection((0.6, -0.8, 0.8, 0.6))
    sitk.WriteImage(image, tmp_path / f"a{suffix}", useCompression=True)
    (ours,), theirs = read_layers(tmp_path / f"a{suffix}").volumes, sitk.ReadImage(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(ours.array, sitk.GetArrayFromImage(theirs), strict=True)
    assert (ours.spacing, ours.origin) == (theirs.GetSpacing(), theirs.GetOrigin())
    assert ours.direction == pytest.approx(theirs.GetDirection(), abs=1e-12)


def test_a_mask_that_lost_the_unit_in_another_program_still_fits(tmp_path):
    image = written(tmp_path / "ct.nrrd", *NRRD_FORMS["centimetres"])
    mask = sitk.GetImageFromArray(lesion())
    mask.CopyInformation(sitk.ReadImage(image))
    case = read_case(image, saved(mask[2:13, 1:9, 1:5], tmp_path / "mask.nrrd"))
    np.testing.assert_array_equal(case.mask, lesion())
    assert case.image.spacing == pytest.approx(SPACING)


def test_a_single_slice_may_be_placed_in_3d(tmp_path):
    changes = {"dimension": "2", "sizes": "16 12", "space directions": "(0.5,0,0) (0,0,0.8)"}
    (volume,) = read_layers(written(tmp_path / "a.nrrd", changes, SLICES[0])).volumes
    np.testing.assert_array_equal(volume.array, intensities()[:1])
    assert volume.position(np.array([2, 5, 0])) == pytest.approx((-10, 23, 109))


def test_a_tilted_nrrd_has_the_volume_of_its_determinant(tmp_path):
    tilt = {"space directions": "(0.5,0,0) (0,0.8,0) (0,1.6,2.5)"}
    mask = written(tmp_path / "m.nrrd", tilt | {"type": "uchar"}, lesion().tobytes())
    case = read_case(written(tmp_path / "a.nrrd", tilt), mask)
    assert case.image.spacing == pytest.approx(SPACING)
    np.testing.assert_array_equal(case.image.array[3, 6:18], intensities()[3])
    np.testing.assert_array_equal(case.mask[3, 6:18], lesion()[3])


def test_a_voxel_size_that_the_file_lacks_is_noted(tmp_path):
    path = written(tmp_path / "a.nrrd", NO_SPACE)
    assert read_case(path, sitk.GetImageFromArray(lesion())).notes == (
        "The file states no voxel size; 1 mm was assumed.",
    )


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("a.nrrd", {"space units": '"furlong" "mm" "mm"'}, "'furlong' is no known unit"),
        ("a.nrrd", {"endian": None}, "missing or unknown entry, 'endian'"),
        ("a.nrrd", {"spacing": "1 2 3"}, "has the line 'spacing: 1 2 3'"),
        ("a.nrrd", {"type": "uchar"}, "more voxels than its header describes"),
        ("a.nrrd", {"space directions": "(1,0,0) (1,0,0) (0,0,1)"}, "no place in space"),
        ("a.nhdr", {"data file": "gone.raw"}, "voxel file 'gone.raw' is missing"),
        ("a.nhdr", {"data file": "s%d 1 999999999 1"}, "does not name a series"),
        ("a.mha", {"ElementSpacing": "1 0 1"}, "voxels measure 1 x 0 x 1"),
        ("a.mha", {"ElementType": "MET_FLOAT"}, "cut short"),
    ],
)
def test_a_faulty_header_is_refused_with_its_cause(tmp_path, name, changes, message):
    with pytest.raises(InputError, match=message):
        read_layers(written(tmp_path / name, changes))
    assert files_of(tmp_path / name) == [tmp_path / name]

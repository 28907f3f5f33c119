"""A file that was cut or had a bit flipped gives the intact file's result, or an InputError."""

import bz2
import os

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from robustrad.errors import InputError
from robustrad.io.files import read_mapping
from robustrad.io.images.case import read_case
from robustrad.io.images.files import files_of, read_layers
from robustrad.io.tables.files import read_table
from support.scans import intensities, lesion, placed

TRIALS = int(os.environ.get("ROBUSTRAD_FUZZ_TRIALS", 60))
VALUES = (intensities() % 64).astype(np.uint8)


def by_itk(path, compress=True):
    sitk.WriteImage(placed(VALUES), path, useCompression=compress)


def as_bzip2(path):
    by_itk(path, compress=False)
    header, voxels = path.read_bytes().split(b"\n\n", 1)
    path.write_bytes(header.replace(b"encoding: raw", b"encoding: bzip2") + b"\n\n" + bz2.compress(voxels))


def after_text_header(content):
    return max(content.find(end) + len(end) * (end in content) for end in (b"\n\n", b"= LOCAL\n"))


# How each file is written. A checksum covers the voxels of the first group.
CHECKED = {
    "a.nii.gz": by_itk,
    "a.img.gz": by_itk,
    "two.nii.gz": lambda path: nib.save(nib.Nifti2Image(VALUES, np.eye(4)), path),
    "a.nrrd": by_itk,
    "bzip2.nrrd": as_bzip2,
    "a.nhdr": by_itk,
    "a.mha": by_itk,
    "a.mhd": by_itk,
    "a.png": lambda path: Image.fromarray(VALUES.reshape(42, 32)).save(path),
    "deflate.tif": lambda path: tifffile.imwrite(path, VALUES, compression="zlib", photometric="minisblack"),
}
UNCHECKED = {
    "a.nii": by_itk,
    "a.hdr": by_itk,
    "two.nii": CHECKED["two.nii.gz"],
    "raw.nrrd": lambda path: by_itk(path, compress=False),
    "raw.mha": lambda path: by_itk(path, compress=False),
    "lzw.tif": lambda path: sitk.WriteImage(placed(VALUES), path, useCompression=True, compressor="LZW"),
    "imagej.tif": lambda path: tifffile.imwrite(path, VALUES, imagej=True, metadata={"axes": "ZYX", "unit": "um"}),
    "a.jpg": CHECKED["a.png"],
    "a.bmp": CHECKED["a.png"],
}


def outcome(path):
    try:
        return [(one.array.tobytes(), one.spacing, one.origin, one.direction) for one in read_layers(path).volumes]
    except InputError:
        return None


def checked_places(path):
    """A text header and a TIFF's tags have no checksum, so that no reader could tell a changed digit in them."""
    content = path.read_bytes()
    if path.suffix != ".tif":
        return range(after_text_header(content) if path.suffix in (".nrrd", ".mha") else 0, len(content))
    with tifffile.TiffFile(path) as tiff:
        return [page.dataoffsets[0] + place for page in tiff.pages for place in range(page.databytecounts[0])]


def flipped(content, place, random):
    return content[:place] + bytes([content[place] ^ 1 << random.integers(8)]) + content[place + 1 :]


@pytest.mark.parametrize("name", CHECKED)
def test_no_flipped_bit_changes_a_compressed_image_unnoticed(tmp_path, name, capfd):
    CHECKED[name](path := tmp_path / name)
    intact, target, random = outcome(path), files_of(path)[-1], np.random.default_rng(0)
    content, places, refused = target.read_bytes(), checked_places(target), 0
    for place in random.choice(places, TRIALS):
        target.write_bytes(flipped(content, place, random))
        found = outcome(path)
        assert found in (intact, None), place
        refused += found is None
    assert intact and refused > 0.8 * TRIALS
    assert capfd.readouterr() == ("", "")


TABLE = pd.DataFrame({"patient": list("abcdef"), "original_glcm_Idn": np.linspace(0.1, 0.7, 6), "status": "ok"})


def table_in(path):
    try:
        return read_table(path).to_csv()
    except InputError:
        return None


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.ods"])
def test_no_cut_or_flipped_bit_changes_a_compressed_table_unnoticed(tmp_path, name, capfd):
    path, random = tmp_path / name, np.random.default_rng(0)
    TABLE.to_csv(path, index=False) if name == "t.csv.gz" else TABLE.to_excel(path, index=False)
    content, intact = path.read_bytes(), table_in(path)
    assert intact
    for place in random.integers(len(content), size=TRIALS):
        for damaged in (content[:place], flipped(content, place, random)):
            path.write_bytes(damaged)
            assert table_in(path) in (intact, None), place
    assert capfd.readouterr() == ("", "")


def test_a_table_cut_in_mid_row_is_refused_unless_the_cut_is_in_its_last_cell(tmp_path):
    content = TABLE.to_csv(index=False, lineterminator="\n").encode()
    for length in range(content.index(b"\n") + 2, len(content)):
        (tmp_path / "t.csv").write_bytes(content[:length])
        last = content[:length].rpartition(b"\n")[2]
        assert (table_in(tmp_path / "t.csv") is None) == (last != b"" and last.count(b",") < 2), last


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("t.csv", 'Title\n,patient,"a, b",original_glcm_Idn\n0,007,"1,5",NA\n1,p2,x,0.25\n', read_table),
        ("p.yaml", "a: &a {b: [1, 2.5, 2020-01-02]}\nc:\n  <<: *a\n  d: !!int '3'\n? e\n: |\n  text\n", read_mapping),
        ("p.json", '{"a": {"b": [1, 2.5e3, null]}, "c": "\\u00e9"}', read_mapping),
    ],
)
def test_garbled_text_is_read_or_refused_and_never_crashes(tmp_path, name, text, read):
    random, refused = np.random.default_rng(0), 0
    for _ in range(5 * TRIALS):
        garbled = bytearray(text.encode())
        for place in random.integers(len(garbled), size=random.integers(1, 5)):
            garbled[place] = random.choice([random.integers(256), *b'\0\r\n\t ",;:[{&*!1'])
        (tmp_path / name).write_bytes(garbled)
        try:
            read(tmp_path / name)
        except InputError:
            refused += 1
    assert 0 < refused < 5 * TRIALS


def test_a_jpeg_whose_decoder_notices_damage_is_refused(tmp_path, capfd):
    UNCHECKED["a.jpg"](path := tmp_path / "a.jpg")
    content = path.read_bytes()
    path.write_bytes(content[:-200] + content[-100:])
    assert outcome(path) is None
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", CHECKED | UNCHECKED)
def test_no_cut_changes_an_image_unnoticed(tmp_path, name, capfd):
    (CHECKED | UNCHECKED)[name](path := tmp_path / name)
    intact, target = outcome(path), files_of(path)[-1]
    content = target.read_bytes()
    assert intact
    for length in [*np.random.default_rng(0).integers(len(content), size=TRIALS), *range(-9, 0)]:
        target.write_bytes(content[:length])
        assert outcome(path) in (intact, None), length
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*UNCHECKED, "a.nhdr", "a.mhd", "deflate.tif"])
def test_a_garbled_header_is_read_or_refused_and_never_crashes(tmp_path, name, capfd):
    (CHECKED | UNCHECKED)[name](path := tmp_path / name)
    content, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(2 * TRIALS):
        garbled = bytearray(content)
        for place in random.integers(min(len(content), 540), size=random.integers(1, 5)):
            garbled[place] = random.choice([random.integers(256), *b"\0\xff\x7f0 -\n"])
        path.write_bytes(garbled)
        assert path in files_of(path)
        try:
            read_case(path, placed(lesion()))
        except InputError:
            refused += 1
    assert refused
    assert capfd.readouterr() == ("", "")

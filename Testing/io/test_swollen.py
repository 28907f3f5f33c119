"""Small files that would take gigabytes or minutes get exit code 2 at once, under a cap on memory."""

import gzip
import io
import os
import subprocess
import sys
import zipfile

import nibabel as nib
import numpy as np
import openpyxl
import pytest

from support.scans import intensities, lesion, placed, saved

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

NRRD = b"NRRD0004\ntype: double\ndimension: 3\nsizes: %b\nendian: little\nencoding: gzip\n\n"


def swelling(unit):
    """About 8 MB of gzip that unpack to 8 GB."""
    return gzip.compress(unit * (2**23 // len(unit))) * 1024


def nifti(side, kind):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header.set_data_dtype(kind)
    return gzip.compress(header.binaryblock + bytes(4)) + swelling(b"\0")


def workbook(far_cell="C3", padding=0):
    book = openpyxl.Workbook()
    book.active.append(["image", "mask"])
    book.active[far_cell] = 1
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * padding)
    return content.getvalue()


FILES = {
    "rows.csv.gz": lambda: swelling(b"1,1\n"),
    "line.csv.gz": lambda: gzip.compress(b"," * 2**23) * 15,
    "blank.csv.gz": lambda: gzip.compress(b"\n" * 2**23) * 15,
    "swollen.xlsx": lambda: workbook(padding=2**27),
    "far.xlsx": lambda: workbook("ZZ1048576"),
    "cut.xlsx": lambda: workbook()[:3000],
    "doubles.nii.gz": lambda: nifti(1024, "f8"),
    "floats.nii.gz": lambda: nifti(1000, "f4"),
    "tail.nii.gz": lambda: nifti(8, "u1"),
    "doubles.nrrd": lambda: NRRD % b"1024 1024 1024" + swelling(b"\0"),
    "tail.nrrd": lambda: NRRD % b"8 8 8" + swelling(b"\0"),
    "nested.yaml": lambda: b"setting: " + b"[" * 400_000 + b"]" * 400_000,
    "long.yaml": lambda: b"setting: [" + b"1," * 500_000 + b"]",
    "merges.yaml": lambda: (
        b"a0: &a0 {k: 1}\n" + b"".join(b"a%d: &a%d {<<: [*a%d, *a%d]}\n" % (n + 1, n + 1, n, n) for n in range(40))
    ),
    "nested.json": lambda: b'{"setting": ' * 400_000,
}


@pytest.mark.parametrize("name", FILES)
def test_a_swollen_file_is_refused_quickly_within_2_gb(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name]())
    image, mask = (saved(placed(array), tmp_path / f"{array.dtype}.nii") for array in (intensities(), lesion()))
    if name.endswith((".yaml", ".json")):
        arguments = [image, mask, "--params", path]
    else:
        arguments = [path, mask] if name.endswith((".nii.gz", ".nrrd")) else [path]
    before = os.times()
    done = subprocess.run(
        [sys.executable, "-m", "robustrad", "extract", *arguments, "-o", tmp_path / "out.csv"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
    )
    assert done.returncode == 2, done.stderr
    assert done.stderr.startswith("Error: ") and name in done.stderr
    # Processor time, so that a busy machine does not fail the test.
    assert sum(np.subtract(os.times(), before)[2:4]) < 5

"""Reading scans and tables, and the memory that a whole CT or a false header can take."""

import os
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import SimpleITK as sitk
from harness import (
    MULTI_SCALE_CT,
    ONE_THREAD,
    ROBUSTRAD,
    WHOLE_BODY,
    best_seconds,
    data_folder,
    print_table,
    whole_process,
)

from robustrad.io.cohort import read_cohort
from robustrad.io.files import write_json
from robustrad.io.images.case import read_case
from robustrad.io.tables.files import read_table, write_table

Line = tuple[str, str, str, str]


def whole_ct(folder: Path) -> Iterator[Line]:
    write_json(MULTI_SCALE_CT, folder / "params.json")
    for suffix, kind in ((".nii", "16-bit NIfTI"), (".nrrd", "float NRRD")):
        pair = [folder / f"{name}{suffix}" for name in ("ct", "lesion")]
        # Made in a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-c", WHOLE_BODY, *pair], check=True)
        command = [*ROBUSTRAD, "extract", *pair, "--params", folder / "params.json", "-o", folder / "features.csv"]
        seconds, gigabytes = whole_process(command)
        yield (
            f"512 x 512 x 600 CT ({kind}), 2 cm lesion, multi-scale",
            "2 GB",
            "",
            f"{gigabytes:.2f} GB, {seconds:.1f} s",
        )


def false_header(folder: Path) -> Iterator[Line]:
    path = folder / "false.nii"
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16), path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<3h", content, 42, 30000, 30000, 30000)
    path.write_bytes(content)
    capped = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", *ROBUSTRAD]
    start = time.perf_counter()
    command = [*capped, "extract", str(path), str(path), "-o", str(folder / "none.csv")]
    said = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD).stderr
    outcome = f"{time.perf_counter() - start:.2f} s" if "the limit is" in said else f"not refused: {said[-200:]}"
    yield "Refusing a header of 30,000³ voxels under a 2 GB cap", "2 s", "", outcome


def small_cases() -> Iterator[Line]:
    rows = read_cohort(data_folder() / "lidc/cohort.csv").rows[::5]
    ours = best_seconds(lambda: [read_case(row.image, row.mask) for row in rows], 3)
    peer = best_seconds(lambda: [(sitk.ReadImage(row.image), sitk.ReadImage(row.mask)) for row in rows], 3)
    yield "Reading one LIDC pair", "", f"SimpleITK {peer / len(rows) * 1e3:.1f} ms", f"{ours / len(rows) * 1e3:.1f} ms"


def feature_table(folder: Path, rows: int = 17_000, columns: int = 1_700) -> Iterator[Line]:
    """pandas is timed on a twentieth of the rows, and its time multiplied."""
    values = np.random.default_rng(0).lognormal(0, 5, (rows, columns))
    table = pd.DataFrame(values, columns=[f"original_glcm_F{number}" for number in range(columns)], copy=False)
    table.insert(0, "patient", [f"{row:05}" for row in range(rows)])
    path, size = folder / "table.csv", f"{rows:,} x {columns:,} features"
    peer = 20 * best_seconds(lambda: table[: rows // 20].to_csv(path, index=False), 1)
    yield f"Writing {size}", "", f"pandas {peer:.0f} s", f"{best_seconds(lambda: write_table(table, path), 1):.1f} s"
    peer, ours = (best_seconds(lambda read=read: read(path), 3) for read in (pd.read_csv, read_table))
    yield f"Reading {size}", "as pandas", f"pandas {peer:.2f} s", f"{ours:.2f} s"


def lines() -> Iterator[Line]:
    with TemporaryDirectory() as name:
        yield from whole_ct(Path(name))
        yield from false_header(Path(name))
        yield from small_cases()
        yield from feature_table(Path(name))


if __name__ == "__main__":
    print_table("Input and output", ("Task", "Target", "Peer", "Measured"), lines())

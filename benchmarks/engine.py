"""The feature engine beside PyRadiomics and pictologics. Name the parts to run: regions, cohort, start."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import (
    MULTI_SCALE_CT,
    MULTI_SCALE_MR,
    ONE_THREAD,
    ROBUSTRAD,
    best_seconds,
    data_folder,
    print_table,
    whole_process,
)

os.environ.update(ONE_THREAD)

import SimpleITK as sitk

import robustrad
from robustrad.jobs.reference import INTERPRETER_VARIABLE

DATA = data_folder()
PEERS = Path(__file__).with_name("engine_peers.py")
REGIONS = {
    "breast MR": ("pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd", MULTI_SCALE_MR, 30),
    "brain MR": ("pyradiomics/brain1_image.nrrd", "pyradiomics/brain1_label.nrrd", MULTI_SCALE_MR, 10),
    "lung CT": (
        "ibsi/ct_phantom/nifti/image/phantom.nii.gz",
        "ibsi/ct_phantom/nifti/mask/mask.nii.gz",
        MULTI_SCALE_CT,
        4,
    ),
}


def peer_seconds(variable: str, *arguments: object) -> float:
    return float(subprocess.check_output([os.environ[variable], PEERS, *map(str, arguments)]).split()[-1])


def regions(folder: Path) -> Iterator[list[str]]:
    ratios = []
    for name, (image, mask, params, repeats) in REGIONS.items():
        pair = [sitk.ReadImage(DATA / path) for path in (image, mask)]
        volume = robustrad.extract(*pair, params)["original_shape_VoxelVolume"]
        ours = best_seconds(lambda: robustrad.extract(*pair, params), repeats)  # noqa: B023
        case = (DATA / image, DATA / mask, json.dumps(params), max(repeats // 3, 2))
        theirs = (
            peer_seconds(INTERPRETER_VARIABLE, "pyradiomics", *case),
            peer_seconds("ROBUSTRAD_PICTOLOGICS_PYTHON", "pictologics", *case),
        )
        ratios.append([seconds / ours for seconds in theirs])
        yield [
            f"{name}, {volume:,.0f} voxels",
            f"{ours:.4f}",
            *(f"{seconds:.3f} ({seconds / ours:.1f}×)" for seconds in theirs),
        ]
    yield ["Geometric mean", "", *(f"{statistics.geometric_mean(peer):.1f}×" for peer in zip(*ratios, strict=True))]
    yield ["Target", "", "20×, none under 10×", "2×"]


def cohort(folder: Path) -> Iterator[list[str]]:
    table, params = DATA / "lidc/cohort.csv", folder / "ct.json"
    ours, memory = whole_process(
        [*ROBUSTRAD, "extract", table, "--params", params, "--jobs", 2, "-o", folder / "lidc.csv"]
    )
    theirs, _ = whole_process([os.environ[INTERPRETER_VARIABLE], PEERS, "cohort", table, params, folder / "peer.csv"])
    yield [f"{ours:.1f} s, {memory:.2f} GB", f"{theirs:.0f} s ({theirs / ours:.0f}×)", "10×"]


def start(folder: Path) -> Iterator[list[str]]:
    def extract(image: str, mask: str) -> tuple[float, float]:
        command = [
            *ROBUSTRAD,
            "extract",
            DATA / image,
            DATA / mask,
            "--params",
            folder / "mr.json",
            "-o",
            folder / "one.csv",
        ]
        return whole_process(command, {"NUMBA_CACHE_DIR": str(folder / "numba")})

    small = REGIONS["breast MR"][:2]
    yield ["First run, with compiling", f"{extract(*small)[0]:.1f} s", "40 s"]
    yield ["One small case, later", f"{min(extract(*small)[0] for _ in range(3)):.2f} s", "1.5 s"]
    largest = max(DATA.glob("sarcoma/*/MR_T1_mask.nii.gz"), key=millilitres)
    seconds, memory = extract(str(largest).replace("_mask", "_image"), str(largest))
    yield [f"A sarcoma of {millilitres(largest):,.0f} ml", f"{seconds:.1f} s, {memory:.2f} GB", "3 GB"]


def millilitres(path: Path) -> float:
    mask = sitk.ReadImage(path)
    x, y, z = mask.GetSpacing()
    return (sitk.GetArrayViewFromImage(mask) > 0).sum() * x * y * z / 1000


PARTS = {
    regions: ("Multi-scale extraction on one core, seconds", ["Region", "robustrad", "PyRadiomics", "pictologics"]),
    cohort: ("All of LIDC on two processes", ["robustrad", "PyRadiomics", "Target"]),
    start: ("From the shell", ["Job", "Measured", "Target"]),
}

if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        Path(temporary, "ct.json").write_text(json.dumps(MULTI_SCALE_CT))
        Path(temporary, "mr.json").write_text(json.dumps(MULTI_SCALE_MR))
        for part, (title, header) in PARTS.items():
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                print_table(title, header, part(Path(temporary)))

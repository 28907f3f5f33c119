"""The feature engine beside PyRadiomics and pictologics. Name the parts to run: regions, lbp, threads, strays,
cohort, start."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from harness import (
    MULTI_SCALE_CT,
    MULTI_SCALE_MR,
    ONE_THREAD,
    ROBUSTRAD,
    WHOLE_BODY,
    best_seconds,
    data_folder,
    print_table,
    whole_process,
)

os.environ.update(ONE_THREAD)

import numpy as np
import SimpleITK as sitk

import robustrad
from robustrad.features.extractor import Extractor
from robustrad.features.threads import using_threads
from robustrad.io.images.case import read_case
from robustrad.jobs.reference import INTERPRETER_VARIABLE
from robustrad.robustness.perturbation import perturbed_features
from robustrad.robustness.rotation import rotated_features
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.robustness import PerturbationSettings, RotationSettings

DATA = data_folder()
PEERS = Path(__file__).with_name("engine_peers.py")
BREAST = "pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd"
SEED = 2027


def drawn_regions() -> dict[str, tuple[Path, Path, dict, int]]:
    """Six nodules, and six MR tumours of 20 to 200 ml, each with its settings and the runs to time."""
    random, regions = np.random.default_rng(SEED), {}
    nodules = [mask for mask in sorted(DATA.glob("lidc/masks/*")) if slices(mask) > 3]  # PyRadiomics's LoG needs four.
    for mask in random.choice(np.array(nodules), 6, replace=False):
        regions[f"Nodule {mask.name[10:-7]}"] = mask.parents[1] / "images" / mask.name, mask, MULTI_SCALE_CT, 30
    tumours = [mask for mask in sorted(DATA.glob("sarcoma/*/MR_T1_mask.nii.gz")) if 20 <= millilitres(mask) <= 200]
    for mask in random.choice(np.array(tumours), 6, replace=False):
        regions[f"Sarcoma {mask.parent.name[4:]}"] = mask.with_name("MR_T1_image.nii.gz"), mask, MULTI_SCALE_MR, 6
    return regions


def peer_seconds(variable: str, peer: str, cases: list[tuple[Path, Path, dict, int]]) -> list[float]:
    given = json.dumps([(str(image), str(mask), params, max(runs // 3, 2)) for image, mask, params, runs in cases])
    return json.loads(subprocess.check_output([os.environ[variable], PEERS, "timed", peer, given]).splitlines()[-1])


def regions(folder: Path) -> Iterator[list[str]]:
    drawn, ratios = drawn_regions(), []
    pyradiomics = peer_seconds(INTERPRETER_VARIABLE, "pyradiomics", [*drawn.values()])
    pictologics = peer_seconds("ROBUSTRAD_PICTOLOGICS_PYTHON", "pictologics", [*drawn.values()])
    for (name, (*paths, params, runs)), *theirs in zip(drawn.items(), pyradiomics, pictologics, strict=True):
        extract = partial(robustrad.extract, *map(sitk.ReadImage, paths), params, jobs=1)
        voxels, ours = extract()["original_shape_VoxelVolume"], best_seconds(extract, runs)
        ratios.append([seconds / ours for seconds in theirs])
        yield [f"{name}, {voxels:,.0f} voxels", f"{ours:.4f}", *(f"{each:.3f} ({each / ours:.1f}×)" for each in theirs)]
    by_peer = list(zip(*ratios, strict=True))
    yield ["Geometric mean", "", *(f"{geometric_mean(one):.1f}× ({min(one):.1f} to {max(one):.1f})" for one in by_peer)]
    yield ["Target", "", "45×, none under 35×; the aim is 70×", "4.5×"]


def lbp(folder: Path) -> Iterator[list[str]]:
    """LBP2D alone, on the same regions: at 1 mm, and on each scan's own grid without any processing."""
    drawn, ratios = drawn_regions(), []
    cases = [
        (image, mask, {"setting": setting | {"binWidth": 1}, "imageType": {"LBP2D": {}}}, runs)
        for image, mask, params, runs in drawn.values()
        for setting in (params["setting"], {})
    ]
    timed = iter(zip(cases, peer_seconds(INTERPRETER_VARIABLE, "pyradiomics", cases), strict=True))
    for name in drawn:
        seconds = [
            (best_seconds(partial(robustrad.extract, *map(sitk.ReadImage, paths), params, jobs=1), runs), theirs)
            for (*paths, params, runs), theirs in (next(timed), next(timed))
        ]
        ratios.append([theirs / ours for ours, theirs in seconds])
        yield [name, *(f"{ours:.4f} against {theirs:.3f} ({theirs / ours:.1f}×)" for ours, theirs in seconds)]
    by_grid = zip(*ratios, strict=True)
    yield ["Geometric mean", *(f"{geometric_mean(one):.1f}× ({min(one):.1f} to {max(one):.1f})" for one in by_grid)]
    yield ["Target", "25×", "25×"]


def threads(folder: Path) -> Iterator[list[str]]:
    lung = [DATA / f"ibsi/ct_phantom/nifti/{name}.nii.gz" for name in ("image/phantom", "mask/mask")]
    case, extractor = read_case(*lung), Extractor(parse_parameters(MULTI_SCALE_CT))
    given = extractor, case.image, case.mask
    jobs = {
        "The lung tumour": partial(extractor.extract, case.image, case.mask),
        "Its 8 contours": partial(perturbed_features, *given, PerturbationSettings()),
        "Its 6 angles": partial(rotated_features, *given, RotationSettings(angles=(10, 20, 30, 40, 50))),
    }
    for name, work in jobs.items():
        seconds = []
        for count in (1, 2):
            with using_threads(count):
                seconds.append(best_seconds(work, 4))
        yield [name, *(f"{each:.2f} s" for each in seconds), f"{seconds[0] / seconds[1]:.2f}×", "1.7×"]


def strays(folder: Path) -> Iterator[list[str]]:
    """A lesion of 2 cm in a synthetic scan of 512 x 512 x 600 voxels."""
    subprocess.run([sys.executable, "-c", WHOLE_BODY, folder / "body.nii", folder / "clean.nii"], check=True)
    speckle = "import sys, SimpleITK as s; m = s.ReadImage(sys.argv[1]); m[90, 400, 60] = m[430, 110, 540] = 1"
    files = [folder / "clean.nii", folder / "strewn.nii"]
    subprocess.run([sys.executable, "-c", f"{speckle}; s.WriteImage(m, sys.argv[2])", *files], check=True)
    options = ["--params", folder / "ct.json", "-o", folder / "one.csv"]
    clean, strewn = (
        min(whole_process([*ROBUSTRAD, "extract", folder / "body.nii", mask, *options]) for _ in range(3))
        for mask in files
    )
    yield [
        *(f"{time:.2f} s, {memory:.2f} GB" for time, memory in (clean, strewn)),
        f"{strewn[0] / clean[0]:.2f}×",
        "under 2×",
    ]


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

    yield ["First run, with compiling", f"{extract(*BREAST)[0]:.1f} s", "40 s"]
    largest = max(DATA.glob("sarcoma/*/MR_T1_mask.nii.gz"), key=millilitres)
    seconds, memory = extract(str(largest).replace("_mask", "_image"), str(largest))
    yield [f"A sarcoma of {millilitres(largest):,.0f} ml", f"{seconds:.1f} s, {memory:.2f} GB", "3 GB"]


def slices(path: Path) -> int:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader.GetSize()[2]


def millilitres(path: Path) -> float:
    mask = sitk.ReadImage(path)
    x, y, z = mask.GetSpacing()
    return (sitk.GetArrayViewFromImage(mask) > 0).sum() * x * y * z / 1000


PARTS = {
    regions: ("Multi-scale extraction on one core, seconds", ["Region", "robustrad", "PyRadiomics", "pictologics"]),
    lbp: ("LBP2D on one core, seconds against PyRadiomics's", ["Region", "At 1 mm", "On the scan's grid"]),
    threads: ("One case, multi-scale", ["Job", "One thread", "Two threads", "Gain", "Target"]),
    strays: ("A whole-body CT from the shell", ["A lesion", "With two stray voxels", "Ratio", "Target"]),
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

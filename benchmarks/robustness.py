"""The perturbation and rotation studies beside SimpleITK with PyRadiomics, and beside MIRP.

ROBUSTRAD_PYRADIOMICS_PYTHON and ROBUSTRAD_MIRP_PYTHON name Pythons that have those tools, SimpleITK and scikit-image.
Name parts to run only those: perturb, mirp, rotate, lidc; and small or large for one size of lesion.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import MULTI_SCALE_CT, ONE_THREAD, ROBUSTRAD, best_seconds, data_folder, print_table, whole_process

os.environ.update(ONE_THREAD)

from robustrad.features.extractor import Extractor
from robustrad.io.cohort import read_cohort
from robustrad.io.images.case import read_case
from robustrad.robustness.perturbation import perturbed_features
from robustrad.robustness.rotation import rotated_features
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.presets import PRESETS
from robustrad.settings.robustness import PerturbationSettings, RotationSettings

DEFAULTS: dict[str, Any] = {"setting": {}, "imageType": {"Original": {}}}
# For each part: the peer's function, and the parameter files to compare it on.
PARTS = {
    "perturb": ("perturb_with_pyradiomics", {"defaults": DEFAULTS, "multi-scale": MULTI_SCALE_CT}),
    "mirp": ("perturb_with_mirp", {"defaults": DEFAULTS}),
    "rotate": (
        "rotate_with_pyradiomics",
        {"defaults": DEFAULTS, "multi-scale": MULTI_SCALE_CT, "paper": PRESETS["rotation"].paper_extraction},
    ),
}


def lesions() -> dict[str, list[tuple[str, str]]]:
    nodules = read_cohort(data_folder() / "lidc/cohort.csv").rows[100::200]
    ct = data_folder() / "ibsi/ct_phantom/nifti"
    return {
        "small": [(str(row.image), str(row.mask)) for row in nodules],
        "large": [(str(ct / "image/phantom.nii.gz"), str(ct / "mask/mask.nii.gz"))],
    }


def peer_seconds(study: str, params: dict[str, Any], cases: list[tuple[str, str]], angles: tuple[float, ...]) -> float:
    job = {"study": study, "params": params, "cases": cases, "warm_up": lesions()["small"][0], "angles": angles}
    if study.startswith("rotate"):
        # The peer's script corrects and resamples, and leaves PyRadiomics only the features.
        setting = parse_parameters(params).setting
        job |= {
            "params": params | {"setting": {"binWidth": setting.binWidth}},
            "spacing": setting.resampledPixelSpacing and setting.resampledPixelSpacing[0],
            "margin": setting.padDistance if setting.resampledPixelSpacing else 10,
            "normalize": setting.normalize,
        }
    python = os.environ[f"ROBUSTRAD_{study.split('_')[-1].upper()}_PYTHON"]
    script = Path(__file__).with_name("robustness_peers.py")
    return float(subprocess.check_output([python, script, json.dumps(job)]).split()[-1])


def compare(part: str, params: dict[str, Any], size: str) -> tuple[int, float, float]:
    """The number of features, and the peer's and our seconds a case."""
    files = lesions()[size]
    # The peer needs up to half a minute for each angle of the large lesion, and all angles cost alike.
    turns = RotationSettings(angles=(30, 60)) if size == "large" else RotationSettings()
    extractor, cases = Extractor(parse_parameters(params)), [read_case(*pair) for pair in files]
    study: Any = rotated_features if part == "rotate" else perturbed_features
    settings = turns if part == "rotate" else PerturbationSettings()
    ours = best_seconds(lambda: [study(extractor, case.image, case.mask, settings) for case in cases], repeats=3)
    theirs = peer_seconds(PARTS[part][0], params, files, turns.angles)
    return len(extractor.columns), theirs / len(cases), ours / len(cases)


def comparisons(parts: list[str], sizes: list[str]) -> Iterator[list[object]]:
    for part in parts:
        study, choices = PARTS[part]
        if f"ROBUSTRAD_{study.split('_')[-1].upper()}_PYTHON" not in os.environ:
            print(f"Skipped {study}: its Python is not named.", file=sys.stderr)
            continue
        for name, params in choices.items():
            for size in sizes:
                count, theirs, ours = compare(part, params, size)
                described = [study.replace("_", " "), f"{name} ({count:,})", size]
                yield [*described, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.0f}", "20"]


def whole_cohort() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        cohort = data_folder() / "lidc/cohort.csv"
        seconds, peak = whole_process([*ROBUSTRAD, "rotate", cohort, "--preset", "paper", "--jobs", 2, "-o", folder])
    yield ["seconds", f"{seconds:.0f}", "under 300"]
    yield ["GB in the largest process", f"{peak:.2f}", "under 4 in all"]


def main(words: list[str]) -> None:
    parts = [part for part in (*PARTS, "lidc") if part in words] or [*PARTS, "lidc"]
    sizes = [size for size in ("small", "large") if size in words] or ["small", "large"]
    print_table(
        "Eight masks or 17 angles, on one core (small: five LIDC nodules; large: the IBSI lung tumour, at 3 angles)",
        ["Peer", "Settings (features)", "Lesion", "Peer, s", "Ours, s", "Times faster", "Target"],
        comparisons([part for part in parts if part in PARTS], sizes),
    )
    if "lidc" in parts:
        print_table(
            "All of LIDC rotated with the paper's features, on two cores", ["", "Measured", "Target"], whole_cohort()
        )


if __name__ == "__main__":
    main(sys.argv[1:])

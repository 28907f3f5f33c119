"""The IBSI's convention beside pictologics and MIRP. Name the parts to run: agreement, speed, start."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ONE_THREAD, ROBUSTRAD, best_seconds, data_folder, print_table, whole_process

os.environ.update(ONE_THREAD)

import numpy as np
import SimpleITK as sitk

import robustrad
from robustrad.settings.catalogue import IBSI_FAMILIES
from robustrad.volume import Volume, bounding_box, grow

DATA = data_folder()
BRAIN, BREAST = ([f"pyradiomics/{name}_{part}.nrrd" for part in ("image", "label")] for name in ("brain1", "breast1"))
LUNG = ["ibsi/ct_phantom/nifti/image/phantom.nii.gz", "ibsi/ct_phantom/nifti/mask/mask.nii.gz"]
COMMON = {"convention": "ibsi", "aggregation": "3D-merged", "ivhBinCount": 1000}  # pictologics merges the directions.
COUNTED = COMMON | {"binCount": 32}
CT = COMMON | {"roundIntensities": True, "resegmentRange": [-1000.0, 400.0], "binWidth": 25.0}


def grid(size: float, interpolator: str = "sitkLinear") -> dict:
    return {"resampledPixelSpacing": [float(size)] * 3, "interpolator": interpolator}


def nodule(name: str) -> list[str]:
    return [f"lidc/{part}/LIDC-IDRI-{name}.nii.gz" for part in ("images", "masks")]


def sarcoma(patient: int, sequence: str) -> list[str]:
    return [f"sarcoma/STS_{patient:03}/{sequence}_{part}.nii.gz" for part in ("image", "mask")]


# The files, the settings, and the degrees by which the headers are tilted: no scan in the data is oblique.
COMPARED = {
    "brain MR, its own 0.8 × 0.8 × 6.5 mm": (BRAIN, COUNTED, 0),
    "the same, oblique, 1.7 mm cubic": (BRAIN, COUNTED | grid(1.7, "sitkBSpline"), 25),
    "breast MR, oblique, 0.6 mm linear": (BREAST, COUNTED | grid(0.6), 40),
    "lung nodule, its own voxels": (nodule("0001_R_1"), CT, 0),
    "lung nodule, oblique, 1.1 mm cubic, 3σ": (
        nodule("0003_R_2"),
        CT | grid(1.1, "sitkBSpline") | {"resegmentOutliers": 3.0},
        15,
    ),
    "sarcoma PET, its own voxels": (sarcoma(1, "PET"), COUNTED, 0),
    "sarcoma MR, oblique, 3.1 mm linear": (sarcoma(2, "MR_T1"), COUNTED | grid(3.1), 30),
}
TIMED = {
    "small": (BRAIN, COUNTED | grid(2), 40),
    "medium": (LUNG, CT | grid(1.85), 10),
    "large": (LUNG, CT | grid(1), 3),
}
_SIZES = (
    "{0} {1} lg{2} hg{2} {3}lge {3}hge {4}lge {4}hge glnu glnu_norm {5}nu {5}nu_norm gl_var {5}_var {6}_perc {5}_entr"
)
_MOMENTS = "mean var skew kurt median min p10 p90 max {}iqr range mad rmad medad cov qcod"
# MIRP's prefix for each family, and its names in the order of ours.
MIRP_NAMES = {
    "shape": """morph volume vol_approx area_mesh av comp_1 comp_2 sph_dispr sphericity asphericity diam pca_maj_axis
        pca_min_axis pca_least_axis pca_elongation pca_flatness vol_dens_aabb area_dens_aabb vol_dens_aee area_dens_aee
        vol_dens_conv_hull area_dens_conv_hull""",
    "spatial": "morph com integ_int moran_i geary_c",
    "local": "loc peak_loc peak_glob",
    "firstorder": f"stat {_MOMENTS.format('')} energy rms",
    "histogram": f"ih {_MOMENTS.format('mode ')} entropy uniformity max_grad max_grad_g min_grad min_grad_g",
    "ivh": "ivh v10 v90 i10 i90 diff_v10_v90 diff_i10_i90",
    "glcm": """cm joint_max joint_avg joint_var joint_entr diff_avg diff_var diff_entr sum_avg sum_var sum_entr energy
        contrast dissimilarity inv_diff inv_diff_norm inv_diff_mom inv_diff_mom_norm inv_var corr auto_corr clust_tend
        clust_shade clust_prom info_corr1 info_corr2""",
    "glrlm": "rlm " + _SIZES.format("sre", "lre", "re", "sr", "lr", "rl", "r"),
    "glszm": "szm " + _SIZES.format("sze", "lze", "ze", "sz", "lz", "zs", "z"),
    "gldzm": "dzm " + _SIZES.format("sde", "lde", "ze", "sd", "ld", "zd", "z"),
    "ngtdm": "ngt coarseness contrast busyness complexity strength",
    "ngldm": "ngl " + _SIZES.format("lde", "hde", "ce", "ld", "hd", "dc", "dc") + " dc_energy",
}
# Where pictologics ends a name otherwise than in the code.
PICTOLOGICS_ENDINGS = {
    "original_histogram_10Percentile_1PR8": "percentile_1PR",
    "original_glszm_SmallZoneEmphasis_5QRC": "P001",
    **{
        f"original_ivh_{kind}{share}_{code}": f"{code}_{share}"
        for kind, code in (("V", "BC2M"), ("I", "GBPN"))
        for share in (10, 90)
    },
}


def staged(files: list[str], folder: Path, tilt: float = 0, margin_mm: float | None = None) -> list[str]:
    """The case as double-precision files, with tilted headers, or cropped so that no tool pays for the whole scan."""
    image, mask = (Volume.from_sitk(sitk.ReadImage(DATA / file)) for file in files)
    mask = mask.with_array(mask.array > 0)
    if margin_mm:
        margins = tuple(int(margin_mm / size) + 1 for size in image.spacing[::-1])
        box = grow(bounding_box(mask.array), margins, mask.array.shape)
        image, mask = image.crop(box), mask.crop(box)
    paths = [str(folder / f"{len(list(folder.iterdir()))}_{part}.nrrd") for part in ("image", "mask")]
    for volume, path in zip((image.with_array(image.array.astype(float)), mask), paths, strict=True):
        written = volume.to_sitk()
        written.SetDirection(sitk.VersorTransform((1, 2, 2), np.radians(tilt)).GetMatrix())
        sitk.WriteImage(written, path)
    return paths


def ask(peer: str, cases: list) -> list[dict]:
    command = [os.environ[f"ROBUSTRAD_{peer.upper()}_PYTHON"], Path(__file__).with_name("ibsi_peers.py"), peer]
    printed = subprocess.check_output(command, input=json.dumps(cases), text=True)
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def in_our_names(pictologics: dict, mirp: dict) -> dict[str, tuple[float, float]]:
    both, plain = {}, {re.sub(r"(_d1|_3d|_fb[ns]).*", "", key): value for key, value in mirp.items()}
    for title, tags in MIRP_NAMES.items():
        family, (prefix, *names) = IBSI_FAMILIES[title], tags.split()
        for name, tag in zip(family.names, names, strict=True):
            column = f"original_{title}_{family.ending(name, '3DMerged' if family.directed else '')}"
            ending = PICTOLOGICS_ENDINGS.get(column, family.code(name))
            (one,) = (value for key, value in pictologics.items() if key.endswith(ending))
            other = plain[f"{prefix}_{tag}"]
            both[column] = one, other
    return both


def agreement(folder: Path) -> Iterator[list[object]]:
    cases = [(*staged(files, folder, tilt), setting, 0) for files, setting, tilt in COMPARED.values()]
    for name, case, *theirs in zip(COMPARED, cases, ask("pictologics", cases), ask("mirp", cases), strict=True):
        ours = robustrad.extract(case[0], case[1], {"setting": case[2]})
        peers = in_our_names(*(peer["values"] for peer in theirs))
        same = {column: np.isclose(ours[column], pair, 1e-5, 1e-9) for column, pair in peers.items()}
        settled = [column for column, pair in peers.items() if np.isclose(*pair, 1e-5, 1e-9)]
        odd = [
            f"{column} {ours[column]:.6g}, not {peers[column][0]:.6g}" for column in settled if not same[column].any()
        ]
        yield [name, len(settled), len(settled) - len(odd), *np.sum(list(same.values()), axis=0), "; ".join(odd)]


def speed(folder: Path) -> Iterator[list[str]]:
    for name, (files, setting, repeats) in TIMED.items():
        paths = staged(files, folder, margin_mm=10)
        pair, params = [sitk.ReadImage(path) for path in paths], {"setting": setting}
        voxels = robustrad.extract(*pair, params)["original_shape_VoxelVolume_YEKZ"] / np.prod(
            setting["resampledPixelSpacing"]
        )
        ours = best_seconds(lambda: robustrad.extract(*pair, params), repeats)  # noqa: B023
        theirs = (
            ask(peer, [(*paths, setting, times)])[0]["seconds"]
            for peer, times in (("pictologics", repeats), ("mirp", 1))
        )
        yield [f"{name}, {voxels:,.0f} voxels", f"{ours:.4f}", *(f"{each:.4f} ({each / ours:.1f}×)" for each in theirs)]
    yield ["Target", "", "2×, with 4× as the aim", "50×"]


def start(folder: Path) -> Iterator[list[str]]:
    params = folder / "ibsi.json"
    params.write_text(
        json.dumps(
            {"setting": COUNTED | grid(2, "sitkBSpline"), "imageType": {"Original": {}, "LoG": {"sigma": [2.0]}}}
        )
    )
    command = [*ROBUSTRAD, "extract", *(DATA / file for file in BRAIN), "--params", params, "-o", folder / "one.csv"]
    for title, target in (("The first run, which compiles", "15 s"), ("The next", "")):
        yield [title, f"{whole_process(command, {'NUMBA_CACHE_DIR': str(folder / 'compiled')})[0]:.1f} s", target]


PARTS = {
    agreement: (
        "Of 169 features, those equal to 1e-5",
        ["Case", "The peers agree", "and we with them", "We and pictologics", "We and MIRP", "Exceptions"],
    ),
    speed: ("Seconds on one core for all families", ["Region", "robustrad", "pictologics", "MIRP"]),
    start: ("From the shell", ["Run", "Measured", "Target"]),
}

if __name__ == "__main__":
    for part, (title, header) in PARTS.items():
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with TemporaryDirectory() as temporary:
                print_table(title, header, part(Path(temporary)))

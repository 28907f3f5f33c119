"""Each of the IBSI's filters beside pictologics's, on one core. With --peer, the other side, in its own environment.

Both filter the same scan at 1 mm for the same box. pictologics gets the crop that its pipeline would give the filter.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ONE_THREAD, best_seconds, data_folder, print_table

os.environ.update(ONE_THREAD)

import numpy as np

REGIONS = {
    "breast MR": ("pyradiomics/breast1_image.nrrd", "pyradiomics/breast1_label.nrrd"),
    "brain MR": ("pyradiomics/brain1_image.nrrd", "pyradiomics/brain1_label.nrrd"),
    "lung CT": ("ibsi/ct_phantom/nifti/image/phantom.nii.gz", "ibsi/ct_phantom/nifti/mask/mask.nii.gz"),
}
AROUND = 40  # mm of each scan that are kept around the lesion
POOLED = {"rotation_invariant": True}
GABOR, PEER_GABOR = {"gaborWavelength": 2, "gaborGamma": 1.5}, {"sigma_mm": 5, "lambda_mm": 2, "gamma": 1.5}
DB3 = {"wavelet": "db3"}
# Our image type and settings; pictologics's function, its keywords, and the voxels that it reads past the box.
CASES = {
    "Mean, 5 voxels": ("Mean", {}, "mean_filter", {"support": 5}, 2),
    "Mean, 15 voxels": ("Mean", {"meanSize": 15}, "mean_filter", {"support": 15}, 7),
    "LoG, 1.5 mm": ("LoG", {"sigma": 1.5}, "laplacian_of_gaussian", {"sigma_mm": 1.5}, 6),
    "LoG, 5 mm": ("LoG", {"sigma": 5}, "laplacian_of_gaussian", {"sigma_mm": 5}, 20),
    "Laws L5E5E5": ("Laws", {"lawsPooling": "none", "lawsEnergy": False}, "laws_filter", {"kernels": "L5E5E5"}, 2),
    "Laws, pooled energy": ("Laws", {}, "laws_filter", {"kernels": "L5E5E5", "compute_energy": True} | POOLED, 9),
    "Gabor, one angle": ("Gabor", GABOR | {"gaborAngles": 0, "gaborPooling": "none"}, "gabor_filter", PEER_GABOR, None),
    "Gabor, pooled": (
        "Gabor",
        GABOR,
        "gabor_filter",
        PEER_GABOR | POOLED | {"delta_theta": math.pi / 8, "average_over_planes": True},
        None,
    ),
    "db3 LLH": ("Wavelet", DB3 | {"bands": "LLH"}, "wavelet_transform", DB3 | {"decomposition": "LLH"}, 3),
    "db3 LLH, pooled": (
        "PooledWavelet",
        DB3 | {"bands": "LLH"},
        "wavelet_transform",
        DB3 | POOLED | {"decomposition": "LLH"},
        3,
    ),
    "db3 HHH, level 2, pooled": (
        "PooledWavelet",
        DB3 | {"bands": "HHH", "level": 2},
        "wavelet_transform",
        DB3 | POOLED | {"decomposition": "HHH", "level": 2},
        9,
    ),
    "Simoncelli": ("Simoncelli", {}, "simoncelli_wavelet", {}, None),
    "Simoncelli, periodic": ("Simoncelli", {"boundary": "periodic"}, "simoncelli_wavelet", {}, None),
    "Riesz of Simoncelli": ("Riesz", {"rieszOrders": "yy"}, "riesz_simoncelli", {"order": (0, 2, 0)}, None),
    "Riesz of LoG": (
        "Riesz",
        {"rieszOf": "LoG", "sigma": 3, "rieszOrders": "x"},
        "riesz_log",
        {"sigma_mm": 3, "order": (1, 0, 0)},
        None,
    ),
}


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    response = work()
    return best_seconds(work, min(max(round(0.1 / best_seconds(work, 1)), 3), 200)), response


def peer(path: Path) -> None:
    """Prints each case's seconds, and saves its response. pictologics has x as its first axis."""
    from pictologics import filters

    stored = np.load(path)
    image = np.ascontiguousarray(stored["image"].T)
    box = tuple(slice(*side) for side in stored["box"].tolist()[::-1])
    seconds, responses = {}, {}
    for name, (_, setting, function, keywords, reach) in CASES.items():
        crop = tuple(slice(max(side.start - reach, 0), side.stop + reach) if reach else slice(0, None) for side in box)
        inside = tuple(
            slice(side.start - cut.start, side.stop - cut.start) for side, cut in zip(box, crop, strict=True)
        )
        keywords = keywords | {"boundary": setting.get("boundary", "mirror")}
        if function == "gabor_filter":
            keywords, inside = keywords | {"region": box}, ...
        seconds[name], response = timed(partial(getattr(filters, function), image[crop], **keywords))
        responses[name] = response[inside].T
    np.savez(path, **responses)
    print(json.dumps(seconds))


def compare(image_file: str, mask_file: str, path: Path) -> Iterator[str]:
    from robustrad.features.columns import list_columns
    from robustrad.features.extractor import filter_responses
    from robustrad.features.region import prepare
    from robustrad.io.images.case import read_case
    from robustrad.settings.extraction import PreparationSettings
    from robustrad.settings.parameters import parse_parameters
    from robustrad.volume import bounding_box, whole_box

    case = read_case(data_folder() / image_file, data_folder() / mask_file)
    region = prepare(case.image, case.mask, PreparationSettings(resampledPixelSpacing=(1, 1, 1), padDistance=AROUND))
    image, box = region.image.with_array(region.image.array.astype(float)), bounding_box(region.mask)
    np.savez(path, image=image.array, box=[(side.start, side.stop) for side in box])
    command = [os.environ["ROBUSTRAD_PICTOLOGICS_PYTHON"], __file__, "--peer", path]
    theirs, expected = json.loads(subprocess.check_output(command).splitlines()[-1]), np.load(path)
    for name, (image_type, setting, *_) in CASES.items():
        parameters = parse_parameters({"setting": {"convention": "ibsi"}, "imageType": {image_type: setting}})
        (step,) = list_columns(parameters, 3, None).filters
        whole = whole_box(image.array.shape)
        seconds, response = timed(lambda: next(filter_responses(step, image, whole, box))[1])  # noqa: B023
        difference = np.abs(response - expected[name]).max() / np.ptp(response)
        yield f"{1000 * seconds:.3g} ({theirs[name] / seconds:.1f}×; {difference:.0e})"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        peer(Path(sys.argv[2]))
    else:
        with TemporaryDirectory() as folder:
            columns = [list(compare(*files, Path(folder, "arrays.npz"))) for files in REGIONS.values()]
        title = "Filters: ms (times pictologics's speed, where 1 is the target; largest difference over the range)"
        print_table(title, ["Filter", *REGIONS], zip(CASES, *columns, strict=True))

"""Feature maps beside PyRadiomics's, on one core and two; and the memory for an organ, unless told ``speeds``."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from harness import ROBUSTRAD, best_seconds, data_folder, print_table, whole_process

import robustrad
from robustrad.io.images.case import read_case
from robustrad.settings.catalogue import default_features
from robustrad.volume import bounding_box, grow

sys.path.append(str(Path(__file__).parents[1] / "Testing"))
from support.maps_reference import pyradiomics_maps

FAMILIES = ("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
WITHOUT_MCC = {
    "featureClass": {
        family: [name for name in default_features("pyradiomics", family) if name != "MCC"] for family in FAMILIES
    },
}
CT = "ibsi/ct_phantom/nifti/image/phantom.nii.gz", "ibsi/ct_phantom/nifti/mask/mask.nii.gz"
BRAIN = "pyradiomics/brain1_image.nrrd", "pyradiomics/brain1_label.nrrd"
MOST_VOXELS, ORGAN_VOXELS = 4_000, 5_000_000


def lesion(files: tuple[str, str]) -> tuple[sitk.Image, sitk.Image]:
    case = read_case(*(data_folder() / name for name in files))
    mask = case.mask.copy()
    mask.flat[np.flatnonzero(mask)[MOST_VOXELS:]] = False
    box = grow(bounding_box(mask), 5, mask.shape)
    return case.image.crop(box).to_sitk(), case.image.with_array(mask).crop(box).to_sitk()


def speeds(folder: Path) -> Iterator[tuple[str, ...]]:
    # PyRadiomics's time grows with the square of the number of grey levels, so few levels are the hardest to beat.
    inputs = [("brain1", BRAIN, 25, 2), ("the IBSI's CT", CT, 50, 2)]
    inputs += [("brain1", BRAIN, 150, radius) for radius in (1, 2, 3)] + [("the IBSI's CT", CT, 200, 3)]
    cases = {
        f"{name}, bin width {width}, radius {radius}": (
            *lesion(files),
            WITHOUT_MCC | {"setting": {"binWidth": width}, "voxelSetting": {"kernelRadius": radius}},
        )
        for name, files, width, radius in inputs
    }
    for (name, case), (_, theirs) in zip(cases.items(), pyradiomics_maps(folder, list(cases.values())), strict=True):
        one, two = (best_seconds(partial(robustrad.maps, *case, jobs=jobs)) for jobs in (1, 2))
        every = best_seconds(partial(robustrad.maps, *case[:2], case[2] | {"featureClass": {}}, jobs=1), repeats=2)
        yield name, f"{theirs:.1f} s", f"{one:.3f} s", f"{theirs / one:.0f}", f"{one / two:.2f}", f"{every:.2f} s"


def write_organ(folder: Path) -> list[Path]:
    """An ellipsoid of a liver's size in a scan of 512 x 512 x 200, which is filled with the CT's lesion, mirrored."""
    shape, texture = (200, 512, 512), sitk.GetArrayFromImage(lesion(CT)[0])
    scan = np.pad(texture, [(0, size - given) for size, given in zip(shape, texture.shape, strict=True)], "symmetric")
    z, y, x = np.ogrid[-100:100, -256:256, -256:256]
    across = (ORGAN_VOXELS / (4 / 3 * np.pi * 70)) ** 0.5
    mask = (z / 70) ** 2 + (y / across) ** 2 + (x / across) ** 2 <= 1
    paths = [folder / "scan.nrrd", folder / "organ.nrrd"]
    for array, path in zip((scan, mask.view(np.uint8)), paths, strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(array), path)
    return paths


def organ(folder: Path) -> tuple[str, str, str]:
    seconds, memory = whole_process([*ROBUSTRAD, "maps", *write_organ(folder), "-o", folder / "maps"])
    return (
        f"{seconds:.0f} s",
        f"{memory:.2f} GB",
        f"{sum(path.stat().st_size for path in folder.glob('maps/*')) / 1e9:.1f} GB",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        header = "Lesion", "PyRadiomics", "One core", "Ratio (target 50)", "Gain of two (target 1.7)", "With MCC"
        print_table("92 maps of 4,000 voxels, without MCC", header, speeds(Path(scratch)))
        if "speeds" not in sys.argv:
            header = "Whole command", "Peak memory (target 2 GB)", "Files"
            print_table("All 93 maps of 5 million voxels at radius 1, on all cores", header, [organ(Path(scratch))])

"""Patch textures on the paper's full grid. No other implementation is public, so there is no peer.

With the argument ``sarcomas``, the dictionary of the lung nodules is left out.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import ROBUSTRAD, best_seconds, data_folder, print_table, whole_process

from robustrad import PatchDictionary
from robustrad.features.patches.extractor import PatchExtractor
from robustrad.io.images.case import read_case


def pairs(cohort: str, rows: str) -> pd.DataFrame:
    table = pd.read_csv(data_folder() / cohort / "cohort.csv").query(rows).drop_duplicates("patient")
    return table[["image", "mask"]].map(lambda path: str(data_folder() / cohort / path))


def measurements(folder: Path) -> Iterator[tuple[str, str, str]]:
    sarcomas = pairs("sarcoma", "sequence == 'MR_T1'")
    dictionary = PatchDictionary(grid="full", jobs=None)
    cohorts = [
        ("60 LIDC patients", pairs("lidc", "outcome == 'malignant'")[:60]),
        ("51 sarcomas on MR, and 9 of them again", pd.concat([sarcomas, sarcomas[:9]])),
    ]
    for name, cases in cohorts["sarcomas" in sys.argv :]:
        seconds = best_seconds(lambda cases=cases: dictionary.fit(cases), repeats=1)
        yield f"Learn 144 dictionaries: {name}", "under 120 s", f"{seconds:.0f} s"

    brain = read_case(*(data_folder() / "pyradiomics" / f"brain1_{part}.nrrd" for part in ("image", "label")))
    extractor = PatchExtractor(dictionary.dictionary_)
    seconds = best_seconds(lambda: extractor.extract(brain.image, brain.mask), repeats=3)
    yield f"{len(extractor.columns):,} features of brain1 (16 ml)", "at most 2 s", f"{seconds:.2f} s"

    def volume(row: int) -> float:
        case = read_case(*sarcomas.iloc[row])
        return case.mask.sum() * case.image.spacing[0] * case.image.spacing[1] * case.image.spacing[2]

    sarcomas.iloc[[max(range(len(sarcomas)), key=volume)]].to_csv(folder / "largest.csv", index=False)
    dictionary.save(folder / "dictionary.npz")
    command = [*ROBUSTRAD, "patches", folder / "largest.csv", "--dictionary", folder / "dictionary.npz"]
    for jobs, cores in ((1, "one core"), (2, "two cores")):
        seconds, gigabytes = whole_process([*command, "--jobs", jobs, "-o", folder / str(jobs)])
        name = f"The same of the 2.3-litre sarcoma, whole process, {cores}"
        yield name, "25 s; release 0.1.0 takes 85 s and 0.9 GB", f"{seconds:.1f} s, {gigabytes:.2f} GB"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table("Patch textures, full grid", ["Task", "Target", "Measured"], measurements(Path(scratch)))

"""Every command as a whole process, on LIDC and on LIDC repeated. Takes the repeats as arguments (default: 1 10)."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import ROBUSTRAD, data_folder, print_table, whole_process


def repeated_lidc(times: int, folder: Path) -> Path:
    """The same files under new names of patients, which the cache takes for new cases."""
    source = data_folder() / "lidc"
    table = pd.read_csv(source / "cohort.csv")
    table[["image", "mask"]] = f"{source}/" + table[["image", "mask"]]
    copies = [table.assign(patient=table["patient"] + f"-{copy}") for copy in range(times)]
    pd.concat(copies).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def commands(cohort: Path) -> dict[str, list[object]]:
    """In an order in which each finds what it needs."""
    folder = cohort.parent
    table = folder / "extract/features.csv"
    return {
        "check": ["check", cohort],
        "init": ["init", cohort, "-o", folder / "study.yaml"],
        "extract": ["extract", cohort, "-o", table],
        "extract, from the cache": ["extract", cohort, "-o", table],
        "perturb": ["perturb", cohort, "-o", folder / "perturb"],
        "rotate, two angles": ["rotate", cohort, "--angles", "10,30", "-o", folder / "rotate"],
        "patches": ["patches", cohort, "-o", folder / "patches"],
        "harmonize": ["harmonize", table, "--batch", "site", "-o", folder / "harmonize"],
        "cluster": ["cluster", table, "--controls", "outcome=benign", "-o", folder / "cluster"],
        "train": ["train", table, "-o", folder / "train"],
        "predict, from features": ["predict", folder / "train/model.robustrad", table, "-o", folder / "predict.csv"],
        "train, another model": ["train", table, "--classifiers", "knn", "-o", folder / "other"],
        "compare": ["compare", folder / "train", folder / "other", "-o", folder / "compare"],
        "habitats": ["habitats", cohort, "-o", folder / "habitats"],
        "run": ["run", folder / "study.yaml", "-o", folder / "run"],
        "run, again": ["run", folder / "study.yaml", "-o", folder / "run"],
        "export": ["export", folder / "run", "-o", folder / "paper"],
    }


def rows(repeats: list[int]) -> Iterator[list[str]]:
    with TemporaryDirectory() as scratch:
        sizes = []
        for times in repeats:
            (folder := Path(scratch, str(times))).mkdir()
            sizes.append(commands(repeated_lidc(times, folder)))
        for name in sizes[0]:
            measured = [whole_process([*ROBUSTRAD, *size[name]]) for size in sizes]
            cells = [f"{seconds:.1f} s, {memory:.2f} GB" for seconds, memory in measured]
            yield [name, *cells, f"{measured[-1][0] / measured[0][0]:.1f}"]


if __name__ == "__main__":
    repeats = [int(times) for times in sys.argv[1:]] or [1, 10]
    print_table(
        "Commands with their defaults: time, and memory of the largest process",
        [
            "Command",
            *(f"{994 * times:,} nodules" for times in repeats),
            f"Growth in time (linear: {repeats[-1] / repeats[0]:g})",
        ],
        rows(repeats),
    )

"""What a user waits for at the shell, beside release 0.1. Name the parts to run: start, again, cluster.

The release's figures are constants, unless ROBUSTRAD_RELEASE names the folder ``src`` of a copy of it.
"""

import os
import sys
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import MULTI_SCALE_MR, ROBUSTRAD, data_folder, print_table, whole_process

from robustrad.io.files import write_json
from robustrad.io.tables.files import write_table

DATA, RELEASE = data_folder(), os.environ.get("ROBUSTRAD_RELEASE")
LIBRARIES_ALONE = "import gc, os; gc.disable(); import typer, pydantic, pandas, numba; os._exit(0)"

Arguments = Callable[[Path], list[object]]
"""A command's, given a folder that only one version writes to."""


def seconds(command: Callable[[], list[object]], repeats: int, environment: dict[str, str] | None = None) -> float:
    return min(whole_process(command(), environment)[0] for _ in range(repeats))


def line(job: str, arguments: Arguments, folder: Path, repeats: int, stated: float | None, target: str) -> list[str]:
    ours = seconds(lambda: [*ROBUSTRAD, *arguments(folder / "ours")], repeats)
    if RELEASE:
        stated = seconds(lambda: [*ROBUSTRAD, *arguments(folder / "release")], repeats, {"PYTHONPATH": RELEASE})
    source = "measured now" if RELEASE else "at its release"
    return [job, f"{ours:.2f} s", f"{stated:.2f} s, {source} ({stated / ours:.1f}×)" if stated else "", target]


def study(folder: Path, every: int) -> Arguments:
    """Runs the default study on a part of LIDC, and returns the arguments that run it again."""
    table = pd.read_csv(DATA / "lidc/cohort.csv")[::every]
    table[["image", "mask"]] = f"{DATA}/lidc/" + table[["image", "mask"]]
    write_table(table, cohort := folder / f"lidc{every}.csv")

    def arguments(place: Path) -> list[object]:
        return ["run", cohort, "-o", place / f"run{every}"]

    whole_process([*ROBUSTRAD, *arguments(folder / "ours")])
    if RELEASE:
        whole_process([*ROBUSTRAD, *arguments(folder / "release")], {"PYTHONPATH": RELEASE})
    return arguments


def start(folder: Path) -> Iterator[list[str]]:
    write_json(MULTI_SCALE_MR, params := folder / "mr.json")
    small = [DATA / f"pyradiomics/breast1_{name}.nrrd" for name in ("image", "label")]
    nodule = [DATA / "lidc" / path for path in pd.read_csv(DATA / "lidc/cohort.csv").loc[0, ["image", "mask"]]]
    study(folder, 8)

    def extract(place: Path) -> list[object]:
        return ["extract", *small, "--params", params, "-o", place / "one.csv"]

    def predict(place: Path) -> list[object]:
        return ["predict", place / "run8/model.robustrad", *nodule, "-o", place / "prediction.csv"]

    yield line("`extract`, one small case, 1,130 features", extract, folder, 7, 1.2, "2×")
    yield line("`predict`, one nodule, with its ranges", predict, folder, 7, 2.4, "2×")
    floor = seconds(lambda: [sys.executable, "-c", LIBRARIES_ALONE], 7)
    yield ["Of each, importing Typer, pydantic, pandas and numba", f"{floor:.2f} s", "", ""]


def again(folder: Path) -> Iterator[list[str]]:
    same, numbers = study(folder, 1), count()

    def retitled(place: Path) -> list[object]:
        return [*same(place), "--title", f"Study {next(numbers)}"]

    yield line("`run` again on 994 nodules, nothing changed", same, folder, 2, None, "2 s")
    yield line("The same with another title", retitled, folder, 2, None, "2 s")


def cluster(folder: Path) -> Iterator[list[str]]:
    for cases, stated, target in ((200, 75 / 11, ""), (2000, 75, "15 s")):
        random = np.random.default_rng(0)
        columns = {"patient": range(cases), "outcome": random.choice(["healthy", "ill"], cases)}
        rows = pd.DataFrame(columns | {"site": random.choice(list("ABC"), cases)})
        noise = pd.DataFrame(random.normal(size=(cases, 1000))).add_prefix("original_glcm_F")
        write_table(rows.join(noise), folder / "noise.csv")

        def arguments(place: Path) -> list[object]:
            return ["cluster", folder / "noise.csv", "--controls", "outcome=healthy", "-o", place / "clusters"]

        yield line(f"`cluster`, {cases:,} × 1,000 features of noise", arguments, folder, 1, stated, target)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        parts = [part for part in (start, again, cluster) if part.__name__ in (sys.argv[1:] or [part.__name__])]
        rows = (row for part in parts for row in part(Path(scratch)))
        print_table("From the shell", ["Job", "robustrad", "Release 0.1", "Target"], rows)

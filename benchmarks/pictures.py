"""The processor time that the contact sheet adds to a study, and the size of its page."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import data_folder, print_table

import robustrad

STUDIES = {
    "100 lung nodules, the default study": ("lidc", 100, ["perturbation", "harmonization", "model"]),
    "100 lung nodules, features alone": ("lidc", 100, []),
    "100 lung nodules, with perturbation": ("lidc", 100, ["perturbation"]),
    "3 sarcomas on PET and MR, features alone": ("sarcoma", 6, []),
    "3 sarcomas on PET and MR, with perturbation": ("sarcoma", 6, ["perturbation"]),
}
REPEATS = 2


def one_run(cohort: pd.DataFrame, steps: list[str], pictures: bool) -> tuple[float, int]:
    """Its processor time without a cache, and the bytes of its sheet."""
    with TemporaryDirectory() as folder:
        start = time.process_time()
        robustrad.run(cohort, folder, steps=steps, pictures=pictures, jobs=1)
        return time.process_time() - start, sum(page.stat().st_size for page in Path(folder).glob("contact*.html"))


def measurements() -> Iterator[tuple[str, ...]]:
    for title, (name, rows, steps) in STUDIES.items():
        cohort = pd.read_csv(data_folder() / name / "cohort.csv").head(rows)
        cohort[["image", "mask"]] = cohort[["image", "mask"]].map(lambda path, at=name: str(data_folder() / at / path))
        runs = [[one_run(cohort, steps, pictures) for pictures in (True, False)] for _ in range(REPEATS)]
        (drawn, size), (plain, _) = map(min, zip(*runs, strict=True))
        yield title, f"{plain:.2f} s", f"{drawn:.2f} s", f"{drawn / plain - 1:+.0%}", f"{size / rows / 1000:.1f} kB"


if __name__ == "__main__":
    header = ["Study", "Without pictures", "With", "Added", "Sheet, for each row"]
    print_table("Processor time on one core", header, measurements())

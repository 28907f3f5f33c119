"""The default model on public tables, Boruta beside BorutaPy, and the presets from scans to report.

Name the parts to run: tables, boruta, growth (a minute or less each) and presets (several minutes).
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import MULTI_SCALE_CT, ROBUSTRAD, data_folder, print_table, whole_process
from threadpoolctl import threadpool_limits

import robustrad
from robustrad.model.outcomes.classes import Classes
from robustrad.model.selectors.boruta import DEPTH, ROUNDS, TREES, boruta

# The median AUC of radMLBench's 616 pipelines.
TABLES = {"Arita2018": 0.707, "Granata2024": 0.581, "Head-Neck-Radiomics-HN1": 0.724, "WORC-Lipo": 0.812}
PRESETS = {"endometriosis": [], "patch-texture": [], "perturbation": [], "rotation": ["--model-repeats", 5]}
SEEDS = 3


def lidc(nodules: int) -> pd.DataFrame:
    folder = data_folder().absolute() / "lidc"
    cohort = pd.read_csv(folder / "cohort.csv")[:nodules]
    return cohort.assign(**{role: [str(folder / path) for path in cohort[role]] for role in ("image", "mask")})


def timed_auc(command: list[object]) -> tuple[float, float, float]:
    """The AUC, seconds and peak memory of a command that writes metrics.json."""
    with TemporaryDirectory() as folder:
        seconds, memory = whole_process([*ROBUSTRAD, *command, "-o", folder])
        return json.loads(Path(folder, "metrics.json").read_text())["auc"]["value"], seconds, memory


def tables() -> None:
    def rows() -> Iterator[tuple]:
        aucs = []
        for name, median in TABLES.items():
            auc, seconds, _ = timed_auc(["train", data_folder() / f"tables/{name}.csv.gz", "--outcome", "Target"])
            aucs.append(auc)
            yield name, f"{auc:.3f}", median, f"{seconds:.1f}", "under 30 s"
        yield "Mean", f"{np.mean(aucs):.3f}", f"{np.mean(list(TABLES.values())):.3f}", "", "AUC at least 0.75"

    print_table("train with its defaults", ["Table", "AUC", "Median pipeline", "Seconds", "Target"], rows())


def boruta_beside_its_peer() -> None:
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier

    table = robustrad.extract(lidc(160), params=MULTI_SCALE_CT).table
    features = table.iloc[:, table.columns.get_loc("note") + 1 :]
    x, y = features.fillna(features.mean()).to_numpy(), (table["outcome"] == "malignant").to_numpy(int)
    outcome = Classes(("benign", "malignant"), y)

    def peer(seed: int) -> np.ndarray:
        forest = RandomForestClassifier(max_depth=DEPTH, class_weight="balanced")
        return np.flatnonzero(BorutaPy(forest, TREES, max_iter=ROUNDS, random_state=seed).fit(x, y).support_)

    def runs(select: Callable[[int], np.ndarray]) -> tuple[list[set], float]:
        start = time.perf_counter()
        return [set(select(seed)) for seed in range(SEEDS)], (time.perf_counter() - start) / SEEDS

    def overlap(pairs: Iterator[tuple[set, set]]) -> str:
        return f"{np.mean([len(a & b) / len(a | b) for a, b in pairs]):.2f}"

    boruta(x[:, :5], outcome, np.random.default_rng(0))  # Compiles.
    with threadpool_limits(1):
        (ours, our_time), (theirs, their_time) = (
            runs(lambda seed: boruta(x, outcome, np.random.default_rng(seed))),
            runs(peer),
        )
    print_table(
        f"Boruta on {x.shape[0]} nodules by {x.shape[1]:,} features: the mean of {SEEDS} seeds, on one core",
        ["Measure", "Ours", "BorutaPy", "Target"],
        [
            ("Seconds", f"{our_time:.2f} ({their_time / our_time:.0f} times faster)", f"{their_time:.1f}", "10 times"),
            ("Features confirmed", *(f"{np.mean([len(own) for own in side]):.0f}" for side in (ours, theirs)), ""),
            (
                "Jaccard overlap with BorutaPy",
                overlap(product(ours, theirs)),
                overlap(combinations(theirs, 2)),
                "alike",
            ),
        ],
    )


def growth() -> None:
    def row(cases: int) -> tuple:
        random = np.random.default_rng(0)
        hidden = random.normal(size=(cases, 30))
        table = pd.DataFrame(hidden @ random.normal(size=(30, 500)) + 2 * random.normal(size=(cases, 500))).add_prefix(
            "f"
        )
        table = table.assign(outcome=(hidden[:, 0] + random.normal(size=cases) > 0) * 1, site=np.arange(cases) % 4)
        with TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "table.csv"), index=False, float_format="%.5g")
            _, seconds, memory = timed_auc(["train", path, "--repeats", 1])
        return f"{cases:,}", f"{seconds:.1f}", f"{memory:.2f}"

    print_table("One repeat on 500 simulated features", ["Cases", "Seconds", "GB"], map(row, (1000, 10_000)))


def presets() -> None:
    def row(name: str) -> tuple:
        with TemporaryDirectory() as folder:
            lidc(200).to_csv(cohort := Path(folder, "cohort.csv"), index=False)
            auc, seconds, memory = timed_auc(["run", cohort, "--preset", name, *PRESETS[name]])
        return name, f"{auc:.2f}", f"{seconds:.0f}", f"{memory:.1f}", "under 600 s"

    print_table(
        "The presets on the first 200 LIDC nodules", ["Preset", "AUC", "Seconds", "GB", "Target"], map(row, PRESETS)
    )


if __name__ == "__main__":
    parts = {"tables": tables, "boruta": boruta_beside_its_peer, "growth": growth, "presets": presets}
    for part in sys.argv[1:] or parts:
        parts[part]()

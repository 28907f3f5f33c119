"""Which cases have a change between time points, and why the others have none."""

import pandas as pd

from robustrad.report.blocks import Block, Caution, Section, Table
from robustrad.settings.delta import Change
from robustrad.wording import number_of

_FORMULAS = {"relative": "(later - baseline) / baseline", "absolute": "later - baseline"}
_IMMORTAL_TIME = (
    "Only patients who lived to a later scan have a change. Count the survival time from that scan, "
    "and leave out those whose follow-up ended before it."
)


def delta_summary(kind: Change, baseline: str, counts: pd.DataFrame) -> list[str]:
    """A sentence for each later time point. ``counts`` is what ``visit_counts`` gives."""
    sentences = []
    for later, changed, no_baseline, no_visit, zeros in counts.itertuples(index=False):
        gaps = [f"{no_baseline:,} lack the baseline"] * bool(no_baseline) + [f"{no_visit:,} lack '{later}'"] * bool(
            no_visit
        )
        sentences.append(
            f"The {kind} change from '{baseline}' to '{later}' is known for {number_of(changed, 'case')}"
            + (f"; {' and '.join(gaps)}." if gaps else ".")
            + f" In {number_of(zeros, 'feature')}, a baseline of 0 leaves some undefined." * bool(zeros)
        )
    return sentences


def delta_section(kind: Change, baseline: str, counts: pd.DataFrame, survival: bool = False) -> Section:
    blocks: list[Block] = [
        f"Each feature's {kind} change, {_FORMULAS[kind]}, is a further feature. The baseline is "
        f"'{baseline}'." + " Each case's visits are numbered in their own order of time." * (baseline == "visit-1"),
        Table(
            counts.drop(columns=counts.columns[-1] if kind == "absolute" else []),
            "A visit that is absent or could not be measured gives no change. A model imputes what is undefined.",
        ),
    ]
    return Section("Time points", blocks + [Caution(_IMMORTAL_TIME)] * survival)

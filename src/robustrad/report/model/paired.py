"""The report of a comparison between two results."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustrad.model.evaluation.paired import Paired
from robustrad.model.outcomes.classes import Classes
from robustrad.report.blocks import Block, Section, Table
from robustrad.report.model.added_value import p_value
from robustrad.report.model.figures import roc_chart
from robustrad.report.model.presenter import interval
from robustrad.report.model.presenters import metric_title
from robustrad.wording import caution


def paired_summary(paired: Paired) -> Iterator[str]:
    found, title = paired.metrics, metric_title(paired.outcome.kind)
    gain, opening = (
        found["difference"],
        f"In '{paired.name}' ({found['cases']:,} cases, {found['patients']:,} patients)",
    )
    if np.isnan(gain["value"]):
        yield f"{opening} there is no {title}, as no two cases of one site and test set can be compared."
        return
    verdict = (
        "is better than" if gain["low"] > 0 else "is worse than" if gain["high"] < 0 else "does not clearly differ from"
    )
    yield (
        f"{opening} the second {verdict} the first. Its {title} is {interval(found['second'])} against "
        f"{interval(found['first'])}: a difference of {interval(gain, '+.3f')}, {_p(gain['p'])}."
    )
    if delong := found.get("delong"):
        clustered = ", allowing for patients with several cases," * (found["patients"] < found["cases"])
        yield (
            "DeLong's test is undefined here, as the cases give no variance."
            if np.isnan(delong["p"])
            else f"DeLong's test{clustered} gives z = {delong['z']:.2f}, {_p(delong['p'])}."
        )
    if not paired.same_folds:
        yield caution(
            "The folds differ, so part of the difference is the luck of the split, or the kind of validation. The "
            "cases are still paired. For the same folds, train both with the same seed, sites and validation settings."
        )
    if not paired.same_reference:
        yield caution(
            "The two were trained on different mean outcomes. Here both R² are against the first's, so that they "
            "differ by their errors alone."
        )
    if not paired.same_sites:
        yield caution(
            "The results group the cases into different sites. Here both are judged on the pairs of cases that share "
            "a site in both, so the figures can differ from their own reports."
        )


def paired_section(paired: Paired) -> Section:
    found, title = paired.metrics, metric_title(paired.outcome.kind)
    rows = [(f"{title} of the {which}", interval(found[which], ".3f"), "") for which in ("first", "second")]
    tests = {"difference": "Second less first", "delong": "The same by DeLong's test"}
    rows += [
        (name, interval(found[key], "+.3f"), p_value(found[key]["p"])) for key, name in tests.items() if key in found
    ]
    caption = "The difference combines the two intervals and their correlation over resamples of the patients (MOVER)."
    caption += " DeLong's test is in Obuchowski's form, in which a patient counts once." * ("delong" in found)
    blocks: list[Block] = [Table(pd.DataFrame(rows, columns=["Figure", "Value", "p"]), caption)]
    if isinstance(paired.outcome, Classes) and not np.isnan(found["difference"]["value"]):
        curves = dict(zip(("first", "second"), paired.predictions, strict=True))
        blocks.append(roc_chart(f"ROC curves in {paired.name}", curves, paired.outcome))
    return Section(f"Comparison: {paired.name}", blocks)


def _p(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"

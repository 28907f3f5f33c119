"""The predictions for new cases, in words."""

import re
from collections.abc import Iterator

import pandas as pd

from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.outcomes.protocol import Link
from robustrad.model.outcomes.survival import SurvivalLink
from robustrad.settings.glossary import describe
from robustrad.study.causes import by_cause

_COPIES = {"contour": "perturbed contours", "rotation": "rotations"}


def prediction_summary(table: pd.DataFrame, link: Link) -> list[str]:
    done = table[table["status"] == "ok"]
    if len(table) == len(done) == 1:
        return list(filter(None, _one_case(done.iloc[0], link)))
    counts = ""
    if isinstance(link, SurvivalLink):
        counts = ", ".join(f"{count} at {name} risk" for name, count in done["risk_group"].value_counts().items())
    elif not isinstance(link, ContinuousLink):
        counts = ", ".join(f"{count} as '{name}'" for name, count in done["prediction"].value_counts().items())
    sentences = [f"Predicted {len(done)} of {len(table)} cases{': ' if counts else ''}{counts}."]
    if "stable" in done and (unstable := int((~done["stable"]).sum())):
        changed = "risk group" if isinstance(link, SurvivalLink) else "class"
        sentences.append(f"For {unstable}, another contour or a rotation changes the {changed} (column 'stable').")
    sentences += by_cause(done[done["warning"] != ""], "had a warning", "warning")
    return sentences + by_cause(table[table["status"] == "failed"], "failed")


def _one_case(case: pd.Series, link: Link) -> Iterator[str]:
    if isinstance(link, SurvivalLink):
        yield f"The risk is {case['risk']:z.2f}, which is {case['risk_group']} (threshold {case['threshold']:z.2f})."
        yield from _ranges(case, "", "z.2f")
        for name in link.further_ranges:
            yield " ".join(
                [f"Survival at {name.partition('_')[2]}: {case[name]:.0%}.", *_ranges(case, f"_{name}", ".0%")]
            )
    elif isinstance(link, ContinuousLink):
        ends = f"{case['prediction_low']:.4g} to {case['prediction_high']:.4g}"
        yield f"Prediction: {case['prediction']:.4g}, with a 95% interval of {ends}."
        yield from _ranges(case, "", ".4g")
    else:
        yield (
            f"Prediction: {case['prediction']}. The probability of {case['about']} is "
            f"{case['probability_' + case['about']]:.2f} (threshold {case['threshold']:.2f})."
        )
        yield case["prediction":].get("reason", "")
        yield from _ranges(case, "", ".2f")
    if pd.notna(case.get("stable")) and not case["stable"]:
        yield "The range crosses the threshold, so the prediction is not stable."
    yield case["drivers"] and f"Driven by: {_in_words(case['drivers'])}."
    yield case["warning"]


def _ranges(case: pd.Series, output: str, form: str) -> Iterator[str]:
    for kind, words in _COPIES.items():
        if pd.notna(low := case.get(f"{kind}{output}_low")):
            yield f"Over {words} it ranges from {low:{form}} to {case[f'{kind}{output}_high']:{form}}."


def _in_words(drivers: str) -> str:
    """With each feature's plain name. The table keeps the columns' names."""
    return re.sub(r"\S+", lambda word: found.plain if (found := describe(word[0])) else word[0], drivers)

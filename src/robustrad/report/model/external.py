"""What the report says of the tests on other cohorts."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External
from robustrad.report.blocks import Block, Figure, Section, Table
from robustrad.report.model import figures
from robustrad.report.model.classes import metric_titles
from robustrad.report.model.presenter import BASELINES, interval
from robustrad.wording import either

_CALIBRATION = {"slope": ("Calibration slope", ".2f"), "observed_minus_predicted": ("Observed less predicted", "+.2f")}


def external_sections(evaluation: Evaluation) -> list[Section]:
    return [Section(f"External test: {test.name}", list(_blocks(evaluation, test))) for test in evaluation.external]


def external_methods(evaluation: Evaluation) -> Iterator[str]:
    cohorts = evaluation.metrics.get("external_cohorts", {})
    if evaluation.settings.test_where:
        yield f"Patients with any row of {evaluation.settings.test_where} were set aside before all of this."
    if cohorts:
        sizes = either((f"{name} ({result['cases']:,} cases)" for name, result in cohorts.items()), "and")
        yield f"The finished model and its baselines were fitted on the training patients, and tested on {sizes}."
    if adapted := dict.fromkeys(site for result in cohorts.values() for site in result["adapted_sites"]):
        yield f"For that test, ComBat was adapted to {either(adapted, 'and')} from their own cases, without outcomes."


def _blocks(evaluation: Evaluation, test: External) -> Iterator[Block]:
    result, outcome, title = evaluation.metrics["external_cohorts"][test.name], classes_of(evaluation), "AUC"
    adapted = result["adapted_sites"]
    yield f"The saved model was applied to {result['cases']:,} cases from {result['patients']:,} patients. " + (
        f"ComBat was first adapted to {either(adapted, 'and')}, from their own cases and without their outcomes."
        if adapted
        else "Nothing was refitted."
    )
    rows = [(name, interval(result[key])) for key, name in metric_titles(outcome).items() if key in result]
    yield Table(
        pd.DataFrame([*rows, *_calibration_rows(result["calibration"])], columns=["Metric", "Value"]),
        "With 95% intervals. A slope below 1 means that the predictions are too extreme, and above 1 too timid. "
        "Observed less predicted is 0 if they are right on average.",
    )
    if not np.isnan(result[outcome.metric]["value"]):
        curves = {BASELINES[name].removeprefix("the "): each for name, each in test.baselines.items()}
        yield figures.roc_chart(f"ROC curves in {test.name}", {"model": test.predictions} | curves, outcome)
    yield Figure(
        partial(figures.draw_calibration, test.predictions, outcome.names),
        "Calibration, in groups of equal size.",
        figures.SQUARE,
    )
    if result["baselines"]:
        gains = [
            (BASELINES[name].capitalize(), interval(found), interval(found["model_gain"], "+.3f"))
            for name, found in result["baselines"].items()
        ]
        yield Table(
            pd.DataFrame(gains, columns=["Baseline", title, "Gain of the model"]),
            "Fitted on the training patients, and tested on the same cases. One below chance counts as chance.",
        )


def _calibration_rows(found: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for member, figures_of in found.get("by_class", {"": found}).items():
        for key, (title, form) in _CALIBRATION.items():
            yield f"{title}: {member}" if member else title, interval(figures_of[key], form)

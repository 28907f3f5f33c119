"""What the report says of the tests on other cohorts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External
from robustrad.report.blocks import Block, Caution, Section, Table
from robustrad.report.model.presenter import interval
from robustrad.report.model.presenters import presenter_of
from robustrad.wording import either


def external_sections(evaluation: Evaluation) -> list[Section]:
    return [Section(f"External test: {test.name}", list(_blocks(evaluation, test))) for test in evaluation.external]


def external_methods(evaluation: Evaluation) -> Iterator[str]:
    cohorts = evaluation.metrics.get("external_cohorts", {})
    if evaluation.settings.test_where:
        yield f"Patients with any row of {evaluation.settings.test_where} were set aside before all of this."
    if cohorts:
        sizes = either((f"{name} ({result['cases']:,} cases)" for name, result in cohorts.items()), "and")
        yield f"The finished model and its baselines were fitted on the training patients, and tested on {sizes}."
    if cohorts and evaluation.settings.new_sites == "leave" and evaluation.pipeline.preparation.combats:
        yield "Cases from sites that ComBat had not seen were left as they were."
    if adapted := dict.fromkeys(site for result in cohorts.values() for site in result["adapted_sites"]):
        yield f"For that test, ComBat was adapted to {either(adapted, 'and')} from their own cases, without outcomes."


def _blocks(evaluation: Evaluation, test: External) -> Iterator[Block]:
    result, presenter = evaluation.metrics["external_cohorts"][test.name], presenter_of(evaluation)
    adapted = result["adapted_sites"]
    yield f"The saved model was applied to {result['cases']:,} cases from {result['patients']:,} patients. " + (
        f"ComBat was first adapted to {either(adapted, 'and')}, from their own cases and without their outcomes."
        if adapted
        else "Nothing was refitted."
    )
    rows = presenter.rows(result)
    if bias := result["calibration"].get("observed_minus_predicted"):
        rows["Observed less predicted"] = interval(bias, "+.3g")
    yield Table(pd.DataFrame(rows.items(), columns=["Metric", "Value"]), f"With 95% intervals. {presenter.calibrated}")
    yield from presenter.further_tables(result)
    if np.isnan(result[evaluation.dataset.outcome.metric]["value"]):
        yield Caution(presenter.no_result)
        return
    yield from presenter.external_figures(test)
    if result["baselines"]:
        yield presenter.baseline_table(
            result["baselines"],
            "Fitted on the training patients, and tested on the same cases. One below chance counts as chance.",
        )

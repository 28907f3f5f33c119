"""What a report says differently for each kind of outcome, and the phrases that all kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External
from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.blocks import Block, Figure, Table
from robustrad.settings.glossary import describe
from robustrad.tables.measurements import CLINICAL
from robustrad.wording import detail

BASELINES = {"volume": "volume alone", "site": "the site alone", "clinical": "the clinical columns alone"}
FEW_PATIENTS = 30
CALIBRATED = (
    "A calibration slope below 1 means that the predictions are too extreme, and above 1 too timid. An intercept above "
    "0 means that they are too low on average."
)


def interval(estimate: Mapping[str, float], form: str = ".2f") -> str:
    form = form.replace("z", "").replace(".", "z.")  # Never -0.00.
    if np.isnan(estimate["value"]):
        return "undefined"
    if np.isnan(estimate["low"]):
        return f"{estimate['value']:{form}}"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})".replace("inf", "∞")


def plain_name(column: str) -> str:
    """A model's column in words. Another tool's keeps its own name."""
    if column.startswith(CLINICAL):
        return column.removeprefix(CLINICAL).replace("=", " is ", 1)
    return described.plain if (described := describe(column)) else column


def calibration_rows(found: Mapping[str, Any]) -> dict[str, str]:
    return {
        "Calibration slope": interval(found["slope"]),
        "Calibration intercept": interval(found["intercept"], "+.2f"),
    }


def scheme(evaluation: Evaluation) -> str:
    settings, last = evaluation.settings, evaluation.validation.splits[-1]
    if settings.validation == "held-out":
        return f"one held-out split of {len(last.test)} test cases"
    if settings.validation == "leave-one-site-out":
        return f"leave-one-site-out validation over {last.fold + 1} sites"
    repeats = f"{settings.repeats} repeats of " if settings.repeats > 1 else ""
    return f"{repeats}nested {last.fold + 1}-fold cross-validation"


class Presenter(ABC):
    """The words and figures for one evaluation."""

    title: ClassVar[str]
    """Of the leading metric."""
    article: ClassVar[str]
    output: ClassVar[str]
    """What the features move."""
    regression: ClassVar[str]
    """The kind of the baselines' models."""
    no_result: ClassVar[str]
    """Why the leading metric can be undefined."""
    calibrated: ClassVar[str] = CALIBRATED
    """How to read the figures of calibration."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.metrics = evaluation, evaluation.metrics

    @abstractmethod
    def headline(self, basis: str) -> Iterator[str]:
        """The sentences that open the summary. ``basis`` is those on the validation and its size."""

    @abstractmethod
    def cautions(self) -> Iterator[str]: ...

    @abstractmethod
    def figures(self) -> list[Block]:
        """What follows the table of metrics."""

    @abstractmethod
    def rows(self, result: Mapping[str, Any]) -> dict[str, str]:
        """The table of metrics for one test, by title."""

    @abstractmethod
    def site_row(self, result: Mapping[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def calibration(self, predictions: Predictions) -> Figure: ...

    @abstractmethod
    def rule(self) -> str:
        """How the saved model comes to its prediction."""

    @abstractmethod
    def target(self) -> str:
        """What is predicted, as the subject of a sentence."""

    @abstractmethod
    def outcome_groups(self) -> dict[str, np.ndarray]:
        """Which cases have each outcome, for the table of characteristics."""

    def outcome_amounts(self) -> dict[str, np.ndarray]:
        """Each case's time or amount, for that table."""
        return {}

    def moved(self) -> str:
        """What the features raise or lower."""
        return f"the {self.output}"

    def moved_class(self, feature: pd.Series) -> str:
        """Among many classes, the one that a row of the model's features refers to."""
        return ""

    def further_tables(self, result: Mapping[str, Any]) -> list[Block]:
        """What follows the table of one test's metrics."""
        return []

    @abstractmethod
    def cases(self) -> str:
        """The outcomes of the cohort, in a few words."""

    @abstractmethod
    def methods(self) -> Iterator[str]:
        """How predictions were made from scores, and how they were judged."""

    @abstractmethod
    def evidence(self) -> dict[str, str]:
        """For the checklists' topics of size, discrimination, cut-off, calibration and utility."""

    def external_figures(self, test: External) -> list[Block]:
        return [self.calibration(test.predictions)]

    def about(self) -> str:
        return ""

    def why_no_result(self) -> str:
        return self.no_result

    def curves(self) -> dict[str, Predictions]:
        """The model's predictions and the baselines', by their names in a legend."""
        baselines = {BASELINES[name].removeprefix("the "): found for name, found in self.evaluation.baselines.items()}
        return {"model": self.evaluation.predictions} | baselines

    def table(self) -> Table:
        frame = pd.DataFrame(self.rows(self.metrics).items(), columns=["Metric", "Validation"])
        within = f" The {self.title} compares cases of the same site." * bool(self.pooled(self.metrics))
        return Table(frame, f"With 95% intervals.{within} {self.calibrated}")

    def baseline_table(self, baselines: Mapping[str, Mapping[str, Any]], caption: str) -> Table:
        rows = [
            (BASELINES[name].capitalize(), interval(found), interval(found["model_gain"], "+.3f"))
            for name, found in baselines.items()
        ]
        return Table(pd.DataFrame(rows, columns=["Baseline", self.title, "Gain of the model"]), caption)

    def pooled(self, result: Mapping[str, Any]) -> Mapping[str, float] | None:
        return result.get(f"pooled_{self.evaluation.dataset.outcome.metric}")

    def within_sites(self) -> Iterator[str]:
        if pooled := self.pooled(self.metrics):
            yield detail(
                f"The {self.title} compares cases of the same site. With the sites pooled it is {interval(pooled)}."
            )

    def widened(self) -> str:
        return ", widened for the reuse of patients between folds" * self.evaluation.bootstrap.cross_validated

"""The presenter for each kind of outcome."""

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.report.model.classes import ClassPresenter
from robustrad.report.model.continuous import ContinuousPresenter
from robustrad.report.model.presenter import Presenter
from robustrad.report.model.survival import SurvivalPresenter

_KINDS: dict[str, type[Presenter]] = {
    "classes": ClassPresenter,
    "survival": SurvivalPresenter,
    "continuous": ContinuousPresenter,
}


def presenter_of(evaluation: Evaluation) -> Presenter:
    return _KINDS[evaluation.dataset.outcome.kind](evaluation)


def metric_title(kind: str) -> str:
    return _KINDS[kind].title

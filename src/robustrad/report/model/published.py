"""What a paper's protocol gives beside the result, and what that protocol does."""

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.validation.leaky import TEST_PATIENTS
from robustrad.report.blocks import Block, Caution
from robustrad.report.model.presenter import interval
from robustrad.wording import either

_FITTED_ON_ALL = {
    "dictionary": "any patch dictionary or habitats",
    "robustness": "the robustness filter, which shape features skip,",
    "screening": "every step up to the screening test",
    "selection": "every step up to feature selection",
}


def published_protocol(evaluation: Evaluation) -> list[Block]:
    metrics, settings = evaluation.metrics, evaluation.settings
    harmonises = any(evaluation.validation.choices("harmonised"))
    if sound := metrics.get("published_protocol"):
        combat = f"ComBat{', with their outcomes,' * settings.leak_outcome} and " * harmonises
        return [
            (
                f"For comparison, the published protocol gives an AUC of {interval(sound['auc'])} on a test set of "
                f"{TEST_PATIENTS} patients of each class ({sound['recipe']}). On the other patients it fits {combat}"
                "the selection once, and chooses by cross-validation. No test patient enters a fit, but so few say "
                "little, and the AUC of that cross-validation is optimistic, since the selection has seen its folds."
            )
        ]
    if not (leaky := metrics.get("leaky_published_protocol")):
        return []
    steps = [f"fits {_FITTED_ON_ALL[str(settings.leak_through)]} on all patients"]
    steps += ["tells ComBat every patient's outcome"] * (settings.leak_outcome and harmonises)
    steps += ["refits the scaling at each angle"] * (settings.leak_scaler and bool(evaluation.dataset.turned))
    steps += ["reports the pipeline that did best on the test cases"] * (settings.leak_through != "screening")
    return [
        Caution(
            f"Leaky, for comparison only: a protocol that {either(steps, 'and')} gives an AUC of "
            f"{interval(leaky['auc'])} ({leaky['recipe']}), against the honest {metrics['auc']['value']:.2f}."
        )
    ]

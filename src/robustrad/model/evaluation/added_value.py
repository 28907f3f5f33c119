"""Whether the features add anything to the clinical columns: three models, compared on the same folds."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from robustrad.model.evaluation.baselines import gain_over
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.validation.loop import Validation
from robustrad.stats.intervals import Estimate

PAIRS = {
    f"{model}_minus_{other}": (model, other)
    for model, other in (("combined", "clinical"), ("combined", "radiomic"), ("radiomic", "clinical"))
}


def three_models(validation: Validation, baselines: Mapping[str, Predictions]) -> dict[str, Predictions]:
    """The clinical, radiomic and combined models' predictions; nothing unless there are both kinds of column."""
    if not validation.experiment.blends or "clinical" not in baselines:
        return {}
    radiomic = replace(validation, tested=[[each.radiomic or each for each in split] for split in validation.tested])
    return {"clinical": baselines["clinical"], "radiomic": radiomic.predictions(), "combined": validation.predictions()}


def added_value(
    models: Mapping[str, Predictions], leading: Callable[[Predictions], Estimate], chance: float
) -> dict[str, Any]:
    """Each model's leading metric, and the paired differences."""
    found = {name: leading(predictions) for name, predictions in models.items()}
    gains = {key: gain_over(found[other], found[model], chance) for key, (model, other) in PAIRS.items()}
    return {name: estimate.as_dict() for name, estimate in found.items()} | gains

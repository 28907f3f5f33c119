"""All that is reported of a signature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.evaluation import Evaluation, evaluate
from robustrad.model.signature.experiments import full_experiment
from robustrad.model.signature.formula import Signature
from robustrad.model.signature.sites import site_terms
from robustrad.model.signature.stability import stability
from robustrad.tables.measurements import CaseLayout


@dataclass(frozen=True)
class Findings:
    evaluation: Evaluation
    layout: CaseLayout
    signature: Signature
    coefficients: pd.DataFrame
    sites: pd.DataFrame
    stability: pd.DataFrame
    metrics: dict[str, Any]
    """The entry ``signature`` of metrics.json."""

    @classmethod
    def of(
        cls,
        evaluation: Evaluation,
        layout: CaseLayout,
        spread: Callable[[Callable, Sequence, str], list],
        datasets: Sequence[Dataset] = (),
    ) -> Self:
        """Also validates the full model, on the same splits. ``spread`` and ``datasets`` are as in ``evaluate``."""
        validation, metric = evaluation.validation, evaluation.dataset.outcome.metric
        full = evaluate(
            full_experiment(validation.experiment),
            validation.splits,
            lambda function, work, _: spread(function, work, "Validating the full model, to compare"),
            datasets,
        )
        theirs = evaluation.leading(full.predictions)
        difference = evaluation.leading(evaluation.predictions).minus(theirs)
        signature, chosen = Signature.of(evaluation.pipeline, layout, evaluation.dataset), stability(evaluation)
        frequencies = chosen.set_index("feature")[["selection_frequency", "group_frequency"]]
        metrics = {
            "max_features": evaluation.settings.max_features,
            "features": [term.column for term in signature.terms],
            "full_model": {metric: theirs.as_dict(), "features": len(full.pipeline.needed)},
            "minus_full_model": difference.as_dict() | {"p": difference.p},
        }
        sites = site_terms(evaluation.pipeline)
        return cls(evaluation, layout, signature, signature.table(frequencies), sites, chosen, metrics)

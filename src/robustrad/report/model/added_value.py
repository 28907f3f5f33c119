"""The clinical, radiomic and combined models, side by side."""

import pandas as pd

from robustrad.model.evaluation.added_value import PAIRS
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.classes import Classes
from robustrad.report.blocks import Block, Section, Table
from robustrad.report.model.figures import roc_chart
from robustrad.report.model.presenter import interval
from robustrad.report.model.presenters import metric_title
from robustrad.report.model.summary import added_value_sentences


def added_value_sections(evaluation: Evaluation) -> list[Section]:
    if not (evaluation.has_result and (found := evaluation.metrics.get("added_value"))):
        return []
    models, outcome = evaluation.three_models, evaluation.dataset.outcome
    title = metric_title(outcome.kind)
    each = pd.DataFrame([(name.capitalize(), interval(found[name])) for name in models], columns=["Model", title])
    differences = [
        (f"{model.capitalize()} less {other}", interval(found[key], "+.3f"), p_value(found[key]["p"]))
        for key, (model, other) in PAIRS.items()
    ]
    blocks: list[Block] = [
        " ".join(added_value_sentences(evaluation)),
        Table(each, "All on the same folds. The combined model is the result above, and the one that is saved."),
        Table(
            pd.DataFrame(differences, columns=["Models", "Difference", "p"]),
            "Paired differences. The first answers the question. A subtracted model below chance counts as chance.",
        ),
    ]
    if isinstance(outcome, Classes):
        blocks.append(roc_chart("ROC curves of the three models", models, outcome))
    return [Section("Does radiomics add anything?", blocks)]


def p_value(p: float) -> str:
    return "–" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"

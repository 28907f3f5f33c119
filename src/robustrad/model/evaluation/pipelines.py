"""Every pipeline's own result, with the maximum and the mean over them that Lian et al. report.

These pick a pipeline or a count by the test folds, so they are optimistic, and only for exploring.
"""

from collections import defaultdict

import pandas as pd

from robustrad.model.evaluation.comparisons import configurations, measures_of
from robustrad.model.validation.loop import Validation

BEST_PAIR, MEAN = "best pair", "mean over pairs"
Pipeline = tuple[str, str, str, int]
_PARTS = ["configuration", "selector", "classifier", "count"]


def pipelines_of(validation: Validation) -> dict[Pipeline, Validation]:
    """The validation of each ranker, classifier and count in each configuration. Inner folds choose the rest."""
    found: dict[Pipeline, Validation] = {}
    for label, arm in configurations(validation).items():
        members = defaultdict(list)
        for number, recipe in enumerate(arm.recipes):
            if recipe.count:
                members[label, recipe.selector, recipe.classifier, recipe.count].append(number)
        found |= {pipeline: arm.only(numbers) for pipeline, numbers in members.items()}
    return found


def pipeline_tables(validation: Validation) -> dict[str, pd.DataFrame]:
    pipelines, outcome = pipelines_of(validation), validation.experiment.dataset.outcome
    each = pd.DataFrame(list(pipelines), columns=_PARTS)
    each[outcome.metric] = [outcome.leading_metric(arm.predictions())[0] for arm in pipelines.values()]
    scores = each.dropna().set_index(_PARTS)[outcome.metric]
    if scores.empty:
        return {}
    pair = scores.groupby(_PARTS[:3], sort=False).max().groupby(_PARTS[1:3], sort=False).mean().idxmax()
    rows = []
    for label, its in scores.groupby("configuration", sort=False):
        count = its.groupby("count").mean().idxmax()
        at_count = pd.DataFrame([measures_of(pipelines[key]) for key in its.index if key[-1] == count])
        about = {"summary": MEAN, "configuration": label, "selector": "all", "classifier": "all", "count": count}
        rows.append(about | dict(at_count.mean()))
        if of_pair := [key for key in its.index if key[1:3] == pair]:
            best = max(of_pair, key=its.get)
            rows.append({"summary": BEST_PAIR, **dict(zip(_PARTS, best, strict=True)), **measures_of(pipelines[best])})
    return {"pipelines": each, "best_pipelines": pd.DataFrame(rows)}

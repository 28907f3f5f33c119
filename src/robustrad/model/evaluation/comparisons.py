"""Comparisons between the recipes of one validation. Whatever a row leaves open was chosen in the inner folds."""

from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.metrics import auc
from robustrad.model.validation.leaky import as_reported, leaks
from robustrad.model.validation.loop import Validation
from robustrad.settings.catalogue import split_name
from robustrad.stats.intervals import Estimate


def configurations(validation: Validation) -> dict[str, Validation]:
    """The validation for each feature set, sequence and harmonisation."""
    sequences, both = (len(validation.choices(name)) > 1 for name in ("sequence", "harmonised"))
    found = {}
    for features, sequence, harmonised in validation.choices("features", "sequence", "harmonised"):
        label = [features, *[sequence or "all sequences"] * sequences, *[("raw", "ComBat")[harmonised]] * both]
        found[", ".join(label)] = validation.among(features=features, sequence=sequence, harmonised=harmonised)
    return found


def classes_of(evaluation: Evaluation) -> Classes:
    assert isinstance(evaluation.dataset.outcome, Classes)
    return evaluation.dataset.outcome


def measures_of(validation: Validation) -> dict[str, float]:
    return validation.experiment.dataset.outcome.measures(validation.predictions())


def named(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def configuration_table(evaluation: Evaluation) -> pd.DataFrame:
    published = configurations(evaluation.published) if evaluation.published else {}
    rows: list[dict[str, Any]] = []
    arms, metric = configurations(evaluation.validation), evaluation.dataset.outcome.metric
    first = evaluation.leading(next(iter(arms.values())).predictions())
    for label, arm in arms.items():
        predictions, inner = arm.predictions(), np.concatenate([tested.inner_metrics for tested in arm.chosen])
        found = evaluation.leading(predictions)
        gain = named("gain", found.minus(first)) | {"gain_p": found.minus(first).p}
        row = {
            "configuration": label,
            "classifier": mode(arm.recipes[winner].classifier for winner in arm.winners),
            f"inner_{metric}": inner.mean(),
            f"inner_{metric}_sd": inner.std(),
            **measures_of(arm),
            f"{metric}_low": found.low,
            f"{metric}_high": found.high,
            **(gain if rows else dict.fromkeys(gain, np.nan)),
        }
        if published:
            reported = as_reported(published[label])
            figure = np.mean([auc(each.predictions())[0] for each in reported])
            if leaks(evaluation.settings):
                row["leaky_auc"] = figure
            else:
                row |= {"published_inner_auc": reported[0].chosen[0].inner_metrics.mean(), "published_auc": figure}
        rows.append(row)
    return pd.DataFrame(rows)


def published_table(published: Validation) -> pd.DataFrame:
    """For a protocol with a test set of its own: each configuration's chosen model, its training CV and its test."""
    rows = []
    for label, arm in configurations(published).items():
        (reported,) = as_reported(arm)
        inner = reported.chosen[0].inner_metrics
        about = {"configuration": label, "classifier": reported.recipes[0].classifier}
        rows.append(about | {"inner_auc": inner.mean(), "inner_auc_sd": inner.std()} | measures_of(reported))
    return pd.DataFrame(rows)


def selected_features(validation: Validation) -> pd.DataFrame:
    """In each configuration, the share of the splits whose model uses a feature, from the commonest."""
    names, parts = validation.experiment.dataset.measured.names, []
    for label, arm in configurations(validation).items():
        used = pd.DataFrame({"configuration": label, "feature": names, "frequency": arm.selection_frequency()})
        parts.append(used[used["frequency"] > 0].sort_values("frequency", ascending=False, kind="stable"))
    return pd.concat(parts, ignore_index=True)


def selected_images(validation: Validation) -> pd.DataFrame:
    """How many features of each filter or band a split's model uses, on average."""
    names = validation.experiment.dataset.measured.names.tolist()
    images = [part.image if part else "other" for part in map(split_name, names)]
    used = {label: arm.selection_frequency() for label, arm in configurations(validation).items()}
    table = pd.DataFrame(used).groupby(pd.Index(images, name="image")).sum()
    return table[table.any(axis=1)].reset_index()


def crossed(validation: Validation, *parts: str) -> pd.DataFrame:
    rows = []
    for label, arm in configurations(validation).items():
        for values in arm.choices(*parts):
            choices = dict(zip(parts, values if len(parts) > 1 else [values], strict=True))
            rows.append({"configuration": label, **choices, **measures_of(arm.among(**choices))})
    return pd.DataFrame(rows)

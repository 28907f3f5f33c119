"""The plain models that a radiomic model has to beat, and its gain over them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from robustrad.model.dataset import Dataset, size_columns
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.recipes import list_recipes
from robustrad.settings.model import ModelSettings
from robustrad.stats.intervals import Estimate
from robustrad.tables.measurements import CLINICAL, Measurements


def baseline_columns(names: np.ndarray) -> dict[str, np.ndarray]:
    """Which columns hold the volume, and which are clinical, where there are any."""
    found = {"volume": size_columns(names), "clinical": np.strings.startswith(names, CLINICAL)}
    return {name: columns for name, columns in found.items() if columns.any()}


def baseline_experiments(experiment: Experiment) -> Iterator[tuple[str, Experiment]]:
    """An untuned model of the same cases for the volume, the site and the clinical columns."""
    dataset, chosen = experiment.dataset, experiment.settings
    values = {name: dataset.measured.values[:, used] for name, used in baseline_columns(dataset.measured.names).items()}
    if np.ptp(dataset.site_numbers) and chosen.validation != "leave-one-site-out":
        values["site"] = np.hstack([sites[:, None] == np.unique(sites) for sites in dataset.measured.sites.values()])
    settings = ModelSettings(tune=False, threshold="half" if chosen.threshold == "half" else "prevalence")
    settings = replace(settings, outcome_type=chosen.outcome_type, time=chosen.time, event=chosen.event)
    for name in filter(values.__contains__, ("volume", "site", "clinical")):
        names = np.array([f"{name} {number}" for number in range(values[name].shape[1])])
        plain = Dataset(Measurements(names, values[name] * 1.0), dataset.outcome, dataset.patients)
        yield name, replace(experiment, dataset=plain, recipes=list_recipes(plain, settings), settings=settings)


def gain_over(baseline: Estimate, model: Estimate, chance: float) -> dict[str, float]:
    """The paired difference, with its interval and p-value. A baseline that fell below chance counts as chance."""
    gain = model.minus(chance if baseline.value < chance else baseline)
    return gain.as_dict() | {"p": gain.p}


def against(baseline: Estimate, model: Estimate, chance: float) -> dict[str, Any]:
    """A baseline's entry in metrics.json."""
    return baseline.as_dict() | {"model_gain": gain_over(baseline, model, chance)}

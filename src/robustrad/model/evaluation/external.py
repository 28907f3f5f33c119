"""A finished model and its baselines, applied to a cohort that had no part in them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.model.dataset import Dataset, site_labels
from robustrad.model.evaluation.baselines import baseline_columns, baseline_experiments
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.pipeline import Pipeline
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.loop import fit_final
from robustrad.tables.measurements import Measurements


@dataclass(frozen=True)
class External:
    """The test on one cohort."""

    name: str
    patients: np.ndarray
    predictions: Predictions
    baselines: Mapping[str, Predictions]
    facts: Mapping[str, Any]
    """Its other entries in metrics.json: the cases that were left out or warned of, and the adapted sites."""


def fit_baselines(experiment: Experiment) -> dict[str, tuple[np.ndarray, Pipeline]]:
    """The volume and clinical models of all the training cases, each with the names of the columns that it reads."""
    names, fitted = experiment.dataset.measured.names, {}
    columns = baseline_columns(names)
    for name, plain in baseline_experiments(experiment):
        if name in columns:
            with suppress(InputError):  # Its columns do not vary.
                fitted[name] = names[columns[name]], fit_final(plain)[1]
    return fitted


def known_sites(training: Dataset, measured: Measurements) -> np.ndarray:
    """Each case's site if the model was trained on it, and otherwise "".

    A model cannot have learnt the outcomes of new sites, so their cases are all compared with each other.
    """
    sites = site_labels(measured)
    return np.where(np.isin(sites, training.sites), sites, "")


def predictions_of(pipeline: Pipeline, measured: Measurements, truth: np.ndarray, sites: np.ndarray) -> Predictions:
    outputs, cases = pipeline.outputs(measured), np.arange(len(truth))
    predicted, site = pipeline.decision.link.predict(outputs), pd.factorize(sites, sort=True)[0]
    return Predictions(cases, np.zeros_like(cases), truth, outputs, predicted, site)

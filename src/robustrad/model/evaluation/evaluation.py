"""What a validation shows: the result, beside the baselines that it has to beat."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from robustrad.errors import InputError
from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.explain import feature_table
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.pipeline import Pipeline
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.leaky import as_reported, leaks, published_splits, run_leaky_split
from robustrad.model.validation.loop import Validation, fit_final, run_split
from robustrad.model.validation.recipes import Recipe, feature_groups, list_recipes
from robustrad.model.validation.splits import Split
from robustrad.settings.model import ModelSettings
from robustrad.stats.intervals import bootstrap_weights, estimate
from robustrad.tables.measurements import CLINICAL, Measurements

_SIZES = ("shape_MeshVolume", "shape_VoxelVolume", "shape2D_MeshSurface", "shape2D_PixelSurface")


@dataclass(frozen=True)
class External:
    predictions: Predictions
    patients: np.ndarray
    warned: int
    """The cases that are unlike the training cases, or could not be harmonised."""


@dataclass(frozen=True)
class Evaluation:
    validation: Validation
    recipe: Recipe
    pipeline: Pipeline
    """The model fitted on all the cases, by that recipe."""
    published: Validation | None = None
    external: External | None = None
    notes: Sequence[str] = ()

    @property
    def dataset(self) -> Dataset:
        return self.validation.experiment.dataset

    @property
    def settings(self) -> ModelSettings:
        return self.validation.experiment.settings

    @cached_property
    def predictions(self) -> Predictions:
        return self.validation.predictions()

    @cached_property
    def weights(self) -> np.ndarray:
        return bootstrap_weights(self.dataset.patients, self.settings.bootstraps, self.validation.experiment.seed)

    @cached_property
    def baselines(self) -> dict[str, Predictions]:
        """Plain logistic models on the same splits."""
        experiment, baselines = self.validation.experiment, {}
        settings = ModelSettings(tune=False, threshold="half" if self.settings.threshold == "half" else "prevalence")
        for name, values in _baseline_columns(self.dataset, self.settings):
            measured = Measurements(np.array([f"{name} {number}" for number in range(values.shape[1])]), values)
            dataset = Dataset(measured, self.dataset.outcome, self.dataset.patients)
            plain = replace(experiment, dataset=dataset, recipes=list_recipes(dataset, settings), settings=settings)
            with suppress(InputError):  # Its columns do not vary in some training fold.
                tested = [run_split(plain, split, nested=False) for split in self.validation.splits]
                baselines[name] = Validation(plain, self.validation.splits, tested).predictions()
        return baselines

    def leading(self, predictions: Predictions) -> dict[str, float]:
        """The leading metric, such as the AUC, with its interval."""
        return estimate(self.dataset.outcome.leading_metric(predictions, self.weights))

    def difference(self, ours: Predictions, theirs: Predictions) -> dict[str, float]:
        """In the leading metric on the same splits, with its interval and the corrected t-test."""
        metric = self.dataset.outcome.leading_metric
        p = corrected_t_test(self._by_fold(ours) - self._by_fold(theirs), self.validation.splits)
        return estimate(metric(ours, self.weights) - metric(theirs, self.weights)) | {"p": p}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        dataset, outcome, predictions = self.dataset, self.dataset.outcome, self.predictions
        metrics = self._estimates(predictions, self.weights) | {
            "baselines": {
                name: self.leading(baseline) | {"model_gain": self.difference(predictions, baseline)}
                for name, baseline in self.baselines.items()
            },
            "p_against_chance": corrected_t_test(self._by_fold(predictions) - outcome.chance, self.validation.splits),
            **outcome.describe(predictions),
            "cases": len(dataset),
            "patients": len(np.unique(dataset.patients)),
            "sites": self._by_site(),
            "model": {"recipe": str(self.recipe), "features": len(self.pipeline.needed)}
            | self.pipeline.decision.link.describe(),
        }
        if self.published:
            reported = as_reported(self.published)
            mean = pd.DataFrame(self.leading(each.predictions()) for each in reported).mean(skipna=False).to_dict()
            recipe = str(reported[0].recipes[0]) if len(reported) == 1 else f"the mean of {len(reported)} pipelines"
            metrics["leaky_" * leaks(self.settings) + "published_protocol"] = {outcome.metric: mean, "recipe": recipe}
        if external := self.external:
            weights = bootstrap_weights(external.patients, self.settings.bootstraps, self.validation.experiment.seed)
            metrics["external"] = self._estimates(external.predictions, weights) | {"cases": len(external.patients)}
        return metrics

    def _estimates(self, predictions: Predictions, weights: np.ndarray) -> dict[str, Any]:
        return {name: estimate(samples) for name, samples in self.dataset.outcome.metrics(predictions, weights).items()}

    def _by_fold(self, predictions: Predictions) -> np.ndarray:
        return self.dataset.outcome.take(predictions.case).fold_metrics(predictions.outputs, predictions.folds)

    def _by_site(self) -> dict[str, dict[str, Any]]:
        sites, outcome, by_site = self.dataset.sites, self.dataset.outcome, {}
        tested = sites[self.predictions.case]
        for site in np.unique(tested).tolist() if len(set(sites)) > 1 else ():
            local = self.predictions.take(tested == site)
            sizes = np.bincount(outcome.strata[np.unique(local.case)], minlength=len(outcome.names)).tolist()
            counts = dict(zip(outcome.names, sizes, strict=True))
            by_site[site or "(none)"] = {"classes": counts} | self._estimates(local, self.weights)
        return by_site

    @cached_property
    def features(self) -> pd.DataFrame:
        return feature_table(self.pipeline, self.dataset.measured, self.validation.selection_frequency())


def evaluate(
    experiment: Experiment,
    splits: list[Split],
    spread: Callable[[Callable, Sequence, str], list],
    datasets: Sequence[Dataset] = (),
) -> Evaluation:
    """Validates the recipes, fits the final model, and runs any published protocol beside them.

    ``spread(function, items, description)`` does the work, and raises if an item fails. ``datasets`` has one for
    each split where features are learnt from the training cases.
    """
    feature_groups(experiment.dataset.measured.names, experiment.recipes)  # Refuses before any worker starts.
    work = [(None, None), *zip_longest(datasets, splits)]
    final, *tested = spread(partial(_fit, experiment), work, "Validating the model")
    evaluation = Evaluation(Validation(experiment, splits, tested), *final)
    if not experiment.settings.leak_through:
        return evaluation
    try:
        splits = published_splits(experiment, splits)
        leaky = spread(partial(run_leaky_split, experiment), splits, "Repeating it as published")
    except (InputError, RuntimeError) as error:  # It is only a comparison, so its failure must not cost the result.
        reason = str(error).splitlines()[0]
        return replace(evaluation, notes=[f"The published protocol could not be run on this cohort. {reason}"])
    return replace(evaluation, published=Validation(experiment, splits, leaky))


def _fit(experiment: Experiment, work: tuple[Dataset | None, Split | None]) -> Any:
    """One split or, without one, the final model."""
    dataset, split = work
    return (
        run_split(replace(experiment, dataset=dataset or experiment.dataset), split) if split else fit_final(experiment)
    )


def corrected_t_test(differences: np.ndarray, splits: list[Split]) -> float:
    """The p-value of paired differences between folds, allowing for their shared training cases (Nadeau and Bengio)."""
    if len(differences) < 2 or not differences.any():
        return np.nan if len(differences) < 2 else 1.0
    overlap = np.mean([len(split.test) / len(split.train) for split in splits])
    error = np.sqrt((1 / len(differences) + overlap) * differences.var(ddof=1))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / max(error, 1e-300)))


def _baseline_columns(dataset: Dataset, settings: ModelSettings) -> Iterator[tuple[str, np.ndarray]]:
    names, values = dataset.measured.names, dataset.measured.values
    sizes = [np.strings.endswith(names, size) for size in _SIZES]
    if size := [found for found in sizes if found.any()]:
        yield "volume", values[:, size[0]]
    if len(set(dataset.sites)) > 1 and settings.validation != "leave-one-site-out":
        yield "site", np.hstack([sites[:, None] == np.unique(sites) for sites in dataset.measured.sites.values()]) * 1.0
    if (clinical := np.strings.startswith(names, CLINICAL)).any():
        yield "clinical", values[:, clinical]

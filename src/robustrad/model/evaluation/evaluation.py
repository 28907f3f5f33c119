"""What a validation shows: the result, beside the baselines that it has to beat."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from robustrad.errors import InputError
from robustrad.model.dataset import Cases
from robustrad.model.outcomes.metrics import Predictions, auc, bootstrap_weights, estimate, fold_aucs, measures
from robustrad.model.pipeline import Pipeline
from robustrad.model.validation.fitting import Plan
from robustrad.model.validation.loop import Validation, run_split
from robustrad.model.validation.recipes import Recipe, list_recipes
from robustrad.model.validation.splits import Split
from robustrad.settings.model import ModelSettings
from robustrad.tables.measurements import CLINICAL, Measurements

_SIZES = ("shape_MeshVolume", "shape_VoxelVolume", "shape2D_MeshSurface", "shape2D_PixelSurface")
_EXPLAINED_CASES = 200
_LEAKED = "class known to ComBat"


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

    @property
    def cases(self) -> Cases:
        return self.validation.plan.cases

    @property
    def settings(self) -> ModelSettings:
        return self.validation.plan.settings

    @cached_property
    def predictions(self) -> Predictions:
        return self.validation.predictions()

    @cached_property
    def weights(self) -> np.ndarray:
        return bootstrap_weights(self.cases.patients, self.settings.bootstraps, self.validation.plan.seed)

    @cached_property
    def baselines(self) -> dict[str, Predictions]:
        """Plain logistic models on the same splits."""
        plan, baselines = self.validation.plan, {}
        settings = ModelSettings(tune=False, threshold="half" if self.settings.threshold == "half" else "prevalence")
        for name, values in _baseline_columns(self.cases, self.settings):
            measured = Measurements(np.array([f"{name} {number}" for number in range(values.shape[1])]), values)
            cases = Cases(measured, self.cases.classes, self.cases.outcome, self.cases.patients)
            own = replace(plan, cases=cases, recipes=list_recipes(cases, settings), settings=settings)
            with suppress(InputError):  # Its columns do not vary in some training fold.
                splits = self.validation.splits
                baselines[name] = Validation(
                    own, splits, [run_split(own, split, False) for split in splits]
                ).predictions()
        return baselines

    def difference(self, ours: Predictions, theirs: Predictions) -> dict[str, float]:
        """Of two AUCs on the same splits, with its interval from the same resamples, and the corrected t-test."""
        gains = [fold_aucs(side.probabilities, side.truth, side.folds) for side in (ours, theirs)]
        paired = estimate(auc(ours, self.weights) - auc(theirs, self.weights))
        return paired | {"p": corrected_t_test(gains[0] - gains[1], self.validation.splits)}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        cases, predictions = self.cases, self.predictions
        metrics: dict[str, Any] = _estimates(predictions, self.weights)
        metrics["baselines"] = {
            name: estimate(auc(own, self.weights)) | {"model_gain": self.difference(predictions, own)}
            for name, own in self.baselines.items()
        }
        above_chance = fold_aucs(predictions.probabilities, predictions.truth, predictions.folds) - 0.5
        metrics |= {
            "p_against_chance": corrected_t_test(above_chance, self.validation.splits),
            "majority_accuracy": np.bincount(predictions.truth).max() / len(predictions.truth),
            "classes": dict(zip(cases.classes, np.bincount(cases.outcome).tolist(), strict=True)),
            "positive": cases.classes[1] if len(cases.classes) == 2 else None,
            "cases": len(cases),
            "patients": len(np.unique(cases.patients)),
            "sites": self._by_site(),
            "model": {
                "recipe": str(self.recipe),
                "features": len(self.pipeline.needed),
                "cutoffs": dict(zip(cases.classes, self.pipeline.decision.cutoffs.tolist(), strict=True)),
            },
        }
        if self.published:
            best = self.published.best_in_hindsight()
            leaky = estimate(auc(best.predictions(), self.weights))
            metrics["leaky_published_protocol"] = {"auc": leaky, "recipe": str(best.plan.recipes[0])}
        if self.external:
            weights = bootstrap_weights(self.external.patients, self.settings.bootstraps, self.validation.plan.seed)
            metrics["external"] = _estimates(self.external.predictions, weights) | {
                "cases": len(self.external.patients)
            }
        return metrics

    def _by_site(self) -> dict[str, dict[str, Any]]:
        sites = self.cases.sites
        tested = sites[self.predictions.case]
        by_site = {}
        for site in np.unique(tested).tolist() if len(set(sites)) > 1 else ():
            own = self.predictions.take(tested == site)
            sizes = np.bincount(self.cases.outcome[np.unique(own.case)], minlength=len(self.cases.classes))
            by_site[site or "(none)"] = {
                "classes": dict(zip(self.cases.classes, sizes.tolist(), strict=True))
            } | _estimates(own, self.weights)
        return by_site

    @cached_property
    def features(self) -> pd.DataFrame:
        """Every column offered: how often the splits' models used it, and how much it moves the final model."""
        measured, pipeline = self.cases.measured, self.pipeline
        some = np.unique(np.linspace(0, len(self.cases) - 1, _EXPLAINED_CASES).astype(int))
        own = measured.take(some).keep(pd.Index(measured.names).get_indexer(pipeline.names))
        importance = pd.Series(np.abs(pipeline.contributions(own)).max(axis=2).mean(axis=0), pipeline.needed)
        table = pd.DataFrame(
            {
                "feature": measured.names,
                "in_model": np.isin(measured.names, pipeline.needed),
                "importance": importance.reindex(measured.names, fill_value=0).to_numpy(),
                "selection_frequency": self.validation.selection_frequency(),
            }
        )
        return table.sort_values(
            ["importance", "selection_frequency"], ascending=False, kind="stable", ignore_index=True
        )


def corrected_t_test(differences: np.ndarray, splits: list[Split]) -> float:
    """The p-value of paired differences between folds, allowing for their shared training cases (Nadeau and Bengio)."""
    if len(differences) < 2 or not differences.any():
        return np.nan if len(differences) < 2 else 1.0
    overlap = np.mean([len(split.test) / len(split.train) for split in splits])
    error = np.sqrt((1 / len(differences) + overlap) * differences.var(ddof=1))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / max(error, 1e-300)))


def published_plan(plan: Plan) -> Plan:
    """The same study under the protocol that leaks."""
    cases = plan.cases
    if plan.settings.leak_outcome:
        known = cases.measured.covariates
        covariates = pd.DataFrame(index=range(len(cases))) if known is None else known
        covariates = covariates.loc[:, [name.casefold() != plan.settings.outcome.casefold() for name in covariates]]
        leaked = covariates.assign(**{_LEAKED: np.array(cases.classes)[cases.outcome]})
        cases = replace(cases, measured=replace(cases.measured, covariates=leaked))
    return replace(plan, cases=cases, leaky=True)


def _estimates(predictions: Predictions, weights: np.ndarray) -> dict[str, Any]:
    return {name: estimate(samples) for name, samples in measures(predictions, weights).items()}


def _baseline_columns(cases: Cases, settings: ModelSettings) -> Iterator[tuple[str, np.ndarray]]:
    names, values = cases.measured.names, cases.measured.values
    sizes = [np.strings.endswith(names, size) for size in _SIZES]
    if size := [found for found in sizes if found.any()]:
        yield "volume", values[:, size[0]]
    if len(set(cases.sites)) > 1 and settings.validation != "leave-one-site-out":
        yield "site", np.hstack([sites[:, None] == np.unique(sites) for sites in cases.measured.sites.values()]) * 1.0
    if (clinical := np.strings.startswith(names, CLINICAL)).any():
        yield "clinical", values[:, clinical]

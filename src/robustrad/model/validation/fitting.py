"""Everything that is learnt from one set of training cases. What recipes have in common is learnt once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.model.dataset import Dataset
from robustrad.model.learners.classifiers import LEARNERS
from robustrad.model.learners.learner import Learner, Problem
from robustrad.model.learners.predictors import Predictor
from robustrad.model.outcomes.protocol import Outcome, Trial
from robustrad.model.pipeline import Decision
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import SeedKey, Selected, Selections
from robustrad.model.validation.recipes import Recipe, feature_groups
from robustrad.model.validation.resampling import Training, balanced_weights, resample
from robustrad.randomness import generator
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings

ROBUST = "Pass the filter"


@dataclass(frozen=True)
class Experiment:
    """The data, recipes and settings, which are the same in every fold."""

    dataset: Dataset
    recipes: list[Recipe]
    settings: ModelSettings
    combat: HarmonizationSettings
    seed: int

    @cached_property
    def groups(self) -> dict[tuple, np.ndarray]:
        return feature_groups(self.dataset.measured.names, self.recipes)


@dataclass(frozen=True)
class Fit:
    """A recipe fitted with every setting of its learner, and the outcomes and weights that the learner saw."""

    selected: Selected
    learner: Learner
    predictors: list[Predictor]
    outcome: Outcome
    weights: np.ndarray

    def decide(self, trial: Trial | None, threshold: str) -> tuple[Decision, np.ndarray]:
        """The tuned model, and its leading metric in each inner fold. Without a trial there is nothing to tune."""
        predictor = self.predictors[0]
        if trial and len(self.predictors) > 1:
            predictor, scores = self.learner.combine(self.predictors, trial)
            trial = replace(trial, scores=scores[None])
        link = self.outcome.fit_link(self.weights, threshold, trial, self.learner.needs_calibration)
        inner = trial.outcome.fold_metrics(link(trial.scores[0]), trial.folds) if trial else np.array([np.nan])
        return Decision(self.selected.projection, predictor, link).pruned(), inner


class Fitter:
    """Learns from the cases ``rows`` and from no others. ``seed_key`` tells its random numbers from other folds'."""

    def __init__(self, experiment: Experiment, rows: np.ndarray, seed_key: SeedKey) -> None:
        self.experiment, self.rows = experiment, rows
        self._seed_key: SeedKey = experiment.seed, *seed_key
        self._prepared: dict[bool, tuple[Preparation, np.ndarray]] = {}
        self._augmented: dict[bool, np.ndarray] = {}
        self._latest: dict[str, Selections] = {}

    @cached_property
    def robust(self) -> np.ndarray:
        robust = self.experiment.dataset.robust(self.rows)
        for group in self.experiment.groups.values():
            if not (robust & group).any():
                raise InputError(
                    f"None of {group.sum()} features passes the robustness filter in a training fold. Relax its "
                    "thresholds, or switch the filter off by leaving 'robustness_filters' empty."
                )
        return robust

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns that are prepared."""
        return np.flatnonzero(self.robust & np.any(list(self.experiment.groups.values()), axis=0))

    def prepare(self, harmonised: bool, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Any cases' prepared values: as measured, or from other ``values`` of all the cases."""
        measured = self.experiment.dataset.measured
        measured = measured if values is None else replace(measured, values=values)
        return self.training(harmonised)[0].apply(measured.take(rows).keep(self.columns))

    def prepare_rotated(self, harmonised: bool, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.prepare(harmonised, rows, values)

    def fit(self, recipe: Recipe) -> Fit:
        settings, learner = self.experiment.settings, LEARNERS[recipe.classifier]
        selected = self.selections(recipe).after(recipe.chain(settings))
        training = selected.training.without_added() if settings.resample_for_selection_only else selected.training
        weights = balanced_weights(training.outcome.strata) if settings.balance_weights else np.ones(len(training.x))
        random = generator(*self._seed_key, recipe.seed_key)
        problem = Problem(training.x, training.outcome, weights, training.measured, settings.tune, random)
        return Fit(selected, learner, learner.fit(problem), training.outcome, weights)

    def protected(self) -> np.ndarray | None:
        """The training outcomes. Given them, ComBat finds them among the covariates and never reads a test case's."""
        return self.experiment.dataset.outcome.strata[self.rows]

    def training(self, harmonised: bool) -> tuple[Preparation, np.ndarray]:
        """The preparation, and the training cases as it prepares them."""
        if harmonised not in self._prepared:
            experiment, settings = self.experiment, self.experiment.settings
            measured = experiment.dataset.measured.take(self.rows).keep(self.columns)
            combat = ComBat.from_settings(experiment.combat, settings.outcome) if harmonised else None
            self._prepared[harmonised] = Preparation.fit(measured, self.protected(), combat, settings.scaling == "rank")
        return self._prepared[harmonised]

    def selections(self, recipe: Recipe) -> Selections:
        """Recipes with the same training set follow each other, so only the latest is kept."""
        if (key := recipe.training_key) not in self._latest:
            self._latest = {key: self.new_selections(recipe, self._start(recipe), (*self._seed_key, key))}
        return self._latest[key]

    def new_selections(self, recipe: Recipe, start: Selected, seed_key: SeedKey) -> Selections:
        return Selections(start, seed_key)

    def _start(self, recipe: Recipe) -> Selected:
        dataset, group = self.experiment.dataset, self.experiment.groups[recipe.features, recipe.sequence]
        preparation, prepared = self.training(recipe.harmonised)
        columns = np.flatnonzero(group[self.columns] & (preparation.gain > 0))
        if not len(columns):
            raise InputError("No feature varies between the training cases. Check the table and the extraction.")
        training = resample(
            Training.of(prepared[:, columns], dataset.outcome.take(self.rows), dataset.patients[self.rows]),
            recipe.resampler,
            recipe.amount or "balance",
            generator(*self._seed_key, recipe.training_key),
            lambda: self._perturbed(recipe.harmonised)[:, :, columns],
        )
        widths = ("Offered", group.sum()), (ROBUST, self.robust[group].sum()), ("Not constant", len(columns))
        return Selected(training, Projection(columns), widths)

    def _perturbed(self, harmonised: bool) -> np.ndarray:
        if harmonised not in self._augmented:
            copies = [self.prepare(harmonised, self.rows, values) for values in self.experiment.dataset.augmented]
            self._augmented[harmonised] = np.array(copies)
        return self._augmented[harmonised]

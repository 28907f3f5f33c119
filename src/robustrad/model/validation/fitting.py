"""Everything that is learnt from one set of training cases. What recipes have in common is learnt once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.model.dataset import Dataset, size_columns
from robustrad.model.learners.catalogue import LEARNERS, ridge
from robustrad.model.learners.clinical import blended
from robustrad.model.learners.learner import Learner, Problem
from robustrad.model.learners.predictors import Linear, Predictor, trimmed
from robustrad.model.outcomes.protocol import Calibration, Outcome, Trial
from robustrad.model.pipeline import Decision
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import SeedKey, Selected, Selections
from robustrad.model.validation.recipes import Recipe, feature_groups
from robustrad.model.validation.resampling import Training, balanced_weights, resample
from robustrad.randomness import generator
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.tables.measurements import Measurements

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

    @cached_property
    def apart(self) -> np.ndarray:
        """The columns with a model of their own: the clinical ones, and for survival a volume in every feature set."""
        apart = ~self.dataset.radiomic
        if self.settings.kind == "survival" and self.settings.keep_volume:
            with_volume = apart | size_columns(self.dataset.measured.names) & np.all([*self.groups.values()], axis=0)
            return with_volume if all((group & ~with_volume).any() for group in self.groups.values()) else apart
        return apart

    @cached_property
    def blends(self) -> bool:
        """Whether there are such columns beside the features."""
        return bool(self.apart.any() and not self.apart.all())


@dataclass(frozen=True)
class Fit:
    """A recipe fitted with every setting of its learner."""

    selected: Selected
    learner: Learner
    predictors: list[Predictor]
    outcome: Outcome
    seen: np.ndarray
    """The weight of each stratum in the fit. Without resampling or weights, that is its count in ``outcome``."""
    clinical: tuple[np.ndarray, Linear] | None
    prepared: np.ndarray
    """The training cases' prepared values."""

    def decide(self, trial: Trial | None, threshold: str) -> tuple[Decision, np.ndarray]:
        """The tuned model, and its leading metric in each inner fold. Without a trial there is nothing to tune."""
        predictor, projection = self.predictors[0], self.selected.projection
        if trial and len(self.predictors) > 1:
            predictor, scores = self.learner.combine(self.predictors, trial)
            trial = replace(trial, scores=scores[None])
        # Inputs that the predictor ignores are dropped, so that nobody has to compute them.
        used, predictor = trimmed(predictor, projection.width)
        projection = projection if len(used) == projection.width else projection.then(Projection(used))
        counts = np.bincount(self.outcome.strata)
        calibrate = self.learner.needs_calibration or not np.array_equal(self.seen.round(6), counts)
        if self.clinical and (varied := self.clinical[1].coefficients.any(axis=1)).any():
            columns, model = self.clinical
            predictor, trial = blended(predictor, replace(model, coefficients=model.coefficients[varied]), trial)
            projection, calibrate = projection.beside(columns[varied]), True
        calibration = Calibration(self.seen, threshold, trial, calibrate, lambda: predictor(projection(self.prepared)))
        link = self.outcome.fit_link(calibration)
        inner = trial.outcome.fold_metrics(link(trial.scores[0]), trial) if trial else np.array([np.nan])
        return Decision(projection, predictor, link), inner


class Fitter:
    """Learns from the cases ``rows`` and from no others. ``seed_key`` tells its random numbers from other folds'."""

    def __init__(self, experiment: Experiment, rows: np.ndarray, seed_key: SeedKey) -> None:
        self.experiment, self.rows = experiment, rows
        self._seed_key: SeedKey = experiment.seed, *seed_key
        self._prepared: dict[bool, tuple[Preparation, np.ndarray]] = {}
        self._augmented: dict[bool, np.ndarray] = {}
        self._latest: dict[str, Selections] = {}

    @cached_property
    def outcome(self) -> Outcome:
        return self.experiment.dataset.outcome.take(self.rows)

    @cached_property
    def robust(self) -> np.ndarray:
        robust = self.experiment.dataset.robust(self.rows)
        for group in self.experiment.groups.values():
            group = group & self.experiment.dataset.radiomic if self.experiment.blends else group
            if not (robust & group).any():
                raise InputError(
                    f"None of {group.sum()} features passes the robustness filter in a training fold. Relax its "
                    "thresholds, or switch the filter off by leaving 'robustness_filters' empty."
                )
        return robust

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns that are prepared."""
        offered = np.any(list(self.experiment.groups.values()), axis=0)
        return np.flatnonzero(self.robust & offered | self.experiment.apart)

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
        seen = np.bincount(training.outcome.strata, weights)
        clinical = self.clinical if self.experiment.blends else None
        return Fit(
            selected, learner, learner.fit(problem), self.outcome, seen, clinical, self.training(recipe.harmonised)[1]
        )

    @cached_property
    def clinical(self) -> tuple[np.ndarray, Linear]:
        """The places of the columns set apart among the prepared ones, and their model. No selector sees them."""
        return self._model_of(self.experiment.apart)

    @cached_property
    def volume(self) -> tuple[np.ndarray, Linear] | None:
        """What would be set apart without the clinical columns, where there are both."""
        apart, radiomic = self.experiment.apart, self.experiment.dataset.radiomic
        return self._model_of(apart & radiomic) if (apart & radiomic).any() and not radiomic.all() else None

    def _model_of(self, chosen: np.ndarray) -> tuple[np.ndarray, Linear]:
        prepared = self.training(self.experiment.recipes[0].harmonised)[1]
        columns = np.flatnonzero(chosen[self.columns])
        return columns, ridge(prepared[:, columns], self.outcome, np.ones(len(self.rows)))

    def protected(self) -> np.ndarray | None:
        """The training outcomes. They guide ComBat's fit, lest it take the disease for the site, and adjust no case."""
        return self.outcome.levels

    def training(self, harmonised: bool) -> tuple[Preparation, np.ndarray]:
        """The preparation, and the training cases as it prepares them."""
        if harmonised not in self._prepared:
            experiment, settings = self.experiment, self.experiment.settings
            measured = experiment.dataset.measured.take(self.rows).keep(self.columns)
            combat = ComBat.from_settings(experiment.combat, settings.outcome) if harmonised else None
            outcome, by_rank = self.protected() if harmonised else None, settings.scaling == "rank"
            fit = partial(Preparation.fit, outcome=outcome, combat=combat, by_rank=by_rank)
            try:
                self._prepared[harmonised] = fit(_with_covariate(measured, settings.outcome, outcome))
            except InputError:  # The site, with any other covariates, determines the outcome: none is left to protect.
                self._prepared[harmonised] = fit(measured)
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
        group = group & ~self.experiment.apart if self.experiment.blends else group
        preparation, prepared = self.training(recipe.harmonised)
        columns = np.flatnonzero(group[self.columns] & (preparation.gain > 0))
        if not len(columns):
            raise InputError("No feature varies between the training cases. Check the table and the extraction.")
        training = resample(
            Training.of(prepared[:, columns], self.outcome, dataset.patients[self.rows]),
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


def _with_covariate(measured: Measurements, name: str, values: np.ndarray | None) -> Measurements:
    if values is None:
        return measured
    covariates = pd.DataFrame(index=range(len(measured.values))) if measured.covariates is None else measured.covariates
    if name.casefold() in map(str.casefold, covariates):
        return measured
    return replace(measured, covariates=covariates.assign(**{name: values}))

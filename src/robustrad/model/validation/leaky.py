"""The published protocols, which let the test patients into the fit. They are shown beside the result, never as it."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import Chain, SeedKey, Selected, Selections
from robustrad.model.validation.fitting import Experiment, Fitter
from robustrad.model.validation.loop import Tested, Validation, run_split
from robustrad.model.validation.recipes import Recipe
from robustrad.model.validation.splits import Split


def run_leaky_split(experiment: Experiment, split: Split) -> list[Tested]:
    """As ``run_split``, with the leaks that the settings ask for."""
    settings = experiment.settings
    experiment = _with_outcome_as_covariate(experiment) if settings.leak_outcome else experiment
    cohort = _OutcomeFitter(experiment, np.arange(len(experiment.dataset)), ("everyone",))
    nested = settings.tune or settings.threshold == "youden"
    return run_split(experiment, split, nested, partial(_LeakyFitter, cohort=cohort))


def best_in_hindsight(validation: Validation) -> Validation:
    """The one recipe that did best on the test cases, as a paper that reports its best would pick."""
    each = [validation.only([number]) for number in range(len(validation.recipes))]
    metric = validation.experiment.dataset.outcome.leading_metric
    return each[int(np.argmax(np.nan_to_num([metric(one.predictions())[0] for one in each])))]


def _with_outcome_as_covariate(experiment: Experiment) -> Experiment:
    dataset, name = experiment.dataset, experiment.settings.outcome
    known = dataset.measured.covariates
    covariates = pd.DataFrame(index=range(len(dataset))) if known is None else known
    covariates = covariates.loc[:, [column.casefold() != name.casefold() for column in covariates]]
    leaked = covariates.assign(**{"class known to ComBat": np.array(dataset.outcome.names)[dataset.outcome.strata]})
    return replace(experiment, dataset=replace(dataset, measured=replace(dataset.measured, covariates=leaked)))


class _OutcomeFitter(Fitter):
    """Under ``leak_outcome`` ComBat is not told which covariate is the outcome, so it reads a test case's too."""

    def protected(self) -> np.ndarray | None:
        return None if self.experiment.settings.leak_outcome else super().protected()


class _LeakyFitter(_OutcomeFitter):
    """Takes every step up to ``leak_through`` from ``cohort``, which is fitted on all the patients."""

    def __init__(self, experiment: Experiment, rows: np.ndarray, seed_key: SeedKey, cohort: Fitter) -> None:
        super().__init__(experiment, rows, seed_key)
        self._cohort, self._stage = cohort, experiment.settings.leak_through
        self._shares_scaling = self._stage in ("screening", "selection")

    @cached_property
    def robust(self) -> np.ndarray:
        return super().robust if self._stage == "dictionary" else self._cohort.robust

    def training(self, harmonised: bool) -> tuple[Preparation, np.ndarray]:
        if not self._shares_scaling:
            return super().training(harmonised)
        preparation, prepared = self._cohort.training(harmonised)
        return preparation, prepared[self.rows]

    def new_selections(self, recipe: Recipe, start: Selected, seed_key: SeedKey) -> Selections:
        if not self._shares_scaling:
            return super().new_selections(recipe, start, seed_key)
        return _LeakySelections(start, seed_key, self._cohort.selections(recipe), self._stage == "selection")

    def prepare_rotated(self, harmonised: bool, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        prepared = super().prepare_rotated(harmonised, rows, values)
        if not self.experiment.settings.leak_scaler:
            return prepared
        upright, turned = self.prepare(harmonised, self.rows), self.prepare(harmonised, self.rows, values)
        spread = np.where(turned.std(axis=0) > 0, turned.std(axis=0), np.inf)
        return (prepared - turned.mean(axis=0)) / spread * upright.std(axis=0) + upright.mean(axis=0)


class _LeakySelections(Selections):
    """Takes the screening steps, or every step, from the selections on all the patients."""

    def __init__(self, start: Selected, seed_key: SeedKey, cohort: Selections, every_step: bool) -> None:
        super().__init__(start, seed_key)
        self._cohort, self._every_step = cohort, every_step

    def learn(self, chain: Chain) -> tuple[Projection, bool]:
        return self._cohort.learn(chain) if self._every_step or chain[-1].screens else super().learn(chain)

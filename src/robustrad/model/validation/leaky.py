"""The papers' protocols, most of which let test patients into the fit. They are shown beside the result, never as it.

Leguy et al. keep their test patients out of everything; only the folds that choose their classifier see a leak.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import Chain, SeedKey, Selected, Selections
from robustrad.model.validation.fitting import Experiment, Fitter
from robustrad.model.validation.loop import Tested, Validation, run_split
from robustrad.model.validation.recipes import Recipe
from robustrad.model.validation.splits import Split
from robustrad.randomness import generator
from robustrad.settings.catalogue import split_name
from robustrad.settings.model import ModelSettings
from robustrad.stats.folds import patients_by_stratum

TEST_PATIENTS = 5
"""Of each class, in the test set of Leguy et al."""


def leaks(settings: ModelSettings) -> bool:
    """Whether the protocol lets its test patients into the fit."""
    return settings.leak_through != "inner-folds"


def as_published(experiment: Experiment) -> Experiment:
    """The papers compare all their cases with each other, whatever the site."""
    return replace(experiment, dataset=replace(experiment.dataset, pools_sites=True))


def published_splits(experiment: Experiment, splits: list[Split]) -> list[Split]:
    """The validation's own splits, or one balanced test set with one case of each test patient."""
    if leaks(experiment.settings):
        return splits
    outcome, patients = experiment.dataset.outcome, experiment.dataset.patients
    test: list[int] = []
    for case in generator(experiment.seed, "balanced test").permutation(len(patients)):
        if (
            patients[case] not in patients[test]
            and np.sum(outcome.strata[test] == outcome.strata[case]) < TEST_PATIENTS
        ):
            test.append(case)
    train = np.flatnonzero(~np.isin(patients, patients[test]))
    if patients_by_stratum(outcome.strata[train], patients[train], len(outcome.names)).min() < 2:
        raise InputError(f"It needs {TEST_PATIENTS} patients of each class to test on, and 2 more to train on.")
    return [Split(train, np.sort(test))]


def run_leaky_split(experiment: Experiment, split: Split) -> list[Tested]:
    """As ``run_split``, with the leaks that the settings ask for."""
    settings = experiment.settings
    seen = np.arange(len(experiment.dataset)) if leaks(settings) else split.train
    if not leaks(settings):
        experiment = replace(experiment, combat=replace(experiment.combat, scaling="none"))
    experiment = _with_outcome_as_covariate(experiment, seen) if settings.leak_outcome else experiment
    cohort = _OutcomeFitter(experiment, seen, ("everyone",))
    nested = settings.tune or settings.threshold == "youden" or experiment.blends or not leaks(settings)
    return run_split(experiment, split, nested, partial(_LeakyFitter, cohort=cohort))


def as_reported(validation: Validation) -> list[Validation]:
    """The pipelines whose mean figure the protocol reports.

    Leguy et al. choose by cross-validation on their training patients, and Wong et al. report all their classifiers.
    The others report the one that did best on the test cases.
    """
    settings = validation.experiment.settings
    each = [validation.only([number]) for number in range(len(validation.recipes))]
    if not leaks(settings):
        return [each[validation.winners[0]]]
    if settings.leak_through == "screening":
        return each
    metric = validation.experiment.dataset.outcome.leading_metric
    return [each[int(np.argmax(np.nan_to_num([metric(one.predictions())[0] for one in each])))]]


def _with_outcome_as_covariate(experiment: Experiment, told: np.ndarray) -> Experiment:
    """ComBat reads the outcome of the cases ``told``, and gives the others the training mean of its effect."""
    dataset, name = experiment.dataset, experiment.settings.outcome
    known = dataset.measured.covariates
    covariates = pd.DataFrame(index=range(len(dataset))) if known is None else known
    covariates = covariates.loc[:, [column.casefold() != name.casefold() for column in covariates]]
    classes = np.where(np.isin(range(len(dataset)), told), np.array(dataset.outcome.names)[dataset.outcome.strata], "")
    leaked = covariates.assign(**{"class known to ComBat": classes})
    return replace(experiment, dataset=replace(dataset, measured=replace(dataset.measured, covariates=leaked)))


class _OutcomeFitter(Fitter):
    """Under ``leak_outcome`` ComBat is not told which covariate is the outcome, so it reads it wherever it is known."""

    @cached_property
    def robust(self) -> np.ndarray:
        """Lo Iacono et al. keep the shape features untested."""
        names = map(split_name, self.experiment.dataset.measured.names.tolist())
        exempt = self.experiment.settings.leak_through == "robustness"
        return super().robust | np.array([bool(exempt and name and name.is_shape) for name in names])

    def protected(self) -> np.ndarray | None:
        return None if self.experiment.settings.leak_outcome else super().protected()


class _LeakyFitter(_OutcomeFitter):
    """Takes the steps up to ``leak_through`` from ``cohort``, which was fitted on more patients."""

    def __init__(self, experiment: Experiment, rows: np.ndarray, seed_key: SeedKey, cohort: Fitter) -> None:
        super().__init__(experiment, rows, seed_key)
        self._cohort, self._stage = cohort, experiment.settings.leak_through
        self._shares_scaling = self._stage not in ("dictionary", "robustness")

    @cached_property
    def robust(self) -> np.ndarray:
        return super().robust if self._stage == "dictionary" else self._cohort.robust

    def training(self, harmonised: bool) -> tuple[Preparation, np.ndarray]:
        if not self._shares_scaling:
            return super().training(harmonised)
        preparation, prepared = self._cohort.training(harmonised)
        return preparation, prepared[np.searchsorted(self._cohort.rows, self.rows)]

    def new_selections(self, recipe: Recipe, start: Selected, seed_key: SeedKey) -> Selections:
        if not self._shares_scaling:
            return super().new_selections(recipe, start, seed_key)
        return _LeakySelections(start, seed_key, self._cohort.selections(recipe), self._stage != "screening")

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

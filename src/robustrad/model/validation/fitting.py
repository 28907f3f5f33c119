"""Everything that is learnt from one set of training cases. What recipes have in common is learnt once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.model.dataset import Cases
from robustrad.model.learners.classifiers import Problem, balanced_weights, fit_classifier, one_against_rest
from robustrad.model.learners.predictors import Scorer
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import ALL_STEPS, SCREENING, Selected, Selections
from robustrad.model.validation.recipes import Recipe, feature_groups
from robustrad.model.validation.resampling import Training, resample
from robustrad.randomness import generator
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings


@dataclass(frozen=True)
class Plan:
    """What is the same in every fold."""

    cases: Cases
    recipes: list[Recipe]
    settings: ModelSettings
    combat: HarmonizationSettings
    seed: int
    leaky: bool = False
    """Whether this is the published protocol, and not the result."""

    @cached_property
    def groups(self) -> dict[tuple, np.ndarray]:
        return feature_groups(self.cases.measured.names, self.recipes)


@dataclass(frozen=True)
class Fit:
    selected: Selected
    scorers: list[Scorer]
    shares: np.ndarray
    """Of the classes, as the classifier saw them."""


class Fitter:
    """Learns from the cases ``rows``. Only under a published protocol is there an ``everyone`` to borrow steps from."""

    def __init__(self, plan: Plan, rows: np.ndarray, purpose: tuple, everyone: "Fitter | None" = None) -> None:
        self.plan, self.rows, self._purpose, self._everyone = plan, rows, (plan.seed, *purpose), everyone
        self._borrowed = {"screening": SCREENING, "selection": ALL_STEPS}.get(plan.settings.leak_through or "", ())
        self._prepared: dict[bool, tuple[Preparation, np.ndarray]] = {}
        self._augmented: dict[bool, np.ndarray] = {}
        self._latest: tuple[tuple, Selections] | None = None

    @cached_property
    def robust(self) -> np.ndarray:
        if self._everyone and self.plan.settings.leak_through != "dictionary":
            return self._everyone.robust
        robust = self.plan.cases.robust(self.rows)
        for group in self.plan.groups.values():
            if not (robust & group).any():
                raise InputError(
                    f"None of {group.sum()} features is robust in a training fold. Relax the robustness thresholds, "
                    "or switch the filter off by leaving 'robustness_filters' empty."
                )
        return robust

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns that are prepared."""
        return np.flatnonzero(self.robust & np.any(list(self.plan.groups.values()), axis=0))

    def preparation(self, harmonised: bool) -> Preparation:
        return self._training(harmonised)[0]

    def prepare(self, harmonised: bool, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Any cases' prepared values: as measured, or from other ``values`` of all the cases."""
        measured = self.plan.cases.measured
        measured = measured if values is None else replace(measured, values=values)
        return self.preparation(harmonised).apply(measured.take(rows).keep(self.columns))

    def fit(self, recipe: Recipe) -> Fit:
        settings = self.plan.settings
        selected = self._selections(recipe).after(recipe.chain(settings))
        training = selected.training.without_added() if settings.resample_for_selection_only else selected.training
        weights = balanced_weights(training.y) if settings.balance_weights else np.ones(len(training.y))
        random = generator(*self._purpose, recipe)
        problem = Problem(training.x, one_against_rest(training.y), weights, training.measured, settings.tune, random)
        return Fit(
            selected, fit_classifier(recipe.classifier, problem), np.bincount(training.y, weights) / weights.sum()
        )

    def _training(self, harmonised: bool) -> tuple[Preparation, np.ndarray]:
        if harmonised not in self._prepared:
            cases, settings = self.plan.cases, self.plan.settings
            if self._everyone and self._borrowed:
                preparation, prepared = self._everyone._training(harmonised)
                self._prepared[harmonised] = preparation, prepared[self.rows]
            else:
                # Shown the outcome, ComBat recognises it among the covariates and never reads it from a test case.
                told = None if self.plan.leaky and settings.leak_outcome else cases.outcome[self.rows]
                self._prepared[harmonised] = Preparation.fit(
                    cases.measured.take(self.rows).keep(self.columns),
                    told,
                    ComBat.from_settings(self.plan.combat, settings.outcome) if harmonised else None,
                    settings.scaling == "rank",
                )
        return self._prepared[harmonised]

    def _selections(self, recipe: Recipe) -> Selections:
        """Recipes with the same training set follow each other, so only the latest is kept."""
        key = recipe.features, recipe.sequence, recipe.harmonised, recipe.resampler, recipe.amount
        if not self._latest or self._latest[0] != key:
            lender = self._everyone._selections(recipe) if self._everyone and self._borrowed else None
            self._latest = key, Selections(self._start(recipe, key), (*self._purpose, key), lender, self._borrowed)
        return self._latest[1]

    def _start(self, recipe: Recipe, key: tuple) -> Selected:
        cases, group = self.plan.cases, self.plan.groups[recipe.features, recipe.sequence]
        preparation, prepared = self._training(recipe.harmonised)
        columns = np.flatnonzero(group[self.columns] & (preparation.gain > 0))
        if not len(columns):
            raise InputError("No feature varies between the training cases. Check the table and the extraction.")
        training = resample(
            Training.of(prepared[:, columns], cases.outcome[self.rows], cases.patients[self.rows]),
            recipe.resampler,
            recipe.amount or "balance",
            generator(*self._purpose, key),
            lambda: self._perturbed(recipe.harmonised)[:, :, columns],
        )
        widths = (
            ("start", int(group.sum())),
            ("robustness", int((group & self.robust).sum())),
            ("varying", len(columns)),
        )
        return Selected(training, Projection(columns), widths)

    def _perturbed(self, harmonised: bool) -> np.ndarray:
        if harmonised not in self._augmented:
            copies = [self.prepare(harmonised, self.rows, values) for values in self.plan.cases.augmented]
            self._augmented[harmonised] = np.array(copies)
        return self._augmented[harmonised]

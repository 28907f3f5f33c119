"""The one validation loop.

In each outer split, every recipe is tried in inner folds of the training cases, refitted on them all, and applied to
the test cases. The result, like every comparison, takes from each split the recipe that its inner folds chose.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from robustrad.errors import InputError
from robustrad.model.outcomes.decision import Decision, Trial, decide
from robustrad.model.outcomes.metrics import Predictions, auc
from robustrad.model.pipeline import Pipeline
from robustrad.model.validation.fitting import Fitter, Plan
from robustrad.model.validation.recipes import Recipe
from robustrad.model.validation.splits import Split, inner_folds
from robustrad.randomness import generator


@dataclass(frozen=True)
class Tested:
    """One recipe in one split."""

    inner_aucs: np.ndarray
    probabilities: np.ndarray
    """As ``[angle, test case, class]``, unrotated first."""
    predicted: np.ndarray
    used: np.ndarray
    """The columns that the classifier depends on, as packed bits."""
    widths: tuple[tuple[str, int], ...]
    empty: tuple[str, ...]


def run_split(plan: Plan, split: Split, nested: bool = True) -> list[Tested]:
    """Each recipe's predictions. Unless ``nested``, there are no inner folds, and so nothing may need tuning."""
    everyone = Fitter(plan, np.arange(len(plan.cases)), ("everyone",)) if plan.leaky else None
    purpose = split.repeat, split.fold
    trials = _try_recipes(plan, split.train, purpose, everyone) if nested else [None] * len(plan.recipes)
    fitter = Fitter(plan, split.train, purpose, everyone)

    @cache
    def prepared(harmonised: bool) -> np.ndarray:
        turned = [_turned(fitter, harmonised, split, values) for values in plan.cases.turned.values()]
        return np.concatenate([fitter.prepare(harmonised, split.test), *turned])

    tested = []
    for recipe, trial in zip(plan.recipes, trials, strict=True):
        fit = fitter.fit(recipe)
        decision, inner_aucs = decide(recipe, fit, trial, plan.settings.threshold)
        probabilities = decision.probabilities(prepared(recipe.harmonised)).reshape(
            -1, len(split.test), len(fit.shares)
        )
        used = np.zeros(len(plan.cases.measured.names), bool)
        used[fitter.columns[decision.projection.columns]] = True
        predicted = decision.classify(probabilities).astype(np.uint8)
        tested.append(
            Tested(inner_aucs, probabilities, predicted, np.packbits(used), fit.selected.widths, fit.selected.empty)
        )
    return tested


def fit_final(plan: Plan) -> tuple[Recipe, Pipeline]:
    """The procedure that the splits tested, carried out on all the cases."""
    rows = np.arange(len(plan.cases))
    trials = _try_recipes(plan, rows, ("final",), None)
    fitter = Fitter(plan, rows, ("final",))
    best: tuple[float, Recipe, Decision] | None = None
    for recipe, trial in zip(plan.recipes, trials, strict=True):
        decision, inner_aucs = decide(recipe, fitter.fit(recipe), trial, plan.settings.threshold)
        if best is None or inner_aucs.mean() > best[0]:
            best = inner_aucs.mean(), recipe, decision
    assert best
    _, recipe, decision = best
    training = fitter.prepare(recipe.harmonised, rows)
    return recipe, Pipeline.of(plan.cases.classes, fitter.preparation(recipe.harmonised), decision, training)


def _try_recipes(plan: Plan, rows: np.ndarray, purpose: tuple, everyone: Fitter | None) -> list[Trial]:
    outcome = plan.cases.outcome
    random = generator(plan.seed, "inner folds", *purpose)
    tests = inner_folds(outcome[rows], plan.cases.patients[rows], plan.settings.inner_folds, random)
    if not tests:
        raise InputError("A training fold has too few patients of each class to split again. Add patients.")
    scores: list[list[np.ndarray]] = [[] for _ in plan.recipes]
    for number, test in enumerate(tests):
        fitter = Fitter(plan, rows[~test], (*purpose, number), everyone)
        prepared = {
            choice: fitter.prepare(choice, rows[test]) for choice in {recipe.harmonised for recipe in plan.recipes}
        }
        for recipe, own in zip(plan.recipes, scores, strict=True):
            fit = fitter.fit(recipe)
            inputs = fit.selected.projection(prepared[recipe.harmonised])
            own.append(np.array([scorer(inputs) for scorer in fit.scorers]))
    truth = np.concatenate([outcome[rows[test]] for test in tests])
    folds = np.split(np.arange(len(truth)), np.cumsum([test.sum() for test in tests])[:-1])
    return [Trial(np.concatenate(own, axis=1), truth, folds) for own in scores]


def _turned(fitter: Fitter, harmonised: bool, split: Split, values: np.ndarray) -> np.ndarray:
    prepared = fitter.prepare(harmonised, split.test, values)
    if not (fitter.plan.leaky and fitter.plan.settings.leak_scaler):
        return prepared
    upright, turned = fitter.prepare(harmonised, split.train), fitter.prepare(harmonised, split.train, values)
    spread = np.where(turned.std(axis=0) > 0, turned.std(axis=0), np.inf)
    return (prepared - turned.mean(axis=0)) / spread * upright.std(axis=0) + upright.mean(axis=0)


@dataclass(frozen=True)
class Validation:
    """Every recipe in every split."""

    plan: Plan
    splits: list[Split]
    tested: list[list[Tested]]

    def among(self, wanted: Callable[[Recipe], bool] = lambda _: True, **choices: object) -> "Validation":
        """The same validation, had only the recipes with these choices been offered."""
        kept = [
            number
            for number, recipe in enumerate(self.plan.recipes)
            if wanted(recipe) and all(getattr(recipe, name) == value for name, value in choices.items())
        ]
        return self._of(kept)

    def _of(self, kept: list[int]) -> "Validation":
        plan = replace(self.plan, recipes=[self.plan.recipes[number] for number in kept])
        return Validation(plan, self.splits, [[split[number] for number in kept] for split in self.tested])

    def choices(self, name: str) -> list:
        """The values that one part of the recipes takes."""
        return list(dict.fromkeys(getattr(recipe, name) for recipe in self.plan.recipes))

    @property
    def winners(self) -> list[int]:
        """For each split, the recipe that its inner folds chose. The test cases have no say."""
        return [int(np.argmax([tested.inner_aucs.mean() for tested in split])) for split in self.tested]

    @property
    def chosen(self) -> list[Tested]:
        return [split[winner] for split, winner in zip(self.tested, self.winners, strict=True)]

    def predictions(self, level: int = 0) -> Predictions:
        """At an angle's position among the angles; 0 is unrotated."""
        chosen, case = self.chosen, np.concatenate([split.test for split in self.splits])
        return Predictions(
            case,
            np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits]),
            self.plan.cases.outcome[case],
            np.concatenate([tested.probabilities[level] for tested in chosen]),
            np.concatenate([tested.predicted[level] for tested in chosen]).astype(int),
        )

    def best_in_hindsight(self) -> "Validation":
        """The one recipe with the best AUC on the test cases, as a paper that reports its best would pick. It leaks."""
        each = [self._of([number]) for number in range(len(self.plan.recipes))]
        return each[int(np.argmax(np.nan_to_num([auc(one.predictions())[0] for one in each])))]

    def selection_frequency(self) -> np.ndarray:
        """For each column, the share of the splits whose model uses it."""
        count = len(self.plan.cases.measured.names)
        return np.mean([np.unpackbits(tested.used, count=count) for tested in self.chosen], axis=0)

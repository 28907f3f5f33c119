"""The one validation loop.

In each outer split, every recipe is tried in inner folds of the training cases, refitted on them all, and applied to
the test cases. The result, like every comparison, takes from each split the recipe that its inner folds chose.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter

import numpy as np

from robustrad.errors import InputError
from robustrad.model.outcomes.protocol import Predictions, Trial
from robustrad.model.pipeline import Pipeline
from robustrad.model.selectors.selection import SeedKey
from robustrad.model.validation.fitting import Experiment, Fit, Fitter
from robustrad.model.validation.recipes import Recipe
from robustrad.model.validation.splits import Split, kept_together
from robustrad.randomness import generator
from robustrad.stats.folds import inner_folds

NewFitter = Callable[[Experiment, np.ndarray, SeedKey], Fitter]


@dataclass(frozen=True)
class Tested:
    """One recipe in one split."""

    inner_metrics: np.ndarray
    outputs: np.ndarray
    """As ``[angle, test case, column]``, unrotated first."""
    predicted: np.ndarray
    used: np.ndarray
    """The columns that the model depends on, as packed bits."""
    widths: tuple[tuple[str, int], ...]
    fell_back: bool
    radiomic: "Tested | None" = None
    """Where there are clinical columns: the same fit without them."""


def run_split(
    experiment: Experiment, split: Split, nested: bool = True, new_fitter: NewFitter = Fitter
) -> list[Tested]:
    """Each recipe's predictions. Unless ``nested``, there are no inner folds, and so nothing may need tuning."""
    dataset, recipes, seed_key = experiment.dataset, experiment.recipes, (split.repeat, split.fold)
    trials = _try_recipes(experiment, split.train, seed_key, new_fitter) if nested else [None] * len(recipes)
    fitter = new_fitter(experiment, split.train, seed_key)

    @cache
    def prepared(harmonised: bool) -> np.ndarray:
        turned = [fitter.prepare_rotated(harmonised, split.test, values) for values in dataset.turned.values()]
        return np.concatenate([fitter.prepare(harmonised, split.test), *turned])

    def test(recipe: Recipe, fit: Fit, trial: Trial | None) -> Tested:
        decision, inner = fit.decide(trial, experiment.settings.threshold)
        outputs = decision.outputs(prepared(recipe.harmonised)).reshape(1 + len(dataset.turned), len(split.test), -1)
        used = np.zeros(len(dataset.measured.names), bool)
        used[fitter.columns[decision.projection.columns]] = True
        predicted, selected = decision.link.predict(outputs), fit.selected
        return Tested(inner, outputs, predicted, np.packbits(used), selected.widths, selected.fell_back)

    tested = []
    for recipe, trial in zip(recipes, trials, strict=True):
        fit, radiomic = fitter.fit(recipe), None
        if fit.clinical and not dataset.radiomic.all():
            alone = replace(trial, clinical_scores=trial.volume_scores) if trial else None
            radiomic = test(recipe, replace(fit, clinical=fitter.volume), alone)
        tested.append(replace(test(recipe, fit, trial), radiomic=radiomic))
    return tested


def fit_final(experiment: Experiment) -> tuple[Recipe, Pipeline]:
    """The procedure that the splits tested, carried out on all the cases."""
    rows = np.arange(len(experiment.dataset))
    trials, fitter = _try_recipes(experiment, rows, ("final",), Fitter), Fitter(experiment, rows, ("final",))
    fits = (
        (recipe, *fitter.fit(recipe).decide(trial, experiment.settings.threshold))
        for recipe, trial in zip(experiment.recipes, trials, strict=True)
    )
    recipe, decision, _ = max(fits, key=lambda fit: fit[2].mean())
    return recipe, Pipeline.of(fitter.training(recipe.harmonised)[0], decision, fitter.prepare(recipe.harmonised, rows))


def _try_recipes(experiment: Experiment, rows: np.ndarray, seed_key: SeedKey, new_fitter: NewFitter) -> list[Trial]:
    dataset, recipes = experiment.dataset, experiment.recipes
    random = generator(experiment.seed, "inner folds", *seed_key)
    count = experiment.settings.inner_folds
    tests = inner_folds(dataset.outcome.take(rows).strata, kept_together(dataset, rows, count), count, random)
    if not tests:
        raise InputError("A training fold has too few patients of each class to split again. Add patients.")
    scores: list[list[np.ndarray]] = [[] for _ in recipes]
    apart: tuple[list[np.ndarray], ...] = [], []
    for number, test in enumerate(tests):
        fitter = new_fitter(experiment, rows[~test], (*seed_key, number))
        prepared = {choice: fitter.prepare(choice, rows[test]) for choice in {recipe.harmonised for recipe in recipes}}
        for recipe, by_fold in zip(recipes, scores, strict=True):
            fit = fitter.fit(recipe)
            inputs = fit.selected.projection(prepared[recipe.harmonised])
            by_fold.append(np.array([predictor(inputs) for predictor in fit.predictors]))
        for by_fold, part in zip(apart, (fitter.clinical, fitter.volume) if experiment.blends else (), strict=False):
            if part:
                columns, model = part
                by_fold.append(model(prepared[recipes[0].harmonised][:, columns]))
    tested = np.concatenate([rows[test] for test in tests])
    outcome = dataset.outcome.take(tested)
    folds = np.split(np.arange(len(tested)), np.cumsum([test.sum() for test in tests])[:-1])
    clinical, volume = (np.concatenate(by_fold) if by_fold else None for by_fold in apart)
    shared = outcome, folds, dataset.site_numbers[tested], clinical, volume
    return [Trial(np.concatenate(by_fold, axis=1), *shared) for by_fold in scores]


@dataclass(frozen=True)
class Validation:
    """Every recipe in every split."""

    experiment: Experiment
    splits: list[Split]
    tested: list[list[Tested]]

    @property
    def recipes(self) -> list[Recipe]:
        return self.experiment.recipes

    def among(self, wanted: Callable[[Recipe], bool] = lambda _: True, **choices: object) -> "Validation":
        """The same validation, had only the recipes with these choices been offered."""
        fits = [wanted(recipe) and choices.items() <= vars(recipe).items() for recipe in self.recipes]
        return self.only(np.flatnonzero(fits).tolist())

    def only(self, kept: list[int]) -> "Validation":
        experiment = replace(self.experiment, recipes=[self.recipes[number] for number in kept])
        return Validation(experiment, self.splits, [[split[number] for number in kept] for split in self.tested])

    def by(self, name: str) -> dict[str, "Validation"]:
        """This validation as "any", then one for each value of a part of the recipes, if it has several."""
        values = self.choices(name)
        return {"any": self} | {value: self.among(**{name: value}) for value in values if len(values) > 1}

    def choices(self, *names: str) -> list:
        """The values that one part of the recipes takes, or the tuples of several parts."""
        return list(dict.fromkeys(map(attrgetter(*names), self.recipes)))

    @property
    def winners(self) -> list[int]:
        """For each split, the recipe that its inner folds chose. The test cases have no say."""
        return [int(np.argmax([tested.inner_metrics.mean() for tested in split])) for split in self.tested]

    @property
    def chosen(self) -> list[Tested]:
        return [split[winner] for split, winner in zip(self.tested, self.winners, strict=True)]

    def predictions(self, level: int = 0) -> Predictions:
        """At an angle's position among the angles; 0 is unrotated."""
        chosen, case = self.chosen, np.concatenate([split.test for split in self.splits])
        return Predictions(
            case,
            np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits]),
            self.experiment.dataset.outcome.truth[case],
            np.concatenate([tested.outputs[level] for tested in chosen]),
            np.concatenate([tested.predicted[level] for tested in chosen]),
            self.experiment.dataset.site_numbers[case],
        )

    def selection_frequency(self) -> np.ndarray:
        """For each column, the share of the splits whose model uses it."""
        count = len(self.experiment.dataset.measured.names)
        return np.mean([np.unpackbits(tested.used, count=count) for tested in self.chosen], axis=0)

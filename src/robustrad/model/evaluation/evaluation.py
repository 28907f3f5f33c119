"""What a validation shows: the result, beside the baselines that it has to beat."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.added_value import added_value, three_models
from robustrad.model.evaluation.baselines import against, baseline_experiments
from robustrad.model.evaluation.calibration import calibration
from robustrad.model.evaluation.explain import feature_table
from robustrad.model.evaluation.external import External
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.pipeline import Pipeline
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.leaky import as_published, as_reported, leaks, published_splits, run_leaky_split
from robustrad.model.validation.loop import Validation, fit_final, run_split
from robustrad.model.validation.recipes import Recipe, feature_groups
from robustrad.model.validation.splits import Split
from robustrad.settings.model import ModelSettings
from robustrad.stats.intervals import Bootstrap, Estimate


@dataclass(frozen=True)
class Evaluation:
    validation: Validation
    recipe: Recipe
    pipeline: Pipeline
    """The model fitted on all the cases, by that recipe."""
    published: Validation | None = None
    external: Sequence[External] = ()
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
    def bootstrap(self) -> Bootstrap:
        samples, seed = self.settings.bootstraps, self.validation.experiment.seed
        return Bootstrap.of(self.dataset.patients, samples, seed, cross_validated=len(self.validation.splits) > 1)

    @property
    def has_result(self) -> bool:
        """False where no two cases could be compared, as when site and outcome coincide."""
        return not np.isnan(self.metrics[self.dataset.outcome.metric]["value"])

    @property
    def rebalanced(self) -> bool:
        """Whether the learner saw added rows or weights."""
        resampled = any(self.validation.choices("amount")) and not self.settings.resample_for_selection_only
        return resampled or self.settings.balance_weights

    @property
    def has_sites(self) -> bool:
        return bool(np.ptp(self.dataset.site_numbers))

    @cached_property
    def baselines(self) -> dict[str, Predictions]:
        """Plain ridge models on the same splits."""
        baselines = {}
        for name, plain in baseline_experiments(self.validation.experiment):
            with suppress(InputError):  # Its columns do not vary in some training fold.
                tested = [run_split(plain, split, nested=False) for split in self.validation.splits]
                found = Validation(plain, self.validation.splits, tested).predictions()
                # Within a site, the site tells nothing.
                baselines[name] = found if name == "site" else replace(found, site=self.predictions.site)
        return baselines

    def leading(self, predictions: Predictions) -> Estimate:
        """The leading metric, such as the AUC, with its interval."""
        return self.dataset.outcome.leading_estimate(predictions, self.bootstrap)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        dataset, outcome, predictions = self.dataset, self.dataset.outcome, self.predictions
        estimates = self._estimates(predictions, self.bootstrap)
        metrics = estimates | {
            "calibration": calibration(outcome, predictions, self.bootstrap, estimates),
            "baselines": {name: self._against(name, baseline) for name, baseline in self.baselines.items()},
            "p_against_chance": self.leading(predictions).minus(outcome.chance).p,
            **outcome.describe(predictions, self.bootstrap),
            "cases": len(dataset),
            "patients": len(np.unique(dataset.patients)),
            "sites": self._by_site(),
            "model": {"recipe": str(self.recipe), "features": len(self.pipeline.needed)}
            | self.pipeline.decision.link.describe(),
        }
        if self.published:
            reported = as_reported(self.published)
            bootstrap = replace(self.bootstrap, cross_validated=len(self.published.splits) > 1)
            found = [outcome.leading_estimate(each.predictions(), bootstrap).as_dict() for each in reported]
            mean = pd.DataFrame(found).mean(skipna=False).to_dict()
            recipe = str(reported[0].recipes[0]) if len(reported) == 1 else f"the mean of {len(reported)} pipelines"
            metrics["leaky_" * leaks(self.settings) + "published_protocol"] = {outcome.metric: mean, "recipe": recipe}
        if self.three_models:
            metrics["added_value"] = added_value(self.three_models, self.leading, outcome.chance)
        if cohorts := {test.name: self._of_external(test) for test in self.external}:
            metrics |= {"external": next(iter(cohorts.values()))} if len(cohorts) == 1 else {}
            metrics["external_cohorts"] = cohorts
        return metrics

    @cached_property
    def three_models(self) -> dict[str, Predictions]:
        return three_models(self.validation, self.baselines)

    def _of_external(self, test: External) -> dict[str, Any]:
        outcome, predictions = self.dataset.outcome, test.predictions
        bootstrap = Bootstrap.of(test.patients, self.settings.bootstraps, self.validation.experiment.seed)
        ours = outcome.leading_estimate(predictions, bootstrap)
        theirs = {name: outcome.leading_estimate(baseline, bootstrap) for name, baseline in test.baselines.items()}
        estimates = self._estimates(predictions, bootstrap)
        return estimates | {
            "cases": len(test.patients),
            "patients": len(np.unique(test.patients)),
            "baselines": {name: against(found, ours, outcome.chance) for name, found in theirs.items()},
            "calibration": calibration(outcome, predictions, bootstrap, estimates),
            **test.facts,
        }

    def _estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        outcome = self.dataset.outcome
        found = outcome.estimates(predictions, bootstrap)
        if predictions.blocks.max() > predictions.pooled().blocks.max():
            found[f"pooled_{outcome.metric}"] = outcome.leading_estimate(predictions.pooled(), bootstrap).as_dict()
        return found

    def _against(self, name: str, baseline: Predictions) -> dict[str, Any]:
        ours = self.leading(self.predictions.pooled() if name == "site" else self.predictions)
        return against(self.leading(baseline), ours, self.dataset.outcome.chance)

    def _by_site(self) -> dict[str, dict[str, Any]]:
        tested = self.dataset.sites[self.predictions.case]
        return {
            site or "(none)": self.dataset.outcome.at_site(self.predictions.take(tested == site), self.bootstrap)
            for site in (np.unique(tested).tolist() if self.has_sites else ())
        }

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
        experiment, splits = as_published(experiment), published_splits(experiment, splits)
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

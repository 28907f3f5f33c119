"""A methods paragraph written from the settings, and where the evidence for reporting checklists lies."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

import robustrad
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.selectors.catalogue import SELECTORS
from robustrad.model.selectors.mrmr import ALIKE
from robustrad.report.blocks import Section, Table
from robustrad.report.methods.declared import CHECKLISTS, METHODS, changed, further, number, phrases, values
from robustrad.report.methods.steps import COMBAT_TOLD, combat_methods, robustness_rule
from robustrad.report.model.external import external_methods
from robustrad.report.model.presenter import BASELINES, scheme
from robustrad.report.model.presenters import presenter_of
from robustrad.robustness.repeats import BETWEEN, RepeatTest
from robustrad.wording import either

_TOLD = """outcome outcome_type time event batch positive class_names horizons keep_volume clinical feature_sets
    each_sequence robustness_filters harmonization scaling resamplers amounts resample_for_selection_only
    redundancy screen components selectors feature_counts max_features classifiers tune balance_weights
    threshold validation folds repeats inner_folds test_share test_where new_sites bootstraps"""
"""The settings that the prose states wherever they matter. Any other is stated by its title."""
_PUBLISHED = ("leak_through", "leak_outcome", "leak_scaler")
_AMOUNTS = {"balance": "balanced", "augment": "augmented fourfold"}
_RESAMPLERS = {
    "none": "nothing",
    "ros": "random oversampling",
    "smote": "SMOTE",
    "adasyn": "ADASYN",
    "perturbation": "perturbed contours",
}
_CHECKLISTS = {
    "design": ("Study design, eligibility and reference standard", "1–3", "", "", ""),
    "acquisition": ("Acquisition parameters", "6", "16", "9b", "1"),
    "segmentation": ("Segmentation", "8–10", "", "", ""),
    "settings": ("Preprocessing and extraction settings, software", "11–13", "21–28, 55", "7, 12b", ""),
    "robustness": ("Robustness of features", "14", "31, 46", "", ""),
    "redundancy": ("Removal of redundant features", "15", "33, 46", "9a", "5"),
    "size": ("Features against sample size", "16", "9", "10, 21", ""),
    "partition": ("Partitioning without leakage", "18", "15, 29, 30, 32", "11, 12a, 13", ""),
    "tuning": ("Tuning and choice of model", "", "34, 35, 37", "12c", ""),
    "site": ("Confounding by site", "19", "36", "12d, 23b", ""),
    "auc": ("Discrimination, with uncertainty", "20, 21", "39, 40, 47", "12e, 23a", "9"),
    "cut-off": ("Cut-off", "", "", "15", "8"),
    "calibration": ("Calibration", "22", "39, 47", "12e", "10"),
    "simpler": ("Comparison with simpler models", "23–25", "41, 42, 48", "12e", "6, 13"),
    "utility": ("Clinical utility", "24", "42", "12e", "14"),
    "internal": ("Internal test", "26", "38", "16, 20c", ""),
    "external": ("External test", "27", "38", "16, 20c", "12"),
    "flow": ("Flow of cases", "", "12, 44, 45", "20a, 20b", ""),
    "explanation": ("Explanation", "", "43", "", ""),
    "sharing": ("Shared data, code and model", "28–30", "54–58", "12g, 18e, 18f, 22, 27a", "16"),
}


def _in_inner_folds(evaluation: Evaluation) -> list[str]:
    """What the inner folds were used for."""
    settings, blends = evaluation.settings, evaluation.validation.experiment.blends
    calibrated = blends or evaluation.rebalanced or any(LEARNERS[name].needs_calibration for name in settings.learners)
    uses = {
        f"choose the pipeline with the best {presenter_of(evaluation).title}": len(evaluation.validation.recipes) > 1,
        "tune the model": settings.tune,
        "weigh the two parts against each other": blends,
        "calibrate the probabilities by Platt's scaling" if settings.kind == "classes" else "rescale it": calibrated,
    }
    return [use for use, done in uses.items() if done]


def methods_section(evaluation: Evaluation) -> Section:
    """The model's paragraphs: its data and validation, its pipeline, and how it was judged."""
    parts = _design(evaluation), chain(_preparation(evaluation), _fitting(evaluation)), _judging(evaluation)
    return Section(METHODS, [" ".join(sentences) for sentences in parts])


def _design(evaluation: Evaluation) -> Iterator[str]:
    dataset, settings, metrics = evaluation.dataset, evaluation.settings, evaluation.metrics
    presenter = presenter_of(evaluation)
    clinical = f" and the clinical columns {either(settings.clinical, 'and')}" if settings.clinical else ""
    yield (
        f"{presenter.target()} was modelled with RobustRadiomics {robustrad.__version__} in {metrics['cases']:,} cases "
        f"({presenter.cases()}) from {metrics['patients']:,} patients, "
        f"from {dataset.radiomic.sum():,} features{clinical}."
    )
    if evaluation.has_sites:
        yield f"They came from {len(metrics['sites'])} sites, by the column '{settings.batch or 'site'}'."
    share = f" ({number(100 * settings.test_share)}% of the patients)" * (settings.validation == "held-out")
    yield (
        f"Performance was estimated by {scheme(evaluation)}{share}, split by patient "
        f"(seed {evaluation.validation.experiment.seed})."
    )
    yield "Every following step was fitted on the training patients alone."


def _preparation(evaluation: Evaluation) -> Iterator[str]:
    dataset, settings, validation = evaluation.dataset, evaluation.settings, evaluation.validation
    if settings.feature_sets != ("all",):
        yield f"The feature set was {either(settings.feature_sets)}."
    if len(sequences := validation.choices("sequence")) > 1:
        yield f"The features came from {either(sequences[1:])} alone, or from all together."
    for _, test in dataset.tests:
        if isinstance(test, RepeatTest):
            judged = "the whole 95% interval of their" if test.settings.judge_by == "interval" else "their"
            yield (
                f"Features were kept if {judged} ICC ({test.settings.icc}) between {BETWEEN[test.kind]}, which "
                f"{test.repeated_cases} cases had, was above {number(test.settings.stable_above)}."
            )
        else:
            yield from robustness_rule(test.settings, "Features were kept")
    steps = ["mapped to normal scores by rank"] * (settings.scaling == "rank")
    if any(harmonised := validation.choices("harmonised")):
        steps.append(f"{'optionally ' * (not all(harmonised))}harmonised between sites by ComBat")
    steps += ["imputed by the mean"] * bool(np.isnan(dataset.measured.values).any())
    yield f"Features were {either([*steps, 'z-scored'], 'and')}."
    if any(harmonised):
        yield from combat_methods(validation.experiment.combat)
        yield from further(validation.experiment.combat, COMBAT_TOLD.split())
        if any(combat.fit_only_ for combat in evaluation.pipeline.preparation.combats.values()):
            yield "The training patients' outcome was a covariate of ComBat's fit, but was not used to adjust any case."
    elif categories := validation.experiment.combat.categorical:
        yield f"The numbers in {either(categories, 'and')} were taken as categories."
    if amounts := [_AMOUNTS[name] for name in validation.choices("amount") if name]:
        methods = either(_RESAMPLERS[name] for name in settings.resamplers)
        scope = ", for selection only" * settings.resample_for_selection_only
        yield f"{'Classes' if settings.kind == 'classes' else 'Cases'} were {either(amounts)} with {methods}{scope}."


def _fitting(evaluation: Evaluation) -> Iterator[str]:
    settings, validation = evaluation.settings, evaluation.validation
    if settings.redundancy:
        yield f"Of two features with a Spearman correlation above {values(settings.redundancy, 'or')}, one was dropped."
    if settings.screen != "none":
        yield f"Features were screened by {SELECTORS[settings.screen].description}."
    if settings.components:
        yield f"They were reduced to at most {settings.components} principal components."
    if settings.selectors != ("none",):
        counts = sorted(count for count in validation.choices("count") if count)
        unbroken = len(counts) > 4 and counts[-1] - counts[0] == len(counts) - 1
        kept = (
            f", with rankers keeping {f'{counts[0]} to {counts[-1]}' if unbroken else either(counts)}" if counts else ""
        )
        yield f"Selection used {either(SELECTORS[name].description for name in settings.selectors)}{kept}."
    if most := settings.max_features:
        counted = " (clinical columns included)" * bool(settings.clinical)
        yield f"At most {most} features were kept{counted}."
        yield f"No two radiomic ones had a Spearman correlation above {ALIKE:g}."
    weighted = ", with classes weighted equally" * settings.balance_weights
    learners = [LEARNERS[name].tuned if settings.tune else LEARNERS[name].untuned for name in settings.learners]
    yield f"The model was {either(learners)}{weighted}."
    if validation.experiment.blends:
        apart, regression = validation.experiment.apart, presenter_of(evaluation).regression
        parts = ["volume"] * bool(apart[evaluation.dataset.radiomic].any())
        parts += ["clinical columns"] * bool(settings.clinical)
        yield f"The {either(parts, 'and')} had a separate ridge {regression} model, whose score was added."
    if uses := _in_inner_folds(evaluation):
        yield f"Up to {settings.inner_folds} inner folds, also split by patient, served to {either(uses, 'and')}."


def _judging(evaluation: Evaluation) -> Iterator[str]:
    settings, presenter = evaluation.settings, presenter_of(evaluation)
    yield from presenter.methods()
    if baselines := [BASELINES[name] for name in evaluation.metrics["baselines"]]:
        yield (
            f"The model was compared with ridge {presenter.regression} models of {either(baselines, 'and')}, "
            "on the same splits."
        )
    yield from external_methods(evaluation)
    if evaluation.published and (protocol := phrases(settings, set(changed(settings)).intersection(_PUBLISHED))):
        yield f"For comparison only, a published protocol was run beside this one ({'; '.join(protocol)})."
    idle = () if len(settings.resamplers) > 1 else ("paired_test",)
    yield from further(settings, [*_TOLD.split(), *_PUBLISHED, *idle])


def checklist_section(evaluation: Evaluation, has_scanners: bool) -> Section:
    dataset, metrics, settings = evaluation.dataset, evaluation.metrics, evaluation.settings
    several = len(evaluation.validation.recipes) > 1
    presenter, external = presenter_of(evaluation), metrics.get("external_cohorts")
    particular, title = presenter.evidence(), presenter.title
    compared = [BASELINES[name] for name in metrics["baselines"]] + ["other pipelines"] * several
    evidence = particular | {
        "settings": "Under 'Methods'; settings.json has every one, and the versions.",
        "acquisition": has_scanners and "Scanners are under 'Patients and scans'. Add the rest of the protocol.",
        "robustness": dataset.tests and "Tested in each training fold by the changes that 'Methods' names.",
        "redundancy": (settings.redundancy or settings.max_features)
        and "By correlation; see the flow under 'What the model uses'.",
        "size": f"{metrics['model']['features']:,} features in the model; {particular['size']}.",
        "partition": f"By patient, in {scheme(evaluation)}.",
        "tuning": (settings.tune or several) and "In inner folds; the ranges are under 'Methods'.",
        "site": metrics["sites"] and f"The {title} compares cases of one site; see 'Results at each site'.",
        "simpler": compared and f"Against {either(compared, 'and')}.",
        "internal": "'Model performance'.",
        "external": external and f"'External test', for {either(external, 'and')}. Say where they came from.",
        "flow": "Under 'What the model uses'; the cases' characteristics are under 'Patients and scans'.",
        "explanation": "Each feature's importance and direction, and the drivers of each prediction.",
        "sharing": "model.robustrad and settings.json; the feature table, once its identifiers are removed.",
    }
    if not evaluation.has_result:
        evidence |= dict.fromkeys(("site", "auc", "calibration", "simpler", "utility", "internal"))
    rows = [(*items, evidence.get(key) or None) for key, items in _CHECKLISTS.items()]
    table = pd.DataFrame(rows, columns=["Topic", "METRICS", "CLEAR", "TRIPOD+AI", "RQS", "Evidence here"])
    caption = "Item numbers of four checklists. Where there is no evidence, the authors give it; no score is awarded."
    return Section(
        CHECKLISTS,
        [Table(table, caption, blank="For the authors")],
    )

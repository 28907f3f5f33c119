"""A methods paragraph written from the settings, and where the evidence for reporting checklists lies."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import robustrad
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.selectors.catalogue import SELECTORS
from robustrad.model.selectors.mrmr import ALIKE
from robustrad.report.blocks import Section, Table
from robustrad.report.model.external import external_methods
from robustrad.report.model.presenter import BASELINES, scheme
from robustrad.report.model.presenters import presenter_of
from robustrad.robustness.repeats import BETWEEN, RepeatTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.wording import either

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
    return Section(
        "Methods", [" ".join(_methods(evaluation)), "The extraction settings and all versions close this page."]
    )


def _methods(evaluation: Evaluation) -> Iterator[str]:
    dataset, settings = evaluation.dataset, evaluation.settings
    metrics, validation, presenter = evaluation.metrics, evaluation.validation, presenter_of(evaluation)
    clinical = f" and the clinical columns {either(settings.clinical, 'and')}" if settings.clinical else ""
    yield (
        f"{metrics['cases']:,} cases ({presenter.cases()}) from {metrics['patients']:,} "
        "patients were modelled with RobustRadiomics "
        f"{robustrad.__version__} from {dataset.radiomic.sum():,} features{clinical}."
    )
    yield (
        f"Performance was estimated by {scheme(evaluation)}, split by patient (seed {validation.experiment.seed}). "
        "Every following step was fitted on the training patients alone."
    )
    if settings.feature_sets != ("all",):
        yield f"The feature set was {either(settings.feature_sets)}."
    if len(sequences := validation.choices("sequence")) > 1:
        yield f"It came from {either(sequences[1:])} alone, or from all together."
    for _, test in dataset.tests:
        if isinstance(test, PerturbationTest):
            perturbation = test.settings
            small = [name for name in perturbation.perturbations if name != "translation"]
            rules = [f"above {perturbation.stable_above:g} under {either(small, 'and')}"] if small else []
            rules += [f"below {perturbation.discriminative_below:g} under translation"] * (
                "translation" in perturbation.perturbations
            )
            yield f"Features were kept if their ICC ({perturbation.icc}) was {either(rules, 'and')}."
            if not perturbation.test_shape:
                yield "Shape features were all kept, untested."
            elif "translation" in perturbation.perturbations:
                yield "Shape features, which no translation changes, were judged without it."
        elif isinstance(test, RepeatTest):
            yield (
                f"Features were kept if their ICC between {BETWEEN[test.kind]}, which {test.repeated_cases} cases had, "
                f"was above {test.settings.stable_above:g}."
            )
        else:
            yield "Features whose change correlated with the angle of rotation were dropped."
    steps = ["mapped to normal scores by rank"] * (settings.scaling == "rank")
    if any(harmonised := validation.choices("harmonised")):
        covariates = validation.experiment.combat.covariates
        kept = f", keeping the effects of {either(covariates, 'and')}" if covariates else ""
        steps.append(f"{'optionally ' * (not all(harmonised))}harmonised between sites by ComBat{kept}")
        if validation.experiment.combat.scaling == "rank":
            yield "ComBat worked on normal scores, and left alone the features with many equal values."
    steps += ["imputed by the mean"] * bool(np.isnan(dataset.measured.values).any())
    yield f"Features were {either([*steps, 'z-scored'], 'and')}."
    if any(harmonised) and any(combat.fit_only_ for combat in evaluation.pipeline.preparation.combats.values()):
        yield "The training patients' outcome was a covariate of ComBat's fit, but was not used to adjust any case."
    if amounts := [_AMOUNTS[name] for name in validation.choices("amount") if name]:
        methods = either(_RESAMPLERS[name] for name in settings.resamplers)
        scope = ", for selection only" * settings.resample_for_selection_only
        yield f"{'Classes' if settings.kind == 'classes' else 'Cases'} were {either(amounts)} with {methods}{scope}."
    if settings.redundancy:
        yield f"Of two features with a Spearman correlation above {either(settings.redundancy)}, one was dropped."
    if settings.screen != "none":
        yield f"Features were screened by {SELECTORS[settings.screen].description}."
    if settings.components:
        yield f"They were reduced to at most {settings.components} principal components."
    if settings.selectors != ("none",):
        counts = [count for count in validation.choices("count") if count]
        counts = [f"{min(counts)} to {max(counts)}"] if len(counts) > 4 else counts
        kept = f", with rankers keeping {either(counts)}" if counts else ""
        yield f"Selection used {either(SELECTORS[name].description for name in settings.selectors)}{kept}."
    if most := settings.max_features:
        counted = " (clinical columns included)" * bool(settings.clinical)
        yield f"At most {most} features were kept{counted}."
        yield f"No two radiomic ones had a Spearman correlation above {ALIKE:g}."
    weighted = ", with classes weighted equally" * settings.balance_weights
    learners = [LEARNERS[name].tuned if settings.tune else LEARNERS[name].untuned for name in settings.learners]
    yield f"The model was {either(learners)}{weighted}."
    if validation.experiment.blends:
        apart = validation.experiment.apart
        parts = ["volume"] * bool(apart[dataset.radiomic].any()) + ["clinical columns"] * bool(settings.clinical)
        yield f"The {either(parts, 'and')} had a separate ridge {presenter.regression} model, whose score was added."
    if uses := _in_inner_folds(evaluation):
        yield f"Up to {settings.inner_folds} inner folds, also split by patient, served to {either(uses, 'and')}."
    yield from presenter.methods()
    yield from external_methods(evaluation)


def checklist_section(evaluation: Evaluation) -> Section:
    dataset, metrics, settings = evaluation.dataset, evaluation.metrics, evaluation.settings
    several = len(evaluation.validation.recipes) > 1
    presenter, external = presenter_of(evaluation), metrics.get("external_cohorts")
    particular, title = presenter.evidence(), presenter.title
    compared = [BASELINES[name] for name in metrics["baselines"]] + ["other pipelines"] * several
    evidence = particular | {
        "settings": "The settings and versions that close this page.",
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
        "flow": "Under 'What the model uses'.",
        "explanation": "Feature importance, and the drivers of each prediction.",
        "sharing": "model.robustrad, settings.json and the feature table can be shared.",
    }
    if not evaluation.has_result:
        evidence |= dict.fromkeys(("site", "auc", "calibration", "simpler", "utility", "internal"))
    rows = [(*items, evidence.get(key) or None) for key, items in _CHECKLISTS.items()]
    table = pd.DataFrame(rows, columns=["Topic", "METRICS", "CLEAR", "TRIPOD+AI", "RQS", "Evidence here"])
    caption = "Item numbers of four checklists. Where there is no evidence, the authors give it; no score is awarded."
    return Section(
        "Reporting checklists",
        [Table(table, caption, blank="For the authors")],
    )

"""The plain words that open a model's report: how good it is, what it beats, and what to distrust."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.stats.folds import patients_by_stratum
from robustrad.wording import caution

BASELINES = {"volume": "volume alone", "site": "the site alone", "clinical": "the clinical columns alone"}
_FEW_PATIENTS = 30
_TOO_GOOD = 0.99


def interval(estimate: Mapping[str, float], form: str = ".2f") -> str:
    if np.isnan(estimate["value"]):
        return "undefined"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})"


def scheme(evaluation: Evaluation) -> str:
    settings, last = evaluation.settings, evaluation.validation.splits[-1]
    if settings.validation == "held-out":
        return f"one held-out split of {len(last.test)} test cases"
    if settings.validation == "leave-one-site-out":
        return f"leave-one-site-out validation over {last.fold + 1} sites"
    repeats = f"{settings.repeats} repeats of " if settings.repeats > 1 else ""
    return f"{repeats}nested {last.fold + 1}-fold cross-validation"


def model_summary(evaluation: Evaluation, notes: Sequence[str]) -> list[str]:
    metrics, classes = evaluation.metrics, evaluation.dataset.outcome.names
    task = f"'{classes[1]}' from '{classes[0]}'" if len(classes) == 2 else f"{len(classes)} classes apart"
    sentences = [
        f"The model tells {task} with an AUC of {interval(metrics['auc'])}, by {scheme(evaluation)} of "
        f"{metrics['cases']:,} cases from {metrics['patients']:,} patients. Brackets hold 95% intervals.",
        f"Sensitivity is {metrics['sensitivity']['value']:.0%} and specificity {metrics['specificity']['value']:.0%}. "
        f"Accuracy is {metrics['accuracy']['value']:.0%}; "
        f"always naming the commonest class gives {metrics['majority_accuracy']:.0%}.",
    ]
    for name, baseline in metrics["baselines"].items():
        gain = baseline["model_gain"]
        test = "" if np.isnan(gain["p"]) else ", p < 0.001" if gain["p"] < 0.001 else f", p = {gain['p']:.2g}"
        verdict = "is not clearly better than"
        if _clear(gain, 0, gain["p"]):
            verdict = "beats" if gain["value"] > 0 else "is worse than"
        sentences.append(
            f"It {verdict} {BASELINES[name]}, whose AUC is {baseline['value']:.2f}: "
            f"a difference of {interval(gain, '+.3f')}{test}."
        )
    if external := metrics.get("external"):
        sentences.append(
            f"On {external['cases']:,} external cases the finished model has an AUC of {interval(external['auc'])}."
        )
    if leaky := metrics.get("leaky_published_protocol"):
        sentences.append(
            f"The leaky protocol beside it would report {leaky['auc']['value']:.2f}. That is not the result."
        )
    if published := metrics.get("published_protocol"):
        sentences.append(f"On its one small test set, the published protocol gives {interval(published['auc'])}.")
    return sentences + list(map(caution, (*_cautions(evaluation), *notes, *evaluation.notes)))


def _clear(estimate: Mapping[str, float], null: float, p: float) -> bool:
    """Resampling patients leaves out the luck of training, so the corrected t-test has to agree where there is one."""
    return (estimate["low"] > null or estimate["high"] < null) and not p >= 0.05


def _cautions(evaluation: Evaluation) -> Iterator[str]:
    metrics, dataset = evaluation.metrics, evaluation.dataset
    if np.isnan(metrics["auc"]["value"]):
        yield "No test set has cases of more than one class, so there is no AUC."
    elif metrics["auc"]["value"] < 0.5 or not _clear(metrics["auc"], 0.5, metrics["p_against_chance"]):
        yield "The AUC is not clearly above 0.5, so the model may be no better than chance."
    elif metrics["auc"]["value"] >= _TOO_GOOD:
        yield "The AUC is nearly perfect. Check that no column gives the outcome away."
    sizes = patients_by_stratum(dataset.outcome.strata, dataset.patients)
    if sizes.min() < _FEW_PATIENTS:
        yield (
            f"Only {sizes.min()} patients have the outcome '{dataset.outcome.names[sizes.argmin()]}', so every "
            "figure is uncertain, and more so than its interval shows."
        )
    if (site := metrics["baselines"].get("site")) and site["low"] > 0.5 and site["value"] >= 0.6:
        yield (
            "The outcome differs between sites. A model can score by recognising the scanner, and ComBat can remove "
            "real signal: trust the results within each site."
        )
    if "volume" not in metrics["baselines"]:
        yield "The table has no volume, so nothing shows that the model measures more than size."
    if fell_back := np.mean([tested.fell_back for tested in evaluation.validation.chosen]):
        yield f"In {fell_back:.0%} of the splits a selector chose nothing, and a simpler choice took its place."
    if not len(evaluation.pipeline.needed):
        yield "The saved model found no feature worth using, and gives every case the same probability."
    if evaluation.external and evaluation.external.warned:
        yield (
            f"{evaluation.external.warned} external cases are unlike the training cases, "
            "or from a site that ComBat does not know."
        )
    if not evaluation.external:
        yield "No external cohort was tested. Expect less from the model at another hospital."

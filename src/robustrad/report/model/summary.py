"""The plain words that open a model's report: how good it is, what it beats, and what to distrust."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.classes import Classes
from robustrad.stats.folds import patients_by_stratum
from robustrad.wording import caution, either, listing

BASELINES = {"volume": "volume alone", "site": "the site alone", "clinical": "the clinical columns alone"}
_TITLES = {
    "auc": "AUC",
    "pooled_auc": "AUC with the sites pooled",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "f1": "F1",
    "brier": "Brier score",
}
_FEW_PATIENTS, _PAIRS_NAMED = 30, 6
_TOO_GOOD = 0.99


def interval(estimate: Mapping[str, float], form: str = ".2f") -> str:
    if np.isnan(estimate["value"]):
        return "undefined"
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})"


def metric_titles(outcome: Classes) -> dict[str, str]:
    """Without a positive class, the metrics that would depend on one carry a class's name."""
    first, second = outcome.names[:2]
    named = {
        "sensitivity": f"Share of {second} recognised",
        "specificity": f"Share of {first} recognised",
        "precision": f"Precision for {second}",
        "f1": f"F1 for {second}",
    }
    return _TITLES | ({} if outcome.has_positive else named)


def scheme(evaluation: Evaluation) -> str:
    settings, last = evaluation.settings, evaluation.validation.splits[-1]
    if settings.validation == "held-out":
        return f"one held-out split of {len(last.test)} test cases"
    if settings.validation == "leave-one-site-out":
        return f"leave-one-site-out validation over {last.fold + 1} sites"
    repeats = f"{settings.repeats} repeats of " if settings.repeats > 1 else ""
    return f"{repeats}nested {last.fold + 1}-fold cross-validation"


def model_summary(evaluation: Evaluation, notes: Sequence[str]) -> list[str]:
    metrics = evaluation.metrics
    basis = f"{scheme(evaluation)} of {metrics['cases']:,} cases from {metrics['patients']:,} patients"
    if not evaluation.has_result:
        sentences = [f"There is no AUC from {basis}. {no_auc(evaluation)}"]
    else:
        sentences = [*_discrimination(metrics, basis, evaluation.dataset.outcome.names), _rates(metrics)]
        sentences += [_verdict(name, baseline) for name, baseline in metrics["baselines"].items()]
        sentences += added_value_sentences(evaluation)
    sentences += _external_sentences(evaluation)
    if evaluation.has_result and (leaky := metrics.get("leaky_published_protocol")):
        sentences.append(
            f"The leaky protocol beside it would report {leaky['auc']['value']:.2f}. That is not the result."
        )
    if evaluation.has_result and (published := metrics.get("published_protocol")):
        sentences.append(f"On its one small test set, the published protocol gives {interval(published['auc'])}.")
    return sentences + list(map(caution, (*_cautions(evaluation), *notes, *evaluation.notes)))


def added_value_sentences(evaluation: Evaluation) -> Iterator[str]:
    if found := evaluation.metrics.get("added_value"):
        gain = found["combined_minus_clinical"]
        verdict = "adds to" if gain["low"] > 0 else "takes from" if gain["high"] < 0 else "does not clearly add to"
        yield (
            f"Radiomics {verdict} the clinical columns. On the same folds, the AUC is {interval(found['clinical'])} "
            f"for the clinical model, {interval(found['radiomic'])} for the radiomic and {interval(found['combined'])} "
            f"for the combined one, which gains {interval(gain, '+.3f')} over the clinical and "
            f"{interval(found['combined_minus_radiomic'], '+.3f')} over the radiomic."
        )


def _external_sentences(evaluation: Evaluation) -> Iterator[str]:
    for name, result in evaluation.metrics.get("external_cohorts", {}).items():
        opening = f"On {result['cases']:,} external cases ({name}) the finished model has"
        if np.isnan(result["auc"]["value"]):
            yield f"{opening} no AUC."
            continue
        pooled = f" within sites; pooled, it is {interval(result['pooled_auc'])}" if "pooled_auc" in result else ""
        slope = result["calibration"].get("slope")
        yield " ".join(
            [
                f"{opening} an AUC of {interval(result['auc'])}{pooled}.",
                *([f"Its calibration slope there is {interval(slope)}."] if slope else []),
                *(_verdict(baseline, found) for baseline, found in result["baselines"].items()),
            ]
        )


def no_auc(evaluation: Evaluation) -> str:
    if not evaluation.has_sites:
        return "No test set has cases of more than one class."
    return (
        "Site and outcome coincide: no site has test cases of more than one class. Nothing shows whether the model "
        "knows the disease or only the scanner, so no claim is made. Add patients of each class at the same site."
    )


def _discrimination(metrics: Mapping[str, Any], basis: str, names: Sequence[str]) -> Iterator[str]:
    if len(names) == 2:
        task = f"'{names[1]}' from '{names[0]}'"
        verdict = f"tells {task}" if metrics["auc"]["low"] > 0.5 else f"does not clearly tell {task},"
        claim = f"The model {verdict} with an AUC"
    else:
        claim = f"Over {len(names)} classes the model has a mean AUC"
    yield f"{claim} of {interval(metrics['auc'])}, by {basis}. Brackets hold 95% intervals."
    if pooled := metrics.get("pooled_auc"):
        yield f"That AUC compares cases of the same site. With the sites pooled it is {interval(pooled)}."
    if len(names) > 2:
        each = [f"{interval(found['auc'])} for '{name}'" for name, found in metrics["by_class"].items()]
        yield f"Against the other classes, the AUC is {either(each, 'and')}."
        confused = [pair["classes"] for pair in metrics["class_pairs"] if not pair["auc"]["low"] > 0.5]
        pairs = listing([f"'{first}' from '{second}'" for first, second in confused], _PAIRS_NAMED)
        yield f"It does not clearly tell {pairs}." if confused else "It tells every pair of classes apart."


def _rates(metrics: Mapping[str, Any]) -> str:
    def percent(estimate: Mapping[str, float]) -> str:
        return interval(estimate, ".0%")

    if metrics["positive"]:
        rates = (
            f"With '{metrics['positive']}' as the positive class, sensitivity is {percent(metrics['sensitivity'])} "
            f"and specificity {percent(metrics['specificity'])}."
        )
    else:
        each = [f"{percent(found['rate'])} of '{name}'" for name, found in metrics["by_class"].items()]
        advice = " (--positive says which is the positive class)" * (len(each) == 2)
        rates = f"It recognises {either(each, 'and')}{advice}."
    return (
        f"{rates} Accuracy is {percent(metrics['accuracy'])}; "
        f"always naming the commonest class gives {metrics['majority_accuracy']:.0%}."
    )


def _verdict(name: str, baseline: Mapping[str, Any]) -> str:
    gain = baseline["model_gain"]
    verdict = "beats" if gain["low"] > 0 else "is worse than" if gain["high"] < 0 else "is not clearly better than"
    subject = "With the sites pooled, it" if name == "site" else "It"
    floor = " and counts as 0.50" * (baseline["value"] < 0.495)
    return (
        f"{subject} {verdict} {BASELINES[name]}, whose AUC is {baseline['value']:.2f}{floor}: "
        f"a difference of {interval(gain, '+.3f')}."
    )


def _cautions(evaluation: Evaluation) -> Iterator[str]:
    metrics, dataset = evaluation.metrics, evaluation.dataset
    if metrics["auc"]["low"] <= 0.5:
        yield "The AUC is not clearly above 0.5, so the model may be no better than chance."
    elif metrics["auc"]["value"] >= _TOO_GOOD:
        yield "The AUC is nearly perfect. Check that no column gives the outcome away."
    sizes = patients_by_stratum(dataset.outcome.strata, dataset.patients)
    if sizes.min() < _FEW_PATIENTS:
        rarest = dataset.outcome.names[sizes.argmin()]
        yield f"Only {sizes.min()} patients have the outcome '{rarest}', so every figure is uncertain."
    site = metrics["baselines"].get("site")
    if evaluation.has_result and site and site["low"] > 0.5 and site["value"] >= 0.6:
        yield (
            "The outcome differs between sites. The AUC leaves that out. The other figures and the probabilities "
            "hold for these sites with this mix of patients."
        )
    if "volume" not in metrics["baselines"]:
        yield "The table has no volume, so nothing shows that the model measures more than size."
    if fell_back := np.mean([tested.fell_back for tested in evaluation.validation.chosen]):
        yield f"In {fell_back:.0%} of the splits a selector chose nothing, and a simpler choice took its place."
    if not len(evaluation.pipeline.needed):
        yield "The saved model found no feature worth using, and gives every case the same probability."
    if not evaluation.external:
        yield "No external cohort was tested. Expect less from the model at another hospital."

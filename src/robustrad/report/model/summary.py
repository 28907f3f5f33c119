"""The plain words that open a model's report: how good it is, what it beats, and what to distrust."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.report.model.presenter import BASELINES, Presenter, interval, scheme
from robustrad.report.model.presenters import presenter_of
from robustrad.wording import Doubt, caution, detail, in_reading_order, kind_of

_TOO_GOOD, _SITE_MATTERS = 0.99, 0.1


def model_summary(evaluation: Evaluation, notes: Sequence[str]) -> list[str]:
    metrics, presenter = evaluation.metrics, presenter_of(evaluation)
    title = presenter.title
    basis = f"{scheme(evaluation)} of {metrics['cases']:,} cases from {metrics['patients']:,} patients"
    if not evaluation.has_result:
        sentences = [f"There is no {title} from {basis}. {presenter.why_no_result()}"]
    else:
        sentences = list(presenter.headline(f"The figures come from {basis}. Brackets hold 95% intervals."))
        lesser = ("site", "clinical") if "added_value" in metrics else ("site",)
        for name, baseline in metrics["baselines"].items():
            verdict = _verdict(name, baseline, presenter)
            sentences.append(detail(verdict) if name in lesser else verdict)
        sentences += added_value_sentences(evaluation, briefly=True)
    sentences += _external_sentences(presenter)
    if evaluation.has_result and (leaky := metrics.get("leaky_published_protocol")):
        sentences.append(
            detail(f"The leaky protocol beside it would report {leaky['auc']['value']:.2f}. That is not the result.")
        )
    if evaluation.has_result and (published := metrics.get("published_protocol")):
        sentences.append(
            detail(f"On its one small test set, the published protocol gives {interval(published['auc'])}.")
        )
    sentences += map(caution, _cautions(evaluation, presenter))
    sentences += [
        note if kind_of(note) == "finding" else caution(note, Doubt.LIMITED) for note in (*notes, *evaluation.notes)
    ]
    if not evaluation.external:
        untested = "No external cohort was tested. Expect less from the model at another hospital."
        sentences.append(caution(untested, Doubt.LIMITED))
    return in_reading_order(sentences)


def added_value_sentences(evaluation: Evaluation, briefly: bool = False) -> Iterator[str]:
    if found := evaluation.metrics.get("added_value"):
        gain = found["combined_minus_clinical"]
        verdict = "adds to" if gain["low"] > 0 else "takes from" if gain["high"] < 0 else "does not clearly add to"
        chance = evaluation.dataset.outcome.chance
        if briefly:
            clinical = found["clinical"]["value"]
            yield (
                f"Radiomics {verdict} the clinical columns: the {presenter_of(evaluation).title} goes from "
                f"{clinical:z.2f}{f', which counts as {chance:.2f},' * (clinical < chance - 0.005)} to "
                f"{found['combined']['value']:z.2f}, a gain of {interval(gain, '+.3f')}."
            )
            return
        below = min(found["clinical"]["value"], found["radiomic"]["value"]) < chance - 0.005
        yield (
            f"Radiomics {verdict} the clinical columns. On the same folds, the {presenter_of(evaluation).title} is "
            f"{interval(found['clinical'])} for the clinical model, {interval(found['radiomic'])} for the radiomic "
            f"and {interval(found['combined'])} for the combined one, which gains {interval(gain, '+.3f')} over the "
            f"clinical and {interval(found['combined_minus_radiomic'], '+.3f')} over the radiomic."
        ) + f" A model below {chance:.2f} counts as that." * below


def _external_sentences(presenter: Presenter) -> Iterator[str]:
    metric, title = presenter.evaluation.dataset.outcome.metric, presenter.title
    for name, result in presenter.metrics.get("external_cohorts", {}).items():
        opening = f"On {result['cases']:,} external cases ({name}) the finished model has"
        if np.isnan(result[metric]["value"]):
            yield f"{opening} no {title}."
            continue
        pooled = f" within sites; pooled, it is {interval(each)}" if (each := presenter.pooled(result)) else ""
        slope = result["calibration"].get("slope")
        yield " ".join(
            [
                f"{opening} {presenter.article} {title} of {interval(result[metric])}{pooled}.",
                *([f"Its calibration slope there is {interval(slope)}."] if slope else []),
                *(_verdict(baseline, found, presenter) for baseline, found in result["baselines"].items()),
            ]
        )


def _verdict(name: str, baseline: Mapping[str, Any], presenter: Presenter) -> str:
    gain = baseline["model_gain"]
    verdict = "beats" if gain["low"] > 0 else "is worse than" if gain["high"] < 0 else "is not clearly better than"
    subject = "With the sites pooled, the model" if name == "site" else "The model"
    chance = presenter.evaluation.dataset.outcome.chance
    floor = f" and counts as {chance:.2f}" * (baseline["value"] < chance - 0.005)
    return (
        f"{subject} {verdict} {BASELINES[name]}, whose {presenter.title} is {baseline['value']:z.2f}{floor}: "
        f"a difference of {interval(gain, '+.3f')}."
    )


def _cautions(evaluation: Evaluation, presenter: Presenter) -> Iterator[str]:
    metrics, outcome, title = evaluation.metrics, evaluation.dataset.outcome, presenter.title
    chance = outcome.chance
    if metrics[outcome.metric]["low"] <= chance:
        yield caution(
            f"The {title} is not clearly above {chance:g}, so the model may be no better than chance.", Doubt.VOID
        )
    elif metrics[outcome.metric]["value"] >= _TOO_GOOD:
        yield caution(f"The {title} is nearly perfect. Check that no column gives the outcome away.", Doubt.VOID)
    yield from presenter.cautions()
    site = metrics["baselines"].get("site")
    if evaluation.has_result and site and site["low"] > chance and site["value"] >= chance + _SITE_MATTERS:
        yield caution(
            f"The outcome differs between sites. The {title} leaves that out. The other figures and the predictions "
            "hold for these sites with this mix of patients.",
            Doubt.BIASED,
        )
    volume = metrics["baselines"].get("volume")
    if volume and volume["low"] > chance and volume["model_gain"]["low"] <= 0:
        yield caution("The volume alone predicts the outcome, and the model may measure only size.", Doubt.BIASED)
    if not volume:
        yield caution("The table has no volume, so nothing shows that the model measures more than size.", Doubt.BIASED)
    if fell_back := np.mean([tested.fell_back for tested in evaluation.validation.chosen]):
        yield f"In {fell_back:.0%} of the splits a selector chose nothing, and a simpler choice took its place."
    if not len(evaluation.pipeline.needed):
        yield caution(
            f"The saved model found no feature worth using, and gives every case the same {presenter.output}.",
            Doubt.VOID,
        )
    slope = metrics["calibration"].get("slope")
    if slope and metrics[outcome.metric]["low"] > chance and (slope["high"] < 1 or slope["low"] > 1):
        how = "extreme" if slope["high"] < 1 else "timid"
        yield caution(
            f"The calibration slope is {interval(slope)}, so each case's {presenter.output} is too {how}. "
            "Trust the order of the cases more than the numbers.",
            Doubt.LIMITED,
        )

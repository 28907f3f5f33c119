"""The report of a validated model."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.validation.fitting import ROBUST
from robustrad.report.blocks import Block, Caution, Figure, Section, Table
from robustrad.report.model import figures
from robustrad.report.model.added_value import added_value_sections
from robustrad.report.model.characteristics import characteristics_section
from robustrad.report.model.comparisons import comparison_sections
from robustrad.report.model.external import external_sections
from robustrad.report.model.methods import checklist_section, methods_section
from robustrad.report.model.presenter import Presenter, plain_name, scheme
from robustrad.report.model.presenters import presenter_of
from robustrad.report.model.published import published_protocol
from robustrad.settings.glossary import describe
from robustrad.tables.characteristics import SCANNER_COLUMNS
from robustrad.wording import listing

_SHOWN_FEATURES, _LISTED = 20, 40
_VERBS = {"raises": "↑ raises", "lowers": "↓ lowers", "either": "↕ can raise or lower", "none": "does not move"}


def model_sections(
    evaluation: Evaluation, comparisons: Mapping[str, pd.DataFrame], flow: Mapping[str, int], known: pd.DataFrame
) -> list[Section]:
    """``known`` has the characteristics of each case."""
    presenter = presenter_of(evaluation)
    results = [Section("Model performance", [Caution(presenter.why_no_result())])]
    if evaluation.has_result:
        results = [Section("Model performance", _performance(evaluation, presenter))]
        results += [Section("Results at each site", _sites(presenter))] if evaluation.metrics["sites"] else []
        results += comparison_sections(evaluation, comparisons)
    return [
        *results[:1],
        *added_value_sections(evaluation),
        *external_sections(evaluation),
        *results[1:],
        characteristics_section(known, presenter),
        Section("What the model uses", _features(evaluation, presenter, flow)),
        methods_section(evaluation),
        checklist_section(evaluation, any(name.startswith(tuple(SCANNER_COLUMNS.values())) for name in known)),
    ]


def _performance(evaluation: Evaluation, presenter: Presenter) -> list[Block]:
    metrics, title, chance = evaluation.metrics, presenter.title, evaluation.dataset.outcome.chance
    blocks: list[Block] = [
        (
            f"Every figure comes from {scheme(evaluation)}: "
            f"each case was predicted by a model that had seen nothing of its patient. {presenter.about()}"
        ).strip(),
        presenter.table(),
        *presenter.further_tables(metrics),
        *presenter.figures(),
    ]
    if metrics["baselines"]:
        pooled = f" The site is compared with the pooled {title}." * ("site" in metrics["baselines"])
        caption = (
            f"Plain {presenter.regression} models on the same folds. "
            f"One that falls below {chance:g} counts as {chance:g}.{pooled}"
        )
        blocks.append(presenter.baseline_table(metrics["baselines"], caption))
    return blocks + published_protocol(evaluation)


def _sites(presenter: Presenter) -> list[Block]:
    sites = presenter.metrics["sites"].items()
    sites = sorted(sites, key=lambda item: -(item[1].get("cases") or sum(item[1]["classes"].values())))
    rows = [{"Site": site} | presenter.site_row(result) for site, result in sites]
    return [Table(pd.DataFrame(rows), "Within a site, recognising the scanner cannot help.")]


def _features(evaluation: Evaluation, presenter: Presenter, flow: Mapping[str, int]) -> list[Block]:
    features, pipeline, dataset = evaluation.features, evaluation.pipeline, evaluation.dataset
    chosen = evaluation.validation.among(lambda recipe: recipe == evaluation.recipe).chosen
    widths = pd.DataFrame([dict(tested.widths) for tested in chosen])
    steps = {label: widths[label] for label in widths if label and (label != ROBUST or dataset.tests)}
    steps["Features the model needs"] = [np.unpackbits(tested.used).sum() for tested in chosen]
    columns = {
        "Cases": {step: f"{count:,}" for step, count in flow.items()},
        "Features": {step: _typical(np.array(counts)) for step, counts in steps.items()},
    }
    blocks: list[Block] = [
        f"The saved model ({evaluation.recipe}) was fitted on all {len(dataset):,} "
        "cases by the procedure that was validated. "
        f"It needs {len(pipeline.needed):,} of the {len(features):,} columns offered, "
        f"which model_features.csv lists. {presenter.rule()}",
        Figure(
            partial(figures.draw_flow, columns),
            "The flow of cases, and of features through that pipeline: the median and range over the splits.",
            (8.4, 0.5 + 0.52 * max(map(len, columns.values()))),
        ),
    ]
    blocks.append(f"Offered to the model: {_offered(dataset.measured.names.tolist())}.")
    if len(shown := features[features["in_model"]].head(_SHOWN_FEATURES)):
        caption = (
            f"The most important features. Importance is the mean change of the {presenter.output} when one is set to "
            "its average. A feature that few splits use is probably standing in for correlated ones, or chance."
        )
        blocks.append(_directions(shown, presenter))
        shown = shown.assign(feature=shown["feature"].map(plain_name))
        blocks.append(Figure(partial(figures.draw_features, shown), caption, (9.4, 0.8 + 0.22 * len(shown))))
    return blocks


def _directions(features: pd.DataFrame, presenter: Presenter) -> Table:
    rows = [
        (plain_name(row["feature"]), row["feature"], f"{_VERBS[row['direction']]} {presenter.moved_class(row)}".strip())
        for _, row in features.iterrows()
    ]
    caption = (
        f"What a higher value does to {presenter.moved()} in the saved model, the most important feature first. The "
        "others are held fixed, so one that is correlated with them may point the other way alone. It shows no cause."
    )
    return Table(pd.DataFrame(rows, columns=["Feature", "Column", "A higher value"]), caption)


def _offered(names: list[str]) -> str:
    """Radiomic features by their image, and every other column by its name."""
    described = filter(None, map(describe, names))
    images = Counter(f"{one.filter or 'the unfiltered image'}{f' ({one.part})' * bool(one.part)}" for one in described)
    others = [plain_name(name) for name in names if not describe(name)]
    return listing([*others, *(f"{count} features of {image}" for image, count in images.items())], _LISTED)


def _typical(counts: np.ndarray) -> str:
    spread = f" ({counts.min():,} to {counts.max():,})" if np.ptp(counts) else ""
    return f"{np.median(counts):,.0f}{spread}"

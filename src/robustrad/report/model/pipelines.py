"""The maximum and the mean over pipelines, as Lian et al. show them."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from robustrad.model.evaluation.comparisons import configurations
from robustrad.model.evaluation.pipelines import BEST_PAIR, MEAN
from robustrad.report.blocks import Axes, Block, Caution, Chart, Figure, Series, Table
from robustrad.report.model.comparison_titles import labelled_classes, titled
from robustrad.report.model.figures import SQUARE, draw_grid, roc_chart
from robustrad.report.model.presenter import Presenter
from robustrad.report.style import COLOURS, GREY

_METRICS = ["auc", "c_index", "r2", "accuracy", "sensitivity", "specificity", "mae", "rmse"]


def exploratory_blocks(
    presenter: Presenter, tables: Mapping[str, pd.DataFrame], titles: dict[str, str]
) -> Iterator[Block]:
    each, best, evaluation, title = tables["pipelines"], tables["best_pipelines"], presenter.evaluation, presenter.title
    outcome, paired = evaluation.dataset.outcome, best[best["summary"] == BEST_PAIR]
    yield Caution(
        "Exploratory: every maximum and every 'best' below was picked by the test folds, so it is optimistic. "
        "Report the result under 'Model performance'."
    )
    highest = each.groupby(["configuration", "selector", "classifier"], sort=False)[outcome.metric].max()
    pair = paired["selector"].iloc[0], paired["classifier"].iloc[0]
    if pairs_compete := len(highest) > len(paired):
        means = highest.groupby(["selector", "classifier"]).mean()
        yield (
            f"The best pair is {pair[0]} with {pair[1]}: its highest {title}, averaged over the configurations, is "
            f"{means[pair]:.3f}, against {means.mean():.3f} for the average pair. "
            "model_pipelines.csv has every pipeline."
        )
        for label, values in highest.groupby("configuration", sort=False):
            caption = f"{label}: the highest {title} over the numbers kept, by selector and classifier (exploratory)."
            yield metric_grid(values.droplevel(0).unstack(sort=False), highest, outcome.chance, caption, 4.4)
        mean = each.groupby(["configuration", "count"], sort=False)[outcome.metric].mean().reset_index()
        about = "The mean over all pairs of selector and classifier (exploratory)."
        yield count_chart(f"Mean {title} against the number kept", about, mean, presenter)
    captions = {MEAN: "The mean over all pairs, at its best number kept (exploratory)."} if pairs_compete else {}
    captions[BEST_PAIR] = f"The best pair ({pair[0]}, {pair[1]}), at its best number kept (exploratory)."
    for summary, caption in captions.items():
        shown = best[best["summary"] == summary].filter(["configuration", "count", *_METRICS])
        yield Table(titled(shown, titles | {"count": "Number kept"}), caption)
    if outcome.kind == "classes":
        arms = configurations(evaluation.validation)
        curves = {
            label: arms[label].among(selector=pair[0], classifier=pair[1], count=count).predictions()
            for label, count in paired[["configuration", "count"]].head(len(COLOURS)).to_numpy()
        }
        yield roc_chart("ROC curves of the best pair (exploratory)", curves, labelled_classes(evaluation))


def metric_grid(grid: pd.DataFrame, scale: pd.Series, chance: float, caption: str, width: float) -> Figure:
    """A heat map of a metric, whose colours span chance and the values of ``scale``."""
    limits = min(chance, scale.min()), max(chance + 0.1, scale.max())
    draw = partial(draw_grid, grid, grid.map("{:.2f}".format).to_numpy().tolist(), limits)
    return Figure(draw, caption, (width, 1.2 + 0.42 * len(grid)), grid.reset_index())


def count_chart(name: str, about: str, table: pd.DataFrame, presenter: Presenter) -> Chart:
    outcome = presenter.evaluation.dataset.outcome
    groups = table.groupby("configuration", sort=False)
    series = [Series.of(label, rows["count"], rows[outcome.metric]) for label, rows in groups]
    guides = partial(_mark_chance, outcome.chance, min(outcome.chance, table[outcome.metric].min()))
    return Chart(name, "Features or components kept", presenter.title, series, True, about, guides, SQUARE)


def _mark_chance(chance: float, lowest: float, axes: Axes) -> None:
    axes.axhline(chance, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_ylim(lowest - 0.2, 1.01)
    axes.locator_params(axis="x", integer=True)

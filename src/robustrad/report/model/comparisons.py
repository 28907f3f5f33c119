"""The tables and figures that compare a study's recipes. Which appear follows from what the settings vary."""

from collections.abc import Iterator, Mapping

import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of, configurations
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.report.blocks import Block, Section, Table
from robustrad.report.model.angles import angle_blocks
from robustrad.report.model.classes import metric_titles
from robustrad.report.model.comparison_titles import intervals, labelled_classes, titled, with_sd
from robustrad.report.model.figures import roc_chart
from robustrad.report.model.pipelines import count_chart, exploratory_blocks, metric_grid
from robustrad.report.model.presenter import Presenter
from robustrad.report.model.presenters import presenter_of
from robustrad.report.model.resamplers import resampling_sections

_MOST_FEATURES = 5  # Of each configuration.
_MOST_CURVES = 8


def comparison_sections(evaluation: Evaluation, tables: Mapping[str, pd.DataFrame]) -> Iterator[Section]:
    presenter, has_classes = presenter_of(evaluation), evaluation.dataset.outcome.kind == "classes"
    usual = {new: old for old, new in classes_of(evaluation).renamed_metrics.items()} if has_classes else {}
    usual |= {f"{new}_sd": f"{old}_sd" for new, old in usual.items()}
    tables = {name: table.replace({"metric": usual}).rename(columns=usual) for name, table in tables.items()}
    titles = metric_titles(labelled_classes(evaluation)) if has_classes else {"classifier": "Model"}
    if "configurations" in tables:
        yield Section(
            "Comparison of pipelines", [*_configurations(presenter, tables, titles), *_grids(presenter, tables)]
        )
    if "pipelines" in tables:
        yield Section(
            "Maximum and mean over pipelines (exploratory)", list(exploratory_blocks(presenter, tables, titles))
        )
    if "published" in tables:
        yield Section("The published protocol", [_published(tables["published"], titles)])
    if "augmentation" in tables:
        caption = "On the same folds. Copies from perturbed contours stay with their patient, and are never scored."
        yield Section("Augmentation by contours", [Table(titled(tables["augmentation"]), caption)])
    if len(tables.get("rotated", ())):
        caption = (
            "Each model was trained on unrotated lesions, and tested on its held-out patients at every angle. "
            f"The change is that of a case's {presenter.output}, on average, in standard deviations between cases."
        )
        yield Section("The model under rotation", [Table(titled(tables["rotated"]), caption)])
    if "resampling" in tables:
        yield from resampling_sections(evaluation, tables, titles)
    if len(tables.get("angles", ())):
        yield Section("The model under rotation", list(angle_blocks(evaluation, tables, titles)))


def _configurations(
    presenter: Presenter, tables: Mapping[str, pd.DataFrame], titles: dict[str, str]
) -> Iterator[Block]:
    table, evaluation, title = tables["configurations"], presenter.evaluation, presenter.title
    metric, has_classes = evaluation.dataset.outcome.metric, evaluation.dataset.outcome.kind == "classes"
    yield (
        f"{len(evaluation.validation.recipes):,} pipelines competed, "
        "and each split's inner folds chose one: that is the result above. "
        "Below, the same is done with a part of the pipeline held fixed. Each figure is free of leakage, but the best "
        "of many is optimistic, so treat these as exploratory."
    )
    if len(table) == 1:
        return
    leading = table[["configuration"]].assign(
        **{metric: intervals(table, metric)},
        gain=intervals(table, "gain", "+z.3f"),
        **table.filter(["leaky_auc", "published_inner_auc", "published_auc"]).round(2),
    )
    yield Table(
        titled(leading), f"The {title} on held-out patients, and its gain over the first row's on the same folds."
    )
    inner = with_sd(table, f"inner_{metric}")
    further = table.filter(["accuracy", "sensitivity", "specificity", "precision", "f1"]).round(2)
    others = table[["configuration", "classifier"]].assign(inner=inner, **further, **table.filter(["mae", "rmse"]))
    caption = f"The model most often chosen, the winner's optimistic inner {title} (± SD), and any held-out metrics."
    yield Table(titled(others, titles | {"inner": f"Inner {title}"}), caption)
    if "selected_features" in tables:
        yield from _selected(tables["selected_images"], tables["selected_features"])
    if has_classes:
        arms = list(configurations(evaluation.validation).items())[:_MOST_CURVES]
        curves = {label: arm.predictions() for label, arm in arms}
        yield roc_chart("ROC curves of the configurations", curves, labelled_classes(evaluation))


def _selected(images: pd.DataFrame, features: pd.DataFrame) -> Iterator[Table]:
    used = images.set_index("image")
    used = pd.concat([used, used.sum().to_frame("in all").T]).round(1).reset_index(names="Filter or band")
    yield Table(used, "Features that a split's model uses, on average, by filter or band.")
    commonest = features.groupby("configuration", sort=False).head(_MOST_FEATURES)
    yield Table(
        titled(commonest.assign(frequency=100 * commonest["frequency"]), {"frequency": "Splits (%)"}),
        "The features that each configuration selects most often. All are in model_selected_features.csv.",
    )


def _published(table: pd.DataFrame, titles: dict[str, str]) -> Table:
    tested = table[["auc", "accuracy", "sensitivity", "specificity", "precision", "f1"]].round(3)
    shown = table[["configuration", "classifier"]].assign(inner=with_sd(table, "inner_auc", ".3f"), **tested)
    return Table(
        titled(shown, titles | {"inner": "Training CV AUC", "auc": "Test AUC"}),
        "Each configuration as published: the classifier chosen, its optimistic cross-validated AUC (± SD) on the "
        "training patients, and its metrics on the small test set.",
    )


def _grids(presenter: Presenter, tables: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    outcome, title = presenter.evaluation.dataset.outcome, presenter.title
    if "feature_counts" in tables:
        about = "With the ranker and classifier chosen in the inner folds."
        yield count_chart(f"{title} against the number kept", about, tables["feature_counts"], presenter)
    crossed = tables["selectors_and_classifiers"]
    if crossed["selector"].nunique() > 1 and crossed["classifier"].nunique() > 1:
        grids = [(f"{label}: ", rows, "selector") for label, rows in crossed.groupby("configuration", sort=False)]
        across = "classifier"
    else:
        across = "classifier" if crossed["classifier"].nunique() > 1 else "selector"
        grids = [("", crossed, "configuration")] if crossed[across].nunique() > 1 else []
    for label, rows, down in grids:
        grid = rows.pivot_table(outcome.metric, down, across, sort=False, dropna=False)
        caption = f"{label}{title} by {down} and {across} (exploratory)."
        yield metric_grid(grid, crossed[outcome.metric], outcome.chance, caption, 4.4 if label else 6.4)

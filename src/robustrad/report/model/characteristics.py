"""The table of patients and scans, by outcome and by site."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from robustrad.model.dataset import Dataset, size_columns
from robustrad.report.blocks import Block, Section, Table
from robustrad.report.model.presenter import Presenter
from robustrad.report.steps.sites import groups_by_size
from robustrad.settings.catalogue import split_name
from robustrad.tables.delta import CHANGE_OF_PREFIX

_MOST_GROUPS, _MOST_CATEGORIES, _FEW_VALUES = 7, 8, 5
_HOW = "Cases (share of the column), or the median (interquartile range)."


def characteristics_section(known: pd.DataFrame, presenter: Presenter) -> Section:
    """``known`` has a row for each case of the model, and a column for each characteristic."""
    dataset, outcomes = presenter.evaluation.dataset, presenter.outcome_groups()
    common = {str(name): cells for name, cells in known.items()} | dict(_sizes(dataset))
    sites = {"Site": pd.Series(dataset.sites).replace("", np.nan)} if len(set(dataset.sites)) > 1 else {}
    amounts = {name: pd.Series(cells) for name, cells in presenter.outcome_amounts().items()}
    blocks: list[Block] = [
        Table(
            _table(amounts | common | sites, outcomes, dataset.patients),
            f"The modelled cases by outcome. {_HOW} Shown are the model's clinical columns, the scanners' DICOM "
            "headers, and columns with names such as age, sex or stage.",
        )
    ]
    if sites:
        outcome = pd.Series(np.select(list(outcomes.values()), list(outcomes), "")).astype(
            pd.CategoricalDtype(list(outcomes))
        )
        by_site = _with_rest(groups_by_size(dataset.sites), _MOST_GROUPS)
        columns = amounts | {"Outcome": outcome} | common
        blocks.append(Table(_table(columns, by_site, dataset.patients), f"The modelled cases by site. {_HOW}"))
    return Section("Patients and scans", blocks)


def _sizes(dataset: Dataset) -> Iterator[tuple[str, pd.Series]]:
    """Another tool's volume keeps its name, since its unit is unknown."""
    measured = dataset.measured
    for column in np.flatnonzero(size_columns(measured.names)):
        name, sizes = str(measured.names[column]), pd.Series(measured.values[:, column])
        if CHANGE_OF_PREFIX.keys() & name.split("__"):  # A change between time points is no size.
            continue
        if (ours := split_name(name)) and ours.family == "shape":
            yield f"Lesion volume{f', {ours.prefix}' * bool(ours.prefix)} (ml)", sizes / 1000
        else:
            yield name, sizes


def _table(columns: Mapping[str, pd.Series], groups: Mapping[str, np.ndarray], patients: np.ndarray) -> pd.DataFrame:
    members = [np.ones(len(patients), bool), *groups.values()]
    rows = [["Cases", *(f"{inside.sum():,}" for inside in members)]]
    if len(np.unique(patients)) < len(patients):
        rows.append(["Patients", *(f"{len(np.unique(patients[inside])):,}" for inside in members)])
    for name, cells in columns.items():
        if cells.dtype.kind in "fiu" and (cells.nunique() > _FEW_VALUES or cells.nunique() > cells.count() / 2):
            rows.append([name, *(_quartiles(cells[inside].dropna()) for inside in members)])
            categories = {}
        else:
            categories = _categories(cells)
        categories |= {"not given": cells.isna().to_numpy()} if cells.hasnans else {}
        for category, has in categories.items():
            rows.append(
                [f"{name}: {category}", *(f"{has[inside].sum():,} ({has[inside].mean():.0%})" for inside in members)]
            )
    return pd.DataFrame(rows, columns=["Characteristic", "All", *groups])


def _categories(cells: pd.Series) -> dict[str, np.ndarray]:
    """In their own order; or, if there are many, the commonest."""
    counts = cells.value_counts().sort_index()
    if len(counts) > _MOST_CATEGORIES and cells.dtype != "category":
        counts = counts.sort_values(ascending=False, kind="stable")
    found = {f"{one:g}" if isinstance(one, float) else str(one): (cells == one).to_numpy() for one in counts.index}
    return found if cells.dtype == "category" else _with_rest(found, _MOST_CATEGORIES)


def _with_rest(groups: dict[str, np.ndarray], most: int) -> dict[str, np.ndarray]:
    if len(groups) <= most:
        return groups
    kept, rest = list(groups.items())[: most - 1], list(groups.values())[most - 1 :]
    return dict(kept) | {f"{len(rest)} others": np.any(rest, axis=0)}


def _quartiles(numbers: pd.Series) -> str:
    if numbers.empty:
        return "–"
    median, low, high = (
        f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in numbers.quantile([0.5, 0.25, 0.75])
    )
    return f"{median} ({low} to {high})"

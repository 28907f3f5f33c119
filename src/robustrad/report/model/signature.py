"""The report of a signature: its coefficients, formula and nomogram, how stable it is, and what it loses."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from robustrad.model.selectors.mrmr import ALIKE
from robustrad.model.signature.findings import Findings
from robustrad.model.signature.formula import USUAL_SHARE, Category, Signature
from robustrad.model.signature.text import HARMONISED, LONGEST_FORMULA, equations, spreadsheet_cells
from robustrad.report.blocks import Block, Canvas, Code, Figure, Section, Table
from robustrad.report.model.figures import legend, shortened
from robustrad.report.model.nomogram import draw_nomogram, nomogram_axes
from robustrad.report.model.presenter import interval, plain_name
from robustrad.report.model.presenters import presenter_of
from robustrad.report.style import BLUE
from robustrad.tables.measurements import CLINICAL
from robustrad.wording import caution, detail, listing, number_of

_MOST_DRAWN, _OTHERS_DRAWN, _SELDOM = 25, 5, 0.5
_TITLES = {
    "plain": "Feature",
    "feature": "Column",
    "class": "Class",
    "coefficient": "Coefficient",
    "if_missing": "If missing",
    "sd": "SD",
    "reference": "Against",
    "odds_ratio": "Odds ratio",
    "hazard_ratio": "Hazard ratio",
    "change_per_sd": "Change per SD",
}
_NO_INTERVALS = (
    "The effects have no intervals or p-values, on purpose. The features were picked for looking good in these "
    "patients, so the usual intervals would call even pure noise significant, and the penalty pulls each effect "
    "towards none. Only a refit of these same features in other patients gives intervals that hold. What does hold "
    "here is the validation, which repeats the selection in every fold."
)


def signature_summary(found: Findings) -> Iterator[str]:
    names = found.metrics["features"]
    yield (
        f"The signature uses {len(names)} of at most {found.metrics['max_features']} features"
        f"{': ' * bool(names)}{listing(map(plain_name, names), 8)}. Its formula is in signature.txt and signature.csv."
    )
    if found.evaluation.has_result:
        yield detail(_against_full_model(found))
    saved = found.stability[found.stability["in_signature"]]
    if len(found.evaluation.validation.splits) > 1 and (seldom := (saved["group_frequency"] < _SELDOM).sum()):
        yield caution(
            f"Fewer than half of the splits chose {seldom} of the signature's features, or any like them. "
            "Other patients would probably give other features."
        )


def _against_full_model(found: Findings) -> str:
    metric, full = found.evaluation.dataset.outcome.metric, found.metrics["full_model"]
    difference = found.metrics["minus_full_model"]
    verdict = "is worse than" if difference["high"] < 0 else "is not clearly different from"
    return (
        f"On the same folds, the signature {'beats' if difference['low'] > 0 else verdict} the full default model "
        f"({full['features']:,} features), whose {presenter_of(found.evaluation).title} is {interval(full[metric])}: "
        f"a difference of {interval(difference, '+.3f')}."
    )


def signature_section(found: Findings) -> Section:
    signature, settings = found.signature, found.evaluation.settings
    counted = ", clinical columns included" * bool(settings.clinical)
    blocks: list[Block] = [
        f"Each training fold chose at most {settings.max_features} features{counted}, and no two radiomic ones with a "
        f"Spearman correlation above {ALIKE:g}. They were z-scored, as ranks have no formula. The formula below is the "
        "saved model, from all the cases, in the table's own units and with any calibration included.",
        *([_against_full_model(found)] if found.evaluation.has_result else []),
        _coefficient_table(found),
        _NO_INTERVALS,
    ]
    for words, code in _formula(found):
        blocks += [words, Code(code)]
    if len(found.sites):
        blocks.append(Table(found.sites, "ComBat's terms. signature_sites.csv has every digit."))
    return Section("Signature", [*blocks, *_nomograms(signature, bool(len(found.sites))), *_stability(found)])


def formula_file(found: Findings) -> str:
    return "\n\n".join(f"{words}\n\n{code}" for words, code in _formula(found)) + "\n"


def _formula(found: Findings) -> list[tuple[str, str]]:
    """The formula for people and for spreadsheets, each after the words that say how to use it."""
    signature, cells = found.signature, spreadsheet_cells(found.signature, set(found.sites.get("feature", ())))
    reading = [signature.scale.meaning, "For a missing value, take 'if_missing' from signature.csv."]
    if any(isinstance(term, Category) for term in signature.terms):
        reading.append("[column=category] is 1 for that category and 0 for the others.")
    pasting = [
        f"For a spreadsheet: insert {number_of(len(cells), 'empty column')} to the left of a table with a row "
        "for each case and its headings in row 1, paste these two lines into A1, and fill row 2 down. Leave missing "
        "cells empty."
    ]
    if prefix := next(iter(found.layout.parts), ""):
        pasting.append(
            f"Put a case's rows side by side first, under headings such as '{prefix}__' and the feature's name."
        )
    if len(found.sites):
        reading.append(
            "The features must be harmonised first: replace each by offset + scale * value"
            f"{' + the sum of slope * covariate' * (found.sites.shape[1] > 4)}, from its site's row of "
            "signature_sites.csv. At a site without a row, the value stays as it is."
        )
        pasting.append(f"Add the harmonised values first, under the headings '{HARMONISED}' and the feature's name.")
    if max(map(len, cells.values())) > LONGEST_FORMULA:
        pasting.append(f"Excel takes only {LONGEST_FORMULA:,} characters in a cell, so split the sum between cells.")
    lines = "\n".join("\t".join(row) for row in (cells, cells.values()))
    return [(" ".join(reading), equations(signature)), (" ".join(pasting), lines)]


def _coefficient_table(found: Findings) -> Table:
    table, caption = found.coefficients, "The coefficients. signature.csv has every digit."
    if ratio := found.signature.scale.ratio:
        table = table.assign(**{ratio: table[f"{ratio}_per_sd"].where(table["sd"].notna(), table[ratio])})
        caption += " A ratio is for one standard deviation (SD) more, or for a category against its reference."
    table = table.assign(plain=table["feature"].map(plain_name))
    return Table(table[[name for name in _TITLES if name in table]].rename(columns=_TITLES), caption)


def _nomograms(signature: Signature, harmonised: bool) -> Iterator[Block]:
    if len(signature.terms) > _MOST_DRAWN:
        yield f"There is no nomogram, as one of more than {_MOST_DRAWN} features cannot be read."
        return
    for score, name in enumerate(signature.scale.classes or [""]):
        if axes := nomogram_axes(signature, score):
            caption = (
                f"Nomogram{f' for {name}' * bool(name)}. Read the points above each {'harmonised ' * harmonised}value, "
                f"add them up, and read the result below the total. Each axis covers the middle {USUAL_SHARE:.0%} of "
                "the training cases; beyond it, use the formula."
            ) + " Divide each class's result by the sum over the classes." * bool(name)
            yield Figure(partial(draw_nomogram, axes), caption, (9.6, 0.3 + 0.46 * len(axes)))


def _stability(found: Findings) -> Iterator[Block]:
    table = found.stability[~found.stability["feature"].astype(str).str.startswith(CLINICAL)]
    others = table[~table["in_signature"] & table["stands_in_for"].isna()]
    others = others.sort_values("selection_frequency", ascending=False, kind="stable").head(_OTHERS_DRAWN)
    if len(shown := pd.concat([table[table["in_signature"]].head(_MOST_DRAWN), others])):
        caption = (
            f"How often the {number_of(len(found.evaluation.validation.splits), 'split')} chose the signature's "
            "features, and its commonest rivals (in brackets). A feature is like another if their Spearman "
            f"correlation exceeds {ALIKE:g}. signature_stability.csv lists every feature that was ever chosen."
        )
        yield Figure(partial(_draw_stability, shown), caption, (9.6, 1 + 0.24 * len(shown)))


def _draw_stability(table: pd.DataFrame, canvas: Canvas) -> None:
    axes, places = canvas.subplots(), np.arange(len(table))
    group = axes.barh(places, 100 * table["group_frequency"], color="#B5D5EA")
    itself = axes.barh(places, 100 * table["selection_frequency"], color=BLUE)
    names = [shortened(name, 56) for name in table["feature"]]
    labels = [name if saved else f"({name})" for name, saved in zip(names, table["in_signature"], strict=True)]
    axes.set_yticks(places, labels, fontsize=8)
    axes.set(xlim=(0, 100), xlabel="Splits that chose it (%)")
    axes.invert_yaxis()
    legend(axes, {"the feature": itself, "or one like it": group}, loc="upper left", bbox_to_anchor=(1, 1))

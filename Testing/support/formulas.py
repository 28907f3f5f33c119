"""Reads a signature's files as a stranger would, with none of the product's code."""

import math
import re

import numpy as np
import pandas as pd


def _input(table, name, if_missing):
    if name in table:
        return table[name].astype(float).fillna(if_missing)
    column, level = name.split("=")
    return (table[column] == level).astype(float).mask(table[column].isna(), if_missing)


def score_from_csv(rows, table):
    intercept, terms = rows["feature"] == "(intercept)", rows[rows["feature"] != "(intercept)"]
    summands = (row.coefficient * _input(table, row.feature, row.if_missing) for row in terms.itertuples())
    return sum(summands, pd.Series(rows.loc[intercept, "coefficient"].item(), table.index)).to_numpy()


def from_equations(text, table, rows):
    """Every quantity that the printed equations define."""
    if_missing, found = dict(zip(rows["feature"], rows["if_missing"], strict=True)), {}
    functions = {"EXP": np.exp, "cell": lambda name: _input(table, name, if_missing[name]).to_numpy()}
    for line in text.split("\n\n")[1].replace("\n    ", " ").splitlines():
        name, expression = line.split(" = ", 1)
        python = re.sub(r"\[(.+?)\]", lambda name: f"cell({name[1]!r})", expression).replace("^", "**")
        found[name] = eval(python, functions | found)
    return pd.DataFrame(found, table.index)


def from_spreadsheet(text, table):
    """Pastes the last two lines to the left of the table, and fills them down."""
    headings, formulas = (line.split("\t") for line in text.splitlines()[-2:])
    first = chr(ord("A") + len(headings))
    functions = {
        "EXP": math.exp,
        "IF": lambda test, yes, no: yes if test else no,
        "INDEX": lambda cells, place: cells[place - 1],
        "MATCH": lambda name, cells, _: cells.index(name) + 1,
        "SWITCH": lambda key, *pairs: dict(zip(pairs[::2], pairs[1::2], strict=True))[key],
        "LOWER": str.lower,
        "TRIM": lambda cell: str(cell).strip(),
        "headings": list(table),
    }
    results = []
    for row in table.astype(object).where(table.notna(), "").to_numpy().tolist():
        cells = {}
        for place, formula in enumerate(formulas):
            python = formula[1:].replace(f"${first}2:$XFD2", "row").replace(f"${first}$1:$XFD$1", "headings")
            python = python.replace('=""', '==""').replace("^", "**")
            cells[f"{chr(ord('A') + place)}2"] = eval(python, functions | cells | {"row": row})
        results.append(list(cells.values()))
    return pd.DataFrame(results, table.index, headings)

"""A signature as text: for people, and for spreadsheets."""

import re
from collections.abc import Collection
from dataclasses import replace

from robustrad.model.signature.formula import Category, Number, Signature

LONGEST_FORMULA = 8192
"""The characters that a cell of Excel takes."""
HARMONISED = "harmonised "
_LAST_COLUMN = "XFD"


def equations(signature: Signature) -> str:
    """The scores, a term on each line, and what follows from them."""
    scale, lines = signature.scale, []
    for score, name in enumerate(scale.scores):
        lines.append(f"{name} = {signature.intercepts[score]:.15g}")
        for term in signature.terms:
            if isinstance(term, Number):
                factors = {term.column: term.coefficients[score]}
            else:
                labels = [f"{term.column}={level}" for level in term.levels[1:]]
                factors = dict(zip(labels, term.coefficients[1:, score], strict=True))
            lines += [f"    {'+-'[int(value < 0)]} {abs(value):.15g} * [{label}]" for label, value in factors.items()]
    return "\n".join(lines + [f"{name} = {text.format(*scale.scores)}" for name, text in scale.outputs.items()])


def spreadsheet_cells(signature: Signature, harmonised: Collection[str] = ()) -> dict[str, str]:
    """Headings, and formulas for row 2, of as many new columns to the left of a table.

    Values are found by their headings, so the order of the table's columns does not matter, and one that is absent
    gives an error and never a number. The ``harmonised`` features get other headings, lest their raw values be taken.
    """
    scale = signature.scale
    first = _letters(len(scale.scores) + len(scale.outputs))
    terms = [replace(term, column=HARMONISED * (term.name in harmonised) + term.column) for term in signature.terms]
    cells = {
        name: f"={signature.intercepts[score]:.15g}" + "".join(_summand(term, score, first) for term in terms)
        for score, name in enumerate(scale.scores)
    }
    scores = [f"{_letters(score)}2" for score in range(len(scale.scores))]
    cells |= {name: "=" + text.format(*scores) for name, text in scale.outputs.items()}
    return {" ".join(name.split()): formula for name, formula in cells.items()}


def _summand(term: Number | Category, score: int, first: str) -> str:
    heading = _quoted(re.sub(r"[~*?]", r"~\g<0>", term.column))  # MATCH takes these for wildcards.
    cell = f"INDEX(${first}2:${_LAST_COLUMN}2,MATCH({heading},${first}$1:${_LAST_COLUMN}$1,0))"
    if isinstance(term, Number):
        return f'{term.coefficients[score]:+.15g}*IF({cell}="",{term.mean:.15g},{cell})'
    # An unknown category is an error too: it is more likely another spelling than a new kind of patient.
    effects = term.coefficients[:, score]
    choices = {"": term.shares @ effects} | dict(zip(term.levels, effects, strict=True))
    pairs = ",".join(f"LOWER({_quoted(level)}),{effect:.15g}" for level, effect in choices.items())
    return f"+SWITCH(LOWER(TRIM({cell})),{pairs})"


def _quoted(text: str) -> str:
    """Text in a formula, which no quotation mark, tab or line break in it can end."""
    return '"' + re.sub(r"[\t\r\n]", lambda found: f'"&CHAR({ord(found[0])})&"', text.replace('"', '""')) + '"'


def _letters(column: int) -> str:
    """A spreadsheet's name of the column at this position, counted from 0."""
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)

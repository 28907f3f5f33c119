"""The report as one self-contained page. All text is escaped here."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from robustrad.report.blocks import Section
from robustrad.report.style import picture
from robustrad.wording import kind_of

MAX_ROWS = 60


def render(title: str, summary: Sequence[str], sections: Sequence[Section], record: Mapping[str, Any]) -> str:
    """The page. ``record`` holds the versions and settings, which close it."""
    import yaml
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("robustrad.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "align": lambda dtype_kind: "number" if dtype_kind in "iuf" else "text",
        "picture": picture,
        "kind_of": kind_of,
        "cell": _cell,
    }
    settings = {name: value for name, value in record["settings"].items() if name != "features"}
    return environment.get_template("page.html").render(
        title=title,
        summary=summary,
        sections=sections,
        max_rows=MAX_ROWS,
        version=record["versions"]["robustrad"],
        record=yaml.safe_dump(
            json.loads(json.dumps({**record, "settings": settings})),
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
        ),
    )


def _cell(value: Any) -> str:
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_float(value):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)

"""The report as one self-contained page. All text is escaped here."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from robustrad.report.blocks import Section, cell_text
from robustrad.report.style import picture
from robustrad.wording import CAUTION, in_reading_order, kind_of

MAX_ROWS = 60


def render(title: str, summary: Sequence[str], sections: Sequence[Section], record: Mapping[str, Any]) -> str:
    """The page. ``record`` holds the versions and settings, which close it."""
    ordered = in_reading_order(summary)
    return _page().render(
        title=title,
        findings=[sentence for sentence in ordered if kind_of(sentence) not in ("caution", "detail")],
        cautions=[sentence.removeprefix(CAUTION) for sentence in ordered if kind_of(sentence) == "caution"],
        details=[sentence for sentence in ordered if kind_of(sentence) == "detail"],
        sections=sections,
        max_rows=MAX_ROWS,
        version=record["versions"]["robustrad"],
        record=record_text(record),
    )


def retitled(page: str, title: str) -> str:
    """A page that ``render`` made, under another title."""
    from markupsafe import escape

    return re.sub(r"(?s)<(title|h1)>.*?</\1>", lambda tag: f"<{tag[1]}>{escape(title)}</{tag[1]}>", page, count=2)


@cache
def _page() -> Any:
    """Compiled once, since that takes longer than measuring a lesion."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("robustrad.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "align": lambda dtype_kind: "number" if dtype_kind in "iuf" else "text",
        "picture": picture,
        "cell": cell_text,
    }
    return environment.get_template("page.html")


def record_text(record: Mapping[str, Any]) -> str:
    """The versions and settings as YAML, without the long list of features."""
    import yaml

    settings = {name: value for name, value in record["settings"].items() if name != "features"}
    plain = json.loads(json.dumps({**record, "settings": settings}))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None)

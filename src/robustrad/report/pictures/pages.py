"""Fills the templates of the private pages. All text is escaped, apart from the pictures that we drew."""

from functools import cache
from typing import Any

import robustrad
from robustrad.wording import printable


def private_page(template: str, **content: Any) -> bytes:
    return printable(_environment().get_template(template).render(version=robustrad.__version__, **content)).encode()


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("robustrad.report.pictures", "")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)

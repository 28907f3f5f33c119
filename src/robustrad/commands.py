"""The commands, described from the signatures and docstrings of the public functions.

Their source is read and not imported: the libraries behind them take a second to load, and Slicer's Python lacks them.
"""

import ast
import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrad.settings.schema import Option, describe, leaves, marks, typed

SHARED = {
    "cohort": "A table with an image and a mask in each row, or a folder whose files pair by name.",
    "table": "A feature table.",
    "output": "The folder for the results.",
    "params": "A PyRadiomics parameter file. Default: PyRadiomics's defaults.",
    "label": "The mask's value or the segment's name, or a union such as 1+2+4. Default: the only one.",
    "labels": "Regions that each get a row, such as 1,2+4; or 'all' that a mask has.",
    "clinical_table": "A table of further columns, joined by patient.",
    "preset": "The default study, or a paper's.",
    "clinical": "Columns such as age that join the features.",
    "jobs": "How many cases are worked on at once. Default: one for each core.",
    "scheduler": "Run on the workers of the Dask scheduler at this address.",
    "seed": "The same seed gives the same numbers.",
}
"""The help of the parameters that mean the same in many commands, unless a docstring gives one a line to itself."""

_PACKAGE = Path(__file__).parent
COMMANDS = {
    line.names[0].name: _PACKAGE.joinpath(*str(line.module).split(".")).with_suffix(".py")
    for line in ast.parse((_PACKAGE / "__init__.pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom) and line.names[0].name.islower()
}
"""The source file of each."""


@dataclass(frozen=True)
class Command:
    help: str
    parameters: dict[str, Option]
    """The function's named parameters."""
    required: set[str]
    """Those that the command line cannot do without."""
    settings: list[Option]
    """What its ``**settings`` takes."""


def describe_command(name: str) -> Command:
    function = _declaration(name)
    summary, _, rest = str(inspect.getdoc(function)).partition("\n\nArgs:\n")
    documented = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", rest.partition("\n\n")[0], re.MULTILINE)
    texts = SHARED | {key: " ".join(text.replace("``", "'").split()) for key, text in documented}
    parameters, required, settings = {}, set(), []
    for key, given in inspect.signature(function).parameters.items():
        if given.kind == given.VAR_KEYWORD:
            settings = [option for kind in marks(given.annotation) for option in leaves(describe(kind))]
            continue
        default = None if given.default is given.empty else given.default
        parameters[key] = typed(Option(key, key, texts[key], default), given.annotation)
        if given.default is given.empty or "required" in marks(given.annotation):
            required.add(key)
    named = dict(parameters)  # Of two options with one name, the first is meant.
    return Command(
        summary, parameters, required, [each for each in settings if named.setdefault(each.key, each) is each]
    )


def summary_of(name: str) -> str:
    """The first line of a command's docstring."""
    return str(ast.get_docstring(_source(name)[1])).partition("\n")[0]


def _source(name: str) -> tuple[ast.Module, ast.FunctionDef]:
    module = ast.parse(COMMANDS[name].read_bytes())
    *_, function = (node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == name)
    return module, function


def _declaration(name: str) -> Any:
    """The function, defined with only the imports that its parameters need. It can be inspected, but not called."""
    module, function = _source(name)
    function.returns = None
    used = {node.id for node in ast.walk(function.args) if isinstance(node, ast.Name)}
    imports = [line for line in module.body if isinstance(line, ast.ImportFrom) and used & {a.name for a in line.names}]
    names: dict[str, Any] = {}
    exec(compile(ast.Module([*imports, function], []), COMMANDS[name], "exec"), names)
    return names[name]

"""Writes options.md from the declarations of the commands and their settings. Run it with ``make docs``."""

from collections.abc import Iterable
from pathlib import Path

from robustrad.cli.options import flag_of, is_argument
from robustrad.commands import COMMANDS, SHARED, describe_command
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.model import ColumnSettings
from robustrad.settings.schema import Option, describe
from robustrad.settings.study import StudySettings

PAGE = Path(__file__).with_name("options.md")
HEAD = """# Options

<!-- Written by `make docs` from the declarations in the source. Edit those, not this page. -->

`--area-change` on the command line is `area_change` in Python and in the study file. [Commands](commands.md) says how
lists and switches are written.
"""


def table(title: str, options: Iterable[Option], about: str = "", flags: bool = True) -> str:
    rows = [
        f"| `{flag_of(option) if flags else option.key}` | {option.shown_default} | {option.help} |"
        for option in options
    ]
    lines = [f"## {title}", "", *([about, ""] if about else []), "| Option | Default | Meaning |", "|---|---|---|"]
    return "\n".join([*lines, *rows, ""]) if rows else ""


def page() -> str:
    commands = {name: describe_command(name) for name in COMMANDS}
    named = {
        name: [option for option in command.parameters.values() if not is_argument(option, command)]
        for name, command in commands.items()
    }
    shared = {
        option.key: option for row in named.values() for option in row if SHARED.get(option.key) == option.description
    }
    columns, study = describe(ColumnSettings), describe(StudySettings)
    parts = [HEAD, table("Shared options", shared.values()), table("Columns", columns)]
    parts += [
        table(f"`{name}`", [option for option in row if SHARED.get(option.key) != option.description])
        for name, row in named.items()
    ]
    parts.append(table("A study", [option for option in study if not option.section and option.key != "seed"]))
    for step in (option for option in study if option.section):
        settings = [option for option in describe(type(step.default)) if option not in columns]
        users = ", ".join(f"`{name}`" for name, command in commands.items() if settings[0] in command.settings)
        about = (
            f"Options of {users}. For `init` and `run` they start with `--{step.key}-`, and default to the preset's."
        )
        parts.append(table(step.title, settings, about))
    about = "The keys under `setting` in a [parameter file](features.md)."
    return "\n".join(filter(None, [*parts, table("Extraction", describe(ImageSettings), about, flags=False)]))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

from dataclasses import dataclass
from typing import Literal

import pytest
import typer
from typer.testing import CliRunner

from robustrad.cli.options import with_settings
from robustrad.settings.fields import Settings, setting
from robustrad.settings.parsing import parse


@dataclass(frozen=True)
class Inner(Settings):
    depth: int = setting(3, "Depth", "How deep.")


@dataclass(frozen=True)
class Example(Settings):
    angles: tuple[float, ...] = setting((5.0, 10.0), "Angles", "The angles.")
    size: Literal[3, 5] = setting(3, "Size", "The size.")
    limit: float | None = setting(0.5, "Limit", "The limit.")
    mean_only: bool = setting(True, "Mean only", "Only means.")
    inner: Inner = setting(Inner(), "Inner", "A section.")


def invoke(*arguments):
    received = []
    app = typer.Typer(rich_markup_mode=None)

    @app.command()
    @with_settings(Example)
    def command(**settings):
        received.append(settings)

    return CliRunner().invoke(app, arguments).output, received


def test_only_the_options_given_reach_the_command():
    assert invoke()[1] == [{}]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--angles", "10, 30"], Example(angles=(10, 30))),
        (["--angles", ""], Example(angles=())),
        (["--size", "5"], Example(size=5)),
        (["--limit", "none"], Example(limit=None)),
        (["--no-mean-only"], Example(mean_only=False)),
        (["--inner-depth", "7"], Example(inner=Inner(7))),
    ],
)
def test_each_kind_of_setting_can_be_given(arguments, expected):
    assert parse(Example, invoke(*arguments)[1][0]) == expected


def test_help_gives_the_choices_and_defaults_of_the_settings():
    words = " ".join(invoke("--help")[0].split())
    assert "The size. Choices: 3, 5. Default: 3." in words
    assert "The angles. Default: 5.0,10.0." in words

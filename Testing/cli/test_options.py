import inspect
import re
import subprocess
import sys

import pytest

import robustrad
from robustrad.commands import COMMANDS, describe_command
from robustrad.study.results import Results
from support.studies import command


@pytest.fixture
def keywords(monkeypatch):
    """What the function behind a command line is called with."""

    def keywords(name, *arguments):
        received = {}
        monkeypatch.setitem(vars(robustrad), name, lambda **given: received.update(given) or Results())
        assert command(name, *arguments, "-o", "out") == 0
        assert received.pop("output") == "out"
        return received

    return keywords


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["rotate", "c.csv"], {}),
        (["rotate", "c.csv", "--angles", "10, 30", "--jobs", "2"], {"angles": ["10", "30"], "jobs": 2}),
        (["rotate", "c.csv", "--angles", ""], {"angles": []}),
        (["rotate", "c.csv", "--largest-iqr", "none"], {"largest_iqr": None}),
        (["rotate", "c.csv", "--aggregation", "none"], {"aggregation": "none"}),
        (["patches", "c.csv", "--no-conventional", "--label-images"], {"conventional": False, "label_images": True}),
        (["init", "c.csv", "--model-folds", "7", "--outcome", "grade"], {"model": {"folds": "7"}, "outcome": "grade"}),
    ],
)
def test_only_the_options_typed_reach_the_function(keywords, arguments, expected):
    assert keywords(*arguments) == {"cohort": "c.csv"} | expected


def test_pairs_are_repeated_and_a_label_may_be_called_none(keywords):
    given = keywords(
        "predict", "m", "ct.nii", "mask.nii", "--known", "site=A, B", "--known", "age = 6", "--label", "none"
    )
    assert given == {
        "model": "m",
        "source": "ct.nii",
        "mask": "mask.nii",
        "known": {"site": "A, B", "age": "6"},
        "label": "none",
    }


def test_help_gives_the_choices_and_defaults_of_settings_and_parameters(capsys):
    assert command("harmonize", "--help") == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "(empirical Bayes). Choices: parametric, nonparametric, none. Default: parametric." in words
    assert "or refuse. Choices: leave, adapt, refuse. Default: leave." in words


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_the_parameters_of_its_function_and_the_docstring_explains_each(name):
    function = getattr(robustrad, name)
    parameters = inspect.signature(function).parameters
    assert list(describe_command(name).parameters) == [key for key in parameters if key != "settings"]
    explained = " ".join(re.findall(r"^ +([\w, *]+):", function.__doc__, re.MULTILINE))
    assert {*parameters, "Example"} <= set(re.findall(r"\w+", explained))


def test_help_loads_no_heavy_library():
    program = (
        "import sys\nfrom robustrad.cli.app import main\n"
        "try: main(['--help'])\nfinally: assert not {'numpy', 'pandas', 'pydantic'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0

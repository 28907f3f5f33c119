"""The manual's examples. Blocks of ``sh`` and ``python`` are run; the options in ``console`` blocks must exist.

The pages about Slicer have their own test, in the Slicer test host.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk
import yaml

import robustrad
from robustrad.commands import COMMANDS
from robustrad.io.tables.files import read_table, write_table
from robustrad.study.file import load_study
from robustrad.study.synthetic import write_cohort
from support.studies import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("robustrad ")]


def examples(page):
    found = [] if page.name.startswith("slicer") else blocks(page, "sh", "python")
    return [(language, text) for language, text in found if language == "python" or commands(text)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Every file that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    everyone = read_table(write_cohort(folder, patients=27)).assign(sex=["f", "f", "m", "m"] * 6 + ["f"] * 3)
    (folder / "params.yaml").write_text("setting: {binWidth: 25, resampledPixelSpacing: [2, 2, 2]}")
    write_table(everyone[["patient"]].assign(stage=[1, 2, 3] * 9), folder / "clinical.csv")
    for prefix, rows in (("", everyone[:24]), ("new_", everyone[24:])):
        write_table(rows, folder / f"{prefix}cohort.csv")
        robustrad.extract(folder / f"{prefix}cohort.csv", output=folder / f"{prefix}features.csv", jobs=1)
    for role in ("image", "mask"):
        sitk.WriteImage(sitk.ReadImage(folder / everyone[role].iloc[-1]), folder / f"{role}.nii.gz")
    return folder


@pytest.fixture
def among_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "examples"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
@pytest.mark.usefixtures("among_files")
def test_the_examples_of_a_page_run_in_their_order(page):
    names = {"robustrad": robustrad}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        else:
            for arguments in commands(text):
                assert command(*arguments) == 0, arguments


def test_commands_too_long_to_run_have_only_options_that_exist():
    shown = [arguments for page in PAGES for _, text in blocks(page, "console") for arguments in commands(text)]
    assert shown
    assert [arguments for arguments in shown if command(*arguments, "--help") != 0] == []
    assert command(*shown[0], "--no-such-option", "--help") == 2


@pytest.mark.usefixtures("among_files")
def test_the_example_study_files_open():
    shown = [yaml.safe_load(text) for _, text in blocks(ROOT / "docs/study-file.md", "yaml")]
    for study in shown:
        Path("study.yaml").write_text(yaml.safe_dump({"cohort": "cohort.csv"} | study))
        spacing = load_study("study.yaml", None, None, {}).extraction.common.setting.resampledPixelSpacing
        assert list(spacing) == study["extraction"]["setting"]["resampledPixelSpacing"]
    assert shown


def test_every_command_is_in_the_manual():
    assert set(re.findall(r"^\| `(\w+) ", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)) == set(COMMANDS)


def test_the_page_of_options_is_what_make_docs_writes():
    writer = runpy.run_path(str(ROOT / "docs/write_options.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"]()


def test_links_between_pages_lead_to_a_file():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert [link for link in links if not link.exists()] == []

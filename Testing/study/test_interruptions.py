"""A kill or a failed write, at any write, leaves the old results or the new ones."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from robustrad.errors import InputError
from robustrad.io import together
from robustrad.study.synthetic import write_cohort
from support.interruptions import FAULTS, contents
from support.studies import FEW_FEATURES, command

RUN = [
    "run",
    "cohort.csv",
    "-o",
    ".",
    "--steps",
    "model",
    "--no-pictures",
    "--model-repeats",
    "1",
    "--model-folds",
    "2",
    "--model-bootstraps",
    "100",
]
COMMANDS = {
    # Patients, the earlier commands, and the interrupted one.
    "extract": (2, [["extract", "cohort.csv", "-o", "t.csv"]], ["extract", "cohort.csv", "-o", "t.csv"]),
    "first extract": (2, [], ["extract", "cohort.csv", "-o", "t.csv"]),
    "run": (12, [RUN, ["extract", "cohort.csv", "-o", "features.csv"]], RUN),
}


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.parametrize(
    ("name", "links", "speed"),
    [
        ("extract", "links", "whole"),
        ("extract", "no links", "quick"),
        ("first extract", "links", "quick"),
        ("run", "links", "quick"),
        ("run", "no links", "quick"),
    ],
)
def test_an_interruption_at_any_write_leaves_old_or_new_results(name, links, speed, tmp_path, monkeypatch):
    patients, earlier, interrupted = COMMANDS[name]
    monkeypatch.chdir(write_cohort(before := tmp_path / "before", patients=patients).parent)
    Path("notes.txt").write_text("The user's own.")
    for width in (10, 25):
        Path(f"{width}.yaml").write_text(yaml.safe_dump(FEW_FEATURES | {"setting": {"binWidth": width}}))
    for arguments in earlier:
        assert command(*arguments, "--params", "25.yaml", "--jobs", "1") == 0

    program = [sys.executable, "-m", "support.interruptions", before, links, speed]
    line = [*program, *interrupted, "--params", "10.yaml", "--jobs", "1"]
    subprocess.run(line, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True, capture_output=True)

    old, new, tries = json.loads((tmp_path / "found.json").read_text()).values()
    assert old != new
    for fault in FAULTS:
        assert {tried["finished"] == new for tried in tries if tried["fault"] == fault} == {False, True}
    untouched = old.items() & new.items()
    for tried in tries:
        seen, where = tried["seen"], (tried["fault"], tried["at"])
        assert tried["finished"] in (old, new), where
        assert tried["tidy"], where
        assert tried["code"] == -9 if tried["fault"] == "kill" else tried["code"] == 2 or seen == new, where
        if links == "links" or tried["fault"] == "one failure":
            assert seen in (old, new), where
        else:
            assert seen.items() <= old.items() or seen.items() <= new.items(), where
            rewritten = {name for name, _ in untouched if name.startswith("model") or "dictionary" in name}
            assert {name for name, _ in untouched} - rewritten <= seen.keys(), where
            assert any(name.endswith("settings.json") for name in seen) or not {"t.csv", "features.csv"} & seen.keys()


def replace_all(folder, text):
    with together.replacing_together(folder, "writer") as staged:
        (staged / "labels").mkdir()
        for name in ("a.csv", "b.csv", "labels/c.nrrd"):
            (staged / name).write_text(text)


def test_a_file_that_is_open_on_windows_leaves_the_old_results(tmp_path, monkeypatch):
    replace_all(tmp_path, "old")
    old, replace = contents(tmp_path), Path.replace

    def refusing(source, target):
        if tmp_path / "b.csv" in (source, target):
            raise PermissionError(errno.EACCES, "It is being used by another process", str(source))
        return replace(source, target)

    monkeypatch.setattr(together, "_HAS_LINKS", False)
    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(InputError, match=r"b\.csv.* Close it"):
        replace_all(tmp_path, "new")
    assert contents(tmp_path) == old


def test_writers_of_different_files_share_a_folder(tmp_path):
    with together.replacing_together(tmp_path, "other") as staged:
        (staged / "other.csv").write_text("other")
        together.finish_interrupted(tmp_path, "writer")
        for text in ("old", "new"):
            replace_all(tmp_path, text)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv", "labels", "other.csv"]
    assert (tmp_path / "labels/c.nrrd").read_text() == "new"

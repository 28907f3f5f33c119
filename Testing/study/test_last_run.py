"""A second run gives back the folder's results only if making them again would change nothing."""

import json
import os
import pickle
import shutil
from dataclasses import fields, is_dataclass
from io import BytesIO

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from pandas.testing import assert_frame_equal

import robustrad
from robustrad.errors import InputError
from robustrad.jobs import measuring
from robustrad.report.blocks import Figure
from robustrad.runtime import cache
from robustrad.settings.schema import describe, leaves
from robustrad.settings.study import StudySettings
from robustrad.study import run as run_module
from robustrad.study.snapshot import from_arrays, to_arrays
from robustrad.study.synthetic import write_cohort
from robustrad.volume import Volume
from support.studies import FEW_FEATURES, command

QUICK = {"folds": 2, "repeats": 1, "inner_folds": 2, "bootstraps": 100}


class MadeAgain(Exception):
    pass


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("scans"), patients=24).parent


@pytest.fixture
def study(scans, tmp_path, monkeypatch):
    """In the working folder: a study of three scans without steps, with every kind of input that one can name."""
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(scans / "cohort.csv")[:4]
    for place, row in table.iterrows():
        for role in ("image", "mask"):
            sitk.WriteImage(sitk.ReadImage(scans / row[role]), f"{role}{place}.nhdr")
            table.loc[place, role] = f"{role}{place}.nhdr"
    table[:3].to_csv("cohort.csv", index=False)
    table[3:].to_csv("external.csv", index=False)
    table[["patient"]].assign(weight=61).to_csv("clinical.csv", index=False)
    (tmp_path / "params.json").write_text(json.dumps(FEW_FEATURES | {"setting": {"binWidth": 25}}))
    (tmp_path / "study.yaml").write_text(
        "{cohort: cohort.csv, clinical_table: clinical.csv, extraction: params.json, steps: [], seed: 1,\n"
        " title: First, model: {external: external.csv}}"
    )
    return tmp_path


def run(output="out", **settings):
    return robustrad.run("study.yaml", output, jobs=1, **settings)


def edit(path, old, new):
    """Keeps the file's times, as a copy from a backup does."""
    before, content = path.stat(), path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_same(first, second):
    first, second = (one() if callable(one) else one for one in (first, second))
    assert type(first) is type(second)
    if isinstance(first, pd.DataFrame):
        assert_frame_equal(first, second, check_exact=True)
        assert first.attrs == second.attrs
    elif isinstance(first, Volume):
        np.testing.assert_array_equal(first.array, second.array)
        np.testing.assert_allclose(first.origin + first.spacing, second.origin + second.spacing)
    elif is_dataclass(first):
        names = [one.name for one in fields(first) if one.name not in ("draw", "guides")]
        assert_same(*([getattr(one, name) for name in names] for one in (first, second)))
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(first, second)


def test_a_second_run_returns_all_that_the_first_did(scans, tmp_path):
    settings = {"steps": ["perturbation", "habitats", "harmonization", "model"], "model": QUICK, "jobs": 1}
    first, second = (robustrad.run(scans / "cohort.csv", tmp_path, params=FEW_FEATURES, **settings) for _ in range(2))

    assert (first.reused, second.reused) == (False, True)
    for name in ("tables", "metrics", "files", "failed", "settings", "summary", "written", "charts"):
        assert_same(getattr(first, name), getattr(second, name))
    assert [sentence.kind for sentence in second.summary if sentence.startswith("Caution")][:1] == ["caution"]
    for made, kept in zip(first.sections, second.sections, strict=True):
        for block, other in zip(made.blocks, kept.blocks, strict=True):
            assert_same(block, other.chart if getattr(block, "guides", None) else other)
    figure = [block for section in second.sections for block in section.blocks if isinstance(block, Figure)][-1]
    figure.draw(canvas := matplotlib.figure.Figure(figure.size))
    assert canvas.axes[0].has_data()


def test_a_new_title_gives_the_files_that_a_fresh_run_does(study, capsys):
    title = "Größe <b> & \\1 </h1>"
    run()
    assert run(title=title).reused
    assert not run("fresh", title=title).reused
    assert contents(study / "out") == contents(study / "fresh")
    assert command("run", "study.yaml", "-o", "out") == 0
    assert "unchanged" in capsys.readouterr().err
    assert "<h1>First</h1>" in (study / "out/report.html").read_text(encoding="utf-8")


def test_every_change_of_an_input_or_a_result_is_noticed(study, monkeypatch):
    def made_again(*_):
        raise MadeAgain

    run()
    monkeypatch.setattr(run_module, "run_steps", made_again)
    voxels = {name: (study / name).read_bytes()[:8] for name in ("image0.raw", "mask2.raw", "image3.raw")}
    changes = [
        *((name, start, bytes([start[0] ^ 1]) + start[1:]) for name, start in voxels.items()),
        ("image1.nhdr", b"space origin: (", b"space origin: (1"),
        ("cohort.csv", b"image1.nhdr", b"image2.nhdr"),
        ("clinical.csv", b"61", b"62"),
        ("external.csv", b"mask3", b"mask2"),
        ("params.json", b"25", b"20"),
        ("study.yaml", b"seed: 1", b"seed: 2"),
        ("out/features.csv", b",0.", b",1."),
        ("out/settings.json", b'"seed": 1', b'"seed": 2'),
    ]
    for name, old, new in changes:
        original = (study / name).read_bytes()
        edit(study / name, old, new)
        with pytest.raises(MadeAgain):
            run()
        (study / name).write_bytes(original)
        assert run().reused
    for path in [*run().written, study / "mask0.raw"]:
        path.rename("aside")
        with pytest.raises((MadeAgain, InputError)):
            run()
        os.rename("aside", path)  # noqa: PTH104
    with pytest.raises(MadeAgain):
        run(model={"folds": 3})
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_code_digest", lambda: "other code")
        with pytest.raises(MadeAgain):
            run()
    edit(study / "out/report.html", b"First", b"Mine")
    with pytest.raises(InputError, match="was changed since"):
        run(title="Second")
    edit(study / "out/report.html", b"Mine", b"First")
    assert run().reused
    shutil.copy("out/settings.json", "external.settings.json")
    with pytest.raises(MadeAgain):
        run()


def test_a_case_is_tried_again_if_memory_failed_it_but_not_if_its_file_did(study, monkeypatch):
    (study / "mask0.raw").write_bytes(b"")
    read_row = measuring.read_row
    with monkeypatch.context() as patch:
        patch.setattr(
            measuring, "read_row", lambda row, *more: bytes(2**62 * ("2" in row.image.name)) or read_row(row, *more)
        )
        assert run().failed == 2
    assert [(results.failed, results.reused) for results in (run(), run())] == [(1, False), (1, True)]


def test_an_entry_from_elsewhere_runs_no_code(study):
    class Planted:
        def __reduce__(self):
            return os.mkdir, ("planted",)

    run()
    (entry,) = (path for path in (study / "out/.robustrad-cache").iterdir() if path.read_bytes().startswith(b"PK"))
    with np.load(entry) as arrays:
        key = arrays["key"]
    call = json.dumps({"record": ["os", "mkdir", {"dict": [["path"], ["planted"]]}]}).encode()
    contents = [pickle.dumps(Planted()), entry.read_bytes()[:-100]]
    for document in (np.array([Planted()]), np.frombuffer(call, np.uint8)):
        np.savez(file := BytesIO(), key=key, document=document)
        contents.append(file.getvalue())
    for content in contents:
        entry.write_bytes(content)
        assert not run().reused
    assert not (study / "planted").exists()


def test_a_table_keeps_its_types():
    table = pd.DataFrame(
        {
            "amount": [0.1, np.nan],
            "count": pd.array([1, None], "Int64"),
            "text": pd.array([" =1 ", None], "str"),
            "mixed": ["a", (1, 2)],
            "plain": pd.Series(["a", None], dtype=object),
            "grade": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "day": pd.to_datetime(["2020-01-01", None]),
            "flag": [True, False],
        }
    )
    for one in (table, table.set_index(["flag", "amount"]), table[:0], table[["amount"]], table[["text"]], table[[]]):
        assert_frame_equal(from_arrays(to_arrays(one)), one)


def test_no_setting_names_a_file_that_goes_unwatched():
    naming_files = {option.key for option in leaves(describe(StudySettings)) if option.kind in ("table", "file")}
    assert naming_files == {"cohort", "clinical_table", "model.external"}

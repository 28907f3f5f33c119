import json

import numpy as np
import pytest

from robustrad.errors import InputError
from robustrad.io.files import atomic, protect, read_mapping, write_json, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text("old", tmp_path / "new folder" / "a.csv")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "new folder" / "a.csv") as scratch:
        scratch.write_text("half of the n")
        raise KeyboardInterrupt
    assert [path.read_text() for path in (tmp_path / "new folder").iterdir()] == ["old"]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write .*a\.csv"):
        write_text("", tmp_path / "file" / "a.csv")
    with pytest.raises(InputError, match="is a folder"):
        write_text("", tmp_path)


def test_an_input_is_protected_under_any_name(tmp_path):
    for name in ("cohort.csv", "other.csv"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to(tmp_path)
    protect([tmp_path / "cohort.csv", tmp_path / "gone"], [tmp_path / "other.csv", tmp_path / "new.csv"])
    with pytest.raises(InputError, match="also an input"):
        protect([tmp_path / "cohort.csv"], [tmp_path / "link" / "cohort.csv"])


def test_json_is_strict(tmp_path):
    write_json(
        {"auc": np.float64("nan"), np.int64(2): np.array([1.5, np.inf]), "site": ("Zürich",)}, tmp_path / "m.json"
    )
    assert json.loads((tmp_path / "m.json").read_bytes()) == {"auc": None, "2": [1.5, None], "site": ["Zürich"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", "\ufeff---\r\nsetting:\r\n  binWidth: 5  # für MR\r\n"),
        ("p.YML", "setting:\n\xa0\xa0binWidth:\xa05\n"),
        ("p.yaml", "setting: {<<: [&shared {binWidth: 4}, *shared], binWidth: 5}"),
        ("p.JSON", '\ufeff{\n\t"setting": {"binWidth": 5e0}}'),
    ],
)
def test_settings_read_the_same_however_they_were_saved(tmp_path, name, text):
    write_text(text, tmp_path / name)
    assert read_mapping(tmp_path / name) == {"setting": {"binWidth": 5}}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.yaml", "setting:\n\tbinWidth: 5\n", "line 2.* spaces, not tabs"),
        ("p.yaml", "setting:\n  binWidth: 5\nsetting:\n  label: 2\n", "line 3.* 'setting' is given twice"),
        ("p.json", '{"a": 1,\n}', "not valid JSON"),
        ("p.json", '{"a": 1, "a": 2}', "'a' is given twice"),
        ("p.yaml", "a: " + "[" * 9999 + "]" * 9999, "32 levels"),
        ("p.json", '{"a": ' + "[" * 99 + "]" * 99 + "}", "32 levels"),
        ("p.json", "[" * 999999, "32 levels"),
        (
            "p.yaml",
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "aliases included",
        ),
        ("p.yaml", "a: &a [*a]", "aliases included"),
        ("p.yaml", "", "holds no settings"),
        ("p.yaml", "#" * 2**21, "over 1 MB"),
    ],
    ids=[
        "tab",
        "twice",
        "json",
        "json twice",
        "nested",
        "deep json",
        "deeper json",
        "aliases",
        "circle",
        "empty",
        "large",
    ],
)
def test_faulty_settings_are_refused_with_their_cause(tmp_path, name, text, message):
    write_text(text, tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_mapping(tmp_path / name)

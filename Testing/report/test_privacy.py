"""Identifiers and paths are planted, and must reach nothing that is passed on."""

import re
import shutil
import zipfile
from base64 import b64decode
from io import BytesIO

import pandas as pd
import pytest

import robustrad
from robustrad.errors import InputError
from robustrad.report.blocks import Bullets, Chart, Section, Series, Table
from robustrad.report.privacy import anonymous_note
from robustrad.study.results import Results
from robustrad.study.synthetic import write_cohort
from support.feature_tables import QUICK, feature_table
from support.studies import FEW_FEATURES

PLANTED = re.compile(rb"secret|quill|zabini|(?<![\d.])7654\d{3}\b|pytest-", re.IGNORECASE)
# Plain words, which no pattern could tell from the report's own.
NAMES = [f"Quill{first}{second}" for first in "abc" for second in "defghi"]
MODEL = {name: value for name, value in QUICK.items() if name != "jobs"}


def leaks(content):
    """What was planted, in a file's bytes, its pictures or its archive."""
    if zipfile.is_zipfile(BytesIO(content)):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            return [found for name in archive.namelist() for found in leaks(archive.read(name))]
    encoded = re.compile(rb"base64,([\w+/=\s]+)")
    inside = [found for picture in encoded.findall(content) for found in leaks(b64decode(picture))]
    return PLANTED.findall(encoded.sub(b"", content)) + inside


def passed_on(folder):
    names = ("report.html", "report.json", "metrics.json", "settings.json", "model.robustrad", "combat.json")
    return {
        name: found for name in names if (folder / name).exists() and (found := leaks((folder / name).read_bytes()))
    }


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Rows 1 to 4 fail, each in its own way. Row 5 has no clinical data, and one patient has nothing else."""
    folder = tmp_path_factory.mktemp("privacy") / "Secret Ward, 3"
    table = pd.read_csv(write_cohort(folder, patients=len(NAMES))).assign(patient=NAMES, label="")
    for role in ("image", "mask"):
        renamed = [f"{role}s/{name} de zabini.nrrd" for name in NAMES]
        for old, new in zip(table[role], renamed, strict=True):
            shutil.move(folder / old, folder / new)
        table[role] = renamed
    table["MRN"] = ["Zabini?", *range(7654001, 7654000 + len(NAMES))]
    table.loc[0, "image"] = str(folder / "secret scans" / "mrs zabini")
    table.loc[1, "mask"] = ""
    (folder / table.loc[2, "image"]).write_bytes(b"NRRD0004\nnothing more")
    table.loc[3, "label"] = "GTV of Zabini"
    table.drop(columns="age").to_csv(folder / "cohort.csv", index=False)
    clinical = table[["patient", "age"]].drop(index=4)
    pd.concat([clinical, pd.DataFrame({"patient": ["Zabini"], "age": [50]})]).to_csv(folder / "age.csv", index=False)
    return {"cohort": folder / "cohort.csv", "clinical_table": folder / "age.csv", "params": FEW_FEATURES, "jobs": 1}


def test_a_study_passes_on_rows_and_keeps_the_names_for_its_user(planted, tmp_path):
    given = dict(planted)
    steps = {"steps": ["harmonization", "model"], "model": MODEL, "clinical": ["age"]}
    results = robustrad.run(given.pop("cohort"), tmp_path, **given, **steps)

    assert results.failed == 4
    assert passed_on(tmp_path) == {}
    robustrad.export(tmp_path, tmp_path / "paper")
    exported = [file for file in (tmp_path / "paper").rglob("*") if file.is_file()]
    assert {".docx", ".svg", ".csv"} <= {file.suffix for file in exported}
    assert [file.name for file in exported if leaks(file.name.encode() + b" " + file.read_bytes())] == []
    assert leaks(repr(results.anonymous().charts).encode()) == []
    page, told = (tmp_path / "report.html").read_text(encoding="utf-8"), " ".join(results.summary)
    assert "Row 1 failed: The image does not exist: [file]. Check the path." in page
    assert "No row in the clinical table for: row 5." in page
    assert f"No row in the clinical table for: {NAMES[4]}." in told
    assert "mrs zabini" in told
    assert "Row 2 failed: The column 'mask' is empty in this row." in told
    assert pd.read_csv(tmp_path / "features.csv")["patient"].tolist() == NAMES
    assert leaks((tmp_path / "features.csv").read_bytes())


def test_checks_and_label_maps_pass_on_no_name(planted, tmp_path):
    assert robustrad.check(output=tmp_path / "table", **planted).failed == 4
    assert passed_on(tmp_path / "table") == {}
    robustrad.habitats(
        planted["cohort"], tmp_path / "habitats", params=FEW_FEATURES, measure="share", stability=False, jobs=1
    )
    assert passed_on(tmp_path / "habitats") == {}

    scans, folder = planted["cohort"].parent, tmp_path / "secret"
    folder.mkdir()
    for role, name in (("image", "Zabini"), ("mask", "Zabini_mask"), ("image", "Quill alone")):
        shutil.copy(scans / f"{role}s/{NAMES[5]} de zabini.nrrd", folder / f"{name}.nrrd")
    assert "Quill alone" in " ".join(robustrad.check(folder, tmp_path / "folder", params=FEW_FEATURES, jobs=1).summary)
    assert passed_on(tmp_path / "folder") == {}


def test_the_error_that_stops_a_study_stays_out_of_its_report(planted, tmp_path):
    given = dict(planted)
    model = MODEL | {"external": [str(given["cohort"])]}
    with pytest.raises(InputError, match="patients of the training table: Quill"):
        robustrad.run(given.pop("cohort"), tmp_path, **given, steps=["model"], model=model)
    assert "stopped early" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert passed_on(tmp_path) == {}


@pytest.mark.parametrize("use", [{"batch": "patient"}, {"clinical": ["MRN"]}, {"covariates": ["MRN"]}])
def test_a_model_takes_no_identifier_for_a_site_or_a_clinical_column(use):
    with pytest.raises(InputError, match="identifies patients"):
        robustrad.train(feature_table(12).assign(MRN=range(7654000, 7654012)), **use)


def test_any_steps_sections_lose_their_identifiers_and_keep_their_own_words():
    patients = pd.DataFrame({"patient": ["QUILL-01", "Wilson", "12", "7654321"], "site": "T1-north"})
    blocks = [
        Bullets(
            ["QUILL-01 and 7654321 are in C:\\Secret Ward\\a b.nii.gz. See 12 of Wilson's at T1-north.", "1.2.840.9.77"]
        ),
        Table(patients.iloc[::-1]),
        Chart("Cases", "x", "y", [Series.of("all", [1, 2], [1, 2], ["Wilson", "12"])]),
    ]
    results = Results({"features": patients}, sections=[Section("New step", blocks)])
    text, table, chart = results.anonymous().sections[0].blocks
    assert text.items == ["row 1 and row 4 are in [file]. See 12 of Wilson's at T1-north.", "[name]"]
    assert table.frame["patient"].tolist() == ["row 4", "row 3", "row 2", "row 1"]
    assert chart.series[0].labels == ["row 2", "row 3"]
    assert results.charts[0].series[0].labels == ["Wilson", "12"]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Cannot read /a/Dr. Who, J/ct scan.nii.gz: it is damaged.", "Cannot read [file]: it is damaged."),
        (r"\\nas\O'Neil\IM 0001 is damaged. Export it.", "[file] is damaged. Export it."),
        ("/d/x holds 2 series: 3 CT 'O'Neil 5mm'. Use 'series'.", "[file] holds 2 series: 3 CT [name]. Use 'series'."),
        ("No series 1.2.840.113619.2.55 of 20190304.", "No series [name] of [name]."),
        ("/d/x is in Bq/ml, and 0.123456789 mm off.", "[file] is in Bq/ml, and 0.123456789 mm off."),
        ("The mask's only label, 255, was used.", "The mask's only label, 255, was used."),
    ],
)
def test_a_note_keeps_its_cause_and_loses_its_particulars(note, expected):
    assert anonymous_note(note) == expected

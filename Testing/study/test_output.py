"""A table keeps the settings that made it, and an output replaces only what robustrad wrote."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import robustrad
from robustrad.errors import InputError
from robustrad.io.tables.files import read_table, write_table
from robustrad.model.file import from_bytes
from robustrad.report.blocks import Figure, Section
from robustrad.study.output import FolderOutput, TableOutput
from robustrad.study.results import Results
from robustrad.study.synthetic import write_cohort
from robustrad.tables.origin import origin_of
from support.studies import FEW_FEATURES, command

NAMES = [f"original_glcm_Feature{number}" for number in range(300)]
QUICK = {"repeats": 1, "folds": 2, "inner_folds": 2, "bootstraps": 100, "jobs": 1}


def table_of(width):
    """Large enough that only some columns are sampled, with values from 1e-6 to 1e12."""
    values = np.random.default_rng(width).lognormal(size=(60, len(NAMES))) * np.logspace(-6, 12, len(NAMES))
    values[3], values[5, ::2] = np.nan, np.nan
    return pd.concat(
        [pd.DataFrame({"patient": range(60), "status": "ok"}), pd.DataFrame(values, columns=NAMES)], axis=1
    )


def results(width, *tables):
    return Results(dict.fromkeys(tables, table_of(width)), settings={"extraction": {"setting": {"binWidth": width}}})


def bin_width(path):
    return origin_of(path, read_table(path)).settings["extraction"]["setting"]["binWidth"]


def as_release_wrote(record, width, **more):
    settings = {"extraction": {"setting": {"binWidth": width}}}
    record.write_text(json.dumps({"versions": {"robustrad": "0.1.0"}, "settings": settings, **more}))


@pytest.fixture
def saved(tmp_path):
    return TableOutput(tmp_path / "t.csv", []).write(results(1, "features")).written[0]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), patients=24)


@pytest.mark.parametrize("digits", [None, "%.9g", "%.2E", "%.4f"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.copy().assign(grade=1.5, original_shape_MeshVolume=2.0),
        lambda table: table.iloc[::-1, ::-1],
        lambda table: table[10:11],
        lambda table: table[["patient", NAMES[7], NAMES[200]]],
        lambda table: table.rename(columns=str.lower),
    ],
)
def test_the_record_serves_a_table_that_was_rearranged_or_rounded(saved, edit, digits):
    edit(pd.read_csv(saved)).to_csv(saved, index=False, float_format=digits)
    assert bin_width(saved) == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table_of(2),
        lambda table: table_of(2)[:1],
        lambda table: pd.concat([table, table_of(2)[:1]]),
        lambda table: table.assign(**{NAMES[7]: table[NAMES[7]] * 1.001}),
        lambda table: table.assign(**{name: table[name].to_numpy()[::-1] for name in NAMES[150:]}),
    ],
)
def test_the_record_of_other_values_is_not_used(saved, edit):
    edit(pd.read_csv(saved)).to_csv(saved, index=False)
    origin = origin_of(saved, read_table(saved))
    assert origin.settings == {}
    assert "t.settings.json was written for other feature values" in origin.doubts[0]


def test_a_model_neither_stores_nor_trusts_the_settings_of_other_values(cohort, tmp_path):
    for width in (10, 25):
        params = FEW_FEATURES | {"setting": {"binWidth": width}}
        robustrad.extract(cohort, params=params, output=tmp_path / f"{width}.csv", jobs=1)
    model = robustrad.train(tmp_path / "10.csv", **QUICK).files["model.robustrad"]
    assert from_bytes(model).extraction["setting"]["binWidth"] == 10
    (tmp_path / "25.csv").replace(tmp_path / "10.csv")

    trained = robustrad.train(tmp_path / "10.csv", **QUICK)

    assert from_bytes(trained.files["model.robustrad"]).extraction is None
    assert "10.settings.json was written for other feature values" in " ".join(trained.summary)
    with pytest.raises(InputError, match="other feature values"):
        robustrad.predict(model, tmp_path / "10.csv")


def test_another_patch_dictionary_is_not_used(tmp_path):
    table = pd.DataFrame({"patch-R1-S1-P3-K64_glcm_Contrast": [1.25]})
    FolderOutput(tmp_path, [], "").write(Results({"features": table}, files={"dictionary.npz": b"first"}))
    assert origin_of(tmp_path / "features.csv", table).dictionary == b"first"
    FolderOutput(tmp_path, [], "").write(Results(files={"dictionary.npz": b"second"}))
    assert origin_of(tmp_path / "features.csv", table).dictionary is None


def test_tables_that_differ_only_in_format_have_their_own_records(tmp_path):
    names = dict(enumerate(["t.xlsx", "t.csv", "t.csv.gz", "t.tsv", "t"], start=1))
    for width, name in names.items():
        TableOutput(tmp_path / name, []).write(results(width, "features"))
    assert {bin_width(tmp_path / name): name for name in names.values()} == names


def test_a_workbook_saved_from_our_table_has_its_settings(saved):
    write_table(read_table(saved), saved.with_suffix(".xlsx"))
    assert bin_width(saved.with_suffix(".xlsx")) == 1


def test_a_csv_saved_from_a_new_workbook_has_its_settings_and_not_the_releases(tmp_path):
    write_table(table_of(1), workbook := tmp_path / "t.xlsx")
    as_release_wrote(tmp_path / "t.settings.json", 1)
    TableOutput(workbook, []).write(results(2, "features"))
    write_table(read_table(workbook), tmp_path / "t.csv")
    assert bin_width(tmp_path / "t.csv") == 2
    assert not (tmp_path / "t.settings.json").exists()


def test_a_workbook_of_the_release_keeps_its_record_when_a_csv_takes_the_name(tmp_path):
    write_table(table_of(1), workbook := tmp_path / "t.xlsx")
    as_release_wrote(tmp_path / "t.settings.json", 1)
    assert bin_width(workbook) == 1
    TableOutput(tmp_path / "t.csv", [workbook]).write(Results({"predictions": pd.DataFrame({"prediction": ["a"]})}))
    assert bin_width(workbook) == 1


def test_each_table_in_a_reused_folder_keeps_the_settings_that_made_it(tmp_path):
    TableOutput(tmp_path / "features.csv", []).write(results(1, "features"))
    FolderOutput(tmp_path, [], "First").write(results(2, "features", "perturbed_features"))
    assert bin_width(tmp_path / "features.csv") == 2

    last = FolderOutput(tmp_path, [], "Second").write(results(3, "features"))

    assert (bin_width(tmp_path / "features.csv"), bin_width(tmp_path / "perturbed_features.csv")) == (3, 2)
    assert "perturbed_features.csv" in last.summary[-1]
    FolderOutput(tmp_path, [], "Third").write(results(4, "perturbed_features"))
    assert (bin_width(tmp_path / "features.csv"), bin_width(tmp_path / "perturbed_features.csv")) == (3, 4)


def test_results_of_the_release_serve_and_can_be_replaced(tmp_path):
    for name in ("t.csv", "u.xlsx", "features.csv", "robustness.csv", "predictions.csv"):
        write_table(table_of(1), tmp_path / name)
    (tmp_path / "report.html").write_text("<!DOCTYPE html>")
    as_release_wrote(tmp_path / "t.settings.json", 1)
    as_release_wrote(tmp_path / "u.settings.json", 1)
    as_release_wrote(tmp_path / "features.settings.json", 1, files=["features.csv", "robustness.csv"])
    as_release_wrote(tmp_path / "settings.json", 1, files=["predictions.csv"])
    tables = [tmp_path / name for name in ("t.csv", "u.xlsx", "features.csv")]
    assert list(map(bin_width, tables)) == [1, 1, 1]

    for table in tables[:2]:
        TableOutput(table, []).write(results(2, "features"))
    FolderOutput(tmp_path, [], "").write(results(2, "predictions"))
    assert bin_width(tmp_path / "features.csv") == 1
    FolderOutput(tmp_path, [], "").write(results(2, "features", "robustness"))

    assert list(map(bin_width, tables)) == [2, 2, 2]


@pytest.mark.parametrize("name", ["report.html", "settings.json", "features.csv", "robustness.csv"])
@pytest.mark.parametrize("among_results", [False, True])
def test_a_users_file_in_the_folder_is_refused_before_any_work(cohort, tmp_path, name, among_results, capsys):
    if among_results:
        FolderOutput(tmp_path, [], "").write(results(1, "features", "robustness"))
    (tmp_path / name).write_text('{"theme": "dark"}')
    assert command("perturb", cohort, "-o", tmp_path) == 2
    assert f"{name}' was not written by robustrad" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == '{"theme": "dark"}'
    assert not (tmp_path / ".robustrad-cache").exists()


def test_a_users_file_that_only_the_results_name_is_refused_too(tmp_path):
    (tmp_path / "extra.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by robustrad"):
        FolderOutput(tmp_path, [], "").write(results(1, "features", "extra"))
    assert [path.name for path in tmp_path.iterdir()] == ["extra.csv"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("scan.raw", "also an input"), ("mask.nrrd", "not written by"), ("clinical.csv", "not written by")],
)
def test_a_table_replaces_no_file_of_the_user(cohort, tmp_path, name, message):
    mask = cohort.parent / "masks/synthetic-001.nrrd"
    sitk.WriteImage(sitk.ReadImage(cohort.parent / "images/synthetic-001.nrrd"), tmp_path / "scan.mhd")
    (tmp_path / "mask.nrrd").write_bytes(mask.read_bytes())
    (tmp_path / "clinical.csv").write_text("patient,status\n1,alive\n")
    as_release_wrote(tmp_path / "clinical.settings.json", 1)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match=message):
        robustrad.extract(tmp_path / "scan.mhd", mask, output=tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_the_demo_replaces_no_cohort_of_the_user(tmp_path):
    write_table(table_of(1), tmp_path / "synthetic/cohort.csv")
    with pytest.raises(InputError, match="not written by robustrad"):
        robustrad.demo(tmp_path)


def test_an_empty_file_may_reserve_the_name(tmp_path):
    (tmp_path / "t.csv").touch()
    assert bin_width(TableOutput(tmp_path / "t.csv", []).write(results(1, "features")).written[0]) == 1


def test_an_edited_table_is_kept_with_its_settings(saved):
    pd.read_csv(saved).copy().assign(grade=2).to_csv(saved, index=False)
    summary = TableOutput(saved, []).write(results(2, "features")).summary
    assert summary == ["t.csv had been edited, and is kept as t.old1.csv."]
    assert (bin_width(saved), bin_width(saved.with_name("t.old1.csv"))) == (2, 1)
    assert set(read_table(saved.with_name("t.old1.csv"))["grade"]) == {2}


def test_a_fault_in_a_figure_costs_only_the_report(tmp_path):
    FolderOutput(tmp_path, [], "").write(results(1, "features"))
    faulty = results(2, "features")
    faulty.sections.append(Section("Faulty", [Figure(lambda _: 1 / 0, "", (1, 1))]))
    with pytest.raises(ZeroDivisionError):
        FolderOutput(tmp_path, [], "").write(faulty)
    assert bin_width(tmp_path / "features.csv") == 2
    assert not (tmp_path / "report.html").exists()

import csv
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from robustrad.errors import InputError
from robustrad.io.tables import files as tables
from robustrad.io.tables.files import read_table, write_table

MEAN = "original_firstorder_Mean"
CLEAN = f"patient,site,age,weight,{MEAN}\n007,Zürich,54,70.5,-1.25\n8,北京,61,,0.1\n"
EXPECTED = pd.DataFrame(
    {"patient": ["007", "8"], "site": ["Zürich", "北京"], "age": [54, 61], "weight": [70.5, None], MEAN: [-1.25, 0.1]}
)
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("70.5", '"70,5"').replace("-1.25", '"-1,25"').replace("0.1", '"0,1"'),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Lung cohort, 2024\n\n" + CLEAN,
    "padded title": "Lung cohort,,,,\nExported:,today,,,\n,,,,\n" + CLEAN,
    "title that fills its row": "Lung cohort,Lyon,exported,by,AB\n" + CLEAN,
    "title merged across": "Lung,Lung,Lung,Lung,Lung\n" + CLEAN,
    "headings of groups": "Patient,Clinical,Clinical,Clinical,Radiomic\n" + CLEAN,
    "a column copied": "".join(f"{line},{line.split(',')[2]}\n" for line in CLEAN.splitlines()),
    "no last line end": CLEAN.rstrip(),
    "blank rows": CLEAN.replace("\n", "\n,,,,\n  \n\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "closing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1], CLEAN.splitlines(), strict=True)),
    "padded with NUL": CLEAN.replace("Zürich", "Zürich\0\0"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "accents apart": CLEAN.replace("ü", "u\u0308"),
    "R's missing value": CLEAN.replace(",,", ",NA,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "table.csv")

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert_frame_equal(read(SAVED[form]), EXPECTED, check_exact=True)


@pytest.mark.parametrize(
    ("encoding", "site"),
    [("utf-16", "北京"), ("cp1252", "Zürich"), ("cp1252", "Besançon"), ("gb18030", "协和医院"), ("cp932", "やまだ")],
)
def test_the_encodings_that_excel_saves_are_read(read, encoding, site):
    assert read(f"patient\tsite\r\n1\t{site}\r\n".encode(encoding)).to_numpy().tolist() == [["1", site]]


@given(st.lists(st.text("éÖÄ°µ−Мо北€", min_size=1, max_size=3), min_size=1, max_size=4))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, sites):
    path = tmp_path_factory.mktemp("sites") / "t.csv"
    path.write_text("\n".join(["site", *sites, ""]), encoding="utf-8")
    assert read_table(path)["site"].tolist() == sites


def test_a_gzipped_table_is_read(tmp_path):
    (tmp_path / "t.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    assert_frame_equal(read_table(tmp_path / "t.CSV.GZ"), EXPECTED)


def test_a_workbook_is_read_past_its_cover_sheet_with_the_zeros_that_excel_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first", "version 2"])
    sheet = book.create_sheet()
    for row in [["Lung cohort"], [], list(EXPECTED), [7, "Zürich", 54, 70.5, -1.25], [], [8, "北京 ", 61, None, 0.1]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), EXPECTED)


@pytest.mark.parametrize(
    ("large", "small"), [("1,234,567.5", "0.5"), ("1.234.567,5", "0,5"), ("1\xa0234\xa0567,5", "0,5")]
)
def test_thousands_that_cannot_be_mistaken_are_read(read, large, small):
    assert read(f"size;{MEAN}\n{large};{large}\n{small};{small}\n").to_numpy().tolist() == [[1234567.5] * 2, [0.5] * 2]


def test_codes_and_numbers_that_could_be_read_two_ways_stay_text(read):
    table = read('ID,zip,accession,dose\n1,01234,12345678901234567,"1,234"\n2,8000,5,7\n')
    assert table.iloc[0].tolist() == ["1", "01234", "12345678901234567", "1,234"]
    assert read("ID;dose;weight\n1;1.500;70,5\n")["dose"][0] == "1.500"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("image,mask\n", "no rows below"),
        ("site,b,site\n1,2,3\n", "more than one column named site"),
        (f"{MEAN},{MEAN}\n1,2\n", "more than one column named original"),
        (CLEAN[:-6], "cut off: its last row, '8', stops before the column 'weight'"),
        (CLEAN[:-8] + "\n", "cut off"),
        (CLEAN + "9,Lyon,50,80,", f"stops before the column '{MEAN}'"),
        ("id,a,b\n1,2,3\n2,4", "cut off"),
        ("a,b\n1,2\n1,2,5\n3,4\n", "Row 2 .* more cells"),
        ("a,b\n" + "1,2\n" * 60 + "1,2,5\n", "not a regular table"),
        ('a,b\n1,"2\n3,4\n', "quotation mark"),
        (f"a,{MEAN}\n1,2\n2,about 3\n", f"'about 3' in row 2 of column '{MEAN}'"),
        (f'a,{MEAN}\n1,2.5\n2,"1,234"\n', "'1,234' in row 2"),
        (b"a,b\n\x81\xff\x81,1\n", "not text in a known encoding"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_of_one_name_that_differ_both_lose_it(read):
    table = read("patient,note,grade,note,grade\np1,a,1,b,2\n")
    assert table.iloc[0].to_dict() == {
        "patient": "p1",
        "note (column 2)": "a",
        "grade (column 3)": 1,
        "note (column 4)": "b",
        "grade (column 5)": 2,
    }


@pytest.mark.parametrize("text", ["image,mask,label\na,b,1\nc,d\n", "image,mask,label\na,b\nc,d", "a,b,c\nx,y,z\nc,d,"])
def test_a_typed_table_may_leave_out_its_last_cells(read, text):
    assert read(text).iloc[-1].fillna("").tolist() == ["c", "d", ""]


@pytest.mark.parametrize("text", ["name,group\na,case\nb,control\n", "name,group,size\na,case,NA\nb,case,1\n"])
def test_a_class_called_case_is_not_taken_for_a_column_name(read, text):
    assert read(text)["name"].tolist() == ["a", "b"]


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 10)
    assert len(read(CLEAN)) == 2
    with pytest.raises(InputError, match="rows or 10 cells"):
        read(CLEAN + "9,Lyon,1,1,1\n")


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx"])
def test_every_digit_of_a_feature_survives(tmp_path, name):
    values = np.random.default_rng(0).integers(0, 2**64, (60, 8), np.uint64).view(float)
    values[:2, :4] = [[np.nan, np.inf, -np.inf, 5e-324], [1.0, 1e15, 1e22, np.nan]]
    table = pd.DataFrame(values, columns=[f"original_glcm_F{n}" for n in range(8)])
    table.insert(3, "age", [np.nan, *range(59)])
    write_table(table, tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name), table, check_exact=True)


def test_other_programs_read_what_was_written(tmp_path):
    write_table(EXPECTED.assign(age=[54, None], note=['a, "b"', "two\nlines"]), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1:] == [
            ["007", "Zürich", "54", "70.5", "-1.25", 'a, "b"'],
            ["8", "北京", "", "", "0.1", "two\nlines"],
        ]


HOSTILE = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "'=1+1", "<script>", "-1", "NA", "'tis"]


def test_text_never_runs_in_a_spreadsheet_and_reads_back_unchanged(tmp_path):
    table = pd.DataFrame({"patient": HOSTILE, "=2+2": 1})
    for name in ("t.csv", "t.xlsx"):
        write_table(table, tmp_path / name)
        assert_frame_equal(read_table(tmp_path / name), table)
    cells = [cell for line in (tmp_path / "t.csv").read_text().splitlines() for cell in line.split(",")]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-1"]
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


@given(st.lists(st.text("ab ü,;\t\n\"'=+-@1.", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_any_name_reads_back_unchanged(tmp_path_factory, names):
    path, table = tmp_path_factory.mktemp("names") / "t.csv", pd.DataFrame({"patient": names, MEAN: 1.5})
    write_table(table, path)
    assert_frame_equal(read_table(path), table)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_another_tools_measures_keep_every_digit_and_a_late_text_keeps_its_column_text(tmp_path, separator, decimal):
    values = np.random.default_rng(0).normal(size=30)
    texts = [repr(value).replace(".", decimal) for value in values.tolist()]
    table = pd.DataFrame({"patient": texts, "exact": texts, "gap": [*texts[1:], "N/a"], "late": [*texts[1:], ">5"]})
    table.to_csv(tmp_path / "t.csv", sep=separator, index=False)
    found = read_table(tmp_path / "t.csv")
    assert found["exact"].tolist() == values.tolist()
    np.testing.assert_array_equal(found["gap"], [*values[1:], np.nan])
    assert found[["patient", "late"]].equals(table[["patient", "late"]])


@pytest.mark.parametrize("remark", ["plain", '"two\nlines"', "Müller"])
def test_a_table_that_several_threads_read_is_checked_like_a_small_one(tmp_path, remark):
    values = np.random.default_rng(0).lognormal(0, 5, (6000, 60))
    names = [f"original_glcm_F{number}" for number in range(60)]
    lines = [f"{row:05},{remark},{','.join(map(repr, cells))}\n" for row, cells in enumerate(values.tolist())]
    path = tmp_path / "large.csv"

    def read(rows):
        path.write_bytes("".join([f"patient,remark,{','.join(names)}\n", *rows]).encode())
        with pd.option_context("mode.max_threads", 2):
            return read_table(path)

    table = read(lines)
    np.testing.assert_array_equal(table[names], values)
    assert table["patient"].tolist() == [f"{row:05}" for row in range(6000)]
    assert set(table["remark"]) == {remark.strip('"')}
    table.loc[0, names[0]] = 0  # The table is the caller's to change.
    with pytest.raises(InputError, match="'high' in row 5000 of column 'original_glcm_F0'"):
        read([*lines[:4999], lines[4999].replace(repr(values[4999, 0].item()), "high"), *lines[5000:]])
    with pytest.raises(InputError, match="not a regular table"):
        read([*lines[:2000], *("1," + line for line in lines[2000:])])
    with pytest.raises(InputError, match="cut off"):
        read([*lines, "06000,plain,1.5,2."])

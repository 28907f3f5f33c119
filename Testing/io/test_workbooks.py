import datetime
import zipfile
import zlib

import openpyxl
import pandas as pd
import pytest
import xlwt
from pandas.testing import assert_frame_equal

from robustrad.errors import InputError
from robustrad.io.tables.files import read_table

ROWS = [["Lung cohort"], [], ["patient", "site", "size"], ["007", "Zürich", 1.5], [8, "北京", 0]]
EXPECTED = pd.DataFrame({"patient": ["007", "8"], "site": ["Zürich", "北京"], "size": [1.5, 0]})


def saved_xlsx(path, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def saved_xls(path):
    book = xlwt.Workbook()
    book.add_sheet("cover").write(0, 0, "Read me first")
    sheet = book.add_sheet("data")
    for number, row in enumerate(ROWS):
        for place, value in enumerate(row):
            sheet.write(number, place, value)
    book.save(path)
    return path


def saved_ods(path):
    pd.DataFrame(map(pd.Series, ROWS)).to_excel(path, header=False, index=False, engine="odf")
    return path


WRITERS = {"t.xlsx": saved_xlsx, "t.xls": saved_xls, "t.ods": saved_ods}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_workbook_is_read(tmp_path, name):
    assert_frame_equal(read_table(WRITERS[name](tmp_path / name)), EXPECTED)


def test_the_content_tells_the_format(tmp_path):
    EXPECTED.to_csv(tmp_path / "text.xls", sep="\t", index=False)
    assert_frame_equal(read_table(tmp_path / "text.xls"), EXPECTED)
    assert_frame_equal(read_table(saved_xlsx(tmp_path / "book.csv")), EXPECTED)


def test_zeros_and_dates_are_as_shown_in_a_table_that_does_not_start_at_a1(tmp_path):
    def change(sheet):
        sheet["A4"], sheet["D3"], sheet["D4"] = 7, "scanned", datetime.datetime(2020, 1, 2)
        sheet.move_range("A1:D5", rows=2, cols=3)
        sheet["D6"].number_format = "000"

    expected = EXPECTED.assign(scanned=["2020-01-02", None])
    assert_frame_equal(read_table(saved_xlsx(tmp_path / "t.xlsx", change)), expected)


@pytest.mark.parametrize("cell", ["A1048576", "XFD1048576"])
def test_a_format_in_a_far_cell_is_passed_over(tmp_path, cell):
    path = saved_xlsx(tmp_path / "t.xlsx", lambda sheet: setattr(sheet[cell], "number_format", "000"))
    assert_frame_equal(read_table(path), EXPECTED)


def test_a_spreadsheet_error_is_no_empty_label(tmp_path):
    def change(sheet):
        sheet["D3"], sheet["D4"], sheet["C5"] = "label", "#N/A", "#DIV/0!"

    expected = EXPECTED.assign(size=[1.5, None], label=["#N/A", None])
    assert_frame_equal(read_table(saved_xlsx(tmp_path / "t.xlsx", change)), expected)


def test_a_value_in_a_far_cell_is_refused(tmp_path):
    with pytest.raises(InputError, match="a value far outside its table"):
        read_table(saved_xlsx(tmp_path / "t.xlsx", lambda sheet: sheet.cell(1_048_576, 16_384, "x")))


def test_a_part_that_is_longer_than_it_claims_is_refused(tmp_path):
    with zipfile.ZipFile(saved_xlsx(tmp_path / "t.xlsx"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 9999)
        part = archive.getinfo("xl/more.xml")
        part.file_size, part.CRC = 1, zlib.crc32(b" ")
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "t.xlsx")


def test_an_archive_that_is_no_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("word/document.xml", "<a/>")
    with pytest.raises(InputError, match="no workbook"):
        read_table(tmp_path / "t.xlsx")

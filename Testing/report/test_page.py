import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from robustrad.report.blocks import Bullets, Caution, Chart, Figure, Section, Series, Table
from robustrad.report.html import MAX_ROWS, render
from robustrad.study.results import Results
from support.browser import visit

RECORD = {"versions": {"robustrad": "1.2.3"}, "settings": {}}
ODD = "<script>alert('x')</script> $5^$ 患者"


def page_of(*blocks):
    return render("Title", [], [Section("Heading", blocks)], RECORD)


def cells(page):
    return re.findall(r"<td[^>]*>(.*?)</td>", page)


def test_users_text_stays_text_everywhere(tmp_path):
    figure = Figure(lambda canvas: canvas.subplots().bar([ODD], [1]), ODD)
    blocks = [ODD, Caution(ODD), Bullets([ODD]), Table(pd.DataFrame({ODD: [ODD]}), ODD), figure]
    page = render(ODD, [ODD], [Section(ODD, blocks)], RECORD | {"settings": {"site": ODD}})
    (tmp_path / "report.html").write_text(page, encoding="utf-8")

    seen = visit(tmp_path / "report.html")

    assert (seen.scripts, seen.errors, seen.requests) == (0, [], [])
    assert seen.text.count(ODD) == 11
    assert seen.ink[0] > 0.3
    picture = ElementTree.fromstring(b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert ODD in picture.itertext()


def test_a_chart_draws_every_series_by_name_and_shows_no_label():
    series = [Series.of(f"_site {number}", [number, 1], [2, np.nan], ["Smith", "Jones"]) for number in range(10)]
    chart, empty = Chart("Sites", "across", ODD, series), Chart("Nothing", "x", "y", [Series.of("none", [], [])])
    assert series[3] == Series("_site 3", [3], [2], ["Smith"])
    assert Results(sections=[Section("Heading", ["Text", chart, empty])]).charts == [chart]
    page = page_of(chart, empty)
    texts = set(ElementTree.fromstring(b64decode(re.search(r'base64,([^"]+)', page)[1])).itertext())
    assert {"across", ODD, "_site 0 (1)", "_site 7 (1)", "other (2)"} <= texts
    assert "Smith" not in page + "".join(texts)


def test_the_browser_check_notices_a_picture_that_is_not_in_the_page(tmp_path):
    (tmp_path / "page.html").write_text('<!DOCTYPE html><img src="beside.png">')
    seen = visit(tmp_path / "page.html")
    assert seen.ink == [0]
    assert seen.requests == [(tmp_path / "beside.png").as_uri()]
    assert seen.errors


def test_cells_are_rounded_for_reading():
    frame = pd.DataFrame(
        {"a": [0.123456, 12345.6, 2e-9, np.nan], "b": [True, False, True, True], "c": ["007", None, "x", "y"]}
    )
    assert cells(page_of(Table(frame))) == [
        "0.123",
        "yes",
        "007",
        "12,346",
        "no",
        "–",
        "2e-09",
        "yes",
        "x",
        "–",
        "yes",
        "y",
    ]


def test_a_long_table_is_cut_and_says_so():
    page = page_of(Table(pd.DataFrame({"n": range(500)})))
    assert len(cells(page)) == MAX_ROWS
    assert f"The first {MAX_ROWS} of 500 rows." in page


def test_the_same_results_give_the_same_page():
    figure = Figure(lambda canvas: canvas.subplots().plot([1, 3, 2]), "A line")
    assert page_of(figure) == page_of(figure)

import json
import re
import shutil
import zipfile
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import docx
import numpy as np
import pandas as pd
import pypdfium2
import pytest
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure as Canvas
from PIL import Image

import robustrad
from robustrad import InputError
from robustrad.report.blocks import Bullets, Caution, Chart, Code, Figure, Section, Series, Table
from robustrad.report.export.figure_data import data_of
from robustrad.report.export.redraw import redraw
from robustrad.report.style import drawing_of, our_look
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from support.feature_tables import QUICK, feature_table, with_time_and_amount
from support.studies import command

FIXTURE = Path(__file__).parents[1] / "fixtures/report-1.json"
SVG_TEXT = "{http://www.w3.org/2000/svg}text"
NUMBER = re.compile(r"[-+]?\d[\d,]*\.?\d*(?:e[-+]\d+)?")


def written(folder, *blocks, title="Heading"):
    FolderOutput(folder / "results", [], title).write(Results(sections=[Section(title, blocks)], summary=[title]))
    return folder / "results"


def tables_in(paper):
    tables = docx.Document(paper / "manuscript.docx").tables
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in tables]


def paragraphs_in(paper):
    return [paragraph.text for paragraph in docx.Document(paper / "manuscript.docx").paragraphs]


def text_in(path):
    """All that can be read from a file, whatever its packing."""
    content = path.read_bytes()
    if path.suffix == ".docx":
        with zipfile.ZipFile(path) as archive:
            content = b"".join(archive.read(name) for name in archive.namelist())
    if path.suffix == ".pdf":
        content += pypdfium2.PdfDocument(content)[0].get_textpage().get_text_range().encode()
    return content.decode(errors="replace")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A model's results and their export. The patients and the folder have names that can be searched for."""
    folder = tmp_path_factory.mktemp("Ward7Secret")
    table = feature_table(30, signal=2)
    table["patient"] = [f"MRN90210{number:02}" for number in range(len(table))]
    table.to_csv(folder / "features.csv", index=False)
    results = robustrad.train(folder / "features.csv", folder / "results", **QUICK)
    assert command("export", folder / "results", "-o", folder / "paper") == 0
    return results, folder / "paper"


def test_every_number_in_the_word_file_is_the_results(study):
    results, paper = study
    blocks = [block for section in results.sections for block in section.blocks]
    frames = [block.frame for block in blocks if isinstance(block, Table)]
    compared = 0
    for number, (frame, (header, *rows)) in enumerate(zip(frames, tables_in(paper), strict=True), 1):
        assert header == list(frame.columns)
        saved = pd.read_csv(paper / f"tables/table-{number:02}.csv", dtype=str, keep_default_na=False).to_numpy()
        for value, shown, kept in zip(frame.to_numpy(object).ravel(), np.ravel(rows), saved.ravel(), strict=True):
            if isinstance(value, str):
                assert shown == value
                assert kept in (value, f"'{value}")
            elif pd.notna(value) and not isinstance(value, bool):
                assert float(shown.replace(",", "")) == pytest.approx(value, rel=5e-3)
                assert float(kept) == value
            compared += len(NUMBER.findall(shown))
    assert compared > 50

    paragraphs = paragraphs_in(paper)
    assert [text for text in [*results.summary, *blocks] if isinstance(text, str) and text not in paragraphs] == []
    captions = [re.sub(r"^(Figure|Table) \d+\. ", "", text) for text in paragraphs if re.match(r"\w+ \d+\. ", text)]
    assert captions == [block.caption for block in blocks if isinstance(block, Table | Figure | Chart)]
    auc = json.loads((paper.parent / "results/metrics.json").read_bytes())["auc"]
    cells = {row[0]: row[1] for table in tables_in(paper) for row in table}
    assert [*map(float, NUMBER.findall(cells["AUC"]))] == [round(auc[end], 2) for end in ("value", "low", "high")]


def test_the_checklists_leave_to_the_authors_what_the_study_does_not_show(study):
    evidence = {row[0]: row[-1] for table in tables_in(study[1]) for row in table}
    assert evidence["Segmentation"] == evidence["External test"] == "For the authors"
    assert "patient" in evidence["Partitioning without leakage"]
    assert "Methods" in paragraphs_in(study[1])


def test_each_figure_has_a_columns_width_legible_type_and_its_fonts(study):
    results, paper = study
    figures = [block for section in results.sections for block in section.blocks if isinstance(block, Figure | Chart)]
    widths = set()
    for number in range(1, len(figures) + 1):
        stem = paper / f"figures/figure-{number:02}"
        pdf = stem.with_suffix(".pdf").read_bytes()
        widths.add(width := round(pypdfium2.PdfDocument(pdf)[0].get_width() / 72 * 25.4))
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        with Image.open(stem.with_suffix(".tiff")) as tiff:
            assert (tiff.info["dpi"], tiff.mode) == ((600, 600), "RGB")
            assert tiff.width == pytest.approx(width / 25.4 * 600, abs=1)
        svg = stem.with_suffix(".svg").read_text(encoding="utf-8")
        texts = list(ElementTree.fromstring(svg).iter(SVG_TEXT))
        assert min(float(re.search(r"([\d.]+)px", text.get("style"))[1]) for text in texts) >= 6
        embedded = TTFont(BytesIO(b64decode(re.search(r"font/ttf;base64,([^)]+)", svg)[1]))).getBestCmap()
        assert {ord(letter) for text in texts for letter in text.text} <= set(embedded)
        assert len(pd.read_csv(stem.with_suffix(".csv")))
    assert widths == {85, 175}
    assert len(docx.Document(paper / "manuscript.docx").inline_shapes) == len(figures)


def test_no_exported_file_names_a_patient_or_a_path(study):
    paper = study[1]
    assert "MRN9021007" in text_in(paper.parent / "results/predictions.csv")
    files = [paper.parent / "results/report.json", *(path for path in paper.rglob("*") if path.is_file())]
    assert [path.name for path in files if re.search("MRN90210|Ward7Secret", text_in(path))] == []
    about = docx.Document(paper / "manuscript.docx").core_properties
    assert (about.author, about.last_modified_by) == ("", "")


def test_a_charts_labels_stay_out_of_its_data(tmp_path):
    chart = Chart("Cases", "across", "up", [Series.of("site", [1, 2], [0.1 + 0.2, 4], ["Smith", "Jones"])])
    robustrad.export(results := written(tmp_path, chart), tmp_path)
    assert (
        tmp_path / "figures/figure-01.csv"
    ).read_text() == "series,across,up\nsite,1,0.30000000000000004\nsite,2,4\n"
    assert "Smith" not in (results / "report.json").read_text()


def test_users_text_stays_text(tmp_path):
    odd, shown = "=1+$x^$ <b>&\x07\x00é\udce9", r"=1+$x^$ <b>&\x07\x00éé"
    bars = Figure(lambda canvas: canvas.subplots().barh([odd[:-1] + "é"], [1]), odd)
    chart = Chart(odd, odd, "y", [Series.of(odd, [1, 2], [1, 2])], lines=True)
    blocks = [odd, Caution(odd), Bullets([odd]), Code(odd), Table(pd.DataFrame({odd: [odd]}), odd), bars, chart]
    robustrad.export(results := written(tmp_path, *blocks, title=odd), paper := tmp_path / "paper")

    assert sum(shown in text for text in paragraphs_in(paper)) == 10
    assert tables_in(paper) == [[[shown], [shown]]]
    assert (paper / "tables/table-01.csv").read_text(encoding="utf-8") == f"'{shown}\n" * 2
    for figure in ("figure-01", "figure-02"):
        assert shown in ElementTree.parse(paper / f"figures/{figure}.svg").getroot().itertext()
        assert shown in text_in(paper / f"figures/{figure}.pdf")
        assert f"'{shown}" in pd.read_csv(paper / f"figures/{figure}.csv").to_numpy(str)
    in_page = re.search(r'base64,([^"]+)', (results / "report.html").read_text(encoding="utf-8"))[1]
    assert shown in ElementTree.fromstring(b64decode(in_page)).itertext()


def test_letters_come_from_other_fonts_and_those_that_none_has_are_named(tmp_path):
    chart = Chart(
        "Title", "x \U0010fffd", "y \U0001d504", [Series.of("a", [1], [1])]
    )  # Matplotlib's STIX has the second.
    summary = robustrad.export(written(tmp_path, chart), tmp_path / "paper").summary
    assert "No installed font has the characters \U0010fffd." in summary[-1]
    fonts = re.findall(rb"/BaseFont /\w+\+(\S+)", (tmp_path / "paper/figures/figure-01.pdf").read_bytes())
    assert [name for name in fonts if not name.startswith((b"DejaVuSans", b"LastResort"))]


def test_a_table_too_long_for_word_says_where_the_rest_is(tmp_path):
    robustrad.export(written(tmp_path, Table(pd.DataFrame({"n": range(300)}), "Counts.")), tmp_path)
    assert len(tables_in(tmp_path)[0]) == 201
    assert "Table 1. Counts. Only a part is shown; tables/table-01.csv has it all." in paragraphs_in(tmp_path)
    assert len(pd.read_csv(tmp_path / "tables/table-01.csv")) == 300


def draw_many_kinds(canvas):
    curves, bars, cells, picture = canvas.subplots(2, 2).ravel()
    curves.step([1, 10, 100], [3, 1, 2], "o--", where="post", label="steps")
    curves.fill_between([1, 100], [0, 1], [1, 1.5], color="orange", alpha=0.4, label="band")
    curves.scatter([2, 30], [2, 2.5], [20, 90], ["red", "green"], marker="^")
    curves.axhline(2.8, color="black")
    curves.annotate("here", (10, 1), (8, 30), textcoords="offset points", arrowprops={"arrowstyle": "->"})
    curves.set(xscale="log", xlabel="time", title="Curves")
    curves.xaxis.set_major_formatter("{x:g}")
    curves.legend(loc="lower right")
    bars.bar(["low", "high"], [2e7, 5e7], yerr=[1e7, 5e6])
    bars.twinx().plot([0, 1], [1, 0], color="black")
    cells.pcolormesh([[1, 2], [3, np.nan]])
    picture.imshow([[1, 2, 3], [4, 5, 9]], cmap="gray")


def draw_with_colour_bar(canvas):
    canvas.colorbar(canvas.subplots().imshow([[1, 2], [4, 3]]), label="value")


def pixels(canvas):
    canvas.savefig(file := BytesIO(), format="png", dpi=72)
    return np.asarray(Image.open(file).convert("L").reduce(3), float)


def test_a_stored_figure_looks_like_the_reports():
    table = with_time_and_amount(feature_table(40, signal=2))
    survival = robustrad.train(table, time="days", event="died", max_features=2, **QUICK)
    figures = [block for section in survival.sections for block in section.blocks if isinstance(block, Figure)]
    for figure in [Figure(draw_many_kinds, "Kinds"), Figure(draw_with_colour_bar, "Bar"), *figures]:
        drawing = drawing_of(figure)
        if any(panel.legend and panel.legend.place == "outside" for panel in drawing.panels):
            continue  # Such a legend is moved on purpose.
        with our_look():
            figure.draw(canvas := Canvas(figure.size, layout="constrained"))
            original, again = pixels(canvas), pixels(redraw(drawing, figure.size[0]))
        assert np.corrcoef(original.ravel(), again.ravel())[0, 1] > 0.9, figure.caption


def test_a_figures_data_are_the_values_that_it_draws():
    data = data_of(drawing_of(Figure(draw_many_kinds, "Kinds"))).set_index("mark")
    assert data[data["series"] == "steps"][["x: time", "y"]].to_numpy().tolist() == [[1, 3], [10, 1], [100, 2]]
    assert data.loc["bar", ["x label", "y"]].to_numpy().tolist() == [["low", 2e7], ["high", 5e7]]
    assert data.loc["cell", "value"].dropna().tolist() == [1, 2, 3, 1, 2, 3, 4, 5, 9]


def test_a_large_image_is_thinned_and_its_colour_bar_is_no_data():
    ramp = np.add.outer(np.arange(1200.0), np.zeros(30))
    data = data_of(drawing_of(Figure(lambda canvas: canvas.colorbar(canvas.subplots().imshow(ramp)), "Map")))
    assert len(data) == 400 * 10
    assert data["value"].tolist() == pytest.approx(data["y"].tolist())


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "results").mkdir()
    return Path(shutil.copy(FIXTURE, tmp_path / "results/report.json"))


def test_the_first_format_is_exported(stored, tmp_path):
    contents = robustrad.export(stored.parent, tmp_path, page_width=190).table
    assert contents["item"].tolist() == ["Table 1", "Figure 1", "Figure 2"]
    assert tables_in(tmp_path) == [[["name", "value", "kept"], ["a", "0.123", "yes"], ["b", "–", "no"]]]
    assert pd.read_csv(tmp_path / "figures/figure-01.csv")["y"].tolist() == [0.5, 0.75]
    assert pd.read_csv(tmp_path / "figures/figure-02.csv").query("mark == 'bar'")["y"].tolist() == [2e7, 5e7]
    assert Image.open(tmp_path / "figures/figure-02.tiff").width == 4488


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "newer RobustRadiomics"),
        ('"sections":[', '"sections":', "is damaged"),
        ('"kind":"table"', '"kind":"chair"', "is damaged"),
        ('"colour":"#', '"colour":"?', "is damaged"),
        ('"size":[5.2,3.5]', '"size":[0,3.5]', "is damaged"),
    ],
)
def test_a_report_that_cannot_be_read_is_refused(stored, tmp_path, old, new, message):
    stored.write_text(stored.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        robustrad.export(stored.parent, tmp_path / "paper")
    assert not (tmp_path / "paper").exists()


def test_a_folder_without_the_reports_data_gets_its_remedy(tmp_path):
    with pytest.raises(InputError, match="holds no report"):
        robustrad.export(tmp_path, tmp_path / "paper")
    (tmp_path / "report.html").write_text("<!DOCTYPE html>")
    with pytest.raises(InputError, match=r"a release before 'export'.*Run the same command again"):
        robustrad.export(tmp_path, tmp_path / "paper")
    with pytest.raises(InputError, match="is not a folder"):
        robustrad.export(tmp_path / "report.html", tmp_path / "paper")


@pytest.mark.parametrize("name", ["manuscript.docx", "export.json", "tables/table-01.csv", "tables"])
def test_a_file_that_is_not_ours_is_never_replaced(tmp_path, name):
    results, mine = written(tmp_path, Table(pd.DataFrame({"n": [1]}))), tmp_path / "paper" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match=r"not written by robustrad|is a file"):
        robustrad.export(results, tmp_path / "paper")
    assert {path: path.read_text() for path in (tmp_path / "paper").rglob("*") if path.is_file()} == {mine: "mine"}


def test_a_second_export_replaces_only_its_own_unedited_files(tmp_path):
    tables, paper = [Table(pd.DataFrame({"n": [number]})) for number in range(3)], tmp_path / "paper"
    robustrad.export(written(tmp_path, *tables), paper)
    (paper / "tables/table-03.csv").write_text("edited")
    robustrad.export(written(tmp_path, tables[2]), paper)
    left = {path.name: path.read_text() for path in (paper / "tables").iterdir()}
    assert left == {"table-01.csv": "n\n2\n", "table-03.csv": "edited"}

    (paper / "manuscript.docx").write_text("a week's work")
    with pytest.raises(InputError, match="was changed since"):
        robustrad.export(tmp_path / "results", paper)
    assert (paper / "manuscript.docx").read_text() == "a week's work"

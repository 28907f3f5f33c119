"""The report as a Word file, with numbered tables and figures."""

from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import docx
import numpy as np
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from robustrad.report.blocks import cell_text
from robustrad.report.export.formats import Printed
from robustrad.report.export.stored import StoredTable, StoredText

MOST_ROWS, MOST_COLUMNS = 200, 24
_PAGE, _MARGIN = (Mm(210), Mm(297)), Mm(17.5)
_TEXT_WIDTH, _FIGURE_HEIGHT = _PAGE[0] - 2 * _MARGIN, Mm(230)
_LETTER, _AVERAGE_LETTER, _CELL_MARGINS = Pt(4.5), Pt(4), Pt(12)  # In a table.
_STYLES = {"paragraph": "Normal", "caution": "Caution", "bullet": "List Bullet", "code": "Code"}


class Manuscript:
    """Collects a report's blocks in their order."""

    def __init__(self, title: str, release: str) -> None:
        self._document: Any = docx.Document()
        page = self._document.sections[0]
        page.page_width, page.page_height = _PAGE
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
        page.footer_distance = Mm(8)
        page.footer.paragraphs[0].text = f"Made with RobustRadiomics {release}, a research tool."
        about = self._document.core_properties
        about.title = about.author = about.last_modified_by = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        self._add_styles()
        self._document.add_heading(title, 0)

    def add_heading(self, title: str) -> None:
        self._document.add_heading(title, 1)

    def add_text(self, block: StoredText) -> None:
        self._document.add_paragraph(block.text, _STYLES[block.kind])

    def add_figure(self, name: str, caption: str, figure: Printed) -> None:
        width, height = map(Inches, figure.size)
        paragraph = self._document.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        fitting = min(1, _TEXT_WIDTH / width, _FIGURE_HEIGHT / height)
        paragraph.add_run().add_picture(BytesIO(figure.preview), width=round(fitting * width))
        self._add_caption(name, caption)

    def add_table(self, name: str, table: StoredTable, file: str) -> None:
        """``file`` has the whole of a table that is too large for a page."""
        is_cut = len(table.rows) > MOST_ROWS or len(table.columns) > MOST_COLUMNS
        caption = self._add_caption(name, table.caption + f" Only a part is shown; {file} has it all." * is_cut)
        caption.paragraph_format.keep_with_next = True
        header, rows = table.columns[:MOST_COLUMNS], [row[:MOST_COLUMNS] for row in table.rows[:MOST_ROWS]]
        if not header:
            return
        texts = [header, *([*map(cell_text, row)] for row in rows)]
        numeric = [all(row[at] is None or type(row[at]) in (int, float) for row in rows) for at in range(len(header))]
        grid = self._document.add_table(0, len(header))
        grid.autofit = False
        for column, width in zip(grid.columns, _widths(texts), strict=True):
            column.width = width
        for number, line in enumerate(texts):
            row = grid.add_row()
            rules = {"top": number == 0, "bottom": number in (0, len(rows))}
            _keep_whole(row, is_header=number == 0)
            for cell, text, is_number in zip(row.cells, line, numeric, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = "Cell"  # By its identifier: looking a style up by name takes most of the time.
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else None
                paragraph.paragraph_format.keep_with_next = number < min(len(rows), 12)
                run = paragraph.add_run(text)
                run.bold = number == 0
                _rule(cell, [side for side, ruled in rules.items() if ruled])
            if number and table.blank and rows[number - 1][-1] is None:
                run.text, run.font.highlight_color = table.blank, WD_COLOR_INDEX.YELLOW
        self._document.add_paragraph(style="Cell")

    def content(self) -> bytes:
        self._document.save(file := BytesIO())
        return file.getvalue()

    def _add_caption(self, name: str, caption: str) -> Any:
        paragraph = self._document.add_paragraph(style="Caption")
        paragraph.add_run(f"{name}. ").bold = True
        paragraph.add_run(caption)
        return paragraph

    def _add_styles(self) -> None:
        styles = self._document.styles
        styles["Normal"].font.name, styles["Normal"].font.size = "Arial", Pt(10)
        for name in ("Title", "Heading 1", "Caption"):
            styles[name].font.color.rgb = RGBColor(0, 0, 0)
        styles["Caption"].font.bold, styles["Footer"].font.size = False, Pt(7)
        for name in ("Caution", "Code", "Cell"):
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        styles["Caution"].font.italic = True
        styles["Code"].font.name, styles["Code"].font.size = "Courier New", Pt(8)
        styles["Cell"].font.size, spacing = Pt(8), styles["Cell"].paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1.5), Pt(1.5), 1


def _widths(texts: list[list[str]]) -> list[int]:
    """Each column gets room for its longest word, and the rest goes to those whose cells would wrap."""
    columns = list(zip(*texts, strict=True))
    words = [
        max((len(word) + 0.4 * sum(map(str.isupper, word)) for cell in column for word in cell.split()), default=1)
        for column in columns
    ]
    cells = [max([len(column[0]) // 2, *map(len, column[1:])]) for column in columns]
    least = np.minimum(words, 30) * _LETTER + _CELL_MARGINS
    wanted = np.maximum(np.minimum(cells, 70) * _AVERAGE_LETTER + _CELL_MARGINS, least)
    share = np.clip((_TEXT_WIDTH - least.sum()) / max((wanted - least).sum(), 1), 0, 1)
    widths = least + share * (wanted - least)
    return [int(width) for width in widths * min(1.25, _TEXT_WIDTH / widths.sum())]


def _keep_whole(row: Any, is_header: bool) -> None:
    """Keeps the row on one page, and repeats a header on each. python-docx has no call for these, nor for rules."""
    for tag in ["cantSplit", *["tblHeader"] * is_header]:
        row._tr.get_or_add_trPr().append(parse_xml(f"<w:{tag} {nsdecls('w')}/>"))


def _rule(cell: Any, sides: list[str]) -> None:
    if sides:
        rules = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
        cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>"))

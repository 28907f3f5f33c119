"""A figure in the file formats that journals take. None of them records a date, a user or a path."""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from robustrad.report.export.drawing import Drawing
from robustrad.report.export.redraw import redraw
from robustrad.report.style import FONT, our_look, svg_of

DPI = 600
MM_PER_INCH = 25.4
_WIDEST_FOR_A_COLUMN = 5.4  # Inches in the report.
_PREVIEW_REDUCTION = 2


@dataclass(frozen=True)
class Printed:
    files: dict[str, bytes]
    """By suffix."""
    preview: bytes
    """A PNG for the Word file."""
    size: tuple[float, float]
    """In inches."""
    missing: set[str]
    """The characters that no installed font has."""


def printed(drawing: Drawing, column_width: float, page_width: float) -> Printed:
    """The figure at the width of a column or, if it is a wide one, of the page. Widths are in millimetres."""
    width = (column_width if drawing.size[0] <= _WIDEST_FOR_A_COLUMN else page_width) / MM_PER_INCH
    with our_look():
        texts = _texts_of(figure := redraw(drawing, width))
    fallbacks, missing = _fonts_for({letter for text in texts for letter in text.get_text()})
    with our_look({"font.family": [FONT, *fallbacks, "sans-serif"], "pdf.fonttype": 42}):
        figure = redraw(drawing, width) if fallbacks else figure
        figure.set_dpi(DPI)
        (canvas := FigureCanvasAgg(figure)).draw()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
        figure.set_layout_engine("none")  # So that the three formats share one layout.
        figure.savefig(pdf := BytesIO(), format="pdf", metadata=dict.fromkeys(("Creator", "Producer", "CreationDate")))
        svg = _with_fonts(svg_of(figure), _texts_of(figure))
    pixels.save(tiff := BytesIO(), "TIFF", compression="tiff_lzw", dpi=(DPI, DPI))
    pixels.reduce(_PREVIEW_REDUCTION).save(preview := BytesIO(), "PNG", compress_level=3)
    files = {"pdf": pdf.getvalue(), "svg": svg, "tiff": tiff.getvalue()}
    return Printed(files, preview.getvalue(), (width, figure.get_figheight()), missing)


def _texts_of(figure: Figure) -> list[Text]:
    for axes in figure.axes:  # Ticks get their text only when they are asked for it.
        axes.get_xticklabels(), axes.get_yticklabels()
    return figure.findobj(Text)


def _fonts_for(letters: set[str]) -> tuple[list[str], set[str]]:
    """The installed fonts that supply what ours lacks, such as Chinese, and the letters that none has."""
    needed: list[str] = []
    missing = _lacking(_font_file(FONT), {letter for letter in letters if not letter.isspace()})
    for name in _installed_families() if missing else ():
        if (left := _lacking(_font_file(name), missing)) != missing:
            needed.append(name)
        if not (missing := left):
            break
    return needed, missing


def _lacking(file: str, letters: set[str]) -> set[str]:
    font = font_manager.get_font(file)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


def _installed_families() -> list[str]:
    """Those with a regular face. Matplotlib lists the fonts only once, so any that came later are added."""
    fonts = font_manager.fontManager
    for file in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in fonts.ttflist}):
        with suppress(OSError, RuntimeError):  # A font that it cannot draw, such as one of coloured bitmaps.
            fonts.addfont(file)
    regular = {font.name for font in fonts.ttflist if (font.style, font.weight) == ("normal", 400)}
    return sorted(name for name in regular if not name.startswith("Last Resort"))  # That has only placeholders.


def _font_file(name: str, weight: str = "normal") -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[name], weight=weight))


def _with_fonts(svg: bytes, texts: Iterable[Text]) -> bytes:
    """Embeds the letters that the picture uses, so that its text stays text and looks the same everywhere."""
    letters: dict[str, str] = {}
    for text in texts:
        letters[str(text.get_fontweight())] = letters.get(str(text.get_fontweight()), "") + text.get_text()
    faces = ""
    for weight, used in letters.items():
        font = TTFont(_font_file(FONT, weight), recalcTimestamp=False)
        cutter = subset.Subsetter(subset.Options(hinting=False, drop_tables=["FFTM", "GPOS", "GSUB", "GDEF", "MATH"]))
        cutter.populate(text=used)
        cutter.subset(font)
        font.save(file := BytesIO())
        source = f"url(data:font/ttf;base64,{b64encode(file.getvalue()).decode()})"
        faces += f"@font-face{{font-family: '{FONT}'; font-weight: {weight}; src: {source}}}"
    return svg.replace(b"</style>", faces.encode() + b"</style>", 1)

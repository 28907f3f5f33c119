"""Turns a results folder into the files of a submission."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import read_mapping, reading, write_json
from robustrad.io.together import finish_interrupted, replacing_together
from robustrad.report.export.figure_data import data_of
from robustrad.report.export.formats import printed
from robustrad.report.export.stored import StoredFigure, StoredReport, StoredTable, damaged, read_report
from robustrad.report.export.word import Manuscript
from robustrad.runtime.progress import announce
from robustrad.settings.export import ExportSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import FilePath
from robustrad.study.output import require_writable, write_staged
from robustrad.study.ownership import REPORT, REPORT_DATA, digest_of, not_ours
from robustrad.study.results import Results
from robustrad.wording import caution, listing, number_of

MANUSCRIPT, MANIFEST = "manuscript.docx", "export.json"
_FORMAT = "robustrad-export"
_DRAWING = "Drawing the figures for print"
_MOST_BYTES = 256 << 20


def export(results: FilePath, output: FilePath, **settings: Annotated[Any, ExportSettings]) -> Results:
    """Turn a results folder into figures, tables and a Word file for a journal.

    Each figure becomes PDF, SVG and TIFF at 600 dpi, with its data as CSV. Each table becomes CSV. The Word file has
    the report's text, tables, figures, methods and checklists. Nothing is computed again.

    Args:
        results: A folder with a report, which run, train or another command wrote.
        output: The folder for the submission.
        **settings: Those of ``ExportSettings``.

    Example:
        >>> robustrad.export("results", "paper", column_width=90).table
    """
    widths, folder, source = parse(ExportSettings, settings), Path(output), Path(results) / REPORT_DATA
    report = _report_in(source)
    require_writable(folder)
    finish_interrupted(folder, MANIFEST)
    earlier = _unchanged_files(folder)
    _require_free(folder, [MANUSCRIPT, *_names(report)], earlier)
    try:
        files, contents, missing = _submission(report, widths)
    except (ValueError, LookupError, ArithmeticError) as error:  # Well-formed, but with values that no report has.
        raise damaged(str(source)) from error
    with replacing_together(folder, MANIFEST, earlier) as staged:
        for name, content in files.items():
            write_staged(content, staged, name, folder)
        digests = {name: digest_of(staged / name) for name in files}
        write_json({"format": _FORMAT, "version": 1, "digests": digests}, staged / MANIFEST)
    figures = int(contents["item"].str.startswith("Figure").sum())
    summary = [
        f"Exported {number_of(figures, 'figure')} and {number_of(len(contents) - figures, 'table')}, with the text, "
        f"to {folder}."
    ]
    if missing:
        remedy = "The PDF and TIFF figures show boxes for them. Install a font that has them, or use other names."
        summary.append(caution(f"No installed font has the characters {listing(sorted(missing))}. {remedy}"))
    return Results({"contents": contents}, summary=summary, written=[folder / MANUSCRIPT])


def _report_in(source: Path) -> StoredReport:
    folder = source.parent
    if not folder.is_dir():
        raise InputError(f"'{folder}' is not a folder. Give the results folder, which holds {REPORT}.")
    if not source.is_file() and (folder / REPORT).is_file():
        raise InputError(
            f"'{folder}' has a report but no {REPORT_DATA}, so it comes from a release before 'export', or that file "
            "was removed. Run the same command again with this release, then export."
        )
    if not source.is_file():
        raise InputError(f"'{folder}' holds no report. Give a folder that run, train or another command wrote.")
    with reading(source):
        if source.stat().st_size > _MOST_BYTES:
            raise damaged(str(source))
        return read_report(source.read_bytes(), str(source))


def _numbered(report: StoredReport) -> Iterator[tuple[object, str, str]]:
    """Each section's title and each block, with a table's or figure's name in the text and the stem of its files."""
    counts = {"figure": 0, "table": 0}
    for section in report.sections:
        yield section.title, "", ""
        for block in section.blocks:
            if (kind := block.kind) in counts:
                counts[kind] += 1
                yield block, f"{kind.capitalize()} {counts[kind]}", f"{kind}s/{kind}-{counts[kind]:02}"
            else:
                yield block, "", ""


def _names(report: StoredReport) -> Iterator[str]:
    for block, _, stem in _numbered(report):
        suffixes = ("pdf", "svg", "tiff", "csv") if isinstance(block, StoredFigure) else ("csv",) if stem else ()
        yield from (f"{stem}.{suffix}" for suffix in suffixes)


def _submission(report: StoredReport, widths: ExportSettings) -> tuple[dict[str, object], pd.DataFrame, set[str]]:
    """The files by name, the list of tables and figures, and the characters that could not be drawn."""
    manuscript, contents, missing = Manuscript(report.title, report.release), [], set()
    files: dict[str, object] = {}
    block: Any
    total, done = sum(isinstance(block, StoredFigure) for block, _, _ in _numbered(report)), count()
    announce(_DRAWING, next(done), total)
    for block, name, stem in _numbered(report):
        if isinstance(block, StoredFigure):
            figure = printed(block.drawing, widths.column_width, widths.page_width)
            files |= {f"{stem}.{suffix}": content for suffix, content in figure.files.items()}
            files[f"{stem}.csv"] = block.data.frame() if block.data else data_of(block.drawing)
            manuscript.add_figure(name, block.caption, figure)
            missing |= figure.missing
            announce(_DRAWING, next(done), total)
        elif isinstance(block, StoredTable):
            files[f"{stem}.csv"] = block.frame()
            manuscript.add_table(name, block, f"{stem}.csv")
        elif isinstance(block, str):
            manuscript.add_heading(block)
        else:
            manuscript.add_text(block)
        if name:
            contents.append((name, stem, block.caption))
    table = pd.DataFrame(contents, columns=["item", "files", "caption"], dtype="str")
    return files | {MANUSCRIPT: manuscript.content()}, table, missing


def _unchanged_files(folder: Path) -> list[str]:
    """What an earlier export wrote to the folder and nobody has edited since."""
    if not (path := folder / MANIFEST).exists():
        return []
    manifest = {}
    with suppress(InputError):
        manifest = read_mapping(path)
    if manifest.get("format") != _FORMAT or not isinstance(digests := manifest.get("digests"), dict):
        raise not_ours(path)
    present = [folder / MANUSCRIPT, *folder.glob("figures/figure-*"), *folder.glob("tables/table-*")]
    named = {file.relative_to(folder).as_posix(): file for file in present if file.is_file()}
    return [name for name, file in named.items() if digests.get(name) == digest_of(file)]


def _require_free(folder: Path, names: list[str], replaceable: list[str]) -> None:
    for name in names:
        require_writable((folder / name).parent)
        if (folder / name).exists() and name not in replaceable:
            raise not_ours(folder / name)

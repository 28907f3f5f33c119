"""Gives back a folder's results, if they are as they were written and nothing that they came from has changed."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Self, cast
from zipfile import BadZipFile

import numpy as np

from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.files import atomic
from robustrad.io.images.files import chosen_volume, files_of, read_layers
from robustrad.io.together import finish_interrupted
from robustrad.report.blocks import Block, Canvas, Chart, Figure, Section
from robustrad.runtime.cache import Cache, content_digest
from robustrad.settings.sources import AUTO
from robustrad.study.file import Request
from robustrad.study.measure import cohort_files
from robustrad.study.output import FolderOutput, cache_of
from robustrad.study.ownership import REPORT_DATA, digest_of, our_record
from robustrad.study.results import Results
from robustrad.study.snapshot import from_arrays, to_arrays
from robustrad.tables.origin import files_describing
from robustrad.tables.record import FOLDER_RECORD
from robustrad.volume import Volume

_LIBRARIES = ("matplotlib", "pillow", "pyjpegls", "tifffile")
"""Those that bear on results, besides the ones that every result records."""
_SHARE_OF_CACHE = 0.5  # More would push out the cases.
_DAMAGE = OSError, EOFError, BadZipFile, ValueError, TypeError, LookupError, AttributeError


@dataclass(frozen=True)
class LastRun:
    """The cache's one entry for a results folder. ``key`` is a digest of all that was asked, except the title."""

    request: Request
    folder: Path
    cache: Cache
    key: str

    @classmethod
    def of(cls, request: Request, folder: Path) -> Self | None:
        """None if the request holds more than plain data, so that a change could go unseen."""
        settings, cohort = replace(request.settings, title=""), request.cohort
        asked = [settings, request.preset, request.params, request.suv, request.convention, request.maps]
        try:
            arrays = to_arrays([asked, cohort.table, cohort.notes, repr(cohort.rows)])
        except TypeError:
            return None
        cache = Cache.for_settings(cache_of(folder), [arrays, [*map(version, _LIBRARIES)]])
        files = list(dict.fromkeys(file for path in dict.fromkeys(_inputs(request)) for file in files_of(path)))
        contents = cache.settings_digest, files, _digests(content_digest, files)
        return cls(request, folder, cache, sha256(repr(contents).encode()).hexdigest())

    @property
    def _entry(self) -> Path:
        return self.cache.folder / sha256(os.fsencode(self.folder.resolve())).hexdigest()[:40]

    def results(self) -> Results | None:
        """The results, with the report under today's title; or None if they must be made again."""
        try:
            finish_interrupted(self.folder, FOLDER_RECORD)
            with self._entry.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                if arrays["key"].item() != self.key:
                    return None
                title, digests, in_files, parts = cast(tuple, from_arrays(arrays))
            if _digests(digest_of, [self.folder / name for name in digests]) != list(digests.values()):
                return None
            results = self._completed(Results(**parts), in_files)
        except _DAMAGE:
            return None
        if title != self.request.settings.title:
            FolderOutput(self.folder, self.request.inputs, self.request.settings.title).retitle()
            self.keep(results)
        with suppress(OSError):
            os.utime(self._entry)  # It counts as used.
        return replace(results, reused=True)

    def keep(self, results: Results) -> None:
        """Remember results that have just been written. If they cannot be kept, the next run makes them again."""
        if not (record := our_record(self.folder / FOLDER_RECORD)):
            return
        in_files = {name: callable(file) for name, file in results.files.items() if _stays_on_disk(file)}
        parts = vars(results) | {
            "files": {name: None if name in in_files else file for name, file in results.files.items()},
            "written": [path.relative_to(self.folder) for path in results.written],
            "sections": [replace(section, blocks=[*map(_as_kept, section.blocks)]) for section in results.sections],
        }
        with suppress(InputError, OSError, TypeError):
            digests = record.digests | {FOLDER_RECORD: digest_of(record.path)}
            arrays = to_arrays([self.request.settings.title, digests, in_files, parts])
            if sum(array.nbytes for array in arrays.values()) < _SHARE_OF_CACHE * self.cache.most_bytes:
                with atomic(self._entry) as scratch, scratch.open("wb") as file:
                    np.savez(file, allow_pickle=False, key=self.key, **arrays)
                self.cache.trim()

    def _completed(self, results: Results, in_files: dict[str, bool]) -> Results:
        """With what only the folder holds: the images, and what each figure shows."""
        report, numbers = (self.folder / REPORT_DATA).read_bytes(), count()

        def drawable(block: Block) -> Block:
            if isinstance(block, Figure | Chart):
                draw = partial(_draw_stored, report, next(numbers))
                return replace(block, draw=draw) if isinstance(block, Figure) else block
            return block

        for name, is_lazy in in_files.items():
            read = partial(_read_back, (self.folder / name).absolute())
            results.files[name] = read if is_lazy else read()
        return replace(
            results,
            sections=[Section(section.title, [*map(drawable, section.blocks)]) for section in results.sections],
            written=[self.folder / name for name in results.written],
        )


def _inputs(request: Request) -> Iterator[Path]:
    """The files and folders that are still to be read. The study file and the cohort's tables have been."""
    yield from cohort_files(request.cohort)
    if isinstance(request.params, str | os.PathLike) and request.params != AUTO:
        yield Path(request.params)
    model = request.settings.model
    for table in map(Path, model.external or ()):
        yield from (table, *files_describing(table))
        for patient_column in dict.fromkeys([None, model.patient_column]):
            with suppress(InputError):  # It names no scans, or has no such column.
                yield from cohort_files(read_cohort(table, None, patient_column))


def _digests(digest: Callable[[Path], object], files: Iterable[Path]) -> list[object]:
    """Of a file that cannot be read, the reason stands for the content."""

    def of(file: Path) -> object:
        try:
            return digest(file)
        except OSError as error:
            return error.errno

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(of, files))


def _stays_on_disk(file: object) -> bool:
    return callable(file) or isinstance(file, Volume)


def _as_kept(block: Block) -> Block:
    """A chart's guides are a function, so such a chart is kept as a figure that still carries its points."""
    if isinstance(block, Chart) and block.guides:
        return Figure(lambda _: None, block.caption, block.size, block.data, block)
    return block


def _read_back(path: Path) -> Volume | bytes:
    is_image = path.name.endswith((".nrrd", ".nii", ".nii.gz"))
    return chosen_volume(read_layers(path)) if is_image else path.read_bytes()


def _draw_stored(report: bytes, number: int, canvas: Canvas) -> None:
    from robustrad.report.export.redraw import redraw
    from robustrad.report.export.stored import StoredFigure, read_report

    blocks = (block for section in read_report(report, REPORT_DATA).sections for block in section.blocks)
    redraw(
        [block for block in blocks if isinstance(block, StoredFigure)][number].drawing, canvas.get_figwidth(), canvas
    )

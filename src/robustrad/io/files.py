"""Reads text and settings files, and writes files so that they appear whole or not at all."""

import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from robustrad.errors import InputError
from robustrad.settings.sources import FilePath

MAX_SETTINGS_BYTES = 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "cp932"]


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Yields a scratch path with the same suffixes, and renames it to ``path`` if the block succeeds."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    scratch = path.with_name(f".{os.urandom(4).hex()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Close it if a program has it open, or choose another output."
        ) from None


def write_bytes(content: bytes, path: FilePath) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(text: str, path: FilePath) -> None:
    write_bytes(text.encode(), path)


def write_json(content: Any, path: FilePath) -> None:
    """Writes strict JSON: NumPy values become plain ones, and NaN and infinity become null."""
    from pydantic_core import to_json

    write_bytes(to_json(content, indent=2, inf_nan_mode="null", fallback=lambda value: value.tolist()) + b"\n", path)


def protect(inputs: Iterable[FilePath], outputs: Iterable[FilePath]) -> None:
    """Refuses an output that is one of the inputs, under whatever name or link."""
    taken = [Path(output) for output in outputs if Path(output).is_file()]
    for source in map(Path, inputs if taken else ()):
        for output in taken:
            if source.exists() and output.samefile(source):
                raise InputError(f"The output {output} is also an input, and would be lost. Choose another output.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to open or read the file into an InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path.absolute()}. Check the path.") from None
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path}. Crop or split it, or use fewer --jobs.") from None
    except (OSError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def as_text(content: bytes, path: Path) -> io.TextIOWrapper:
    """Decodes a file's bytes. Valid UTF-8 is read as UTF-8, even where another encoding looks tidier."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8 (in Excel: 'CSV UTF-8').")
    encoding = max(matches, key=lambda match: match.encoding == "utf_8").encoding
    return io.TextIOWrapper(io.BytesIO(content), encoding.replace("utf_8", "utf_8_sig"))


class _UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML readers let the last of two equal keys win, which would drop a setting without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_mapping(path: FilePath) -> dict[str, Any]:
    """Reads the settings in a YAML or JSON file."""
    path = Path(path)
    with reading(path):
        is_json = path.suffix.lower() == ".json"
        if not is_json and path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a file of settings. Check that it is the right file.")
        text = as_text(path.read_bytes(), path).read()
    try:
        content = json.loads(text) if is_json else yaml.load(text.replace("\xa0", " "), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, not tabs." if "\t" in text else "Correct that line."
        raise InputError(f"{path}, line {line}, is not valid YAML: {error.problem}. {remedy}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid {'JSON' if is_json else 'YAML'}: {error}. Correct it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. It needs lines of the form 'name: value'.")
    return content

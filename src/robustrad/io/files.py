"""Plain files: written whole or not at all, and never over an input."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from robustrad.errors import InputError
from robustrad.settings.sources import FilePath

MAX_SETTINGS_BYTES = 2**20


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """A scratch path with the same suffixes, which takes the place of ``path`` once the block has finished."""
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
    """Strict JSON: NumPy values become plain ones, and an undefined number becomes null."""
    write_text(json.dumps(_plain(content), indent=2, ensure_ascii=False) + "\n", path)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def protect(inputs: Iterable[FilePath], outputs: Iterable[FilePath]) -> None:
    """Refuses an output that is one of the inputs, under whatever name or link."""
    taken = [Path(output) for output in outputs if Path(output).is_file()]
    for source in map(Path, inputs if taken else ()):
        for output in taken:
            if source.exists() and output.samefile(source):
                raise InputError(f"The output {output} is also an input, and would be lost. Choose another output.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to open or decode the file into a message."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path.absolute()}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None
    except (OSError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML readers let the last of two equal keys win, which would drop a setting without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_mapping(path: FilePath) -> dict[str, Any]:
    """The settings in a YAML or JSON file."""
    path = Path(path)
    with reading(path):
        is_json = path.suffix.lower() == ".json"
        if not is_json and path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a file of settings. Check that it is the right file.")
        text = path.read_text(encoding="utf-8-sig")
    try:
        content = json.loads(text) if is_json else yaml.load(text.replace("\xa0", " "), _Loader)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid JSON: {error.msg}. Correct that line.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else "Correct that line."
        raise InputError(f"{path}, line {line}, is not valid YAML: {error.problem}. {remedy}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. It needs lines of the form 'name: value'.")
    return content

"""Reads text and settings files, and writes files so that they appear whole or not at all."""

import json
import math
import os
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from robustrad.errors import InputError
from robustrad.settings.sources import FilePath
from robustrad.wording import readable

MAX_SETTINGS_BYTES = 2**20
MAX_JSON_BYTES = 2**28
MAX_DEPTH = 32
MAX_YAML_VALUES = 50_000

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
    write_bytes(readable(text).encode(), path)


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


def as_utf8(content: bytes, path: Path) -> bytes:
    """A text file's bytes as UTF-8. Valid UTF-8 is taken as that, even where another encoding looks tidier."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8 (in Excel: 'CSV UTF-8').")
    match = max(matches, key=lambda match: match.encoding == "utf_8")
    return content.removeprefix(BOM_UTF8) if match.encoding == "utf_8" else str(match).encode()


class _StrictLoader(yaml.SafeLoader):
    """Refuses a key that is given twice, and content past the limits. An alias counts as all that it stands for."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth, self._values, self._values_in = 0, 0, dict[str | None, int]()

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, before = self.peek_event(), self._values
        if is_alias := isinstance(event, yaml.AliasEvent):
            # An anchor that is not yet counted contains this alias, so it would never end.
            self._values += self._values_in.get(event.anchor, MAX_YAML_VALUES * (event.anchor in self.anchors))
        else:
            self._values += 1 + len(getattr(event, "value", "")) ** 2 // 10_000  # So a text has under 23,000 letters.
        if self._depth > MAX_DEPTH or self._values > MAX_YAML_VALUES:
            problem = f"it is over the limit of {MAX_YAML_VALUES:,} values, aliases included, or {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor and not is_alias:
            self._values_in[event.anchor] = self._values - before
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML readers let the last of two equal keys win, which would drop a setting without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        # YAML would read the ring 5:10 as a number in base 60.
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if tag.endswith((":int", ":float")) and ":" in value else tag


def _load_json(text: str) -> Any:
    def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise ValueError(f"'{Counter(key for key, _ in pairs).most_common(1)[0][0]}' is given twice")
        return mapping

    level = [content := json.loads(text, object_pairs_hook=without_twins)]
    for _ in range(MAX_DEPTH):
        inner = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        if not (level := [one for values in inner for one in values]):
            return content
    raise RecursionError


def read_mapping(path: FilePath) -> dict[str, Any]:
    """Reads the settings in a YAML or JSON file."""
    path = Path(path)
    is_json = path.suffix.lower() == ".json"
    with reading(path):
        most = MAX_JSON_BYTES if is_json else MAX_SETTINGS_BYTES
        if path.stat().st_size > most:
            raise InputError(
                f"{path} is over {most >> 20} MB, too large for settings. Check that it is the right file."
            )
        text = as_utf8(path.read_bytes(), path).decode()
    try:
        content = _load_json(text) if is_json else yaml.load(text.replace("\xa0", " "), _StrictLoader)
    except RecursionError:
        raise InputError(f"{path} is nested over {MAX_DEPTH} levels deep. Check that it is the right file.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Indent with spaces, not tabs." if "\t" in text else "Correct that line."
        raise InputError(f"{path}, line {line}, is not valid YAML: {error.problem}. {remedy}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"{path} is not valid {'JSON' if is_json else 'YAML'}: {error}. Correct it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. It needs lines of the form 'name: value'.")
    return content

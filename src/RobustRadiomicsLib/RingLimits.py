"""The labels that limit rings. A scene's segment and a corrected contour lie alone in a file, which must get them."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_KEYS = ("ring_within", "ring_avoid")


def ringLimits(arguments: Mapping[str, Any]) -> list[str]:
    """The labels that a task's arguments name at any depth, or that its model was trained with."""
    documents: list[object] = [arguments]
    if isinstance(model := arguments.get("model"), str | os.PathLike):
        # The worker says what is wrong with a model that cannot be read.
        with suppress(OSError, KeyError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(model) as archive:
            documents.append(json.load(archive.open("model.json")))
    return list(dict.fromkeys(label for document in documents for label in _labelsIn(document)))


def _labelsIn(document: object) -> Iterator[str]:
    for key, value in document.items() if isinstance(document, Mapping) else ():
        if key in _KEYS and value:
            yield str(value)
        yield from _labelsIn(value)

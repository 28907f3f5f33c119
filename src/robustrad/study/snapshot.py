"""Results as JSON and plain arrays, and back. Unlike a pickle, reading them runs no code that they bring."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.wording import Remark

Arrays = dict[str, np.ndarray]

_DOCUMENT = "document"
_PLAIN_MODULES = ("robustrad.settings.", "robustrad.report.blocks", "robustrad.wording")
"""Their dataclasses and enumerations only hold values."""


def to_arrays(value: object) -> Arrays:
    """The value in a form that ``numpy.savez`` writes. Raises TypeError for what is not plain data."""
    arrays: Arrays = {}
    text = json.dumps(_encoded(value, arrays))
    return arrays | {_DOCUMENT: np.frombuffer(text.encode(), np.uint8)}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> object:
    def decoded(tagged: dict[str, list]) -> object:
        ((tag, parts),) = tagged.items()
        return arrays[parts[0]] if tag == "array" else _BUILDERS[tag](*parts)

    return json.loads(arrays[_DOCUMENT].tobytes(), object_hook=decoded)


def _encoded(value: object, arrays: Arrays) -> object:
    def tagged(tag: str, *parts: object) -> object:
        return {tag: [_encoded(part, arrays) for part in parts]}

    kind = type(value)
    if value is None or kind in (str, float, int, bool):
        return value
    match value:
        case list():
            return [_encoded(item, arrays) for item in value]
        case tuple() if kind is tuple:
            return tagged("tuple", *value)
        case dict():
            return tagged("dict", list(value), list(value.values()))
        case Remark():
            return tagged("remark", str(value), value.kind, value.doubt, value.shared)
        case np.ndarray() if value.dtype != object:
            arrays[name := str(len(arrays))] = value
            return {"array": [name]}
        case np.generic() if isinstance(value.item(), int | float | str):
            return tagged("scalar", value.dtype.str, value.item())
        case bytes():
            return tagged("bytes", np.frombuffer(value, np.uint8))
        case Path():
            return tagged("path", str(value))
        case pd.DataFrame():
            return tagged("frame", *_frame_parts(value))
        case pd.RangeIndex():
            return tagged("range", value.start, value.stop, value.step, value.name)
        case pd.MultiIndex():
            return tagged("levels", [value.get_level_values(level) for level in range(value.nlevels)])
        case pd.Index() if isinstance(value.dtype, np.dtype) and value.dtype != object:
            return tagged("index", value.to_numpy(), None, value.name)
        case pd.Index():
            return tagged("index", value.tolist(), value.dtype, value.name)
        case pd.CategoricalDtype():
            return tagged("categories", value.categories, value.ordered)
        case np.dtype() | pd.api.extensions.ExtensionDtype():
            return str(value)
        case pd.api.typing.NAType():
            return tagged("missing")
        case Enum() if kind.__module__.startswith(_PLAIN_MODULES):
            return tagged("member", kind.__module__, kind.__name__, value.value)
    if is_dataclass(value) and kind.__module__.startswith(_PLAIN_MODULES):
        # Of a figure, the function that draws it is left out.
        parts = {one.name: None if callable(part := getattr(value, one.name)) else part for one in fields(value)}
        return tagged("record", kind.__module__, kind.__name__, parts)
    raise TypeError(f"{kind.__name__} is not plain data.")


def _frame_parts(frame: pd.DataFrame) -> tuple[object, ...]:
    """The floats go as one block, since there may be thousands of such columns."""
    is_float = (frame.dtypes == np.float64).to_numpy(bool)
    others = {
        place: pd.Index(column := frame.iloc[:, place], column.dtype, tupleize_cols=False)
        for place in np.flatnonzero(~is_float).tolist()
    }
    return frame.iloc[:, is_float].to_numpy(float), others, frame.index, frame.columns, frame.attrs


def _frame(
    floats: np.ndarray, others: dict[int, pd.Index], index: pd.Index, columns: pd.Index, attrs: dict
) -> pd.DataFrame:
    places = [place for place in range(len(columns)) if place not in others]
    rest = pd.DataFrame({place: pd.Series(cells, dtype=cells.dtype) for place, cells in others.items()})
    frame = pd.concat([pd.DataFrame(floats, columns=places, copy=False), rest], axis=1).sort_index(axis=1)
    frame.index, frame.columns, frame.attrs = index, columns, attrs
    return frame


def _plain_class(module: str, name: str) -> type:
    kind = getattr(sys.modules[module], name)
    if not (kind.__module__.startswith(_PLAIN_MODULES) and (is_dataclass(kind) or issubclass(kind, Enum))):
        raise TypeError(f"{name} is not plain data.")
    return kind


_BUILDERS: dict[str, Callable[..., object]] = {
    "tuple": lambda *items: items,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "remark": Remark,
    "scalar": lambda dtype, item: np.dtype(dtype).type(item),
    "bytes": np.ndarray.tobytes,
    "path": Path,
    "frame": _frame,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "levels": pd.MultiIndex.from_arrays,
    "index": lambda cells, dtype, name: pd.Index(cells, dtype, name=name, tupleize_cols=False),
    "categories": pd.CategoricalDtype,
    "missing": lambda: pd.NA,
    "member": lambda module, name, member: _plain_class(module, name)(member),
    "record": lambda module, name, parts: _plain_class(module, name)(**parts),
}

"""Reading a parameter file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robustrad.errors import InputError
from robustrad.io.files import read_mapping
from robustrad.settings.extraction import Extraction
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.parsing import parse
from robustrad.settings.rings import RingSettings
from robustrad.settings.sources import AUTO, Params


def read_extraction(params: Params) -> Extraction:
    """Reads a parameter file or its content. ``sequences`` maps a sequence's name to the settings that differ."""
    if params == AUTO:
        raise InputError("'auto' chooses settings for scans that are yet to be measured. Here, give a parameter file.")
    written = dict(params or {}) if params is None or isinstance(params, Mapping) else read_mapping(Path(params))
    sequences = written.pop("sequences", None) or {}
    if not isinstance(sequences, Mapping) or not all(isinstance(block, Mapping) for block in sequences.values()):
        raise InputError("Under 'sequences', give each sequence's name and its settings, such as 'T1: {binWidth: 5}'.")
    rings = written.pop("rings", None) or {}
    rings = parse(RingSettings, rings if isinstance(rings, Mapping) else {"rings": rings}, "rings")
    shared, by_sequence = parse_parameters(written), {}
    for name, block in sequences.items():
        setting = {**(written.get("setting") or {}), **block}
        by_sequence[str(name).strip().casefold()] = parse_parameters(written | {"setting": setting})
    return Extraction(shared, by_sequence, rings)


def with_default_suv(written: Mapping[str, Any], suv: str) -> dict[str, Any]:
    """A parameter file's content, with this ``suv`` unless it states one."""
    setting = written.get("setting") or {}
    return {
        **written,
        "setting": {**setting, "suv": setting.get("suv", suv)} if isinstance(setting, Mapping) else setting,
    }


def read_stored_extraction(written: Mapping[str, Any]) -> Extraction:
    """Reads the settings kept in a model or beside a table. Without ``suv``, they date from before that setting."""
    return read_extraction(with_default_suv(written, "none"))

"""The study file: read into complete settings, and written with a comment on each."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import pandas as pd
import yaml

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.files import read_mapping
from robustrad.io.parameters import read_extraction
from robustrad.settings.extraction import Extraction
from robustrad.settings.parsing import parse
from robustrad.settings.presets import PRESETS
from robustrad.settings.sources import Params
from robustrad.settings.study import StudySettings
from robustrad.study.advice import advise
from robustrad.study.measure import cohort_of

VERSION = 1
SUFFIXES = (".yaml", ".yml", ".json")
WIDTH = 110
_KEYS = ("preset", "extraction", *(field.name for field in fields(StudySettings)))
# Where a study file holds paths, which start from its own folder.
PATHS = (("cohort",), ("clinical_table",), ("extraction",), ("model", "external"))


@dataclass(frozen=True)
class Study:
    preset: str
    settings: StudySettings
    cohort: Cohort
    params: dict[str, Any]
    """The parameter file's content, without the defaults."""
    extraction: Extraction
    reasons: list[str]
    """Why the extraction settings were chosen, if the user gave none."""
    inputs: list[object]
    """The files that the study was read from."""


def load_study(source: Any, preset: str | None, params: Params, overrides: Mapping[str, Any]) -> Study:
    """From a study file or a cohort. The overrides win over the file, and the file over its preset."""
    is_path = isinstance(source, str | os.PathLike)
    if is_path and Path(source).suffix.lower() in SUFFIXES:
        written = _read(Path(source))
    else:
        written = {"cohort": os.fspath(source)} if is_path else {}
    written = _merged(written, overrides)
    for key in written.keys() - _KEYS:
        raise InputError(f"Unknown setting '{key}' in the study. {suggestion(str(key), _KEYS)}")
    preset = _preset(preset, written.pop("preset", None))
    in_file = written.pop("extraction", None)
    params = in_file if params is None else params
    if not isinstance(params, str | os.PathLike | Mapping | None):
        raise InputError("'extraction' must hold the content of a parameter file, or its path.")
    frame = written.pop("clinical_table") if isinstance(written.get("clinical_table"), pd.DataFrame) else None
    settings = parse(StudySettings, _merged(asdict(PRESETS[preset].study), written))
    if is_path and not settings.cohort:
        raise InputError(f"'{source}' names no cohort. Add a line such as 'cohort: cohort.csv'.")

    cohort = cohort_of(settings.cohort or source, clinical=settings.clinical_table if frame is None else frame)
    content, reasons = _extraction(params, preset, cohort)
    inputs = [source, params, settings.cohort, settings.clinical_table, settings.model.external]
    return Study(preset, settings, cohort, content, read_extraction(content), reasons, inputs)


def _preset(given: str | None, in_file: object) -> str:
    if given and in_file and given != in_file:
        raise InputError(
            f"The study file has the preset '{in_file}', and its settings would hide those of '{given}'. "
            "Give the cohort table in its place, or write another file with 'robustrad init'."
        )
    name = str(given or in_file or "default")
    if name not in PRESETS:
        raise InputError(f"There is no preset '{name}'. {suggestion(name, PRESETS)}")
    return name


def _extraction(params: Params, preset: str, cohort: Cohort) -> tuple[dict[str, Any], list[str]]:
    """The parameter file's content, and the reasons for it if it was chosen here."""
    wanted = PRESETS[preset].extraction
    if params is None:
        advice = advise(cohort, wanted.get("imageType"))
        return _merged(advice.params, wanted), advice.reasons
    content = dict(params) if isinstance(params, Mapping) else read_mapping(params)
    # A paper's comparisons need its filters. Otherwise a parameter file means just what it means to PyRadiomics.
    if preset != "default" and "imageType" in wanted and not content.get("imageType"):
        content["imageType"] = wanted["imageType"]
    return content, []


def _read(path: Path) -> dict[str, Any]:
    written = read_mapping(path)
    if "cohort" not in written and written.keys() & {"setting", "imageType", "featureClass"}:
        raise InputError(f"'{path}' is a parameter file. Give it with --params, after a cohort or a study file.")
    version = written.pop("version", VERSION)
    if str(version) != str(VERSION):
        raise InputError(f"'{path}' has version {version}, and this release reads version {VERSION}. Update robustrad.")
    for section, key in _paths(written):
        section[key] = str(path.parent / Path(section[key].replace("\\", "/")).expanduser())
    return written


def _paths(written: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for *parents, key in PATHS:
        section = written.get(parents[0]) if parents else written
        if isinstance(section, dict) and isinstance(section.get(key), str) and section[key]:
            yield section, key


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping | None):
            merged[key] = _merged(merged[key], value or {})  # A heading with nothing under it changes nothing.
        else:
            merged[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


def study_text(study: Study, folder: Path) -> str:
    """The file, to be kept in ``folder``. It spells out every setting, so later defaults cannot change the study."""
    values = asdict(study.settings)
    for section, key in _paths(values):
        section[key] = _relative(Path(section[key]), folder)
    lines = [
        *_comment("A RobustRadiomics study. Run it with: robustrad run THIS_FILE -o results"),
        f"version: {VERSION}",
        "",
        *_comment(f"{PRESETS[study.preset].description} A setting left out of this file takes this preset's value."),
        f"preset: {study.preset}",
    ]
    described = list(_described(StudySettings, values))
    lines += [line for name, text in described if not isinstance(values[name], dict) for line in ("", *text)]
    lines += ["", *_comment("The features: a PyRadiomics parameter file's content, or its path.")]
    lines += [line for reason in study.reasons for line in _comment(reason)]
    lines.append(_yaml({"extraction": study.params}))
    # ComBat's settings also serve the model and the clustering.
    used, preset = {*study.settings.steps, "harmonization"}, PRESETS[study.preset].study
    for name, text in described:
        if isinstance(values[name], dict) and (name in used or getattr(study.settings, name) != getattr(preset, name)):
            lines += ["", *text]
    return "\n".join(lines) + "\n"


def _described(kind: type, values: Mapping[str, Any], indent: str = "") -> Iterator[tuple[str, list[str]]]:
    """Each setting's name and lines."""
    hints = get_type_hints(kind)
    for field in fields(kind):
        hint, value = hints[field.name], values[field.name]
        choices = ", ".join(map(str, _choices(hint)))
        lines = _comment(field.metadata["description"] + (f" Choices: {choices}." if choices else ""), indent)
        if is_dataclass(hint) and isinstance(hint, type):
            lines.append(f"{indent}{field.name}:")
            lines += [line for _, text in _described(hint, value, indent + "  ") for line in text]
        else:
            lines.append(textwrap.indent(_yaml({field.name: value}), indent))
        yield field.name, lines


def _choices(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) is Literal:
        return get_args(hint)
    return tuple(choice for part in get_args(hint) for choice in _choices(part))


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ", break_on_hyphens=False
    )


class _Dumper(yaml.SafeDumper):
    """Lists on one line, and mappings on many."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(values: Mapping[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=WIDTH).rstrip()


def _relative(path: Path, folder: Path) -> str:
    """Relative where the two can move together; a path elsewhere on the disk stays whole."""
    path, folder = path.absolute(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

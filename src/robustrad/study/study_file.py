"""The study file: read into complete settings, and written with a comment on each."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import yaml

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.files import read_mapping
from robustrad.settings.parsing import parse
from robustrad.settings.presets import PRESETS
from robustrad.settings.study import StudySettings
from robustrad.study.advice import advise
from robustrad.study.extraction import Extraction, Params, read_extraction

VERSION = 1
SUFFIXES = (".yaml", ".yml", ".json")
WIDTH = 110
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
    is_study_file = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES
    written = _merged(_read(Path(source)) if is_study_file else {}, overrides)
    preset = preset or written.get("preset") or "default"
    if str(preset) not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. {suggestion(str(preset), PRESETS)}")
    params = written.get("extraction") if params is None else params
    if not isinstance(params, str | os.PathLike | Mapping | None):
        raise InputError("'extraction' must hold the content of a parameter file, or its path.")
    if isinstance(source, str | os.PathLike) and not is_study_file:
        written["cohort"] = os.fspath(source)
    for key in written.keys() - {"preset", "extraction", *(field.name for field in fields(StudySettings))}:
        known = ["version", "preset", "extraction", *(field.name for field in fields(StudySettings))]
        raise InputError(f"Unknown setting '{key}' in the study. {suggestion(str(key), known)}")
    sections = {key: value for key, value in written.items() if key not in ("preset", "extraction")}
    settings = parse(StudySettings, _merged(asdict(PRESETS[preset].study), sections))
    if is_study_file and not settings.cohort:
        raise InputError(
            f"'{source}' names no cohort. Add 'cohort: cohort.csv', or make the file with 'robustrad init'."
        )

    cohort = read_cohort(settings.cohort or source, settings.clinical_table)
    inputs = [source, params, settings.cohort, settings.clinical_table, settings.model.external]
    reasons: list[str] = []
    if params is None:
        advice = advise(cohort, PRESETS[preset].extraction.get("imageType"))
        params, reasons = _merged(advice.params, PRESETS[preset].extraction), advice.reasons
    content = dict(params) if isinstance(params, Mapping) else read_mapping(Path(params))
    return Study(preset, settings, cohort, content, read_extraction(content), reasons, inputs)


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
    shown = {*study.settings.steps, "harmonization"}
    lines += [line for name, text in described if name in shown for line in ("", *text)]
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
    return textwrap.wrap(text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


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

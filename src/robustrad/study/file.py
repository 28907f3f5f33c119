"""The study file: read into complete settings, and written with a comment on each."""

import os
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd
import yaml

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.files import read_mapping
from robustrad.io.parameters import read_extraction, with_default_suv
from robustrad.settings.extraction import Convention, ImageSettings, Suv
from robustrad.settings.maps import MapSettings, with_voxel_setting
from robustrad.settings.model import ColumnSettings
from robustrad.settings.parsing import parse, take
from robustrad.settings.patches import as_first_released
from robustrad.settings.presets import PRESETS, preset_named
from robustrad.settings.schema import Option, describe, leaves
from robustrad.settings.sources import AUTO, Document, Params, TableSource
from robustrad.settings.study import SUFFIXES, StudySettings
from robustrad.study.advice import advise
from robustrad.study.context import Study
from robustrad.study.held_out import training_cohort
from robustrad.study.measure import cohort_files, cohort_of
from robustrad.tables.delta import chosen_delta
from robustrad.tables.feature_table import FeatureTable

VERSION = 2
# What a file of version 1 meant by leaving these out.
_AS_IN_VERSION_1 = {
    "perturbation": {"test_shape": False},
    "harmonization": {"scaling": "none"},
    "clustering": {"clip": None, "smallest_cluster": 1},
}
WIDTH = 110
_KEYS = ("preset", "extraction", *(option.key for option in describe(StudySettings)))
# Where a study file holds paths, which start from its own folder.
PATHS = ("extraction", *(option.key for option in leaves(describe(StudySettings)) if option.kind == "table"))


def with_columns(keywords: Document, clinical: Sequence[str] | None, horizons: Sequence[float] | None) -> Document:
    """The keywords of ``init`` or ``run``, with those that name columns moved into the model's section."""
    columns = take(ColumnSettings, keywords) | ({"clinical": clinical} if clinical else {})
    columns |= {"horizons": horizons} if horizons else {}
    return _merged(keywords, {"model": columns} if columns else {})


@dataclass(frozen=True)
class Request:
    """A study as it was asked for, before any scan is read."""

    settings: StudySettings
    cohort: Cohort
    inputs: Sequence[object]
    preset: str
    params: Params
    suv: Suv
    convention: Convention | None
    maps: Document
    """That section as it was written, since a parameter file supplies what it leaves out."""

    def completed(self) -> Study:
        """The study, with extraction settings that suit its scans unless it has a parameter file."""
        settings, training = self.settings, training_cohort(self.cohort, self.settings.model)
        content, reasons = _extraction(self.params, self.preset, training, self.suv, self.convention)
        content = with_default_suv(content, self.suv)
        if "maps" in settings.steps:
            settings = replace(settings, maps=parse(MapSettings, with_voxel_setting(content, self.maps)))
        extraction = read_extraction(content)
        return Study(settings, self.cohort, self.inputs, extraction, None, self.preset, content, reasons).with_rings()


def load_study(
    source: TableSource,
    preset: str | None,
    params: Params,
    overrides: Mapping[str, object],
    convention: Convention | None = None,
) -> Study:
    return read_study(source, preset, params, overrides, convention).completed()


def read_study(
    source: TableSource,
    preset: str | None,
    params: Params,
    overrides: Mapping[str, object],
    convention: Convention | None = None,
) -> Request:
    """Read a study file, or make the study of a cohort. Overrides win over the file, and that over its preset."""
    is_path, suv = isinstance(source, str | os.PathLike), ImageSettings.suv
    if is_path and Path(source).suffix.lower() in SUFFIXES:
        written = _read(Path(source))
        if str(written.pop("version", VERSION)) == "1":  # It was made before PET was converted.
            suv, written = "none", _merged(_AS_IN_VERSION_1, written)
            if isinstance(patches := written.get("patches"), Mapping):
                written["patches"] = as_first_released(patches) | dict(patches)
            if _preset(preset, written.get("preset")) == "default":  # The papers' presets name their own filters.
                written = _merged({"model": {"robustness_filters": ["perturbation"]}}, written)
    else:
        written = {"cohort": os.fspath(source)} if is_path else {}
    if overrides.get("label") is not None or overrides.get("labels"):  # Either takes the place of both in the file.
        written |= {"label": None, "labels": ()}
    written = _merged(written, overrides)
    if unknown := [str(key) for key in written if key not in _KEYS]:
        raise InputError(f"Unknown setting '{unknown[0]}' in the study. {suggestion(unknown[0], _KEYS)}")
    preset = _preset(preset, written.pop("preset", None))
    in_file = written.pop("extraction", None)
    params = in_file if params is None else params
    if not isinstance(params, str | os.PathLike | Mapping | None):
        raise InputError("'extraction' must hold the content of a parameter file, or its path.")
    frame = written.pop("clinical_table") if isinstance(written.get("clinical_table"), pd.DataFrame) else None
    settings = parse(StudySettings, _merged(asdict(preset_named(preset).study), written))
    if is_path and not settings.cohort:
        raise InputError(f"'{source}' names no cohort. Add a line such as 'cohort: cohort.csv'.")

    cohort = cohort_of(
        settings.cohort or source,
        clinical=settings.clinical_table if frame is None else frame,
        patient_column=settings.model.patient_column,
        label=settings.label,
        labels=settings.labels,
    )
    if settings.delta or settings.timepoints:  # So that 'init' and 'check' refuse what 'run' would.
        chosen_delta(FeatureTable.of(cohort.table), settings)
    inputs = [
        source,
        params,
        settings.cohort,
        settings.clinical_table,
        *(settings.model.external or ()),
        *cohort_files(cohort),
    ]
    return Request(settings, cohort, inputs, preset, params, suv, convention, written.get("maps") or {})


def _preset(given: str | None, in_file: object) -> str:
    if given and in_file and given != in_file:
        raise InputError(
            f"The study file has the preset '{in_file}', and its settings would hide those of '{given}'. "
            "Give the cohort table in its place, or write another file with 'robustrad init'."
        )
    return str(given or in_file or "default")


def _extraction(
    params: Params, preset: str, cohort: Cohort, suv: Suv, convention: Convention | None
) -> tuple[Document, list[str]]:
    """The parameter file's content, and the reasons for it if it was chosen here."""
    wanted = PRESETS[preset].extraction
    if params is None or params == AUTO:
        wanted = _under(convention, wanted)
        if convention == "ibsi" and (families := wanted.get("featureClass")):
            wanted["featureClass"] = {"ngldm" if name == "gldm" else name: names for name, names in families.items()}
        advice = advise(cohort, with_default_suv(wanted, suv))
        return advice.params, advice.reasons
    content = dict(params) if isinstance(params, Mapping) else read_mapping(params)
    # A paper's comparisons need its filters. Otherwise a parameter file means just what it means to PyRadiomics.
    if preset != "default" and "imageType" in wanted and not content.get("imageType"):
        content["imageType"] = wanted["imageType"]
    return _under(convention, content), []


def _under(convention: Convention | None, content: Document) -> Document:
    """A parameter file's content with the convention that an option gave, if any did."""
    if convention is None:
        return content
    stated = (
        content["setting"].get("convention", convention) if isinstance(content.get("setting"), Mapping) else convention
    )
    if stated != convention:
        raise InputError(f"The extraction settings say 'convention: {stated}', and --convention says {convention}.")
    setting = parse(ImageSettings, {"convention": convention})
    return _merged(content, {"setting": {"convention": setting.convention}})


def _read(path: Path) -> Document:
    written = read_mapping(path)
    if "cohort" not in written and written.keys() & {"setting", "imageType", "featureClass"}:
        raise InputError(f"'{path}' is a parameter file. Give it with --params, after a cohort or a study file.")
    version = written.get("version", VERSION)
    if str(version) not in map(str, range(1, VERSION + 1)):
        raise InputError(f"'{path}' has version {version}, and this release reads up to {VERSION}. Update robustrad.")
    _change_paths(written, lambda text: str(path.parent / Path(text.replace("\\", "/")).expanduser()))
    return written


def _change_paths(written: Document, change: Callable[[str], str]) -> None:
    def changed(value: object) -> object:
        if isinstance(value, list | tuple):
            return [changed(each) if isinstance(each, str) else each for each in value]
        return change(value) if isinstance(value, str) and value not in ("", AUTO) else value

    for *parents, key in (path.split(".") for path in PATHS):
        section = written.get(parents[0]) if parents else written
        if isinstance(section, dict) and key in section:
            section[key] = changed(section[key])


def _merged(base: Mapping[str, object], changes: Mapping[str, object]) -> Document:
    merged: Document = dict(base)
    for key, value in changes.items():
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping | None):
            merged[key] = _merged(merged[key], value or {})  # A heading with nothing under it changes nothing.
        else:
            merged[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


def study_text(study: Study, folder: Path) -> str:
    """The file, to be kept in ``folder``. It spells out every setting, so later defaults cannot change the study."""
    values, preset = asdict(study.settings), preset_named(study.preset)
    _change_paths(values, lambda text: _relative(Path(text), folder))
    lines = [
        *_comment("A RobustRadiomics study. Run it with: robustrad run THIS_FILE -o results"),
        f"version: {VERSION}",
        "",
        *_comment(f"{preset.description} A setting left out of this file takes this preset's value."),
        f"preset: {study.preset}",
    ]
    described = list(_described(describe(StudySettings), values))
    lines += [line for name, text in described if not isinstance(values[name], dict) for line in ("", *text)]
    lines += ["", *_comment("The features: a PyRadiomics parameter file's content, or its path.")]
    lines += [line for reason in study.reasons for line in _comment(reason)]
    lines.append(_yaml({"extraction": study.params}))
    # ComBat's settings also serve the model and the clustering.
    used = {*study.settings.steps, "harmonization"}
    for name, text in described:
        if isinstance(values[name], dict) and (
            name in used or getattr(study.settings, name) != getattr(preset.study, name)
        ):
            lines += ["", *text]
    return "\n".join(lines) + "\n"


def _described(options: Iterable[Option], values: Document, indent: str = "") -> Iterator[tuple[str, list[str]]]:
    """Each setting's name and lines."""
    for option in options:
        lines, value = _comment(option.help, indent), values[option.key]
        if option.section:
            lines.append(f"{indent}{option.key}:")
            lines += [line for _, text in _described(option.section, value, indent + "  ") for line in text]
        else:
            lines.append(textwrap.indent(_yaml({option.key: value}), indent))
        yield option.key, lines


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ", break_on_hyphens=False
    )


class _Dumper(yaml.SafeDumper):
    """Lists on one line, and mappings on many."""

    def represent_sequence(
        self, tag: str, sequence: Iterable[object], flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(values: Mapping[str, object]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=WIDTH).rstrip()


def _relative(path: Path, folder: Path) -> str:
    """Relative where the two can move together; a path elsewhere on the disk stays whole."""
    path, folder = path.absolute(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

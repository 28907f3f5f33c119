"""The model file: a zip of JSON and plain arrays. Reading it runs no code, and it proves itself before use."""

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

import robustrad
from robustrad.archives import unpack
from robustrad.errors import InputError
from robustrad.harmonization.fitted import FittedComBat
from robustrad.model.learners.predictors import Blend, Boosted, Forest, Linear, Neighbours, Radial
from robustrad.model.learners.trees import Trees
from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.outcomes.survival import SurvivalLink
from robustrad.model.pipeline import Decision, Pipeline
from robustrad.model.population import Population
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.randomness import generator
from robustrad.tables.measurements import CaseLayout, Measurements

FORMAT_VERSION = 2
LARGEST_FILE = 2 << 30
_PROBES = 12
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, TypeError, ValueError, AttributeError
_CONTENT, _DIGEST = "model.json", "sha256.txt"


@dataclass(frozen=True)
class Model:
    """Everything from a scan to a prediction. It holds no patient's identifier and no path."""

    pipeline: Pipeline
    layout: CaseLayout
    extraction: dict[str, Any] | None
    """The parameter file's content, if it is known."""
    from_rotation: bool
    """Whether it was trained on a rotation study's reference, which is resampled as its rotated lesions are."""
    dictionary: bytes | None
    """The patch dictionary."""
    description: dict[str, Any]
    """Facts of the training, such as the recipe, the number of cases and the validated AUC."""
    habitats: dict[str, Any] | None = None
    """The centres and settings of its habitats."""
    population: Population | None = None


def _first_pipeline(classes: list[str], preparation: Preparation, decision: dict, usual_distance: float) -> Pipeline:
    """Format 1 had no link of its own, and no offsets."""
    link = ClassLink(classes, decision["slope"], np.zeros(1), decision["cutoffs"])
    return Pipeline(preparation, Decision(decision["projection"], decision["scorer"], link), usual_distance)


# The file format. Each tag has its class and its stored fields. A tag or a stored name never changes:
# where the attribute has another name, that follows a colon.
_RECORDS: dict[str, tuple[type, str]] = {
    "Model": (Model, "pipeline layout extraction from_rotation dictionary description habitats population"),
    "Population": (Population, "outputs by_class features"),
    "Layout": (CaseLayout, "parts clinical batch covariates delta"),
    "Pipeline2": (Pipeline, "preparation decision usual_distance"),
    "Preparation": (Preparation, "names knots scores combats mean gain"),
    "Decision2": (Decision, "projection predictor link"),
    "ClassLink": (ClassLink, "classes:names slope offsets cutoffs"),
    "SurvivalLink": (SurvivalLink, "slope horizons baseline cutoff curve"),
    "ContinuousLink": (ContinuousLink, "slope offset reach mean"),
    "Blend": (Blend, "features weight clinical"),
    "Projection": (Projection, "columns matrix offset"),
    "Linear": (Linear, "coefficients intercepts"),
    "Radial": (Radial, "points coefficients intercepts gamma"),
    "Neighbours": (Neighbours, "points targets weights count"),
    "Forest": (Forest, "trees"),
    "Boosted": (Boosted, "trees intercepts"),
    "Trees": (Trees, "roots feature threshold left value depth"),
}
_TAGS = {kind: tag for tag, (kind, _) in _RECORDS.items()}
_BUILDERS: dict[str, Callable[..., Any]] = {"map": dict, "Decision": dict, "Pipeline": _first_pipeline}


def _attributes(tag: str) -> dict[str, str]:
    """For each stored field of a record, the attribute that holds it."""
    return {field.split(":")[0]: field.split(":")[-1] for field in _RECORDS[tag][1].split()}


def to_bytes(model: Model) -> bytes:
    members: dict[str, bytes] = {}
    values, sites = _invented_cases(model.pipeline)
    probe = {"values": values, "sites": sites, "probabilities": _probabilities(model, values, sites)}
    content = {"format": FORMAT_VERSION, "release": robustrad.__version__, "model": model, "probe": probe}
    members[_CONTENT] = json.dumps(_encoded(content, members)).encode()
    members[_DIGEST] = _digest(members)
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # Undated, so that it is reproducible.
    return buffer.getvalue()


def from_bytes(data: bytes) -> Model:
    try:
        members = unpack(data, LARGEST_FILE, _CONTENT)
        content = json.loads(members[_CONTENT])
        if content["map"]["format"] > FORMAT_VERSION:
            raise InputError("This model was saved by a later release. Update RobustRadiomics to use it.")
        if members.pop(_DIGEST) != _digest(members):
            raise ValueError("its content was changed after it was saved")
        content = _decoded(content, members)
        model, probe = content["model"], content["probe"]
        probabilities = _probabilities(model, probe["values"], probe["sites"])
        faithful = np.allclose(probabilities, probe["probabilities"], rtol=1e-10, atol=1e-8)
    except InputError:
        raise
    except (*_DAMAGE, MemoryError) as error:
        raise InputError(
            f"This is not a model file, or it is damaged ({error}). "
            "Use an unchanged copy of the model.robustrad that 'train' or 'run' wrote."
        ) from None
    if not faithful:
        raise InputError(
            "This model no longer gives the test predictions stored in it, so it cannot be trusted here. "
            f"Use it with release {content['release']}, which saved it, or train it again."
        )
    return model


def _invented_cases(pipeline: Pipeline) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Random values in the training range, with a few gaps, at each site in turn."""
    knots, random = pipeline.preparation.knots, generator(0, "probe")
    values = random.uniform(knots[:, 0], knots[:, -1], (_PROBES, len(knots)))
    values[random.random(values.shape) < 0.05] = np.nan
    sites = {
        prefix: np.resize([*(site for model in combat.models_.values() for site in model.effects), ""], _PROBES)
        for prefix, combat in pipeline.preparation.combats.items()
    }
    return values, sites


def _probabilities(model: Model, values: np.ndarray, sites: dict[str, np.ndarray]) -> np.ndarray:
    covariates = pd.DataFrame(np.nan, range(len(values)), model.layout.covariates)
    return model.pipeline.outputs(Measurements(model.pipeline.names, values, sites, covariates))


def _digest(members: dict[str, bytes]) -> bytes:
    return sha256(b"".join(sha256(members[name]).digest() for name in sorted(members))).hexdigest().encode()


def _encoded(value: Any, members: dict[str, bytes]) -> Any:
    """As JSON. Arrays and bytes become members of the archive."""
    if isinstance(value, np.ndarray):
        np.save(buffer := BytesIO(), value, allow_pickle=False)
        members[name := f"{len(members)}.npy"] = buffer.getvalue()
        return {"array": name}
    if isinstance(value, bytes):
        members[name := f"{len(members)}.bin"] = value
        return {"bytes": name}
    if isinstance(value, FittedComBat):
        return {"combat": value.to_dict()}
    if tag := _TAGS.get(type(value)):
        return {tag: {name: _encoded(attrgetter(path)(value), members) for name, path in _attributes(tag).items()}}
    if isinstance(value, dict):
        return {"map": {key: _encoded(item, members) for key, item in value.items()}}
    return [_encoded(item, members) for item in value] if isinstance(value, list | tuple) else value


def _decoded(stored: Any, members: dict[str, bytes]) -> Any:
    if isinstance(stored, list):
        return [_decoded(item, members) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    if kind == "array":
        return np.load(BytesIO(members.pop(content)), allow_pickle=False)  # Once, or a small file could fill memory.
    if kind == "bytes":
        return members[content]
    if kind == "combat":
        return FittedComBat.from_dict(content)
    parts = {key: _decoded(item, members) for key, item in content.items()}
    if kind in _BUILDERS:
        return _BUILDERS[kind](**parts)
    record = _RECORDS[kind][0](**{_attributes(kind)[name]: part for name, part in parts.items()})
    if isinstance(record, Trees):
        record.check()
    return record

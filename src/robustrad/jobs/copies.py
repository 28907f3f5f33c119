"""Measuring the perturbed or rotated copies of a case."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robustrad.features.extractor import Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.jobs.extractors import Extractors
from robustrad.jobs.measuring import Measurement
from robustrad.jobs.pictures import perturbed_picture, rotated_picture
from robustrad.jobs.rings import for_row
from robustrad.robustness import perturbation, rotation
from robustrad.robustness.variants import CONTOUR_FACTS, ROTATION_FACTS, Variant
from robustrad.settings.robustness import PerturbationSettings, RotationSettings

CopySettings = PerturbationSettings | RotationSettings


def measure_copies(
    extractors: Extractors, settings: CopySettings, seed: int, images: Sequence[str] = ()
) -> Measurement:
    """A row for each copy that the settings plan, with a column of grey-level counts for each of the ``images``."""
    make: Callable[..., list[Variant]]
    facts: Sequence[str]
    if isinstance(settings, PerturbationSettings):
        description, facts = "Perturbing contours", CONTOUR_FACTS
        make = partial(perturbation.perturbed_features, settings=settings)
        drawings = {"perturbation": partial(perturbed_picture, extractors, settings, seed)}
    else:
        description, facts = "Rotating lesions", ROTATION_FACTS
        make = partial(rotation.rotated_features, settings=settings)
        drawings = {"rotation": partial(rotated_picture, extractors, settings, seed)}
    return Measurement(
        description,
        partial(_measure, partial(make, seed=seed), extractors, facts, images),
        extractors.columns,
        [extractors.cache_key, settings.of_the_copies(), seed],
        planned_copies(settings),
        [*facts, *map(levels_column, images)],
        drawings,
    )


def planned_copies(settings: CopySettings) -> dict[str, Sequence[object]]:
    """The columns that name the copies: their variant or angle, and their draw."""
    planned: Sequence[tuple[object, int]]
    if isinstance(settings, PerturbationSettings):
        column, planned = "variant", perturbation.planned_variants(settings)
    else:
        column, planned = "angle", rotation.planned_angles(settings)
    return dict(zip((column, "draw"), zip(*planned, strict=True), strict=True))


def levels_column(image: str) -> str:
    return f"grey levels of {image}"


def _measure(
    make: Callable[..., list[Variant]],
    extractors: Extractors,
    facts: Sequence[str],
    images: Sequence[str],
    case: Case,
    row: Row,
) -> list[Features]:
    measured = []
    for labels, features in make(for_row(extractors(row), case, row), case.image, case.mask, key=row.key):
        known = [labels.get(name, np.nan) for name in facts] + [features.levels.get(name, np.nan) for name in images]
        measured.append(replace(features, values=np.concatenate([known, features.values])))
    return measured

"""Learning patch dictionaries from cases."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import product
from typing import TypeVar

import numpy as np

from robustrad.errors import InputError
from robustrad.features.patches.dictionary import CORRECTIONS, Dictionary, fine_size, of_sequence, patch_name, to_bytes
from robustrad.features.patches.extractor import PatchExtractor
from robustrad.features.patches.learning import Sample, learn_patterns, middles, sample_patches
from robustrad.io.images.case import Case, read_case
from robustrad.io.row import NO_CHOICE, Choice, Row
from robustrad.jobs.extractors import Extractors
from robustrad.randomness import generator
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Parameters
from robustrad.settings.patches import PatchSettings
from robustrad.settings.sources import ImageSource

T = TypeVar("T")

_SIZED_CASES = 15  # Enough to find the typical voxel size.


@dataclass(frozen=True)
class Source:
    """A case to learn from. ``key`` puts the cases in an order that is not the user's."""

    image: ImageSource
    mask: ImageSource
    label: int | str | None
    default_label: str | None
    key: str
    suv: str
    choice: Choice = NO_CHOICE

    def read(self) -> Case:
        return read_case(self.image, self.mask, self.label, self.default_label, self.choice, self.suv)


class PatchExtractors(Extractors):
    """The extractors of a dictionary for each sequence."""

    def __init__(self, dictionaries: Mapping[str, Dictionary], only: Sequence[str] | None = None) -> None:
        self.dictionaries, self.settings = dictionaries, next(iter(dictionaries.values())).settings
        self._extractors = {name: PatchExtractor(dictionary, only) for name, dictionary in dictionaries.items()}
        self.columns = list(next(iter(self._extractors.values())).columns)
        self.cache_key = sha256(self.to_bytes()).hexdigest()

    def __call__(self, row: Row) -> PatchExtractor:
        return of_sequence(self._extractors, row.sequence)

    def to_bytes(self) -> bytes:
        return to_bytes(self.dictionaries)


def learn_dictionary(
    sources: Sequence[Source], settings: PatchSettings, parameters: Parameters, workers: Workers, seed: int
) -> Dictionary:
    """One sequence's dictionary, from these cases and nothing else. Those that cannot be read are passed over."""
    settings, sources = settings.filled(), sorted(sources, key=lambda source: source.key)
    corrections = {name: getattr(parameters.setting, name) for name in CORRECTIONS}
    empty = Dictionary(settings, corrections, _fine_size(sources, settings, workers))
    draw = partial(_sample, empty, max(1, settings.sample // len(sources)), seed)
    samples = sorted(_succeeded(workers.map(draw, sources, "Sampling patches")), key=lambda sample: sample.digest)
    dimensions = Counter(sample.dimensions for sample in samples).most_common(1)[0][0]

    work: dict[str, tuple[str, list[np.ndarray], int]] = {}
    for scale, side in product(product(settings.ratios, settings.voxel_sizes), settings.patch_sizes):
        pooled = [
            middles(sample.patches[scale], side)
            for sample in samples
            if sample.dimensions == dimensions and scale in sample.patches
        ]
        if pooled:
            work |= {(name := patch_name(*scale, side, count)): (name, pooled, count) for count in settings.patterns}
    learnt = workers.map_or_raise(partial(_learn, seed), work.values(), "Learning patch dictionaries")
    if short := sum(len(patterns) < count for patterns, (*_, count) in zip(learnt, work.values(), strict=True)):
        logging.getLogger("robustrad").warning(
            f"{short} patch dictionaries have fewer patterns than asked for, since the lesions have no more."
        )
    return replace(empty, patterns=dict(zip(work, learnt, strict=True)))


def _fine_size(sources: Sequence[Source], settings: PatchSettings, workers: Workers) -> float:
    if not {"fine", "coarse"} & set(settings.every_size):
        return 1.0
    found = workers.map(_spacing, sources[:: -(-len(sources) // _SIZED_CASES)], "Reading voxel sizes")
    if all(isinstance(spacing, Failure) for spacing in found):
        found = workers.map(_spacing, sources, "Reading voxel sizes")
    return fine_size(_succeeded(found))


def _succeeded(results: list[T | Failure]) -> list[T]:
    if good := [result for result in results if not isinstance(result, Failure)]:
        return good
    first = next(result for result in results if isinstance(result, Failure))
    raise InputError(f"There is no case to learn a patch dictionary from. The first: {first.reason}")


def _spacing(source: Source) -> list[float]:
    image = source.read().image
    return [side for side, size in zip(image.spacing, image.array.shape[::-1], strict=True) if size > 1]


def _sample(dictionary: Dictionary, most: int, seed: int, source: Source) -> Sample:
    case = source.read()
    return sample_patches(case.image, case.mask, dictionary, most, seed)


def _learn(seed: int, work: tuple[str, list[np.ndarray], int]) -> np.ndarray:
    name, samples, count = work
    return learn_patterns(samples, count, generator(seed, "k-means", name))

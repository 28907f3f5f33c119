"""Patch features of a lesion, with the interface of the engine's extractor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Self

import numpy as np

from robustrad.errors import InputError
from robustrad.features.lesion import Features
from robustrad.features.patches.dictionary import Dictionary, from_bytes, of_sequence, patch_name, quantized_name
from robustrad.features.patches.matching import Patterns, nearest_patterns
from robustrad.features.patches.quantizers import QUANTIZERS, Intensities
from robustrad.features.patches.scales import Scale, ScaledLesion, margin
from robustrad.features.patches.texture import FEATURES, texture_features
from robustrad.features.region import Region, Room, prepare
from robustrad.features.resampling import as_3d
from robustrad.features.texture.lattice import Lattice
from robustrad.features.threads import in_threads, threads_for
from robustrad.settings.catalogue import QUANTIZED
from robustrad.settings.extraction import ImageSettings, Parameters
from robustrad.volume import Volume


class PatchExtractor:
    """Computes every feature that the dictionary's settings ask for, or ``only`` those columns."""

    def __init__(self, dictionary: Dictionary, only: Iterable[str] | None = None) -> None:
        self.dictionary, settings = dictionary, dictionary.settings
        self.parameters = Parameters(ImageSettings(**dictionary.corrections))
        scales = list(product(settings.ratios, settings.voxel_sizes))
        images = [patch_name(*at, *how) for at in scales for how in product(settings.patch_sizes, settings.patterns)]
        scales = list(product(settings.ratios, settings.quantized_sizes))
        images += [quantized_name(*at, *how) for at in scales for how in product(QUANTIZERS, settings.levels)]
        every = [f"{image}_{feature}" for image in images for feature in FEATURES]
        wanted = set(every if only is None else only)
        if unknown := sorted(wanted.difference(every)):
            raise InputError(f"The patch dictionary cannot give the feature '{unknown[0]}'. Use the one that made it.")
        self.columns = tuple(name for name in every if name in wanted)
        self._images = {
            image: row for row, image in enumerate(dict.fromkeys(name.split("_")[0] for name in self.columns))
        }
        self._chosen = np.array(
            [f"{image}_{feature}" in wanted for image in self._images for feature in FEATURES], bool
        )
        self._prepared: dict[str, Patterns] = {}

    @classmethod
    def from_bytes(cls, content: bytes, sequence: str | None = None, only: Iterable[str] | None = None) -> Self:
        """The extractor for one sequence, from the content of a dictionary.npz."""
        return cls(of_sequence(from_bytes(content), sequence), only)

    def extract(self, image: Volume, mask: np.ndarray) -> Features:
        """The features of a Boolean mask on the image's grid. Raises InputError if nothing can be measured."""
        region = self.prepare(image, mask)
        return self._features(region, region.mask)

    def margin(self, spacing: Sequence[float]) -> float:
        """The mm of tissue around a lesion that its features draw on."""
        return float(np.max(self._margins(tuple(spacing))))

    def prepare(self, image: Volume, mask: np.ndarray, room: Room = 0.0) -> Region:
        """The corrected scan on its own grid, with ``room`` more mm around the lesion for masks that will move."""
        setting = replace(self.parameters.setting, preCrop=True, padDistance=2)
        return prepare(image, mask, setting, tuple(self._margins(image.spacing) + room))

    def measure(self, region: Region, masks: Sequence[np.ndarray] | None = None) -> list[Features]:
        """The features of each mask on the region's grid, as if each were extracted alone; NaN for an unusable one."""
        measured = []
        for mask in [region.mask] if masks is None else masks:
            try:
                measured.append(self._features(region, mask))
            except InputError as error:
                measured.append(Features.unmeasured(self.columns, error))
        return measured

    def label_images(self, image: Volume, mask: np.ndarray) -> Iterator[tuple[str, Volume]]:
        """Each image of labels that features are read from: 0 outside the lesion, and 1 for the darkest pattern."""
        region = self.prepare(image, mask)
        for ratio, size, scale in self._scales(region, region.mask):
            for name, labels, _ in self._labellings(scale, ratio, size):
                array = np.zeros(scale.mask.array.shape, np.uint16)
                array[scale.mask.array] = labels
                yield name, scale.mask.with_array(array)

    def _margins(self, spacing: tuple[float, ...]) -> np.ndarray:
        return np.multiply(margin(spacing, self.dictionary.settings, self.dictionary.fine), spacing)[::-1]

    def _features(self, region: Region, mask: np.ndarray) -> Features:
        values, notes = np.full((len(self._images), len(FEATURES)), np.nan), list(region.notes)
        for ratio, size, scale in self._scales(region, mask):
            measure, threads = partial(_texture, Lattice(as_3d(scale.mask.array))), threads_for(len(scale.centres))
            labellings = self._labellings(scale, ratio, size)
            while some := list(islice(labellings, 2 * threads)):
                values[[self._images[name] for name, _, _ in some]] = in_threads(measure, some, threads)
            if scale.is_flat and len(scale.inside) > 1:
                notes.append("The region has one intensity, so correlation and coarseness may be placeholders.")
            del scale, measure  # Before the next scale takes as much memory.
        if sizes := {name.split("-")[2][1:] for name, row in self._images.items() if np.isnan(values[row]).any()}:
            notes.append(
                f"The region, or each that the dictionary was learnt from, is too small for some features at the "
                f"voxel size {', '.join(sorted(sizes))}."
            )
        return Features(values.ravel()[self._chosen], tuple(dict.fromkeys(notes)), {}, self.columns)

    def _scales(self, region: Region, mask: np.ndarray) -> Iterator[tuple[float, str, Scale]]:
        settings = self.dictionary.settings
        lesion = ScaledLesion(region.image, mask, settings, self.dictionary.fine)
        for size in settings.every_size:
            wanted = [
                ratio for ratio in settings.ratios if any(f"-R{ratio:g}-S{size}-" in name for name in self._images)
            ]
            if wanted:
                for ratio, scale in lesion.scales(size, wanted):
                    yield ratio, size, scale
                    del scale

    def _labellings(self, scale: Scale, ratio: float, size: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """The name, each voxel's label and the labels' patterns, for every image that is wanted at this scale."""
        settings, known = self.dictionary.settings, self.dictionary.patterns
        for side in settings.patch_sizes:
            names = [patch_name(ratio, size, side, count) for count in settings.patterns]
            if names := [name for name in names if name in self._images and name in known]:
                patterns = [known[name] for name in names]
                if names[0] not in self._prepared:
                    self._prepared[names[0]] = Patterns.of(patterns)
                yield from zip(names, nearest_patterns(scale, self._prepared[names[0]]), patterns, strict=True)
        intensities = None
        for quantizer, count in product(QUANTIZERS, settings.levels):
            if (name := quantized_name(ratio, size, quantizer, count)) in self._images:
                intensities = intensities or Intensities(scale.inside * (not scale.is_flat))
                yield name, intensities.levels(quantizer, count), np.arange(1, count + 1)


def _texture(lattice: Lattice, labelling: tuple[str, np.ndarray, np.ndarray]) -> np.ndarray:
    name, labels, patterns = labelling
    return texture_features(lattice, labels, patterns, name.startswith(QUANTIZED))

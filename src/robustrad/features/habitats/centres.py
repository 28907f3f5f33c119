"""What a cohort's habitats are, how they are learnt, and how they are stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from robustrad.errors import InputError
from robustrad.features.habitats.voxels import mean_and_spread, standardised
from robustrad.randomness import generator
from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import Document
from robustrad.wording import number_of

SAMPLED_VOXELS = 2000
"""The most voxels that one lesion teaches with."""
_POOLED_VOXELS, _FEWEST_VOXELS = 50_000, 100
_RESTARTS = 10
_ALIKE = 0.25  # Centres that are nearer than this many standard deviations are ordered by the next channel.
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Habitats:
    """Each habitat's centre as z-scores, with the mean and spread of each channel. None of it names a patient."""

    settings: HabitatSettings
    mean: np.ndarray
    spread: np.ndarray
    centres: np.ndarray

    def labels(self, values: np.ndarray) -> np.ndarray:
        """For each row of ``values[voxel, channel]``, the number of the nearest centre, counted from 1."""
        scores = standardised(values, self.mean, self.spread)
        distances = [np.square(scores - centre).sum(axis=1) for centre in self.centres]
        return np.argmin(distances, axis=0).astype(np.uint8) + 1

    def as_document(self) -> Document:
        settings = {name: list(one) if isinstance(one, tuple) else one for name, one in asdict(self.settings).items()}
        numbers = {"mean": self.mean.tolist(), "spread": self.spread.tolist(), "centres": self.centres.tolist()}
        return {"version": _VERSION, "settings": settings, "channels": self.settings.channels} | numbers

    @classmethod
    def from_document(cls, stored: Document) -> Self:
        try:
            if stored["version"] > _VERSION:
                raise InputError("These habitats were saved by a later release. Update RobustRadiomics to use them.")
            settings = parse(HabitatSettings, stored["settings"])
            numbers = np.array([stored["mean"], stored["spread"], *stored["centres"]], float)
            if numbers.shape != (2 + settings.count, len(settings.channels)) or not np.isfinite(numbers).all():
                raise ValueError("its centres do not fit its settings")
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"That is not a whole set of habitats ({error}). Give the habitats.json that 'habitats' wrote."
            ) from None
        return cls(settings, numbers[0], numbers[1], numbers[2:])


def sample_voxels(values: np.ndarray, seed: int) -> np.ndarray:
    """Some of a lesion's voxels in random order. Its values seed the draw, whatever its files are called."""
    random = generator(seed, "habitats", _digest(values))
    return values[random.choice(len(values), min(len(values), SAMPLED_VOXELS), replace=False)]


def pool(samples: Sequence[np.ndarray], patients: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The lesions' samples as one, and each voxel's weight. Every patient's weights have the same sum."""
    lesions_of, most = Counter(patients), max(_POOLED_VOXELS // len(samples), _FEWEST_VOXELS)
    weighed = [
        np.column_stack([sample[:most], np.full(count := min(len(sample), most), 1 / (count * lesions_of[patient]))])
        for sample, patient in zip(samples, patients, strict=True)
    ]
    pooled = np.concatenate(sorted(weighed, key=_digest))
    return pooled[:, :-1], pooled[:, -1] / len(lesions_of)


def learn_habitats(values: np.ndarray, weights: np.ndarray, settings: HabitatSettings, seed: int) -> Habitats:
    """Weighted k-means on the z-scores of the voxels that ``pool`` gives."""
    from sklearn.cluster import KMeans

    mean, spread = mean_and_spread(values, weights)
    scores = standardised(values, mean, spread)
    if (distinct := len(np.unique(scores.round(6), axis=0))) < settings.count:
        raise InputError(
            f"The lesions hold {number_of(distinct, 'kind')} of voxel, too few for {settings.count} habitats. "
            "Ask for fewer, or check the scans."
        )
    start = int(generator(seed, "habitats").integers(2**31))
    with threadpool_limits(1):  # k-means sums in an order that depends on the number of threads.
        fitted = KMeans(settings.count, n_init=_RESTARTS, random_state=start).fit(scores, sample_weight=weights)
    return Habitats(settings, mean, spread, _in_rising_order(fitted.cluster_centers_))


def _in_rising_order(centres: np.ndarray, channel: int = 0) -> np.ndarray:
    centres = centres[np.argsort(centres[:, channel], kind="stable")]
    if channel + 1 == centres.shape[1]:
        return centres
    groups = np.split(centres, np.flatnonzero(np.diff(centres[:, channel]) > _ALIKE) + 1)
    return np.concatenate([_in_rising_order(group, channel + 1) for group in groups])


def _digest(values: np.ndarray) -> str:
    return blake2b(np.ascontiguousarray(values).data, digest_size=16).hexdigest()

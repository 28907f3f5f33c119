"""Learning a dictionary: a sample of each lesion's patches, then k-means."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from threadpoolctl import threadpool_limits

from robustrad.features.patches.dictionary import Dictionary
from robustrad.features.patches.extractor import PatchExtractor
from robustrad.features.patches.scales import ScaledLesion
from robustrad.randomness import generator
from robustrad.volume import Volume

# Restarts matter only for the rough layout of the patterns, so they compete on a part of the sample.
_RESTARTS, _TRIAL_PATCHES_EACH, _TRIAL_ROUNDS = 3, 20, 10
_FINAL_ROUNDS = 10


@dataclass(frozen=True)
class Sample:
    """One lesion's patches of the largest size, by ratio and voxel size."""

    digest: str  # Of the lesion's voxels: it seeds the draws and orders the samples, whatever the files are called.
    dimensions: int
    patches: dict[tuple[float, str], np.ndarray]


def sample_patches(image: Volume, mask: np.ndarray, dictionary: Dictionary, most: int, seed: int) -> Sample:
    """Draws up to ``most`` of a lesion's patches at each scale that the dictionary's settings name."""
    settings, region = dictionary.settings, PatchExtractor(dictionary, only=()).prepare(image, mask)
    digest = blake2b(np.sort(image.array[mask].astype(float)).tobytes(), digest_size=16).hexdigest()
    lesion, patches = ScaledLesion(region.image, region.mask, settings, dictionary.fine), {}
    for size in settings.voxel_sizes:
        for ratio, scale in lesion.scales(size, settings.ratios):
            voxels = len(scale.centres)
            drawn = generator(seed, digest, "patches", ratio, size).choice(voxels, min(most, voxels), replace=False)
            patches[ratio, size] = scale.patches(max(settings.patch_sizes), np.sort(drawn)).astype(np.float32)
    return Sample(digest, sum(size > 1 for size in mask.shape), patches)


def middles(patches: np.ndarray, side: int) -> np.ndarray:
    """The smaller patches around the same voxels."""
    rim = (patches.shape[1] - side) // 2
    return patches[:, *[slice(rim, rim + side)] * (patches.ndim - 1)]


def learn_patterns(samples: Sequence[np.ndarray], count: int, random: np.random.Generator) -> np.ndarray:
    """The k-means centres of the pooled patches, darkest first; or the distinct patches, if they are no more."""
    from sklearn.cluster import KMeans

    patches = random.permutation(np.concatenate(samples))
    rows = patches.reshape(len(patches), -1)
    trial = rows[: _TRIAL_PATCHES_EACH * count]
    if len(centres := _distinct(trial)) <= count:
        trial = centres = _distinct(rows)
    if len(centres) > count:
        start = KMeans(count, n_init=_RESTARTS, max_iter=_TRIAL_ROUNDS, random_state=int(random.integers(2**31)))
        with threadpool_limits(1):  # k-means sums in an order that depends on the number of threads.
            start.fit(trial)
            centres = KMeans(count, init=start.cluster_centers_, max_iter=_FINAL_ROUNDS).fit(rows).cluster_centers_
    return centres[np.argsort(centres.mean(axis=1), kind="stable")].reshape(-1, *patches.shape[1:])


def _distinct(rows: np.ndarray) -> np.ndarray:
    return np.unique(rows.view(f"V{rows[0].nbytes}")).view(rows.dtype).reshape(-1, rows.shape[1])

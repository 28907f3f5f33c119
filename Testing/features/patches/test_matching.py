import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from robustrad.features.patches.matching import Patterns, nearest_patterns
from robustrad.features.patches.scales import Scale
from robustrad.features.threads import using_threads
from robustrad.volume import Volume


def scale_of(shape, blur, random):
    """A lesion full of holes, so that its rows have every length."""
    values = ndimage.gaussian_filter(random.normal(size=np.add(shape, 6)), blur)
    mask = Volume(random.random(shape) < 0.9, (1.0,) * len(shape), (0.0,) * len(shape), tuple(np.eye(len(shape)).flat))
    return Scale(values, mask, (3,) * len(shape), ())


def by_distance(patches, patterns):
    return cdist(patches.reshape(len(patches), -1), patterns.reshape(len(patterns), -1)).argmin(axis=1) + 1


@pytest.mark.parametrize("shape", [(7, 9, 21), (30, 37)])
@pytest.mark.parametrize("blur", [0, 1, 3])
@pytest.mark.parametrize("side", [1, 3, 5, 7])
def test_the_shortcut_never_misses_the_nearest_pattern(shape, blur, side):
    random = np.random.default_rng(side)
    scale = scale_of(shape, blur, random)
    patches = scale.patches(side, slice(None))
    dictionaries = [random.choice(patches, count, replace=False).astype(np.float32) for count in (1, 5, 64, 131)]
    # Twins that single precision cannot tell apart, and exact ones, of which the first counts.
    twins = dictionaries[1] + 1e-6 * random.normal(size=dictionaries[1].shape)
    dictionaries.append(np.concatenate([dictionaries[1], twins, twins]))
    for together in (dictionaries, dictionaries[:1], dictionaries[-1:]):
        expected = [by_distance(patches, patterns) for patterns in together]
        np.testing.assert_array_equal(nearest_patterns(scale, Patterns.of(together)), expected)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_large_lesion_is_labelled_in_parts(jobs):
    random = np.random.default_rng(0)
    scale = scale_of((30, 35, 40), 1, random)
    patches = scale.patches(3, slice(None))
    patterns = random.choice(patches, 20)
    with using_threads(jobs):
        (labels,) = nearest_patterns(scale, Patterns.of([patterns]))
    np.testing.assert_array_equal(labels, by_distance(patches, patterns))

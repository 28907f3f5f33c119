"""The restarts that advance together end where scikit-learn's do."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

from robustrad.stats.kmeans import kmeans_labels


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize(("cases", "width", "apart"), [(300, 80, 0), (2000, 2, 0), (90, 5, 4), (7, 3, 0), (40, 1, 1)])
def test_every_label_is_that_of_scikit_learn(cases, width, apart):
    random = np.random.default_rng(cases)
    points = random.standard_t(4, (cases, width)) + apart * random.integers(3, size=(cases, 1))
    for seed, k in enumerate((2, 3, 4, 6, 2, 6)):
        rows = np.sort(random.integers(cases, size=cases)) if seed % 2 else np.arange(cases)
        expected = KMeans(k, n_init=20, random_state=seed).fit(points[rows]).predict(points)
        np.testing.assert_array_equal(kmeans_labels(points, rows, k, 20, seed), expected)

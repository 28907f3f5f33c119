"""Clusters of cases by how their features depart from those of controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.metrics import adjusted_rand_score, silhouette_score
from threadpoolctl import threadpool_limits

from robustrad.errors import InputError
from robustrad.settings.harmonization import FEWEST_CASES, ClusterSettings
from robustrad.stats.association import Association
from robustrad.stats.components import centred, principal_components
from robustrad.stats.kmeans import kmeans_labels

_RESTARTS = 20
_DISTANCES_MB = 16  # A silhouette works through its distances in pieces, which are quickest while they fit the cache.


@dataclass(frozen=True)
class Profiles:
    labels: np.ndarray  # From 1, the largest cluster first.
    silhouettes: dict[int, float]
    stability: np.ndarray  # Each bootstrap's adjusted Rand index.
    components: int
    scores: np.ndarray  # On the first two components.
    explained: np.ndarray
    feature_shares: np.ndarray  # Of the variance; NaN for a feature that the controls give no scale.

    @property
    def k(self) -> int:
        return int(self.labels.max())

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.labels)[1:].tolist()


@dataclass(frozen=True)
class Clustering:
    """The profiles of one scope (all features, or one sequence or region) in one form (raw or combat)."""

    scope: str
    form: str
    cases: pd.Index
    features: list[str]
    controls: np.ndarray
    profiles: Profiles
    labels: dict[str, np.ndarray]  # What the clusters are tested against.
    technical: set[str]  # Those of the labels that say where a scan was made.
    associations: dict[str, Association]

    def among(self, tests: pd.DataFrame) -> pd.DataFrame:
        """This clustering's rows in the table of all tests."""
        return tests[(tests["scope"] == self.scope) & (tests["form"] == self.form)]


def robust_z_scores(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """(value - the controls' median) / the controls' interquartile range, or NaN where that range is zero."""
    normal = np.where(np.isfinite(values[controls]), values[controls], np.nan)
    normal[:, np.count_nonzero(~np.isnan(normal), axis=0) < FEWEST_CASES] = 0
    low, median, high = np.nanquantile(normal, [0.25, 0.5, 0.75], axis=0)
    return (values - median) / np.where(high - low > 1e-12 * np.abs(median), high - low, np.nan)


def cluster_profiles(
    values: np.ndarray,
    controls: np.ndarray,
    patients: np.ndarray,
    settings: ClusterSettings,
    random: np.random.Generator,
) -> Profiles:
    """Cluster all cases, controls included. A gap takes its feature's mean."""
    z_scores = robust_z_scores(values, controls) if controls.any() else np.full_like(values, np.nan)
    scaled = np.isfinite(z_scores).any(axis=0)
    if not scaled.any():
        raise InputError(
            f"No feature varies among at least {FEWEST_CASES} controls, so there is no scale for the profiles. "
            "Choose a larger group of controls."
        )
    z_scores = centred(z_scores.clip(-settings.clip, settings.clip) if settings.clip else z_scores)
    scores, explained = principal_components(z_scores[:, scaled])
    components = min(int(np.searchsorted(np.cumsum(explained), settings.variance - 1e-12)) + 1, len(explained))
    kept = np.ascontiguousarray(scores[:, :components])
    most = min(settings.most_clusters, len(np.unique(kept, axis=0)), len(kept) - 1)
    most = min(most, max(len(kept) // settings.smallest_cluster, 2))

    def assign(k: int, rows: np.ndarray) -> np.ndarray:
        """Labels every case by the clusters of these rows, found again without the outliers until none is left."""
        while True:
            labels = kmeans_labels(kept, rows, k, _RESTARTS, int(random.integers(2**31)))
            others = rows[np.bincount(labels[np.unique(rows)])[labels[rows]] >= settings.smallest_cluster]
            if len(others) == len(rows) or len(np.unique(others)) < k * settings.smallest_cluster:
                return labels
            rows = others

    # One thread: k-means sums in an order that depends on their number.
    with threadpool_limits(1), config_context(working_memory=_DISTANCES_MB):
        labellings = {k: assign(k, np.arange(len(kept))) for k in range(2, most + 1)}
        silhouettes = {k: float(silhouette_score(kept, labels)) for k, labels in labellings.items()}
        best = max(
            silhouettes, key=lambda k: (np.bincount(labellings[k]).min() >= settings.smallest_cluster, silhouettes[k])
        )
        stability = [
            adjusted_rand_score(labellings[best], assign(best, _resample(patients, best, random)))
            for _ in range(settings.bootstraps)
        ]
    by_size = np.argsort(-np.bincount(labellings[best]), kind="stable")
    variances = z_scores.var(axis=0)
    return Profiles(
        labels=np.argsort(by_size)[labellings[best]] + 1,
        silhouettes=silhouettes,
        stability=np.array(stability),
        components=components,
        scores=scores[:, :2].copy(),
        explained=explained[:2],
        feature_shares=np.where(scaled, variances / variances.sum(), np.nan),
    )


def _resample(patients: np.ndarray, fewest: int, random: np.random.Generator) -> np.ndarray:
    """The rows of a bootstrap sample of whole patients."""
    distinct, codes = np.unique(patients, return_inverse=True)
    draws = np.bincount(random.integers(len(distinct), size=max(len(distinct), fewest)), minlength=len(distinct))
    return np.repeat(np.arange(len(codes)), draws[codes])

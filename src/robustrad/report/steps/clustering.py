"""The clusters of profiles, their stability, and what they go with."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from robustrad.harmonization.diagnostics import SIGNIFICANCE
from robustrad.harmonization.profiles import Clustering
from robustrad.report.blocks import Axes, Block, Bullets, Caution, Chart, Section, Table
from robustrad.report.steps.sites import components_chart
from robustrad.report.style import dot_size
from robustrad.settings.harmonization import ADVISED_CASES, FEWEST_CASES, ClusterSettings
from robustrad.wording import number_of

_DOMINANT_SHARE = 0.25
_STABLE_ARI = 0.6
_TEST_TITLES = {
    "against": "Against",
    "v": "Cramér's V",
    "v_by_chance": "V by chance",
    "v_corrected": "Corrected V",
    "p_chi2": "p (χ²)",
    "p": "p (permutation)",
    "p_holm": "p (Holm)",
}


def clustering_summary(clusterings: Sequence[Clustering], tests: pd.DataFrame) -> list[str]:
    """A sentence for each clustering of all features: what it is associated with, and any reason to doubt it."""
    whole = [clustering for clustering in clusterings if clustering.scope == clusterings[0].scope]
    return [" ".join([_finding(clustering, tests), *_cautions(clustering)]) for clustering in whole]


def _title(scope: str, form: str) -> str:
    return f"{scope[0].upper()}{scope[1:]}, {'raw' if form == 'raw' else 'after ComBat'}"


def _finding(clustering: Clustering, tests: pd.DataFrame) -> str:
    profiles, rows = clustering.profiles, clustering.among(tests)
    finding = (
        f"{_title(clustering.scope, clustering.form)}: {profiles.k} clusters (silhouette "
        f"{profiles.silhouettes[profiles.k]:.2f}, bootstrap ARI {profiles.stability.mean():.2f})."
    )
    linked = rows[rows["p_holm"] < SIGNIFICANCE].sort_values("v_corrected", ascending=False)
    if linked.empty:
        return finding + (f" They go with none of: {', '.join(rows['against'])}." if len(rows) else "")
    links = [f"{test.against} (V {test.v:.2f}, {test.v_by_chance:.2f} by chance)" for test in linked.itertuples()]
    finding += f" They go with {' and '.join(links)}."
    if linked["against"].iloc[0] in clustering.technical:
        finding += " So they may reflect where the scans were made rather than the disease."
    return finding


def _cautions(clustering: Clustering) -> Iterator[str]:
    profiles = clustering.profiles
    largest = int(np.nanargmax(profiles.feature_shares))
    if profiles.feature_shares[largest] > _DOMINANT_SHARE:
        yield (
            f"One feature, {clustering.features[largest]}, holds {profiles.feature_shares[largest]:.0%} of the "
            "variance, as happens when it hardly varies among the controls."
        )
    if profiles.sizes[-1] < FEWEST_CASES:
        yield f"The smallest cluster has {number_of(profiles.sizes[-1], 'case')}: outliers rather than a subtype."
    if profiles.stability.mean() < _STABLE_ARI:
        yield "The clusters are unstable: other patients would give other clusters."


def clustering_section(
    clusterings: Sequence[Clustering], tests: pd.DataFrame, settings: ClusterSettings, notes: Sequence[str]
) -> Section:
    controls = int(clusterings[0].controls.sum())
    blocks: list[Block] = [
        f"Each feature became a robust z-score against the {controls} controls ({settings.controls})"
        + (f", capped at ±{settings.clip:g}" if settings.clip else "")
        + f". The principal components that explain {settings.variance:.0%} of the variance were clustered by "
        f"k-means, with the k from 2 to {settings.most_clusters} that has the best silhouette. "
        + f"Outliers in groups of under {settings.smallest_cluster} joined the nearest cluster. "
        * (settings.smallest_cluster > 1)
        + "ComBat never sees the outcome.",
        Bullets([_finding(clustering, tests) for clustering in clusterings]),
    ]
    if controls < ADVISED_CASES:
        blocks.append(Caution(f"With only {controls} controls, the medians and ranges behind the scores are rough."))
    for clustering in clusterings:
        if cautions := " ".join(_cautions(clustering)):
            blocks.append(Caution(f"{_title(clustering.scope, clustering.form)}: {cautions}"))
    shown = tests[list(_TEST_TITLES)].rename(columns=_TEST_TITLES)
    shown.insert(0, "Features", list(map(_title, tests["scope"], tests["form"])))
    blocks += [
        Table(
            pd.DataFrame(map(_overview, clusterings)),
            "The clusters' separation and stability. "
            f"The adjusted Rand index (ARI) compares the clusters with those of {settings.bootstraps} bootstrap "
            "samples of the patients: 1 is identical, 0 is chance.",
        ),
        Table(
            shown,
            "What the clusters go with. "
            "Many small sites give a large V by chance alone, and the χ² p-value is then unreliable. The permutation "
            f"test shuffles whole patients {settings.permutations:,} times; Holm's correction covers this table.",
        ),
        *(chart for clustering in clusterings for chart in _charts(clustering, clusterings[0].scope)),
    ]
    return Section("Profile clustering", blocks + [Bullets(notes)] * bool(notes))


def _overview(clustering: Clustering) -> dict[str, object]:
    profiles = clustering.profiles
    return {
        "Features": _title(clustering.scope, clustering.form),
        "Features used": int(np.count_nonzero(~np.isnan(profiles.feature_shares))),
        "Components": profiles.components,
        "k": profiles.k,
        "Sizes": ", ".join(map(str, profiles.sizes)),
        "Silhouette": profiles.silhouettes[profiles.k],
        "ARI": f"{profiles.stability.mean():.2f} ± {profiles.stability.std(ddof=1):.2f}",
    }


def _charts(clustering: Clustering, whole: str) -> Iterator[Chart]:
    """The cases by cluster, and by the first thing that the clusters are tested against."""
    profiles, patients = clustering.profiles, clustering.cases.get_level_values(0)
    title = "Clusters of raw features" if clustering.form == "raw" else "Clusters after ComBat"
    title += "" if clustering.scope == whole else f" ({clustering.scope})"
    colourings = {title: np.strings.add("cluster ", profiles.labels.astype(str))}
    colourings |= {f"{title}, by {name}": labels for name, labels in list(clustering.labels.items())[:1]}
    for name, labels in colourings.items():
        chart = components_chart(name, "Controls are ringed.", profiles.scores, profiles.explained, labels, patients)
        yield replace(chart, guides=partial(_ring_controls, clustering))


def _ring_controls(clustering: Clustering, axes: Axes) -> None:
    x, y = clustering.profiles.scores[clustering.controls].T
    size = 2.2 * dot_size(len(clustering.controls))
    axes.scatter(x, y, size, facecolors="none", edgecolors="black", linewidths=0.4, rasterized=True)

"""Per-feature results gathered by filter and family."""

from collections.abc import Iterable

import pandas as pd

from robustrad.settings.catalogue import AVERAGED, PATCH, QUANTIZED, FeatureName, ImageType, image_kind, split_name

SHAPE, OTHER_FILTERS = "shape", "other filters"
_TITLES = {
    ImageType.Wavelet: "wavelet",
    AVERAGED: "averaged wavelet",
    ImageType.PooledWavelet: "pooled wavelet",
    ImageType.Simoncelli: "Simoncelli",
    ImageType.Laws: "Laws",
    ImageType.Gabor: "Gabor",
    ImageType.Riesz: "Riesz",
    PATCH: "patch texture",
    QUANTIZED: "conventional texture",
}


def with_groups(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each feature's ``filter``, ``family`` and ``kind`` of filter."""
    names = [split_name(name) or FeatureName("", "other", "other", name) for name in table["feature"]]
    filters = pd.Series([SHAPE if name.is_shape else name.image for name in names], table.index)
    kinds = filters.map(lambda image: SHAPE if image == SHAPE else _TITLES.get(image_kind(image), OTHER_FILTERS))
    if (filters[kinds == OTHER_FILTERS] == ImageType.Original).all():
        kinds = kinds.replace(OTHER_FILTERS, "unfiltered")
    return table.assign(filter=filters, family=[name.family for name in names], kind=kinds)


def mean_with_interval(groups: "pd.api.typing.SeriesGroupBy") -> pd.DataFrame:
    """Each group's mean with its 95% Student-t interval."""
    from scipy.special import stdtrit

    mean, half = groups.mean(), groups.sem() * stdtrit(groups.count() - 1, 0.975)
    return pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half})


def rotation_by(table: pd.DataFrame, groupings: Iterable[str]) -> pd.DataFrame:
    """The spread and the share of affected features, for each group of a table that has been ``with_groups``."""
    parts = []
    for grouping in groupings:
        groups = table.groupby(grouping, sort=False)
        summary = {
            "by": grouping,
            "features": groups.size(),
            "median_iqr": groups["iqr"].median(),
            **mean_with_interval(groups["iqr"]).add_suffix("_iqr"),
            "affected_percent": 100 * groups["affected"].mean().astype(float),
            "median_absolute_rho": table["rho"].abs().groupby(table[grouping], sort=False).median(),
        }
        parts.append(pd.DataFrame(summary).reset_index(names="group"))
    return pd.concat(parts, ignore_index=True)

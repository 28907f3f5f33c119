"""Per-feature results gathered by filter and family."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from robustrad.settings.catalogue import FeatureName, split_name

SHAPE, WAVELET, OTHER_FILTERS = "shape", "wavelet", "other filters"
_KINDS = {
    r"wavelet\d*-[LH]+$": WAVELET,
    r"wavelet\d*-mean": "averaged wavelet",
    "pooledwavelet": "pooled wavelet",
    "simoncelli": "Simoncelli",
    "patch-": "patch texture",
    "quantized-": "conventional texture",
}


def with_groups(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each feature's ``filter``, ``family`` and ``kind`` of filter."""
    names = [split_name(name) or FeatureName("", "other", "other", name) for name in table["feature"]]
    image, family = (pd.Series([getattr(name, part) for name in names], table.index) for part in ("image", "family"))
    shape = family.str.startswith("shape")
    kind = np.select([shape, *map(image.str.match, _KINDS)], [SHAPE, *_KINDS.values()], OTHER_FILTERS)
    if (image[rest := kind == OTHER_FILTERS] == "original").all():
        kind = np.where(rest, "unfiltered", kind)
    return table.assign(filter=image.mask(shape, SHAPE), family=family, kind=kind)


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

"""Which features follow the angle when a lesion is turned."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from robustrad.kernel import exact_kernel
from robustrad.settings.catalogue import split_name
from robustrad.settings.habitats import is_share
from robustrad.settings.robustness import RotationSettings
from robustrad.stats.change import interquartile_range, percent_change, quantiles

_EFFECT_SIZES = {"trivial": 0.0, "weak": 0.1, "moderate": 0.3, "strong": 0.7}


class RotationTest:
    """Spearman tests of each feature's percentage change against the angle, on whichever cases are asked for.

    ``angles`` maps each angle, 0 included, to its cases-by-columns values, or to draws-by-cases-by-columns. Nothing is
    pooled until cases are named, so one test serves every training fold.
    """

    def __init__(self, angles: Mapping[float, np.ndarray], columns: Sequence[str], settings: RotationSettings) -> None:
        self.columns, self.settings = list(columns), settings
        self.angles = sorted(angle for angle in angles if angle)
        reference = np.asarray(angles[0], float).reshape(-1, *np.shape(angles[0])[-2:])[0]
        draws = np.size(angles[self.angles[0]]) // reference.size
        self._changes = np.empty((len(self.columns), len(self.angles), draws, len(reference)))
        for level, angle in enumerate(self.angles):
            turned = np.reshape(angles[angle], (draws, *reference.shape))
            self._changes[:, level] = percent_change(turned, reference).transpose(2, 0, 1)

    def passes(self, cases: np.ndarray | None = None) -> np.ndarray:
        """For each column, whether it survives rotation on these cases (row numbers or a Boolean mask)."""
        rho, pairs, _ = self._correlate(self._changes, self._order, cases)
        iqr = self.iqr_by_angle(cases).mean(axis=1).to_numpy() if self.settings.largest_iqr else None
        return self._passes(self._affected(rho, pairs), pairs, iqr)

    def iqr_by_angle(self, cases: np.ndarray | None = None) -> pd.DataFrame:
        """The interquartile range of the percentage change over lesions and draws: features by angles."""
        changes = self._changes if cases is None else self._changes[..., cases]
        return pd.DataFrame(interquartile_range(changes.reshape(*changes.shape[:2], -1)), self.columns, self.angles)

    def table(self) -> pd.DataFrame:
        """One row a feature, over all cases."""
        from scipy.stats import false_discovery_control

        rho, pairs, z = self._correlate(self._changes, self._order, None)
        sizes = np.abs(self._changes)
        rho_of_size, *_ = self._correlate(sizes, _sorting_order(sizes), None)
        by_angle = self.iqr_by_angle()
        iqr, affected = by_angle.mean(axis=1).to_numpy(), self._affected(rho, pairs)
        paired, adjusted = 2 * ndtr(-np.abs(z)), np.full(len(z), np.nan)
        adjusted[~np.isnan(z)] = false_discovery_control(paired[~np.isnan(z)])
        return pd.DataFrame(
            {
                "feature": self.columns,
                "iqr": iqr,
                "rho": rho,
                "p": _p_value(rho, pairs),
                "affected": affected,
                "effect": pd.cut(np.abs(rho), [*_EFFECT_SIZES.values(), 2], right=False, labels=list(_EFFECT_SIZES)),
                "passes": self._passes(affected, pairs, iqr),
                "median_absolute_change": quantiles(sizes.reshape(len(sizes), -1), (0.5,))[0],
                "rho_absolute": rho_of_size,
                "p_absolute": _p_value(rho_of_size, pairs),
                "p_within_lesions": paired,
                "q_within_lesions": adjusted,
                "undefined": (sizes[0].size - pairs).astype(int),
                **{f"iqr_{angle:g}": by_angle[angle].to_numpy() for angle in self.angles},
            }
        )

    @cached_property
    def _order(self) -> np.ndarray:
        return _sorting_order(self._changes)

    @cached_property
    def _tested(self) -> np.ndarray:
        return np.array([split_name(column) is not None or is_share(column) for column in self.columns])

    def _affected(self, rho: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return (_p_value(rho, pairs) < self.settings.significance) & (np.abs(rho) >= self.settings.smallest_effect)

    def _passes(self, affected: np.ndarray, pairs: np.ndarray, iqr: np.ndarray | None) -> np.ndarray:
        narrow = iqr is None or self.settings.largest_iqr is None or iqr <= self.settings.largest_iqr
        return (~affected & (pairs > 2) & narrow) | ~self._tested

    @staticmethod
    def _correlate(changes: np.ndarray, order: np.ndarray, cases: np.ndarray | None) -> np.ndarray:
        features, levels, draws, count = changes.shape
        chosen = np.zeros(count, bool)
        chosen[slice(None) if cases is None else cases] = True
        return _spearman(changes.reshape(features, levels, draws * count), order, chosen)


def _sorting_order(changes: np.ndarray) -> np.ndarray:
    """The order that sorts each feature's changes, from which any subset of cases is ranked in a single pass."""
    order = np.empty((len(changes), changes[0].size), np.int32)
    for row, values in zip(order, changes, strict=True):
        row[:] = np.fmin(values, np.inf).argsort(axis=None)  # a NaN would turn off NumPy's vectorised sort
    return order


def _p_value(rho: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return 2 * stdtr(pairs - 2, -np.abs(rho) * np.sqrt((pairs - 2) / np.maximum(1 - rho**2, 0)))


@exact_kernel
def _spearman(changes: np.ndarray, order: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each feature: rho, the number of pairs, and rho's z-score when levels are shuffled within each case."""
    features, levels, per_level = changes.shape
    cases = len(chosen)
    result = np.empty((3, features))
    ranks, kept = np.empty(levels * per_level), np.empty(levels * per_level, np.int32)
    level_counts, sums = np.empty(levels), np.empty((6, cases))
    for feature in range(features):
        values = changes[feature].reshape(-1)
        level_counts.fill(0.0)
        for level in range(levels):
            for start in range(level * per_level, (level + 1) * per_level, cases):
                for case in range(cases):
                    counts = chosen[case] and not np.isnan(values[start + case])
                    ranks[start + case] = 0.0 if counts else np.nan
                    level_counts[level] += counts
        n = 0
        for sample in order[feature]:
            kept[n] = sample
            n += ranks[sample] == 0.0
        first = 0
        while first < n:
            end = first + 1
            while end < n and values[kept[end]] == values[kept[first]]:
                end += 1
            for tied in range(first, end):
                ranks[kept[tied]] = (first + end - n) / 2
            first = end

        sums.fill(0.0)
        below = 0.0
        for level in range(levels):
            a = below + (level_counts[level] - n) / 2
            below += level_counts[level]
            for start in range(level * per_level, (level + 1) * per_level, cases):
                for case in range(cases):
                    r = ranks[start + case]
                    if not np.isnan(r):
                        sums[0, case] += 1
                        sums[1, case] += r
                        sums[2, case] += a
                        sums[3, case] += r * r
                        sums[4, case] += a * a
                        sums[5, case] += r * a
        rr = aa = ra = within = variance = 0.0
        for case in range(cases):
            k, r, a = sums[0, case], sums[1, case], sums[2, case]
            rr, aa, ra = rr + sums[3, case], aa + sums[4, case], ra + sums[5, case]
            if k > 1:
                within += sums[5, case] - r * a / k
                variance += (sums[3, case] - r * r / k) * (sums[4, case] - a * a / k) / (k - 1)
        result[0, feature] = ra / np.sqrt(rr * aa)
        result[1, feature] = n
        result[2, feature] = within / np.sqrt(variance)
    return result

"""The way from features to the normal scores that ComBat works on, and back to the features' units.

On raw features, a few outliers set a site's correction, and equal values move to a value that only that site has.
Either writes the site into the features. So ComBat sees normal scores, and not the features that are often tied.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robustrad.settings.harmonization import FEWEST_CASES, HarmonizationSettings
from robustrad.stats.change import quantiles
from robustrad.stats.normal_scores import interpolate, knots_of, often_tied, scores_at

# A site is far from the rest if its mean, in deviations, or the logarithm of its deviation is off by this much, and
# by this many standard errors.
_FAR, _STANDARD_ERRORS = 0.5, 4
_OUTLYING = 2  # Interquartile ranges from the median.
_CASES_FOR_A_SPREAD = 10


@dataclass(frozen=True)
class Ranks:
    """Each array has an entry for each feature; ``factors`` and ``offsets`` have a row for each site.

    Ranks cannot say how far apart two sites are that hardly overlap, and would bend their distributions in opposite
    ways. Such a site is first aligned with the rest, by a mean and deviation that outliers cannot sway.
    """

    tied: np.ndarray
    sign: np.ndarray  # Of a feature that has only one, else 0. It is aligned as a logarithm, and so keeps it.
    limits: np.ndarray  # The least and the greatest values.
    mean: np.ndarray
    spread: np.ndarray
    sites: list[str]
    factors: np.ndarray
    offsets: np.ndarray
    knots: np.ndarray  # Of the aligned values.
    cases: int

    @classmethod
    def fit(cls, values: np.ndarray, rows_of: Mapping[str, np.ndarray], settings: HarmonizationSettings) -> Self:
        """From the rows of each site."""
        values = np.where(np.isfinite(values), values, np.nan)
        rows = np.concatenate(list(rows_of.values()))
        limits = knots_of(values[rows], 2).T
        sign = np.select([limits[0] >= 0, limits[1] <= 0], [1.0, -1.0], 0.0)
        anchors = [rows for site, rows in rows_of.items() if site == settings.reference] or rows_of.values()
        counts, means, spreads = np.stack([_moments(values[site], sign) for site in anchors], axis=1)
        mean, spread = ((counts * each).sum(axis=0) / np.maximum(counts.sum(axis=0), 1) for each in (means, spreads))
        none = np.empty((0, len(sign)))
        ranks = cls(often_tied(values[rows]), sign, limits, mean, spread, [], none, none, none, len(rows))
        ranks = ranks.with_sites(
            values, {site: at for site, at in rows_of.items() if site != settings.reference}, settings
        )
        sites = np.repeat(list(rows_of), list(map(len, rows_of.values())))
        return replace(ranks, knots=knots_of(ranks.aligned(values[rows], sites)))

    def with_sites(
        self, values: np.ndarray, rows_of: Mapping[str, np.ndarray], settings: HarmonizationSettings
    ) -> Self:
        """The same, with an alignment for each of these further sites."""
        factors, offsets = [self.factors], [self.offsets]
        for rows in rows_of.values():
            count, mean, spread = _moments(values[rows], self.sign)
            with np.errstate(all="ignore"):
                allowed, ratio = np.maximum(_FAR, _STANDARD_ERRORS / np.sqrt(count)), self.spread / spread
                scalable = (count >= _CASES_FOR_A_SPREAD) & (ratio > 0) & (spread > 0) & (not settings.mean_only)
                factor = np.where(scalable, ratio, 1)
                far = (np.abs(mean - self.mean) > allowed * self.spread) | (np.abs(np.log(factor)) > allowed)
            far &= ~self.tied & (self.spread > 0) & (count >= FEWEST_CASES)
            factors.append(np.where(far, factor, 1))
            offsets.append(np.where(far, self.mean - factor * mean, 0))
        return replace(self, sites=[*self.sites, *rows_of], factors=np.vstack(factors), offsets=np.vstack(offsets))

    def aligned(self, values: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """The values, with the far sites brought near. None is moved out of its feature's limits."""
        aligned = values.copy()
        for site, factors, offsets in zip(self.sites, self.factors, self.offsets, strict=True):
            far = np.flatnonzero((factors != 1) | (offsets != 0))
            cells = np.ix_(sites == site, far)
            given, sign, (low, high) = values[cells], self.sign[far], self.limits[:, far]
            with np.errstate(over="ignore", invalid="ignore"):
                moved = _logarithms(given, sign) * factors[far] + offsets[far]
                moved = np.where(sign, sign * np.exp(moved), moved).clip(np.fmin(low, given), np.fmax(high, given))
            aligned[cells] = np.where(np.isfinite(moved) & np.isfinite(given), moved, given)
        return aligned

    def scores(self, aligned: np.ndarray) -> np.ndarray:
        """Normal scores with the values' gaps. A tied feature's are all 0, so that ComBat passes it through."""
        scores = interpolate(aligned, self.knots, scores_at(self.knots, self.cases)) * ~self.tied
        return np.where(np.isfinite(aligned), scores, np.nan)

    def restored(self, aligned: np.ndarray, scores: np.ndarray, harmonised: np.ndarray) -> np.ndarray:
        """The harmonised scores in the features' units. A value whose score has stayed is exactly as it was."""
        values = interpolate(harmonised, scores_at(self.knots, self.cases), self.knots)
        # A new case beyond all the fitted ones stays beyond: by the same ratio, or the same difference.
        nearest = aligned.clip(self.knots[:, 0], self.knots[:, -1])
        with np.errstate(all="ignore"):
            values += (aligned - nearest) * np.where((self.sign != 0) & (nearest != 0), values / nearest, 1)
        return np.where(np.isnan(scores) | (harmonised == scores), aligned, values)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        arrays = {name: np.array(stored[name], float) for name in ("sign", "limits", "mean", "spread", "knots")}
        by_site = {name: np.reshape(stored[name], (-1, len(stored["sign"]))) for name in ("factors", "offsets")}
        return cls(np.array(stored["tied"], bool), sites=stored["sites"], cases=stored["cases"], **arrays, **by_site)


def _logarithms(values: np.ndarray, sign: np.ndarray) -> np.ndarray:
    """The logarithm of the size of the features that have a sign. The others stay as they are."""
    with np.errstate(all="ignore"):
        return np.where(sign, np.log(values * sign), values)


def _moments(values: np.ndarray, sign: np.ndarray) -> np.ndarray:
    """Each feature's number of usable values at one site, and their mean and deviation with the outliers capped."""
    usable = _logarithms(values, sign)
    usable[~(present := np.isfinite(usable))] = np.nan
    low, median, high = quantiles(usable.T, (0.25, 0.5, 0.75))
    capped, count = (
        usable.clip(median - _OUTLYING * (high - low), median + _OUTLYING * (high - low)),
        present.sum(axis=0),
    )
    mean = np.nansum(capped, axis=0) / np.maximum(count, 1)
    return np.array([count, mean, np.sqrt(np.nansum((capped - mean) ** 2, axis=0) / np.maximum(count - 1, 1))])

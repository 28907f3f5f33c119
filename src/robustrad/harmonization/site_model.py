"""ComBat's location and scale model, for features that share one site column."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from robustrad.harmonization.covariates import Term, complete_rows, design_matrix, learn_terms, refuse_confounding
from robustrad.harmonization.ranks import Ranks
from robustrad.harmonization.shrinkage import shrink
from robustrad.settings.harmonization import FEWEST_CASES, HarmonizationSettings, Shrinkage

_ROWS_AT_ONCE = 1000  # The way through ranks takes several copies of them.
_CACHED_VALUES = 1 << 15  # So many stay in the processor's cache from one pass to the next.


class Note(NamedTuple):
    """Why a row was left ``untouched``, or was only ``partly`` harmonised."""

    kind: Literal["untouched", "partly"]
    text: str


@dataclass(frozen=True)
class SiteEffect:
    """How a site departs from the common distribution, in units of each feature's pooled deviation."""

    cases: int
    shift: np.ndarray
    variance: np.ndarray
    skipped: np.ndarray  # Indices of the features with too few values at this site.


@dataclass(frozen=True)
class SiteModel:
    """ComBat's model: value = centre + terms x slopes + deviation x (site's shift + site's spread x noise)."""

    terms: list[Term]
    slopes: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray  # Zero marks a feature that passes through.
    effects: dict[str, SiteEffect]
    small_sites: list[str]
    ranks: Ranks | None = None  # With these, the model is one of normal scores.

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        sites: np.ndarray,
        covariates: pd.DataFrame,
        settings: HarmonizationSettings,
        fit_only: Collection[str],
    ) -> Self:
        """Estimates the sites' effects. The ``fit_only`` covariates guide the estimate, and are dropped afterwards."""
        rows_of = _rows_by_site(sites, complete_rows(covariates))
        small = {site: rows for site, rows in rows_of.items() if len(rows) < FEWEST_CASES}
        groups: dict[tuple[str, ...], np.ndarray] = {(site,): rows_of[site] for site in rows_of if site not in small}
        if settings.small_sites == "merge" and sum(map(len, small.values())) >= FEWEST_CASES:
            groups[tuple(small)] = np.concatenate(list(small.values()))
        nothing = np.zeros(values.shape[1])
        if not groups:
            return cls([], np.empty((0, len(nothing))), nothing, nothing, {}, list(small))

        members, ranks = list(groups.values()), None
        if settings.scaling == "rank":
            ranks = Ranks.fit(values, {site: rows_of[site] for names in groups for site in names}, settings)
            values = ranks.scores(ranks.aligned(values, sites))
        terms = learn_terms(covariates.iloc[np.concatenate(members)], (*settings.categorical, *fit_only))
        design = design_matrix(terms, covariates)
        slopes = np.empty((0, len(nothing)))
        if terms:
            refuse_confounding(terms, design, members)
            slopes = _slopes_within_sites(values, design, members)
        moments = np.array([_moments(values, design, slopes, rows, FEWEST_CASES) for rows in members])
        anchors = np.array([settings.reference in names for names in groups])
        count, mean, squares = moments[anchors if anchors.any() else slice(None)].swapaxes(0, 1)
        total = np.maximum(count.sum(axis=0), 1)
        centre, deviation = (count * mean).sum(axis=0) / total, np.sqrt(squares.sum(axis=0) / total)
        deviation[deviation <= 1e-12 * (np.abs(mean).max(axis=0) + np.abs(slopes).sum(axis=0))] = 0

        model = cls(terms, slopes, centre, deviation, {}, list(small), ranks)
        alone = np.count_nonzero(moments[:, 0], axis=0) < 2
        for (names, rows), site_moments, anchor in zip(groups.items(), moments, anchors, strict=True):
            effect = model._effect(len(rows), site_moments, settings.shrinkage, settings.mean_only, alone | anchor)
            model.effects.update(dict.fromkeys(names, effect))
        if settings.small_sites == "shift":
            for site, rows in small.items():
                if len(rows):
                    site_moments = _moments(values, design, slopes, rows, 1)
                    model.effects[site] = model._effect(len(rows), site_moments, "parametric", mean_only=True)
        kept = [position for position, term in enumerate(terms) if term.covariate not in fit_only]
        return replace(model, terms=[terms[position] for position in kept], slopes=slopes[kept])

    def adapt(
        self, values: np.ndarray, sites: np.ndarray, covariates: pd.DataFrame, settings: HarmonizationSettings
    ) -> Self:
        """The same model with an effect for each site that has none and has enough cases here."""
        design = design_matrix(self.terms, covariates)
        rows_of = _rows_by_site(sites, ~np.isnan(design).any(axis=1))
        new = {site: rows for site, rows in rows_of.items() if site not in self.effects and len(rows) >= FEWEST_CASES}
        effects, ranks = dict(self.effects), self.ranks and self.ranks.with_sites(values, new, settings)
        values = ranks.scores(ranks.aligned(values, sites)) if ranks else values
        for site, rows in new.items():
            moments = _moments(values, design, self.slopes, rows, FEWEST_CASES)
            effects[site] = self._effect(len(rows), moments, settings.shrinkage, settings.mean_only)
        return replace(self, effects=effects, ranks=ranks)

    def _effect(
        self, cases: int, moments: np.ndarray, shrinkage: Shrinkage, mean_only: bool, keep: np.ndarray | bool = False
    ) -> SiteEffect:
        varies = self.deviation > 0
        adjusted = varies & (moments[0] > 0) & np.logical_not(keep)
        (count, mean, squares), deviation = moments[:, adjusted], self.deviation[adjusted]
        shift, variance = np.zeros(len(varies)), np.ones(len(varies))
        shift[adjusted], variance[adjusted] = shrink(
            count, (mean - self.centre[adjusted]) / deviation, squares / deviation**2, shrinkage, mean_only
        )
        return SiteEffect(cases, shift, variance, np.flatnonzero(varies & (moments[0] == 0)))

    def transform(self, values: np.ndarray, sites: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        """Harmonised values. Each comes from its own row alone, and is exactly unchanged where nothing applies."""
        if not self.ranks:
            return self._adjusted(values, sites, covariates)
        harmonised = np.empty(values.shape)
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scores = self.ranks.scores(aligned := self.ranks.aligned(values[rows], sites[rows]))
            harmonised[rows] = self.ranks.restored(
                aligned, scores, self._adjusted(scores, sites[rows], covariates.iloc[rows])
            )
        return harmonised

    def line(self, effect: SiteEffect) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scale, offset and slopes that adjust a site's values: scale x value + offset + terms x slopes."""
        scale = 1 / np.sqrt(effect.variance)
        return scale, self.centre * (1 - scale) - self.deviation * effect.shift * scale, self.slopes * (1 - scale)

    def _adjusted(self, values: np.ndarray, sites: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        design = np.nan_to_num(design_matrix(self.terms, covariates))
        harmonised = np.array(values, order="C")
        for site, effect in self.effects.items():
            scale, offset, slopes = self.line(effect)
            for rows in _in_pieces(np.flatnonzero(sites == site), len(scale)):
                block = harmonised[rows]
                block *= scale
                block += offset
                # Not a matrix product, whose rounding depends on how many rows it is given.
                for term, slope in zip(design[rows].T, slopes, strict=True):
                    block += term[:, None] * slope
                harmonised[rows] = block
        return harmonised

    def notes(self, values: np.ndarray, sites: np.ndarray, covariates: pd.DataFrame) -> list[list[Note]]:
        """For each row, whatever kept it from being harmonised in full."""
        unknown = np.isnan(design_matrix(self.terms, covariates))
        gaps = np.count_nonzero(~np.isfinite(values), axis=1)
        notes: list[list[Note]] = [[] for _ in sites]
        for row, (site, said) in enumerate(zip(sites, notes, strict=True)):
            if gaps[row] == values.shape[1]:
                continue
            if not site:
                said.append(Note("untouched", "not harmonised: no site is given"))
            elif site not in self.effects:
                why = f"had fewer than {FEWEST_CASES} cases" if site in self.small_sites else "was not"
                said.append(Note("untouched", f"not harmonised: site '{site}' {why} in the fit"))
            else:
                if skipped := len(self.effects[site].skipped):
                    text = f"{skipped} feature(s) not harmonised: site '{site}' had too few values of them"
                    said.append(Note("partly", text))
                if gaps[row]:
                    said.append(Note("partly", f"{gaps[row]} missing value(s) stay missing"))
                for name in dict.fromkeys(self.terms[position].covariate for position in np.flatnonzero(unknown[row])):
                    said.append(Note("partly", f"'{name}' is missing or new, so its training average was used"))
        return notes

    def to_dict(self) -> dict[str, Any]:
        stored = asdict(
            self, dict_factory=lambda items: {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in items}
        )
        return {name: value for name, value in stored.items() if value is not None}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        centre = np.array(stored["centre"], float)
        effects = {
            site: SiteEffect(
                effect["cases"],
                np.reshape(effect["shift"], centre.shape),
                np.reshape(effect["variance"], centre.shape),
                np.array(effect["skipped"], int),
            )
            for site, effect in stored["effects"].items()
        }
        terms = [Term(**term) for term in stored["terms"]]
        slopes = np.reshape(stored["slopes"], (len(terms), len(centre)))
        deviation, ranks = np.reshape(stored["deviation"], centre.shape), stored.get("ranks")
        return cls(terms, slopes, centre, deviation, effects, stored["small_sites"], ranks and Ranks.from_dict(ranks))


def _rows_by_site(sites: np.ndarray, usable: np.ndarray) -> dict[str, np.ndarray]:
    return {site: np.flatnonzero(usable & (sites == site)) for site in np.unique(sites).tolist() if site}


def _in_pieces(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    step = max(1, _CACHED_VALUES // width)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _centre_in_place(block: np.ndarray, fewest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre each column and zero its gaps. A column with too few values is all gaps.

    Returns the means, which columns have gaps, and which values of those columns count.
    """
    with np.errstate(invalid="ignore"):
        mean = block.mean(axis=0)
    gappy = np.flatnonzero(~np.isfinite(mean))
    part = block[:, gappy]
    present = np.isfinite(part)
    present &= present.sum(axis=0) >= fewest
    mean[gappy] = part.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
    block -= mean
    block[:, gappy] = np.where(present, block[:, gappy], 0)
    return mean, gappy, present


def _moments(values: np.ndarray, design: np.ndarray, slopes: np.ndarray, rows: np.ndarray, fewest: int) -> np.ndarray:
    """Each feature's count, mean and centred sum of squares at one site, once the covariates' part is taken away."""
    block, count = values[rows], np.full(values.shape[1], len(rows))
    if len(slopes):
        for piece in _in_pieces(np.arange(len(rows)), len(count)):
            block[piece[0] : piece[-1] + 1] -= np.dot(design[rows[piece]], slopes)
    mean, gappy, present = _centre_in_place(block, fewest)
    count[gappy] = present.sum(axis=0)
    return np.array([count, mean, np.einsum("ij,ij->j", block, block)])


def _slopes_within_sites(values: np.ndarray, design: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Least squares with an intercept for each site. Each feature has its own normal equations, for its own gaps."""
    features, size = values.shape[1], design.shape[1]
    gram, products = np.zeros((features, size, size)), np.zeros((size, features))
    for rows in groups:
        block, terms = values[rows], design[rows] - design[rows].mean(axis=0)
        _, gappy, present = _centre_in_place(block, FEWEST_CASES)
        products += terms.T @ block
        gram += terms.T @ terms
        sums, count = present.T @ terms, np.maximum(present.sum(axis=0), 1)
        gram[gappy] -= np.tensordot(~present.T, terms[:, :, None] * terms[:, None, :], 1)
        gram[gappy] -= sums[:, :, None] * (sums / count[:, None])[:, None, :]
    # The terms are standardised, so this ridge only matters where gaps leave a slope undetermined: that slope is 0.
    return np.linalg.solve(gram + 1e-10 * np.eye(size), products.T[..., None])[..., 0].T

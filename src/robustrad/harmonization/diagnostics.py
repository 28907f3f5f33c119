"""How much of the site is in the features, before and after ComBat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.randomness import generator
from robustrad.settings.harmonization import FEWEST_CASES
from robustrad.stats.association import Association, kruskal_wallis
from robustrad.stats.components import centred, principal_components
from robustrad.stats.concordance import concordance
from robustrad.stats.folds import patient_folds

FOLDS = 5
SIGNIFICANCE = 0.05
_MOST_CLASSIFIED = 1000  # Cases; more would sharpen the AUC little, and cost time.


@dataclass(frozen=True)
class SiteSignal:
    p: np.ndarray  # Of each feature's test for a difference between sites.
    auc: float
    scores: np.ndarray  # On the first two principal components.
    explained: np.ndarray

    @property
    def share_differing(self) -> float:
        tested = self.p[~np.isnan(self.p)]
        return float(np.mean(tested < SIGNIFICANCE)) if len(tested) else np.nan


@dataclass(frozen=True)
class SiteStudy:
    """What is known of the sites in one sequence and region."""

    patients: np.ndarray
    sites: np.ndarray
    outcomes: np.ndarray
    confounding: Association | None
    incomplete: int  # Cases that the fit left out for a missing covariate.
    reference: str | None
    unchanged_features: list[str]
    before: SiteSignal
    after: SiteSignal
    shown_feature: str
    shown_values: np.ndarray  # Before and after.

    @property
    def site_sizes(self) -> pd.Series:
        return pd.Series(self.sites[self.sites != ""]).value_counts().sort_index()


def site_signal(
    raw: np.ndarray,
    harmonised: np.ndarray,
    sites: np.ndarray,
    patients: np.ndarray,
    covariates: pd.DataFrame,
    combat: ComBat,
    seed: int,
) -> tuple[SiteSignal, SiteSignal]:
    """The signal before and after harmonisation. ``combat`` lends its settings to the fits in the folds."""
    # A patient's several lesions are not independent evidence, so the tests see one of them.
    once = ~pd.DataFrame({"patient": patients, "site": sites}).duplicated().to_numpy()
    tested = once & np.isin(sites, _sites_with(FEWEST_CASES, sites[once]))
    classified = np.flatnonzero(np.isin(sites, _sites_with(FOLDS, sites[once])))
    aucs = _held_out_aucs(raw, sites, patients, covariates, classified, combat, seed)
    before, after = (
        SiteSignal(kruskal_wallis(values[tested], sites[tested]), auc, *_first_components(values))
        for values, auc in zip((raw, harmonised), aucs, strict=True)
    )
    return before, after


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), copy=False).rank().to_numpy()


def _sites_with(fewest: int, sites: np.ndarray) -> np.ndarray:
    names, counts = np.unique(sites[sites != ""], return_counts=True)
    return names[counts >= fewest]


def _first_components(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    standardised = centred(values)
    deviation = standardised.std(axis=0)
    varies = np.ptp(standardised, axis=0) > 0
    standardised *= np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    scores, explained = principal_components(standardised, 2)
    return scores, explained[:2]


def _held_out_aucs(
    values: np.ndarray,
    sites: np.ndarray,
    patients: np.ndarray,
    covariates: pd.DataFrame,
    rows: np.ndarray,
    combat: ComBat,
    seed: int,
) -> tuple[float, float]:
    """How well trees tell each site from the rest in held-out patients, from raw and from harmonised features.

    Every pair of cases counts alike, so that a few tiny sites cannot hide what the large ones show.
    ComBat is refitted in each fold: fitted on all rows, it would push the held-out AUC below chance. Trees are used
    because a linear model cannot see anything once the means are equal, which would flatter ComBat.
    """
    random = generator(seed, "site classifier")
    rows = random.permutation(rows)
    turn = pd.Series(sites[rows]).groupby(sites[rows]).cumcount()
    rows = rows[np.argsort(turn.to_numpy(), kind="stable")[:_MOST_CLASSIFIED]]  # Small sites keep all their cases.
    values, sites, patients, covariates = values[rows], sites[rows], patients[rows], covariates.iloc[rows]
    if len(np.unique(sites)) < 2:
        return np.nan, np.nan
    state = int(random.integers(2**31))
    trees = ExtraTreesClassifier(min_samples_leaf=2, class_weight="balanced", random_state=state)
    before, after = counts = np.zeros((2, 2))  # The pairs that are in order, and all pairs.
    raw_ranks, codes = centred(_ranks(values)), pd.factorize(sites)[0]
    for test in patient_folds(codes, patients, FOLDS, random):
        train = ~test
        try:
            fitted = clone(combat).fit(values[train], batch=sites[train], covariates=covariates.iloc[train])
        except InputError:  # The fold lacks the reference site, or what separates a covariate from the site.
            continue
        harmonised = fitted.transform(values, batch=sites, covariates=covariates)
        for ranks, pairs in ((raw_ranks, before), (centred(_ranks(harmonised)), after)):
            chances = trees.fit(np.asfortranarray(ranks[train], np.float32), codes[train]).predict_proba(ranks[test])
            for code, chance in zip(trees.classes_, chances.T, strict=True):
                pairs += concordance(chance, codes[test] == code, np.ones((1, len(chance))))[:, 0]
    return tuple((counts[:, 0] / (counts[0, 1] or np.nan)).tolist())

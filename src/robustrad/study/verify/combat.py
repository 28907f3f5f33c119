"""Our ComBat beside neuroCombat, on the user's own table."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from typing import get_args
from unittest.mock import patch

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.covariates import complete_rows
from robustrad.report.blocks import Section, Table
from robustrad.settings.harmonization import FEWEST_CASES, HarmonizationSettings, Shrinkage
from robustrad.settings.model import ColumnSettings
from robustrad.settings.sources import TableSource
from robustrad.study.results import Results
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.sites import SiteTable, block_parts, cases_at_sites

TOLERANCE = 1e-4  # Standard deviations. neuroCombat stops iterating at about this precision.
_NONPARAMETRIC_FEATURES = 200  # neuroCombat's time grows with their square.
_NONPARAMETRIC_CASES = 60  # At each site. With many more, its likelihoods lose their digits and then underflow.
_FEWEST_FEATURES = 3


def verify_table(source: TableSource, columns: ColumnSettings, settings: HarmonizationSettings) -> Results:
    """Compare every form of ComBat."""
    if not find_spec("neuroCombat"):
        raise InputError("neuroCombat is not installed. Install robustrad's extra 'verify', or neuroCombat itself.")
    table = FeatureTable.read(source, columns, [str(columns.batch), *settings.covariates, *settings.categorical])
    loaded = SiteTable.of(table, columns, replace(settings, scaling="none"))
    batch = loaded.require_batch()
    comparison = pd.DataFrame(
        {"block": name, **form}
        for name, block in loaded.table.split(block_parts(table)).items()
        for form in _compare(loaded, cases_at_sites(block, batch))
    )
    if comparison.empty:
        raise InputError(
            f"neuroCombat needs two sites of at least {FEWEST_CASES} cases, and {_FEWEST_FEATURES} features that vary "
            "and have no gaps. Compare on another table."
        )
    compared = comparison[comparison["features"] > 0]
    differing = int((~(compared["difference"] <= TOLERANCE)).sum())
    verdict = f"{differing} differ from neuroCombat by more than" if differing else "all agree with neuroCombat to"
    summary = [
        f"Of {len(compared)} ComBat fits, {verdict} {TOLERANCE:g} standard deviations. "
        f"The largest difference is {compared['difference'].max():.1g}.",
        f"Compared: up to {comparison['cases'].max()} cases and {compared['features'].max()} of {len(table.names)} "
        "features. neuroCombat cannot take gaps, constant features or tiny sites, so they were left out.",
    ]
    if len(compared) < len(comparison):
        summary.append(f"neuroCombat gave no numbers for {len(comparison) - len(compared)} further fit(s).")
    caption = (
        "The largest difference in any value, in standard deviations of its feature, over the features for which "
        f"neuroCombat gave numbers. The non-parametric form is compared on at most {_NONPARAMETRIC_FEATURES} features "
        f"and {_NONPARAMETRIC_CASES} cases a site."
    )
    return Results(
        tables={"agreement": comparison},
        sections=[Section("Agreement with neuroCombat", [Table(comparison, caption)])],
        failed=differing,
        settings={"harmonization": loaded.settings},
        summary=summary,
    )


def _compare(loaded: SiteTable, cases: FeatureTable) -> list[dict[str, object]]:
    batch, names = loaded.require_batch(), list(loaded.settings.covariates)
    cases = cases.take(complete_rows(cases.rows[[batch, *names]]))
    sites = pd.Series(cases.labels(batch))
    cases = cases.take(np.flatnonzero(sites.map(sites.value_counts()) >= FEWEST_CASES))
    if len(set(cases.labels(batch))) < 2:
        return []
    fitted, sites, covariates = loaded.fit(cases), cases.labels(batch), cases.rows[names]
    values = cases.values[:, np.isfinite(cases.values).all(axis=0) & ~np.isin(cases.names, fitted.unchanged_features_)]
    if values.shape[1] < _FEWEST_FEATURES:
        return []
    covariates = covariates.add_prefix("covariate ")  # neuroCombat knows no outcome that is for the fit only.
    categorical = tuple(f"covariate {name}" for name in loaded.settings.categorical)
    few_cases = (pd.Series(sites).groupby(sites).cumcount() < _NONPARAMETRIC_CASES).to_numpy()
    few_features = slice(None, None, -(-values.shape[1] // _NONPARAMETRIC_FEATURES))
    forms = []
    for shrinkage, mean_only in product(get_args(Shrinkage), (False, True)):
        settings = replace(
            loaded.settings,
            shrinkage=shrinkage,
            mean_only=mean_only,
            reference=fitted.reference,
            categorical=categorical,
        )
        rows, columns = (few_cases, few_features) if shrinkage == "nonparametric" else (slice(None), slice(None))
        some = values[rows, columns]
        ours = ComBat.from_settings(settings).fit_transform(some, batch=sites[rows], covariates=covariates[rows])
        theirs = neuro_combat(some, sites[rows], covariates[rows], settings)
        differences = (np.abs(ours - theirs).max(axis=0) / values[:, columns].std(axis=0))[
            np.isfinite(theirs).all(axis=0)
        ]
        forms.append(
            {
                "shrinkage": shrinkage,
                "mean_only": mean_only,
                "cases": len(some),
                "features": len(differences),
                "difference": differences.max() if len(differences) else np.nan,
            }
        )
    return forms


def neuro_combat(
    values: np.ndarray, sites: np.ndarray, covariates: pd.DataFrame, settings: HarmonizationSettings
) -> np.ndarray:
    """The library's harmonised values, a case in each row. It gives NaN where its likelihoods underflow."""
    from neuroCombat import neuroCombat

    numeric = [name for name in covariates.select_dtypes("number") if name not in settings.categorical]
    # Its reference batch needs ``np.int``, which NumPy has removed.
    with redirect_stdout(io.StringIO()), np.errstate(all="ignore"), patch.object(np, "int", int, create=True):
        return neuroCombat(
            values.T,
            covariates.assign(batch=sites),
            "batch",
            categorical_cols=[name for name in covariates if name not in numeric],
            continuous_cols=numeric,
            eb=settings.shrinkage != "none",
            parametric=settings.shrinkage == "parametric",
            mean_only=settings.mean_only,
            ref_batch=settings.reference,
        )["data"].T

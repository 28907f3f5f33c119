"""Bringing a site that a model has not seen into line with its training sites. No outcome is read."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from robustrad.model.pipeline import Pipeline
from robustrad.model.preparation import Preparation, ranked
from robustrad.tables.measurements import Measurements, belongs

if TYPE_CHECKING:
    from robustrad.harmonization.combat import ComBat


def ready_to_adapt(pipeline: Pipeline, training: Measurements, combat: "ComBat") -> Pipeline:
    """The model, with a ComBat fit also where it was trained at one site. That fit changes none of the site's cases."""
    preparation = pipeline.preparation
    lone = {prefix: sites for prefix, sites in training.sites.items() if len(set(sites) - {""}) == 1}
    prepared = replace(training, sites=lone).keep(np.isin(training.names, preparation.names))
    fits = Preparation.fit(prepared, None, combat, preparation.scores is not None, fewest_sites=1)[0].combats
    return replace(pipeline, preparation=replace(preparation, combats=preparation.combats | fits))


def adapted(pipeline: Pipeline, cases: Measurements) -> tuple[Pipeline, dict[str, int]]:
    """The model, knowing each new site that has enough of these cases; and those sites, with their numbers of cases."""
    preparation, combats, counts = pipeline.preparation, {}, Counter[str]()
    # ComBat pools the features, so the result must not depend on which others a table happens to have.
    needed = np.isin(cases.names, pipeline.needed)
    values = ranked(np.where(needed, cases.values, np.nan), preparation.knots, preparation.scores)
    for prefix, combat in preparation.combats.items():
        block = values[:, columns := belongs(cases.names, prefix)]
        sites = np.where(np.isnan(block).all(axis=1), "", cases.sites[prefix])
        combats[prefix] = combat.adapt(block, batch=sites, covariates=cases.covariates)
        new = set(combats[prefix].sites_) - set(combat.sites_)
        (model,) = combats[prefix].models_.values()
        for site in new:  # A feature that the model does not read is no cause for a warning.
            skipped = model.effects[site].skipped
            model.effects[site] = replace(model.effects[site], skipped=skipped[needed[columns][skipped]])
        counts |= Counter(site for site in sites.tolist() if site in new)
    return replace(pipeline, preparation=replace(preparation, combats=combats)), dict(sorted(counts.items()))

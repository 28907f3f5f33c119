"""ComBat's adjustment of a signature's features, as a line for each feature at each site."""

import numpy as np
import pandas as pd

from robustrad.model.pipeline import Pipeline
from robustrad.tables.measurements import belongs


def site_terms(pipeline: Pipeline) -> pd.DataFrame:
    """Harmonised value = offset + scale x value + the sum of slope x covariate. Without ComBat the table is empty.

    Each covariate, or level of one, has the columns ``slope:NAME`` and ``if_missing:NAME``.
    """
    rows = []
    for prefix, combat in pipeline.preparation.combats.items():
        names, (model,) = pipeline.names[belongs(pipeline.names, prefix)], combat.models_.values()
        if len(model.effects) < 2:  # It changes no value, and is only there for new sites to be adapted to.
            continue
        for site, effect in model.effects.items():
            scale, offset, slopes = model.line(effect)
            for place in np.flatnonzero(np.isin(names, pipeline.needed)):
                row = {"feature": str(names[place]), "site": site, "scale": scale[place], "offset": offset[place]}
                for term, slope in zip(model.terms, slopes[:, place], strict=True):
                    label = term.covariate if term.level is None else f"{term.covariate}={term.level}"
                    row["offset"] -= slope * term.mean / term.deviation
                    row |= {f"slope:{label}": slope / term.deviation, f"if_missing:{label}": term.mean}
                rows.append(row)
    # Where sequences have different terms, one that a sequence lacks adds nothing.
    return (
        pd.DataFrame(rows).fillna(0.0).sort_values(["feature", "site"], ignore_index=True) if rows else pd.DataFrame()
    )

"""The names by which ``compare`` finds, in a model's tables of predictions, what its metrics were computed from."""

import numpy as np
import pandas as pd

KNOWN_SITE = "known_site"
"""In an external cohort: the case's site, if the model was trained on it."""
SITES = "sites"
"""Where a case's sequences come from several sites: all of them."""
PATIENT_GROUP = "patient_group"
"""Where patients share a scan: a number that those have in common."""


def external_table_name(number: int, count: int) -> str:
    return "external_predictions" + f"_{number + 1}" * (count > 1)


def grouping_columns(cases: pd.MultiIndex, patients: np.ndarray) -> dict[str, np.ndarray]:
    """The column of groups, if any of these cases' patients were joined."""
    return {PATIENT_GROUP: patients + 1} if len(np.unique(patients)) < len(cases.unique(0)) else {}

"""The outcome that the settings ask for."""

import numpy as np
import pandas as pd

from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.continuous import Continuous
from robustrad.model.outcomes.protocol import Outcome
from robustrad.model.outcomes.survival import Survival
from robustrad.settings.model import ModelSettings


def outcome_of(cells: pd.DataFrame, patients: np.ndarray, settings: ModelSettings) -> Outcome:
    """From the columns that ``outcomes_by_case`` gives, without gaps, and each case's patient."""
    if settings.kind == "classes":
        return Classes.of(cells["outcome"], patients, settings)
    return (Survival if settings.kind == "survival" else Continuous).of(cells, patients, settings)

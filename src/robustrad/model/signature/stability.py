"""How often the splits chose each feature, or one that says the same."""

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.selectors.mrmr import ALIKE, unit_ranks


def stability(evaluation: Evaluation) -> pd.DataFrame:
    """A row for each column that the saved model or any split's uses: the saved model's first, then by frequency.

    A feature's group is itself and the features that are like it over all the cases. Nothing is fitted by it.
    """
    dataset = evaluation.dataset
    names = dataset.measured.names
    used = np.array([np.unpackbits(tested.used, count=len(names)) for tested in evaluation.validation.chosen], bool)
    saved = np.isin(names, evaluation.pipeline.needed)
    columns = np.flatnonzero(used.any(axis=0) | saved)
    used, saved, radiomic = used[:, columns], saved[columns], dataset.radiomic[columns]
    values = pd.DataFrame(dataset.measured.values[:, columns])
    ranks = unit_ranks(values.fillna(values.median()).fillna(0).to_numpy())
    correlation = np.maximum(np.abs(ranks.T @ ranks) * np.outer(radiomic, radiomic), np.eye(len(columns)))
    twins = [
        names[columns[row.argmax()]] if row.max() > ALIKE and not in_model else None
        for row, in_model in zip(correlation * saved, saved, strict=True)
    ]
    table = pd.DataFrame(
        {
            "feature": names[columns],
            "in_signature": saved,
            "selection_frequency": used.mean(axis=0),
            "group_frequency": (used @ (correlation > ALIKE)).mean(axis=0),
            "stands_in_for": twins,
        }
    )
    order = ["in_signature", "group_frequency", "selection_frequency"]
    return table.sort_values(order, ascending=False, kind="stable", ignore_index=True)

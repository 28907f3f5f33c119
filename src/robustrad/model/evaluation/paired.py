"""Two models' predictions for the same cases, and the difference between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from robustrad.model.outcomes.protocol import Outcome, Predictions
from robustrad.stats.delong import delong_test
from robustrad.stats.intervals import Bootstrap


@dataclass(frozen=True)
class Paired:
    name: str
    outcome: Outcome
    predictions: tuple[Predictions, Predictions]
    """Each in the order of its splits, and then of the cases."""
    patients: np.ndarray
    same_folds: bool
    same_sites: bool
    bootstraps: int
    seed: int

    @property
    def same_reference(self) -> bool:
        """False where R² would set the same test cases' errors against different training means."""
        first, second = self.predictions
        if self.outcome.kind != "continuous" or not np.array_equal(first.case, second.case):
            return True
        return np.allclose(first.outputs[:, -1], second.outputs[:, -1], rtol=1e-9, atol=0)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Each model's leading metric, and the second less the first over the same resamples of the patients."""
        ours, theirs = self.predictions
        if not self.same_reference:
            theirs = replace(theirs, outputs=np.column_stack([theirs.outputs[:, :-1], ours.outputs[:, -1]]))
        validated = [bool(each.split.max()) for each in self.predictions]
        first, second = (
            self.outcome.leading_estimate(each, Bootstrap.of(self.patients, self.bootstraps, self.seed, several))
            for each, several in zip((ours, theirs), validated, strict=True)
        )
        difference = second.minus(first)
        metrics = {
            "cases": len(self.patients),
            "patients": len(np.unique(self.patients)),
            "same_folds": self.same_folds,
            "first": first.as_dict(),
            "second": second.as_dict(),
            "difference": difference.as_dict() | {"p": difference.p},
        }
        if self.outcome.kind == "classes" and len(self.outcome.names) == 2 and not any(validated):
            scores, cases = np.column_stack([each.outputs[:, 1] for each in self.predictions]), self.predictions[0]
            metrics["delong"] = delong_test(scores, cases.truth == 1, self.patients[cases.case], cases.blocks)
        return metrics


def joined_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each case, shared by those that are one patient under either numbering."""
    size = first.max() + second.max() + 2
    graph = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    return connected_components(graph, directed=False)[1][first]

"""A finished model, from measured values to a prediction, with warnings about cases unlike its training cases."""

from dataclasses import dataclass

import numpy as np

from robustrad.model.learners.predictors import Predictor
from robustrad.model.outcomes.protocol import Link
from robustrad.model.preparation import Preparation
from robustrad.model.selectors.projection import Projection
from robustrad.tables.measurements import Measurements, belongs

_FAR_OUTSIDE = 0.5
"""How far past the training range a value is remarked on, as a share of that range."""


@dataclass(frozen=True)
class Decision:
    """From prepared values to outputs, such as the probabilities of the classes."""

    projection: Projection
    predictor: Predictor
    link: Link

    def outputs(self, prepared: np.ndarray) -> np.ndarray:
        return self.link(self.predictor(self.projection(prepared)))


@dataclass(frozen=True)
class Pipeline:
    preparation: Preparation
    decision: Decision
    usual_distance: float
    """The distance from the centre within which 99% of the training cases lie."""

    @classmethod
    def of(cls, preparation: Preparation, decision: Decision, training: np.ndarray) -> "Pipeline":
        distances = np.linalg.norm(training[:, decision.projection.columns], axis=1)
        return cls(preparation, decision, float(np.quantile(distances, 0.99, method="higher")))

    @property
    def names(self) -> np.ndarray:
        """The columns that measurements must have. Those that are not ``needed`` may hold NaN."""
        return self.preparation.names

    @property
    def needed(self) -> np.ndarray:
        return self.names[self.decision.projection.columns]

    def outputs(self, cases: Measurements) -> np.ndarray:
        return self.decision.outputs(self.preparation.apply(cases))

    def warnings(self, cases: Measurements) -> list[list[str]]:
        """For each case, the ways in which it is unlike the training cases."""
        preparation, columns = self.preparation, self.decision.projection.columns
        values = cases.values[:, columns]
        low, high = preparation.knots[columns, 0], preparation.knots[columns, -1]
        outside = np.abs(values - (low + high) / 2) > (0.5 + _FAR_OUTSIDE) * (high - low)
        distant = np.linalg.norm(preparation.apply(cases)[:, columns], axis=1) > self.usual_distance * (1 + 1e-9)
        warnings: list[list[str]] = [[] for _ in values]
        for said, gaps, far, unusual in zip(warnings, np.isnan(values), outside, distant, strict=True):
            if gaps.any():
                said.append(f"{self._some(gaps)} missing, and replaced by the training mean.")
            if far.any():
                said.append(f"Unlike the training cases: {self._some(far)} far outside their range.")
            elif unusual:
                said.append("Unlike the training cases: further from their centre than 99% of them.")
        for prefix, combat in preparation.combats.items():
            if belongs(self.needed, prefix).any():
                # Gaps have been mentioned, and the features that are not needed would count as more.
                filled = np.zeros((len(values), belongs(self.names, prefix).sum()))
                rows = combat.notes_with_kinds(filled, batch=cases.sites[prefix], covariates=cases.covariates)
                for said, notes in zip(warnings, rows, strict=True):
                    if notes:
                        opening = f"{prefix or 'The case'} is" if notes[0].kind == "untouched" else "In ComBat,"
                        said.append(f"{opening} {'; '.join(note.text for note in notes)}.")
        return warnings

    def _some(self, which: np.ndarray) -> str:
        first, others = self.needed[which][0], which.sum() - 1
        return f"{first} and {others} more of the {len(which)} features are" if others else f"{first} is"

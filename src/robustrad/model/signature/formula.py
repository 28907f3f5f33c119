"""A fitted linear pipeline, multiplied out into one coefficient for each column of the user's table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from robustrad.model.dataset import Dataset
from robustrad.model.learners.predictors import Linear
from robustrad.model.pipeline import Pipeline
from robustrad.model.signature.scales import Scale, scale_of
from robustrad.tables.measurements import CLINICAL, CaseLayout, clinical_names

INTERCEPT = "(intercept)"
USUAL_SHARE = 0.95


@dataclass(frozen=True)
class Number:
    """A column of numbers."""

    column: str
    name: str
    """Its name among the model's inputs."""
    coefficients: np.ndarray
    """One for each score."""
    mean: float
    """It stands in for a missing value."""
    deviation: float
    usual: np.ndarray
    """The ends of the range that holds ``USUAL_SHARE`` of the training cases."""


@dataclass(frozen=True)
class Category:
    """A column of categories. The first level is the commonest, and the reference."""

    column: str
    name: str
    levels: list[str]
    coefficients: np.ndarray
    """As ``[level, score]``."""
    shares: np.ndarray
    """Of the training cases at each level. They stand in for a missing or unknown category."""


@dataclass(frozen=True)
class Signature:
    terms: list[Number | Category]
    intercepts: np.ndarray
    scale: Scale

    @classmethod
    def of(cls, pipeline: Pipeline, layout: CaseLayout, training: Dataset) -> Self:
        preparation, decision = pipeline.preparation, pipeline.decision
        predictor, scale = decision.predictor, scale_of(decision.link)
        assert isinstance(predictor, Linear) and decision.projection.matrix is None and preparation.scores is None
        weights = np.zeros((len(pipeline.names), len(predictor.intercepts)))
        weights[decision.projection.columns] = scale.slope * predictor.coefficients
        coefficients = weights * preparation.gain[:, None]
        intercepts = scale.slope * predictor.intercepts + scale.offsets - preparation.mean @ coefficients

        prepared = preparation.apply(
            training.measured.keep(pd.Index(training.measured.names).get_indexer(pipeline.names))
        )
        categorical = {column: levels for column, levels in layout.clinical.items() if levels is not None}
        dummies = {name for column, levels in categorical.items() for name in clinical_names(column, levels)}
        terms: list[Number | Category] = []
        for place in np.argsort(-np.abs(weights).max(axis=1), kind="stable"):
            if (name := str(pipeline.names[place])) not in dummies and coefficients[place].any():
                mean, deviation = float(preparation.mean[place]), float(1 / preparation.gain[place])
                usual = mean + deviation * np.quantile(
                    prepared[:, place], [0.5 - USUAL_SHARE / 2, 0.5 + USUAL_SHARE / 2]
                )
                terms.append(Number(name.removeprefix(CLINICAL), name, coefficients[place], mean, deviation, usual))
        for column, levels in categorical.items():
            places = pd.Index(pipeline.names).get_indexer(clinical_names(column, levels))
            order = np.argsort(-preparation.mean[places], kind="stable")
            if (effects := coefficients[places[order]]).any():
                # A case's ones and zeros, like the shares, sum to 1, so the reference's effect is a constant.
                intercepts, name = intercepts + effects[0], str(pipeline.names[places[order[0]]])
                shares = preparation.mean[places[order]]
                terms.append(Category(column, name, [levels[level] for level in order], effects - effects[0], shares))
        return cls(terms, intercepts, scale)

    def table(self, frequencies: pd.DataFrame) -> pd.DataFrame:
        """The rows of signature.csv. ``frequencies`` has further columns, by the names of the model's inputs."""
        scores = range(len(self.intercepts))
        table = pd.DataFrame([row | {"score": score} for score in scores for row in self._rows(score)])
        table = table.reindex(columns=["feature", "coefficient", "if_missing", "sd", "reference", "name", "score"])
        per_deviation = table["coefficient"] * table["sd"]
        effects = {"change_per_sd": per_deviation}
        if ratio := self.scale.ratio:
            with np.errstate(over="ignore"):  # A whole unit of a feature that varies by a millionth.
                per_unit = np.exp(table["coefficient"].where(table["name"].notna()))
            effects = {
                ratio: per_unit.where((per_unit > 0) & (per_unit < np.inf)),
                f"{ratio}_per_sd": np.exp(per_deviation),
            }
        table = table.assign(**effects).join(frequencies.reindex(table["name"].tolist()).set_axis(table.index))
        if self.scale.classes:
            table.insert(2, "class", np.array(self.scale.classes)[table["score"]])
        return table.drop(columns=["name", "score", *["reference"] * bool(table["reference"].isna().all())])

    def _rows(self, score: int) -> Iterator[dict[str, Any]]:
        yield {"feature": INTERCEPT, "coefficient": self.intercepts[score]}
        for term in self.terms:
            if isinstance(term, Number):
                about = {"if_missing": term.mean, "sd": term.deviation, "name": term.name}
                yield {"feature": term.column, "coefficient": term.coefficients[score]} | about
                continue
            for level, effects, share in list(zip(term.levels, term.coefficients, term.shares, strict=True))[1:]:
                about = {"if_missing": share, "reference": term.levels[0], "name": term.name}
                yield {"feature": f"{term.column}={level}", "coefficient": effects[score]} | about

"""Applying and storing a ComBat fit. A saved model uses this alone, since scikit-learn is slow to import."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.covariates import as_labels
from robustrad.harmonization.site_model import Note, SiteModel
from robustrad.settings.harmonization import HarmonizationSettings, Scaling, Shrinkage, SmallSites
from robustrad.settings.parsing import parse

FORMAT_VERSION = 2
_DEFAULTS = HarmonizationSettings()
_SETTINGS = [field.name for field in fields(HarmonizationSettings) if field.name != "covariates"]
_ALL_FEATURES = ""


class FittedComBat:
    """All of ``ComBat`` but the fitting and scikit-learn's checks of the input."""

    models_: dict[str, SiteModel]
    fit_only_: list[str]
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __init__(
        self,
        *,
        scaling: Scaling = "none",
        shrinkage: Shrinkage = _DEFAULTS.shrinkage,
        mean_only: bool = _DEFAULTS.mean_only,
        reference: str | None = _DEFAULTS.reference,
        categorical: Sequence[str] = _DEFAULTS.categorical,
        small_sites: SmallSites = _DEFAULTS.small_sites,
        outcome: str = "outcome",
    ) -> None:
        self.scaling = scaling
        self.shrinkage = shrinkage
        self.mean_only = mean_only
        self.reference = reference
        self.categorical = categorical
        self.small_sites = small_sites
        self.outcome = outcome

    def transform(self, X: Any, *, batch: Any = None, covariates: Any = None) -> Any:
        values = self._values(X)
        if _ALL_FEATURES in self.models_:
            ((_, model, inputs),) = self._blocks(values, batch, covariates)
            harmonised = model.transform(*inputs)
        else:
            harmonised = values.copy()
            for prefix, model, inputs in self._blocks(values, batch, covariates):
                harmonised[:, self._columns(prefix)] = model.transform(*inputs)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(harmonised, X.index, getattr(self, "feature_names_in_", X.columns), copy=False)
        return harmonised

    def adapt(self, X: Any, *, batch: Any, covariates: Any = None) -> Self:
        """A copy that knows the new sites in ``X``, from their own unlabelled cases. The others stay as fitted."""
        adapted = copy(self)
        adapted.models_ = {
            prefix: model.adapt(*inputs, self._settings())
            for prefix, model, inputs in self._blocks(self._values(X), batch, covariates)
        }
        return adapted

    def notes(self, X: Any, *, batch: Any, covariates: Any = None) -> list[str]:
        """For each row, what kept it from being harmonised in full; empty if nothing did."""
        rows = self.notes_with_kinds(X, batch=batch, covariates=covariates)
        return ["; ".join(note.text for note in row) for row in rows]

    def notes_with_kinds(self, X: Any, *, batch: Any, covariates: Any = None) -> list[list[Note]]:
        """As ``notes``, with each note apart. Its ``kind`` says whether the row is untouched or partly harmonised."""
        values = self._values(X)
        rows: list[list[Note]] = [[] for _ in values]
        for prefix, model, inputs in self._blocks(values, batch, covariates):
            for row, notes in zip(rows, model.notes(*inputs), strict=True):
                row += [Note(kind, f"{prefix}: {text}" if prefix else text) for kind, text in notes]
        return rows

    @property
    def sites_(self) -> list[str]:
        """The sites that ``transform`` adjusts."""
        return sorted({site for model in self.models_.values() for site in model.effects})

    @property
    def covariates_(self) -> dict[str, list[str]]:
        """The covariates that ``transform`` reads, with the levels of the categorical ones."""
        return {term.covariate: term.known_levels for model in self.models_.values() for term in model.terms}

    def to_dict(self) -> dict[str, Any]:
        parameters = {name: getattr(self, name) for name in sorted([*_SETTINGS, "outcome"])}
        parameters, ranked = parameters | {"categorical": list(self.categorical)}, self.scaling == "rank"
        return {
            "version": FORMAT_VERSION if ranked else 1,  # Ranks are all that version 2 adds.
            "parameters": {name: value for name, value in parameters.items() if ranked or name != "scaling"},
            "feature_count": self.n_features_in_,
            "features": list(getattr(self, "feature_names_in_", [])),
            "fit_only": self.fit_only_,
            "models": {prefix: model.to_dict() for prefix, model in self.models_.items()},
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        if stored["version"] > FORMAT_VERSION:
            raise InputError("This ComBat fit was saved by a later release. Update RobustRadiomics to use it.")
        combat = cls(**stored["parameters"])
        combat.n_features_in_, combat.fit_only_ = stored["feature_count"], stored["fit_only"]
        if stored["features"]:
            combat.feature_names_in_ = np.array(stored["features"], dtype=object)
        combat.models_ = {prefix: SiteModel.from_dict(model) for prefix, model in stored["models"].items()}
        return combat

    def _settings(self) -> HarmonizationSettings:
        reference = None if self.reference is None else as_labels([self.reference]).item()
        return parse(
            HarmonizationSettings, {name: getattr(self, name) for name in _SETTINGS} | {"reference": reference}
        )

    def _values(self, X: Any) -> np.ndarray:
        return np.asarray(X, float).reshape(len(X), self.n_features_in_)

    def _columns(self, prefix: str) -> slice | np.ndarray:
        if prefix == _ALL_FEATURES:
            return slice(None)
        columns = np.flatnonzero([name.startswith(f"{prefix}__") for name in getattr(self, "feature_names_in_", ())])
        if not len(columns):
            raise InputError(f"Sites are given for '{prefix}', but no feature's name starts with '{prefix}__'.")
        return columns

    def _blocks(
        self, values: np.ndarray, batch: Any, covariates: Any
    ) -> Iterator[tuple[str, SiteModel, tuple[np.ndarray, np.ndarray, pd.DataFrame]]]:
        """Each prefix with its model and the values, sites and covariates that the model takes."""
        sites, covariates = sites_by_prefix(batch, len(values)), as_frame(covariates, len(values))
        for prefix, model in self.models_.items():
            labels = sites.get(prefix, sites.get(_ALL_FEATURES))
            if labels is None:
                raise InputError(f"Give `batch` as in the fit, with the sites of '{prefix or 'all features'}'.")
            yield prefix, model, (values[:, self._columns(prefix)], labels, covariates)


def sites_by_prefix(batch: Any, rows: int) -> dict[str, np.ndarray]:
    if batch is None:
        raise InputError("ComBat needs each row's site. Pass it as `batch`.")
    by_prefix = batch if isinstance(batch, Mapping | pd.DataFrame) else {_ALL_FEATURES: batch}
    sites = {prefix: as_labels(labels) for prefix, labels in by_prefix.items()}
    if any(len(labels) != rows for labels in sites.values()):
        raise InputError(f"`batch` must give one site for each of the {rows} rows.")
    return sites


def as_frame(covariates: Any, rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(index=range(rows)) if covariates is None else pd.DataFrame(covariates).rename(columns=str)
    if len(frame) != rows:
        raise InputError(f"`covariates` must have one row for each of the {rows} rows of features.")
    return frame.infer_objects()

"""ComBat as a scikit-learn transformer that holds for new patients."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.covariates import as_labels
from robustrad.harmonization.site_model import Note, SiteModel
from robustrad.settings.harmonization import FEWEST_CASES, HarmonizationSettings, Scaling, Shrinkage, SmallSites
from robustrad.settings.parsing import parse

FORMAT_VERSION = 2
_DEFAULTS = HarmonizationSettings()
_ALL_FEATURES = ""


class ComBat(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Removes each site's shift and scale from every feature, keeping the effects of covariates.

    ``batch`` gives each row's site. Where the sequences of a merged table come from different sites, it is a mapping
    or DataFrame with the sites for each column prefix: ``batch["PET"]`` serves the features named ``PET__...``.
    ``covariates`` is a DataFrame; its text columns and those named in ``categorical`` are categories.

    A covariate named ``outcome``, or equal to ``y``, guides the fit only: ``transform`` never reads it.
    Gaps, constant features and rows of tiny or unseen sites pass through; ``notes`` says where.

    Args:
        scaling: "rank" works on normal scores and leaves often tied features alone, as the commands do. "none" is
            ComBat as published, for values that are about normal already.
        shrinkage: How a site's estimates are steadied by its other features': "parametric", "nonparametric" or "none".
        mean_only: Shift each site's values and leave their spread alone.
        reference: A site whose values stay as they are. The others are brought to it.
        categorical: The covariates whose numbers name categories.
        small_sites: For sites of fewer than 3 cases: "leave" them, "merge" them into one, or "shift" their means.
        outcome: The name of the covariate that guides the fit only.

    Example:
        >>> combat = ComBat(scaling="rank").fit(train[features], batch=train["site"], covariates=train[["age"]])
        >>> combat.transform(new[features], batch=new["site"], covariates=new[["age"]])
    """

    __metadata_request__fit: ClassVar = {"batch": True, "covariates": True}
    __metadata_request__transform: ClassVar = {"batch": True, "covariates": True}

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

    @classmethod
    def from_settings(cls, settings: HarmonizationSettings, outcome: str = "outcome") -> Self:
        return cls(**{name: value for name, value in asdict(settings).items() if name != "covariates"}, outcome=outcome)

    def fit(self, X: Any, y: Any = None, *, batch: Any = None, covariates: Any = None) -> Self:
        values = self._as_array(X, reset=True)
        settings = self._settings()
        sites, covariates = _sites_by_prefix(batch, len(values)), _as_frame(covariates, len(values))
        self.fit_only_ = [
            name
            for name, column in covariates.items()
            if name.casefold() == self.outcome.casefold() or (y is not None and _same_classes(column, y))
        ]
        self.models_ = {
            prefix: SiteModel.fit(values[:, self._columns(prefix)], labels, covariates, settings, self.fit_only_)
            for prefix, labels in sites.items()
        }
        usable = [site for model in self.models_.values() for site in model.effects if site not in model.small_sites]
        if settings.reference is not None and settings.reference not in usable:
            raise InputError(
                f"The reference '{settings.reference}' is not a site with at least {FEWEST_CASES} cases. "
                + suggestion(settings.reference, usable)
            )
        return self

    def transform(self, X: Any, *, batch: Any = None, covariates: Any = None) -> Any:
        """Harmonised features, in the order of the fit. A DataFrame's columns are found by name."""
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

    def fit_transform(self, X: Any, y: Any = None, *, batch: Any = None, covariates: Any = None) -> Any:
        return self.fit(X, y, batch=batch, covariates=covariates).transform(X, batch=batch, covariates=covariates)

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

    @property
    def unchanged_features_(self) -> list[str]:
        """The features that pass through because they do not vary within sites, or under ranks are often tied."""
        names = self.get_feature_names_out()
        return [
            name
            for prefix, model in self.models_.items()
            for name in names[self._columns(prefix)][model.deviation == 0]
        ]

    def to_dict(self) -> dict[str, Any]:
        """The fit as plain values that JSON stores exactly. It holds no row of any case."""
        check_is_fitted(self)
        parameters, ranked = self.get_params() | {"categorical": list(self.categorical)}, self.scaling == "rank"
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self) -> HarmonizationSettings:
        names = [field.name for field in fields(HarmonizationSettings) if field.name != "covariates"]
        reference = None if self.reference is None else as_labels([self.reference]).item()
        return parse(HarmonizationSettings, {name: getattr(self, name) for name in names} | {"reference": reference})

    def _values(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            if missing := pd.Index(self.feature_names_in_).difference(X.columns).tolist():
                raise InputError(
                    f"{len(missing)} feature(s) of the ComBat fit are missing, such as '{missing[0]}'. "
                    "Extract the new cases with the settings that the training cases had."
                )
            X = X[self.feature_names_in_]
        return self._as_array(X, reset=False)

    def _as_array(self, X: Any, reset: bool) -> np.ndarray:
        # scikit-learn's look at each column of a wide DataFrame would take longer than the fit.
        plain = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else X
        values = check_array(plain, dtype=float, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return values

    def _columns(self, prefix: str) -> slice | np.ndarray:
        if prefix == _ALL_FEATURES:
            return slice(None)
        columns = np.flatnonzero([name.startswith(f"{prefix}__") for name in self.get_feature_names_out()])
        if not len(columns):
            raise InputError(f"Sites are given for '{prefix}', but no feature's name starts with '{prefix}__'.")
        return columns

    def _blocks(
        self, values: np.ndarray, batch: Any, covariates: Any
    ) -> Iterator[tuple[str, SiteModel, tuple[np.ndarray, np.ndarray, pd.DataFrame]]]:
        """Each prefix with its model and the values, sites and covariates that the model takes."""
        sites, covariates = _sites_by_prefix(batch, len(values)), _as_frame(covariates, len(values))
        for prefix, model in self.models_.items():
            labels = sites.get(prefix, sites.get(_ALL_FEATURES))
            if labels is None:
                raise InputError(f"Give `batch` as in the fit, with the sites of '{prefix or 'all features'}'.")
            yield prefix, model, (values[:, self._columns(prefix)], labels, covariates)


def _sites_by_prefix(batch: Any, rows: int) -> dict[str, np.ndarray]:
    if batch is None:
        raise InputError("ComBat needs each row's site. Pass it as `batch`.")
    by_prefix = batch if isinstance(batch, Mapping | pd.DataFrame) else {_ALL_FEATURES: batch}
    sites = {prefix: as_labels(labels) for prefix, labels in by_prefix.items()}
    if any(len(labels) != rows for labels in sites.values()):
        raise InputError(f"`batch` must give one site for each of the {rows} rows.")
    return sites


def _as_frame(covariates: Any, rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(index=range(rows)) if covariates is None else pd.DataFrame(covariates).rename(columns=str)
    if len(frame) != rows:
        raise InputError(f"`covariates` must have one row for each of the {rows} rows of features.")
    return frame.infer_objects()


def _same_classes(column: pd.Series, y: Any) -> bool:
    """Whether the column is the outcome, under whatever names for its classes."""
    classes = pd.factorize(as_labels(y))[0]
    return 2 * classes.max() < len(classes) and np.array_equal(pd.factorize(as_labels(column))[0], classes)

"""ComBat as a scikit-learn transformer that holds for new patients."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from robustrad.errors import InputError, suggestion
from robustrad.harmonization.covariates import as_labels
from robustrad.harmonization.fitted import FittedComBat, as_frame, sites_by_prefix
from robustrad.harmonization.site_model import SiteModel
from robustrad.settings.harmonization import FEWEST_CASES, HarmonizationSettings


class ComBat(FittedComBat, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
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

    @classmethod
    def from_settings(cls, settings: HarmonizationSettings, outcome: str = "outcome") -> Self:
        return cls(**{name: value for name, value in asdict(settings).items() if name != "covariates"}, outcome=outcome)

    def fit(self, X: Any, y: Any = None, *, batch: Any = None, covariates: Any = None) -> Self:
        values = self._as_array(X, reset=True)
        settings = self._settings()
        sites, covariates = sites_by_prefix(batch, len(values)), as_frame(covariates, len(values))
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
        return super().transform(X, batch=batch, covariates=covariates)  # set_output serves only a class's own method.

    def fit_transform(self, X: Any, y: Any = None, *, batch: Any = None, covariates: Any = None) -> Any:
        return self.fit(X, y, batch=batch, covariates=covariates).transform(X, batch=batch, covariates=covariates)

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
        return super().to_dict()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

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


def _same_classes(column: pd.Series, y: Any) -> bool:
    """Whether the column is the outcome, under whatever names for its classes."""
    classes = pd.factorize(as_labels(y))[0]
    return 2 * classes.max() < len(classes) and np.array_equal(pd.factorize(as_labels(column))[0], classes)

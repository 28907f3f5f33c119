"""The selectors as a scikit-learn transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from robustrad.errors import InputError, suggestion
from robustrad.model.outcomes.classes import Classes
from robustrad.model.selectors.catalogue import SELECTORS, screening
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import Selected, Selections
from robustrad.model.validation.resampling import Training
from robustrad.settings.model import Selector


class FeatureSelector(TransformerMixin, BaseEstimator):
    """Any selector of ``train``, for a pipeline of your own. Scale the features before it.

    Args:
        method: The selector's name, as in ``train``'s ``selectors``.
        count: How many features a ranker keeps.
        redundancy: First drop one of each pair of features whose Spearman correlation exceeds this.
        random_state: Seeds Boruta and the LASSO's folds. ``groups`` in ``fit`` keeps a patient's rows in one fold.

    Example:
        >>> make_pipeline(StandardScaler(), FeatureSelector("ec-fs", count=10), SVC())
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self, method: Selector = "lasso", *, count: int = 10, redundancy: float | None = None, random_state: int = 0
    ) -> None:
        self.method = method
        self.count = count
        self.redundancy = redundancy
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        if self.method not in SELECTORS:
            raise InputError(f"There is no selector '{self.method}'. {suggestion(self.method, SELECTORS)}")
        if self.count < 1 or not (self.redundancy is None or 0 < self.redundancy < 1):
            raise InputError("`count` must be at least 1, and `redundancy` a correlation between 0 and 1.")
        x, y = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_classification_targets(y)
        classes, outcome = np.unique(y, return_inverse=True)
        varying = np.flatnonzero(np.ptp(x, axis=0))
        if len(classes) < 2 or not len(varying):
            raise InputError("Selection needs more than one class, and a feature that varies.")
        patients = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        start = Selected(Training.of(x[:, varying], Classes(tuple(classes), outcome), patients), Projection(varying))
        chain = (*screening(self.redundancy), *SELECTORS[self.method].chain(self.count))
        self.projection_ = Selections(start, (self.random_state,)).after(chain).projection
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The chosen features, a ranker's best first; or the principal components."""
        check_is_fitted(self)
        return self.projection_(validate_data(self, X, dtype=float, reset=False))

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Which features the result depends on: as a mask, or as positions in the order of the result."""
        check_is_fitted(self)
        columns = self.projection_.columns
        return columns if indices else np.isin(np.arange(self.n_features_in_), columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if self.projection_.matrix is None:
            return names[self.projection_.columns]
        return np.array([f"component{number + 1}" for number in range(self.projection_.matrix.shape[1])], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

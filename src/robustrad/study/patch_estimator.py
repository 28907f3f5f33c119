"""The patch dictionary as a scikit-learn transformer."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from robustrad.features.patches.dictionary import from_bytes, of_sequence, to_bytes
from robustrad.features.patches.extractor import PatchExtractor
from robustrad.io.files import reading, write_bytes
from robustrad.io.parameters import read_extraction
from robustrad.jobs.patch_learning import Source, learn_dictionary
from robustrad.runtime.workers import Workers
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings
from robustrad.settings.sources import Document, FilePath, ImageSource, Params

_DEFAULTS = PatchSettings()
Pairs = Iterable[Sequence[ImageSource]]


class PatchDictionary(TransformerMixin, BaseEstimator):
    """Learns one sequence's patterns from lesions, and turns lesions into patch features.

    ``X`` is a list of (image, mask) pairs: paths or SimpleITK images. In a pipeline, each fold learns its own
    dictionary. After fitting, ``dictionary_.patterns`` holds the patterns by name.

    Args:
        grid, ratios, voxel_sizes, patch_sizes, patterns: Which dictionaries to learn, as in ``PatchSettings``.
        window, drop_outliers, sample: The intensities that count, and how many patches to learn from.
        params, jobs, seed: A parameter file for its label and corrections, the processes, and the random seed.

    Example:
        >>> features = PatchDictionary(patterns=[32]).fit(training_pairs).transform(new_pairs)
    """

    def __init__(
        self,
        *,
        grid: str = _DEFAULTS.grid,
        window: Sequence[float] = _DEFAULTS.window,
        drop_outliers: bool = _DEFAULTS.drop_outliers,
        ratios: Sequence[float] = _DEFAULTS.ratios,
        voxel_sizes: Sequence[float | str] = _DEFAULTS.voxel_sizes,
        patch_sizes: Sequence[int] = _DEFAULTS.patch_sizes,
        patterns: Sequence[int] = _DEFAULTS.patterns,
        sample: int = _DEFAULTS.sample,
        params: Params = None,
        jobs: int | None = 1,
        seed: int = 0,
    ) -> None:
        self.grid = grid
        self.window = window
        self.drop_outliers = drop_outliers
        self.ratios = ratios
        self.voxel_sizes = voxel_sizes
        self.patch_sizes = patch_sizes
        self.patterns = patterns
        self.sample = sample
        self.params = params
        self.jobs = jobs
        self.seed = seed

    def fit(self, X: Pairs, y: object = None) -> Self:
        settings = parse(PatchSettings, _shared(self.get_params()) | {"conventional": False})
        parameters = read_extraction(self.params).common
        self.dictionary_ = learn_dictionary(
            self._sources(X, parameters.setting.suv), settings, parameters, Workers(self.jobs), self.seed
        )
        return self

    def transform(self, X: Pairs) -> pd.DataFrame:
        """A row for each pair, with NaN where a lesion is too small. A pair that cannot be read raises InputError."""
        columns = self.get_feature_names_out()
        measure = partial(_measure, PatchExtractor(self.dictionary_, columns))
        rows = Workers(self.jobs).map_or_raise(
            measure, self._sources(X, self.dictionary_.corrections["suv"]), "Measuring patch textures"
        )
        return pd.DataFrame(rows, columns=columns)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(
            [name for name in PatchExtractor(self.dictionary_).columns if name.startswith("patch-")], object
        )

    def save(self, path: FilePath) -> None:
        """Write a file that ``robustrad patches --dictionary`` reads."""
        check_is_fitted(self)
        write_bytes(to_bytes({"": self.dictionary_}), path)

    @classmethod
    def load(cls, path: FilePath, sequence: str | None = None) -> Self:
        """The fitted dictionary of one sequence in a dictionary.npz."""
        with reading(Path(path)):
            dictionary = of_sequence(from_bytes(Path(path).read_bytes()), sequence)
        loaded = cls(**_shared(asdict(dictionary.settings)), params={"setting": dictionary.corrections})
        loaded.dictionary_ = dictionary
        return loaded

    def _sources(self, pairs: Pairs, suv: str) -> list[Source]:
        label = read_extraction(self.params).default_label
        return [
            Source(image, mask, None, label, str(image.GetSpacing() if hasattr(image, "GetSpacing") else image), suv)
            for image, mask in (pairs[["image", "mask"]].to_numpy() if isinstance(pairs, pd.DataFrame) else pairs)
        ]


def _shared(values: Document) -> Document:
    """Those that are both settings and parameters of the estimator."""
    return {name: values[name] for name in asdict(_DEFAULTS) if name in PatchDictionary._get_param_names()}


def _measure(extractor: PatchExtractor, source: Source) -> np.ndarray:
    case = source.read()
    return extractor.extract(case.image, case.mask).values

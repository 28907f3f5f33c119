"""The pipelines that a study compares: every combination of the lists in its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.model.dataset import Dataset
from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.selectors.catalogue import SELECTORS, among_components, screening
from robustrad.model.selectors.selection import Chain
from robustrad.model.validation.resampling import COPIES
from robustrad.settings.catalogue import AVERAGED, PATCH, QUANTIZED, ImageType, image_kind, split_name
from robustrad.settings.habitats import is_share
from robustrad.settings.model import Amount, Classifier, FeatureSet, ModelSettings, Resampler, Selector
from robustrad.tables.measurements import CLINICAL, belongs
from robustrad.wording import either

MOST_RECIPES = 20_000
MOST_PAIRED = 16_000
"""The most rows or columns for a part that compares all pairs of them: 2 GB of numbers."""


def _of_kind(*kinds: str) -> Callable[[str], bool]:
    return lambda image: image_kind(image) in kinds


_wavelet_or_patch = _of_kind(
    ImageType.Wavelet, AVERAGED, ImageType.PooledWavelet, ImageType.Simoncelli, PATCH, QUANTIZED
)
_IMAGES: dict[FeatureSet, Callable[[str], bool]] = {
    "all": lambda _: True,
    "original": _of_kind(ImageType.Original),
    "original+wavelet": _of_kind(ImageType.Original, ImageType.Wavelet),
    "original+log": _of_kind(ImageType.Original, ImageType.LoG),
    "wavelet": _of_kind(ImageType.Wavelet),
    "non-wavelet": lambda image: bool(image) and not _wavelet_or_patch(image) and ImageType.Simoncelli not in image,
    "averaged-wavelet": lambda image: (
        image_kind(image) == AVERAGED or (image_kind(image) == ImageType.Wavelet and image[-3:] in ("LLL", "HHH"))
    ),
    "pooled-wavelet": _of_kind(ImageType.PooledWavelet),
    "simoncelli": _of_kind(ImageType.Simoncelli),
    "patch": _of_kind(PATCH),
    "conventional": _of_kind(QUANTIZED),
}
_MUST_HAVE: dict[FeatureSet, Callable[[str], bool]] = {
    "original+wavelet": _of_kind(ImageType.Wavelet),
    "original+log": _of_kind(ImageType.LoG),
    "averaged-wavelet": _of_kind(AVERAGED),
}


@dataclass(frozen=True)
class Recipe:
    features: FeatureSet
    sequence: str
    """The prefix of the one sequence or region used, or "" for all together."""
    harmonised: bool
    resampler: Resampler
    amount: Amount | None
    redundancy: float | None
    selector: Selector
    count: int | None
    classifier: Classifier

    def chain(self, settings: ModelSettings) -> Chain:
        chain = SELECTORS[self.selector].chain(self.count, settings.room_for_features)
        selection = among_components(settings.components, chain)
        return (*screening(self.redundancy, settings.screen), *selection)

    def __str__(self) -> str:
        """The label that users read. It may be reworded, as no seed depends on it."""
        return self.seed_key

    @property
    def training_key(self) -> str:
        """Equal for recipes with the same training rows. It seeds resampling and selection, so never change it."""
        return repr((self.features, self.sequence, self.harmonised, self.resampler, self.amount))

    @property
    def seed_key(self) -> str:
        """Seeds the learner. Never change it: any change moves the numbers."""
        parts = [
            self.features != "all" and f"{self.features} features",
            self.sequence,
            self.harmonised and "ComBat",
            self.amount and f"{self.resampler} ({self.amount})",
            self.redundancy and f"redundancy {self.redundancy:g}",
            self.selector != "none" and self.selector + (f" (best {self.count})" if self.count else ""),
            self.classifier,
        ]
        return ", ".join(part for part in parts if isinstance(part, str) and part)


def feature_groups(names: np.ndarray, recipes: list[Recipe]) -> dict[tuple[FeatureSet, str], np.ndarray]:
    """For each feature set and sequence, which columns it has. The clinical ones are in every group."""
    parts = [split_name(name) for name in names.tolist()]
    images = [
        part.image if part else ImageType.Original * is_share(name) for part, name in zip(parts, names, strict=True)
    ]
    shape = np.array([bool(part and part.is_shape) for part in parts])
    clinical = np.strings.startswith(names, CLINICAL)
    groups = {}
    for features, sequence in dict.fromkeys((recipe.features, recipe.sequence) for recipe in recipes):
        if not any(map(_MUST_HAVE.get(features, _IMAGES[features]), images)):
            raise InputError(
                f"The table has no features of the set '{features}'. Extract them, "
                "or take that set out of 'feature_sets'."
            )
        members = np.array([_IMAGES[features](image) for image in images]) & belongs(names, sequence)
        # Shape has no counterpart among the wavelet features that this set is compared with.
        groups[features, sequence] = members & ~(shape & (features == "non-wavelet")) | clinical
    return groups


def list_recipes(dataset: Dataset, settings: ModelSettings) -> list[Recipe]:
    if "perturbation" in settings.resamplers and not dataset.augmented:
        raise InputError(
            "Resampling by perturbation needs features of strongly perturbed contours. "
            "Train on the table that 'robustrad perturb --augmentation-draws 1' writes."
        )
    declared: list[tuple[str, frozenset[str]]] = [(name, LEARNERS[name].outcomes) for name in settings.learners]
    declared += [(name, SELECTORS[name].outcomes) for name in (*settings.selectors, settings.screen)]
    if unfit := [name for name, kinds in declared if dataset.outcome.kind not in kinds]:
        table: Mapping[Any, Any] = LEARNERS if unfit[0] in LEARNERS else SELECTORS
        suited = either(name for name, entry in table.items() if dataset.outcome.kind in entry.outcomes)
        raise InputError(f"'{unfit[0]}' does not suit an outcome of the kind '{dataset.outcome.kind}'. Use {suited}.")
    prefixes = sorted({name.rpartition("__")[0] for name in dataset.measured.names[dataset.radiomic].tolist()} - {""})
    several_sites = any(len(set(sites) - {""}) > 1 for sites in dataset.measured.sites.values())
    methods = [
        (name, None if name == "none" else size) for name in settings.resamplers for size in settings.added_amounts
    ]
    counts: dict[bool, list] = {True: sorted(settings.feature_counts), False: [None]}
    combinations = product(
        settings.feature_sets,
        ["", *prefixes] if settings.each_sequence and len(prefixes) > 1 else [""],
        [several_sites and choice == "combat" for choice in settings.harmonization],
        methods,
        settings.redundancy or [None],
        [(name, count) for name in settings.selectors for count in counts[SELECTORS[name].ranks]],
        settings.learners,
    )
    recipes = [
        Recipe(features, sequence, combat, method, amount, limit, selector, count, learner)
        for features, sequence, combat, (method, amount), limit, (selector, count), learner in combinations
    ]
    recipes = list(dict.fromkeys(recipes))
    if len(recipes) > MOST_RECIPES:
        raise InputError(
            f"The settings combine into {len(recipes):,} pipelines; the limit is {MOST_RECIPES:,}. Shorten a list."
        )
    _check_size(dataset, settings)
    return recipes


def _check_size(dataset: Dataset, settings: ModelSettings) -> None:
    sizes = np.bincount(dataset.outcome.strata)
    growth = max(
        (1 + COPIES if amount == "augment" else len(sizes) * sizes.max() / len(dataset)) if method != "none" else 1
        for method in settings.resamplers
        for amount in settings.added_amounts
    )
    by_row = {*settings.resamplers} & {"smote", "adasyn"} | {
        *(name for name in settings.learners if LEARNERS[name].pairs_rows),
        *(name for name in settings.selectors if SELECTORS[name].pairs == "training rows"),
    }
    by_column = {name for name in settings.selectors if SELECTORS[name].pairs == "features" and not settings.components}
    for what, count, paired in (
        ("training rows", int(growth * len(dataset)), by_row),
        ("features", len(dataset.measured.names), by_column | ({"redundancy"} if settings.redundancy else set())),
    ):
        if paired and count > MOST_PAIRED:
            raise InputError(
                f"'{min(paired)}' compares all pairs of {what}, of which it can take {MOST_PAIRED:,}, not {count:,}. "
                "Leave it out, or use fewer."
            )

"""The settings of a signature, and those of the full model that it is compared with."""

from dataclasses import replace

from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.recipes import list_recipes
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings

_DEFAULTS = ModelSettings()
_AS_BY_DEFAULT = (
    *("max_features", "scaling", "resamplers", "redundancy", "screen", "selectors", "feature_counts", "classifiers"),
    *("keep_volume", "tune", "balance_weights", "leak_through", "leak_outcome", "leak_scaler"),
)


def linear_throughout(
    settings: ModelSettings, combat: HarmonizationSettings
) -> tuple[ModelSettings, HarmonizationSettings]:
    """The settings that ``max_features`` implies. Ranks have no formula, so neither scaling nor ComBat uses them."""
    if not (room := settings.room_for_features):
        return settings, combat
    counts = (room,) if settings.feature_counts == _DEFAULTS.feature_counts else settings.feature_counts
    small = replace(
        settings,
        scaling="z-score",
        keep_volume=False,
        selectors=tuple(dict.fromkeys("mrmr" if name == "none" else name for name in settings.selectors)),
        feature_counts=tuple(sorted({min(count, room) for count in counts})),
    )
    return small, replace(combat, scaling="none")


def full_experiment(small: Experiment) -> Experiment:
    """The default model, offered the same columns of the same cases."""
    settings = replace(small.settings, **{name: getattr(_DEFAULTS, name) for name in _AS_BY_DEFAULT})
    combat = replace(small.combat, scaling=HarmonizationSettings().scaling)
    return replace(small, recipes=list_recipes(small.dataset, settings), settings=settings, combat=combat)

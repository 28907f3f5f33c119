"""The default study and each paper's, as settings.

No preset fixes grey levels, normalisation or voxel size, because those must suit the cohort.
"""

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from robustrad.errors import InputError, suggestion
from robustrad.settings.model import ModelSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.settings.study import StudySettings

# The papers' own extraction settings, as parameter files.
_LO_IACONO: dict[str, Any] = {"setting": {"denoiseSigma": 0.5, "resampledPixelSpacing": [2, 2, 2]}}
_WONG: dict[str, Any] = {
    "setting": {
        "normalize": True,
        "normalizeRegion": "foreground",
        "minimumIslandSize": 10,
        "resampledPixelSpacing": [0.9765625] * 3,
        "binWidth": 0.5,
        "preCrop": True,
        "padDistance": 4,
    },
    "imageType": {
        **{name: {} for name in ("Original", "Gradient", "Exponential", "Square", "SquareRoot", "Logarithm")},
        "LoG": {"sigma": [0.9765625]},
        "LBP3D": {"lbp3DIcosphereRadius": 2},
        "Wavelet": {},
    },
}


@dataclass(frozen=True)
class Preset:
    description: str
    extraction: dict[str, Any]
    study: StudySettings
    paper_extraction: dict[str, Any] | None = None
    """The paper's whole parameter file, which ``--preset paper`` gives the command of one step."""


PRESETS: dict[str, Preset] = {
    "default": Preset(
        "Features that survive erosion and dilation, ComBat where there are sites, and a penalised logistic model.",
        {"imageType": {"Original": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}}},
        StudySettings(),
    ),
    "endometriosis": Preset(
        "Wavelet against LoG features, raw and harmonised, with four classifiers and clustering (Leguy et al. 2026).",
        {
            "imageType": {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}},
            "featureClass": {family: [] for family in ("shape", "firstorder", "glcm", "glrlm", "glszm", "gldm")},
        },
        StudySettings(
            steps=("harmonization", "clustering", "model"),
            model=ModelSettings(
                robustness_filters=(),
                feature_sets=("original+wavelet", "original+log"),
                harmonization=("none", "combat"),
                scaling="z-score",
                selectors=("lasso+boruta",),
                classifiers=("logistic", "random-forest", "rbf-svm", "gradient-boosting"),
                tune=False,
                threshold="half",
                repeats=2,
                leak_through="inner-folds",
                leak_outcome=True,
            ),
        ),
    ),
    "patch-texture": Preset(
        "Patch textures against conventional ones, with five rankers and five classifiers (Lian et al. 2025).",
        {},
        StudySettings(
            steps=("patches", "model"),
            model=ModelSettings(
                harmonization=("none",),
                robustness_filters=(),
                feature_sets=("patch", "conventional"),
                each_sequence=True,
                scaling="z-score",
                components=50,
                selectors=("inf-fs", "ec-fs", "relieff", "fisher", "mutual-information"),
                feature_counts=tuple(range(1, 31)),
                classifiers=("logistic", "rbf-svm", "linear-svm", "random-forest", "knn"),
                tune=False,
                threshold="half",
                repeats=1,
                leak_through="dictionary",
            ),
        ),
    ),
    "perturbation": Preset(
        "Augmentation by perturbed contours against ROS, SMOTE and ADASYN (Lo Iacono et al. 2024).",
        {"setting": {"denoiseSigma": _LO_IACONO["setting"]["denoiseSigma"]}},
        StudySettings(
            steps=("perturbation", "model"),
            perturbation=PerturbationSettings(augmentation_draws=1),
            model=ModelSettings(
                robustness_filters=("perturbation",),
                harmonization=("none",),
                scaling="z-score",
                resamplers=("none", "ros", "smote", "adasyn", "perturbation"),
                amounts=("balance", "augment"),
                redundancy=(0.95, 0.9),
                selectors=("mann-whitney", "lasso", "pca", "sslasso", "sspca"),
                classifiers=("linear-svm",),
                tune=False,
                threshold="half",
                folds=10,
                repeats=1,
                inner_folds=3,
                leak_through="robustness",
            ),
        ),
        _LO_IACONO,
    ),
    "rotation": Preset(
        "Models trained on unrotated lesions and tested on rotated ones, with and without wavelets (Wong et al. 2025).",
        {
            "setting": {"minimumIslandSize": _WONG["setting"]["minimumIslandSize"]},
            "imageType": _WONG["imageType"] | {"PooledWavelet": {}, "Simoncelli": {"level": [1, 2]}},
        },
        StudySettings(
            steps=("rotation", "model"),
            rotation=RotationSettings(aggregation="orientation"),
            model=ModelSettings(
                harmonization=("none",),
                robustness_filters=(),
                feature_sets=("wavelet", "non-wavelet", "averaged-wavelet", "pooled-wavelet", "simoncelli"),
                scaling="z-score",
                resamplers=("smote",),
                resample_for_selection_only=True,
                screen="anova",
                selectors=("elastic-net",),
                classifiers=("linear-svm", "rbf-svm", "logistic", "random-forest", "knn"),
                threshold="half",
                repeats=50,
                leak_through="screening",
                leak_scaler=True,
            ),
        ),
        _WONG,
    ),
}
PresetName: TypeAlias = Annotated[str | None, tuple(PRESETS)]


def preset_named(name: str | None) -> Preset:
    if name and name not in PRESETS:
        raise InputError(f"There is no preset '{name}'. {suggestion(name, PRESETS)}")
    return PRESETS[name or "default"]

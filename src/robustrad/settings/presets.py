"""The default study and each paper's, as settings.

No preset fixes grey levels, normalisation or voxel size, because those must suit the cohort.
"""

from dataclasses import dataclass
from typing import Any, Literal

from robustrad.settings.model import MODEL_PRESETS
from robustrad.settings.robustness import (
    PERTURBATION_PAPER_PARAMS,
    ROTATION_PAPER_PARAMS,
    PerturbationSettings,
    RotationSettings,
)
from robustrad.settings.study import StudySettings

PresetName = Literal["default", "endometriosis", "patch-texture", "perturbation", "rotation"]


@dataclass(frozen=True)
class Preset:
    description: str
    extraction: dict[str, Any]
    study: StudySettings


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
        StudySettings(steps=("harmonization", "clustering", "model"), model=MODEL_PRESETS["endometriosis"]),
    ),
    "patch-texture": Preset(
        "Patch textures against conventional ones, with five rankers and five classifiers (Lian et al. 2025).",
        {},
        StudySettings(steps=("patches", "model"), model=MODEL_PRESETS["patch-texture"]),
    ),
    "perturbation": Preset(
        "Augmentation by perturbed contours against ROS, SMOTE and ADASYN (Lo Iacono et al. 2024).",
        {"setting": {"denoiseSigma": PERTURBATION_PAPER_PARAMS["setting"]["denoiseSigma"]}},
        StudySettings(
            steps=("perturbation", "model"),
            perturbation=PerturbationSettings(augmentation_draws=1),
            model=MODEL_PRESETS["perturbation"],
        ),
    ),
    "rotation": Preset(
        "Models trained on unrotated lesions and tested on rotated ones, with and without wavelets (Wong et al. 2025).",
        {
            "setting": {"minimumIslandSize": ROTATION_PAPER_PARAMS["setting"]["minimumIslandSize"]},
            "imageType": ROTATION_PAPER_PARAMS["imageType"] | {"PooledWavelet": {}, "Simoncelli": {"level": [1, 2]}},
        },
        StudySettings(
            steps=("rotation", "model"),
            rotation=RotationSettings(aggregation="orientation"),
            model=MODEL_PRESETS["rotation"],
        ),
    ),
}

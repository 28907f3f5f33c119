"""A whole study: which steps run, and the settings of each. The feature extraction is a parameter file of its own."""

from dataclasses import dataclass, fields

from robustrad.errors import InputError, suggestion
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.fields import Settings, setting
from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings
from robustrad.settings.maps import MapSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.patches import PatchSettings
from robustrad.settings.rings import RingSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings


@dataclass(frozen=True)
class StepSettings(Settings):
    """A section for each step, in the order in which they run. The step is in ``study/steps/`` under the same name."""

    perturbation: PerturbationSettings = setting(
        PerturbationSettings(perturbations=("erosion", "dilation")),
        "Perturbation",
        "Which features survive a change of the contour.",
    )
    rotation: RotationSettings = setting(RotationSettings(), "Rotation", "Which features survive turning the lesion.")
    patches: PatchSettings = setting(PatchSettings(), "Patch textures", "Textures counted on small 3D patterns.")
    habitats: HabitatSettings = setting(
        HabitatSettings(),
        "Habitats",
        "Sub-regions whose voxels are alike. The step describes those of the whole cohort; the model learns them "
        "afresh in each training fold, with these settings.",
    )
    harmonization: HarmonizationSettings = setting(
        HarmonizationSettings(),
        "Harmonisation",
        "ComBat, where the cohort has sites. The step describes its effect on the whole cohort; the model fits it "
        "afresh in each training fold, with these settings.",
    )
    clustering: ClusterSettings = setting(
        ClusterSettings(), "Clustering", "Groups of patients who differ from the controls in the same way."
    )
    maps: MapSettings = setting(MapSettings(), "Feature maps", "Each case's features, voxel by voxel, as images.")
    model: ModelSettings = setting(ModelSettings(), "Model", "What is predicted, by what, and how it is validated.")


SUFFIXES = (".yaml", ".yml", ".json")
"""Those of a study file."""
STEP_NAMES = tuple(section.name for section in fields(StepSettings))


@dataclass(frozen=True)
class StudySettings(DeltaSettings, RingSettings, StepSettings):
    title: str = setting("Radiomics study", "Title", "The heading of the report.")
    cohort: str = setting(
        "", "Cohort", "The table of images and masks. Paths start from this file's folder.", kind="table"
    )
    clinical_table: str | None = setting(
        None,
        "Clinical table",
        "A table of further columns, such as the outcome, joined to the cohort by patient.",
        kind="table",
    )
    label: int | str | None = setting(
        None,
        "Region to measure",
        "For rows that name none: a mask's value, a segment's name, or a union such as 1+2+4. Empty: the only one.",
    )
    labels: tuple[int | str, ...] = setting(
        (), "A row for each region", "Regions that each get a row, such as 1, 2+4; or 'all' that a mask has."
    )
    steps: tuple[str, ...] = setting(
        ("perturbation", "harmonization", "model"),
        "Steps",
        "What follows the extraction. Each step reads the section of its name.",
        basic=True,
        choices=STEP_NAMES,
    )
    seed: int = setting(0, "Seed", "The same seed gives the same numbers.")
    pictures: bool = setting(True, "Contact sheet", "Draw each contour on its scan, in a file for your own eyes.")

    def __post_init__(self) -> None:
        RingSettings.__post_init__(self)
        DeltaSettings.__post_init__(self)
        if unknown := [name for name in self.steps if name not in STEP_NAMES]:
            raise InputError(f"There is no step '{unknown[0]}'. {suggestion(unknown[0], STEP_NAMES)}")
        has_copies = "perturbation" in self.steps and self.perturbation.augmentation_draws
        if "model" in self.steps and "perturbation" in self.model.resamplers and not has_copies:
            raise InputError(
                "Resampling by perturbation needs perturbed copies. "
                "Add 'perturbation' to the steps, and set its 'augmentation_draws' to 1 or more."
            )

    @property
    def learning_steps(self) -> list[str]:
        """The steps whose features are learnt from patients, which a model learns again in each fold."""
        return [name for name in ("patches", "habitats") if name in self.steps]

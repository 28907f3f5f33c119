"""Settings of the perturbation study and the rotation study."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from robustrad.errors import InputError
from robustrad.settings.fields import Settings, setting

Perturbation = Literal["erosion", "dilation", "contour", "translation", "noise", "shift"]
IccForm = Literal["agreement", "consistency", "one-way"]

FEWEST_CASES = 3
LONE_LESION_DRAWS = 20
MOST_COPIES = 20_000


def _draws() -> int | None:
    return setting(
        None,
        "Random draws",
        f"How often each random change is repeated. Left empty: once, or {LONE_LESION_DRAWS} times when there are "
        f"fewer than {FEWEST_CASES} cases, to show how far the features of one lesion move.",
        ge=1,
        le=1000,
    )


@dataclass(frozen=True)
class PerturbationSettings(Settings):
    perturbations: tuple[Perturbation, ...] = setting(
        ("erosion", "dilation", "contour", "translation"),
        "Perturbations",
        "A stable feature tolerates erosion, dilation, a redrawn contour, image noise and a sub-voxel shift. "
        "A discriminative one changes when translation moves the contour off the lesion.",
        basic=True,
    )
    area_change: float = setting(
        0.15, "Area change", "Share of each slice's area that erosion removes and dilation adds.", gt=0, lt=1
    )
    superpixel_area: float = setting(
        25.0, "Superpixel area", "Size of the pieces from which a contour is redrawn.", unit="mm²", gt=0, le=2500
    )
    closing: bool = setting(False, "Close redrawn contours", "Fill gaps of one pixel in a redrawn contour.")
    translation: float = setting(
        0.3, "Translation", "How far the contour is moved, as a share of the lesion's extent.", gt=0, le=2
    )
    noise: float | None = setting(
        None, "Noise level", "Standard deviation of added noise. Left empty: the noise measured in each image.", gt=0
    )
    plane: Literal["acquisition", "axial", "coronal", "sagittal"] = setting(
        "acquisition", "Slice plane", "The plane in which contours are changed, slice by slice."
    )
    draws: int | None = _draws()
    augmentation_draws: int = setting(
        0,
        "Augmentation draws",
        "Also extract this many strongly eroded, dilated and redrawn copies of each case, to train models on.",
        ge=0,
        le=100,
    )
    augmentation_area_change: float = setting(
        0.3, "Area change for augmentation", "Share of each slice's area removed or added in those copies.", gt=0, lt=1
    )
    augmentation_superpixel_area: float = setting(
        400.0, "Superpixel area for augmentation", "Size of the pieces in those copies.", unit="mm²", gt=0, le=2500
    )
    icc: IccForm = setting(
        "agreement",
        "Form of the ICC",
        "Agreement is ICC(A,1), which counts a systematic shift as an error. Consistency is ICC(C,1), which forgives "
        "it. One-way is ICC(1,1).",
    )
    stable_above: float = setting(
        0.75, "Stable above", "The ICC to exceed under every small perturbation.", basic=True, ge=0, lt=1
    )
    discriminative_below: float = setting(
        0.5, "Discriminative below", "The ICC to stay under when the contour is translated.", basic=True, gt=0, le=1
    )
    translations: Literal["mean", "max"] = setting(
        "mean", "Translations count by", "How the ICCs of the four translations become one."
    )
    judge_by: Literal["estimate", "interval"] = setting(
        "estimate", "Judge by", "With interval, the whole 95% interval of an ICC must clear its threshold."
    )
    test_shape: bool = setting(
        True, "Test shape features", "They must be stable like the others. Unticked, a model gets them all, untested."
    )
    reader: str | None = setting(
        None,
        "Reader column",
        "The column that tells readers or repeat scans of one case apart. Left empty: the column 'reader' if there "
        "is one, else repeats count as interchangeable.",
        kind="column",
    )

    def __post_init__(self) -> None:
        if not self.perturbations:
            raise InputError("No perturbation is chosen. Name at least one, such as erosion.")

    def of_the_copies(self) -> dict[str, Any]:
        """The settings that feature values depend on. A new threshold needs no new extraction."""
        return _without(self, "icc", "stable_above", "discriminative_below", "translations", "judge_by", "reader")


@dataclass(frozen=True)
class RotationSettings(Settings):
    angles: tuple[float, ...] = setting(
        tuple(float(angle) for angle in range(5, 85, 5)),
        "Angles",
        "The levels of rotation. The unrotated reference is always added.",
        unit="°",
        basic=True,
    )
    sampling: Literal["tilt", "exact"] = setting(
        "tilt",
        "Kind of rotation",
        "Tilt draws a pitch around the angle and a random yaw, as in Wong et al. Exact turns by the angle itself, "
        "about a random axis.",
        basic=True,
    )
    tilt_spread: float = setting(10.0, "Spread of the tilt", "Standard deviation of the pitch.", unit="°", ge=0, le=90)
    draws: int | None = _draws()
    border: Literal["mirror", "exclude"] = setting(
        "mirror",
        "Lesions near the image border",
        "Mirror continues the scan past its edge, once, and turns that tissue with the lesion. Exclude leaves such "
        "lesions out.",
    )
    aggregation: Literal["none", "orientation", "all"] = setting(
        "none",
        "Average wavelet bands",
        "Adds each wavelet feature's mean over the bands that differ only in orientation, or over all bands.",
    )
    significance: float = setting(0.05, "Significance level", "An affected feature has a p-value below it.", gt=0, lt=1)
    smallest_effect: float = setting(
        0.1, "Smallest effect", "An affected feature correlates with the angle at least this strongly.", ge=0, le=1
    )
    largest_iqr: float | None = setting(
        None,
        "Largest IQR",
        "A feature also fails if its change scatters more than this between lesions.",
        unit="%",
        gt=0,
    )

    def __post_init__(self) -> None:
        if not any(self.angles) or not all(0 <= angle <= 180 for angle in self.angles):
            raise InputError("Angles must lie between 0 and 180 degrees, with at least one above 0, such as 10,30.")
        if len(self.levels) * (self.draws or 1) > MOST_COPIES:
            raise InputError(f"The angles and draws make over {MOST_COPIES:,} copies of each case. Give fewer.")

    @property
    def levels(self) -> tuple[float, ...]:
        """The distinct angles in rising order, after the reference at 0."""
        return tuple(sorted({0.0, *self.angles}))

    def of_the_copies(self) -> dict[str, Any]:
        """The settings that feature values depend on. A new threshold needs no new extraction."""
        return _without(self, "aggregation", "significance", "smallest_effect", "largest_iqr")


def _without(settings: PerturbationSettings | RotationSettings, *names: str) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name not in names}

"""Settings of ComBat and of profile clustering."""

from dataclasses import dataclass
from typing import Literal

from robustrad.settings.fields import Settings, setting
from robustrad.settings.schema import split_pair

Shrinkage = Literal["parametric", "nonparametric", "none"]
Scaling = Literal["rank", "none"]
SmallSites = Literal["leave", "merge", "shift"]
NewSites = Literal["leave", "adapt", "refuse"]

FEWEST_CASES = 3  # Fewer give no usable variance.
ADVISED_CASES = 20


@dataclass(frozen=True)
class HarmonizationSettings(Settings):
    covariates: tuple[str, ...] = setting(
        (),
        "Covariates to keep",
        "Columns, such as age or sex, whose effect on the features must not be mistaken for the site's. "
        "The outcome may be named: it then guides the fit, but is never used to adjust a patient.",
        kind="column",
        basic=True,
    )
    reference: str | None = setting(
        None,
        "Reference site",
        "Keep this site's values as they are and bring the others to it.",
        kind="site",
        basic=True,
    )
    scaling: Scaling = setting(
        "rank",
        "ComBat works on",
        "Rank: normal scores, mapped back to the features' units, leaving alone the features with many equal values. "
        "None: the values as they are, as neuroCombat does.",
    )
    shrinkage: Shrinkage = setting(
        "parametric",
        "Shrinkage",
        "How a site's estimates are steadied by those of its other features (empirical Bayes).",
    )
    mean_only: bool = setting(False, "Adjust means only", "Shift each site's values and leave their spread alone.")
    categorical: tuple[str, ...] = setting(
        (),
        "Categories coded as numbers",
        "Covariates or clinical columns whose numbers name categories, such as histology 1, 2 or 3.",
        kind="column",
    )
    small_sites: SmallSites = setting(
        "leave",
        f"Sites of fewer than {FEWEST_CASES} cases",
        "Leave their values as they are, merge them into one site, or cautiously shift their means only.",
    )


@dataclass(frozen=True)
class ClusterSettings(Settings):
    controls: str | None = setting(
        None,
        "Controls",
        "The cases that define normal values, as COLUMN=VALUE, such as outcome=healthy.",
        kind="condition",
        basic=True,
    )
    against: tuple[str, ...] = setting(
        (),
        "Test clusters against",
        "Columns that the clusters might merely reflect. Default: the site, the scanner and the outcome.",
        kind="column",
        basic=True,
    )
    clip: float | None = setting(
        3.0,
        "Limit of z-scores",
        "Cap the z-scores at this size, so that a few extreme values cannot make the clusters. None: no cap.",
        unit="SD",
        gt=0,
    )
    smallest_cluster: int = setting(
        FEWEST_CASES,
        "Smallest cluster",
        "Fewer cases than this are outliers and no cluster: they join the nearest one, without shaping it.",
        unit="cases",
        ge=1,
    )
    variance: float = setting(0.9, "Variance kept", "The share of variance that the components explain.", gt=0, le=1)
    most_clusters: int = setting(
        6, "Most clusters", "The best number from 2 to this is chosen by silhouette.", ge=2, le=100
    )
    bootstraps: int = setting(50, "Bootstraps", "Resamplings of the patients that measure stability.", ge=2, le=10_000)
    permutations: int = setting(9999, "Permutations", "Shuffles behind each p-value.", ge=99, le=1_000_000)

    @property
    def control_column(self) -> str:
        return split_pair(self.controls or "")[0]

"""What each step did, from its settings. A step without a paragraph here is described by its declarations."""

from collections.abc import Callable, Iterator
from typing import Any

from robustrad.report.methods.declared import further, number, phrases, stateable, values
from robustrad.settings.glossary import channel_titles
from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.harmonization import FEWEST_CASES, ClusterSettings, HarmonizationSettings
from robustrad.settings.patches import PatchSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.wording import either, number_of

_SHRINKAGE = {"parametric": "parametric", "nonparametric": "non-parametric", "none": "no"}
_SMALL_SITES = {"leave": "left as it was", "merge": "merged with the other such sites", "shift": "only shifted"}
_BANDS = {"orientation": "the bands that differ only in orientation", "all": "all bands"}
_OF_HABITATS = {
    "all": " and the same features as a lesion",
    "original": " and the features of the unfiltered image",
    "firstorder": " and the first-order features of the unfiltered image",
    "share": "",
}
_VOXEL_SIZES = {"pixel": "the in-plane size", "fine": "the cohort's typical size", "coarse": "twice the typical size"}


def step_methods(title: str, settings: Any, judged: bool = True) -> Iterator[str]:
    """Without ``judged``, a robustness step only made the copies in a table that was given."""
    if not (prose := _PROSE.get(type(settings))):
        given = (key for key in stateable(settings) if getattr(settings, key) not in (None, ()))
        yield f"The step '{title}' ran with {'; '.join(phrases(settings, given))}."
        return
    yield from prose(settings)
    if judged and isinstance(settings, PerturbationSettings | RotationSettings):
        yield from robustness_rule(settings, "Features passed")
    yield from further(settings, _TOLD[type(settings)].split())


def robustness_rule(settings: PerturbationSettings | RotationSettings, opening: str) -> Iterator[str]:
    """Which features pass. ``opening`` starts the sentence, as in 'Features were kept'."""
    if isinstance(settings, RotationSettings):
        spread = f", or had an IQR above {number(most)}% between lesions" if (most := settings.largest_iqr) else ""
        yield (
            f"{opening} unless their change correlated with the angle of rotation (Spearman's p < "
            f"{number(settings.significance)} and |ρ| ≥ {number(settings.smallest_effect)}){spread}."
        )
        return
    small = [name for name in settings.perturbations if name != "translation"]
    rules = [f"above {number(settings.stable_above)} under {either(small, 'and')}"] if small else []
    if translated := "translation" in settings.perturbations:
        rules += [f"below {number(settings.discriminative_below)} under translation ({settings.translations} of four)"]
    judged = "the whole 95% interval of their" if settings.judge_by == "interval" else "their"
    yield f"{opening} if {judged} ICC ({settings.icc}) was {either(rules, 'and')}."
    if not settings.test_shape:
        yield "Shape features were all kept, untested."
    elif translated:
        yield "Shape features, which no translation changes, were judged without it."


def combat_methods(settings: HarmonizationSettings) -> Iterator[str]:
    """How ComBat was set up, wherever it is fitted."""
    kept = f", keeping the effects of {either(settings.covariates, 'and')}" if settings.covariates else ""
    target = f"the site '{settings.reference}'" if settings.reference else "their common average"
    yield (
        f"ComBat brought the sites' means{' and variances' * (not settings.mean_only)} to {target}, "
        f"with {_SHRINKAGE[settings.shrinkage]} empirical Bayes shrinkage{kept}."
    )
    if settings.scaling == "rank":
        yield "It worked on normal scores, and left alone the features with many equal values."
    if settings.categorical:
        yield f"The numbers in {either(settings.categorical, 'and')} were taken as categories."
    yield f"Any site of fewer than {FEWEST_CASES} cases was {_SMALL_SITES[settings.small_sites]}."


def _times(count: int | None) -> str:
    return f"{count} times" if count and count > 1 else "once"


def _percent(share: float) -> str:
    return f"{number(100 * share)}%"


def _perturbation(settings: PerturbationSettings) -> Iterator[str]:
    area, closed = _percent(settings.area_change), ", with gaps of one pixel closed" * settings.closing
    noise = f"an SD of {number(settings.noise)}" if settings.noise else "the SD measured in each scan"
    changes = {
        "erosion": f"erosion by {area} of each slice's area",
        "dilation": f"dilation by {area} of each slice's area",
        "contour": f"redrawing from superpixels of {number(settings.superpixel_area)} mm²{closed}",
        "translation": f"four translations by {_percent(settings.translation)} of the lesion's extent",
        "noise": f"added Gaussian noise with {noise}",
        "shift": "a shift of the scan by less than a voxel",
    }
    yield f"Each lesion was measured again after {either((changes[name] for name in settings.perturbations), 'and')}."
    yield f"Contours were changed in the {settings.plane} plane, and each change was drawn {_times(settings.draws)}."
    if settings.augmentation_draws:
        yield (
            f"For training, each contour was also, {_times(settings.augmentation_draws)}, eroded and dilated by "
            f"{_percent(settings.augmentation_area_change)}, and redrawn from superpixels of "
            f"{number(settings.augmentation_superpixel_area)} mm²{closed}."
        )


def _rotation(settings: RotationSettings) -> Iterator[str]:
    angles = f"{values(settings.levels[1:])}°"
    how = f"by a random yaw and a pitch drawn around {angles} (SD {number(settings.tilt_spread)}°)"
    how = f"by {angles} about a random axis" if settings.sampling == "exact" else how
    yield (
        f"Each lesion was rotated about its centre of mass {how}, {_times(settings.draws)} at each angle, "
        "and compared with an unrotated reference that was resampled alike."
    )
    near = "the scan was mirrored" if settings.border == "mirror" else "lesions were left out"
    yield f"Near the border of the image, {near}."
    if settings.aggregation != "none":
        yield f"Each wavelet feature's mean over {_BANDS[settings.aggregation]} was added."


def _sizes(names: tuple[str, ...]) -> str:
    return either((_VOXEL_SIZES.get(size, f"{size} mm") for size in names), "and")


def _patches(settings: PatchSettings) -> Iterator[str]:
    settings = settings.filled()
    window = f"the window from {values(settings.window, 'to')}" if settings.window else "each lesion's mean ± 3 SD"
    yield (
        f"For patch textures, scans were band-pass filtered (ratio {values(settings.ratios)}), resampled to cubic "
        f"voxels of {_sizes(settings.voxel_sizes)}, and normalised to {window}."
    )
    if settings.drop_outliers:
        yield "Voxels over 3 SD from the lesion's mean were left out."
    yield (
        f"Patches with a side of {values(settings.patch_sizes)} voxels were labelled by k-means dictionaries of "
        f"{values(settings.patterns)} patterns, each learnt from up to {settings.sample:,} patches. "
        "Every combination gave 39 texture features."
    )
    if settings.conventional:
        yield (
            f"The same features were computed on {values(settings.levels)} grey levels, from equal-probability and "
            f"Lloyd-Max quantisation, in voxels of {_sizes(settings.quantized_sizes)}."
        )


def _habitats(settings: HabitatSettings) -> Iterator[str]:
    windows = f", with local features from a radius of {number_of(settings.radius, 'voxel')}" * bool(settings.maps)
    scaled = "within each lesion and then " * (settings.relative_to == "lesion")
    yield (
        f"Voxels were assigned to {settings.count} habitats by {either(channel_titles(settings), 'and')}{windows}. "
        f"The values were z-scored {scaled}over the cohort, and clustered by k-means with the same weight for every "
        "patient."
    )
    if len(settings.sequences) > 1:
        yield "The sequences were taken as registered, and interpolated linearly to the finest one's grid."
    yield f"Each habitat gave its share of the lesion{_OF_HABITATS[settings.measure]}."
    if settings.stability:
        yield "To test their stability, they were learnt again with other seeds and from perturbed contours."


def _harmonization(settings: HarmonizationSettings) -> Iterator[str]:
    yield "To describe the differences between sites, the whole table was harmonised."
    yield from combat_methods(settings)


def _clustering(settings: ClusterSettings) -> Iterator[str]:
    capped = f", and capped at ±{number(settings.clip)}" if settings.clip else ""
    against = f" against {either(settings.against, 'and')}" if settings.against else ""
    yield (
        f"For clustering, features were scaled by the median and interquartile range of the controls "
        f"({settings.controls}){capped}. The principal components that explained {_percent(settings.variance)} of the "
        f"variance were clustered by k-means, with k from 2 to {settings.most_clusters} chosen by the silhouette."
    )
    if settings.smallest_cluster > 1:
        yield f"Clusters of fewer than {settings.smallest_cluster} cases joined the nearest one."
    yield (
        f"Stability was the adjusted Rand index over {settings.bootstraps:,} bootstrap samples. The clusters were "
        f"tested{against} by {settings.permutations:,} permutations of the patients, with Holm's correction."
    )


_PROSE: dict[type, Callable[[Any], Iterator[str]]] = {
    PerturbationSettings: _perturbation,
    RotationSettings: _rotation,
    PatchSettings: _patches,
    HabitatSettings: _habitats,
    HarmonizationSettings: _harmonization,
    ClusterSettings: _clustering,
}
COMBAT_TOLD = "covariates reference scaling shrinkage mean_only categorical small_sites"
_TOLD = {
    PerturbationSettings: """perturbations area_change superpixel_area closing translation noise plane draws
        augmentation_draws augmentation_area_change augmentation_superpixel_area icc stable_above discriminative_below
        translations judge_by test_shape""",
    RotationSettings: "angles sampling tilt_spread draws border aggregation significance smallest_effect largest_iqr",
    PatchSettings: """grid conventional window drop_outliers ratios voxel_sizes conventional_voxel_sizes patch_sizes
        patterns levels sample""",
    HabitatSettings: "count sequences intensity maps radius relative_to measure stability",
    HarmonizationSettings: COMBAT_TOLD,
    ClusterSettings: "controls against clip smallest_cluster variance most_clusters bootstraps permutations",
}

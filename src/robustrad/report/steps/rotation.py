"""The rotation study's part of the report."""

from functools import partial

import pandas as pd

from robustrad.report.blocks import Axes, Block, Caution, Chart, Section, Series, Table
from robustrad.report.steps.feature_grid import heat_map
from robustrad.report.style import COLOURS
from robustrad.robustness.groups import SHAPE, mean_with_interval
from robustrad.settings.robustness import FEWEST_CASES, RotationSettings

_ENOUGH_LEVELS = 8
_SHOWN = 15
_HEADINGS = {
    "features": "features",
    "median_iqr": "median IQR (%)",
    "mean_iqr": "mean IQR (%)",
    "low_iqr": "95% from",
    "high_iqr": "to",
    "affected_percent": "affected (%)",
    "median_absolute_rho": "median |ρ|",
}


def rotation_summary(effects: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    kinds = groups[groups["by"] == "kind"].dropna(subset="median_iqr")
    spreads = ", ".join(f"{kind.group} {kind.median_iqr:.1f}%" for kind in kinds.itertuples())
    sentences = [f"Rotation affects {effects['affected'].sum():,} of {len(effects):,} features."]
    return sentences + [f"The median IQR of their change is: {spreads}."] * bool(spreads)


def rotation_section(
    effects: pd.DataFrame, groups: pd.DataFrame, copies: pd.DataFrame, settings: RotationSettings
) -> Section:
    """The section on rotation's effects. ``copies`` has the feature table's columns from ``angle`` to ``status``."""
    turned = copies[copies["angle"] > 0].groupby("angle")["total_angle"].mean()
    how = (
        "by exactly each angle, about a random axis"
        if settings.sampling == "exact"
        else f"with a random pitch and yaw, by {turned.iloc[0]:.0f}° in all on average at the first level and "
        f"{turned.iloc[-1]:.0f}° at the last"
    )
    blocks: list[Block] = [
        " ".join(rotation_summary(effects, groups)),
        f"Lesions were turned about their centre of mass {how}. The change is in percent of an unrotated reference "
        "that went through the same resampling, and its IQR is averaged over the angles. A feature is affected if its "
        f"change follows the angle (Spearman p < {settings.significance:g} and |ρ| ≥ {settings.smallest_effect:g}).",
        *_cautions(effects, copies, settings),
        _group_table(groups, "kind", "By kind of filter. The interval is that of the mean over features."),
    ]
    if effects["iqr"].notna().any():
        blocks += _spread_charts(effects, settings.levels[1:])
    blocks += heat_map(effects, effects["iqr"], "mean", "Mean IQR of the change (%) by filter and family.")
    blocks += heat_map(effects, 100 * effects["affected"], "mean", "Affected features (%) by filter and family.")
    blocks += [_group_table(groups, "filter", "By filter."), _group_table(groups, "family", "By family.")]
    shown = effects[["feature", "iqr", "rho", "p", "q_within_lesions", "effect", "affected"]]
    shown = shown.set_axis(["feature", "IQR (%)", "ρ", "p", "q within lesions", "effect", "affected"], axis=1)
    strongest = shown.loc[effects["rho"].abs().nlargest(_SHOWN).index]
    blocks.append(Table(strongest, "The features that follow the angle most closely. All are in rotation.csv."))
    if len(shape := shown[effects["kind"] == SHAPE]):
        blocks.append(Table(shape, "Shape features."))
    return Section("Rotation", blocks)


def _cautions(effects: pd.DataFrame, copies: pd.DataFrame, settings: RotationSettings) -> list[Block]:
    blocks: list[Block] = []
    if effects["cases"].max() < FEWEST_CASES:
        blocks.append(
            Caution(
                f"With so few cases, the figures describe these lesions alone, over {settings.draws} draws an angle."
            )
        )
    levels = effects.groupby("filter", sort=False)["grey_levels"].median()
    if len(coarse := levels[levels < _ENOUGH_LEVELS]):
        named = ", ".join(f"{image} ({count:g})" for image, count in coarse.head(_SHOWN).items())
        blocks.append(
            Caution(
                f"A typical lesion has fewer than {_ENOUGH_LEVELS} grey levels in {len(coarse)} images: {named}. "
                "Their textures then reflect the binning as much as the rotation. Set a binCount or a smaller binWidth."
            )
        )
    mirrored = copies.loc[copies["angle"] == 0, "mirrored"].dropna()
    if near := int((mirrored > 0).sum()):
        treatment = (
            "They were left out."
            if settings.border == "exclude"
            else ("The scan was mirrored there before it was turned, so every angle sees the same surroundings.")
        )
        blocks.append(
            f"{near:,} of {len(mirrored):,} lesions lie within the filters' margin of the image border. {treatment}"
        )
        medians = effects.groupby("kind", sort=False)[["iqr", "iqr_clear_of_border"]].median().dropna()
        if settings.border == "mirror" and len(medians):
            medians = medians.set_axis(["all lesions", "those clear of the border"], axis=1).reset_index()
            blocks.append(Table(medians, "Median IQR (%) with and without the lesions near the border."))
    return blocks


def _group_table(groups: pd.DataFrame, by: str, caption: str) -> Table:
    rows = groups.loc[groups["by"] == by, ["group", *_HEADINGS]]
    return Table(rows.rename(columns={"group": by} | _HEADINGS), caption)


def _spread_charts(effects: pd.DataFrame, angles: tuple[float, ...]) -> list[Chart]:
    spreads = effects.set_index("kind")[[f"iqr_{angle:g}" for angle in angles]].set_axis(angles, axis=1)
    kinds = {
        kind: rows.melt(var_name="angle").groupby("angle")["value"]
        for kind, rows in spreads.groupby("kind", sort=False)
    }
    bands = {kind: mean_with_interval(by_angle) for kind, by_angle in kinds.items()}
    medians = [Series.of(kind, angles, by_angle.median()) for kind, by_angle in kinds.items()]
    means = [Series.of(kind, angles, band["mean"]) for kind, band in bands.items()]
    chart = partial(Chart, x="Angle (degrees)", lines=True, size=(4.4, 3.4))
    return [
        chart(
            "IQR against angle",
            y="Median IQR (%)",
            series=medians,
            about="The median over features.",
            guides=partial(_draw_bands, {}),
        ),
        chart(
            "Mean IQR against angle",
            y="Mean IQR (%)",
            series=means,
            about="With its 95% interval.",
            guides=partial(_draw_bands, bands),
        ),
    ]


def _draw_bands(bands: dict[str, pd.DataFrame], axes: Axes) -> None:
    for band, colour in zip(bands.values(), COLOURS, strict=False):
        axes.fill_between(band.index, band["low"], band["high"], color=colour, alpha=0.15, lw=0)
    axes.set_ylim(bottom=0)

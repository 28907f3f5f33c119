"""What ComBat did, whether it helped, and when not to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from robustrad.harmonization.diagnostics import FOLDS, SIGNIFICANCE, SiteStudy
from robustrad.report.blocks import Block, Bullets, Canvas, Caution, Chart, Figure, Section, Table
from robustrad.report.steps.sites import components_chart, groups_by_size
from robustrad.report.style import COLOURS, GREY, counted, dot_size
from robustrad.settings.harmonization import ADVISED_CASES, FEWEST_CASES, HarmonizationSettings
from robustrad.wording import listing

_STILL_RECOGNISED = 0.7  # A site AUC.
_CLEARLY_MORE = 0.05
_MOST_OUTCOMES = 8
_SMALL_SITES = {
    "leave": "were left out of the fit and are not harmonised",
    "merge": f"were merged into one site, if together they have {FEWEST_CASES}",
    "shift": "only had their means shifted",
}


def fitted_summary(studies: Mapping[str, SiteStudy]) -> list[str]:
    sentences = []
    for name, study in studies.items():
        before, after = study.before, study.after
        if not np.isnan(before.share_differing):
            sentence = f"{before.share_differing:.0%} of features differed by site, and {after.share_differing:.0%} do"
            sentence += " after ComBat."
            if not np.isnan(before.auc):
                sentence += f" The AUC for telling a new patient's site went from {before.auc:.2f} to {after.auc:.2f}."
            if unchanged := len(study.unchanged_features):
                sentence += f" {unchanged} of {len(before.p)} features have too many equal values, and were left alone."
            sentences.append(_about(name, sentence))
    return sentences


def site_cautions(studies: Mapping[str, SiteStudy], settings: HarmonizationSettings) -> list[str]:
    return [_about(name, caution) for name, study in studies.items() for caution in _cautions(study, settings)]


def _cautions(study: SiteStudy, settings: HarmonizationSettings) -> Iterator[str]:
    sizes = study.site_sizes
    tiny, usable = sizes[sizes < FEWEST_CASES], sizes[sizes >= FEWEST_CASES]
    if len(usable) < 2 and (tiny.empty or settings.small_sites == "leave"):
        yield f"Nothing was changed: ComBat needs two sites with at least {FEWEST_CASES} cases each."
        return
    if len(tiny):
        yield f"Sites with fewer than {FEWEST_CASES} cases {_SMALL_SITES[settings.small_sites]}: {_sized(tiny)}."
    if len(small := usable[usable < ADVISED_CASES]):
        yield (
            f"These sites are too small for a dependable correction, which takes about {ADVISED_CASES} cases: "
            f"{_sized(small)}."
        )
    if study.incomplete:
        yield f"{study.incomplete} of {len(study.sites)} cases lack a covariate, and were left out of the fit."
    if settings.reference and not study.reference:
        yield f"No case is from the reference site '{settings.reference}', so the sites were brought to their average."
    if (found := study.confounding) and found.p < SIGNIFICANCE:
        yield (
            f"The site is confounded with the outcome (Cramér's V {found.v:.2f} against {found.v_by_chance:.2f} by "
            f"chance, p = {found.p:.2g}). ComBat keeps the disease's signal only if the outcome is among its "
            "covariates. Training a model sees to that by itself, and compares cases of the same site."
        )
    if settings.scaling == "none" and study.after.auc > max(_STILL_RECOGNISED, study.before.auc + _CLEARLY_MORE):
        yield (
            "ComBat on unscaled values made the site easier to recognise: a few extreme values set a site's "
            "correction, which then moves all its other cases. Set the scaling to rank."
        )
    elif study.after.auc > _STILL_RECOGNISED:
        yield f"The site can still be recognised after ComBat (AUC {study.after.auc:.2f}; chance is 0.5)."


def _sized(sizes: pd.Series) -> str:
    return listing(f"{site} ({count})" for site, count in sizes.items())


def _about(block: str, sentence: str) -> str:
    return f"{block}: {sentence}" if block else sentence


def fitted_section(
    studies: Mapping[str, SiteStudy],
    features: Sequence[str],
    batch: str,
    settings: HarmonizationSettings,
    cautions: Sequence[str],
    flags: pd.Series,
    notes: Sequence[str],
) -> Section:
    shrinkage = "no" if settings.shrinkage == "none" else settings.shrinkage
    blocks: list[Block] = [
        f"ComBat, with {shrinkage} shrinkage, adjusted the {'mean' if settings.mean_only else 'mean and spread'} of "
        f"each feature for '{batch}'"
        + (" on normal scores, which were then mapped back to the features' units" * (settings.scaling == "rank"))
        + (f", towards '{settings.reference}'" if settings.reference else "")
        + (f", keeping the effect of {listing(settings.covariates)}." if settings.covariates else ".")
        + f" The {len(features)} features: {listing(features, 8)}.",
        *map(Caution, cautions),
        Table(
            _before_and_after(studies),
            f"Features differ if a Kruskal-Wallis test on one case a patient gives p < {SIGNIFICANCE}. That is "
            "measured on the fitted cases, so it flatters ComBat. The AUC does not: it is that of extra trees telling "
            f"each site of {FOLDS} or more patients from the rest in held-out patients, with ComBat refitted in each "
            f"of {FOLDS} folds. Every pair of cases counts alike. Chance is 0.5.",
        ),
    ]
    notes = list(notes)
    for name, study in studies.items():
        blocks += [
            Table(_site_table(study), _about(name, "Cases at each site.")),
            *_site_charts(study, name, batch),
            Figure(partial(_draw_feature, study), _about(name, f"{study.shown_feature} at each site."), (8.6, 3.0)),
        ]
        if unchanged := study.unchanged_features:
            why = "have many equal values" if settings.scaling == "rank" else "do not vary within sites"
            notes.append(_about(name, f"Left as they were, since they {why}: {listing(unchanged)}."))
    return Section("Harmonisation", [*blocks, *_flag_table(flags), *([Bullets(notes)] if notes else [])])


def applied_section(features: int, flags: pd.Series) -> Section:
    opening = f"The saved fit was applied to {features} features. The column 'harmonized' says which rows it reached."
    return Section("Harmonisation", [opening, *_flag_table(flags)])


def _flag_table(flags: pd.Series) -> list[Table]:
    table = pd.DataFrame({"Note": flags.index, "Rows": flags.to_numpy()})
    return [Table(table, "Rows that were not harmonised in full. Each has this in its note.")] if len(flags) else []


def _before_and_after(studies: Mapping[str, SiteStudy]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Features": _about(name, when),
            "Differing by site (%)": 100 * signal.share_differing,
            "AUC for the site": signal.auc,
        }
        for name, study in studies.items()
        for when, signal in (("raw", study.before), ("after ComBat", study.after))
    )


def _site_table(study: SiteStudy) -> pd.DataFrame:
    table = study.site_sizes.rename("Cases").to_frame()
    if len(outcomes := np.setdiff1d(study.outcomes, [""])) <= _MOST_OUTCOMES:
        for outcome in outcomes:
            table[f"Outcome {outcome}"] = [
                np.sum(study.outcomes[study.sites == site] == outcome) for site in table.index
            ]
    return table.reset_index(names="Site")


def _site_charts(study: SiteStudy, block: str, batch: str) -> Iterator[Chart]:
    about = f"Principal components of the standardised features, by '{batch}'. Sites should overlap."
    for when, signal in ("before", study.before), ("after", study.after):
        title = f"Sites {when} ComBat" + (f" ({block})" if block else "")
        yield components_chart(title, about, signal.scores, signal.explained, study.sites, study.patients)


def _draw_feature(study: SiteStudy, figure: Canvas) -> None:
    groups = groups_by_size(study.sites)
    if rest := [groups.pop(site) for site in list(groups)[len(COLOURS) :]]:
        groups["(other)"] = np.any(rest, axis=0)
    jitter = (np.arange(len(study.sites)) * 0.618 % 1 - 0.5) * 0.5
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, values, title in zip(panels, study.shown_values, ("Raw", "After ComBat"), strict=True):
        for row, (members, colour) in enumerate(zip(groups.values(), (*COLOURS, GREY), strict=False)):
            shown = members & np.isfinite(values)
            size = dot_size(len(values))
            axes.scatter(values[shown], row + jitter[shown], size, colour, alpha=0.6, linewidths=0, rasterized=True)
            box = {"orientation": "horizontal", "widths": 0.7, "showfliers": False, "medianprops": {"color": "black"}}
            axes.boxplot(values[shown], positions=[row], manage_ticks=False, **box)
        axes.set_title(title)
    panels[0].set_yticks(range(len(groups)), [counted(name, members.sum()) for name, members in groups.items()])
    panels[0].invert_yaxis()

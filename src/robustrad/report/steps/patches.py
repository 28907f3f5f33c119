"""The patch dictionaries: what they were learnt with, and their patterns."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from robustrad.features.patches.dictionary import Dictionary, patch_name
from robustrad.features.patches.symbols import GLCM_FEATURES, symbol_features, symbol_images
from robustrad.report.blocks import Block, Canvas, Caution, Figure, Section, Table

_GALLERIES = 4  # For each sequence.


def patches_section(dictionaries: Mapping[str, Dictionary]) -> Section:
    settings = next(iter(dictionaries.values())).settings
    lists: dict[str, Any] = {
        "band-pass ratio R": settings.ratios,
        "voxel size S": settings.voxel_sizes,
        "patch side P": settings.patch_sizes,
        "dictionary size K": settings.patterns,
    }
    grid = "; ".join(f"{name} = {', '.join(map(str, values))}" for name, values in lists.items())
    blocks: list[Block] = [
        "Each voxel of a lesion was labelled with the pattern nearest to the patch around it, and 39 texture features "
        f"were read from the labels, for each of {math.prod(map(len, lists.values()))} combinations: {grid}. "
        "Features from different dictionaries cannot be compared."
    ]
    if settings.conventional and settings.quantized_sizes != settings.voxel_sizes:
        blocks.append(f"The conventional features have the voxel sizes {', '.join(settings.quantized_sizes)}.")
    if {"fine", "coarse"} & set(settings.every_size):
        sizes = (f"{each.fine:g} mm" + (f" for {name.upper()}" if name else "") for name, each in dictionaries.items())
        blocks.append(f"The fine voxel size is {' and '.join(sizes)}; the coarse one is twice that.")
    for sequence, dictionary in dictionaries.items():
        about = f"{sequence.upper()}: " if sequence else ""
        asked = {patch_name(*combination): combination[-1] for combination in product(*lists.values())}
        if short := [name for name, count in asked.items() if len(dictionary.patterns.get(name, ())) < count]:
            blocks.append(
                Caution(
                    f"{about}{len(short)} of the dictionaries, such as {short[0]}, have fewer patterns than asked for, "
                    "because the lesions hold no more distinct patches."
                )
            )
        plainest = min(settings.ratios, key=lambda ratio: abs(ratio - 1))
        shown = product([plainest], settings.voxel_sizes, settings.patch_sizes, [min(settings.patterns)])
        for name in [name for name in (patch_name(*at) for at in shown) if name in dictionary.patterns][:_GALLERIES]:
            caption = f"{about}{name}, darkest first. Each tile is the middle slice of a pattern."
            blocks.append(Figure(partial(_draw_gallery, dictionary.patterns[name]), caption, (3.6, 3.6)))
    return Section("Patch textures", blocks)


def _draw_gallery(patterns: np.ndarray, figure: Canvas) -> None:
    tiles = patterns[:, patterns.shape[1] // 2] if patterns.ndim == 4 else patterns
    across = math.ceil(math.sqrt(len(tiles)))
    tiles = np.pad(tiles, [(0, -len(tiles) % across), (0, 1), (0, 1)], constant_values=np.nan)
    axes = figure.subplots()
    sheet = np.vstack([np.hstack(row) for row in tiles.reshape(-1, across, *tiles.shape[1:])])
    axes.imshow(sheet[:-1, :-1], cmap="gray", vmin=1, vmax=7, interpolation="nearest")
    axes.set_axis_off()


def symbols_section() -> Section:
    """The paper's illustration of what patches see. It is computed afresh, but owes nothing to the cohort."""
    found = symbol_features()
    differences = {method: (200 * abs(a - b) / (abs(a) + abs(b))).round(9) for method, (a, b) in found.items()}
    table = pd.DataFrame(differences, pd.Index(GLCM_FEATURES, name="feature"))
    values = {
        f"{method}, {name}": each for method, both in found.items() for name, each in zip("AB", both, strict=True)
    }
    told_apart = table.index[(table.drop(columns="conventional") > 1).any(axis=1)]
    return Section(
        "Synthetic experiment",
        [
            "Two synthetic images hold the same + and − signs in other places. Of their GLCM features, "
            f"{np.count_nonzero(table['conventional'])} conventional ones differ, and {len(told_apart)} patch-based "
            f"ones differ by over 1%: {', '.join(told_apart)}. "
            "This illustrates the method, and says nothing about the cohort.",
            Figure(_draw_symbols, "The two synthetic images.", (4.2, 2.3)),
            Figure(
                partial(_draw_differences, table),
                "Differences between the synthetic images' GLCM features, in percent of their mean. No bar means none.",
                (4.4, 3.2),
                table.reset_index(),
            ),
            Table(pd.DataFrame(values, table.index).reset_index(), "GLCM features of the synthetic images."),
        ],
    )


def _draw_symbols(figure: Canvas) -> None:
    for axes, image, name in zip(figure.subplots(1, 2), symbol_images(), "AB", strict=True):
        axes.imshow(image, cmap="gray", interpolation="none")
        axes.set_title(name)
        axes.set_axis_off()


def _draw_differences(table: pd.DataFrame, figure: Canvas) -> None:
    axes, height = figure.subplots(), 0.8 / table.shape[1]
    for number, (method, values) in enumerate(table.items()):
        axes.barh(np.arange(len(table)) - 0.4 + height * (number + 0.5), values, height, label=method)
    axes.set_yticks(range(len(table)), table.index)
    axes.set_xlabel("Difference (%)")
    axes.invert_yaxis()
    axes.legend(loc="lower right", fontsize=8)

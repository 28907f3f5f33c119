"""Which rings were measured whole."""

import pandas as pd

from robustrad.report.blocks import Section, Table


def rings_summary(counts: pd.DataFrame) -> list[str]:
    """``counts`` has each ring's name, its rows, and how many were not measured or are cut by the image's edge."""
    cut = [f"{name} in {cut:,} of {rows:,} rows" for name, rows, _, cut in counts.itertuples(index=False) if cut]
    return [f"The edge of the image cuts {', '.join(cut)}. Only the part within the image is measured."] * bool(cut)


def rings_section(counts: pd.DataFrame) -> Section:
    about = (
        "A ring holds the voxels between two distances from the contour, and negative distances lie inside it. "
        "It is derived on the grid where it is measured, and anew for each perturbed or rotated contour."
    )
    caption = "The rows of each ring. A cut ring is smaller than the others, which changes many of its features."
    return Section("Rings", [about, Table(counts, caption)])

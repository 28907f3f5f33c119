"""What would mislead in a cohort that extracts without an error. Each function takes the table of ``check``."""

from collections.abc import Iterator

import pandas as pd

from robustrad.settings.extraction import Extraction
from robustrad.settings.harmonization import ADVISED_CASES, FEWEST_CASES
from robustrad.stats.association import cramers_v
from robustrad.study.advice import FEWEST_LEVELS
from robustrad.tables.pet_units import cautions_on_units
from robustrad.wording import in_sequence, listing, numbered_rows

MANY_LEVELS = 1000
FEW_VOXELS = 27
FEW_PATIENTS = 10

_SUITED = "'--params auto' and 'robustrad init' choose settings that suit the cohort."


def _rows(chosen: pd.DataFrame) -> str:
    return numbered_rows(chosen["row"], 8)


def about_regions(rows: pd.DataFrame) -> Iterator[str]:
    if len(small := rows[rows["voxels"] < FEW_VOXELS]):
        yield f"The region has under {FEW_VOXELS} voxels, too few for texture, in {_rows(small)}."
    if len(same := rows[rows.duplicated(["image_digest", "mask_digest"], keep=False)]):
        yield f"The image and mask are identical to another row's in {_rows(same)}. Check the paths and labels."
    if len(shared := rows[rows.groupby("image_digest")["patient"].transform("nunique") > 1]):
        yield (
            f"One scan serves different patients in {_rows(shared)}. A model will keep them in one fold. "
            "If they are one patient, give them the same value in a 'patient' column."
        )


def about_settings(rows: pd.DataFrame, extraction: Extraction) -> Iterator[str]:
    yield from cautions_on_units(rows)
    for sequence, group in rows.groupby("sequence"):
        setting, of = extraction.of(str(sequence)).setting, in_sequence(sequence)
        kinds = group["modality"].value_counts(normalize=True)
        if kinds.iloc[0] < 0.75:
            yield f"The scans{of} look like a mix of {' and '.join(kinds.index)}. Name each in a 'sequence' column."
        elif kinds.index[0] == "MR" and not setting.normalize:
            yield f"The scans{of} look like MR, whose units are arbitrary, and 'normalize' is off. {_SUITED}"
        if "dicom_units" in group and (group["dicom_units"] == "BQML").any():
            yield (
                f"The PET scans{of} are measured in Bq/ml, which depends on dose and weight. "
                "The setting 'suv: bw' gives SUV."
            )
        sides = group.filter(regex="^spacing_")
        if setting.resampledPixelSpacing is None and (sides.max() > 1.2 * sides.min()).any():
            low, high = (" x ".join(f"{side:.2g}" for side in end) for end in (sides.min(), sides.max()))
            yield f"Voxels{of} range from {low} to {high} mm, which texture will reflect. Set 'resampledPixelSpacing'."


def about_levels(levels: pd.DataFrame) -> Iterator[str]:
    for sequence, group in levels.groupby("sequence"):
        of = in_sequence(sequence)
        if len(flat := group[group["median"] < FEWEST_LEVELS]):
            yield (
                f"A typical region{of} has under {FEWEST_LEVELS} grey levels in {listing(flat['image'], 6)}, which "
                f"flattens its texture. Lower 'binWidth' or set 'binCount'. {_SUITED}"
            )
        if len(fine := group[group["most"] > MANY_LEVELS]):
            yield (
                f"Regions{of} reach {fine['most'].max():,} grey levels in {listing(fine['image'], 6)}, which is slow "
                "and measures mostly noise. Raise 'binWidth' or set 'binCount'."
            )


def about_classes(rows: pd.DataFrame) -> Iterator[str]:
    if len(unknown := rows[rows["outcome"].isna()]):
        yield f"The outcome is missing in {_rows(unknown)}."
    if len(mixed := rows[rows.groupby(["patient", "case"])["outcome"].transform("nunique") > 1]):
        yield f"One case has different outcomes in {_rows(mixed)}. Correct them, or add a 'case' column."
    sizes = rows.groupby("outcome")["patient"].nunique()
    if len(sizes) == 1:
        yield f"Every outcome is '{sizes.index[0]}'. A model needs at least two classes."
    elif len(few := sizes[sizes < FEW_PATIENTS]):
        yield f"Under {FEW_PATIENTS} patients, too few for a reliable model, have the outcome {counted(few)}."


def about_sites(rows: pd.DataFrame) -> Iterator[str]:
    if len(unknown := rows[rows["site"].isna()]):
        yield f"The site is missing in {_rows(unknown)}, which cannot be harmonised."
    for sequence, group in rows.drop_duplicates(["patient", "case", "sequence"]).groupby("sequence"):
        sizes, of = group["site"].value_counts(), in_sequence(sequence)
        if len(sizes) < 2:
            continue
        if len(tiny := sizes[sizes < FEWEST_CASES]):
            yield f"Sites{of} with under {FEWEST_CASES} cases are too small to harmonise: {counted(tiny)}."
        if len(small := sizes[sizes.between(FEWEST_CASES, ADVISED_CASES - 1)]):
            yield f"Sites{of} with under {ADVISED_CASES} cases are harmonised unreliably: {counted(small)}."
        if "outcome" not in group:
            continue
        # A patient's lesions are not independent, so the test counts each patient's class once.
        once = group.drop_duplicates(["patient", "outcome"])
        strength, p = cramers_v(pd.crosstab(once["site"], once["outcome"]).to_numpy())
        if p < 0.05 and strength >= 0.2:
            yield (
                f"The outcome depends on the site{of} (Cramér's V {strength:.2f}, p = {p:.1g}). A model can score by "
                "recognising the site, and harmonising can remove real signal. Read the results within each site."
            )


def counted(sizes: pd.Series) -> str:
    return listing(f"{name} ({size})" for name, size in sizes.items())

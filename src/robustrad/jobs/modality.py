"""What kind of scan a case is. Only DICOM says so; for other files it is judged from names and intensities."""

import re
from typing import Literal

import numpy as np

from robustrad.io.images.case import Case
from robustrad.io.row import Row

Modality = Literal["CT", "PET", "ADC", "MR"]

_WORDS: dict[Modality, str] = {
    "ADC": "adc",
    "PET": "pet|pt|suv|fdg|psma|spect|nm",
    "CT": "ct|cect|ncct",
    "MR": r"mri?|t[12]\w*|flair|dwi|dce|stir",
}


def modality_of(case: Case, row: Row) -> Modality:
    """Any scan in arbitrary units, ultrasound included, counts as MR."""
    words = re.findall(r"[a-z0-9]+", f"{row.modality} {row.sequence} {case.acquisition.get('dicom_modality')}".lower())
    named = [kind for kind, pattern in _WORDS.items() if any(re.fullmatch(pattern, word) for word in words)]
    if "ADC" in named or named in (["PET"], ["CT"]):
        return named[0]

    sample = case.image.array.flat[:: case.image.array.size // 200_000 + 1].astype(float)
    low, high = np.quantile(np.nan_to_num(sample), [0.02, 0.999])
    # Air and fat lie well below zero on CT, and nothing else does.
    if named != ["MR"] and low < -40 and high - low > 150:
        return "CT"
    # Standardised uptake values are small fractions on a coarse grid.
    if named != ["MR"] and low > -0.1 and high < 200 and min(case.image.spacing) > 1.5 and (sample % 1).any():
        return "PET"
    return "MR"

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


def modality_of(case: Case, row: Row, sampled: int = 200_000) -> Modality:
    """Any scan in arbitrary units, ultrasound included, counts as MR. About ``sampled`` voxels are looked at."""
    words = re.findall(r"[a-z0-9]+", f"{row.modality} {row.sequence} {case.acquisition.get('dicom_modality')}".lower())
    named = [kind for kind, pattern in _WORDS.items() if any(re.fullmatch(pattern, word) for word in words)]
    if "ADC" in named or named in (["PET"], ["CT"]):
        return named[0]

    sample = np.nan_to_num(case.image.array.flat[:: case.image.array.size // sampled + 1])
    places = [int(share * (len(sample) - 1)) for share in (0.02, 0.999)]
    low, high = np.partition(sample, places)[places].astype(float)
    # Air and fat lie well below zero on CT, and nothing else does.
    if named != ["MR"] and low < -40 and high - low > 150:
        return "CT"
    # Standardised uptake values are small fractions on a coarse grid.
    if named != ["MR"] and low > -0.1 and high < 200 and min(case.image.spacing) > 1.5 and (sample % 1).any():
        return "PET"
    return "MR"

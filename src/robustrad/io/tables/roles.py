"""The columns that mean something to the program."""

import re

from robustrad.settings.catalogue import FEATURES, ImageType, split_name

COHORT_ROLES = ("image", "mask", "label", "patient", "case", "sequence", "region", "outcome", "site")
ROLES = (*COHORT_ROLES, "id", "label_channel", "status", "note")

_SPELLINGS = {role.replace("_", ""): role for role in ROLES} | {
    "patientid": "patient",
    "subject": "patient",
    "subjectid": "patient",
    "caseid": "case",
}

# Shared tables respell PyRadiomics's names: 'wavelet_LLH_...', R's 'wavelet.LLH_...', 'MR_original_...', '..._T2'.
_RESPELT = re.compile(
    rf"({'|'.join(ImageType).replace('-', '.')}).*[_. ]({'|'.join(FEATURES)})[_. ]\w",
    re.IGNORECASE,
)


def is_radiomic(header: object) -> bool:
    """Whether a column is named as PyRadiomics names its features."""
    return bool(split_name(str(header)) or _RESPELT.search(str(header)))


def role_of(header: object) -> str | None:
    """The role that a column's name stands for, in any letter case."""
    return _SPELLINGS.get(re.sub(r"[\s_.-]", "", str(header).casefold()))

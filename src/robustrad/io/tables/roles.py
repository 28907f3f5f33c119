"""The columns that mean something to the program."""

import re
from collections.abc import Hashable
from functools import lru_cache

from robustrad.settings.catalogue import FAMILIES, PATCH_COLUMNS, ImageType, split_name
from robustrad.settings.habitats import is_share

COHORT_ROLES = (
    "image",
    "mask",
    "label",
    "patient",
    "case",
    "sequence",
    "region",
    "timepoint",
    "reader",
    "outcome",
    "site",
)
ROLES = (*COHORT_ROLES, "id", "label_channel", "status", "note")
SHARED_SCAN = "shared_scan"
"""The column that marks the rows of different patients whose scans have the same voxels."""

_SPELLINGS = {role.replace("_", ""): role for role in ROLES} | {
    "patientid": "patient",
    "subject": "patient",
    "subjectid": "patient",
    "caseid": "case",
}

# Shared tables respell PyRadiomics's names: 'wavelet_LLH_...', R's 'wavelet.LLH_...', 'MR_original_...', '..._T2'.
# 'mean' is an everyday word, so that filter is known by the size that follows it.
_STARTS = [r"mean-\d" if start == ImageType.Mean else start for start in (*ImageType, *PATCH_COLUMNS)]
_RESPELT = re.compile(rf"({'|'.join(_STARTS).replace('-', '.')}).*[_. ]({'|'.join(FAMILIES)})[_. ]\w", re.IGNORECASE)


def is_radiomic(header: object) -> bool:
    """Whether a column is named as PyRadiomics names its features. ``mass_shape_BIRADS`` only looks so."""
    name = split_name(str(header))
    return bool(is_share(str(header)) or (name and name.is_known) or _RESPELT.search(str(header)))


@lru_cache(maxsize=2**14)
def role_of(header: Hashable) -> str | None:
    """The role that a column's name stands for, in any letter case."""
    return _SPELLINGS.get(re.sub(r"[\s_.-]", "", str(header).casefold()))

"""One image and mask outside any cohort, which may be in memory."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from robustrad.io.cohort import Cohort
from robustrad.io.images.case import Case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.settings.extraction import Extraction
from robustrad.settings.sources import AUTO, Params
from robustrad.study.advice import advise
from robustrad.study.default_width import check_default_width


def suited_to(case: Case, params: Params, first_bin: bool = True) -> tuple[Extraction, Sequence[str]]:
    """The case's settings, with the reasons for automatic ones or the cautions on default ones."""
    lone = (Row(Path(), Path(), None, "", "", ""),)
    if params == AUTO:
        advice = advise(Cohort(pd.DataFrame(), lone, ()), read=lambda _: case, first_bin=first_bin)
        return read_extraction(advice.params), advice.reasons
    extraction = read_extraction(params)
    return extraction, check_default_width(lone, lambda _: case, extraction.common.setting) if params is None else ()

"""The features of a segment that is being edited."""

from contextlib import suppress

import numpy as np

from robustrad.errors import InputError
from robustrad.settings.sources import Params
from RobustRadiomicsLib.Columns import saveColumns, texts
from RobustRadiomicsLib.worker.previews import Lesion
from RobustRadiomicsLib.worker.work import Answer, Work


def live(work: Work, params: Params = None, ranges: bool = True, seed: int = 0) -> Answer:
    """Each feature, and its least and greatest value over the contours that a prediction's range comes from."""
    from robustrad.jobs.measuring import compile_engine
    from robustrad.jobs.reliability import CONTOURS
    from robustrad.robustness.perturbation import perturbed_features

    if params is None:
        work.check_width({})
    compile_engine()
    lesion = Lesion.of(work, None, params)
    extractor, image, mask = lesion.extractor, lesion.case.image, lesion.case.mask
    features = extractor.extract(image, mask)
    low = high = np.full(len(features.values), np.nan)
    if ranges:
        with suppress(InputError):  # A region too small to redraw still has its features.
            # Without the row's key, which follows the mask's content, the same draws are made after every stroke.
            copies = [copy.values for _, copy in perturbed_features(extractor, image, mask, CONTOURS, seed)]
            low, high = (extreme.reduce([features.values, *copies]) for extreme in (np.fmin, np.fmax))
    columns = {"feature": texts(extractor.columns), "value": features.values, "low": low, "high": high}
    view = saveColumns(columns, work.scratch / "live.table")
    return {"live": str(view), "summary": [*lesion.case.notes, *features.notes]}

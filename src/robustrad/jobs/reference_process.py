"""Runs in the Python that has PyRadiomics, which may be as old as 3.9 and need not have this package.

Answers each pickled request on standard input with the features, or the reason for failure, and the seconds taken.
"""

import json
import logging
import pickle
import sys
import time
from functools import cache
from typing import Any


def serve() -> None:
    requests: Any = sys.stdin.buffer
    answers, sys.stdout = sys.stdout.buffer, sys.stderr

    def answer(message: Any) -> None:
        pickle.dump(message, answers, 4)
        answers.flush()

    import numpy as np
    import radiomics
    import SimpleITK as sitk
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.disable(logging.CRITICAL)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor_for = cache(lambda parameters: RadiomicsFeatureExtractor(json.loads(parameters)))
    answer(radiomics.__version__)
    while requests.peek(1):
        parameters, arrays, shape, spacing, origin, direction = pickle.load(requests)
        pair = [sitk.GetImageFromArray(np.frombuffer(*array).reshape(shape)) for array in arrays]
        for image in pair:
            image.SetSpacing(spacing)
            image.SetOrigin(origin)
            image.SetDirection(direction)
        try:
            extractor = extractor_for(parameters)
            start = time.perf_counter()
            found = extractor.execute(*pair)
            answer(({name: float(np.real(value)) for name, value in found.items()}, time.perf_counter() - start))
        except Exception as error:
            answer((str(error), 0.0))


if __name__ == "__main__":
    serve()

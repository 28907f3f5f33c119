"""PyRadiomics's own feature maps. As a script it runs in PyRadiomics's Python, on a folder of cases."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import SimpleITK as sitk


def pyradiomics_maps(folder, cases):
    """For each (image, mask, parameters), the maps by name and the seconds of CPU that they took."""
    import numpy as np

    for number, (image, mask, parameters) in enumerate(cases):
        (case := folder / str(number)).mkdir()
        sitk.WriteImage(image, case / "image.mha")
        sitk.WriteImage(mask, case / "mask.mha")
        (case / "parameters.json").write_text(json.dumps(parameters))
    interpreter = os.environ.get("ROBUSTRAD_PYRADIOMICS_PYTHON", sys.executable)
    subprocess.run([interpreter, __file__, folder], check=True)
    for number in range(len(cases)):
        with np.load(folder / str(number) / "maps.npz") as stored:
            found = dict(stored)
        yield found, float(found.pop("seconds"))


def _compute(case):
    import numpy as np
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(json.loads((case / "parameters.json").read_text()))
    extractor.settings["additionalInfo"] = False
    start = time.process_time()
    maps = extractor.execute(str(case / "image.mha"), str(case / "mask.mha"), voxelBased=True)
    seconds, first = time.process_time() - start, next(iter(maps.values()))
    arrays = {name: sitk.GetArrayFromImage(image) for name, image in maps.items()}
    geometry = first.GetOrigin() + first.GetSpacing() + first.GetDirection()
    np.savez(case / "maps.npz", seconds=seconds, geometry=geometry, **arrays)


if __name__ == "__main__":
    import logging
    import warnings

    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    for each in Path(sys.argv[1]).iterdir():
        _compute(each)

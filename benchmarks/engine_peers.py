"""The peers' side of engine.py. Each runs in its own environment; PyRadiomics's is Python 3.9."""

import csv
import json
import logging
import sys
from functools import cache
from itertools import product
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from harness import best_seconds

logging.disable(logging.CRITICAL)


@cache
def _extractor(params: str) -> Any:
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    return RadiomicsFeatureExtractor(json.loads(params), additionalInfo=False)


def pyradiomics(image: str, mask: str, params: str, repeats: int) -> float:
    pair = sitk.ReadImage(image), sitk.ReadImage(mask)
    label = int(sitk.GetArrayViewFromImage(pair[1]).max())
    return best_seconds(lambda: _extractor(params).execute(*pair, label), repeats)


def _row(params: str, image: Path, mask: Path) -> dict:
    label = int(sitk.GetArrayFromImage(outline := sitk.ReadImage(str(mask))).max())
    return _extractor(params).execute(str(image), outline, label)


def cohort(table: str, params: str, output: str) -> None:
    folder, written = Path(table).parent, Path(params).read_text()
    with Path(table).open() as file:
        cases = [(written, folder / row["image"], folder / row["mask"]) for row in csv.DictReader(file)]
    with Pool(2) as pool, Path(output).open("w") as file:
        csv.writer(file).writerows(row.values() for row in pool.starmap(_row, cases, 8))


def pictologics(image: str, mask: str, params: str, repeats: int) -> float:
    """The same twelve images and seven families with 64 bins. To its advantage, the scan is cropped beforehand."""
    from pictologics import Image, RadiomicsPipeline

    scan, outline = sitk.ReadImage(image), sitk.GetArrayFromImage(sitk.ReadImage(mask)).T
    points, margins = np.argwhere(outline), np.ceil(5 / np.array(scan.GetSpacing())).astype(int)
    box = tuple(map(slice, np.maximum(points.min(axis=0) - margins, 0), points.max(axis=0) + margins + 1))
    pair = [
        Image(np.ascontiguousarray(array[box], dtype), scan.GetSpacing(), (0.0, 0.0, 0.0))
        for array, dtype in ((sitk.GetArrayFromImage(scan).T, float), (outline > 0, np.uint8))
    ]
    filters = [
        {"type": "wavelet", "wavelet": "coif1", "decomposition": "".join(band)} for band in product("LH", repeat=3)
    ]
    filters += [{"type": "log", "sigma_mm": sigma} for sigma in (1.0, 2.0, 3.0)]
    pipeline = RadiomicsPipeline(load_standard=False)
    for number, chosen in enumerate([None, *filters]):
        families = ["intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm", *([] if chosen else ["morphology"])]
        steps = [
            ("normalise", json.loads(params)["setting"].get("normalize") and {"method": "zscore", "region": "image"}),
            ("resample", {"new_spacing": (1.0, 1.0, 1.0), "interpolation": "cubic"}),
            ("filter", chosen),
            ("discretise", {"method": "FBN", "n_bins": 64}),
            ("extract_features", {"families": families}),
        ]
        pipeline.add_config(str(number), [{"step": step, "params": values} for step, values in steps if values])
    if any(values.isna().all() for values in pipeline.run(*pair).values()):
        sys.exit("pictologics failed.")
    return best_seconds(lambda: pipeline.run(*pair), repeats)


def timed(peer: str, cases: str) -> None:
    work = {"pyradiomics": pyradiomics, "pictologics": pictologics}[peer]
    print([work(image, mask, json.dumps(params), repeats) for image, mask, params, repeats in json.loads(cases)])


if __name__ == "__main__":
    {part.__name__: part for part in (timed, cohort)}[sys.argv[1]](*sys.argv[2:])

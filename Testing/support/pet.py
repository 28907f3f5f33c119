"""PET scans of a man of 80 kg and 180 cm, an hour after 300 MBq of fluorine-18."""

import numpy as np
import pandas as pd

from support.dicom import changed, item
from support.scans import SHAPE, dicom_slices, lesion, placed, saved, saved_series

HALF_LIFE, DOSE = 6586.2, 3e8
TRACER = {"RadionuclideTotalDose": DOSE, "RadionuclideHalfLife": HALF_LIFE, "RadiopharmaceuticalStartTime": "100000"}
SCAN = {
    "Modality": "PT",
    "Units": "BQML",
    "DecayCorrection": "START",
    "PatientWeight": 80,
    "PatientSize": 1.8,
    "PatientSex": "M",
    "SeriesDate": "20240301",
    "SeriesTime": "110000",
    "AcquisitionDate": "20240301",
    "AcquisitionTime": "110000",
}


def activity(seconds=3600, half_life=HALF_LIFE):
    """The Bq/ml of an SUV of 1."""
    return DOSE * 0.5 ** (seconds / half_life) / 80_000


def pet(per_suv, tracer=(), private=(), **tags):
    """A scan with an SUV of 2 throughout, in which an SUV of 1 has the value ``per_suv``."""
    slices = dicom_slices(placed(np.full(SHAPE, 2, np.int16)), RescaleSlope=f"{per_suv:.9g}")
    for one in slices:
        one.RadiopharmaceuticalInformationSequence = changed([item()], **TRACER | dict(tracer))
        for element in private:
            one.add_new(*element)
    return changed(slices, **SCAN | tags)


def pet_cohort(folder, patients=20):
    """Scans in Bq/ml, in which the second class takes up more. The path of their table is returned."""
    saved(placed(lesion()), folder / "mask.nrrd")
    for number in range(patients):
        slices = pet(activity() / 100)
        for z, one in enumerate(slices):
            stored = 200 + 150 * (number % 2) + 7 * number + np.arange(192).reshape(SHAPE[1:]) * (z + number) % 97
            one.PixelData = stored.astype(np.int16).tobytes()
        saved_series(slices, folder / f"p{number}")
    names = [f"p{number}" for number in range(patients)]
    outcomes = [["low", "high"][number % 2] for number in range(patients)]
    table = pd.DataFrame({"patient": names, "image": names, "mask": "mask.nrrd", "outcome": outcomes})
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"

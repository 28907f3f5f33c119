"""A generated cohort for trying things out. It holds no patient's data, and its results mean nothing clinically."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from robustrad.io.images.files import write_volume
from robustrad.io.tables.files import write_table
from robustrad.randomness import generator
from robustrad.settings.sources import FilePath
from robustrad.volume import Volume

FIELD_OF_VIEW = 56.0  # mm
# Each site's voxel size in mm, offset and gain, and noise.
SITES = {
    "Site A": ((1.0, 1.0, 1.5), 0, 1.0, 10),
    "Site B": ((1.2, 1.2, 2.0), 25, 1.25, 14),
    "Site C": ((0.9, 0.9, 1.25), -15, 0.85, 18),
}
# The typical grain of the lesion's texture in mm. Size and brightness are alike in both classes.
GRAINS = {"coarse": 1.9, "fine": 1.25}


def write_cohort(folder: FilePath, seed: int = 0, patients: int = 72) -> Path:
    """Write CT-like scans and masks from three sites, and return the path of their cohort table."""
    rows = []
    for number in range(patients):
        patient = f"synthetic-{number + 1:03}"
        site, outcome = list(SITES)[number % len(SITES)], list(GRAINS)[number % len(GRAINS)]
        rng = generator(seed, "synthetic", patient)
        files = {"image": f"images/{patient}.nrrd", "mask": f"masks/{patient}.nrrd"}
        for volume, name in zip(_scan(site, outcome, rng), files.values(), strict=True):
            write_volume(volume, Path(folder, name))
        rows.append({"patient": patient, **files, "outcome": outcome, "site": site, "age": rng.integers(40, 85)})
    cohort = Path(folder, "cohort.csv")
    write_table(pd.DataFrame(rows), cohort)
    return cohort


def is_generated(cohort: Path) -> bool:
    """Whether a table has the columns and the patients that ``write_cohort`` gives it."""
    header, *rows = cohort.read_bytes().splitlines() or [b""]
    return header == b"patient,image,mask,outcome,site,age" and all(row.startswith(b"synthetic-") for row in rows)


def _scan(site: str, outcome: str, rng: np.random.Generator) -> tuple[Volume, Volume]:
    spacing, offset, gain, noise = SITES[site]
    steps = np.array(spacing[::-1])
    shape = tuple(np.round(FIELD_OF_VIEW / steps).astype(int))

    def texture(grain: float) -> np.ndarray:
        field = gaussian_filter(rng.standard_normal(shape), grain / steps, mode="wrap")
        return field / field.std()

    position = np.moveaxis(np.indices(shape), 0, -1) * steps - FIELD_OF_VIEW / 2
    radii = rng.uniform(8, 13) * rng.uniform(0.85, 1.15, 3)
    lesion = np.linalg.norm(position / radii, axis=-1) + 0.07 * texture(5) < 1
    inside = rng.normal(90, 15) + rng.uniform(45, 75) * texture(GRAINS[outcome] * rng.lognormal(0, 0.15))
    tissue = np.where(lesion, inside, rng.normal(-60, 40) + rng.uniform(15, 60) * texture(rng.uniform(1, 4)))
    image = offset + gain * tissue + rng.normal(0, noise, shape)
    volume = Volume(image.round().astype(np.int16), spacing, (0.0, 0.0, 0.0), tuple(np.eye(3).ravel().tolist()))
    return volume, volume.with_array(lesion.astype(np.uint8))

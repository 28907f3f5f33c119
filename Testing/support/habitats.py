"""Lesions with planted sub-regions, scanned on two grids that share neither spacing nor direction."""

import numpy as np
import pandas as pd
import SimpleITK as sitk

from support.scans import OBLIQUE, placed, saved

RADIUS = 13.0
# The first two differ in T2 alone, and the last two in T1 alone.
MEANS = {"T1": (100, 100, 300), "T2": (50, 250, 250)}
GRIDS = {
    "T1": ((20, 26, 28), (1.3, 1.4, 1.8), np.eye(3).ravel().tolist()),
    "T2": ((19, 23, 25), (1.5, 1.6, 2.0), OBLIQUE),
}


def points_of(image):
    """Each voxel's place in patient space, as ``[z, y, x, coordinate]``."""
    grid = image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    return sitk.GetArrayFromImage(sitk.PhysicalPointSource(sitk.sitkVectorFloat64, *grid))


def planted(image, cuts):
    """The true habitats on an image's grid: a ball around the origin, cut at two values of x."""
    points = points_of(image)
    return (np.digitize(points[..., 0], cuts) + 1) * (np.linalg.norm(points, axis=-1) < RADIUS)


def write_lesion(folder, patient, cuts, seed, gain=1.0, shift=0.0):
    """One patient's rows. ``shift`` moves T2 away from T1."""
    rows = []
    for sequence, (shape, spacing, direction) in GRIDS.items():
        origin = -np.reshape(direction, (3, 3)) @ (np.array(spacing) * (np.array(shape[::-1]) - 1) / 2)
        truth = planted(placed(np.zeros(shape), spacing, origin, direction), cuts)
        noise = np.random.default_rng([seed, len(rows)]).normal(0, 15, shape)
        scan = (gain * (np.array([0, *MEANS[sequence]])[truth] + noise)).astype(np.float32)
        grid = spacing, origin + shift * (sequence == "T2"), direction
        files = {
            role: str(saved(placed(array, *grid), folder / f"{patient}_{sequence}_{role}.nrrd"))
            for role, array in (("image", scan), ("mask", (truth > 0).astype(np.uint8)))
        }
        rows.append({"patient": patient, "sequence": sequence} | files)
    return rows


def planted_cohort(folder, cuts):
    """A patient for each pair of cuts, named p0, p1 and so on."""
    rows = (write_lesion(folder, f"p{number}", pair, number) for number, pair in enumerate(cuts))
    return pd.DataFrame([row for pair in rows for row in pair])

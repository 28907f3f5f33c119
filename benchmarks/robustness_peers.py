"""The two studies as one would script them with other tools. Run by robustness.py in the peer's own Python.

Reads one job as JSON from the first argument, and prints the seconds that it took.
"""

import json
import logging
import sys
import tempfile
import time
import warnings

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.segmentation import slic

RANDOM = np.random.default_rng(0)


def as_image(mask: np.ndarray, grid: sitk.Image) -> sitk.Image:
    image = sitk.GetImageFromArray(mask.astype(np.uint8))
    image.CopyInformation(grid)
    return image


def around(mask: np.ndarray, margin: int) -> tuple:
    box = ndimage.find_objects(mask.astype(np.uint8))[0]
    return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)


def resized(mask: np.ndarray, change: float) -> np.ndarray:
    step, result = ndimage.binary_dilation if change > 0 else ndimage.binary_erosion, mask.copy()
    for plane in (plane for plane in result[around(mask, 10)] if plane.any()):
        left = abs(max(int(plane.sum() * (1 + change) + 0.5), 1) - plane.sum())
        while left and len(ring := np.flatnonzero(step(plane) ^ plane)):
            plane.flat[RANDOM.permutation(ring)[:left]] = change > 0
            left = max(left - len(ring), 0)
    return result


def redrawn(image: np.ndarray, mask: np.ndarray, pixel: float) -> np.ndarray:
    low, span, result = float(image[mask].min()), float(np.ptp(image[mask])), np.zeros_like(mask)
    for z in np.flatnonzero(mask.any(axis=(1, 2))):
        crop = (z, *around(mask[z], int(np.ceil(25 / pixel))))
        scaled = np.clip((image[crop] - low + 0.1 * span) / (1.2 * span), 0, 1)
        segments = max(round(scaled.size * min(pixel**2 / 25, 1 / 4)), 1)
        labels = slic(scaled, segments, compactness=0.05, sigma=1, channel_axis=None, start_label=0)
        overlap = np.bincount(labels.ravel(), mask[crop].ravel()) / np.bincount(labels.ravel())
        kept = (overlap >= 0.9) | ((overlap > 0.2) & (RANDOM.random(len(overlap)) < overlap))
        result[crop] = (kept | (overlap == overlap.max()))[labels]
    return result


def translated(mask: np.ndarray) -> list:
    extent, masks = np.array(mask[around(mask, 0)].shape), []
    for step in np.diag(np.maximum(0.3 * extent + 0.5, 1).astype(int))[1:]:
        masks += [np.roll(mask, sign * step, (0, 1, 2)) for sign in (1, -1)]
    return masks


def perturb_with_pyradiomics(image: sitk.Image, mask: sitk.Image, job: dict) -> None:
    from radiomics.imageoperations import resampleImage

    if spacing := job["params"]["setting"].get("resampledPixelSpacing"):
        image, mask = resampleImage(image, mask, resampledPixelSpacing=spacing, padDistance=int(30 / spacing[0]))
    array, lesion = sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(mask) > 0
    contour = redrawn(array, lesion, image.GetSpacing()[0])
    for copy in [lesion, resized(lesion, -0.15), resized(lesion, 0.15), contour, *translated(lesion)]:
        job["extractor"].execute(image, as_image(copy, image))


def rotate_with_pyradiomics(image: sitk.Image, mask: sitk.Image, job: dict) -> None:
    """Like ours, it resamples only the turned lesion's box, once, straight to the extraction spacing."""
    spacing, margin = job["spacing"] or min(image.GetSpacing()), job["margin"]
    image, lesion = sitk.Cast(image, sitk.sitkFloat64), sitk.GetArrayFromImage(mask) > 0
    if job["normalize"]:
        array = sitk.GetArrayViewFromImage(image)
        tissue = array[sitk.GetArrayFromImage(sitk.OtsuThreshold(image, 0, 1)) > 0]
        image = (image - float(tissue.mean())) / float(tissue.std())
    points = np.argwhere(lesion)[:, ::-1] * image.GetSpacing() @ np.reshape(image.GetDirection(), (3, 3)).T
    centre = points.mean(axis=0) + image.GetOrigin()
    points -= points.mean(axis=0)
    fill = float(sitk.GetArrayViewFromImage(image).min())
    for angle in [0, *job["angles"]]:
        turn = Rotation.from_euler("ZX", RANDOM.normal([0, angle], [angle, 10 * bool(angle)]), degrees=True).as_matrix()
        turned = points @ turn / spacing
        first, last = np.floor(turned.min(axis=0)) - margin, np.ceil(turned.max(axis=0)) + margin
        grid = sitk.Image((last - first + 1).astype(int).tolist(), sitk.sitkUInt8)
        grid.SetSpacing([spacing] * 3)
        grid.SetOrigin((centre + first * spacing).tolist())
        transform = sitk.AffineTransform(turn.ravel().tolist(), (0, 0, 0), centre.tolist())
        job["extractor"].execute(
            sitk.Resample(image, grid, transform, sitk.sitkBSpline, fill),
            sitk.Resample(mask, grid, transform, sitk.sitkLabelGaussian),
        )


def perturb_with_mirp(image: sitk.Image, mask: sitk.Image, job: dict) -> None:
    """MIRP has no large translation, so it gets those four masks ready made. It computes no shape features here."""
    from mirp import extract_features

    with tempfile.TemporaryDirectory() as folder:
        lesion = sitk.GetArrayFromImage(mask) > 0
        scan, *masks = (f"{folder}/{name}.nii" for name in ("image", *(f"mask{n}" for n in range(5))))
        for volume, path in zip(
            [image, *(as_image(m, image) for m in [lesion, *translated(lesion)])], [scan, *masks], strict=True
        ):
            sitk.WriteImage(volume, path)
        common = {
            "image_modality": "ct",
            "base_feature_families": ["statistical", "glcm", "glrlm", "glszm", "ngldm", "ngtdm"],
            "base_discretisation_method": "fixed_bin_size",
            "base_discretisation_bin_width": 25.0,
            "crop_around_roi": True,
            "crop_distance": 30.0,
        }
        resize = {"perturbation_roi_adapt_type": "fraction", "perturbation_roi_adapt_size": [-0.15, 0.0, 0.15]}
        runs = [(masks[0], resize), (masks[0], {"perturbation_randomise_roi_repetitions": 1})]
        for path, perturbation in runs + [(path, {}) for path in masks[1:]]:
            extract_features(image=scan, mask=path, **common, **perturbation)


def main(job: dict) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    if "pyradiomics" in job["study"]:
        from radiomics.featureextractor import RadiomicsFeatureExtractor

        job["params"]["setting"]["additionalInfo"] = False
        job["extractor"] = RadiomicsFeatureExtractor(job["params"])
    study = globals()[job["study"]]
    cases = [(sitk.ReadImage(image), sitk.ReadImage(mask) > 0) for image, mask in [job["warm_up"], *job["cases"]]]
    study(*cases[0], job | {"angles": []})
    start = time.perf_counter()
    for image, mask in cases[1:]:
        study(image, mask, job)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))

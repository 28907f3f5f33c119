"""Corrections of a scan's intensities: gaps, noise, shading and scale."""

import math

import numpy as np

from robustrad.errors import InputError
from robustrad.settings.extraction import PreparationSettings
from robustrad.volume import Box, Volume, grow, whole_box, within

_BIAS_VOXEL_MM = 4.0
_CACHE_SIZED = 1 << 15


def fill_gaps(image: Volume, mask: np.ndarray) -> tuple[Volume, tuple[str, ...]]:
    """The image without NaN or infinite voxels, which filters would spread, and a note if it had any."""
    if image.array.dtype.kind != "f" or (finite := np.isfinite(image.array)).all():
        return image, ()
    if inside := np.count_nonzero(~finite[mask]):
        raise InputError(f"{inside} voxels of the region are NaN or infinite. Take them out of the mask.")
    filled = np.where(finite, image.array, image.array[finite].min())
    return image.with_array(filled), ("NaN or infinite voxels outside the region were set to the scan's minimum.",)


def correct(image: Volume, mask: np.ndarray, setting: PreparationSettings, box: Box | None = None) -> Volume:
    """The scan denoised, bias-corrected and normalised, as far as the settings ask; with a box, that part of it."""
    box = box or whole_box(mask.shape)
    if setting.denoiseSigma:
        from scipy.ndimage import gaussian_filter

        radius = math.ceil(2 * setting.denoiseSigma)
        if not (setting.biasCorrection or setting.normalize):
            needed = grow(box, radius, mask.shape)
            image, box = image.crop(needed), within(box, needed)
        smooth = gaussian_filter(image.array, setting.denoiseSigma, output=np.float64, mode="nearest", radius=radius)
        image = image.with_array(smooth)
    if setting.biasCorrection:
        image = _without_bias(image)
    part = image.crop(box)
    if setting.floatingPoint or setting.roundIntensities or setting.is_ibsi:
        part = part.with_array(part.array.astype(np.float64, copy=False))
    return part.with_array(_z_scores(part.array, image.array, mask, setting)) if setting.normalize else part


def rounded(image: Volume, setting: PreparationSettings) -> Volume:
    """The prepared image, with whole numbers if the settings ask for them."""
    return image.with_array(np.rint(image.array)) if setting.roundIntensities else image


def _foreground(array: np.ndarray) -> np.ndarray:
    from skimage.filters import threshold_otsu

    counts, edges = np.histogram(array, 256)
    return array > threshold_otsu(hist=(counts, edges[1:])) if counts.max() < array.size else np.ones(array.shape, bool)


def _without_bias(image: Volume) -> Volume:
    """Corrects the shading with N4. The field is smooth, so it is estimated on a coarse copy."""
    import SimpleITK as sitk

    scan = image.with_array(image.array.astype(np.float32)).to_sitk()
    factors = [
        max(min(round(_BIAS_VOXEL_MM / spacing), size // 4), 1)
        for spacing, size in zip(image.spacing, scan.GetSize(), strict=True)
    ]
    coarse = Volume.from_sitk(sitk.Shrink(scan, factors))
    tissue = _foreground(coarse.array) & (coarse.array > 0)
    if min(tissue.shape) < 2 or not tissue.any():
        raise InputError(
            "Bias correction needs positive intensities and, in 3D, several slices. Turn biasCorrection off."
        )
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.Execute(coarse.to_sitk(), coarse.with_array(tissue).to_sitk())
    return image.with_array(image.array / np.exp(sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(scan))))


def _z_scores(part: np.ndarray, whole: np.ndarray, mask: np.ndarray, setting: PreparationSettings) -> np.ndarray:
    if setting.normalizeRegion != "image":
        whole = whole[mask if setting.normalizeRegion == "mask" else _foreground(whole)]
    mean, deviation = _mean_and_deviation(whole.ravel())
    if not deviation > 0:
        raise InputError(f"The {setting.normalizeRegion} has one intensity, so it cannot be normalised.")
    scores = np.subtract(part, mean, dtype=np.float64)
    scores *= 1 / deviation
    if setting.removeOutliers:
        scores.clip(-setting.removeOutliers, setting.removeOutliers, out=scores)
    scores *= setting.normalizeScale
    return scores


def _mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    sums, squares = [], []
    for start in range(0, len(values), _CACHE_SIZED):
        block = values[start : start + _CACHE_SIZED].astype(np.float64)
        sums.append(block.sum())
        squares.append(np.square(block, out=block).sum())
    total, count = math.fsum(sums), len(values)
    return total / count, math.sqrt(max(math.fsum(squares) - total * total / count, 0) / max(count - 1, 1))

"""Seeded random scans, masks and parameter files that reach the engine's corners."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from robustrad.volume import Volume

KINDS = ("blob", "islands", "one slice", "flat region", "flat image", "at the edge", "tiny", "planar")
IMAGE_TYPES = ("Original", "Wavelet", "LoG", "Gradient", "Square", "SquareRoot", "Logarithm", "Exponential")


def random_case(seed):
    """An image and a mask of the kind KINDS[seed % 8]."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    shape = tuple(rng.choice(np.arange(11, 26), 2 if kind == "planar" else 3, replace=False))
    array = gaussian_filter(rng.normal(size=shape), rng.uniform(0.3, 1.5))
    array = array / array.std() * rng.uniform(30, 120) + rng.uniform(-200, 600)
    centre = np.array(shape) * (rng.uniform(0, 0.2) if kind == "at the edge" else rng.uniform(0.4, 0.6, len(shape)))
    radii = rng.uniform(1.3, 1.9, 3) if kind == "tiny" else rng.uniform(3.5, 6, len(shape))
    mask = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii, axis=-1) < 1
    if kind == "islands":
        mask = (mask & (rng.random(shape) < 0.6)) | (rng.random(shape) < 0.004)
    if kind == "one slice":
        mask[np.arange(shape[0]) != round(centre[0])] = False
    if kind.startswith("flat"):
        array[mask | (kind == "flat image")] = round(array.mean())
    dtype = rng.choice(["int16", "int16", "float32", "float64", "uint16", "int32"])
    spacing = rng.choice([0.5, 0.625, 0.78125, 1.0, 1.25, 2.0, 2.5, 3.0, rng.uniform(0.6, 2)], len(shape), False)
    oblique = len(shape) == 3 and rng.random() < 0.5
    direction = Rotation.random(rng=rng).as_matrix() if oblique else np.diag(rng.choice([1.0, -1.0], len(shape)))
    geometry = (spacing, rng.uniform(-200, 200, len(shape)).round(2), direction.ravel())
    array = np.abs(array) if dtype == "uint16" else array
    return Volume(array.astype(dtype), *(tuple(part.tolist()) for part in geometry)), mask


def random_parameters(seed):
    rng = np.random.default_rng([seed, 1])

    def pick(*options):
        return options[rng.integers(len(options))]

    kind = KINDS[seed % len(KINDS)]
    sizes = pick([1, 1, 1], [1, 1, 1], [0.8, 1.1, 1.5], [1, 1, 0], [1.5, 1.5, 1.5])
    chances = [
        (0.5, {"resampledPixelSpacing": [0.5, 0.5, 0.5] if kind == "tiny" else sizes}),
        (0.15, {"interpolator": pick("sitkLinear", "sitkNearestNeighbor", "sitkLanczosWindowedSinc")}),
        (0.3 * (kind != "flat image"), {"normalize": True, "normalizeScale": 100, "removeOutliers": pick(None, 2)}),
        (0.3, {"binWidth": pick(5, 12.5, 7.3, 60)}),
        (0.2, {"binCount": pick(8, 32, 64)}),
        (0.3, {"preCrop": True}),
        (0.3, {"padDistance": pick(0, 2, 10)}),
        (0.25, {"force2D": True, "force2Ddimension": 0 if kind == "one slice" else pick(0, 1, 1 + (kind != "planar"))}),
        (0.2, {"distances": pick([2], [1, 2], [1, 3])}),
        (0.2, {"weightingNorm": pick("euclidean", "manhattan", "infinity", "no_weighting")}),
        (0.15, {"symmetricalGLCM": False}),
        (0.2, {"gldm_a": pick(1, 3)}),
        (0.2, {"voxelArrayShift": 1000}),
        (0.1, {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma", "resegmentShape": pick(True, False)}),
        (0.05, {"resegmentRange": [-300, 500]}),
        (0.05, {"resegmentRange": [0.3], "resegmentMode": "relative"}),
    ]
    setting = {}
    for chance, values in chances:
        if rng.random() < chance:
            setting |= values
    own = {
        "Wavelet": pick({}, {}, {"wavelet": pick("haar", "db3", "sym4", "bior1.3")}, {"level": 2}, {"start_level": 1}),
        "LoG": {"sigma": pick([1.0], [0.5, 2], [3.0])},
        "Gradient": {"gradientUseSpacing": pick(True, False)},
        "Square": pick({}, {"binWidth": 40}, {"distances": [2]}),
        "LBP2D": {"lbp2DMethod": pick("uniform", "default", "ror"), "lbp2DRadius": pick(1, 1.5), "binWidth": 3},
        "LBP3D": {"lbp3DLevels": pick(2, 3), "lbp3DIcosphereRadius": pick(1, 2), "binWidth": 0.7},
    }
    # PyRadiomics fails on LBP3D where the scan is flat.
    names = [*IMAGE_TYPES, "LBP2D", *([] if kind.startswith("flat") else ["LBP3D"])]
    return {"setting": setting, "imageType": {name: own.get(name, {}) for name in names}}

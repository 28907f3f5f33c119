"""The peers' side of ibsi.py: each reads cases as JSON, and prints its values and its time for each."""

import json
import logging
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import SimpleITK as sitk
from harness import best_seconds

logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")

Work = Callable[[], dict[str, float]]


def pictologics(image: str, mask: str, setting: dict[str, Any]) -> Work:
    from pictologics import Image, RadiomicsPipeline

    scan, outline = sitk.ReadImage(image), sitk.ReadImage(mask)
    pair = [
        Image(np.ascontiguousarray(sitk.GetArrayFromImage(volume).T, dtype), scan.GetSpacing(), (0.0, 0.0, 0.0))
        for volume, dtype in ((scan, float), (outline > 0, np.uint8))
    ]
    grid = setting.get("resampledPixelSpacing") and {
        "new_spacing": tuple(setting["resampledPixelSpacing"]),
        "interpolation": "linear" if setting["interpolator"] == "sitkLinear" else "cubic",
        "mask_interpolation": "linear",
        "round_intensities": bool(setting.get("roundIntensities")),
    }
    limits = setting.get("resegmentRange")
    bins = {"method": "FBN", "n_bins": setting.get("binCount")}
    if "binWidth" in setting:
        bins = {"method": "FBS", "bin_width": setting["binWidth"], "min_val": limits[0]}
    families = ["intensity", "morphology", "texture", "histogram", "ivh", "local_intensity", "spatial_intensity"]
    steps = {
        "resample": grid,
        "resegment": limits and {"range_min": limits[0], "range_max": limits[1], "apply_to": "intensity"},
        "filter_outliers": "resegmentOutliers" in setting
        and {"sigma": setting["resegmentOutliers"], "apply_to": "intensity"},
        "discretise": bins,
        "extract_features": {
            "families": families,
            "ivh_discretisation": {"method": "FBN", "n_bins": setting["ivhBinCount"]},
        },
    }
    pipeline = RadiomicsPipeline(load_standard=False)
    pipeline.add_config("all", [{"step": step, "params": values} for step, values in steps.items() if values])
    return lambda: pipeline.run(*pair)["all"].to_dict()


def mirp(image: str, mask: str, setting: dict[str, Any], exact: bool) -> Work:
    """Unless ``exact``, it estimates Moran's I from samples, since all pairs of a large region would take hours."""
    from mirp import extract_features

    options = {
        "base_feature_families": "all",
        "no_approximation": exact,
        "base_discretisation_method": "fixed_bin_size" if "binWidth" in setting else "fixed_bin_number",
        "base_discretisation_bin_width": setting.get("binWidth"),
        "base_discretisation_n_bins": setting.get("binCount"),
        "ivh_discretisation_method": "fixed_bin_number",
        "ivh_discretisation_n_bins": setting["ivhBinCount"],
        "image_modality": "ct" if setting.get("roundIntensities") else None,
        "new_spacing": setting.get("resampledPixelSpacing", [None])[0],
        "spline_order": 1 if setting.get("interpolator") == "sitkLinear" else 3,
        "anti_aliasing": False,
        "resegmentation_intensity_range": setting.get("resegmentRange"),
        "resegmentation_sigma": setting.get("resegmentOutliers"),
        "glcm_spatial_method": "3d_volume_merge",
        "glrlm_spatial_method": "3d_volume_merge",
    }
    options = {key: value for key, value in options.items() if value is not None}
    return lambda: extract_features(image=image, mask=mask, **options)[0].select_dtypes("number").iloc[0].to_dict()


if __name__ == "__main__":
    for image_path, mask_path, chosen, repeats in json.load(sys.stdin):
        case = image_path, mask_path, chosen
        work = mirp(*case, exact=not repeats) if sys.argv[1] == "mirp" else pictologics(*case)
        print(json.dumps({"values": work(), "seconds": repeats and best_seconds(work, repeats)}))

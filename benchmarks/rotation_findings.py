"""The figures in docs/robustness.md: the rotation effect on LIDC, and what happens at the image border.

Name the parts to run: at_the_border, on_lidc, ibsi_filters.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import data_folder, print_table

import robustrad
from robustrad.features.extractor import Extractor
from robustrad.io.images.case import read_case
from robustrad.robustness.groups import rotation_by, with_groups
from robustrad.robustness.rotation import rotated_features
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.settings.parameters import parse_parameters
from robustrad.settings.robustness import RotationSettings
from robustrad.volume import Volume, bounding_box, grow

SETTINGS = RotationSettings(angles=(10, 30, 50, 80))
TYPES = {"Original": {}, "LoG": {"sigma": [1.0]}, "Gradient": {}, "Wavelet": {}}
PARAMS = {"setting": {"resampledPixelSpacing": [1, 1, 1]}, "imageType": TYPES}


def on_lidc() -> Iterator[list[str]]:
    params = PARAMS | {"imageType": TYPES | {"PooledWavelet": {}, "Simoncelli": {"level": [1, 2]}}}
    results = robustrad.rotate(
        data_folder() / "lidc/cohort.csv", params=params, angles=SETTINGS.angles, aggregation="orientation"
    )
    for kind in results.tables["rotation_groups"].query("by == 'kind'").itertuples():
        yield [
            kind.group,
            kind.features,
            *(f"{x:.1f}" for x in (kind.median_iqr, kind.mean_iqr, kind.affected_percent)),
        ]


def ibsi_filters() -> Iterator[list[str]]:
    """60 nodules. The filters' gains differ a hundredfold, so a fixed count of bins stands beside the fixed width."""
    folder = data_folder() / "lidc"
    cohort = pd.read_csv(folder / "cohort.csv").sample(60, random_state=0)
    cohort = cohort.assign(**{role: [folder / path for path in cohort[role]] for role in ("image", "mask")})
    first_order = {"rieszOf": ["Simoncelli", "LoG"], "sigma": [1.0]}
    variants = {
        "": TYPES | {"PooledWavelet": {}, "Simoncelli": {}, "Laws": {}, "Gabor": {}, "Riesz": first_order},
        ", not pooled": {"Laws": {"lawsPooling": "none"}, "Gabor": {"gaborPooling": "none", "gaborAngles": [0, 90]}},
        ", no energy": {"Laws": {"lawsEnergy": False}},
        ", second order": {"Riesz": first_order | {"rieszOrders": 2}},
    }
    for ending, types in variants.items():
        by_width, by_count = (
            robustrad.rotate(
                cohort, params={"setting": PARAMS["setting"] | bins, "imageType": types}, angles=SETTINGS.angles
            )
            .tables["rotation_groups"]
            .query("by == 'kind' and group != 'shape'")
            for bins in ({"binWidth": 25}, {"binCount": 32})
        )
        for kinds in zip(by_width.itertuples(), by_count.itertuples(), strict=True):
            figures = [f"{x:.1f}" for kind in kinds for x in (kind.median_iqr, kind.affected_percent)]
            yield [kinds[0].group + ending, kinds[0].features, *figures]


def at_the_border() -> Iterator[list[str]]:
    """Balls of 6 mm radius deep inside a lung tumour, whose real surroundings are known and then cut away."""
    folder = data_folder() / "ibsi/ct_phantom/nifti"
    case = read_case(folder / "image/phantom.nii.gz", folder / "mask/mask.nii.gz")
    extractor = Extractor(parse_parameters(PARAMS))
    offsets = np.moveaxis(np.indices((21, 51, 51)), 0, -1) - (10, 25, 25)
    ball = np.linalg.norm(offsets * case.image.spacing[::-1], axis=-1) <= 6
    box = grow(bounding_box(ball), (0, 25, 25), ball.shape)
    scans = [
        case.image.crop(
            tuple(slice(at - size // 2, at + size // 2 + 1) for at, size in zip(centre, ball.shape, strict=True))
        )
        for centre in np.random.default_rng(0).choice(np.argwhere(case.mask), 60)
    ]

    def filled(scan: Volume) -> tuple[Volume, np.ndarray]:
        array = np.full_like(scan.array, case.image.array.min())
        array[box] = scan.array[box]
        return scan.with_array(array), ball

    treatments = {
        "real tissue": lambda scan: (scan, ball),
        "cut off and mirrored": lambda scan: (scan.crop(box), ball[box]),
        "cut off and filled with the minimum": filled,
    }
    for name, treat in treatments.items():
        copies = [rotated_features(extractor, *treat(scan), SETTINGS, key=str(n)) for n, scan in enumerate(scans)]
        values = np.array([[copy.features.values for copy in lesion] for lesion in copies]).swapaxes(0, 1)
        test = RotationTest(dict(zip(SETTINGS.levels, values, strict=True)), extractor.columns, SETTINGS)
        kinds = rotation_by(with_groups(test.table()), ["kind"]).set_index("group")
        yield [
            name,
            *kinds.loc[["wavelet", "other filters"], ["median_iqr", "affected_percent"]].round(1).to_numpy().flat,
        ]


def _spreads(*kinds: str) -> list[str]:
    return [f"{kind}: {figure}" for kind in kinds for figure in ("median IQR, %", "affected, %")]


PARTS = {
    at_the_border: ("The image border", ["Slices above and below", *_spreads("Wavelet", "Others")]),
    on_lidc: ("Rotation on LIDC", ["Kind", "Features", "Median IQR, %", "Mean IQR, %", "Affected, %"]),
    ibsi_filters: ("The IBSI's filters on LIDC", ["Kind", "Features", *_spreads("Width 25", "32 bins")]),
}

if __name__ == "__main__":
    for part, (title, header) in PARTS.items():
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print_table(title, header, part())

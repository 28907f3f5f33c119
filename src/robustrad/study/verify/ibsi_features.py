"""The IBSI's reference tests of features: the digital phantom, and the CT phantom under five configurations."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pandas as pd

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.io.images.case import Case, read_case
from robustrad.io.tables.files import read_table
from robustrad.settings.catalogue import IBSI_FAMILIES
from robustrad.settings.ibsi import AggregationName, aggregation_word
from robustrad.settings.parameters import parse_parameters

_ALL = get_args(AggregationName)
_SOLID, _SLICED = _ALL[:2], _ALL[2:]
CT = {"convention": "ibsi", "roundIntensities": True, "interpolator": "sitkLinear"}
_CUBES = CT | {"resampledPixelSpacing": [2, 2, 2], "aggregation": _SOLID}
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "digital": {"convention": "ibsi", "binWidth": 1, "aggregation": _ALL},
    "A": CT | {"resegmentRange": [-500, 400], "binWidth": 25, "aggregation": _SLICED},
    "B": CT
    | {"resampledPixelSpacing": [2, 2, 0], "resegmentRange": [-500, 400], "binCount": 32, "aggregation": _SLICED},
    "C": _CUBES | {"resegmentRange": [-1000, 400], "binWidth": 25, "ivhBinWidth": 2.5},
    "D": _CUBES | {"resegmentOutliers": 3, "binCount": 32},
    "E": _CUBES
    | {"interpolator": "sitkBSpline", "resegmentRange": [-1000, 400], "resegmentOutliers": 3}
    | {"binCount": 32, "ivhBinCount": 1000},
}
"""The ``setting`` block of each configuration."""


class Verdict(NamedTuple):
    """One row of the compliance table."""

    test: str
    feature: str
    column: str
    value: float
    reference: float
    tolerance: float

    @property
    def result(self) -> str:
        if math.isnan(self.reference):
            return "no reference value"
        # References are published to three significant figures, and an exact one has no tolerance beyond that.
        close = abs(self.value - self.reference) <= self.tolerance or float(f"{self.value:.3g}") == self.reference
        return "pass" if close else "fail"


def check_features(folder: Path) -> Iterator[Verdict]:
    """Every value of ``reference_values.csv`` beside ours."""
    headers = "config", "feature", "ibsi_code", "aggregation"
    rows = read_references(folder / "reference_values.csv", headers, "value")
    if unknown := sorted(set(rows["config"]) - set(CONFIGURATIONS)):
        raise InputError(f"reference_values.csv has the configuration '{unknown[0]}', which the IBSI does not define.")
    for config, of_config in rows.groupby("config", sort=False):
        case = read_phantom(folder, "digital" if config == "digital" else "ct")
        found, seen = measure(case, {"setting": CONFIGURATIONS[str(config)]}), Counter[tuple[str, str]]()
        for _, feature, code, aggregation, reference, tolerance in of_config.itertuples(index=False):
            # Features that share a code are listed in the manual's order.
            column = _column(feature, code, aggregation, seen[code, aggregation])
            seen[code, aggregation] += 1
            if column not in found:
                raise InputError(f"Configuration {config} does not have the feature '{feature}' ({aggregation}).")
            yield Verdict(
                str(config),
                ", ".join(filter(None, [feature, aggregation])),
                column,
                found[column],
                reference,
                tolerance,
            )


def read_references(path: Path, texts: tuple[str, ...], value: str) -> pd.DataFrame:
    """A table's columns of text, then its reference values and their tolerances."""
    table = read_table(path)
    if missing := [name for name in (*texts, value, "tolerance") if name not in table]:
        raise InputError(f"{path} has no column '{missing[0]}'. It needs {', '.join((*texts, value))} and tolerance.")
    if wrong := [name for name in (value, "tolerance") if table[name].dtype.kind not in "fiu"]:
        raise InputError(f"The column '{wrong[0]}' of {path} must hold numbers.")
    return (
        table[list(texts)]
        .astype(object)
        .fillna("")
        .astype(str)
        .assign(value=table[value], tolerance=table["tolerance"].fillna(0))
    )


def read_phantom(folder: Path, name: str) -> Case:
    files = folder / f"{name}_phantom/nifti"
    return read_case(files / "image/phantom.nii.gz", files / "mask/mask.nii.gz")


def measure(case: Case, params: Mapping[str, object]) -> dict[str, float]:
    features = Extractor(parse_parameters(params)).extract(case.image, case.mask)
    return dict(zip(features.columns, features.values.tolist(), strict=True))


def _column(feature: str, code: str, aggregation: str, repeat: int) -> str:
    # The online manual leaves out this one code.
    code = code or {"small zone emphasis": "5QRC"}.get(feature.casefold(), "")
    for title, family in IBSI_FAMILIES.items():
        names = [name for name, known in zip(family.names, family.codes, strict=False) if known == code]
        if repeat < len(names):
            word = aggregation and aggregation_word(aggregation.replace(", ", "-"), bool(family.directed))  # type: ignore[arg-type]
            return f"original_{title}_{family.ending(names[repeat], word)}"
    return ""

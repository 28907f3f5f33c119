"""The IBSI's reference tests on this installation, as a compliance table."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from robustrad.errors import InputError
from robustrad.jobs.measuring import compile_engine
from robustrad.report.blocks import Section, Table
from robustrad.runtime.progress import announce
from robustrad.settings.catalogue import IBSI_FAMILIES
from robustrad.study.results import Results
from robustrad.study.verify import ibsi_filters
from robustrad.study.verify.ibsi_features import (
    CONFIGURATIONS,
    CT,
    Verdict,
    check_features,
    measure,
    read_phantom,
    read_references,
)

_FILTER_PROCESSING = {
    "A": CT | {"resegmentRange": [-1000, 400]},
    "B": CT | {"resegmentRange": [-1000, 400], "resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline"},
}
_SHORT_NAMES = "mean var skew kurt median min p10 p90 max iqr range mad rmad medad cov qcod energy rms"
_TAGS = dict(zip(_SHORT_NAMES.split(), IBSI_FAMILIES["firstorder"].names, strict=True))


def check_filtered_features(folder: Path) -> Iterator[Verdict]:
    """Every value of ``filter_reference_values.csv`` beside ours."""
    path = folder / "filter_reference_values.csv"
    rows, case = (
        read_references(path, ("filter_id", "feature", "feature_tag"), "consensus_value"),
        read_phantom(folder, "ct"),
    )
    for test, of_test in rows.groupby("filter_id", sort=False):
        if not (params := ibsi_filters.FILTERED_FEATURES.get(str(test))):
            raise InputError(f"{path} has the test '{test}', which the IBSI has not standardised.")
        setting = _FILTER_PROCESSING[str(test)[-1]] | params["setting"]
        found = measure(case, params | {"setting": setting, "featureClass": {"firstorder": []}})
        columns = dict(zip(IBSI_FAMILIES["firstorder"].names, found, strict=True))
        for _, feature, tag, reference, tolerance in of_test.itertuples(index=False):
            if not (column := columns.get(_TAGS.get(tag.removeprefix("stat_"), ""))):
                raise InputError(f"{path} has the feature '{tag}', which is not one of the IBSI's statistics.")
            yield Verdict(str(test), feature, column, found[column], reference, tolerance)


def check_response_maps(folder: Path) -> Iterator[Verdict]:
    """Each map's largest error, as a share of its range, beside the limit."""
    for one in ibsi_filters.check_response_maps(folder):
        yield Verdict(one.test, one.description, "", one.error, 0.0, ibsi_filters.TOLERANCE)


# Each part of the standard, with the file or folder that holds its references.
_PARTS = {
    "features": ("reference_values.csv", check_features),
    "response maps": ("filter_maps", check_response_maps),
    "filtered features": ("filter_reference_values.csv", check_filtered_features),
}


def verify_ibsi(folder: Path) -> Results:
    """Run each part whose references are in the folder."""
    present = {part: check for part, (name, check) in _PARTS.items() if (folder / name).exists()}
    if not present:
        names = ", ".join(name for name, _ in _PARTS.values())
        raise InputError(
            f"'{folder}' holds none of the IBSI's references: {names}. The manual's page on the IBSI lists them."
        )
    compile_engine("ibsi")
    rows = []
    for part, check in present.items():
        announce(f"Checking the IBSI's {part}.")
        rows += [{"part": part, **verdict._asdict(), "result": verdict.result} for verdict in check(folder)]
    table = pd.DataFrame(rows)
    tested = table[table["result"] != "no reference value"].assign(passed=table["result"] == "pass")
    counts = tested.groupby(["part", "test"], sort=False)["passed"].agg(tested="size", passed="sum").reset_index()
    summary = [
        f"{passed.sum():,} of {len(passed):,} {part} are within the IBSI's tolerance."
        for part, passed in tested.groupby("part", sort=False)["passed"]
    ]
    summary += [
        f"The {part} were not tested: the folder has no {_PARTS[part][0]}." for part in _PARTS if part not in present
    ]
    failed = table[table["result"] == "fail"]
    blocks: list[str | Table] = [
        "A value passes if it lies within the tolerance, or equals the reference at the three significant figures to "
        "which that is published. A response map passes if no voxel is off by more than 1% of the map's range. "
        "compliance.csv has every value.",
        *([Table(failed.drop(columns="result"), "Values outside the tolerance.")] if len(failed) else []),
        *(
            Table(rows.drop(columns="part"), f"The {part}, by test.")
            for part, rows in counts.groupby("part", sort=False)
        ),
    ]
    return Results(
        tables={"compliance": table},
        sections=[Section("Compliance with the IBSI", blocks)],
        failed=len(failed),
        settings={"configurations": CONFIGURATIONS},
        summary=summary,
    )

"""Agreement with the reference libraries, on the user's own data."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from robustrad.errors import InputError
from robustrad.io.parameters import read_extraction
from robustrad.jobs.agreement import MEASURES, TOLERANCE, compare
from robustrad.jobs.reference import PyRadiomicsExtractor, reference_version
from robustrad.report.blocks import Section, Table
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath, Params
from robustrad.study.extraction import Extractors
from robustrad.study.measure import cohort_of, map_cases
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 5


def verify(
    source: "FilePath | pd.DataFrame",
    output: FilePath | None = None,
    *,
    params: Params = None,
    batch: str | None = None,
    ignore: Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Results:
    """Compare a cohort's features with PyRadiomics's or, given ``batch``, a feature table's ComBat with neuroCombat's.

    The table ``agreement`` has the details, and ``failed`` counts what differs or could not be compared.
    For ComBat, ``settings`` may give ``covariates``, ``categorical`` and ``reference``.
    """
    out = FolderOutput(output, [source, params], "Agreement with the reference", writes=["agreement.csv"])
    if batch is not None:
        from robustrad.study.verify.combat import verify_table

        return out.write(verify_table(source, batch, ignore, **settings))
    if settings:
        raise InputError(f"'{next(iter(settings))}' belongs to the comparison of ComBat. Name the batch column too.")
    return out.write(_verify_cohort(source, params, Workers(jobs, scheduler)))


def _verify_cohort(source: "FilePath | pd.DataFrame", params: Params, workers: Workers) -> Results:
    extraction, cohort = read_extraction(params), cohort_of(source)
    theirs = Extractors(extraction, cohort, PyRadiomicsExtractor)
    table = map_cases(
        cohort,
        partial(compare, Extractors(extraction, cohort), theirs),
        workers,
        columns=MEASURES,
        description="Comparing with PyRadiomics",
        recipe=None,
        cache=None,
        default_label=extraction.default_label,
    )
    compared, troubled = table[table["status"] != "failed"], table[table["differing"] != 0]
    summary = [
        f"{(compared['differing'] == 0).sum():,} of {len(table):,} cases agree with PyRadiomics {reference_version()} "
        f"in all {len(theirs.columns):,} features, to {TOLERANCE:g} relative."
    ]
    if len(compared):
        ours, reference = compared["seconds"].sum(), compared["seconds_pyradiomics"].sum()
        summary.append(f"Extraction took {ours:.3g} s here and {reference:.3g} s in PyRadiomics.")
    for image, differing, note in troubled[["image", "differing", "note"]].head(_LISTED).itertuples(index=False):
        summary.append(f"{image}: {f'{differing:.0f} differ' if differing > 0 else 'not compared'}. {note}")
    details = Table(troubled[["image", "differing", "largest_difference", "note"]], "Cases that differ or failed.")
    return Results(
        tables={"agreement": table},
        sections=[Section("Agreement with PyRadiomics", [details if len(troubled) else "No case differs."])],
        failed=len(troubled),
        settings={"extraction": extraction.as_mapping()},
        summary=summary,
    )

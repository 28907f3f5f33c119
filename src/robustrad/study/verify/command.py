"""Agreement with the reference libraries, on the user's own data."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.io.cohort import Cohort
from robustrad.jobs.agreement import MEASURES, TOLERANCE, compare
from robustrad.jobs.extractors import EngineExtractors
from robustrad.jobs.measuring import Measurement
from robustrad.jobs.reference import PyRadiomicsExtractor, reference_version
from robustrad.report.blocks import Section, Table
from robustrad.report.privacy import anonymous_notes
from robustrad.report.steps.features import key_in
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ColumnSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import FilePath, Labels, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.causes import by_cause
from robustrad.study.context import Study
from robustrad.study.measure import cohort_of, measure_cohort
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results


def verify(
    source: TableSource,
    output: FilePath | None = None,
    *,
    ibsi: bool = False,
    params: Params = None,
    label: int | str | None = None,
    labels: Labels = None,
    covariates: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reference: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, ColumnSettings],
) -> Results:
    """Compare with PyRadiomics or neuroCombat on your own data, or run the IBSI's reference tests.

    A site column asks for neuroCombat. The table 'agreement', or 'compliance', has the details.
    Whatever differs counts as failed.

    Args:
        source: A cohort; or, with a site column, a feature table; or the folder of the IBSI's phantoms and references.
        ibsi: Run the IBSI's tests of features and filters, and write a compliance table.
        output: A folder for the details.
        covariates: ComBat's covariates.
        categorical: ComBat's covariates whose numbers name categories.
        reference: ComBat's reference site.
        params, jobs, scheduler, seed: A parameter file or auto, the processes, a Dask address, and an unused seed.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        **settings: ``batch``, which asks for the comparison of ComBat, and ``ignore``.

    Example:
        >>> robustrad.verify("features.csv", batch="site", covariates=["age"]).failed
    """
    if ibsi:
        from robustrad.study.verify.ibsi import verify_ibsi

        if not isinstance(source, str | PathLike) or params or label or labels or any(settings.values()):
            raise InputError(
                "The IBSI's tests have their own settings. Give only their folder, and a place for results."
            )
        out = FolderOutput(output, [source], "Compliance with the IBSI", writes=["compliance.csv"])
        return out.write(verify_ibsi(Path(source)))
    out = FolderOutput(output, [source, params], "Agreement with the reference", writes=["agreement.csv"])
    columns = parse(ColumnSettings, settings)
    combat = parse(
        HarmonizationSettings, {"covariates": covariates, "categorical": categorical, "reference": reference}
    )
    if columns.batch:
        from robustrad.study.verify.combat import verify_table

        return out.write(verify_table(source, columns, combat))
    if combat != HarmonizationSettings():
        raise InputError("Covariates and a reference belong to the comparison of ComBat. Name the batch column too.")
    return out.write(_verify_cohort(cohort_of(source, label=label, labels=labels), params, Workers(jobs, scheduler)))


def _verify_cohort(cohort: Cohort, params: Params, workers: Workers) -> Results:
    study = Study.of_scans(cohort, params, StudySettings(), first_bin=False)
    extraction, cohort = study.extraction, study.cohort
    ours, theirs = (EngineExtractors(extraction, cohort.rows, engine) for engine in (Extractor, PyRadiomicsExtractor))
    measurement = Measurement("Comparing with PyRadiomics", partial(compare, ours, theirs), MEASURES)
    table = measure_cohort(cohort, measurement, workers, extraction).frame()
    compared, troubled = table[table["status"] != "failed"], table[table["differing"] != 0]
    summary = [
        *cohort.notes,
        *study.reasons,
        f"{(compared['differing'] == 0).sum():,} of {len(table):,} cases agree with PyRadiomics {reference_version()} "
        f"in all {len(theirs.columns):,} features, to {TOLERANCE:g} relative.",
    ]
    if len(compared):
        ours, reference = compared["seconds"].sum(), compared["seconds_pyradiomics"].sum()
        summary.append(f"Extraction took {ours:.3g} s here and {reference:.3g} s in PyRadiomics.")
    differing = compared[compared["differing"] != 0]
    notes = [
        f"{count:.0f} differ. {note}" for count, note in zip(differing["differing"], differing["note"], strict=True)
    ]
    summary += by_cause(differing.assign(note=notes), "disagreed")
    summary += by_cause(table[table["status"] == "failed"], "could not be compared")
    troubled = troubled.assign(row=troubled.index + 1, note=anonymous_notes(troubled))
    details = Table(
        troubled[["row", "differing", "largest_difference", "note"]],
        f"Cases that differ or failed. {key_in('agreement.csv')}",
    )
    return Results(
        tables={"agreement": table},
        sections=[Section("Agreement with PyRadiomics", [details if len(troubled) else "No case differs."])],
        failed=len(troubled),
        settings={"extraction": extraction.as_mapping()},
        summary=summary,
    )

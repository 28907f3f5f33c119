"""What ``max_features`` adds to the results of training."""

from collections.abc import Sequence
from dataclasses import replace

from robustrad.model.dataset import Dataset
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.signature.findings import Findings
from robustrad.report.model.signature import formula_file, signature_section, signature_summary
from robustrad.runtime.workers import Workers
from robustrad.study.results import Results
from robustrad.tables.measurements import CaseLayout
from robustrad.wording import in_reading_order


def with_signature(
    results: Results, evaluation: Evaluation, layout: CaseLayout, workers: Workers, datasets: Sequence[Dataset]
) -> Results:
    """The results of training, and the signature's files, section and sentences if one was asked for."""
    if not evaluation.settings.max_features:
        return results
    found = Findings.of(evaluation, layout, workers.map_or_raise, datasets)
    tables = {"signature": found.coefficients, "signature_stability": found.stability}
    summary = [*results.summary, *signature_summary(found)]
    return replace(
        results,
        tables=results.tables | tables | ({"signature_sites": found.sites} if len(found.sites) else {}),
        metrics=results.metrics | {"signature": found.metrics},
        sections=[results.sections[0], signature_section(found), *results.sections[1:]],
        files=results.files | {"signature.txt": formula_file(found).encode()},
        summary=in_reading_order(summary),
    )

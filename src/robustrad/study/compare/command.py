"""Two models' results on the same cases, compared pair by pair."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.model.evaluation.paired import Paired, joined_groups
from robustrad.report.model.paired import paired_section, paired_summary
from robustrad.settings.sources import FilePath
from robustrad.study.compare.stored import StoredResult, StoredTest, read_result
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.wording import caution, listing, name_key


def compare(first: FilePath, second: FilePath, output: FilePath | None = None) -> Results:
    """Compare two models that were tested on the same cases.

    Differences are the second less the first. On a fixed test set with two classes, DeLong's test is added.

    Args:
        first: A folder that train or run wrote.
        second: Another, whose model was tested on the same cases.
        output: A folder for the table, the metrics and a report.

    Example:
        >>> robustrad.compare("results-original", "results-wavelet").metrics["difference"]
    """
    results = read_result(first), read_result(second)
    out = FolderOutput(output, [*results[0].files, *results[1].files], "Comparison of two models", ["metrics.json"])
    _require_same_outcome(*results)
    if not (pairs := list(_pairs(*results))):
        difference = _difference(results[0].tests[0], results[1].tests[0])
        raise InputError(
            f"The two results were not tested on the same cases: {difference}. "
            "Train both on the same cases, with the same --test-where or --external, or --seed for a held-out split."
        )
    compared = [_paired(results[0], *pair) for pair in pairs]
    names = [Path(folder).resolve().name for folder in (first, second)]
    notes = [
        f"Not compared, as the other result was not tested on the same cases: '{test.name}' of the {which}."
        for side, which in enumerate(("first", "second"))
        for test in results[side].tests
        if not any(test is pair[side] for pair in pairs)
    ]
    external = {each.name: each.metrics for each, pair in zip(compared, pairs, strict=True) if pair[0].external}
    metrics = {"metric": results[0].outcome.metric} | ({} if pairs[0][0].external else compared[0].metrics)
    metrics |= {"external": next(iter(external.values()))} if len(external) == 1 else {}
    return out.write(
        Results(
            tables={
                "comparison": pd.json_normalize([{"test": each.name} | each.metrics for each in compared], sep="_")
            },
            metrics=metrics | ({"external_cohorts": external} if external else {}),
            sections=list(map(paired_section, compared)),
            settings={"first": names[0], "second": names[1]},
            summary=[
                f"The first result is '{names[0]}', and the second '{names[1]}'. Brackets hold 95% intervals.",
                *(sentence for each in compared for sentence in paired_summary(each)),
                *map(caution, notes),
            ],
        )
    )


def _require_same_outcome(first: StoredResult, second: StoredResult) -> None:
    ours, theirs = first.outcome, second.outcome
    if ours.kind != theirs.kind:
        raise InputError(
            f"The results predict different kinds of outcome: '{ours.kind}' and '{theirs.kind}'. "
            "Compare two models of one outcome."
        )
    if ours.kind == "classes" and set(map(name_key, ours.names)) != set(map(name_key, theirs.names)):
        raise InputError(
            f"The results predict different classes: {listing(ours.names)} and {listing(theirs.names)}. "
            "Compare two models of one outcome, and spell its classes alike."
        )


def _pairs(first: StoredResult, second: StoredResult) -> Iterator[tuple[StoredTest, StoredTest]]:
    """The tests of the same cases. Cohorts are known by their cases, and by name only where those are alike."""
    for ours in first.tests:
        alike = [test for test in second.tests if test.external == ours.external and test.cases.equals(ours.cases)]
        if alike:
            yield ours, min(alike, key=lambda test: test.name != ours.name)


def _difference(first: StoredTest, second: StoredTest) -> str:
    sides = {"first": first.cases.difference(second.cases), "second": second.cases.difference(first.cases)}
    return "; ".join(
        f"{len(only)} are only in the {which} ({listing(only.get_level_values(1), 3)})"
        for which, only in sides.items()
        if len(only)
    )


def _paired(result: StoredResult, first: StoredTest, second: StoredTest) -> Paired:
    outcome, count = result.outcome, len(first.cases)
    if (differ := (first.truth(outcome) != second.truth(outcome)).reshape(count, -1).any(axis=1)).any():
        raise InputError(
            f"In '{first.name}', {differ.sum()} case(s) have different outcomes in the two results: "
            f"{listing(first.cases[differ].get_level_values(1), 5)}. Train both on the same outcomes."
        )
    # Where the two know different sites, both are judged on the pairs of cases that both would count.
    sites = np.unique([first.sites, second.sites], axis=1, return_inverse=True)[1].ravel()
    return Paired(
        first.name,
        outcome,
        (first.predictions(outcome, sites), second.predictions(outcome, sites)),
        joined_groups(first.groups, second.groups),
        same_folds=first.folds == second.folds,
        same_sites=len(np.unique(first.sites)) == len(np.unique(second.sites)) == len(np.unique(sites)),
        bootstraps=max(first.settings.bootstraps, second.settings.bootstraps),
        seed=result.seed,
    )

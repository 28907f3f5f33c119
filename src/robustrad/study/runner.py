"""The one loop over steps."""

from collections.abc import Sequence
from importlib import import_module

from robustrad.errors import InputError
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath
from robustrad.study.causes import by_cause
from robustrad.study.context import Context, Step, Study
from robustrad.study.methods import with_methods
from robustrad.study.output import FolderOutput, Output
from robustrad.study.results import Results
from robustrad.wording import Doubt, Remark, in_reading_order


def step_named(name: str) -> Step:
    """Imported only now, since each step has heavy libraries of its own."""
    return import_module(f"robustrad.study.steps.{name}").STEP


def run_alone(step: Step, study: Study, output: FilePath | None, workers: Workers) -> Results:
    """Run one step as a command."""
    return run_steps([step], study, FolderOutput(output, study.inputs, step.title, step.writes), workers)


def run_steps(steps: Sequence[Step], study: Study, output: Output, workers: Workers) -> Results:
    """Check every step, then run them in turn and write their results as one."""
    context = Context(study, workers, output.cache, {} if study.table is None else {"features": study.table})
    at_hand = {*context.tables, *(step.name for step in steps)}
    lacking = dict.fromkeys(name for step in steps for name in step.needs if name not in at_hand)
    planned = [(step, getattr(study.settings, step.name, None)) for step in (*map(step_named, lacking), *steps)]
    for step, settings in planned:
        step.check(study, settings)
    done: list[tuple[Step, Results]] = []
    try:
        for step, settings in planned:
            done.append((step, step.run(context, settings)))
            if context.whole_study and not (table := context.tables["features"]).measured.any():
                raise InputError(" ".join(["No case could be measured.", *by_cause(table.rows, "failed")]))
    except Exception as error:
        if done and not isinstance(error, OSError):  # A late step's refusal must not cost the earlier steps' tables.
            stopped = f"This study stopped early, at the step '{step.title}'."
            shared = f"{stopped} The error may name patients, so it is not repeated here."
            reason = Remark(f"{stopped} {error}", "caution", Doubt.VOID, shared)
            output.write(Results.combine([Results(summary=[reason]), _joined(done, context)]))
        raise
    return output.write(_joined(done, context))


def _joined(done: list[tuple[Step, Results]], context: Context) -> Results:
    """The report leads with what the reader came for, and the first step's table stays the main one."""
    ordered = [results for _, results in sorted(done, key=lambda pair: not pair[0].leads_report)]
    whole = Results.combine([*ordered, context.contact_sheet()])
    whole.tables = done[0][1].tables | whole.tables
    if len(done) > 1:
        whole.summary = in_reading_order(whole.summary)
    ran = {step.name: results.settings.get(step.name) for step, results in done}
    return with_methods(whole, context.study, ran)

"""`same_as`: a test against the one whose values it must equal."""

import dataclasses

from ci_determinism.flows.job import Job
from ci_determinism.flows.runs import Runner
from ci_determinism.flows.twins import Twins
from ci_determinism.judge import leads, same_as, verdict
from ci_determinism.judge.verdict import Judgement
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.plan import Test
from ci_determinism.model.result import Comparison
from ci_determinism.model.trace import Trace


def judge(test: Test, partner: Test, run: Trace, own: Judgement, job: Job) -> Judgement:
    """Adds to the test's own judgement. A mismatch leaves no candidate, since a golden would not mend it."""
    runs = job.remembered(partner.name)
    if not runs or (len(runs) < 2 and not _compared(test, partner, runs[0], run).equal):
        runs = _run(test, partner, run, job)
    comparison = _compared(test, partner, runs[0], run)
    if comparison.equal:
        message = f"{own.message} Equals `{partner.name}`: {phrases.scope(comparison)}."
        return dataclasses.replace(own, message=message.strip(), same_as=comparison)
    if not verdict.against_each_other(runs, partner.settings).equal:
        raise CannotJudge(f"`{partner.name}`, which this test must equal, does not repeat.")
    explanation = same_as.resume_explanation(runs[0], run, comparison)
    lead = None if explanation else leads.for_drift(comparison)
    message = phrases.difference(comparison)
    return Judgement("drift", message, own.repeat, own.golden, lead=lead, same_as=comparison, explanation=explanation)


def _compared(test: Test, partner: Test, reference: Trace, run: Trace) -> Comparison:
    return same_as.compared(reference, run, test.settings, (partner.name, test.name))


def _run(test: Test, partner: Test, run: Trace, job: Job) -> list[Trace]:
    """Once if that settles it. Logs go beside the test's own."""
    settings = partner.settings.model_copy(update={"vary": ()})
    with job.executor(partner) as executor:
        runner = Runner(dataclasses.replace(partner, name=test.name), executor, job, "same-as")
        twins = Twins(runner, settings)
        try:
            runner.set_up()
            twins.add()
            if not _compared(test, partner, twins.traces[0], run).equal:
                twins.add()
        except CannotJudge as error:
            raise CannotJudge(f"`{partner.name}`, which this test must equal: {error}{runner.last_words()}") from error
    job.remember(partner.name, twins.traces)
    return twins.traces

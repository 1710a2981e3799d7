"""A test with `noise`: its new runs against reference runs."""

import dataclasses

from ci_determinism.flows.twins import Twins
from ci_determinism.judge import noise, provenance, reference_runs
from ci_determinism.judge.verdict import Judgement
from ci_determinism.model.settings import Noise, TestSettings
from ci_determinism.model.trace import Trace


def judge(twins: Twins, golden: Trace | None, settings: TestSettings, wanted: Noise) -> Judgement:
    if settings.golden == "base":
        twins.fill(settings.runs)
        return Judgement("pass", "")
    if golden is None or golden.reference_runs == 1:
        kind = "no golden" if golden is None else "only a golden of one run, without `noise`,"
        message = f"There is {kind} for {twins.platform}. {wanted.reference_runs} reference runs were made."
        return Judgement("no-golden", message, candidate=_candidate(twins, wanted))
    judgement = against(golden, twins.fill(settings.runs), wanted)
    environment = provenance.changes(golden.provenance, twins.traces[0].provenance)
    needs_golden = judgement.verdict == "drift" or (
        judgement.verdict == "inconclusive" and golden.reference_runs < wanted.reference_runs
    )
    candidate = _candidate(twins, wanted) if needs_golden else None
    return dataclasses.replace(judgement, environment=environment, candidate=candidate)


def against(reference: Trace, runs: list[Trace], wanted: Noise, side: str = "golden") -> Judgement:
    found = noise.judge(reference, reference_runs.merged(runs), wanted, side)
    return Judgement(found.verdict, found.message, golden=found.comparison, noise=found.test)


def _candidate(twins: Twins, wanted: Noise) -> Trace:
    return reference_runs.merged(twins.fill(wanted.reference_runs)[: wanted.reference_runs])

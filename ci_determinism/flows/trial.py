"""One test, from its settings to its result."""

import dataclasses
import traceback
from collections.abc import Callable
from typing import Any

from ci_determinism.execute import local
from ci_determinism.flows.explaining.lab import Lab
from ci_determinism.flows.explaining.search import Search
from ci_determinism.flows.job import Job
from ci_determinism.flows.runs import Runner
from ci_determinism.flows.twins import Twins
from ci_determinism.goldens import store
from ci_determinism.judge import verdict
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge, InputError, NewerFormat
from ci_determinism.model.explanation import Explanation
from ci_determinism.model.golden import Golden
from ci_determinism.model.result import TestResult, Verdict
from ci_determinism.model.settings import Budget, Test
from ci_determinism.model.trace import Trace


def unjudged(test: Test, outcome: Verdict, message: str, **fields: Any) -> TestResult:
    keeps_golden = test.settings.golden == "stored"
    return TestResult(
        name=test.name, verdict=outcome, message=message, keeps_golden=keeps_golden, reproduce=test.reproduce, **fields
    )


def result(test: Test, job: Job, judged: Callable[[TestResult], None]) -> TestResult:
    """`judged` gets the verdict before any extra run is made, so that nothing in those can lose it."""
    if test.settings.skip:
        return unjudged(test, "skipped", test.settings.skip)
    try:
        with local.executor(test, job.interrupted) as executor:
            return _Trial(test, job, Runner(test, executor, job.output, job.progress, job.interrupted)).result(judged)
    except CannotJudge as error:
        return unjudged(test, "error", str(error), platform=test.settings.platform)


class _Trial:
    def __init__(self, test: Test, job: Job, runner: Runner) -> None:
        self._test = test
        self._job = job
        self._settings = test.settings
        self._goldens = job.plan.goldens if test.settings.golden == "stored" else None
        self._runner = runner
        self._twins = Twins(runner, test.settings)

    def result(self, judged: Callable[[TestResult], None]) -> TestResult:
        try:
            result = self._run_and_judge()
        except CannotJudge as error:
            return self._result("error", str(error), log_tail=self._runner.log_tail)
        if result.verdict == "nondeterministic" and self._settings.explain:
            judged(result)
            return self._explained(result, self._settings.explain)
        return result

    def _run_and_judge(self) -> TestResult:
        settings, twins = self._settings, self._twins
        self._runner.set_up()
        platform = twins.add()
        golden, damage = self._load_golden(platform)
        if not (settings.repeats_on_mismatch_only and verdict.settled_by_one_run(twins.traces[0], golden, settings)):
            twins.fill(max(settings.runs, 2))
        judgement = verdict.judge(twins.traces, golden, platform, settings)
        if damage and judgement.verdict == "no-golden":
            replacement = None if isinstance(damage, NewerFormat) else judgement.candidate
            judgement = dataclasses.replace(judgement, verdict="error", message=str(damage), candidate=replacement)
        candidate = judgement.candidate and self._job.output.write_candidate(
            Golden(self._test.name, platform, judgement.candidate)
        )
        return self._result(
            judgement.verdict,
            judgement.message,
            repeat=judgement.repeat,
            golden=judgement.golden,
            candidate=candidate,
            lead=judgement.lead,
            environment=judgement.environment,
            notes=(*judgement.notes, *twins.notes, *self._other_platforms(judgement.verdict)),
        )

    def _result(self, outcome: Verdict, message: str, **fields: Any) -> TestResult:
        known = {
            "platform": self._twins.platform,
            "runs": self._runner.summaries,
            "applied": list(self._runner.applied),
        }
        return unjudged(self._test, outcome, message, **known, **fields)

    def _explained(self, result: TestResult, budget: Budget) -> TestResult:
        if not self._job.may_explain():
            note = "Not explained, since many tests failed before it. Run `ci-determinism explain` on it."
            return result.model_copy(update={"notes": (*result.notes, note)})
        lab = Lab(self._runner, self._settings, budget, self._twins.traces[0], self._job.root)
        try:
            explanation = Search(lab, self._settings, self._twins.traces, self._twins.threads).explanation()
        except Exception:  # an explanation never costs the verdict
            log = f"logs/{self._test.name}/explain-bug.log"
            self._job.output.claim(log).write_text(traceback.format_exc(), encoding="utf-8")
            conclusion = f"The search for the cause met a bug in ci-determinism. Please report `{log}`."
            explanation = Explanation(outcome="failed", conclusion=conclusion, runs=lab.runs)
        lead = None if explanation.summary or explanation.causes else result.lead
        return result.model_copy(update={"explanation": explanation, "lead": lead})

    def _load_golden(self, platform: str) -> tuple[Trace | None, InputError | None]:
        try:
            golden = store.load(self._goldens, self._test.name, platform) if self._goldens else None
        except InputError as error:
            return None, error
        return golden.trace if golden else None, None

    def _other_platforms(self, outcome: Verdict) -> tuple[str, ...]:
        others = store.platforms(self._goldens, self._test.name) if self._goldens and outcome == "no-golden" else []
        return (f"Goldens exist for other platforms: {phrases.listed(others)}.",) if others else ()

"""One test, from its settings to its result."""

import dataclasses
import traceback
from collections.abc import Callable
from typing import Any

from ci_determinism.flows import noisy, partner
from ci_determinism.flows.base import Base
from ci_determinism.flows.job import Job
from ci_determinism.flows.runs import Runner
from ci_determinism.flows.twins import Twins
from ci_determinism.goldens import store
from ci_determinism.judge import blame, verdict
from ci_determinism.judge.verdict import Judgement
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge, InputError, NewerFormat
from ci_determinism.model.explanation import Explanation
from ci_determinism.model.golden import Golden
from ci_determinism.model.plan import Test
from ci_determinism.model.result import TestResult, Verdict
from ci_determinism.model.settings import Budget
from ci_determinism.model.trace import Trace


def unjudged(test: Test, outcome: Verdict, message: str, **fields: Any) -> TestResult:
    known: dict[str, Any] = {"keeps_golden": test.settings.golden == "stored", "reproduce": test.reproduce}
    return TestResult(name=test.name, verdict=outcome, message=message, **(known | fields))


def result(test: Test, job: Job, base: Base, judged: Callable[[TestResult], object]) -> TestResult:
    """`judged` gets a failing verdict before any extra run is made, so that nothing in those can lose it."""
    if test.settings.skip:
        return unjudged(test, "skipped", test.settings.skip)
    trial = _Trial(test, job, base, judged)
    try:
        return trial.result()
    except CannotJudge as error:
        return trial.written(Judgement("error", str(error)))


class _Trial:
    def __init__(self, test: Test, job: Job, base: Base, judged: Callable[[TestResult], object]) -> None:
        self._test = test
        self._job = job
        self._base = base
        self._judged = judged
        self._settings = test.settings
        self._goldens = job.plan.goldens if test.settings.golden == "stored" else None
        self._twins: Twins | None = None
        self._golden: Trace | None = None
        self._ran_soundly = False

    def result(self) -> TestResult:
        test, job = self._test, self._job
        with job.executor(test) as executor:
            self._twins = twins = Twins(Runner(test, executor, job), self._settings)
            judgement = self._run_and_judge(twins)
            self._ran_soundly = True
            job.remember(test.name, twins.traces)
            if judgement.verdict == "nondeterministic":
                result = self.written(judgement)
                return self._explained(result, twins, self._settings.explain) if self._settings.explain else result
        # Only now, when a server that `setup` started has made way for the other commit's or test's.
        if test.partner and judgement.verdict != "error":
            judgement = partner.judge(test, test.partner, twins.traces[0], judgement, job)
        if judgement.same_as and not judgement.same_as.equal:
            return self.written(judgement)
        if self._settings.golden == "base":
            return self.written(self._against_base(twins, judgement))
        return self.written(self._blamed(twins, judgement) if judgement.verdict == "drift" else judgement)

    def _run_and_judge(self, twins: Twins) -> Judgement:
        settings = self._settings
        twins.runner.set_up()
        # Where the first run cannot settle it, the others need not wait for it.
        twins.fill(settings.runs if twins.runner.at_once > 1 and not settings.repeats_on_mismatch_only else 1)
        platform = twins.platform
        assert platform is not None
        golden, damage = self._load_golden(platform)
        self._golden = golden
        if settings.noise:
            judgement = noisy.judge(twins, golden, settings, settings.noise)
        else:
            if not (
                settings.repeats_on_mismatch_only and verdict.settled_by_one_run(twins.traces[0], golden, settings)
            ):
                twins.fill(max(settings.runs, 2))
            judgement = verdict.judge(twins.traces, golden, platform, settings)
        if damage and judgement.verdict == "no-golden":
            replacement = None if isinstance(damage, NewerFormat) else judgement.candidate
            judgement = dataclasses.replace(judgement, verdict="error", message=str(damage), candidate=replacement)
        notes = (*judgement.notes, *twins.notes, *self._other_platforms(judgement.verdict))
        return dataclasses.replace(judgement, notes=notes)

    def _against_base(self, twins: Twins, own: Judgement) -> Judgement:
        found, base = self._base.judge(self._test, twins)
        drifts = found.verdict == "drift"
        return dataclasses.replace(
            own,
            verdict=found.verdict,
            message=found.message if drifts else f"{own.message} {found.message}".strip(),
            noise=found.noise,
            golden=found.golden,
            lead=found.lead,
            notes=(*own.notes, *found.notes),
            blame="change" if drifts else None,
            base=base,
        )

    def _blamed(self, twins: Twins, drift: Judgement) -> Judgement:
        if self._job.plan.base is None:
            return drift
        assert twins.platform is not None and self._golden is not None
        self._judged(self.written(drift))
        whose, base = self._base.attribute(self._test, twins.platform, self._golden, drift)
        passes = self._settings.stale_golden == "warn" and blame.is_innocent(whose, base)
        return dataclasses.replace(drift, verdict="pass" if passes else "drift", blame=whose, base=base)

    def written(self, judgement: Judgement) -> TestResult:
        """Writes the candidate, if there is one."""
        fields = {each.name: getattr(judgement, each.name) for each in dataclasses.fields(judgement)}
        fields["platform"] = platform = self._twins.platform if self._twins else self._settings.platform
        if judgement.candidate and platform:
            fields["candidate"] = self._job.output.write_candidate(
                Golden(self._test.name, platform, judgement.candidate)
            )
        if self._twins:
            runner = self._twins.runner
            fields |= {
                "runs": sorted(runner.summaries, key=lambda run: (len(run.log), run.log)),
                "applied": list(runner.applied),
            }
            fields["log_tail"] = "" if self._ran_soundly else runner.log_tail
        if judgement.base and judgement.base.commit:
            fields["reproduce"] = f"{self._test.reproduce} --base {judgement.base.commit[:12]}"
        return unjudged(self._test, fields.pop("verdict"), fields.pop("message"), **fields)

    def _explained(self, result: TestResult, twins: Twins, budget: Budget) -> TestResult:
        if not self._job.may_explain():
            note = "Not explained, since many tests failed before it. Run `ci-determinism explain` on it."
            return result.model_copy(update={"notes": (*result.notes, note)})
        # Imported late, which keeps the start of a passing job quick.
        from ci_determinism.flows.explaining.lab import Lab
        from ci_determinism.flows.explaining.search import Search

        self._judged(result)
        lab = Lab(twins.runner, self._settings, budget, twins.traces[0], self._job.root)
        try:
            explanation = Search(lab, self._settings, twins.traces, twins.threads).explanation()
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
        others = [each for each in others if not (self._twins and each == self._twins.platform)]
        return (f"Goldens exist for other platforms: {phrases.listed(others)}.",) if others else ()

"""The base commit: whose drift it is, and the reference for `golden: base`."""

import contextlib
import copy
import dataclasses
import threading

from ci_determinism.flows import noisy, other_commit
from ci_determinism.flows.job import Job
from ci_determinism.flows.other_commit import LacksTest, OtherCommit
from ci_determinism.flows.twins import Twins
from ci_determinism.judge import blame, reference_runs, verdict
from ci_determinism.judge.verdict import Judgement
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.plan import Test
from ci_determinism.model.result import BaseRun, Blame
from ci_determinism.model.trace import Trace


class Base:
    """Checked out when the first test needs it, and removed with `stack`."""

    def __init__(self, job: Job, stack: contextlib.ExitStack) -> None:
        self._job = job
        self._stack = stack
        self._lock = threading.Lock()
        self._found: OtherCommit | CannotJudge | None = None

    def _commit(self) -> OtherCommit:
        with self._lock:
            if self._found is None:
                try:
                    self._found = self._check_out()
                except CannotJudge as error:
                    self._found = error
        if isinstance(self._found, CannotJudge):
            raise self._found
        # It remembers what one test ran, and tests may ask at the same time.
        return copy.copy(self._found)

    def _check_out(self) -> OtherCommit:
        if self._job.plan.base is None:
            raise CannotJudge("`golden: base` needs a base commit. Name it with `--base REF`.")
        history = self._stack.enter_context(other_commit.temporary_history(self._job))
        named = history.find(self._job.plan.base)
        # A branch that has moved on holds changes that this one lacks.
        fork = history.git.ask("merge-base", named, history.find("HEAD"))
        return OtherCommit(history, fork or named, "base", self._job)

    def attribute(self, test: Test, platform: str, golden: Trace, drift: Judgement) -> tuple[Blame, BaseRun]:
        try:
            base = self._commit()
        except CannotJudge as error:
            return "unknown", BaseRun(reason=str(error))
        known = _described(base)
        decide = _blame_in_noise if test.settings.noise else _blame
        try:
            with base.twins(base.test(test.name)) as twins:
                return decide(base, twins, test, platform, golden, drift), known
        except CannotJudge as error:
            return "unknown", known.model_copy(update={"reason": str(error)})

    def judge(self, test: Test, runs: Twins) -> tuple[Judgement, BaseRun]:
        """The change's runs, which agree, against the base's."""
        base = self._commit()
        known = _described(base)
        try:
            theirs = base.test(test.name)
        except LacksTest as error:
            return Judgement("inconclusive", f"There is nothing to compare with: the base {error}"), known
        try:
            with base.twins(theirs) as twins:
                if noise := test.settings.noise:
                    reference = reference_runs.merged(twins.fill(noise.reference_runs))
                    judgement = noisy.against(reference, runs.traces, noise, "base")
                    if judgement.verdict == "pass" and known.environment_edits:
                        edits = phrases.listed_as_code(known.environment_edits)
                        blind = f"{judgement.message} But the base ran with this change's {edits} too."
                        judgement = dataclasses.replace(judgement, verdict="inconclusive", message=blind)
                else:
                    judgement = blame.against_base(runs.traces, twins.fill(1)[0], test.settings, known)
                    if judgement.verdict == "drift":
                        _check_repeat(twins, test)
                if judgement.verdict != "drift":
                    base.check_isolation(twins)
        except CannotJudge as error:
            raise CannotJudge(f"The base, `{base.commit[:7]}`, gave nothing to compare with. {error}") from error
        notes = () if base.worktree.changed else ("No file differs from the base's, so only the repeat is checked.",)
        return dataclasses.replace(judgement, notes=notes), known


def _described(base: OtherCommit) -> BaseRun:
    return BaseRun(commit=base.commit, environment_edits=base.environment_edits[:20])


def _blame(base: OtherCommit, twins: Twins, test: Test, platform: str, golden: Trace, drift: Judgement) -> Blame:
    settings, now = test.settings, drift.candidate
    assert now is not None and drift.golden is not None
    # If the environment moved, the base will probably have to run to the end anyway.
    steps = None if drift.environment else blame.steps_that_decide(drift.golden, golden)
    if steps and verdict.matches(golden.until(steps), twins.short_run(steps), settings):
        return "change"
    if twins.add() != platform:
        raise CannotJudge(f"The base trained on {twins.platform}, which is another platform.")
    run, own_golden = twins.traces[0], base.golden(test.name, platform)
    # The change may have edited the golden too.
    if verdict.matches(golden, run, settings) or (own_golden and verdict.matches(own_golden, run, settings)):
        return "change"
    base.check_isolation(twins)
    if verdict.matches(now, run, settings):
        return blame.of_equal_base(drift.environment, base.environment_edits)
    _check_repeat(twins, test)
    return "both"


def _blame_in_noise(
    base: OtherCommit, twins: Twins, test: Test, platform: str, golden: Trace, drift: Judgement
) -> Blame:
    """The base's runs face the same test twice: against the golden, and against this change's reference runs."""
    noise, now = test.settings.noise, drift.candidate
    assert noise is not None and now is not None
    runs, own_golden = twins.fill(test.settings.runs), base.golden(test.name, platform)
    if twins.platform != platform:
        raise CannotJudge(f"The base trained on {twins.platform}, which is another platform.")
    goldens = [golden, own_golden] if own_golden and own_golden.reference_runs > 1 else [golden]
    missed = all(noisy.against(each, runs, noise).verdict == "drift" for each in goldens)
    if noisy.against(now, runs, noise).verdict == "drift":
        return "both" if missed else "change"
    base.check_isolation(twins)
    if not missed:
        raise CannotJudge(
            "Its runs can be told neither from the golden's nor from this change's. The drift may be chance."
        )
    return blame.of_equal_base(drift.environment, base.environment_edits)


def _check_repeat(twins: Twins, test: Test) -> None:
    """A base that does not repeat differs from everything, and that is nobody's drift."""
    twins.add()
    if not verdict.matches(twins.traces[0], twins.traces[1], test.settings):
        raise CannotJudge("The base does not repeat.")

"""A soak of each selected test."""

import contextlib
import dataclasses
import itertools
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from ci_determinism.execute import load, processes
from ci_determinism.flows import check, other_commit, scheduling, side_by_side, trial
from ci_determinism.flows.job import Job
from ci_determinism.flows.other_commit import OtherCommit
from ci_determinism.flows.runs import Runner
from ci_determinism.flows.soaking.side import Side
from ci_determinism.judge import flakes
from ci_determinism.judge.stats import rates
from ci_determinism.model.errors import CannotJudge, InputError
from ci_determinism.model.plan import Plan, Test
from ci_determinism.model.result import Result, TestResult
from ci_determinism.model.run import Progress
from ci_determinism.model.soak import Earlier, SoakOptions

# A command that has only ever crashed is broken, and more runs would only cost time.
_MOST_CRASHES_AT_START = 10


def run(plan: Plan, options: SoakOptions, out: Path, progress: Progress) -> Result:
    if options.load and any(test.settings.slurm for test in plan.tests):
        raise InputError("--load would load this host, and not the nodes that `slurm` runs on.")
    for test in plan.tests if options.jobs > 1 and not options.by_exit_status else ():
        if not test.settings.skip and (path := scheduling.shared_metrics(test.settings)):
            raise InputError(
                f"With --jobs, the runs of {test.name} would all write to {path}. "
                "Send its metrics to {out}, which is a new empty folder for each run."
            )
    plan = dataclasses.replace(plan, jobs=options.jobs)
    return check.each_test(
        plan, out, progress, lambda job, _: lambda test, _: _result(test, options, job), together=False
    )


def _result(test: Test, options: SoakOptions, job: Job) -> TestResult:
    if test.settings.skip:
        return trial.unjudged(test, "skipped", test.settings.skip)
    try:
        with contextlib.ExitStack() as stack:
            soak = _Soak(test, options, job, stack)
            outcome = soak.outcome()
    except CannotJudge as error:
        return trial.unjudged(test, "error", str(error), keeps_golden=False)
    message = f"Interrupted. {outcome.message}" if job.interrupted.is_set() else outcome.message
    verdict = "inconclusive" if job.interrupted.is_set() and outcome.verdict == "pass" else outcome.verdict
    return trial.unjudged(test, verdict, message, soak=outcome.soak, platform=soak.platform, keeps_golden=False)


class _Soak:
    def __init__(self, test: Test, options: SoakOptions, job: Job, stack: contextlib.ExitStack) -> None:
        self._options = options
        self._job = job
        self._stack = stack
        self._other: OtherCommit | None = None
        self._sides = [self._side(test, "")]
        if options.against:
            history = stack.enter_context(other_commit.temporary_history(job))
            self._other = OtherCommit(history, history.find(options.against), "earlier", job)
            self._sides.append(self._side(self._other.test(test.name, or_ours=True), "earlier"))
        self._lock = threading.Lock()
        self._done = 0
        self._total = options.runs and options.runs * len(self._sides)
        self._progress = job.progress.soak_started(test.name, self._total)
        self._started = time.monotonic()

    @property
    def platform(self) -> str | None:
        return self._sides[0].platform

    def _side(self, test: Test, whose: str) -> Side:
        executor = self._stack.enter_context(self._job.executor(test))
        Runner(test, executor, self._job, whose).set_up()
        return Side(test, executor, self._job, self._options.by_exit_status, f"{whose}-" * bool(whose))

    def outcome(self) -> flakes.Outcome:
        fault = None
        with processes.Descendants() as descendants:
            if self._options.load:
                load.start(descendants)
            try:
                side_by_side.each(self._turns(), self._run, self._options.jobs)
            except CannotJudge as error:
                # A lost node in the last hour, or Ctrl-C in the wait for a GPU, must not cost the runs so far.
                if not self._sides[0].tally.usual:
                    raise
                fault = None if self._job.interrupted.is_set() else error
            finally:
                self._progress.finished()
        soak = self._sides[0].summary()
        changes = {"earlier": self._earlier(), "seconds": round(time.monotonic() - self._started, 2)}
        outcome = flakes.judge(soak.model_copy(update=changes), self._options.by_exit_status)
        if fault is None:
            return outcome
        message = f"The soak ended early. {fault} Until then: {outcome.message}"
        return outcome._replace(verdict=outcome.verdict if soak.divergent else "error", message=message)

    def _turns(self) -> Iterator[tuple[Side, int]]:
        """Two commits take turns as A B B A, so that both meet the same load and neither always goes first."""
        numbers = range(1, self._options.runs + 1) if self._options.runs else itertools.count(1)
        for number in numbers:
            out_of_time = self._options.seconds and time.monotonic() - self._started >= self._options.seconds
            if self._job.interrupted.is_set() or (out_of_time and number > 2) or any(map(self._is_broken, self._sides)):
                return
            yield from ((side, number) for side in self._sides[:: 1 if number % 2 else -1])

    def _is_broken(self, side: Side) -> bool:
        crashes = side.without_program if self._options.by_exit_status else side.odd_runs
        return not side.tally.usual and crashes >= _MOST_CRASHES_AT_START

    def _run(self, turn: tuple[Side, int]) -> None:
        turn[0].run(turn[1])
        with self._lock:
            self._done += 1
            elapsed, total = time.monotonic() - self._started, self._total
            by_runs = elapsed / self._done * (total - self._done) if total else float("inf")
            left = min(by_runs, (self._options.seconds or float("inf")) - elapsed)
            self._progress.advanced(self._done, self._sides[0].odd_runs, max(left, 0))

    def _earlier(self) -> Earlier | None:
        if self._sides[0].without_program and not self._sides[0].tally.usual:
            return None
        if known := self._options.known:
            return Earlier(runs=known.runs, divergent=known.events, rate_interval=rates.interval(known))
        if self._other is None:
            return None
        theirs = self._sides[1].summary()
        if not theirs.runs and theirs.crashes:
            raise CannotJudge(f"No run of `{self._other.commit[:7]}` was sound. {theirs.crashes[0].what}")
        if theirs.divergent == theirs.runs > 0:
            raise CannotJudge(
                f"Every run of `{self._other.commit[:7]}` failed, so the command may not work there at all. "
                f"{theirs.odd[0].what} If `{theirs.odd[0].log}` shows the flake, say so with "
                f"`--known {theirs.runs}/{theirs.runs}`."
            )
        if theirs.runs:
            self._other.check_reads(self._sides[1].checkout_reads)
        counts = theirs.model_dump(include={"runs", "divergent", "crashed", "rate_interval"})
        return Earlier(commit=self._other.commit, **counts)

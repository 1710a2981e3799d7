"""One test, from its settings to its result."""

import dataclasses
import threading
from pathlib import Path
from typing import Any

from ci_determinism.execute import gpus, host, local
from ci_determinism.flows.output import Writer
from ci_determinism.flows.watching import Watcher
from ci_determinism.goldens import store
from ci_determinism.judge import platforms, soundness, verdict
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge, InputError, NewerFormat
from ci_determinism.model.golden import Golden
from ci_determinism.model.result import RunSummary, TestResult, Verdict
from ci_determinism.model.run import FinishedRun, Progress
from ci_determinism.model.settings import Test
from ci_determinism.model.trace import Trace
from ci_determinism.traces import run_trace
from ci_determinism.traces.live import LiveCount
from ci_determinism.traces.reported import Reported


def unjudged(test: Test, outcome: Verdict, message: str, **fields: Any) -> TestResult:
    keeps_golden = test.settings.golden == "stored"
    return TestResult(
        name=test.name, verdict=outcome, message=message, keeps_golden=keeps_golden, reproduce=test.reproduce, **fields
    )


class Trial:
    def __init__(
        self, test: Test, goldens: Path | None, output: Writer, progress: Progress, interrupted: threading.Event
    ) -> None:
        self._test = test
        self._settings = test.settings
        self._goldens = goldens if test.settings.golden == "stored" else None
        self._output = output
        self._progress = progress
        self._interrupted = interrupted
        self._platform = test.settings.platform
        self._traces: list[Trace] = []
        self._runs: list[RunSummary] = []
        self._applied: dict[str, None] = {}
        self._watcher = Watcher(test.settings, progress)

    def result(self) -> TestResult:
        if self._settings.skip:
            return unjudged(self._test, "skipped", self._settings.skip)
        try:
            with local.executor(self._test, self._interrupted) as executor:
                return self._run_and_judge(executor)
        except CannotJudge as error:
            return self._result("error", str(error), log_tail=self._watcher.log_tail)

    def _run_and_judge(self, executor: local.Executor) -> TestResult:
        settings = self._settings
        if settings.setup:
            self._set_up(executor, settings.setup)
        platform = self._run(executor)
        golden, damage = self._load_golden(platform)
        if not (settings.repeats_on_mismatch_only and verdict.settled_by_one_run(self._traces[0], golden, settings)):
            while len(self._traces) < max(settings.runs, 2):
                self._run(executor)
        judgement = verdict.judge(self._traces, golden, platform, settings)
        if damage and judgement.verdict == "no-golden":
            replacement = None if isinstance(damage, NewerFormat) else judgement.candidate
            judgement = dataclasses.replace(judgement, verdict="error", message=str(damage), candidate=replacement)
        candidate = judgement.candidate and self._output.write_candidate(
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
            notes=(*judgement.notes, *self._traces[0].notes, *self._other_platforms(judgement.verdict)),
        )

    def _result(self, outcome: Verdict, message: str, **fields: Any) -> TestResult:
        known = {"platform": self._platform, "runs": self._runs, "applied": list(self._applied)}
        return unjudged(self._test, outcome, message, **known, **fields)

    def _load_golden(self, platform: str) -> tuple[Trace | None, InputError | None]:
        try:
            golden = store.load(self._goldens, self._test.name, platform) if self._goldens else None
        except InputError as error:
            return None, error
        return golden.trace if golden else None, None

    def _other_platforms(self, outcome: Verdict) -> tuple[str, ...]:
        others = store.platforms(self._goldens, self._test.name) if self._goldens and outcome == "no-golden" else []
        return (f"Goldens exist for other platforms: {phrases.listed(others)}.",) if others else ()

    def _set_up(self, executor: local.Executor, setup: str | tuple[str, ...]) -> None:
        files = executor.prepare("setup", self._output.claim(f"logs/{self._test.name}/setup.log"))
        self._progress.run_started("Setup", None)
        try:
            finished = executor.set_up(setup, files)
        finally:
            self._watcher.finish(files.log, "ended")
        soundness.check_ending(finished, "Setup", self._settings)

    def _run(self, executor: local.Executor) -> str:
        """Make one more run, check that it is sound, and return its platform."""
        number = len(self._traces) + 1
        label, log = f"Run {number}", f"logs/{self._test.name}/run-{number}.log"
        files = executor.prepare(f"run-{number}", self._output.claim(log))
        reported = Reported(self._test, files)
        live = LiveCount(files, reported)
        expected = len(self._traces[0].steps()) if self._traces else self._settings.steps or self._settings.stop_after
        self._progress.run_started(label, expected)
        summary = "failed"
        try:
            finished = executor.run(files, lambda: self._watcher.watch(live))
            self._applied |= dict.fromkeys(finished.applied)
            self._runs.append(RunSummary(log=log, seconds=round(finished.seconds, 2)))
            trace = self._read(finished, reported, label)
            summary = f"{phrases.count(len(trace.steps()), 'step')} in {finished.seconds:.1f} s"
        finally:
            self._watcher.finish(files.log, summary)
        executor.discard(files)
        return self._admit(trace, finished, label)

    def _read(self, finished: FinishedRun, reported: Reported, label: str) -> Trace:
        soundness.check_ending(finished, label, self._settings)
        try:
            return run_trace.read(finished, reported, self._settings)
        except CannotJudge as error:
            if self._traces and isinstance(error, run_trace.NothingRecorded):
                raise CannotJudge(
                    f"{label} recorded no steps, though run 1 did. It probably resumed from run 1's checkpoint and "
                    f"had nothing left to do. {soundness.RESUME_ADVICE}"
                ) from error
            raise CannotJudge(f"{label}: {error}") from error

    def _admit(self, trace: Trace, finished: FinishedRun, label: str) -> str:
        platform = platforms.detect(trace, finished, host.describe(), self._settings, label)
        self._platform = self._platform or platform
        if self._traces:
            soundness.check_finite(trace, label)
            soundness.check_twin(self._traces[0], trace, label)
        soundness.check_run(trace, label, self._settings)
        if platform != self._platform:
            raise CannotJudge(f"{label} trained on {platform}, but run 1 on {self._platform}.")
        if platforms.accelerators(trace, finished) and (driver := gpus.inventory().driver):
            versions = trace.provenance.versions | {"driver": driver}
            trace = dataclasses.replace(trace, provenance=trace.provenance.model_copy(update={"versions": versions}))
        self._traces.append(trace)
        return platform

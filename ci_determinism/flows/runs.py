"""Makes one run of a test, follows it, and reads what it recorded."""

import threading
from pathlib import Path

from ci_determinism.execute import local
from ci_determinism.flows.output import Writer
from ci_determinism.flows.watching import Watcher
from ci_determinism.judge import soundness
from ci_determinism.model import phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.result import RunSummary
from ci_determinism.model.run import FinishedRun, Progress
from ci_determinism.model.settings import Test, TestSettings
from ci_determinism.model.trace import Trace
from ci_determinism.traces import run_trace
from ci_determinism.traces.live import LiveCount
from ci_determinism.traces.reported import Reported

_UNCHANGED = Conditions()


class Runner:
    def __init__(
        self, test: Test, executor: local.Executor, output: Writer, progress: Progress, interrupted: threading.Event
    ) -> None:
        self.executor = executor
        self.interrupted = interrupted
        self.summaries: list[RunSummary] = []
        self.applied: dict[str, None] = {}
        self.latest_log: Path | None = None
        self.log_tail = ""
        self._test = test
        self._output = output
        self._progress = progress
        self._steps: int | None = None

    @property
    def longest(self) -> float:
        return max(each.seconds for each in self.summaries)

    def set_up(self, name: str = "setup", label: str = "Setup") -> None:
        settings = self._test.settings
        if not settings.setup:
            return
        files = self.executor.prepare(name, self._output.claim(f"logs/{self._test.name}/{name}.log"))
        watcher = Watcher(settings, self._progress)
        self._progress.run_started(label, None)
        try:
            finished = self.executor.set_up(settings.setup, files)
        finally:
            self.log_tail = watcher.finish(files.log, "ended")
        soundness.check_ending(finished, label, settings)

    def run(
        self,
        name: str,
        label: str,
        conditions: Conditions = _UNCHANGED,
        *,
        timeout: float | None = None,
        purpose: str = "",
    ) -> tuple[Trace, FinishedRun]:
        """Raises CannotJudge unless the run ended well and recorded something."""
        settings = self._settings(conditions, timeout)
        log = f"logs/{self._test.name}/{name}.log"
        files = self.executor.prepare(name, self._output.claim(log))
        self.latest_log = files.log
        reported = Reported(self._test, files)
        live, watcher = LiveCount(files, reported), Watcher(settings, self._progress)
        expected = conditions.stop_after or self._steps or settings.steps or settings.stop_after
        self._progress.run_started(f"{label}, {purpose}" if purpose else label, expected)
        summary = "failed"
        try:
            finished = self.executor.run(files, settings, conditions, lambda: watcher.watch(live))
            self.applied |= dict.fromkeys(finished.applied)
            self.summaries.append(RunSummary(log=log, seconds=round(finished.seconds, 2)))
            # A run that we cut short may not have written its metrics. Only the probe's steps are asked of it.
            trace = self._read(finished, None if conditions.stop_after else reported, label, settings)
            summary = f"{phrases.count(len(trace.steps()), 'step')} in {finished.seconds:.1f} s"
        finally:
            self.log_tail = watcher.finish(files.log, summary)
            self.executor.discard(files)
        self._steps = self._steps or len(trace.steps())
        return trace, finished

    def _settings(self, conditions: Conditions, timeout: float | None) -> TestSettings:
        changes: dict[str, float] = {"timeout": timeout} if timeout else {}
        if conditions.stop_after:
            changes |= {"stop_after": conditions.stop_after, "steps": conditions.stop_after}
        return self._test.settings.model_copy(update=changes)

    def _read(self, finished: FinishedRun, reported: Reported | None, label: str, settings: TestSettings) -> Trace:
        soundness.check_ending(finished, label, settings)
        try:
            return run_trace.read(finished, reported, settings)
        except CannotJudge as error:
            if self._steps and isinstance(error, run_trace.NothingRecorded):
                raise CannotJudge(
                    f"{label} recorded no steps, though run 1 did. It probably resumed from run 1's checkpoint and "
                    f"had nothing left to do. {soundness.RESUME_ADVICE}"
                ) from error
            raise CannotJudge(f"{label}: {error}") from error

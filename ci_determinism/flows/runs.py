"""Makes one run of a test, follows it, and reads what it recorded."""

from pathlib import Path

from ci_determinism.execute.executor import Executor
from ci_determinism.flows import scheduling
from ci_determinism.flows.job import Job
from ci_determinism.flows.watching import Watcher
from ci_determinism.judge import soundness
from ci_determinism.model import phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.plan import Test
from ci_determinism.model.result import RunSummary
from ci_determinism.model.run import FinishedRun, RunFiles
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace
from ci_determinism.traces import probe_records, run_trace
from ci_determinism.traces.live import LiveCount
from ci_determinism.traces.reported import Reported

_UNCHANGED = Conditions()


class Runner:
    """`whose` tells the runs of another commit or test from the test's own, in logs and in progress."""

    def __init__(self, test: Test, executor: Executor, job: Job, whose: str = "") -> None:
        self.executor = executor
        self.interrupted = job.interrupted
        self.summaries: list[RunSummary] = []
        self.applied: dict[str, None] = {}
        self.log_tail = ""
        self.at_once = scheduling.runs_at_once(test.settings, job.plan.jobs)
        # For another commit's runs. None until one has loaded the probe.
        self.checkout_reads: set[Path] | None = None
        self._test = test
        self._job = job
        self._whose = whose
        self._steps: int | None = None
        self._failed_beside = False

    def last_words(self) -> str:
        """The end of the latest log, which usually names a crash."""
        line = self.log_tail.rpartition("\n")[2].replace("`", "")
        return f" Its log ends with `{line}`." if line else ""

    def _prepare(self, name: str, label: str, settings: TestSettings) -> tuple[RunFiles, str, Watcher]:
        log = f"logs/{self._test.name}/{self._whose + '-' if self._whose else ''}{name}.log"
        files = self.executor.prepare(name, self._job.output.claim(log))
        expected = settings.stop_after or self._steps or settings.steps
        label = f"{self._whose} {label.lower()}" if self._whose else label
        progress = self._job.progress.run_started(self._test.name, label, None if name == "setup" else expected)
        return files, log, Watcher(settings, progress)

    def _note_reads(self, files: RunFiles) -> None:
        if self._test.redirect and probe_records.was_loaded(files.records):
            self.checkout_reads = (self.checkout_reads or set()) | probe_records.checkout_reads(files.records)

    @property
    def longest(self) -> float:
        return max(each.seconds for each in self.summaries)

    def set_up(self) -> None:
        settings = self._test.settings
        if not settings.setup:
            return
        files, _, watcher = self._prepare("setup", "Setup", settings)
        try:
            finished = self.executor.set_up(settings.setup, files)
        finally:
            self.log_tail = watcher.finish(files.log, "ended")
        self._note_reads(files)
        soundness.check_ending(finished, "Setup", settings)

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
        files, log, watcher = self._prepare(name, f"{label}, {purpose}" if purpose else label, settings)
        reported = Reported(self._test, files)
        live = LiveCount(files, reported)
        summary = "failed"
        try:
            finished = self.executor.run(files, settings, conditions, lambda: watcher.watch(live))
            self.applied |= dict.fromkeys(finished.applied)
            self.summaries.append(RunSummary(log=log, seconds=round(finished.seconds, 2), nodes=finished.machine.nodes))
            # A run that we cut short may not have written its metrics. Only the probe's steps are asked of it.
            trace = self._read(finished, None if conditions.stop_after else reported, label, settings)
            summary = f"{phrases.count(len(trace.steps()), 'step')} in {finished.seconds:.1f} s"
            summary += f" on {finished.machine.nodes}" if finished.machine.nodes else ""
        finally:
            log_tail = watcher.finish(files.log, summary)
            # Of runs that go side by side, the one that failed is the one to show.
            if summary == "failed" or not self._failed_beside:
                self.log_tail, self._failed_beside = log_tail, summary == "failed" and self.at_once > 1
            if conditions.stop_after:
                reported.discard()
            self.executor.discard(files)
        self._note_reads(files)
        if not conditions.stop_after:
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

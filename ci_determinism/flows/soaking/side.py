"""One commit's runs in a soak. Only the evidence of the odd ones is kept."""

import collections
import re
import shutil
import threading
from pathlib import Path

from ci_determinism import files
from ci_determinism.execute.executor import Executor
from ci_determinism.flows.job import Job
from ci_determinism.flows.watching import Watcher
from ci_determinism.goldens import format as golden_format
from ci_determinism.judge import platforms, soundness, verdict
from ci_determinism.judge.stats import rates
from ci_determinism.judge.tally import Group, Tally
from ci_determinism.model import phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.golden import Golden
from ci_determinism.model.plan import Test
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.soak import OddGroup, Soak
from ci_determinism.model.trace import Trace
from ci_determinism.traces import probe_records, run_trace
from ci_determinism.traces.live import LiveCount
from ci_determinism.traces.reported import Reported

_LABEL = "The run"
_NO_PROGRAM = (126, 127)


class Side:
    """`prefix` starts the names of its logs."""

    def __init__(self, test: Test, executor: Executor, job: Job, by_exit_status: bool, prefix: str = "") -> None:
        self.tally = Tally(test.settings, by_exit_status)
        self.odd_runs = 0
        self.without_program = 0
        self.platform: str | None = None
        self.checkout_reads: set[Path] | None = None
        self._test = test
        self._executor = executor
        self._job = job
        self._prefix = prefix
        self._finished = 0
        self._nodes: collections.Counter[str] = collections.Counter()
        self._kept_nodes: dict[int | None, str | None] = {}
        self._lock = threading.Lock()
        # An exit status needs no probe, unless that must stop the run.
        unwatched = by_exit_status and not test.settings.stop_after
        self._settings = test.settings.model_copy(update={"probe": False}) if unwatched else test.settings

    def run(self, number: int) -> None:
        executor, settings = self._executor, self._settings
        run_files = executor.prepare(f"soak-{number}")
        try:
            reported = Reported(self._test, run_files)
            live, watcher = LiveCount(run_files, reported), Watcher(settings)
            watch = (lambda: watcher.watch(live)) if settings.stop_after else (lambda: None)
            finished = executor.run(run_files, settings, Conditions(), watch)
            if finished.ending != "interrupted":
                self._count(number, finished, reported)
        finally:
            shutil.rmtree(run_files.folder, ignore_errors=True)

    def _count(self, number: int, finished: FinishedRun, reported: Reported) -> None:
        trace, failure = None, None
        try:
            soundness.check_ending(finished, _LABEL, self._settings)
            if not self.tally.by_exit_status:
                trace = run_trace.read(finished, reported, self._settings)
                soundness.check_run(trace, _LABEL, self._settings)
                self._check_platform(platforms.detect(trace, finished, self._settings, _LABEL))
        except CannotJudge as error:
            failure = re.sub(r"/\S*/soak-\d+/out", "{out}", str(error))
        with self._lock:
            if self._test.redirect and probe_records.was_loaded(records := finished.files.records):
                self.checkout_reads = (self.checkout_reads or set()) | probe_records.checkout_reads(records)
            if self.tally.add_failure(number, failure) if failure else self.tally.add(number, trace):
                self._kept_nodes[number] = finished.machine.nodes
                shutil.copyfile(finished.files.log, self._job.output.claim(self._name(number, "log")))
                if trace and not failure and trace.numbers:
                    content = golden_format.dumps(Golden(self._test.name, "soak", trace))
                    files.write_atomically(self._job.output.claim(self._name(number, "json")), content)
            self._finished += 1
            self._nodes.update(filter(None, [finished.machine.nodes]))
            self.without_program += finished.status in _NO_PROGRAM
            self.odd_runs = self._finished - (self.tally.usual.runs if self.tally.usual else 0)

    def _check_platform(self, platform: str) -> None:
        """Other hardware gives other values, which is no flake."""
        with self._lock:
            self.platform = self.platform or platform
        if platform != self.platform:
            raise CannotJudge(f"{_LABEL} trained on {platform}, but the first on {self.platform}.")

    def _name(self, number: int, suffix: str) -> str:
        return f"logs/{self._test.name}/{self._prefix}soak-{number}.{suffix}"

    def summary(self) -> Soak:
        tally, count = self.tally, self.tally.count
        failures = [self._group(group, reason) for reason, group in tally.failures.items()]
        usual = phrases.count(tally.usual.steps if tally.usual else 0, "step")
        failures += [
            self._group(each, f"The run did not make the usual {usual}, but {each.steps}.") for each in tally.cut
        ]
        odd = failures if tally.by_exit_status else [self._odd(group) for group in tally.odd if group.trace]
        return Soak(
            runs=count.runs,
            divergent=count.events,
            distinct=bool(tally.usual) + len(tally.failures if tally.by_exit_status else tally.odd),
            rate_interval=rates.interval(count),
            crashed=tally.crashed,
            odd=tuple(odd),
            nodes=dict(self._nodes),
            crashes=() if tally.by_exit_status else tuple(failures),
        )

    def _odd(self, group: Group) -> OddGroup:
        assert self.tally.usual and self.tally.usual.trace and group.trace
        comparison = verdict.against_each_other([self.tally.usual.trace, group.trace], self._settings)
        what = phrases.difference(comparison.model_copy(update={"sides": ("usual", f"run {group.kept}")}))
        return self._group(group, what, comparison.first.step if comparison.first else None)

    def _group(self, group: Group, what: str, step: int | None = None) -> OddGroup:
        log = self._name(group.kept, "log") if group.kept else None
        values = self._name(group.kept, "json") if group.kept and _has_numbers(group.trace) else None
        return OddGroup(
            runs=group.runs, what=what, step=step, log=log, values=values, nodes=self._kept_nodes.get(group.kept)
        )


def _has_numbers(trace: Trace | None) -> bool:
    return bool(trace and trace.numbers)

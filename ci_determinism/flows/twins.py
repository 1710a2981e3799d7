"""A test's own runs, each admitted only if it is sound and comparable with the first."""

import dataclasses

from ci_determinism.flows import side_by_side
from ci_determinism.flows.runs import Runner
from ci_determinism.judge import platforms, soundness
from ci_determinism.model import conditions, phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace
from ci_determinism.traces import probe_records

_ONE_KIND = " Keep the job to one kind of node, with `slurm.partition` or a `--constraint`."
_VARIED = {"listing-order": "reversed directory listings", "threads": "another thread count", "load": "CPU load"}


class Twins:
    def __init__(self, runner: Runner, settings: TestSettings) -> None:
        self.traces: list[Trace] = []
        self.platform = settings.platform
        self.threads = 1
        self.runner = runner
        self._settings = settings
        self._notes: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        nodes = list(dict.fromkeys(run.nodes for run in self.runner.summaries if run.nodes))
        return (*self.traces[0].notes, *self._notes, *([f"Ran on {phrases.listed_as_code(nodes)}."] if nodes else []))

    def fill(self, total: int) -> list[Trace]:
        numbers = range(len(self.traces) + 1, total + 1)
        if self.runner.at_once == 1:
            for number in numbers:
                self._admit(number, *self._run(number))
            return self.traces
        made: dict[int, tuple[Trace, FinishedRun]] = {}
        side_by_side.each(
            numbers, lambda number: made.update({number: self._run(number)}), min(self.runner.at_once, len(numbers))
        )
        for number in numbers:
            self._admit(number, *made[number])
        return self.traces

    def short_run(self, steps: int) -> Trace:
        """Only what the probe saw of the first steps. It is no twin of the others."""
        trace, _ = self.runner.run("short-run", "Short run", Conditions(stop_after=steps))
        soundness.check_finite(trace, "Short run")
        return trace

    def add(self) -> str:
        """Make one more run, and return its platform."""
        self.fill(len(self.traces) + 1)
        assert self.platform is not None
        return self.platform

    def _varied(self, number: int) -> tuple[str, ...]:
        return self._settings.vary if number == 2 else ()

    def _run(self, number: int) -> tuple[Trace, FinishedRun]:
        changed = Conditions().changed(*(conditions.variation(name, self.threads) for name in self._varied(number)))
        return self.runner.run(f"run-{number}", f"Run {number}", changed)

    def _admit(self, number: int, trace: Trace, finished: FinishedRun) -> None:
        label, platform = f"Run {number}", self.platform
        if varied := self._varied(number):
            self._note_variations(trace, finished)
        if "threads" not in varied:
            platform = platforms.detect(trace, finished, self._settings, label)
        self.platform = self.platform or platform
        if self.traces:
            soundness.check_finite(trace, label)
            soundness.check_twin(self.traces[0], trace, label)
        else:
            self.threads = platforms.threads(trace, finished)
        soundness.check_run(trace, label, self._settings)
        if platform != self.platform:
            raise CannotJudge(
                f"{label} trained on {platform}, but run 1 on {self.platform}.{_ONE_KIND * bool(self._settings.slurm)}"
            )
        if platforms.accelerators(trace, finished) and (driver := finished.machine.driver):
            versions = trace.provenance.versions | {"driver": driver}
            trace = dataclasses.replace(trace, provenance=trace.provenance.model_copy(update={"versions": versions}))
        self.traces.append(trace)

    def _note_variations(self, trace: Trace, finished: FinishedRun) -> None:
        vary = self._settings.vary
        if "listing-order" in vary and not probe_records.was_loaded(finished.files.records):
            raise CannotJudge("`vary: listing-order` works through Python, and no Python process loaded the probe.")
        held = "threads" in vary and platforms.threads(trace, finished) == self.threads
        if had := [_VARIED[name] for name in vary if not (held and name == "threads")]:
            self._notes.append(f"Run 2 had {phrases.listed(had)}, as `vary` asks.")
        if held:
            self._notes.append(f"Training kept its {phrases.count(self.threads, 'thread')} under `vary: threads`.")

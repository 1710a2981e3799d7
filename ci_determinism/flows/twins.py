"""A test's own runs, each admitted only if it is sound and comparable with the first."""

import dataclasses

from ci_determinism.execute import gpus, host
from ci_determinism.flows.runs import Runner
from ci_determinism.judge import platforms, soundness
from ci_determinism.model import conditions, phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace
from ci_determinism.traces import probe_records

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
        return (*self.traces[0].notes, *self._notes)

    def fill(self, total: int) -> list[Trace]:
        while len(self.traces) < total:
            self.add()
        return self.traces

    def short_run(self, steps: int) -> Trace:
        """Only what the probe saw of the first steps. It is no twin of the others."""
        trace, _ = self.runner.run("short-run", "Short run", Conditions(stop_after=steps))
        soundness.check_finite(trace, "Short run")
        return trace

    def add(self) -> str:
        """Make one more run, and return its platform."""
        number = len(self.traces) + 1
        varied = self._settings.vary if number == 2 else ()
        changed = Conditions().changed(*(conditions.variation(name, self.threads) for name in varied))
        label = f"Run {number}"
        trace, finished = self.runner.run(f"run-{number}", label, changed)
        if varied:
            self._note_variations(trace, finished)
        if "threads" in varied and self.platform:
            self._admit(trace, finished, label, self.platform)
        else:
            self._admit(
                trace, finished, label, platforms.detect(trace, finished, host.describe(), self._settings, label)
            )
        assert self.platform is not None
        return self.platform

    def _admit(self, trace: Trace, finished: FinishedRun, label: str, platform: str) -> None:
        self.platform = self.platform or platform
        if self.traces:
            soundness.check_finite(trace, label)
            soundness.check_twin(self.traces[0], trace, label)
        else:
            self.threads = platforms.threads(trace, finished, host.describe())
        soundness.check_run(trace, label, self._settings)
        if platform != self.platform:
            raise CannotJudge(f"{label} trained on {platform}, but run 1 on {self.platform}.")
        if platforms.accelerators(trace, finished) and (driver := gpus.inventory().driver):
            versions = trace.provenance.versions | {"driver": driver}
            trace = dataclasses.replace(trace, provenance=trace.provenance.model_copy(update={"versions": versions}))
        self.traces.append(trace)

    def _note_variations(self, trace: Trace, finished: FinishedRun) -> None:
        vary = self._settings.vary
        if "listing-order" in vary and not probe_records.was_loaded(finished.files.records):
            raise CannotJudge("`vary: listing-order` works through Python, and no Python process loaded the probe.")
        held = "threads" in vary and platforms.threads(trace, finished, host.describe()) == self.threads
        if had := [_VARIED[name] for name in vary if not (held and name == "threads")]:
            self._notes.append(f"Run 2 had {phrases.listed(had)}, as `vary` asks.")
        if held:
            self._notes.append(f"Training kept its {phrases.count(self.threads, 'thread')} under `vary: threads`.")

"""What the tests of one job share."""

import functools
import threading
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from ci_determinism.execute.executor import Executor, executor
from ci_determinism.execute.seats import Seats
from ci_determinism.flows.output import Writer
from ci_determinism.model.plan import Plan, Test
from ci_determinism.model.result import Origin
from ci_determinism.model.run import Progress
from ci_determinism.model.trace import Trace

# When many tests fail at once they mostly share a cause, and each explanation costs runs.
_MOST_EXPLAINED = 10


@dataclass(frozen=True)
class Job:
    """`root` is the repository's, or else the current folder."""

    plan: Plan
    root: Path
    origin: Origin
    output: Writer
    progress: Progress
    interrupted: threading.Event
    seats: Seats
    started: float = field(default_factory=time.time)
    _explanations: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MOST_EXPLAINED))
    _runs: dict[str, list[Trace]] = field(default_factory=dict)

    def executor(self, test: Test) -> AbstractContextManager[Executor]:
        return executor(test, self.seats, self.interrupted, functools.partial(self.progress.note, test.name))

    def may_explain(self) -> bool:
        return self._explanations.acquire(blocking=False)

    def remember(self, name: str, runs: list[Trace]) -> None:
        """Keeps a test's runs if another test must equal them."""
        if name in self.plan.partners:
            self._runs[name] = runs

    def remembered(self, name: str) -> list[Trace]:
        return self._runs.get(name, [])

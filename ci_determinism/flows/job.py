"""What the tests of one job share."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from ci_determinism.flows.output import Writer
from ci_determinism.model.run import Progress
from ci_determinism.model.settings import Plan

# When many tests fail at once they mostly share a cause, and each explanation costs runs.
_MOST_EXPLAINED = 10


@dataclass(frozen=True)
class Job:
    """`root` is the repository's, or else the current folder."""

    plan: Plan
    root: Path
    output: Writer
    progress: Progress
    interrupted: threading.Event
    _explanations: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MOST_EXPLAINED))

    def may_explain(self) -> bool:
        return self._explanations.acquire(blocking=False)

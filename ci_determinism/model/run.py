"""A run of a test's command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from ci_determinism.model.result import TestResult
from ci_determinism.model.trace import Accelerator

# "stopped" means that `stop_after` was reached.
Ending = Literal["exited", "stopped", "timed-out", "interrupted"]


@dataclass(frozen=True)
class RunFiles:
    folder: Path
    log: Path

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @property
    def records(self) -> Path:
        return self.folder / "records"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.jsonl"


@dataclass(frozen=True)
class FinishedRun:
    files: RunFiles
    ending: Ending
    status: int | None
    seconds: float
    variables: dict[str, str]
    applied: tuple[str, ...]
    gpus_in_use: tuple[Accelerator, ...]


@dataclass(frozen=True)
class Host:
    """The machine as the runner sees it. A trainer's own account of it takes precedence."""

    architecture: str
    vendor: str
    instruction_set: str
    cores: int


class Progress(Protocol):
    def test_started(self, name: str) -> None: ...
    def run_started(self, label: str, expected_steps: int | None) -> None: ...
    def run_advanced(self, steps: int) -> None: ...
    def run_finished(self, summary: str, log_tail: str) -> None: ...
    def soak_advanced(self, done: int, total: int | None, odd: int, seconds_left: float) -> None: ...
    def soak_finished(self) -> None: ...
    def test_finished(self, result: TestResult) -> None: ...

"""Progress: a live line in a terminal, plain lines elsewhere, and groups in GitHub Actions."""

import datetime
import secrets
import time
from typing import TYPE_CHECKING

from rich.text import Text

from ci_determinism.model.result import TestResult
from ci_determinism.report import escaping, terminal
from ci_determinism.report.console import Printer, in_actions

if TYPE_CHECKING:
    import rich.progress
    import rich.status

_PLAIN_INTERVAL_SECONDS = 30
_SOAK_INTERVAL_SECONDS = 10


class Reporter:
    """Progress goes to standard error, and each test's result to `results`."""

    def __init__(self, results: Printer, accept_options: str = "") -> None:
        self._results = results
        self._accept_options = accept_options
        # A job's log keeps the order of lines only within one stream.
        self._progress = results if in_actions() else Printer(stderr=True)
        self._name = self._label = ""
        self._last_line = 0.0
        self._bar: rich.progress.Progress | None = None
        self._status: rich.status.Status | None = None

    def test_started(self, name: str) -> None:
        self._name = name
        if in_actions():
            self._progress.command(f"::group::{escaping.command_data(escaping.inert(name))}")

    def run_started(self, label: str, expected_steps: int | None) -> None:
        self._label = f"{self._name}: {label[:1].lower()}{label[1:]}"
        self._last_line = time.monotonic()
        if self._progress.console.is_interactive and not in_actions():
            self._bar = self._new_bar(expected_steps)

    def run_advanced(self, steps: int) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=steps)
        elif time.monotonic() - self._last_line >= _PLAIN_INTERVAL_SECONDS:
            self._last_line = time.monotonic()
            self._progress.line(f"{self._label}: step {steps}")

    def run_finished(self, summary: str, log_tail: str) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
        self._progress.line(f"{self._label}: {summary}", "dim")
        if in_actions() and log_tail:
            token = secrets.token_hex(16)
            self._progress.command(f"::stop-commands::{token}")
            self._progress.line(log_tail, indent=2)
            self._progress.command(f"::{token}::")

    def soak_advanced(self, done: int, total: int | None, odd: int, seconds_left: float) -> None:
        left = datetime.timedelta(seconds=round(seconds_left))
        text = f"{self._name}: run {done:,}{f' of {total:,}' if total else ''}, {odd:,} odd, about {left} left"
        if self._progress.console.is_interactive and not in_actions():
            self._status = self._status or self._progress.console.status("")
            self._status.update(Text(escaping.printable(text)))
            self._status.start()
        elif done == 1 or time.monotonic() - self._last_line >= _SOAK_INTERVAL_SECONDS:
            self._last_line = time.monotonic()
            self._progress.line(text)

    def soak_finished(self) -> None:
        if self._status:
            self._status.stop()
            self._status = None

    def test_finished(self, result: TestResult) -> None:
        if in_actions():
            self._progress.command("::endgroup::")
        terminal.show_test(self._results, result, self._accept_options)

    def _new_bar(self, expected_steps: int | None) -> "rich.progress.Progress":
        from rich import progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("step {task.completed}" + (" of {task.total}" if expected_steps else "")),
            progress.TimeElapsedColumn(),
            console=self._progress.console,
            transient=True,
            refresh_per_second=4,
        )
        bar.add_task(self._label, total=expected_steps)
        bar.start()
        return bar

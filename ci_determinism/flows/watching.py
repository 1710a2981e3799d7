"""Follows a test's runs: shows their progress, and says when one has made enough steps."""

import os
import time
from pathlib import Path

from ci_determinism.execute import logs
from ci_determinism.model.run import RunProgress
from ci_determinism.model.settings import TestSettings
from ci_determinism.traces.live import LiveCount

# After `stop_after`, a trainer gets this long to run its own clean-up.
_CLEAN_UP_SECONDS = 15.0
# A program without the probe is ended from outside; its slower ranks get this long to write the last step.
_CATCH_UP_SECONDS = 0.5
# Each look takes a core from training, whose other threads then wait too.
_PROGRESS_SECONDS = 1.0


class Watcher:
    def __init__(self, settings: TestSettings, progress: RunProgress | None = None) -> None:
        self._settings = settings
        self._progress = progress
        self._next_look = 0.0
        self.log_tail = ""

    def watch(self, live: LiveCount) -> float | None:
        stop_after = self._settings.stop_after
        if stop_after is None and time.monotonic() < self._next_look:
            return None
        self._next_look = time.monotonic() + _PROGRESS_SECONDS
        steps = live.update()
        if self._progress:
            self._progress.advanced(steps)
        if stop_after is None:
            return None
        if live.probed:
            return _CLEAN_UP_SECONDS if live.all_ranks_stopped() else None
        return _CATCH_UP_SECONDS if steps > stop_after else None

    def finish(self, log: Path, summary: str) -> str:
        """Returns the end of the log."""
        self.log_tail = logs.tail(log, os.environ | self._settings.env) if log.exists() else ""
        if self._progress:
            self._progress.finished(summary, self.log_tail)
        return self.log_tail

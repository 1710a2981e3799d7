"""How a trainer process ends. Its exit status may never reach the runner, behind `|| true` or a careless parent."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn


class ExitWatch:
    """Calls `ended` with the crash, or with None."""

    def __init__(self, ended: Callable[[str | None], None]) -> None:
        self._ended = ended
        self._status: Any = None
        exit_now, exit_gently = os._exit, sys.exit

        # Forked children leave through os._exit, which skips atexit.
        def _exit(status: int) -> NoReturn:
            ended(f"exit status {status}" if status else None)
            exit_now(status)

        # Spawned children turn an exception into this call.
        def exit(status: Any = None, /) -> NoReturn:
            self._status = status
            exit_gently(status)

        os._exit, sys.exit = _exit, exit
        atexit.register(self._at_exit)

    def still_training(self) -> None:
        """Any earlier exit was caught."""
        self._status = None

    def _at_exit(self) -> None:
        # pytest sets last_value for tests that it expected to fail, and judges them by its own exit status.
        error = None if "_pytest" in sys.modules else getattr(sys, "last_value", None)
        if error is not None:
            self._ended(type(error).__name__)
        else:
            self._ended(f"exit status {self._status if isinstance(self._status, int) else 1}" if self._status else None)

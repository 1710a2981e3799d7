"""Keeping hold of everything that a command starts."""

import contextlib
import ctypes
import os
import sys
import time
from types import TracebackType

import psutil

# GitHub kills a cancelled step after 10 s, and a result must be written before then.
_GRACE_SECONDS = 2.5
_KILL_SECONDS = 1.5
_PR_SET_CHILD_SUBREAPER = 36


class Descendants:
    """Ends, on leaving the block, all processes started within it.

    A process group would not do: torchrun gives its workers sessions of their own, and daemons leave their parents.
    """

    def __enter__(self) -> "Descendants":
        if sys.platform == "linux":
            # Orphans become our children instead of init's, so they stay in the tree.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._earlier = set(psutil.Process().children(recursive=True))
        self._seen: set[psutil.Process] = set()
        return self

    def alive(self) -> list[psutil.Process]:
        for child in set(psutil.Process().children()) - self._earlier:
            with contextlib.suppress(psutil.Error):
                self._seen.update([child], child.children(recursive=True))
        self._seen = set(filter(_running, self._seen))
        return list(self._seen)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        for process in self.alive():
            with contextlib.suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._seen and self.alive() and time.monotonic() < deadline:
            time.sleep(0.02)
        # Listed anew each time, because a process may fork between the listing and the signal.
        while (survivors := self.alive()) and time.monotonic() < deadline + _KILL_SECONDS:
            for process in survivors:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
        # Only now: reaping earlier could take the command's exit status from whoever waits for it.
        for child in set(psutil.Process().children()) - self._earlier:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child.pid, os.WNOHANG)


def _running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

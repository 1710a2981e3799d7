"""Signals become a flag, so that they never cut a clean-up or the writing of a result short."""

import contextlib
import signal
import threading
from collections.abc import Iterator

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    requested = threading.Event()
    # Under nohup, a hang-up is meant to be ignored.
    heard = [each for each in SIGNALS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]
    previous = {each: signal.signal(each, lambda *_: requested.set()) for each in heard}
    try:
        yield requested
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)

"""Doing several things at once, each of which mostly waits for a command."""

import itertools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ci_determinism.execute import processes

_Item = TypeVar("_Item")


def each(items: Iterable[_Item], work: Callable[[_Item], object], lanes: int) -> None:
    """Items are taken as lanes come free, so there may be no end to them. After an error no new one is taken."""
    waiting, lock, failed = iter(items), threading.Lock(), threading.Event()

    def lane() -> None:
        while not failed.is_set():
            try:
                with lock:
                    taken = list(itertools.islice(waiting, 1))
                if not taken:
                    return
                work(taken[0])
            except BaseException:
                failed.set()
                raise

    if lanes <= 1:
        lane()
        return
    with processes.side_by_side(), ThreadPoolExecutor(lanes) as pool:
        for running in [pool.submit(lane) for _ in range(lanes)]:
            running.result()

"""Ending a long training after `stop_after` steps."""

from __future__ import annotations

import time
from pathlib import Path

from . import contract

_PATIENCE_SECONDS = 60


def steps_before(folder: str, rank: int) -> int:
    """The steps that earlier trainer processes of this run made as this rank."""
    journals = (path.read_bytes() for path in Path(folder).glob(contract.trainer_prefix(rank) + "*"))
    return sum(journal.count(contract.STEP_LINE) or journal.count(contract.PASS_LINE) for journal in journals)


def meet_other_ranks(folder: str, rank: int, world: int) -> None:
    """A rank that left early would break the collective that a slower one is still in."""
    markers = [Path(folder, f"{contract.STOPPED_PREFIX}{each}") for each in range(world)]
    markers[rank].write_text(str(world), encoding="utf-8")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and not all(marker.exists() for marker in markers):
        time.sleep(0.01)

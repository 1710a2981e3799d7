"""Where runs of different lengths first part, bit for bit."""

from collections.abc import Sequence
from typing import NamedTuple

from ci_determinism.model.trace import MAX_STEP, Key, Trace


class Position(NamedTuple):
    """Reported metrics number their steps as they like, so they come after all that the probe saw."""

    reported: bool
    step: int
    order: int

    @classmethod
    def of(cls, key: Key, step: int) -> "Position":
        return cls(key.kind == "metric", step, key.order[0])

    def at_end_of(self, steps: int) -> "Position":
        """After all that so many steps record. Reported metrics count only if the difference is among them."""
        return Position(self.reported, MAX_STEP if self.reported else steps, MAX_STEP)


def between(first: Trace, second: Trace) -> Position | None:
    found = []
    for key in first.series.keys() & second.series.keys():
        if key.kind != "evidence":
            pairs = zip(first.series[key], second.series[key], strict=False)
            found += [next((Position.of(key, min(a[0], b[0])) for a, b in pairs if a != b), None)]
    return min(filter(None, found), default=None)


def earliest_pair(traces: Sequence[Trace]) -> tuple[Position, int, int] | None:
    pairs = ((between(traces[i], traces[j]), i, j) for j in range(len(traces)) for i in range(j))
    return min(((position, i, j) for position, i, j in pairs if position), default=None)


def among(traces: Sequence[Trace]) -> Position | None:
    pair = earliest_pair(traces)
    return pair[0] if pair else None


def outcome(trace: Trace, until: Position) -> int:
    """Equal for runs that agree up to and at a position."""
    keys = sorted(key for key in trace.series if key.kind != "evidence")
    points = ((key, point) for key in keys for point in trace.series[key] if Position.of(key, point[0]) <= until)
    return hash(tuple(points))

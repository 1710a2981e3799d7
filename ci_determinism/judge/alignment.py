"""Two series, value beside value."""

import heapq
import itertools
import math
from collections.abc import Iterator

from ci_determinism.model import precision
from ci_determinism.model.settings import Tolerance
from ci_determinism.model.trace import Series, Value

Pair = tuple[int, Value | None, Value | None]


def aligned(reference: Series, other: Series) -> Iterator[Pair]:
    if reference.steps == other.steps:
        yield from zip(reference.steps, reference.values, other.values, strict=True)
        return
    merged = heapq.merge(
        ((step, 0, values) for step, values in reference.by_step()),
        ((step, 1, values) for step, values in other.by_step()),
    )
    for step, entries in itertools.groupby(merged, key=lambda entry: entry[0]):
        values = {side: values for _, side, values in entries}
        for a, b in itertools.zip_longest(values.get(0, ()), values.get(1, ())):
            yield step, a, b


def same(a: Value, reference: Series, b: Value, other: Series) -> bool:
    if reference.precision == other.precision == precision.EXACT:
        return a == b and (reference.key.kind == "metric" or math.copysign(1, a) == math.copysign(1, b))
    return precision.agree(a, precision.parse(reference.precision), b, precision.parse(other.precision))


def tolerated(a: Value, b: Value, tolerance: Tolerance) -> bool:
    return not tolerance.exact and abs(a - b) <= tolerance.atol + tolerance.rtol * abs(a)

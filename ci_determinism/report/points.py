"""A stored curve as points that are safe to draw."""

import itertools
from typing import NamedTuple

from ci_determinism.model.result import Curve
from ci_determinism.model.trace import MAX_STEP

_MOST = 400


class Point(NamedTuple):
    step: int
    reference: float | None
    other: float | None
    relative: float


def of(curve: Curve | None) -> list[Point]:
    """In order of step and bounded in number, even if the curve's lists are out of order or differ in length."""
    if curve is None:
        return []
    columns = zip(
        curve.steps,
        itertools.chain(curve.reference, itertools.repeat(None)),
        itertools.chain(curve.other, itertools.repeat(None)),
        itertools.chain(curve.relative, itertools.repeat(0.0)),
        strict=False,
    )
    by_step = {column[0]: Point(*column) for column in columns if abs(column[0]) <= MAX_STEP}
    return [by_step[step] for step in sorted(by_step)[:: len(by_step) // _MOST + 1]]

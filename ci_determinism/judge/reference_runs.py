"""Several runs as one Trace, which holds at each step one value for each run."""

import dataclasses
import math
from collections.abc import Sequence

from ci_determinism.model import precision
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.trace import Key, Series, Trace


def merged(runs: Sequence[Trace]) -> Trace:
    """A step with several losses counts by their mean, since overflows make their number vary."""
    series = {}
    for key in runs[0].numbers:
        by_run = [{step: _mean(values) for step, values in run.series[key].by_step()} for run in runs]
        if any(each.keys() != by_run[0].keys() for each in by_run):
            raise CannotJudge(f"The runs recorded `{key.name}` at different steps.")
        points = ((step, each[step]) for step in by_run[0] for each in by_run)
        series[key] = Series(key, points, _finest(key, runs))
    return dataclasses.replace(runs[0], series=series, algorithm=None, reference_runs=len(runs))


def _mean(values: list[float]) -> float:
    return values[0] if len(values) == 1 else math.fsum(value / len(values) for value in values)


def _finest(key: Key, runs: Sequence[Trace]) -> str:
    """A run whose values happen to be round only seems coarser."""
    return min((run.series[key].precision for run in runs), key=lambda text: precision.parse(text).unit(1.0))

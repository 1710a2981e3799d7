"""The file named by CI_DETERMINISM_METRICS to a Trace."""

import json
from pathlib import Path
from typing import Any

from ci_determinism.model.errors import InputError
from ci_determinism.model.trace import MAX_STEP, Key, Series, Trace
from ci_determinism.probe import contract
from ci_determinism.traces import lines
from ci_determinism.traces.metric_names import measures_the_machine

_LABEL = f"The `{contract.METRICS_VARIABLE}` file"


def read(path: Path, limit: int | None) -> Trace | None:
    """None when nothing was written. With a limit, each rank's first `limit` steps are read."""
    if not path.exists():
        return None
    points: dict[Key, dict[int, float]] = {}
    steps: dict[int, set[int]] = {}
    left_out: set[str] = set()
    for number, line in lines.numbered(path, _LABEL):
        where = f"{_LABEL}, line {number}"
        step, rank, values = _row(line, where)
        seen = steps.setdefault(rank, set())
        if len(seen) == limit and step not in seen:
            # Training is ended at any moment after this line, so the rest may be cut.
            if all(len(each) == limit for each in steps.values()):
                break
            continue
        seen.add(step)
        for name, value in values.items():
            if measures_the_machine(name):
                left_out.add(name)
            elif repr(earlier := points.setdefault(Key("metric", name, rank), {}).setdefault(step, value)) != repr(
                value
            ):
                raise InputError(
                    f"{where}: step {step} has two values of `{name}`, {earlier!r} and {value!r}. "
                    'If several ranks write, add a "rank" field to each line.'
                )
    notes = (f"Not compared, as timings or memory: {', '.join(sorted(left_out))}.",) if left_out else ()
    series = {key: Series(key, sorted(values.items())) for key, values in points.items()}
    return Trace(series, notes=notes) if series else None


def _row(line: str, where: str) -> tuple[int, int, dict[str, float]]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON: `{line.strip()[:100]}`") from error
    if not isinstance(row, dict) or "step" not in row:
        raise InputError(f'{where}: expected an object with a "step", such as `{{"step": 1, "loss": 2.31}}`.')
    step, rank = _whole(row.pop("step"), where), _whole(row.pop("rank", 0), where)
    # JavaScript and many other languages write NaN as null. For other metrics it means "not measured".
    if row.get("loss", 0) is None:
        row["loss"] = "nan"
    return step, rank, {name: number for name, value in row.items() if (number := _number(value)) is not None}


def _whole(value: Any, where: str) -> int:
    number = value if type(value) is int else _number(value)
    if number is None or not 0 <= number <= MAX_STEP or number != int(number):
        raise InputError(f"{where}: a step or rank must be a whole number from 0 up, not {value!r}.")
    return int(number)


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None

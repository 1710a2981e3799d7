"""Gathers a source's points into series, and notes what is wrong with them."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

from ci_determinism.model import precision
from ci_determinism.model.trace import MAX_STEP, Key, Series, Trace
from ci_determinism.traces.digits import Digits

MAX_SERIES = 20_000


@dataclass(frozen=True)
class Problem:
    """A fault of the whole source, or of one metric. `cut` marks an end that a stopped run would leave."""

    text: str
    metric: str | None = None
    cut: bool = False


@dataclass(frozen=True)
class Source:
    """All that a file or folder holds. Its problems are warnings to `inspect`, and errors to everything else."""

    kind: str
    label: str
    trace: Trace
    problems: tuple[Problem, ...] = ()
    preset: str | None = None
    # Whether its metrics were chosen by whoever wrote them, so that all count and not only losses.
    deliberate: bool = False

    @property
    def description(self) -> str:
        return f"{self.preset} log" if self.preset else self.kind

    def allowing_cut_end(self) -> "Source":
        return dataclasses.replace(self, problems=tuple(problem for problem in self.problems if not problem.cut))


@dataclass
class _Column:
    series: Series
    digits: Digits = field(default_factory=Digits)
    declared: str | None = None
    ordered: bool = True


class Collector:
    def __init__(self, kind: str, label: str) -> None:
        self._kind = kind
        self.label = label
        self._columns: dict[tuple[str, int], _Column] = {}
        self._problems: dict[tuple[str | None, bool], Problem] = {}

    def add(self, name: str, step: int, written: str | float, rank: int = 0, known: str | None = None) -> None:
        """Add a number or its text; raises ValueError for other text. `known` is the precision that a format fixes."""
        value = float(written)
        column = self._columns.get((name, rank)) or self._new_column(name, rank)
        if column is None or not 0 <= step <= MAX_STEP:
            self.problem(f"holds more than {MAX_SERIES:,} series" if column is None else f"step {step} is out of range")
            return
        steps = column.series.steps
        if steps and step <= steps[-1]:
            column.ordered = False
        steps.append(step)
        column.series.values.append(value)
        if known:
            column.declared = (
                known if column.declared in (None, known) else precision.coarser(known, column.declared, 1)
            )
        elif not column.digits.full and math.isfinite(value):
            column.digits.see(written if isinstance(written, str) else repr(written))

    def has(self, name: str) -> bool:
        return any(name == each for each, _ in self._columns)

    def problem(self, text: str, metric: str | None = None, *, line: int | None = None, cut: bool = False) -> None:
        where = f"{self.label}, line {line}" if line else self.label
        self._problems.setdefault((metric, cut), Problem(f"{where}: {text}.", metric, cut))

    def finish(self, *notes: str) -> Source:
        series = {column.series.key: self._finished(column) for column in self._columns.values() if column.series.steps}
        return Source(self._kind, self.label, Trace(series, notes=notes), tuple(self._problems.values()))

    def _new_column(self, name: str, rank: int) -> _Column | None:
        if len(self._columns) >= MAX_SERIES:
            return None
        # JSON can spell half a character, which no output could then be encoded with.
        key = Key("metric", name.encode(errors="replace").decode(), rank)
        return self._columns.setdefault((name, rank), _Column(Series(key)))

    def _finished(self, column: _Column) -> Series:
        series = column.series if column.ordered else self._in_order(column.series)
        series.precision = column.declared or str(column.digits.precision(series.values))
        if series.precision == precision.FLOAT32 and not column.declared:
            return Series(series.key, ((step, precision.to_float32(value)) for step, value in series), series.precision)
        return series

    def _in_order(self, series: Series) -> Series:
        """A point that is merely repeated, as when each rank prints it, counts once."""
        ordered = Series(series.key)
        for step, value in sorted(series, key=lambda point: point[0]):
            if ordered.steps and ordered.steps[-1] == step:
                if repr(ordered.values[-1]) == repr(value):
                    continue
                self.problem(
                    f"step {step} has two values of `{series.key.name}`, {ordered.values[-1]!r} and {value!r}, "
                    "as when several runs, or several ranks without a `rank`, write to one place",
                    series.key.name,
                )
            ordered.append(step, value)
        return ordered


def with_trace(source: Source, **changes: Any) -> Source:
    return dataclasses.replace(source, trace=dataclasses.replace(source.trace, **changes))

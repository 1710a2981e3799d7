"""Two traces to a Comparison."""

import heapq
import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ci_determinism.model.result import Comparison, Curve, Difference, Shown
from ci_determinism.model.settings import Tolerance
from ci_determinism.model.trace import Key, Series, Trace, Value, fingerprint_text

CURVE_POINTS = 200

_Pair = tuple[int, Value | None, Value | None]


@dataclass
class _Finding:
    key: Key
    first: Difference | None = None
    steps: set[int] = field(default_factory=set)
    max_rel: float = 0.0


def compare(
    reference: Trace, other: Trace, gating: Collection[Key], tolerance: Tolerance, sides: tuple[str, str]
) -> Comparison:
    """A value of a gating series that only one side has is a difference. The other series are evidence."""
    keys = sorted(gating, key=lambda key: key.order)
    pairs = {key: (reference.series.get(key, Series(key)), other.series.get(key, Series(key))) for key in keys}
    steps = {step for pair in pairs.values() for series in pair for step in series.steps}
    if not steps:
        raise ValueError("a comparison of nothing must not come out equal")
    findings = [_examine(*pair, tolerance) for pair in pairs.values()]
    numbers = [finding for finding in findings if finding.key.is_number]
    drawn = _earliest(numbers) or next(iter(numbers), None)
    first, first_number = _earliest(findings), _earliest(numbers)
    return Comparison(
        equal=first is None,
        steps=len(reference.steps() & other.steps()),
        differing_steps=len(set().union(*(finding.steps for finding in findings))),
        max_rel=max(finding.max_rel for finding in findings),
        precision="exact",
        first=first.first if first else None,
        first_number=first_number.first if first_number else None,
        sides=sides,
        lengths=(len(reference.steps()), len(other.steps())),
        signals=tuple(dict.fromkeys(key.name for key in keys)),
        ranks=len({key.rank for key in keys}),
        rtol=tolerance.rtol,
        atol=tolerance.atol,
        evidence=_evidence(reference, other, set(keys)),
        curve=_curve(*pairs[drawn.key]) if drawn else None,
    )


def relative_difference(a: float, b: float) -> float:
    """Relative to the larger size, so that it is finite beside a zero."""
    size = max(abs(a), abs(b))
    return 0.0 if a == b else abs(a - b) / size if size < 1e300 else abs(a / size - b / size)


def _earliest(findings: list[_Finding]) -> _Finding | None:
    differing = [(finding.first.step, finding.key.order, finding) for finding in findings if finding.first]
    return min(differing, key=lambda entry: entry[:2])[2] if differing else None


def _examine(reference: Series, other: Series, tolerance: Tolerance) -> _Finding:
    key = reference.key
    finding = _Finding(key)
    if reference.identical(other):
        return finding
    for step, a, b in _aligned(reference, other):
        if a is not None and b is not None:
            if key.is_number:
                finding.max_rel = max(finding.max_rel, relative_difference(a, b))
            if _close(a, b, tolerance) if key.is_number else a == b:
                continue
        finding.steps.add(step)
        finding.first = finding.first or _difference(key, (step, a, b))
    return finding


def _close(reference: float, other: float, tolerance: Tolerance) -> bool:
    if tolerance.exact:
        return reference == other and math.copysign(1, reference) == math.copysign(1, other)
    return abs(reference - other) <= tolerance.atol + tolerance.rtol * abs(reference)


def _aligned(reference: Series, other: Series) -> Iterator[_Pair]:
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


def _difference(key: Key, pair: _Pair) -> Difference:
    def shown(value: Value | None) -> Shown:
        return value if value is None or key.is_number else fingerprint_text(value)

    return Difference(step=pair[0], signal=key.name, rank=key.rank, values=(shown(pair[1]), shown(pair[2])))


def _evidence(reference: Trace, other: Trace, gating: set[Key]) -> tuple[Difference, ...]:
    """Where each series that does not gate first differs, earliest first."""
    comparable = reference.algorithm == other.algorithm
    found = []
    for key in (reference.series.keys() & other.series.keys()) - gating:
        a, b = reference.series[key], other.series[key]
        if (comparable or key.is_number) and not a.identical(b):
            differing = (pair for pair in _aligned(a, b) if None not in pair and pair[1] != pair[2])
            if pair := next(differing, None):
                found.append((pair[0], key.order, _difference(key, pair)))
    earliest: dict[str, Difference] = {}
    for _, _, difference in sorted(found, key=lambda entry: entry[:2]):
        earliest.setdefault(difference.signal, difference)
    return tuple(earliest.values())


def _curve(reference: Series, other: Series) -> Curve:
    count = len(set(reference.steps) | set(other.steps))
    by_step = enumerate(itertools.groupby(_aligned(reference, other), key=lambda pair: pair[0]))
    buckets: dict[int, tuple[int, float | None, float | None, float]] = {}
    for index, (step, group) in by_step:
        pairs = list(group)
        bucket = index * CURVE_POINTS // count
        relative = max((relative_difference(a, b) for _, a, b in pairs if a is not None and b is not None), default=0.0)
        # A bucket is drawn by its first step, but a difference anywhere in it must show.
        fresh = (step, _mean([a for _, a, _ in pairs]), _mean([b for _, _, b in pairs]), 0.0)
        first_step, a, b, peak = buckets.get(bucket, fresh)
        buckets[bucket] = (first_step, a, b, max(peak, relative))
    steps, first, second, relatives = zip(*buckets.values(), strict=True)
    return Curve(name=reference.key.name, steps=steps, reference=first, other=second, relative=relatives)


def _mean(values: list[Value | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(value / len(present) for value in present) if present else None

"""Two traces to a Comparison."""

import bisect
import heapq
import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ci_determinism.model import precision
from ci_determinism.model.precision import relative_difference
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
    coarsest = {key: _coarser(*pair) for key, pair in pairs.items()}
    rounded = {key: each for key, each in coarsest.items() if each != precision.EXACT}
    return Comparison(
        equal=first is None,
        steps=len(reference.steps() & other.steps()),
        differing_steps=len(set().union(*(finding.steps for finding in findings))),
        max_rel=max(finding.max_rel for finding in findings),
        precision=rounded.get(drawn.key, precision.EXACT) if drawn else precision.EXACT,
        rounded={_name(key, pairs): each for key, each in rounded.items()},
        first=first.first if first else None,
        first_number=first_number.first if first_number else None,
        sides=sides,
        lengths=(len(reference.steps()), len(other.steps())),
        signals=tuple(dict.fromkeys(_name(key, pairs) for key in keys)),
        ranks=len({key.rank for key in keys}),
        rtol=tolerance.rtol,
        atol=tolerance.atol,
        evidence=_evidence(reference, other, set(keys)),
        curve=_curve(*pairs[drawn.key]) if drawn else None,
    )


def _name(key: Key, others: Collection[Key]) -> str:
    return "reported loss" if key.kind == "metric" and key._replace(kind="loss") in others else key.name


def _coarser(reference: Series, other: Series) -> str:
    return precision.coarser(reference.precision, other.precision, next(iter(reference.values or other.values), 1))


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
            if _same(a, reference, b, other):
                continue
            if key.is_number:
                finding.max_rel = max(finding.max_rel, relative_difference(a, b))
                if not tolerance.exact and abs(a - b) <= tolerance.atol + tolerance.rtol * abs(a):
                    continue
        finding.steps.add(step)
        if finding.first is None:
            finding.first = _difference(
                key, (step, a, b), at_or_before=None not in (a, b) and _after_gap(reference, step)
            )
    return finding


def _same(a: Value, reference: Series, b: Value, other: Series) -> bool:
    if reference.precision == other.precision == precision.EXACT:
        return a == b and math.copysign(1, a) == math.copysign(1, b)
    return precision.agree(a, precision.parse(reference.precision), b, precision.parse(other.precision))


def _after_gap(series: Series, step: int) -> bool:
    """A logged value only shows that training had parted by then."""
    index = bisect.bisect_left(series.steps, step)
    return series.key.kind == "metric" and (index == 0 or series.steps[index - 1] < step - 1)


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


def _difference(key: Key, pair: _Pair, at_or_before: bool = False) -> Difference:
    def shown(value: Value | None) -> Shown:
        return value if value is None or key.is_number else fingerprint_text(value)

    return Difference(
        step=pair[0], signal=key.name, rank=key.rank, values=(shown(pair[1]), shown(pair[2])), at_or_before=at_or_before
    )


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
        both = ((a, b) for _, a, b in pairs if a is not None and b is not None)
        relative = max((relative_difference(a, b) for a, b in both if not _same(a, reference, b, other)), default=0.0)
        # A bucket is drawn by its first step, but a difference anywhere in it must show.
        fresh = (step, _mean([a for _, a, _ in pairs]), _mean([b for _, _, b in pairs]), 0.0)
        first_step, a, b, peak = buckets.get(bucket, fresh)
        buckets[bucket] = (first_step, a, b, max(peak, relative))
    steps, first, second, relatives = zip(*buckets.values(), strict=True)
    return Curve(name=reference.key.name, steps=steps, reference=first, other=second, relative=relatives)


def _mean(values: list[Value | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(value / len(present) for value in present) if present else None

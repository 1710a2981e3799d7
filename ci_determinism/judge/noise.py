"""New runs against reference runs, for training that cannot repeat. Both come as merged traces."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ci_determinism.judge import exact_steps
from ci_determinism.judge.exact_steps import Point
from ci_determinism.judge.stats import permutation
from ci_determinism.model import phrases, precision
from ci_determinism.model.noise import NoiseTest, Spread, smallest_p
from ci_determinism.model.result import Comparison, Curve, Difference, Verdict
from ci_determinism.model.settings import Noise
from ci_determinism.model.trace import Key, Trace

# Longer series are tested by the means of this many stretches, and by their last value.
_MOST_COLUMNS = 200
_MOST_SPREADS = 8
_MOST_DRAWN_RUNS = 10
# A run strays if it is off by this many times the widest range of the reference runs, and by this share of the value.
_STRAY_RANGES = 20
_STRAY_SHARE = 0.01
_FEWEST_FOR_A_RANGE = 5


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    message: str
    comparison: Comparison | None
    test: NoiseTest


def judge(reference: Trace, new: Trace, noise: Noise, side: str = "golden") -> Finding:
    sizes = reference.reference_runs, new.reference_runs
    known = NoiseTest(reference_runs=sizes[0], runs=sizes[1], alpha=noise.alpha)
    if smallest_p(*sizes) > noise.alpha:
        held = f"The {side} holds {phrases.count(sizes[0], 'run')}"
        return Finding(
            "inconclusive", f"{held}, too few to reach alpha {noise.alpha:g} with {sizes[1]} new.", None, known
        )
    if mismatch := _other_shape(reference, new):
        step = mismatch.step
        comparison = _comparison(reference, new, {}, mismatch, side)
        lengths = "{} steps against {}".format(*comparison.lengths)
        return Finding("drift", f"Only one side has `{mismatch.signal}` at step {step}: {lengths}.", comparison, known)
    series = {key: list(_points(reference, new, key)) for key in reference.numbers}
    columns = [point for points in series.values() for point in _stretches(points) if point.varies]
    values = [permutation.standardised([*point.reference, *point.new], point.resolution) for point in columns]
    outcome = permutation.test(values, sizes[1], noise.alpha) if values else None
    spreads = tuple(_spreads(series, noise.alpha, outcome.critical if outcome else 0))
    test = known.model_copy(
        update={
            "p_value": outcome and outcome.p_value,
            "exact_values": sum(point.is_agreed for points in series.values() for point in points),
            "spreads": spreads[:_MOST_SPREADS],
        }
    )
    broken = min(filter(None, map(exact_steps.first_broken, series.values())), key=lambda each: each.step, default=None)
    if broken:
        return Finding("drift", _broken(broken), _comparison(reference, new, series, broken.difference(), side), test)
    if outcome and outcome.p_value <= noise.alpha:
        worst = columns[outcome.column]
        return Finding(
            "drift", _shifted(worst, test), _comparison(reference, new, series, worst.difference(), side), test
        )
    comparison = _comparison(reference, new, series, None, side)
    if stray := next(filter(None, map(_stray, series.values())), None):
        return Finding("inconclusive", _strayed(stray, test), comparison, test.model_copy(update={"stray": True}))
    if blind := _too_blind(spreads, noise):
        return Finding("inconclusive", f"{_no_shift(test, comparison)} {blind}", comparison, test)
    return Finding("pass", _no_shift(test, comparison), comparison, test)


def _other_shape(reference: Trace, new: Trace) -> Difference | None:
    found = []
    for key in reference.series.keys() | new.series.keys():
        sides = [dict(trace.series.get(key, ())) for trace in (reference, new)]
        if odd := sides[0].keys() ^ sides[1].keys():
            values = sides[0].get(min(odd)), sides[1].get(min(odd))
            found.append(Difference(step=min(odd), signal=key.name, rank=key.rank, values=values))
    return min(found, key=lambda each: (each.step, each.signal, each.rank), default=None)


def _points(reference: Trace, new: Trace, key: Key) -> Iterator[Point]:
    ours, theirs = reference.series[key], new.series[key]
    written = precision.parse(precision.coarser(ours.precision, theirs.precision, ours.values[0]))
    if written.kind == precision.EXACT and all(value == precision.to_float32(value) for value in ours.values):
        written = precision.parse(precision.FLOAT32)
    for (step, before), (_, now) in zip(ours.by_step(), theirs.by_step(), strict=True):
        yield Point(key, step, before, now, written.unit(before[0]) or math.ulp(before[0]))


def _stretches(points: list[Point]) -> list[Point]:
    if len(points) <= _MOST_COLUMNS:
        return points
    edges = [index * len(points) // _MOST_COLUMNS for index in range(_MOST_COLUMNS + 1)]
    return [*(Point.mean_of(points[start:end]) for start, end in itertools.pairwise(edges)), points[-1]]


def _spreads(series: dict[Key, list[Point]], alpha: float, critical: float) -> Iterator[Spread]:
    lowest_ranks = {key.name: points for key, points in reversed(series.items())}
    for name in dict.fromkeys(key.name for key in series):
        last = next((point for point in reversed(lowest_ranks[name]) if not point.is_agreed), lowest_ranks[name][-1])
        deviation = statistics.stdev(last.reference)
        # A curve shows a shift at many steps. A lone value must outdo what chance makes of all the others.
        lone = len(lowest_ranks[name]) == 1
        visible = permutation.visible_shift(len(last.reference), len(last.new), alpha, critical * lone)
        yield Spread(
            name=name,
            step=last.step,
            mean=last.means[0],
            deviation=deviation,
            new_mean=last.means[1],
            visible=visible * deviation,
            runs_for_half=permutation.runs_a_side(visible / 2, alpha),
        )


def _stray(points: list[Point]) -> Point | None:
    """Dealing runs out cannot tell a lone new run from the rest, however far off it is."""
    if len(points[0].reference) < _FEWEST_FOR_A_RANGE:
        return None
    widest = max(max(point.resolution, max(point.reference) - min(point.reference)) for point in points)
    for point in points:
        usual = point.reference[0]
        if abs(point.farthest - usual) > max(_STRAY_RANGES * widest, _STRAY_SHARE * abs(usual)):
            return point
    return None


def _strayed(point: Point, test: NoiseTest) -> str:
    return (
        f"A new run gives `{point.farthest:.8g}` for {point.named} at step {point.step}, where the "
        f"{test.reference_runs} reference runs lie between `{min(point.reference):.8g}` and "
        f"`{max(point.reference):.8g}`. Too few of the {test.runs} new runs stray like that to show a shift "
        f"(p = {test.p_value:.2g}, alpha {test.alpha:g})."
    )


def _too_blind(spreads: Sequence[Spread], noise: Noise) -> str | None:
    for spread in spreads:
        if noise.detect and spread.visible > (wanted := noise.detect * abs(spread.mean)):
            runs = permutation.runs_a_side(wanted / spread.deviation, noise.alpha)
            return (
                f"But they could have missed a shift of {noise.detect * 100:g}% in `{spread.name}`, which "
                f"`noise.detect` asks to see. That takes about {runs:,} runs a side."
            )
    return None


def _no_shift(test: NoiseTest, comparison: Comparison) -> str:
    chance = f"p = {test.p_value:.2g}, alpha {test.alpha:g}" if test.p_value else "no value varies"
    exact = (
        f" The {phrases.count(test.exact_values, 'value')} on which the reference runs agree passed the exact check."
    )
    names = phrases.listed(list(map(phrases.signal_name, comparison.signals)))
    return (
        f"No shift in {phrases.count(test.runs, 'run')} against {test.reference_runs} reference runs ({chance}): "
        f"{phrases.count(comparison.steps, 'step')}, {names}."
        f"{exact * bool(test.exact_values)}"
    )


def _shifted(point: Point, test: NoiseTest) -> str:
    (before, now), deviation = point.means, statistics.stdev(point.reference)
    size = f"{abs(now - before) / deviation:,.1f} standard deviations, " if deviation else ""
    return (
        f"The {test.runs} new runs lie outside the noise of the {test.reference_runs} reference runs "
        f"(p = {test.p_value:.2g}, alpha {test.alpha:g}). It is clearest at step {point.step}, in {point.named}: "
        f"a mean of `{now:.8g}` against `{before:.8g}`, {size}{phrases.size(point.relative)} relative."
    )


def _broken(point: Point) -> str:
    odd = [value for value in point.new if value != point.reference[0]]
    return (
        f"At step {point.step} all {len(point.reference)} reference runs give exactly `{point.reference[0]}` for "
        f"{point.named}, but {len(odd)} of {len(point.new)} new runs do not: `{odd[0]}`, a relative gap of "
        f"{phrases.size(precision.relative_difference(point.reference[0], odd[0]))}."
    )


def _comparison(
    reference: Trace, new: Trace, series: dict[Key, list[Point]], first: Difference | None, side: str
) -> Comparison:
    """Of the two sides' means."""
    named = (
        points for key, points in series.items() if not first or (key.name, key.rank) == (first.signal, first.rank)
    )
    drawn = next(named, None)
    outside = {point.step for points in series.values() for point in points if point.is_outside}
    return Comparison(
        equal=first is None,
        steps=len(reference.steps() & new.steps()),
        differing_steps=len(outside | {first.step}) if first else 0,
        max_rel=max((point.relative for points in series.values() for point in points), default=0.0),
        precision="noise",
        first=first,
        first_number=first,
        sides=(side, "now"),
        lengths=(len(reference.steps()), len(new.steps())),
        signals=tuple(dict.fromkeys(key.name for key in reference.numbers)),
        ranks=reference.ranks,
        curve=_curve(_stretches(drawn)) if drawn else None,
    )


def _curve(points: Sequence[Point]) -> Curve:
    return Curve(
        name=points[0].key.name,
        steps=tuple(point.step for point in points),
        reference=tuple(point.means[0] for point in points),
        other=tuple(point.means[1] for point in points),
        relative=tuple(point.relative for point in points),
        low=tuple(min(point.reference) for point in points),
        high=tuple(max(point.reference) for point in points),
        runs=tuple(zip(*(point.new[:_MOST_DRAWN_RUNS] for point in points), strict=True)),
    )

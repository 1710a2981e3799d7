"""The figures of a noise test and of a soak, in words."""

from collections.abc import Iterator

from ci_determinism.model import phrases
from ci_determinism.model.noise import NoiseTest, Spread
from ci_determinism.model.result import TestResult
from ci_determinism.model.soak import Soak

_MOST_SHOWN = 4


def noise_lines(test: NoiseTest) -> Iterator[tuple[str, str]]:
    for spread in test.spreads[:_MOST_SHOWN]:
        yield "Spread", _spread(spread)


def _spread(spread: Spread) -> str:
    subject = f"`{spread.name}` at step {spread.step}"
    if not spread.deviation:
        return f"{subject} is `{spread.mean:.8g}` in every reference run, and `{spread.new_mean:.8g}` now."
    share = f" ({phrases.percent(spread.visible / abs(spread.mean))})" if spread.mean else ""
    return (
        f"{subject} is `{spread.mean:.8g}` with a standard deviation of {spread.deviation:.2g}, and "
        f"`{spread.new_mean:.8g}` now. These runs would catch a shift of {spread.visible:.2g}{share} 4 times in 5; "
        f"half of that takes {spread.runs_for_half:,} runs a side."
    )


def soak_lines(soak: Soak) -> Iterator[tuple[str, str]]:
    for label, groups in (("odd run", soak.odd), ("unsound run", soak.crashes)):
        for group in groups[:_MOST_SHOWN]:
            nodes = f", from `{group.nodes}`" if group.nodes else ""
            yield phrases.count(group.runs, label), group.what + (f" Log: `{group.log}`{nodes}" if group.log else "")
        if rest := groups[_MOST_SHOWN:]:
            steps = sorted({group.step for group in rest if group.step is not None})
            where = f" They first differ at step {phrases.listed(list(map(str, steps)))}." if steps else ""
            yield f"More {label}s", f"`result.json` lists {phrases.count(len(rest), 'more group')}.{where}"


def soak_cell(soak: Soak) -> str:
    counts = f"{soak.divergent:,} of {phrases.count(soak.runs, 'run')} odd"
    crashed = f", {soak.crashed:,} crashed" if soak.crashed else ""
    return f"{counts}{crashed}{f': {soak.conclusion}' if soak.conclusion else ''}"


def noise_cell(test: TestResult, noise: NoiseTest) -> str:
    chance = f" (p = {noise.p_value:.2g})" if noise.p_value is not None else ""
    if noise.stray:
        return f"a run far outside the noise{chance}"
    if test.golden is None or test.verdict == "inconclusive":
        return "too few runs"
    return f"{'within' if test.golden.equal else 'outside'} the noise{chance}"


def next_action(test: TestResult) -> str | None:
    if test.soak and test.verdict == "nondeterministic" and all(each.step is None for each in test.soak.odd):
        return "Compare an odd run's log with a usual one's."
    if test.soak and test.verdict == "nondeterministic":
        return (
            "Compare an odd run's log with a usual one's. `ci-determinism explain` finds the line of a frequent flake."
        )
    if test.soak and test.verdict == "inconclusive":
        return (
            f"Soak again with `--runs {test.soak.runs_needed}`, or with a higher rate."
            if test.soak.runs_needed
            else None
        )
    if test.noise and test.noise.stray:
        return "Read that run's log. If many runs stray, more `runs` will show it as drift."
    if test.noise and test.verdict == "inconclusive" and not (test.candidate or test.base):
        return "Raise `runs` and `noise.reference_runs`, or `noise.detect`."
    return None

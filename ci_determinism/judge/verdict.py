"""Sound runs and a golden to a verdict."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ci_determinism.judge import leads, pairing, provenance
from ci_determinism.judge.compare import compare
from ci_determinism.model import phrases, precision
from ci_determinism.model.explanation import Explanation
from ci_determinism.model.noise import NoiseTest
from ci_determinism.model.result import BaseRun, Blame, Comparison, EnvironmentChange, Verdict
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Key, Series, Trace


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    message: str
    repeat: Comparison | None = None
    golden: Comparison | None = None
    candidate: Trace | None = None
    lead: str | None = None
    environment: tuple[EnvironmentChange, ...] = ()
    notes: tuple[str, ...] = ()
    same_as: Comparison | None = None
    explanation: Explanation | None = None
    noise: NoiseTest | None = None
    blame: Blame | None = None
    base: BaseRun | None = None


def judge(runs: Sequence[Trace], golden: Trace | None, platform: str, settings: TestSettings) -> Judgement:
    repeat = against_each_other(runs, settings) if len(runs) > 1 else None
    if repeat and not repeat.equal:
        return Judgement("nondeterministic", phrases.difference(repeat), repeat, lead=leads.for_repeat(repeat))
    agreement = f"No difference in {len(runs)} runs: {phrases.scope(repeat)}. " if repeat else ""
    notes = _informing(repeat, "between the runs") if repeat else ()
    if settings.golden != "stored":
        return Judgement("pass", agreement.strip(), repeat, notes=notes)
    if golden is None or golden.reference_runs > 1:
        message = f"{agreement}There is {'only a golden for `noise`' if golden else 'no golden'} for {platform}."
        return Judgement("no-golden", message, repeat, candidate=_candidate(runs), notes=notes)
    comparison = against(golden, runs, settings)
    environment = () if golden.foreign else provenance.changes(golden.provenance, runs[0].provenance)
    if golden.foreign:
        notes += (f"The golden was imported from {golden.foreign.source}, and records no environment.",)
    if comparison.equal:
        notes += _informing(comparison, "from the golden's")
        message = f"{agreement}Matches the golden: {phrases.scope(comparison)}."
        return Judgement("pass", message, repeat, comparison, environment=environment, notes=notes)
    if repeat and repeat.max_rel and settings.tolerance.golden.exact:
        notes += ("The runs agree only within `tolerance.repeat`, so the golden needs a `tolerance.golden` too.",)
    return Judgement(
        "drift",
        phrases.difference(comparison) + (f" The {len(runs)} new runs agree with each other." if repeat else ""),
        repeat,
        comparison,
        _candidate(runs),
        leads.for_drift(comparison),
        environment,
        notes,
    )


def settled_by_one_run(run: Trace, golden: Trace | None, settings: TestSettings) -> bool:
    """Whether a run equals its golden so fully that `repeat: on-mismatch` needs no second one."""
    if golden is None or golden.reference_runs > 1:
        return False
    comparison = _against_golden(golden, run, settings)
    watched = {key for key in run.series if key.kind == "fingerprint" and key.name in settings.gating_signals}
    if watched and (golden.algorithm != run.algorithm or not watched <= golden.series.keys()):
        return False
    return comparison.equal and all(golden.series[key].identical(run.series[key]) for key in watched)


def repeating(run: Trace, settings: TestSettings) -> list[Key]:
    """The series that gate the repeat."""
    signals = settings.gating_signals
    return [key for key in run.series if key.kind == "metric" or (key.kind != "evidence" and key.name in signals)]


def against_each_other(runs: Sequence[Trace], settings: TestSettings) -> Comparison:
    first = runs[0]
    gating = {key for run in runs for key in repeating(run, settings)}
    return _worst(
        compare(*_as_written(first, run), gating, settings.tolerance.repeat, ("run 1", f"run {number}"))
        for number, run in enumerate(runs[1:], start=2)
    )


def _as_written(first: Trace, twin: Trace) -> tuple[Trace, Trace]:
    """Twins share a format, so their values must be equal as written, whatever rounding each seemed to show."""
    sides: tuple[dict[Key, Series], dict[Key, Series]] = ({}, {})
    for key in first.series.keys() & twin.series.keys():
        shared = precision.coarser(first.series[key].precision, twin.series[key].precision, 1)
        for side, trace in zip(sides, (first, twin), strict=True):
            side[key] = trace.series[key].renamed(key)
            side[key].precision = shared
    return dataclasses.replace(first, series=first.series | sides[0]), dataclasses.replace(
        twin, series=twin.series | sides[1]
    )


def against(reference: Trace, runs: Sequence[Trace], settings: TestSettings, side: str = "golden") -> Comparison:
    """The golden check, with any trace as the golden."""
    return _worst(_against_golden(reference, run, settings, side) for run in runs)


def matches(reference: Trace, run: Trace, settings: TestSettings) -> bool:
    return _against_golden(reference, run, settings).equal


def _against_golden(golden: Trace, run: Trace, settings: TestSettings, side: str = "golden") -> Comparison:
    if golden.foreign:
        golden, run = pairing.for_imported_golden(golden, run)
    return compare(golden, run, {*golden.numbers, *run.numbers}, settings.tolerance.golden, (side, "now"))


def _worst(comparisons: Iterable[Comparison]) -> Comparison:
    return min(comparisons, key=lambda each: (each.first.step if each.first else float("inf"), -each.max_rel))


def _informing(comparison: Comparison, relation: str) -> tuple[str, ...]:
    moved = next((each for each in comparison.evidence if each.signal in ("loss", "gradients", "parameters")), None)
    if moved is None:
        return ()
    subject = "losses" if moved.signal == "loss" else moved.signal
    return (f"The {subject} differ {relation} from step {moved.step}, which does not gate here.",)


def _candidate(runs: Sequence[Trace]) -> Trace:
    """Fingerprints on which the runs disagreed, such as an unused generator's, would only churn in a golden."""
    first, *others = runs
    stable = {
        key: series
        for key, series in first.series.items()
        if key.is_number or all(key in run.series and series.identical(run.series[key]) for run in others)
    }
    return dataclasses.replace(first, series=stable)

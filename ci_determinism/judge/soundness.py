"""Faults that leave nothing sound to compare. They are never a pass, and never nondeterminism."""

import math
import signal

from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.metric_names import is_loss
from ci_determinism.model.phrases import count
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Key, Series, Trace

RESUME_ADVICE = "Send checkpoints to `{out}`, which is a new empty folder for each run."
_SHELL_STATUSES = {126: "a program could not be run", 127: "a program was not found"}


def check_ending(run: FinishedRun, label: str, settings: TestSettings) -> None:
    if run.ending == "interrupted":
        raise CannotJudge(f"{label} was interrupted.")
    if run.ending == "timed-out":
        raise CannotJudge(f"{label} timed out after {settings.timeout:g} s. Raise `timeout`, or set `stop_after`.")
    if run.ending == "stopped" or not run.status:
        return
    if run.status in _SHELL_STATUSES:
        raise CannotJudge(f"{label} failed with exit status {run.status}: {_SHELL_STATUSES[run.status]}.")
    number = -run.status if run.status < 0 else run.status - 128
    if number in set(signal.Signals):
        hint = ", as happens when memory runs out" if number == signal.SIGKILL else ""
        raise CannotJudge(f"{label} crashed: it was killed by {signal.Signals(number).name}{hint}.")
    raise CannotJudge(f"{label} crashed with exit status {run.status}.")


def check_finite(trace: Trace, label: str) -> None:
    bad = (
        next(((step, key.order, key, value) for step, value in trace.series[key] if not math.isfinite(value)), None)
        for key in trace.numbers
    )
    if earliest := min(filter(None, bad), default=None):
        step, _, key, value = earliest
        raise CannotJudge(f"{label} has a non-finite {_named(key, trace)}: {value} at step {step}.")


def check_run(trace: Trace, label: str, settings: TestSettings) -> None:
    check_finite(trace, label)
    _check_reporting_ranks(trace, label)
    steps = len(trace.steps())
    if settings.steps is not None and steps != settings.steps:
        raise CannotJudge(f"{label} made {count(steps, 'step')}, but `steps` expects {settings.steps}.")
    recorded = {"loss" if is_loss(key.name) else key.name for key in trace.series}
    if missing := [name for name in settings.signals or () if name not in recorded]:
        raise CannotJudge(f"{label} recorded no {missing[0]}, which `signals` asks for.")
    if not trace.numbers and (settings.golden == "stored" or not settings.tolerance.repeat.exact):
        raise CannotJudge(
            f"{label} recorded no loss, because no backward pass began at a single number; a golden or a tolerance "
            "needs one. Write it to the file named by `CI_DETERMINISM_METRICS`."
        )


def _check_reporting_ranks(trace: Trace, label: str) -> None:
    reported = [trace.series[key] for key in trace.numbers if key.kind == "metric"]
    ranks = {series.key.rank for series in reported}
    if len(ranks) > 1 and max(ranks) >= len(ranks):
        raise CannotJudge(
            f"{label} reported ranks up to {max(ranks)}, but rank {min(set(range(len(ranks))) - ranks)} is missing."
        )
    lowest: dict[str, Series] = {}
    for series in reported:
        if (first := lowest.setdefault(series.key.name, series)).steps != series.steps:
            raise CannotJudge(
                f"{label} reported {_named(series.key, trace)} at {count(len(series.steps), 'step')}, "
                f"which are not the {len(first.steps)} of rank {first.key.rank}."
            )


def check_twin(first: Trace, twin: Trace, label: str) -> None:
    if _resumed(first, twin):
        raise CannotJudge(f"{label} resumed from run 1's checkpoint instead of starting afresh. {RESUME_ADVICE}")
    if first.probed and not twin.probed:
        raise CannotJudge(
            f"{label} trained no step, though run 1 did. It probably resumed from run 1's checkpoint. {RESUME_ADVICE}"
        )
    lengths = len(first.steps()), len(twin.steps())
    if lengths[0] != lengths[1]:
        advice = f" Did it resume from run 1's checkpoint? {RESUME_ADVICE}" if lengths[1] < lengths[0] else ""
        raise CannotJudge(f"{label} made {count(lengths[1], 'step')}, but run 1 made {lengths[0]}.{advice}")
    if first.ranks != twin.ranks:
        raise CannotJudge(f"A rank is missing: run 1 had {count(first.ranks, 'rank')}, {label.lower()} {twin.ranks}.")
    check_same_points(first, twin, ("run 1", label.lower()))


def check_same_points(first: Trace, twin: Trace, labels: tuple[str, str]) -> None:
    only_one = f"Only one of {labels[0]} and {labels[1]} recorded"
    for key in sorted(first.series.keys() | twin.series.keys(), key=lambda key: key.order):
        if key.kind != "evidence" and (key not in first.series or key not in twin.series):
            raise CannotJudge(f"{only_one} {_named(key, first)}.")
        if key.kind == "metric" and (steps := first.series[key].steps) != (others := twin.series[key].steps):
            odd = min(set(steps) ^ set(others))
            raise CannotJudge(
                f"{only_one} {_named(key, first)} at step {odd}; they have {len(steps)} and {len(others)} points."
            )


def _resumed(first: Trace, twin: Trace) -> bool:
    if not first.probed:
        return min(twin.steps()) >= max(first.steps()) and min(twin.steps()) > min(first.steps())
    trained = first.series.get(Key("fingerprint", "parameters"))
    began_trained = trained is not None and not (twin.start.parameters - first.start.parameters).isdisjoint(
        trained.values
    )
    return began_trained or (twin.start.optimizer_has_state and not first.start.optimizer_has_state)


def _named(key: Key, trace: Trace) -> str:
    name = f"`{key.name}`" if key.kind == "metric" and key.name != "loss" else key.name
    return f"{name} on rank {key.rank}" if trace.ranks > 1 else name

"""Making a difference show again, in runs that are traced around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ci_determinism.flows.explaining.difference import Difference, gather
from ci_determinism.flows.explaining.lab import Lab
from ci_determinism.judge.explaining import parting
from ci_determinism.judge.explaining.causes import cache, listing_order, thread_count
from ci_determinism.judge.explaining.evidence import Evidence
from ci_determinism.judge.explaining.experiment import Experiment
from ci_determinism.model import conditions
from ci_determinism.model.conditions import Change
from ci_determinism.model.explanation import Attempt, Cause
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace

_RUNS_A_SIDE = 3
_MOST_WINDOWS = 3
_WIDEST_WINDOW = 30
_MORE_CHANCES = 10


@dataclass(frozen=True)
class Variation:
    """Something that was not the same for the test's own runs. `run` is the one that had it, from 0."""

    doing: str
    change: Change
    run: int
    suspect: Callable[[Evidence], Experiment] | None = None


def variations(settings: TestSettings, threads: int, uses_caches: bool) -> list[Variation]:
    described = {
        "listing-order": ("directory listings reversed", listing_order.suspect),
        "threads": ("another number of threads", thread_count.suspect),
        "load": ("the CPU under load", None),
    }
    found = [
        Variation(described[name][0], conditions.variation(name, threads), 1, described[name][1])
        for name in settings.vary
    ]
    if settings.cache == "cold-warm" and uses_caches:
        found.append(Variation("empty compiler caches", {"cache": "cold"}, 0, cache.suspect))
    return found


@dataclass
class Reproducer:
    lab: Lab
    settings: TestSettings
    attempts: list[Attempt]
    # Variations that give other values, but the same ones each time.
    findings: list[tuple[Evidence, Cause]] = field(default_factory=list)
    only_with: str | None = None

    def reproduce(
        self, difference: Difference, horizon: int | None, varied: Sequence[Variation] = ()
    ) -> Difference | None:
        self._add_controls(difference, 2)
        if not difference.parting():
            for variation in varied:
                if exposed := self._vary(difference, variation):
                    return self._trace(exposed)
            if self.findings:
                return None
        if not difference.parting():
            difference = self._insist(difference, horizon)
        return self._trace(difference) if difference.parting() else None

    def _add_controls(self, difference: Difference, total: int, purpose: str = "traced") -> None:
        while len(difference.controls) < total and not difference.parting():
            purpose = purpose if difference.conditions.window else "unchanged"
            difference.controls.append(self.lab.observe(difference.conditions, purpose))

    def _insist(self, difference: Difference, horizon: int | None) -> Difference:
        """It may strike at another step, or tracing may slow the race that makes it."""
        share = max(2, self.lab.budget.runs // 7)
        self._add_controls(difference, 1 + share)
        if difference.parting() or difference.position.reported:
            self._add_controls(difference, 2 * share + 1)
            return difference
        untraced = difference.conditions.changed({"window": None, "stop_after": horizon})
        longer = Difference(untraced, difference.position, difference.earlier)
        self._add_controls(longer, 1 + share)
        return longer if longer.parting() else difference

    def _trace(self, difference: Difference) -> Difference:
        """Move the window to where these runs part. If traced runs then agree, go on without operators."""
        for _ in range(_MOST_WINDOWS):
            position = difference.parting()
            assert position is not None
            known, difference.position = difference.position, position
            if position.reported or difference.is_traced(position):
                break
            earlier = [*difference.earlier, *(run.trace for run in difference.controls)]
            again = Difference.around(position, difference.conditions, earlier)
            # It does not strike at every chance, so cover the steps seen so far and give it some more.
            last = min(max(known.step, position.step) + _MORE_CHANCES, position.step + _WIDEST_WINDOW, self.lab.steps)
            again.conditions = again.conditions.changed(
                {"window": (max(1, last - _WIDEST_WINDOW), last), "stop_after": last}
            )
            self._add_controls(again, 3)
            if not again.parting():
                break
            difference = again
        difference.position = difference.parting() or difference.position
        return difference

    def _vary(self, plain: Difference, variation: Variation) -> Difference | None:
        """Returns the difference if runs part from each other, under the variation or without it."""
        varied = Difference(plain.conditions.changed(variation.change), plain.position, [])
        before = self.lab.runs
        varied.controls.append(self.lab.observe(varied.conditions, f"with {variation.doing}"))
        if variation.suspect is None:  # load only makes a race likelier
            self._add_controls(varied, _RUNS_A_SIDE, f"with {variation.doing}")
        if not parting.among([run.trace for run in (plain.controls[0], *varied.controls)]):
            self.attempts.append(Attempt(change=variation.doing, runs=self.lab.runs - before, outcome="no effect"))
            return None
        # Runs count for more when they also repeat what the test's own run gave.
        runs = _RUNS_A_SIDE + (not _agree(plain.earlier[variation.run], varied.controls[0].trace))
        self._add_controls(varied, runs, f"with {variation.doing}")
        if not varied.parting():
            self._add_controls(plain, runs)
        self.attempts.append(Attempt(change=variation.doing, runs=self.lab.runs - before, outcome="reproduced"))
        if plain.parting():
            return plain
        if varied.parting() or variation.suspect is None:
            self.only_with = variation.doing
            varied.controls += plain.controls[:1] * (not varied.parting())
            return varied
        evidence = gather(plain, self.lab, self.settings.cache, [plain.controls[0], varied.controls[0]])
        result = f"With {variation.doing}, {runs} runs agree on other values than {runs} runs without."
        self.findings.append((evidence, variation.suspect(evidence).as_cause(result, confirmed=True)))
        return None


def _agree(first: Trace, second: Trace) -> bool:
    return parting.between(first, second) is None

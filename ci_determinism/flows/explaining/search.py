"""From a failed repeat to its explanation: reproduce, locate, try one thing at a time, and go on."""

import dataclasses
import linecache
import statistics
from typing import Any, TypeVar

from ci_determinism.flows.explaining import reproducing
from ci_determinism.flows.explaining.difference import Difference, gather
from ci_determinism.flows.explaining.lab import HASH_SEED, Lab, OutOfBudget
from ci_determinism.flows.explaining.trying import Bench, Tried
from ci_determinism.judge.explaining import causes, description, parting
from ci_determinism.judge.explaining.causes import cache
from ci_determinism.judge.explaining.evidence import Evidence
from ci_determinism.judge.explaining.experiment import Experiment, Turn, together
from ci_determinism.model import phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.explanation import Attempt, Cause, Explanation, Line
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace

# An experiment trains on past the difference for this share of the time budget, or at least this many steps.
_HORIZON_SHARE, _HORIZON_STEPS = 1 / 60, 10
_LONGEST_SOURCE = 200
_ELSEWHERE = "Look at what no experiment holds still: the clock, process ids, files that change, and the network."

_Line = TypeVar("_Line", bound=Line)


class Search:
    def __init__(self, lab: Lab, settings: TestSettings, runs: list[Trace], threads: int) -> None:
        self._lab = lab
        self._settings = settings
        self._runs = runs
        self._variations = reproducing.variations(settings, threads, lab.uses_caches)
        self._attempts: list[Attempt] = []
        self._reproducer = reproducing.Reproducer(lab, settings, self._attempts)
        self._causes: list[Cause] = []
        self._first: Evidence | None = None
        # What was seen of a difference that no cause accounts for yet.
        self._open: Evidence | None = None
        self._tried: list[Tried] = []

    def explanation(self) -> Explanation:
        try:
            outcome, conclusion = self._search()
        except OutOfBudget as error:
            outcome, conclusion = self._unfinished(str(error))
        except CannotJudge as error:
            outcome, conclusion = self._unfinished(f"The search ended early. {error}{self._lab.last_words()}")
        return self._written(outcome, conclusion)

    def _search(self) -> tuple[str, str]:
        position = parting.among(self._runs)
        assert position is not None
        start = Difference.around(position, Conditions(watch=True), self._runs)
        difference = self._reproducer.reproduce(start, self._horizon(start), self._variations)
        for evidence, cause in self._reproducer.findings:
            self._add(evidence, cause)
        if difference is None:
            return ("explained", "") if self._causes else self._not_reproduced(start)
        if self._settings.vary:
            difference.earlier = [run for run in difference.earlier if run is not self._runs[1]]
        while difference is not None:
            self._open = evidence = gather(difference, self._lab, self._settings.cache)
            self._first = self._first or evidence
            self._tried = []
            cure = self._find_cure(difference, evidence)
            if cure is None:
                return self._unfinished("")
            self._open, self._tried = None, []
            if cure.outcome == "vanished":
                return "explained", ""
            difference = self._next(difference, cure)
        return "partly explained", "A further difference showed once, and was not reproduced."

    def _find_cure(self, difference: Difference, evidence: Evidence) -> Tried | None:
        bench = Bench(self._lab, difference, evidence, self._horizon(difference))
        replayed: Tried | None = None
        remote = False
        for experiment in causes.experiments(evidence):
            if replayed and experiment.cause != replayed.experiment.cause:
                continue
            # Several likely causes at once are likelier than a remote one.
            if experiment.turn > Turn.AFTER_LIKELY and not remote and not replayed:
                remote = True
                if cure := self._combine(bench, evidence):
                    return cure
            # After a replay has confirmed the cause, a cure is wanted only to look past it.
            tried = self._try(bench, dataclasses.replace(experiment, shown=True) if replayed else experiment)
            if tried.confirmed and experiment.parts:
                return self._narrow(bench, evidence, tried)
            if tried.confirmed and not replayed:
                self._add(evidence, experiment.as_cause(tried.result, confirmed=True))
            if tried.outcome == "reproduced":
                replayed, self._open = tried, None
            elif tried.confirmed:
                return tried
        return None if replayed else self._combine(bench, evidence)

    def _try(self, bench: Bench, experiment: Experiment) -> Tried:
        tried = Tried(experiment)
        try:
            bench.carry_out(tried)
        finally:
            if tried.spent:
                self._tried.append(tried)
                self._attempts.append(tried.attempt())
        return tried

    def _combine(self, bench: Bench, evidence: Evidence) -> Tried | None:
        """Causes that strike at one place hide each other, so change all that did not help alone."""
        parts = [each.experiment for each in self._tried if each.experiment.combines and each.outcome == "no effect"]
        if len(parts) < 2 or any(each.experiment == together(parts) for each in self._tried):
            return None
        cure = self._try(bench, together(parts))
        return self._narrow(bench, evidence, cure) if cure.confirmed else None

    def _narrow(self, bench: Bench, evidence: Evidence, cure: Tried) -> Tried:
        """Take back each part of a cure in turn. What is not needed here goes off, since it may matter later."""
        parts = [leaf for part in cure.experiment.parts for leaf in part.parts or [part]]
        not_enough = [each.experiment for each in self._tried if each.outcome == "no effect"]
        try:
            for part in parts[::-1]:
                rest = [each for each in parts if each is not part]
                if rest and together(rest) not in not_enough and (less := bench.still_cures(together(rest), cure)):
                    parts, cure = rest, less
        except (OutOfBudget, CannotJudge):
            self._open = None
            for part in parts:
                self._add(evidence, part.as_cause(f"{cure.result} It may not take all of these.", confirmed=False))
            raise
        for part in parts:
            others = phrases.listed([each.doing for each in parts if each is not part]) if parts[1:] else ""
            result = f"With {part.doing} as well as {others}, the runs agree past that place; without it they do not."
            self._add(evidence, part.as_cause(result if others else cure.result, confirmed=True))
        return cure

    def _next(self, difference: Difference, cure: Tried) -> Difference | None:
        """Keep the cure on, and turn to the place where its runs part."""
        traces = [run.trace for run in cure.runs]
        position = parting.among(traces)
        assert position is not None
        conditions = difference.conditions.changed(cure.experiment.change)
        if cure.experiment.method == "hash-seed":
            conditions = conditions.changed({"variables": {HASH_SEED: cure.runs[0].conditions.variables[HASH_SEED]}})
        if difference.is_traced(position) or (position.reported and difference.position.reported):
            return Difference(conditions, position, [], cure.runs)
        following = Difference.around(position, conditions, traces)
        return self._reproducer.reproduce(following, self._horizon(following))

    def _horizon(self, difference: Difference) -> int | None:
        if difference.position.reported:
            return None
        step_seconds = statistics.median(self._runs[0].step_seconds or [0]) or 1e-6
        more = max(_HORIZON_STEPS, int(self._lab.budget.time * _HORIZON_SHARE / step_seconds))
        last = (difference.conditions.stop_after or difference.position.step) + more
        return last if last < self._lab.steps else None

    def _add(self, evidence: Evidence, cause: Cause) -> None:
        self._first = self._first or evidence
        told = evidence is self._first or any(each.then == description.summary(evidence) for each in self._causes)
        self._causes.append(cause if told else cause.model_copy(update={"then": description.summary(evidence)}))

    def _not_reproduced(self, start: Difference) -> tuple[str, str]:
        later = [*self._runs[1:], *(run.trace for run in start.controls)]
        if not parting.among(later) and not self._settings.vary:
            self._causes.append(cache.LEFT_BEHIND)
        return "not reproduced", (
            f"The difference did not show again in {phrases.count(self._lab.runs, 'extra run')}. "
            "`ci-determinism soak` measures how rare it is."
        )

    def _unfinished(self, reason: str) -> tuple[str, str]:
        confirmed = any(each.confirmed for each in self._causes)
        if self._open is None and self._causes and not confirmed:
            return "unknown", reason
        if self._open is None:
            unseen = "" if reason else "No switch removes it, so any later cause stays hidden."
            return ("partly explained" if reason else "explained") if confirmed else "failed", reason or unseen
        useless = [each.experiment for each in self._tried if each.outcome == "no effect"]
        # A joint experiment does not combine any further.
        ruled_out = [each.doing for each in useless if each.combines or not each.parts]
        jointly = ". Changing them together does not help either" * (len(ruled_out) < len(useless))
        unsure = [each for each in self._tried if each.outcome == "unsure" and each.result]
        # The trace alone makes a suspect, though not a confirmed one.
        traced = [each for each in causes.experiments(self._open) if _is_suspect(each, ruled_out)]
        for tried in unsure or map(Tried, traced[:1]):
            for part in tried.experiment.parts or [tried.experiment]:
                self._add(self._open, part.as_cause(tried.result, confirmed=False))
        told = self._open is self._first or not self._causes[-1:] or not self._causes[-1].confirmed
        sentences = (
            "" if told else f"Then: {description.summary(self._open)}",
            "No further cause is confirmed." if confirmed else "No experiment confirmed one.",
            f"The runs still differ with {'; with '.join(ruled_out)}{jointly}." if ruled_out else "",
            reason or _ELSEWHERE * (self._open.kind != "operator" and not (unsure or traced)),
        )
        return "partly explained" if confirmed else "unknown", " ".join(filter(None, sentences))

    def _written(self, outcome: str, conclusion: str) -> Explanation:
        fields: dict[str, Any] = description.fields(self._first) if self._first else {}
        if self._reproducer.only_with:
            fields["summary"] = (
                f"The runs differ with {self._reproducer.only_with}. {fields.get('summary', '')}".strip()
            )
        first = self._causes[0] if self._causes else None
        # Where a difference comes from outside, the line that made it matters more than the one where it enters.
        if (
            first
            and first.confirmed
            and first.file
            and (first.file, first.line) != (fields.get("file"), fields.get("line"))
        ):
            fields |= {"file": first.file, "line": first.line, "library": None}
        fields |= {"outcome": outcome, "conclusion": conclusion, "experiments": self._attempts}
        fields |= {"causes": list(map(self._with_source, self._causes))}
        return self._with_source(Explanation(**fields, runs=self._lab.runs, seconds=round(self._lab.seconds, 1)))

    def _with_source(self, place: _Line) -> _Line:
        if not (place.file and place.line):
            return place
        source = linecache.getline(str(self._lab.root / place.file), place.line).strip()[:_LONGEST_SOURCE]
        return place.model_copy(update={"source": source or None})


def _is_suspect(experiment: Experiment, ruled_out: list[str]) -> bool:
    if experiment.cause == "native-kernel":
        return True  # proposed only for a kernel that the trace caught
    return experiment.turn == Turn.TRACED and (experiment.doing not in ruled_out or experiment.method == "replay")

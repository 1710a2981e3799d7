"""A soak's runs, grouped by what they gave. It stays small however many there are."""

import hashlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from ci_determinism.judge import verdict
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.soak import Count
from ci_determinism.model.trace import Trace

MOST_KEPT = 20


@dataclass
class Group:
    """The run numbered `kept` stands for it, if its evidence was kept."""

    steps: int
    runs: int = 0
    kept: int | None = None
    trace: Trace | None = None


@dataclass
class Tally:
    settings: TestSettings
    by_exit_status: bool = False
    groups: dict[Hashable, Group] = field(default_factory=dict)
    failures: dict[str, Group] = field(default_factory=dict)
    _largest: Group | None = None
    _runs_by_length: Counter[int] = field(default_factory=Counter)
    _largest_by_length: dict[int, Group] = field(default_factory=dict)

    def add(self, number: int, trace: Trace | None) -> bool:
        """Whether to keep this run's evidence. There is no trace where only the exit status counts."""
        group = self.groups.setdefault(self._key(trace), Group(len(trace.steps()) if trace else 0))
        group.runs += 1
        self._runs_by_length[group.steps] += 1
        if group.runs > self._largest_by_length.setdefault(group.steps, group).runs:
            self._largest_by_length[group.steps] = group
        leads = group is self._largest_by_length[group.steps]
        # Runs that were cut short early agree with each other, so the length is voted on first.
        self._largest = self._largest_by_length[max((runs, steps) for steps, runs in self._runs_by_length.items())[1]]
        keeps = group.kept is None and (len(self.groups) <= MOST_KEPT or leads)
        if keeps:
            group.kept, group.trace = number, trace
        return keeps

    def add_failure(self, number: int, reason: str) -> bool:
        is_new = reason not in self.failures and len(self.failures) < MOST_KEPT
        group = self.failures.setdefault(reason if is_new or reason in self.failures else "Others.", Group(0))
        group.runs += 1
        group.kept = number if is_new else group.kept
        return is_new

    def _key(self, trace: Trace | None) -> Hashable:
        if trace is None:
            return None
        if not self.settings.tolerance.repeat.exact:
            kept = ((key, group.trace) for key, group in self.groups.items() if group.trace)
            for key, other in kept:
                if verdict.against_each_other([other, trace], self.settings).equal:
                    return key
        digest = hashlib.blake2b(digest_size=16)
        for key in sorted(verdict.repeating(trace, self.settings)):
            digest.update(repr(key).encode() + trace.series[key].steps.tobytes() + trace.series[key].values.tobytes())
        return digest.digest()

    @property
    def usual(self) -> Group | None:
        return self._largest

    @property
    def odd(self) -> list[Group]:
        """Runs of another length are a fault of their own, and never nondeterminism."""
        return [group for group in self._others if group.steps == self._usual_steps]

    @property
    def cut(self) -> list[Group]:
        return [group for group in self._others if group.steps != self._usual_steps]

    @property
    def _others(self) -> list[Group]:
        return sorted((each for each in self.groups.values() if each is not self._largest), key=lambda each: -each.runs)

    @property
    def _usual_steps(self) -> int:
        return self._largest.steps if self._largest else 0

    @property
    def failed(self) -> int:
        return sum(group.runs for group in (*self.failures.values(), *self.cut))

    @property
    def crashed(self) -> int:
        return 0 if self.by_exit_status else self.failed

    @property
    def count(self) -> Count:
        events = self.failed if self.by_exit_status else sum(group.runs for group in self.odd)
        return Count(events, events + (self._largest.runs if self._largest else 0))

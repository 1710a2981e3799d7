"""Makes the extra runs, within a budget."""

import functools
import time
from pathlib import Path

from ci_determinism.flows.runs import Runner
from ci_determinism.judge import soundness
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.observation import Observation
from ci_determinism.model.settings import Budget, TestSettings
from ci_determinism.model.trace import Trace
from ci_determinism.traces import inquiry_records

HASH_SEED = "PYTHONHASHSEED"
# A run that takes this much longer than the test's own runs has hung on our change.
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 5, 60
_MORE = "`ci-determinism explain --runs N --time T` can spend more."


class OutOfBudget(Exception):
    pass


class Lab:
    def __init__(self, runner: Runner, settings: TestSettings, budget: Budget, first: Trace, root: Path) -> None:
        self.budget = budget
        self.root = root
        self.runs = 0
        self.steps = len(first.steps())
        self.hash_seed_is_free = first.provenance.variables.get(HASH_SEED, "random") in ("random", "")
        self._runner = runner
        self._settings = settings
        self._started = time.monotonic()
        self._patience = min(runner.longest * _PATIENCE_FACTOR + _PATIENCE_SECONDS, settings.timeout or float("inf"))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def uses_caches(self) -> bool:
        return self._runner.executor.uses_caches

    def observe(self, conditions: Conditions, purpose: str) -> Observation:
        """Raises CannotJudge when the run fails."""
        seconds_left = self.budget.time - self.seconds
        if self._runner.interrupted.is_set():
            raise OutOfBudget("The search was interrupted.")
        if self.runs >= self.budget.runs:
            raise OutOfBudget(f"The budget of {self.budget.runs} extra runs is spent. {_MORE}")
        if seconds_left <= 0:
            raise OutOfBudget(f"The budget of {self.budget.time:g} s is spent. {_MORE}")
        self.runs += 1
        if self.hash_seed_is_free and HASH_SEED not in conditions.variables:
            # As different as Python's own choices would be, but known, so that a run can be made again.
            conditions = conditions.changed({"variables": {HASH_SEED: str(self.runs)}})
        try:
            return self._run(conditions, purpose, min(self._patience, seconds_left))
        except CannotJudge:
            if self.seconds >= self.budget.time or self._runner.interrupted.is_set():
                return self.observe(conditions, purpose)  # only to say which
            raise

    def _run(self, conditions: Conditions, purpose: str, timeout: float) -> Observation:
        label = f"Extra run {self.runs}"
        trace, finished = self._runner.run(
            f"explain-{self.runs}", label, conditions, timeout=timeout, purpose=purpose.replace("`", "")
        )
        if conditions.fill != "nan":
            soundness.check_finite(trace, label)
        if len(trace.steps()) < (expected := conditions.stop_after or self.steps):
            raise CannotJudge(f"{label} made {len(trace.steps())} of {expected} steps.")
        records = finished.files.records
        operators = functools.partial(inquiry_records.operators, records, self.root)
        return Observation(conditions, trace, inquiry_records.clues(records, self.root), operators)

    def last_words(self) -> str:
        return self._runner.last_words()

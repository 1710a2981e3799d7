"""One difference under study: the runs that show it, and the conditions under which they do."""

from dataclasses import dataclass, field

from ci_determinism.flows.explaining.lab import HASH_SEED, Lab
from ci_determinism.judge.explaining import culprit, parting
from ci_determinism.judge.explaining.evidence import Evidence
from ci_determinism.judge.explaining.parting import Position
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.observation import Observation
from ci_determinism.model.trace import Trace
from ci_determinism.traces import hash_users

# State that no signal covers, such as a buffer, may have parted a little earlier.
_STEPS_TRACED_BEFORE = 2


@dataclass
class Difference:
    """`earlier` are runs that first showed it. They were traced otherwise than the `controls`, or not at all."""

    conditions: Conditions
    position: Position
    earlier: list[Trace]
    controls: list[Observation] = field(default_factory=list)

    @classmethod
    def around(cls, position: Position, conditions: Conditions, earlier: list[Trace]) -> "Difference":
        step = max(position.step, 1)
        if position.reported:
            return cls(conditions.changed({"window": None, "stop_after": None}), position, earlier)
        window = max(1, step - _STEPS_TRACED_BEFORE), step
        return cls(conditions.changed({"window": window, "stop_after": step}), position, earlier)

    def parting(self) -> Position | None:
        return parting.among([run.trace for run in self.controls])

    def is_traced(self, position: Position) -> bool:
        first, last = self.conditions.window or (0, -1)
        return not position.reported and first <= max(position.step, 1) <= last

    def outcomes(self) -> list[int]:
        traces = [*self.earlier, *(run.trace for run in self.controls)]
        reaching = (each for each in traces if self.position.reported or len(each.steps()) >= self.position.step)
        return [parting.outcome(trace, self.position) for trace in reaching]


def gather(difference: Difference, lab: Lab, cache: str, runs: list[Observation] | None = None) -> Evidence:
    """From the two of the runs that part first."""
    runs = runs or difference.controls
    found = parting.earliest_pair([run.trace for run in runs])
    assert found is not None
    position, pair = found[0], (runs[found[1]], runs[found[2]])
    located = culprit.locate(pair[0].operators(), pair[1].operators())
    sources = {clue.site.file for clue in pair[0].clues if clue.kind == "source" and clue.site.file}
    longest = difference.earlier[:2] if len(difference.earlier) > 1 else [run.trace for run in pair]
    return Evidence(
        position,
        pair,
        (longest[0], longest[1]),
        located.culprit,
        located.stray,
        hash_users.find(lab.root, sources),
        # Only Python programs have a hash seed, and only they leave clues.
        lab.hash_seed_is_free and HASH_SEED not in difference.conditions.variables and bool(pair[0].clues),
        (difference.conditions.cache or cache) == "cold" and lab.uses_caches,
    )

"""One cause to a file. Each proposes experiments from the evidence, with what it saw and how to fix it."""

from ci_determinism.judge.explaining.causes import (
    autotuning,
    collective_order,
    data_worker_order,
    hash_order,
    listing_order,
    native_kernel,
    nondeterministic_op,
    thread_count,
    thread_race,
    uninitialized_memory,
    unseeded_rng,
)
from ci_determinism.judge.explaining.evidence import Evidence
from ci_determinism.judge.explaining.experiment import Experiment

# Within one turn, the earlier cause is tried first.
_CAUSES = (
    *(thread_count, autotuning, uninitialized_memory, listing_order, data_worker_order, hash_order, unseeded_rng),
    *(nondeterministic_op, native_kernel, collective_order, thread_race),
)


def experiments(evidence: Evidence) -> list[Experiment]:
    """Where two causes propose the same change, the more specific one gets it."""
    proposed = sorted((each for cause in _CAUSES for each in cause.propose(evidence)), key=lambda each: each.turn)
    changes = [each.change for each in proposed]
    return [each for index, each in enumerate(proposed) if each.change not in changes[:index]]

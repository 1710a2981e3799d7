"""Where and why two runs differ, as result.json holds it."""

from typing import Literal

from ci_determinism.model.base import Frozen

CauseId = Literal[
    "unseeded-rng",
    "hash-order",
    "listing-order",
    "nondeterministic-op",
    "native-kernel",
    "data-worker-order",
    "thread-race",
    "thread-count",
    "uninitialized-memory",
    "cache",
    "autotuning",
    "collective-order",
    "resume",
]


class Line(Frozen):
    """`file` is relative to the repository's root where it lies within it."""

    file: str | None = None
    line: int | None = None
    source: str | None = None


class Cause(Line):
    id: CauseId
    confirmed: bool
    evidence: str
    fix: str
    # Where the runs part once the earlier causes are removed.
    then: str | None = None


class Attempt(Frozen):
    change: str
    runs: int
    outcome: Literal["vanished", "moved later", "reproduced", "no effect", "unsure", "failed"]
    detail: str = ""


class Explanation(Line):
    outcome: Literal["explained", "partly explained", "unknown", "not reproduced", "failed"]
    summary: str = ""
    conclusion: str = ""
    op: str | None = None
    module: str | None = None
    phase: str | None = None
    rank: int | None = None
    step: int | None = None
    shapes: tuple[str, ...] = ()
    parameter: str | None = None
    library: str | None = None
    # The lines before and after a write that bypassed the dispatcher.
    between: tuple[Line, Line] | None = None
    causes: tuple[Cause, ...] = ()
    experiments: tuple[Attempt, ...] = ()
    runs: int = 0
    seconds: float = 0

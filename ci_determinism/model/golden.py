"""The values that a test gave on one platform."""

from dataclasses import dataclass

from ci_determinism.model.trace import Trace


@dataclass(frozen=True)
class Golden:
    test: str
    platform: str
    trace: Trace

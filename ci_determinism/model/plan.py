"""The tests that a job runs."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ci_determinism.model.settings import TestSettings


class Redirect(NamedTuple):
    """For a test of another commit: imports go from the user's checkout to its worktree."""

    checkout: str
    worktree: str
    changed_names: tuple[str, ...]


@dataclass(frozen=True)
class Test:
    """`root` is what the configuration's paths are relative to, and `folder` where the command runs."""

    name: str
    settings: TestSettings
    root: Path
    folder: Path
    reproduce: str
    partner: "Test | None" = None
    redirect: Redirect | None = None


@dataclass(frozen=True)
class Plan:
    """The tests to run. `config` and `goldens` are None for a command given on the command line."""

    tests: tuple[Test, ...]
    config: Path | None = None
    goldens: Path | None = None
    refresh_label: str | None = None
    shard: tuple[int, int] | None = None
    base: str | None = None
    jobs: int | None = None

    @functools.cached_property
    def partners(self) -> frozenset[str]:
        return frozenset(test.partner.name for test in self.tests if test.partner)

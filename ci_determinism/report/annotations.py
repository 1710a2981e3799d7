"""Workflow commands that put failures at the top of a job's page."""

from ci_determinism.model.result import Result
from ci_determinism.report import escaping, wording

_MOST = 10
_LONGEST = 4000


def of(result: Result) -> list[str]:
    failures = [("Determinism could not be judged", problem) for problem in result.problems]
    failures += [(f"{test.name} {wording.finding(test)}", test.message) for test in result.tests if test.failed]
    return [command("error", title, message) for title, message in failures[:_MOST]]


def command(level: str, title: str, message: str) -> str:
    title, message = escaping.inert(title), escaping.inert(message[:_LONGEST])
    return f"::{level} title={escaping.command_property(title)}::{escaping.command_data(message)}"

"""What a run of the base commit says about a drift."""

from collections.abc import Sequence

from ci_determinism.judge import leads, verdict
from ci_determinism.judge.verdict import Judgement
from ci_determinism.model import phrases
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.result import BaseRun, Blame, Comparison, EnvironmentChange
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Trace


def steps_that_decide(drift: Comparison, golden: Trace) -> int | None:
    """A base that matches the golden this far puts the drift on the change. None where only a whole run can."""
    first = drift.first
    if first is None or first.signal != "loss" or None in first.values or not golden.probed:
        return None
    return first.step if first.step < min(drift.lengths) else None


def of_equal_base(environment: Sequence[EnvironmentChange], environment_edits: Sequence[str]) -> Blame:
    if environment:
        return "environment"
    if environment_edits:
        raise CannotJudge(
            f"The base gives the same values, but it ran in this change's environment, and this change edits "
            f"{phrases.listed_as_code(environment_edits)}."
        )
    return "base"


def is_innocent(blame: Blame | None, base: BaseRun | None) -> bool:
    return blame in ("environment", "base") and base is not None and not base.environment_edits


def against_base(runs: Sequence[Trace], base: Trace, settings: TestSettings, known: BaseRun) -> Judgement:
    comparison = verdict.against(base, runs, settings, "base")
    if not comparison.equal:
        return Judgement("drift", phrases.difference(comparison), golden=comparison, lead=leads.for_drift(comparison))
    message = f"Matches the base, `{(known.commit or '')[:7]}`: {phrases.scope(comparison)}."
    if not known.environment_edits:
        return Judgement("pass", message, golden=comparison)
    blind = (
        f"But both ran in this change's environment, and it edits {phrases.listed_as_code(known.environment_edits)}, "
        "so the comparison cannot see what that does."
    )
    return Judgement("inconclusive", f"{message} {blind}", golden=comparison)

"""Whose drift it is, and what to do, in one sentence."""

from ci_determinism.model import phrases
from ci_determinism.model.result import EnvironmentChange, TestResult


def sentence(test: TestResult, how_to_accept: str) -> str | None:
    """`how_to_accept` is an imperative, such as "add the label"."""
    if test.blame is None or test.base is None:
        return None
    base = f"the base (`{test.base.commit[:7]}`)" if test.base.commit else "the base"
    if not test.keeps_golden:
        return f"This is yours, since {base} gives other values here: fix the change, or merge it if that is intended."
    moved = phrases.listed(list(map(_moved, test.environment)))
    if test.blame == "environment" and test.base.environment_edits:
        return (
            f"This may be yours: {base} drifts in the same way since the environment moved ({moved}), but this change "
            f"edits {phrases.listed_as_code(test.base.environment_edits)}, so if that is intended, {how_to_accept}."
        )
    return {
        "change": f"This is yours, since {base} still matches the golden here: if it is intended, {how_to_accept}; "
        "if not, fix the change.",
        "environment": f"This is not yours: {base} gives the same new values because the environment moved ({moved}), "
        f"so undo that or {how_to_accept}.",
        "base": f"This is not yours: {base} had drifted already, so find the commit with `ci-determinism bisect`, or "
        f"{how_to_accept}.",
        "both": f"This is partly yours: {base} misses the golden too, and this change moves the values again, so if "
        f"both are intended, {how_to_accept}.",
        "unknown": f"It is not known whether this is yours, because {base} could not settle it: if the new values are "
        f"intended, {how_to_accept}.",
    }[test.blame]


def _moved(change: EnvironmentChange) -> str:
    before, after = (f"`{value[:60]}`" if value is not None else "unset" for value in (change.golden, change.now))
    return f"{change.name} {before} to {after}"

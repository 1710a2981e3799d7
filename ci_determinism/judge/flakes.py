"""A soak's counts to a verdict, and to what they show about a fix."""

from typing import NamedTuple

from ci_determinism.judge.stats import rates
from ci_determinism.model import phrases
from ci_determinism.model.result import Verdict
from ci_determinism.model.soak import Conclusion, Count, Earlier, Soak

# Beyond this many runs, raising the rate is the cheaper way.
_MANY_RUNS = 50
_ADVICE = (
    "Make the flake more frequent first, with `--load`, `--jobs` or a pause at the suspect place: "
    f"against 10 in 20, {rates.clean_runs_needed(Count(10, 20))} clean runs are enough."
)


class Outcome(NamedTuple):
    verdict: Verdict
    message: str
    soak: Soak


def judge(soak: Soak, by_exit_status: bool) -> Outcome:
    verb = "failed" if by_exit_status else "diverged"
    sentences = [_rate(Count(soak.divergent, soak.runs), verb)] if soak.runs else []
    if soak.crashed:
        sentences.append(f"Counted apart: {phrases.count(soak.crashed, 'run')} that crashed or gave nothing sound.")
    if soak.runs < 2 - by_exit_status:
        return Outcome("error", " ".join([*sentences[soak.runs :], "Too few runs ended to compare any."]), soak)
    if soak.divergent == soak.runs > 1 and not soak.earlier:
        return Outcome("error", f"All {soak.runs} runs failed, which is no flake.", soak)
    verdict: Verdict = "nondeterministic" if soak.divergent else "error" if soak.crashed else "pass"
    if soak.earlier:
        soak, sentence = _against(soak, soak.earlier, verb)
        sentences.append(sentence)
        verdict = "inconclusive" if verdict == "pass" and soak.conclusion != "fixed" else verdict
    return Outcome(verdict, " ".join(sentences), soak)


def _rate(count: Count, verb: str) -> str:
    low, high = rates.interval(count)
    if not count.events:
        subject = "failure" if verb == "failed" else "difference"
        bound = f"the rate is below {phrases.percent(high)} (exact 95% interval)"
        return f"No {subject} in {phrases.count(count.runs, 'run')}: {bound}."
    share = phrases.percent(count.events / count.runs)
    return (
        f"{count.events:,} of {phrases.count(count.runs, 'run')} {verb}: {share}, "
        f"with an exact 95% interval of {phrases.percent(low)} to {phrases.percent(high)}."
    )


def _against(soak: Soak, earlier: Earlier, verb: str) -> tuple[Soak, str]:
    now, before = Count(soak.divergent, soak.runs), Count(earlier.divergent, earlier.runs)
    rose = now.events * before.runs > before.events * now.runs
    p_value = rates.fisher(now, before) if rose else rates.fisher(before, now)
    shown = rates.is_significant(p_value)
    conclusion: Conclusion = "not shown"
    if now.events and before.events:
        conclusion = "was there before"
    # The flake may have turned into the crashes.
    elif shown and (rose or not soak.crashed):
        conclusion = "new" if rose else "fixed"
    needed = rates.clean_runs_needed(before) if conclusion == "not shown" else None
    where = f"At `{earlier.commit[:7]}`" if earlier.commit else "Before"
    crashed = f" and {earlier.crashed:,} more crashed" if earlier.crashed else ""
    facts = (
        f"{where}, {before.events:,} of {before.runs:,} {verb}{crashed} (Fisher's exact p = {p_value:.3g}, one-sided)."
    )
    meaning = _meaning(conclusion, now, needed, ("more" if rose else "less") if shown else None)
    if soak.crashed and not now.events:
        meaning = "A fix is not shown while runs crash."
    changes = {"p_value": p_value, "conclusion": conclusion, "runs_needed": needed}
    return soak.model_copy(update=changes), f"{facts} {meaning}"


def _meaning(conclusion: Conclusion, now: Count, needed: int | None, trend: str | None) -> str:
    if conclusion == "was there before":
        return f"The flake was there before{f', and is {trend} frequent now' if trend else ', and still is'}."
    if conclusion != "not shown":
        return f"The flake is {conclusion}."
    if now.events:
        return "That it is new is not shown: the earlier runs may have been lucky."
    if needed is None:
        return f"A fix is not shown, since the flake did not show before it either. {_ADVICE}"
    advice = f" {_ADVICE}" * (needed > _MANY_RUNS)
    return f"A fix is not shown: that takes {phrases.count(needed, 'clean run')}.{advice}"

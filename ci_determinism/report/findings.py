"""What was found beyond the verdict, as paragraphs that every kind of report lays out in its own way."""

from collections.abc import Iterator
from typing import NamedTuple

from ci_determinism.model import phrases
from ci_determinism.model.explanation import Attempt, Explanation, Line
from ci_determinism.model.result import TestResult
from ci_determinism.report import statistics

_MOST_CAUSES = 8
_CONCLUSIONS = {"not reproduced": "Not reproduced", "unknown": "Cause unknown", "failed": "Not explained"}


class Paragraph(NamedTuple):
    """`quote` is a line of the user's source, after its file and number."""

    label: str
    text: str
    quote: str = ""


def paragraphs(test: TestResult) -> list[Paragraph]:
    base = [Paragraph("The base", test.base.reason)] if test.base and test.base.reason else []
    figures = [
        *(statistics.noise_lines(test.noise) if test.noise else ()),
        *(statistics.soak_lines(test.soak) if test.soak else ()),
    ]
    return [
        *(_explanation(test.explanation) if test.explanation else ()),
        *(Paragraph(*each) for each in figures),
        *base,
    ]


def as_text(paragraph: Paragraph) -> str:
    return f"{paragraph.label}: {paragraph.text}"


def _explanation(explanation: Explanation) -> Iterator[Paragraph]:
    causes = explanation.causes[:_MOST_CAUSES]
    quoted = {_quote(cause) for cause in causes}
    if explanation.summary:
        yield Paragraph("Where", explanation.summary, "" if _quote(explanation) in quoted else _quote(explanation))
    for cause in causes:
        if cause.then:
            yield Paragraph("Then", cause.then)
        label = "Confirmed cause" if cause.confirmed else "Suspected, not confirmed"
        yield Paragraph(label, f"`{cause.id}`. {cause.evidence}", _quote(cause))
        yield Paragraph("Fix" if cause.confirmed else "Try", cause.fix)
    if explanation.conclusion:
        ending = None if causes and explanation.outcome == "unknown" else _CONCLUSIONS.get(explanation.outcome)
        yield Paragraph(ending or "Still open", explanation.conclusion)


def _quote(place: Line) -> str:
    return f"{place.file}:{place.line}  {place.source}" if place.source else ""


def cost(explanation: Explanation) -> str:
    return f"{phrases.count(explanation.runs, 'extra run')} in {explanation.seconds:.0f} s"


def attempt_outcome(attempt: Attempt) -> str:
    words = {
        "vanished": "the difference vanished",
        "moved later": "the difference moved later",
        "unsure": "too few runs",
    }
    return f"failed: {attempt.detail}" if attempt.outcome == "failed" else words.get(attempt.outcome, attempt.outcome)

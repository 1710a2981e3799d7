"""A user's own patterns for a log."""

import re
import time
from collections.abc import Iterator, Sequence

import regex

from ci_determinism.model.errors import InputError
from ci_determinism.traces.presets import Point
from ci_determinism.traces.rows import whole_number

# The time that matching may take: a fixed allowance, which each line tops up by far more than a sane pattern needs.
_ALLOWANCE_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 2e-6
_SECONDS_PER_LINE = 1e-4
_NOT_VALUES = ("step", "rank", "name")
_NON_FINITE = re.compile(r"[-+]?(?<![a-z_])(?:nan|inf(?:inity)?)(?![a-z_])", re.IGNORECASE)
_EXPONENT = re.compile(r"(?<=\d)[eE][-+]\d+")
_STAND_IN = "0.1234567890123456789"


class Patterns:
    """A match without a step takes the last one seen, or where no pattern has a step, its own count."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [regex.compile(pattern) for pattern in patterns]
        self.unmatched = dict.fromkeys(patterns)
        self._counts_matches = not any("step" in pattern.groupindex for pattern in self._patterns)
        self._steps: dict[tuple[str, int] | None, int] = {}
        self._seconds_left = _ALLOWANCE_SECONDS

    def points(self, line: str) -> Iterator[Point]:
        line = line.rstrip("\n")
        self._seconds_left = min(self._seconds_left, _ALLOWANCE_SECONDS)
        self._seconds_left += _SECONDS_PER_LINE + len(line) * _SECONDS_PER_CHARACTER
        # `[\d.]+` does not match `nan`, and the steps that went wrong would vanish from both runs alike.
        disguised = _NON_FINITE.sub(_STAND_IN, line)
        for pattern in self._patterns:
            matches = self._matches(pattern, line)
            if disguised != line:
                revealed = [_undisguised(groups) for groups in self._matches(pattern, disguised)]
                matches = max(matches, revealed, key=lambda found: sum(map(len, found)))
            for groups in matches:
                self.unmatched.pop(pattern.pattern, None)
                yield from self._points(groups)

    def _matches(self, pattern: "regex.Pattern[str]", line: str) -> list[dict[str, str]]:
        started = time.process_time()
        try:
            matches = list(pattern.finditer(line, timeout=max(self._seconds_left, 1e-3)))
        except TimeoutError as error:
            raise InputError(
                f"The pattern `{pattern.pattern}` backtracks too much, and was stopped. "
                "Look for a repetition within a repetition, such as `(a+)+`."
            ) from error
        self._seconds_left -= time.process_time() - started
        return [
            {name: text + _exponent(line, match.end(name)) for name, text in match.groupdict().items() if text}
            for match in matches
        ]

    def _points(self, groups: dict[str, str]) -> Iterator[Point]:
        """Raises ValueError for a step or rank that is no whole number."""
        rank = whole_number(groups.get("rank", "0"))
        if "step" in groups:
            self._steps[None] = whole_number(groups["step"])
        for group, text in groups.items():
            if group in _NOT_VALUES:
                continue
            name = groups.get("name", "loss") if group == "value" else group
            counter = (name, rank) if self._counts_matches else None
            self._steps[counter] = self._steps.get(counter, 0) + self._counts_matches
            yield Point(name, self._steps[counter], text, rank)


def _exponent(line: str, position: int) -> str:
    """What `[\\d.]+` leaves behind of 1.25e-17."""
    found = _EXPONENT.match(line, position)
    return found[0] if found else ""


def _undisguised(groups: dict[str, str]) -> dict[str, str]:
    # A pattern may take only the first few decimals of the stand-in.
    return {name: "nan" if len(text) > 2 and _STAND_IN.startswith(text) else text for name, text in groups.items()}

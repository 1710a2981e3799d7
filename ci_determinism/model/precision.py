"""How much of a value survived being written down: all, a float32, or some digits."""

import functools
import math
import re
import struct
from dataclasses import dataclass
from typing import Literal

EXACT = "exact"
FLOAT32 = "float32"
PATTERN = r"^(exact|float32|\d{1,3} decimals?|[1-9]\d? significant digits?)$"

_FLOAT32 = struct.Struct("f")


@dataclass(frozen=True)
class Precision:
    kind: Literal["exact", "float32", "decimal", "significant digit"]
    digits: int = 0

    def __str__(self) -> str:
        return self.kind if self.kind in (EXACT, FLOAT32) else f"{self.digits} {self.kind}{'s' * (self.digits != 1)}"

    def round(self, value: float) -> float:
        if self.kind == "decimal":
            return round(value, self.digits)
        if self.kind == "significant digit":
            return float(f"{value:.{self.digits - 1}e}")
        return to_float32(value) if self.kind == FLOAT32 else value

    def unit(self, value: float) -> float:
        """The gap between neighbouring values near this one."""
        if self.kind == "decimal":
            return 10.0**-self.digits
        if self.kind == EXACT or not value:
            return 0.0
        if self.kind == FLOAT32:
            return math.ulp(value) * 2**29
        return 10.0 ** (math.floor(math.log10(abs(value))) - self.digits + 1)


@functools.cache
def parse(text: str) -> Precision:
    if match := re.match(r"(\d+) (d|s)", text):
        return Precision("decimal" if match[2] == "d" else "significant digit", int(match[1]))
    return Precision("float32" if text == FLOAT32 else "exact")


def coarser(a: str, b: str, near: float) -> str:
    return max(a, b, key=lambda text: (parse(text).unit(near or 1.0), text))


def agree(a: float, a_precision: Precision, b: float, b_precision: Precision) -> bool:
    """Whether one true value could have been written as both."""
    if a == b or a_precision == b_precision:
        return a == b
    size = max(abs(a), abs(b))
    if a_precision.unit(size) < b_precision.unit(size):
        a, a_precision, b, b_precision = b, b_precision, a, a_precision
    # The finer value was rounded once already, so on a tie it may have come from either side.
    doubt = 0.49 * b_precision.unit(b)
    return any(a_precision.round(b + offset) == a for offset in (0.0, -doubt, doubt))


def relative_difference(a: float, b: float) -> float:
    """Relative to the larger size, so that it is finite beside a zero."""
    size = max(abs(a), abs(b))
    return 0.0 if a == b else abs(a - b) / size if size < 1e300 else abs(a / size - b / size)


def to_float32(value: float) -> float:
    try:
        return float(_FLOAT32.unpack(_FLOAT32.pack(value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)

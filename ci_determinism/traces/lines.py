"""Text files as a stream of lines, within limits."""

import functools
from collections.abc import Iterator
from pathlib import Path

from ci_determinism import files
from ci_determinism.model.errors import InputError

MAX_FILE_BYTES = 8 << 30
MAX_LINE_LENGTH = 1 << 20


def numbered(path: Path, label: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers and their line ends."""
    files.check_size(path, MAX_FILE_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(functools.partial(file.readline, MAX_LINE_LENGTH + 1), ""), start=1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{label}, line {number}: longer than the limit of {MAX_LINE_LENGTH:,} characters.")
            if not line.isspace():
                yield number, line

"""A `name,args` list to one command per line."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from ci_determinism import files
from ci_determinism.model.errors import InputError
from ci_determinism.model.names import check_name

MAX_BYTES = 1 << 20
PLACEHOLDER = "{args}"
# Only the first separator counts, since the arguments may hold more.
_LINE = re.compile(r"([^,;\t]*)[,;\t](.*)")
_HEADER = re.compile(r"\w*(?:args|arguments|options|flags)", re.IGNORECASE)


def read(path: Path, read_bytes: Callable[[Path, int], bytes] = files.read_bytes) -> dict[str, list[str]]:
    label = files.shown(path)
    try:
        text = read_bytes(path, MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{label} is not UTF-8 text. Save it as UTF-8.") from error
    experiments: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip(",;\t ") or line.lstrip('" \t').startswith("#"):
            continue
        try:
            name, arguments = _entry(line)
            if name in experiments:
                raise ValueError(f"the experiment `{name}` is listed twice")
        except ValueError as error:
            raise InputError(f"{label}:{number}: {error}") from error
        if experiments or not _HEADER.fullmatch(" ".join(arguments)):
            experiments[name] = arguments
    if not experiments:
        raise InputError(f"{label} lists no experiment.")
    return experiments


def fill(command: str | tuple[str, ...], arguments: list[str]) -> str | tuple[str, ...]:
    """Arguments stay arguments: a `;` or `$(...)` among them is not for the shell."""
    if isinstance(command, str):
        return command.replace(PLACEHOLDER, shlex.join(arguments))
    parts = (
        arguments if part == PLACEHOLDER else [part.replace(PLACEHOLDER, shlex.join(arguments))] for part in command
    )
    return tuple(word for part in parts for word in part)


def _entry(line: str) -> tuple[str, list[str]]:
    match = _LINE.fullmatch(line.strip(" "))
    if not match or "\0" in line:
        raise ValueError("expected `name,args`; for no arguments, end the name with a comma")
    name, arguments = (_unquoted(part.strip()) for part in match.groups())
    return check_name(name), shlex.split(arguments)


def _unquoted(cell: str) -> str:
    """Undo the quotes that a spreadsheet puts around a whole cell."""
    inner = cell[1:-1]
    whole = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if whole else cell

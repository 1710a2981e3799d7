"""The action's inputs. They arrive as environment variables, never through a shell."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

import click

from ci_determinism.flows import output
from ci_determinism.model.errors import InputError


def text(name: str) -> str:
    return os.environ.get(f"CI_DETERMINISM_INPUT_{name.upper()}", "").strip()


def words(name: str) -> list[str]:
    """Split at spaces, commas and line ends; quotes keep a name with a space whole."""
    return ["".join(match) for match in re.findall(r"\"([^\"]+)\"|'([^']+)'|([^\s,]+)", text(name))]


def choice(name: str, choices: tuple[str, ...]) -> str:
    value = text(name).lower() or choices[0]
    if value not in choices:
        raise InputError(f"The input `{name}` must be one of {', '.join(choices)}, not {value!r}.")
    return value


def flag(name: str) -> bool:
    return choice(name, ("true", "false")) == "true"


def out() -> Path:
    return Path(text("out") or output.DEFAULT)


def options_of(command: click.Command) -> dict[str, Any]:
    """As that verb would parse them."""
    named = [f"--{name}={text(name)}" for name in ("config", "shard") if text(name)]
    tags = [f"--tag={tag}" for tag in words("tags")]
    try:
        arguments = [f"--out={out()}", *named, *tags, *shlex.split(text("args")), "--", *words("tests")]
        options = command.make_context(command.name, arguments).params
    except ValueError as error:
        raise InputError(f"`args`: {error}.") from error
    except click.UsageError as error:
        raise InputError(f"`args`: {error.format_message()}") from error
    except click.exceptions.Exit as error:
        raise InputError("--help compares nothing, so it cannot stand for a check.") from error
    if options.get("dry_run"):
        raise InputError("--dry-run compares nothing, so it cannot stand for a check.")
    return options

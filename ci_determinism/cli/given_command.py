"""The training command that follows `--`."""

import os

import click

from ci_determinism.model.errors import InputError

argument = click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")


def runnable(words: tuple[str, ...]) -> str | tuple[str, ...]:
    """One quoted argument is a shell command, and leading assignments mean what they do in a shell."""
    try:
        "".join(words).encode()
    except UnicodeEncodeError as error:
        raise InputError("The command is not valid UTF-8.") from error
    if not words[0].strip():
        raise InputError("The command is empty.")
    # Not Path.is_file, which raises for a command that is longer than a file name can be.
    if len(words) == 1 and " " in words[0] and not os.path.isfile(words[0]):
        return words[0]
    name, assigns, _ = words[0].partition("=")
    return ("env", *words) if assigns and name.isidentifier() else words

"""A test's command to an argument list."""

import re
import shlex
import shutil
import socket
from collections.abc import Mapping

# `${out}` belongs to the shell.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(out|port)\}")


def fill(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], text)


def arguments(command: str | tuple[str, ...], values: Mapping[str, str]) -> list[str]:
    if not isinstance(command, str):
        return [fill(argument, values) for argument in command]
    script = fill(command, {name: shlex.quote(value) for name, value in values.items()})
    # As in a workflow step: a crash must not be hidden by `| tee`, or by a later line that succeeds.
    bash = shutil.which("bash")
    return [bash, "-e", "-o", "pipefail", "-c", script] if bash else ["/bin/sh", "-e", "-c", script]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])

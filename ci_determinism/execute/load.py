"""Keeping the processor busy, which makes races likelier."""

import os
import subprocess
import sys

from ci_determinism.execute import host

_MOST_PROCESSES = 64
# Bursts and pauses take the processor from training at changing moments. It ends with its parent, whatever ends that.
_BURN = """
import os, sys, time
while os.getppid() == int(sys.argv[1]):
    until = time.monotonic() + 0.002 + os.urandom(1)[0] / 25_000
    while time.monotonic() < until:
        pass
    time.sleep(0.0005)
"""


def start() -> list["subprocess.Popen[bytes]"]:
    """One process for each core. They must be started inside a block of Descendants, which ends them."""
    command = [sys.executable, "-I", "-S", "-c", _BURN, str(os.getpid())]
    return [
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(min(host.describe().cores, _MOST_PROCESSES))
    ]

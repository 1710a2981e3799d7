"""Time and peak memory of the runner alone, without the training that it starts."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_MEASURED = """
import atexit, pathlib, resource
from ci_determinism.cli.main import main
usage = lambda: resource.getrusage(resource.RUSAGE_SELF)
atexit.register(lambda: pathlib.Path("usage").write_text(f"{usage().ru_maxrss} {usage().ru_utime + usage().ru_stime}"))
main()
"""


@dataclass(frozen=True)
class Usage:
    megabytes: float
    cpu_seconds: float
    wall_seconds: float


def command(folder: Path, *arguments: str, expect: int = 0) -> Usage:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _MEASURED, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != expect:
        raise RuntimeError(f"{arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    kibibytes, cpu_seconds = map(float, (folder / "usage").read_text().split())
    return Usage(kibibytes * 1024 / 1e6, cpu_seconds, time.perf_counter() - started)

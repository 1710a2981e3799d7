"""Time and peak memory of the runner alone, without the training that it starts."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# VmHWM, because ru_maxrss starts at the peak of the process that forked us.
_MEASURED = """
import atexit, pathlib, time
from ci_determinism.cli.main import main
peak = lambda: pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
atexit.register(lambda: pathlib.Path("usage").write_text(f"{peak()} {time.process_time()}"))
main()
"""


@dataclass(frozen=True)
class Usage:
    megabytes: float
    cpu_seconds: float


def command(folder: Path, *arguments: str, expect: int = 0) -> Usage:
    done = subprocess.run([sys.executable, "-c", _MEASURED, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != expect:
        raise RuntimeError(f"{arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    kibibytes, cpu_seconds = map(float, (folder / "usage").read_text().split())
    return Usage(kibibytes * 1024 / 1e6, cpu_seconds)

"""Our own time, memory and disk in a soak of a trivial program."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import measure

_PROGRAM = """echo '{"step": 1, "loss": 1.5}' > "$CI_DETERMINISM_METRICS\""""
_FEW, _MANY = 100, 1000


def _soak(folder: Path, runs: int) -> tuple[float, float, int]:
    started = time.perf_counter()
    usage = measure.command(folder, "soak", "--runs", str(runs))
    seconds = time.perf_counter() - started
    return seconds, usage.megabytes, sum(path.stat().st_size for path in (folder / "ci-determinism-out").rglob("*"))


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "run.sh").write_text(_PROGRAM)
        (folder / "ci-determinism.yml").write_text("tests:\n  trivial:\n    run: [sh, run.sh]\n")
        few, many = _soak(folder, _FEW), _soak(folder, _MANY)
        started = time.perf_counter()
        for _ in range(_MANY):
            subprocess.run(["sh", "run.sh"], cwd=folder, env=os.environ | {"CI_DETERMINISM_METRICS": "m"}, check=True)
        bare = time.perf_counter() - started
    own, memory, disk = (many[0] - bare) / _MANY * 1000, many[1] / few[1], many[2] / few[2]
    print(f"own time for each of {_MANY:,} runs  {own:.1f} ms (under 20), beside {bare / _MANY * 1000:.1f} ms bare")
    print(f"memory against {_FEW} runs          {memory:.2f} ({many[1]:.0f} MB)")
    print(f"disk against {_FEW} runs            {disk:.2f}")
    return int(own >= 20 or max(memory, disk) > 1.1)


if __name__ == "__main__":
    sys.exit(main())

"""Eight one-GPU tests against one. NVML is the tests' stand-in and the trainer sleeps, so this times the scheduling."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import overhead
from benchmarks.figures import Figure

_TRAINER = """echo $$ > "$USERS/GPU-${CUDA_VISIBLE_DEVICES}abc"; sleep 3
echo '{"step": 1, "loss": 1.5}' > "$CI_DETERMINISM_METRICS"
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(Path(__file__).parents[1] / "tests/support/pynvml.py", folder)
        machine = dict.fromkeys(("PYTHONPATH", "USERS", "CI_DETERMINISM_LOCKS"), name)
        machine |= {"GPUS": "8", "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}

        def seconds(tests: int) -> float:
            test: dict[str, object] = {"run": _TRAINER, "gpus": 1, "golden": "none"}
            overhead.configure(folder, {f"test-{index}": test for index in range(tests)})
            return overhead.seconds(folder, [sys.executable, "-m", "ci_determinism", "run"], 0, **machine)

        yield Figure("eight tests on eight stand-in GPUs, against one test", seconds(8) / seconds(1), 1.2)

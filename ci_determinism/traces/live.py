"""How far a run has come, while it lasts."""

import re
from pathlib import Path

from ci_determinism.model.run import RunFiles
from ci_determinism.probe import contract

_READ_BYTES = 1 << 20
_STEP_FIELD = re.compile(rb'"step"\s*:\s*"?(\d+)', re.IGNORECASE)


class LiveCount:
    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self._offsets: dict[Path, int] = {}
        self._steps = self._passes = 0
        self._metric_steps: set[bytes] = set()
        self.probed = False

    def update(self) -> int:
        """The steps so far; only what was appended since the last call is read."""
        for journal in self._files.records.glob(contract.trainer_prefix(0) + "*"):
            self.probed = True
            lines = self._new_lines(journal)
            self._steps += lines.count(contract.STEP_LINE)
            self._passes += lines.count(contract.PASS_LINE)
        if self.probed:
            return self._steps or self._passes
        self._metric_steps.update(_STEP_FIELD.findall(self._new_lines(self._files.metrics)))
        return len(self._metric_steps)

    def all_ranks_stopped(self) -> bool:
        # Each marker holds its rank's world size, and is empty for a moment while it is written.
        worlds = [marker.read_bytes() for marker in self._files.records.glob(contract.STOPPED_PREFIX + "*")]
        return bool(worlds) and all(worlds) and len(worlds) >= max(map(int, worlds))

    def _new_lines(self, path: Path) -> bytes:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            file.seek(self._offsets.get(path, 0))
            chunk = file.read(_READ_BYTES)
        lines = chunk[: chunk.rfind(b"\n") + 1]
        self._offsets[path] = self._offsets.get(path, 0) + len(lines)
        return lines

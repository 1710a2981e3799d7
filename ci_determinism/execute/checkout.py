"""Read-only questions to git."""

import subprocess
from pathlib import Path


def root_and_commit(folder: Path) -> tuple[Path | None, str | None]:
    try:
        answer = subprocess.run(
            ["git", "rev-parse", "--show-toplevel", "--verify", "--quiet", "HEAD"],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
    except OSError:
        return None, None
    root, _, commit = answer.stdout.strip().partition("\n")
    return Path(root) if root else None, commit or None

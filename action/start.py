"""Installs the runner into a private environment, once for each version of the action, and becomes it."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

SOURCE = Path(__file__).resolve().parent.parent
# These would send the install somewhere else, or let it see the job's packages.
_REDIRECTING = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_USER", "PIP_CONSTRAINT", "PIP_PYTHON")


def main() -> NoReturn:
    if sys.hexversion < 0x030A0000:
        _fail(f"ci-determinism needs Python 3.10 or later, not {sys.version.split()[0]}.")
    try:
        python = _installed()
    except (OSError, subprocess.CalledProcessError) as error:
        _fail(f"ci-determinism could not install itself ({error}). It needs the venv module, and pip's index.")
    os.execv(python, [python, "-I", "-m", "ci_determinism", "action"])


def _installed() -> str:
    folder = _home() / _version_key()
    python, done = str(folder / "bin" / "python"), folder / "installed"
    # Several runners on one machine may share the cache.
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and os.path.exists(python)):
            print("Installing ci-determinism into its private environment.", flush=True)
            withheld = (*_REDIRECTING, "CI_DETERMINISM_TOKEN")
            clean = {name: value for name, value in os.environ.items() if name not in withheld}
            subprocess.run([sys.executable, "-I", "-m", "venv", "--clear", str(folder)], check=True, env=clean)
            install = [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", str(SOURCE)]
            subprocess.run(install, check=True, env=clean)
            done.touch()
    return python


def _home() -> Path:
    """The tool cache outlives the job, but may be missing, or belong to another user."""
    for cache in filter(None, map(os.environ.get, ("RUNNER_TOOL_CACHE", "RUNNER_TEMP"))):
        home = Path(cache, "ci-determinism")
        with contextlib.suppress(OSError):
            home.mkdir(parents=True, exist_ok=True)
        if os.access(home, os.W_OK):
            return home
    return Path(tempfile.mkdtemp(prefix="ci-determinism-"))


def _version_key() -> str:
    digest = hashlib.sha256(f"{os.path.realpath(sys.executable)} {sys.version}".encode())
    for path in [SOURCE / "pyproject.toml", *sorted((SOURCE / "ci_determinism").rglob("*"))]:
        if path.is_file() and path.suffix != ".pyc":
            digest.update(f"\0{path.relative_to(SOURCE)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:20]


def _fail(message: str) -> NoReturn:
    print(f"::error::{message} The action's `python` input chooses the interpreter.")
    sys.exit(2)


if __name__ == "__main__":
    main()

"""Giving a worktree the data that git does not hold."""

import itertools
import os
import shutil
from pathlib import Path

from ci_determinism.execute.git import Git
from ci_determinism.model import dependencies

# Small files are copied, so that a run which rewrites them leaves the user's alone. The rest is linked.
_LARGEST_COPY = 4 << 20
_MOST_FILES = 1000
_CODE = (".py", ".sh")
_LEFT_OUT = ("__pycache__", ".git")
_OUTPUT_FOLDER_MARK = ".ci-determinism-files"


def share(checkout: Path, worktree: Path, made_before: float) -> set[str]:
    """Returns what it held back: code that git does not ignore is an uncommitted part of the change."""
    git = Git(checkout)
    new = git.names("ls-files", "--others", "--exclude-standard")
    held_back = {name for name in new if _is_source(name) and not _is_installed(name)}
    for name in git.names("ls-files", "--others", "--directory"):
        _provide(checkout / name, worktree / name, {checkout / each for each in held_back}, made_before)
    return held_back


def _is_source(name: str) -> bool:
    return name.endswith(_CODE) or dependencies.shapes_the_environment(name)


def _is_installed(name: str) -> bool:
    return "/site-packages/" in name


def _provide(source: Path, target: Path, held_back: set[Path], made_before: float) -> None:
    if source in held_back or source.name in _LEFT_OUT or (source / _OUTPUT_FOLDER_MARK).exists():
        return
    is_folder = source.is_dir() and not source.is_symlink()
    if is_folder and (target.is_dir() or not _is_large(source) or any(source in each.parents for each in held_back)):
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            _provide(child, target / child.name, held_back, made_before)
    elif not os.path.lexists(target) and (is_folder or source.lstat().st_ctime < made_before):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file() and not source.is_symlink() and source.stat().st_size <= _LARGEST_COPY:
            shutil.copy2(source, target)
        else:
            target.symlink_to(source)


def _is_large(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return is_environment or next(itertools.islice(folder.rglob("*"), _MOST_FILES, None), None) is not None

"""Giving a worktree the data that git does not hold."""

import itertools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ci_determinism.execute.git import Git
from ci_determinism.execute.scratch import OUR_FOLDER_MARK
from ci_determinism.model import dependencies

# Small files are copied, so that a run which rewrites them leaves the user's alone. The rest is linked.
_LARGEST_COPY = 4 << 20
_MOST_FILES = 1000
_SOURCES = (".py", ".sh", ".yml", ".yaml", ".toml", ".gin")
_LEFT_OUT = ("__pycache__", ".git")


def share(checkout: Path, worktree: Path, made_before: float) -> set[str]:
    """Returns what it held back: code and settings that git does not ignore are an uncommitted part of the change."""
    git = Git(checkout)
    new = git.names("ls-files", "--others", "--exclude-standard")
    held_back = {name for name in new if _is_source(name) and _is_written(checkout, name, made_before)}
    above = {checkout / parent for name in held_back for parent in Path(name).parents}
    sharing = _Sharing(checkout, worktree, {checkout / name for name in held_back}, above, made_before)
    for name in git.names("ls-files", "--others", "--directory"):
        sharing.provide(checkout / name)
    return held_back


def _is_source(name: str) -> bool:
    return name.endswith(_SOURCES) or dependencies.shapes_the_environment(name)


def _is_written(checkout: Path, name: str, made_before: float) -> bool:
    """By the user, rather than by an installer or by this job."""
    if "/site-packages/" in name or any(is_environment(checkout / each) for each in Path(name).parents[:-1]):
        return False
    return (checkout / name).lstat().st_ctime < made_before


@dataclass(frozen=True)
class _Sharing:
    checkout: Path
    worktree: Path
    held_back: set[Path]
    above_held_back: set[Path]
    made_before: float

    def provide(self, source: Path, *, may_copy: bool = True) -> None:
        if source in self.held_back or source.name in _LEFT_OUT or os.path.exists(source / OUR_FOLDER_MARK):
            return
        target = self._in_worktree(source)
        if source.is_dir() and not source.is_symlink():
            self._provide_folder(source, target, may_copy=may_copy)
        elif self._is_old(source) and _make_room(target):
            if source.is_symlink():
                # It may lead to a file that the commit has in another version.
                aim = source.parent / source.readlink()
                aim = Path(os.path.normpath(Path(os.path.realpath(aim.parent)) / aim.name))
                target.symlink_to(self._in_worktree(aim) if aim.is_relative_to(self.checkout) else source)
            elif may_copy and _is_small(source):
                shutil.copy2(source, target)
            else:
                target.symlink_to(source)

    def _provide_folder(self, source: Path, target: Path, *, may_copy: bool) -> None:
        """One that holds only this job's files is left out, so that `test -d data || make data` makes it again."""
        is_large = next(itertools.islice(_entries(source), _MOST_FILES, None), None) is not None
        if not target.is_dir() and self._can_link(source, is_large=is_large):
            if _make_room(target):
                target.symlink_to(source)
            return
        if self._is_old(source) and not os.path.lexists(target):
            target.mkdir(parents=True)
        for child in source.iterdir():
            self.provide(child, may_copy=may_copy and not is_large)

    def _can_link(self, folder: Path, *, is_large: bool) -> bool:
        if is_environment(folder) or not os.access(folder, os.R_OK | os.X_OK):
            return True
        return is_large and folder not in self.above_held_back and all(map(self._is_old, _entries(folder)))

    def _in_worktree(self, path: Path) -> Path:
        return self.worktree / path.relative_to(self.checkout)

    def _is_old(self, path: str | Path) -> bool:
        return os.lstat(path).st_ctime < self.made_before


def _make_room(target: Path) -> bool:
    target.parent.mkdir(parents=True, exist_ok=True)
    return not os.path.lexists(target)


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_COPY and os.access(path, os.R_OK)


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _entries(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        yield from (os.path.join(parent, name) for name in folders + files)

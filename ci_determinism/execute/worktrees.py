"""Another commit's files in a temporary folder, ready to train in."""

import filecmp
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_determinism.execute import untracked
from ci_determinism.execute.git import Git
from ci_determinism.execute.history import History

_GITLINK = "160000"
_PATH_START = re.compile(r"(?<![\w/.-])/")
_NAME_END = re.compile(r"""[/\s:;,'"()&|<>]|$""")
_LONGEST_PATH = 1024


@dataclass(frozen=True)
class Worktree:
    """`changed` are the paths whose content is another in the user's checkout, committed or not."""

    checkout: Path
    folder: Path
    commit: str
    tracked: frozenset[str]
    changed: frozenset[str]

    def moved(self, text: str) -> str:
        """Point paths into the checkout at the worktree. A virtual environment stays where it is."""
        pieces, done = [], 0
        for start in (match.start() for match in _PATH_START.finditer(text)):
            if start >= done and (length := self._spelling(text[start : start + _LONGEST_PATH])):
                pieces += [text[done:start], str(self.folder)]
                done = start + length
        return "".join(pieces) + text[done:]

    def _spelling(self, text: str) -> int:
        """How much of the text names the checkout, through links or not. 0 for a path that must stay."""
        for end in _NAME_END.finditer(text, 1):
            start, rest = text[: end.start()], text[end.start() :]
            if Path(os.path.realpath(start)) == self.checkout:
                endings = (rest[: each.start()] for each in _NAME_END.finditer(rest))
                names = (os.path.normpath(f".{each}") for each in endings if os.path.exists(start + each))
                return 0 if any(self._stays(name) for name in names if name != ".") else len(start)
            if end[0] == "/" and not os.path.isdir(start):
                break
        return 0

    def _stays(self, name: str) -> bool:
        path = self.checkout / name
        is_outside = name == ".git" or name.startswith("..") or self.folder.is_relative_to(path)
        return is_outside or untracked.is_environment(path)


def check_out(history: History, commit: str, made_before: float) -> Worktree:
    """Untracked files come along if they are older than `made_before`: the newer ones are this change's output."""
    theirs, ours = _populate(history, commit, made_before)
    root, folder = history.checkout, history.git.folder
    changed = {name for name in theirs | ours if not _same(root / name, folder / name)}
    folders = {str(parent) for name in ours for parent in PurePosixPath(name).parents}
    return Worktree(root, folder, commit, frozenset(ours | folders), frozenset(changed))


def _populate(history: History, commit: str, made_before: float) -> tuple[set[str], set[str]]:
    """Returns the names of the user's files and of the commit's, with those of submodules."""
    git, checkout = history.git, history.checkout
    git("checkout", "--quiet", "--force", "--detach", commit)
    entries = [
        (*entry.partition("\t")[0].split()[:2], entry.partition("\t")[2]) for entry in git.names("ls-files", "-s")
    ]
    ours = {name for mode, _, name in entries if mode != _GITLINK}
    theirs = {name for name in Git(checkout).names("ls-files") if not (checkout / name).is_dir()}
    for mode, pinned, name in entries:
        # One that the user has not checked out is empty for this change too.
        if mode == _GITLINK and (checkout / name / ".git").exists():
            inner = History(checkout / name, git.folder / name)
            for names, more in zip((theirs, ours), _populate(inner, inner.find(pinned), made_before), strict=True):
                names.update(f"{name}/{each}" for each in more)
    theirs |= untracked.share(checkout, git.folder, made_before)
    return theirs, ours


def _same(first: Path, second: Path) -> bool:
    if first.is_symlink() or second.is_symlink():
        return first.is_symlink() and second.is_symlink() and os.readlink(first) == os.readlink(second)
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)

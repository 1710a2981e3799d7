"""Read-only questions about the user's checkout."""

from pathlib import Path

from ci_determinism.execute.git import Git, GitFailed


def root_and_commit(folder: Path) -> tuple[Path | None, str | None]:
    try:
        answer = Git(folder)("rev-parse", "--show-toplevel", "--verify", "--quiet", "HEAD")
    except GitFailed as error:
        answer = error.output  # a repository without commits still has a root
    root, _, commit = answer.partition("\n")
    return Path(root) if root else None, commit or None

"""Running a test as another commit has it, in this job's environment."""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from ci_determinism.config import load, select
from ci_determinism.execute import scratch, worktrees
from ci_determinism.execute.history import History
from ci_determinism.execute.worktrees import Worktree
from ci_determinism.flows.job import Job
from ci_determinism.flows.runs import Runner
from ci_determinism.flows.twins import Twins
from ci_determinism.goldens import store
from ci_determinism.model import dependencies, phrases
from ci_determinism.model.errors import CannotJudge, InputError
from ci_determinism.model.plan import Redirect, Test
from ci_determinism.model.trace import Trace

# The environment is the user's. An installation from the worktree would leave it pointing at a folder that is gone.
_NO_INSTALLING = {"PIP_DRY_RUN": "1", "UV_NO_SYNC": "1"}
_INSTALLS_ANYWAY = re.compile(
    r"\b(uv (pip|sync|add|remove|venv)|pip[\d.]* uninstall|setup\.py (develop|install)"
    r"|(conda|(micro)?mamba|poetry|pixi|pdm|pipenv)( env)? (install|sync|add|update|remove|uninstall))\b"
)
_SCRIPT = re.compile(r"(?!(.*/)?(tests?/|test_[^/]*$)).*\.(py|sh)$")
_FILE_NAME = re.compile(r"""(?<=[/"'\s>=])[\w-]+(?:\.\w+)+(?=["'\s]|$)""")


class LacksTest(CannotJudge):
    pass


@contextlib.contextmanager
def temporary_history(job: Job) -> Iterator[History]:
    with scratch.folder(*job.plan.tests) as folder:
        # Under the checkout's own name, which a script may rely on.
        yield History(job.root, folder / (job.root.name or "checkout"))


class OtherCommit:
    """`name` is what messages and logs call it, such as "base"."""

    def __init__(self, history: History, commit: str, name: str, job: Job) -> None:
        try:
            self.worktree = worktrees.check_out(history, commit, job.started)
        except OSError as error:
            raise CannotJudge(f"`{commit[:7]}` could not be checked out: {error}.") from error
        self.commit = commit
        self._name = name
        self._job = job
        # The probe does not see which shell scripts a run executes.
        self._commands = ""
        self._began = 0.0
        self.environment_edits = tuple(sorted(filter(self._edits_environment, self.worktree.changed)))
        self._mentions = _files_mentioned(self.worktree)

    def _edits_environment(self, name: str) -> bool:
        config = self._job.plan.config
        is_config = config is not None and config.resolve() == self.worktree.checkout / name
        if not is_config and not dependencies.is_job_definition(name):
            return dependencies.shapes_the_environment(name)
        paths = (self.worktree.folder / name, self.worktree.checkout / name)
        before, after = (path.read_text(errors="replace") if path.is_file() else "" for path in paths)
        return (
            dependencies.edit_installs(before, after) if is_config else dependencies.edit_sets_up(name, before, after)
        )

    def _config(self, ours: bool = False) -> load.Config:
        config = self._job.plan.config
        assert config is not None
        if not (path := config.resolve()).is_relative_to(self.worktree.checkout):
            raise CannotJudge("The configuration lies outside the repository.")
        own = self.worktree.folder / path.relative_to(self.worktree.checkout)
        if not ours and not own.exists():
            raise LacksTest(f"`{self.commit[:7]}` has no `{own.name}`.")
        try:
            return dataclasses.replace(load.load(config), path=own) if ours else load.load(own)
        except InputError as error:
            raise CannotJudge(
                f"The configuration of `{self.commit[:7]}` cannot be read: {self._plain(error)}"
            ) from error

    def test(self, name: str, *, or_ours: bool = False) -> Test:
        """With `or_ours`, a commit from before the test was written runs it as we have it."""
        try:
            config = self._config()
            if name not in config.tests:
                raise LacksTest(f"`{self.commit[:7]}` has no test `{name}`.")
        except LacksTest:
            if not or_ours:
                raise
            config = self._config(ours=True)
        (test,) = select.plan(config, [name], ()).tests
        if test.settings.skip:
            raise LacksTest(f"`{self.commit[:7]}` skips `{name}`.")
        return _pointed_at(self.worktree, test, set().union(*self._mentions.values()))

    def golden(self, name: str, platform: str) -> Trace | None:
        with contextlib.suppress(InputError):
            golden = store.load(self._config().goldens, name, platform)
            return golden.trace if golden else None
        return None

    @contextlib.contextmanager
    def twins(self, test: Test) -> Iterator[Twins]:
        job = self._job
        self._commands += f" {test.settings.setup} {test.settings.run}"
        self._began = time.time()
        with job.executor(test) as executor:
            runner = Runner(test, executor, job, self._name)
            try:
                runner.set_up()
                yield Twins(runner, test.settings)
            except CannotJudge as error:
                raise CannotJudge(f"{self._plain(error)}{runner.last_words()}") from error

    def _plain(self, error: Exception) -> str:
        return str(error).replace(f"{self.worktree.folder}/", "")

    def check_isolation(self, twins: Twins) -> None:
        """Runs that used any of the change's files, or data made by them, say nothing about this commit."""
        self.check_reads(twins.runner.checkout_reads)
        worktree, reads = self.worktree, twins.runner.checkout_reads or set()
        for script, mentioned in sorted(self._mentions.items()):
            named = sorted(each for each in reads if each.name in mentioned)
            if cache := next(filter(self._left_by_the_change, named), None):
                raise CannotJudge(
                    f"The {self._name} run read `{cache}`, which this change's `{script}` may have written in its "
                    "own run. Keep it in `{out}` or in the repository's folder, so that each commit makes its own."
                )
            if worktree.folder / script in reads or (script.endswith(".sh") and script in self._commands):
                continue
            for read in named:
                if data := self._made_since(script, read):
                    raise CannotJudge(
                        f"The {self._name} run read `{data}`, which this change's `{script}` may have made before "
                        "the job. Make it in the test's `setup` instead, so that each commit makes its own."
                    )

    def _left_by_the_change(self, read: Path) -> bool:
        if read.is_relative_to(self.worktree.folder) or "-packages/" in str(read) or not read.is_file():
            return False
        return self._job.started <= read.stat().st_mtime < self._began

    def _made_since(self, script: str, read: Path) -> str | None:
        """The name of an untracked file that dates from between an edit of the script and this job."""
        worktree = self.worktree
        root = worktree.folder if read.is_relative_to(worktree.folder) else worktree.checkout
        if not read.is_relative_to(root) or (name := str(read.relative_to(root))) in worktree.tracked:
            return None
        if "/site-packages/" in name or not (data := worktree.checkout / name).is_file():
            return None
        edited = (worktree.checkout / script).stat().st_mtime
        return name if edited <= data.stat().st_mtime < self._job.started else None

    def check_reads(self, reads: set[Path] | None) -> None:
        """For the change's own files only. An old commit is expected to share today's data."""
        worktree = self.worktree
        if reads is None:
            if python := [name for name in worktree.changed if name.endswith(".py")]:
                raise CannotJudge(
                    f"No Python process of the {self._name} run loaded the probe, so nothing shows that it did not "
                    f"import this change's `{min(python)}`."
                )
        elif used := sorted(name for name in worktree.changed if any(_is_copy(each, worktree, name) for each in reads)):
            raise CannotJudge(
                f"The {self._name} run read this change's {phrases.listed_as_code(used)} in place of its own, "
                "through an absolute path or a copy."
            )


def _files_mentioned(worktree: Worktree) -> dict[str, set[str]]:
    """For each script that the change edits, the names of files that it might write."""
    scripts = (name for name in worktree.changed if _SCRIPT.match(name) and (worktree.checkout / name).is_file())
    return {name: set(_FILE_NAME.findall((worktree.checkout / name).read_text(errors="replace"))) for name in scripts}


def _is_copy(read: Path, worktree: Worktree, name: str) -> bool:
    """Whether what was read is the change's version of a file, wherever an installer or a build has put it."""
    if read.name != name.rpartition("/")[2] or not read.is_file():
        return False
    if read == (changed := worktree.checkout / name):
        return True
    if read.is_relative_to(worktree.folder):
        inside = str(read.relative_to(worktree.folder))
        if inside == name or inside in worktree.tracked or not (worktree.checkout / inside).exists():
            return False
    own = worktree.folder / name
    return _content(read) == _content(changed) and _content(read) not in (b"", _content(own))


def _content(path: Path) -> bytes:
    """Installers rewrite the first line of a script."""
    return re.sub(rb"\A#!.*", b"", path.read_bytes()).strip() if path.is_file() else b""


def _pointed_at(worktree: Worktree, test: Test, also_watched: set[str]) -> Test:
    settings = test.settings
    commands = {key: getattr(settings, key) for key in ("run", "setup") if getattr(settings, key)}
    for command in commands.values():
        if found := _INSTALLS_ANYWAY.search(command if isinstance(command, str) else " ".join(command)):
            raise CannotJudge(
                f"`{worktree.commit[:7]}` cannot be run, because its `{found[0]}` would change your environment. "
                "Install before the job instead."
            )
    moved = {
        key: worktree.moved(each) if isinstance(each, str) else tuple(map(worktree.moved, each))
        for key, each in commands.items()
    }
    metrics = settings.metrics
    if metrics and metrics.path:
        metrics = metrics.model_copy(update={"path": worktree.moved(metrics.path)})
    from_job = {name: worktree.moved(value) for name, value in os.environ.items() if name not in ("PWD", "OLDPWD")}
    variables = {name: value for name, value in from_job.items() if value != os.environ[name]}
    variables |= {name: worktree.moved(value) for name, value in settings.env.items()} | _NO_INSTALLING
    names = tuple({name.rpartition("/")[2] for name in worktree.changed} | also_watched)
    return dataclasses.replace(
        test,
        settings=settings.model_copy(update={**moved, "env": variables, "metrics": metrics, "vary": ()}),
        folder=Path(worktree.moved(str(test.folder))),
        redirect=Redirect(str(worktree.checkout), str(worktree.folder), names),
    )

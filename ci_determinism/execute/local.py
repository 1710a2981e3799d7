"""Runs a test's commands on this machine."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ci_determinism.execute import command, environment, gpus, load, processes
from ci_determinism.execute.injection import Injection
from ci_determinism.execute.processes import Descendants
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.run import Ending, FinishedRun, RunFiles
from ci_determinism.model.settings import Test, TestSettings
from ci_determinism.probe import contract

_POLL_SECONDS = 0.1

# Called while a run lasts. It answers how many seconds the command may still take, once it has made enough steps.
Watch = Callable[[], float | None]


@dataclass(frozen=True)
class _Outcome:
    ending: Ending
    status: int | None
    seconds: float
    gpus_in_use: tuple[gpus.Gpu, ...]


@contextlib.contextmanager
def executor(test: Test, interrupted: threading.Event) -> Iterator["Executor"]:
    """Training's own files, and whatever `setup` left running, last as long as the test."""
    if not test.folder.is_dir():
        raise CannotJudge(f"The test's working folder, {test.folder}, does not exist.")
    parent = os.environ.get("RUNNER_TEMP") or None
    with (
        tempfile.TemporaryDirectory(prefix="ci-determinism-", dir=parent, ignore_cleanup_errors=True) as scratch,
        Descendants() as descendants,
    ):
        yield Executor(test, Path(scratch), descendants, interrupted)


class Executor:
    def __init__(self, test: Test, scratch: Path, descendants: Descendants, interrupted: threading.Event) -> None:
        self._test = test
        self._settings = settings = test.settings
        self._scratch = scratch
        self._descendants = descendants
        self._interrupted = interrupted
        self._job = environment.inherited(os.environ)
        self._gpu_variables = gpus.limit_to(settings.gpus, self._job | settings.env)

        self._lock = threading.Lock()
        self._injected: Injection | None = None

    @property
    def _injection(self) -> Injection:
        with self._lock:
            search_path = (self._job | self._settings.env).get("PATH", os.defpath)
            self._injected = self._injected or Injection(self._scratch, search_path, self._test.redirect)
            return self._injected

    @property
    def uses_caches(self) -> bool:
        """Whether any run so far wrote to a compiler cache that we gave it."""
        caches = [self._scratch / "cache", *self._scratch.glob("*/cache")]
        return any(path.is_file() for cache in caches for path in cache.rglob("*"))

    def prepare(self, name: str, log: Path | None = None) -> RunFiles:
        files = RunFiles(self._scratch / name, log or self._scratch / name / "log")
        files.out.mkdir(parents=True)
        files.records.mkdir()
        return files

    def set_up(self, setup: str | tuple[str, ...], files: RunFiles) -> FinishedRun:
        values = {"out": str(files.out), "port": str(command.free_port())}
        variables = self._job | self._own_variables(values)
        if self._test.redirect:
            idle = self._settings.model_copy(update={"probe": False, "seed": None, "deterministic": False})
            variables |= self._injection.variables(files.records, idle, Conditions(), variables)
        process = self._start(command.arguments(setup, values), variables, files.log, self._descendants)
        outcome = self._follow(process, variables, self._settings.timeout, self._descendants, lambda: None)
        return FinishedRun(files, outcome.ending, outcome.status, outcome.seconds, {}, (), ())

    def run(self, files: RunFiles, settings: TestSettings, conditions: Conditions, watch: Watch) -> FinishedRun:
        """`settings` are the test's, but for the run's own length and time limit."""
        values = {"out": str(files.out), "port": str(command.free_port())}
        variables = self._job | self._caches(files, conditions) | self._own_variables(values) | conditions.variables
        deterministic = settings.deterministic or conditions.deterministic
        switches = environment.determinism_switches(variables) if deterministic else {}
        variables |= switches | {contract.METRICS_VARIABLE: str(files.metrics)}
        run = settings.run
        sets_something = settings.deterministic or settings.seed is not None or conditions.needs_probe
        if settings.probe or sets_something or self._test.redirect:
            variables |= self._injection.variables(files.records, settings, conditions, variables)
            run = self._injection.keep_on_path(run)
        with Descendants() as descendants:
            if conditions.load:
                load.start(descendants)
            process = self._start(command.arguments(run, values), variables, files.log, descendants)
            outcome = self._follow(process, variables, settings.timeout, descendants, watch)
        by_probe = sorted(path.name for path in files.records.glob(contract.APPLIED_PREFIX + "*"))
        applied = (
            *(name.removeprefix(contract.APPLIED_PREFIX) for name in by_probe),
            *(f"{name}={value}" for name, value in switches.items()),
        )
        return FinishedRun(
            files,
            outcome.ending,
            outcome.status,
            outcome.seconds,
            contract.recorded_variables(variables),
            applied,
            tuple(gpu.accelerator for gpu in outcome.gpus_in_use),
        )

    @staticmethod
    def discard(files: RunFiles) -> None:
        """Checkpoints are large, and the next run must not find them."""
        shutil.rmtree(files.out, ignore_errors=True)

    def _own_variables(self, values: dict[str, str]) -> dict[str, str]:
        own = {name: command.fill(value, values) for name, value in self._settings.env.items()}
        return {"PWD": str(self._test.folder)} | own | self._gpu_variables

    def _caches(self, files: RunFiles, conditions: Conditions) -> dict[str, str]:
        cache = conditions.cache or self._settings.cache
        if cache == "inherit":
            return {}
        return environment.compiler_caches((files.folder if cache == "cold" else self._scratch) / "cache")

    def _follow(
        self,
        process: "subprocess.Popen[bytes]",
        variables: dict[str, str],
        timeout: float | None,
        descendants: Descendants,
        watch: Watch,
    ) -> _Outcome:
        started = time.monotonic()
        deadline = started + (timeout or float("inf"))
        visible = gpus.visible(variables)
        used: set[str] = set()
        ending: Ending | None = None
        stopping = False
        while ending is None:
            processes.wait(process, _POLL_SECONDS)
            if (patience := watch()) is not None and not stopping:
                stopping, deadline = True, time.monotonic() + patience
            if len(used) < len(visible):
                used |= gpus.in_use(visible, {each.pid for each in descendants.alive()})
            if self._interrupted.is_set():
                ending = "interrupted"
            elif process.returncode is not None:
                ending = "stopped" if stopping else "exited"
            elif time.monotonic() >= deadline:
                ending = "stopped" if stopping else "timed-out"
        in_use = tuple(gpu for gpu in visible if gpu.uuid in used)
        return _Outcome(ending, process.returncode, time.monotonic() - started, in_use)

    def _start(
        self, arguments: list[str], variables: dict[str, str], log: Path, descendants: Descendants
    ) -> "subprocess.Popen[bytes]":
        # The log goes straight to its file: no pipe to fill up, and nothing for us to hold.
        with log.open("wb") as output:
            try:
                process = subprocess.Popen(
                    arguments,
                    cwd=self._test.folder,
                    env=variables | descendants.mark,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except FileNotFoundError as error:
                raise CannotJudge(f"The program `{arguments[0]}` was not found.") from error
            except OSError as error:
                raise CannotJudge(f"The program `{arguments[0]}` could not be started: {error.strerror}.") from error
        descendants.add(process)
        return process

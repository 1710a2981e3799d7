"""The output folder: result.json, the candidates and each run's log."""

import contextlib
import fcntl
import hashlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ci_determinism import files
from ci_determinism.execute import scratch
from ci_determinism.goldens import format as golden_format
from ci_determinism.model.base import parse_stored
from ci_determinism.model.errors import InputError, Refused
from ci_determinism.model.golden import Golden
from ci_determinism.model.names import golden_path
from ci_determinism.model.result import MAX_TESTS, Candidate, Origin, Result, TestResult

DEFAULT = Path("ci-determinism-out")
RESULT = "result.json"
_MANIFEST = scratch.OUR_FOLDER_MARK
_MAX_RESULT_BYTES = 64 << 20


class Writer:
    """Lists each file before writing it, so that the next run deletes those and nothing else."""

    def __init__(self, folder: Path, manifest: IO[str]) -> None:
        self.folder = folder
        self._manifest = manifest
        self._written: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, name: str) -> Path:
        with self._lock:
            return self._claim(name)

    def _claim(self, name: str) -> Path:
        path = self.folder / name
        if name not in self._written:
            if os.path.lexists(path):
                raise InputError(f"{files.shown(path)} was not written by ci-determinism. Move it, or change --out.")
            self._written.add(name)
            print(name, file=self._manifest, flush=True)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot write {files.shown(path)}: {error.strerror}. Change --out.") from error
        return path

    def write_result(self, result: Result) -> None:
        files.write_atomically(self.claim(RESULT), result.model_dump_json(indent=1) + "\n")

    def write_candidate(self, golden: Golden) -> Candidate:
        content = golden_format.dumps(golden)
        files.write_atomically(self.claim(f"candidates/{golden_path(golden.test, golden.platform)}"), content)
        return Candidate(sha256=hashlib.sha256(content).hexdigest(), steps=len(golden.trace.steps()))


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    folder = folder.absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        manifest = (folder / _MANIFEST).open("a+", encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot use {files.shown(folder)} as the output folder: {error.strerror}.") from error
    with manifest:
        try:
            fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"Another ci-determinism is writing to {files.shown(folder)}. Change --out.") from error
        manifest.seek(0)
        _remove(folder, manifest.read().split("\n"))
        manifest.truncate(0)
        writer = Writer(folder, manifest)
        if not os.path.lexists(folder / ".gitignore"):
            # In a folder that holds other files too, only ours are ignored.
            alone = [path.name for path in folder.iterdir()] == [_MANIFEST]
            patterns = (
                ["*"]
                if alone
                else [f"/{name}" for name in (".gitignore", _MANIFEST, RESULT, "candidates/", "logs/**/*.log")]
            )
            files.write_atomically(writer.claim(".gitignore"), "\n".join(patterns) + "\n")
        yield writer


def _remove(folder: Path, names: list[str]) -> None:
    root = folder.resolve()
    for path in (root / name for name in names if name):
        if path.resolve() != path or not path.is_relative_to(root) or not path.is_file():
            continue
        path.unlink()
        with contextlib.suppress(OSError):  # stops at the first folder that is not empty; the root holds the manifest
            os.removedirs(path.parent)


@dataclass(frozen=True)
class Finished:
    """An output folder that a run left, perhaps on another machine."""

    folder: Path
    result: Result

    def candidate(self, test: TestResult) -> bytes:
        if test.candidate is None or test.platform is None:
            raise Refused(f"{test.name} has no candidate.")
        path = self.folder / "candidates" / golden_path(test.name, test.platform)
        content = files.read_bytes(path, golden_format.MAX_BYTES)
        label = f"The candidate {files.shown(path)}"
        golden = golden_format.loads(content, label)
        named = (golden.test, golden.platform) == (test.name, test.platform)
        if not named or hashlib.sha256(content).hexdigest() != test.candidate.sha256:
            raise InputError(f"{label} is not the one that its run wrote. Run the test again.")
        return content


def read(path: Path) -> Finished:
    folder = path.parent if path.name == RESULT else path
    if not (folder / RESULT).exists():
        raise InputError(f"There is no {folder / RESULT}. Run `ci-determinism run` first, or name its output folder.")
    return Finished(
        folder, parse_stored(Result, files.read_bytes(folder / RESULT, _MAX_RESULT_BYTES), str(folder / RESULT))
    )


def read_all(paths: list[Path]) -> list[Finished]:
    """A path may also be a folder of output folders, as downloading a matrix's artifacts gives."""
    found: list[Finished] = []
    for path in paths:
        inner = [] if (path / RESULT).exists() else sorted(each.parent for each in path.glob(f"*/{RESULT}"))
        found += map(read, inner or [path])
    return list({each.folder.resolve(): each for each in found}.values())


def merged(outputs: list[Finished], problems: tuple[str, ...] = ()) -> Result:
    results = [each.result for each in outputs]
    if len({result.origin.head or result.origin.commit for result in results}) > 1:
        problems += ("The results come from different commits.",)
    if empty := [each.folder.name for each in outputs if not (each.result.tests or each.result.problems)]:
        problems += (f"The result in `{empty[0]}` holds no test.",)
    if sum(len(result.tests) for result in results) > MAX_TESTS:
        raise InputError(f"The results hold more than {MAX_TESTS:,} tests.")
    return Result.of(
        (test for result in results for test in result.tests),
        results[0].origin if results else Origin(),
        interrupted=any(result.interrupted for result in results),
        problems=(*problems, *_missing_shards(results), *(each for result in results for each in result.problems)),
    )


def _missing_shards(results: list[Result]) -> list[str]:
    present = {result.origin.shard for result in results if result.origin.shard}
    counts = {count for _, count in present}
    missing = [f"{index}/{count}" for count in counts for index in range(1, count + 1) if (index, count) not in present]
    return [f"There is no result of shard {', '.join(missing[:20])}."] if missing else []

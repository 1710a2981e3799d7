"""One run of a command, to learn where its values come from."""

import functools
import tempfile
from pathlib import Path

from ci_determinism import files
from ci_determinism.execute import interruption
from ci_determinism.execute.executor import Executor, executor
from ci_determinism.execute.seats import Seats
from ci_determinism.flows.watching import Watcher
from ci_determinism.judge import platforms, soundness
from ci_determinism.model import phrases
from ci_determinism.model.conditions import Conditions
from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.plan import Test
from ci_determinism.model.run import FinishedRun, Progress
from ci_determinism.model.scaffold import Survey
from ci_determinism.probe import contract
from ci_determinism.traces import new_files, run_trace
from ci_determinism.traces.discovery import Discovery
from ci_determinism.traces.live import LiveCount
from ci_determinism.traces.reported import Reported

_LABEL = "The command"
_MOST_REASONS = 5
_NO_OTHER_SOURCE = "No metric file that the run wrote, and no line of its output, gave values either."
_WHAT_TO_DO = "Printing lines like `step 1 loss 2.31` is enough. For another format, write a `metrics` pattern."


def survey(test: Test, progress: Progress) -> Survey:
    watcher = Watcher(test.settings, progress.run_started(test.name, "Run", test.settings.stop_after))
    with interruption.deferred() as interrupted, tempfile.TemporaryDirectory(prefix="ci-determinism-") as logs:
        try:
            with executor(
                test, Seats(1, interrupted), interrupted, functools.partial(progress.note, test.name)
            ) as runner:
                return _run(test, runner, Path(logs) / "run.log", watcher)
        except CannotJudge as error:
            tail = "".join(f"\n  {line}" for line in watcher.log_tail.splitlines())
            ending = f"\nThe end of its output:{tail}" if tail else ""
            raise CannotJudge(f"{error}{ending}\nNothing was written.") from error
        finally:
            if interrupted.is_set():
                raise KeyboardInterrupt


def _run(test: Test, executor: Executor, log: Path, watcher: Watcher) -> Survey:
    run_files = executor.prepare("run-1", log)
    discovery = Discovery(test, run_files)
    # Searching the working folder again and again is only worth it to know when to stop.
    live = LiveCount(run_files, discovery if test.settings.stop_after else Reported(test, run_files))
    summary = "failed"
    try:
        finished = executor.run(run_files, test.settings, Conditions(), lambda: watcher.watch(live))
        soundness.check_ending(finished, _LABEL, test.settings)
        found = _read(test, finished, discovery)
        summary = f"{phrases.count(found.steps, 'step')} in {finished.seconds:.1f} s"
    finally:
        watcher.finish(log, summary)
    return found


def _read(test: Test, finished: FinishedRun, discovery: Discovery) -> Survey:
    settings = test.settings
    found, reasons = discovery.search(stopped=finished.ending == "stopped")
    try:
        trace = run_trace.read(finished, Reported(test, finished.files), settings)
        needed = None if trace.numbers else found
    except run_trace.NothingRecorded as error:
        if not found:
            lines = (str(error), _NO_OTHER_SOURCE, *(f"  {each}" for each in reasons[:_MOST_REASONS]), _WHAT_TO_DO)
            raise CannotJudge("\n".join(lines)) from error
        needed = found
    if needed:
        discovery.chosen = needed
        trace = run_trace.read(finished, discovery, settings)
    soundness.check_run(trace, _LABEL, settings)
    sources = ["the probe"] * trace.probed
    if any(key.kind == "metric" for key in trace.series):
        sources.append(needed.description if needed else f"the `{contract.METRICS_VARIABLE}` file")
    recorded = sorted((key for key in trace.series if key.kind != "evidence"), key=lambda key: key.order)
    names = tuple(dict.fromkeys(key.name for key in recorded))
    # A name that the metrics file gives too would be an error, and a log adds nothing to the probe.
    optional = found if found and sources == ["the probe"] and found.metrics.source != "log" else None
    written = discovery.new_files.written()
    return Survey(
        sources=tuple(sources),
        names=names,
        steps=min(len(trace.steps()), settings.stop_after or len(trace.steps())),
        seconds=finished.seconds,
        platform=platforms.detect(trace, finished, settings, _LABEL),
        metrics=needed.metrics if needed else None,
        optional_metrics=optional.metrics if optional else None,
        stray_checkpoints=tuple(files.shown(each) for each in written if new_files.is_checkpoint(each)),
        stray_metrics=tuple(
            files.shown(each)
            for each in written
            if not new_files.is_checkpoint(each) and (each.suffix != ".log" or (needed and each in needed.paths))
        ),
    )

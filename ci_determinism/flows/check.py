"""The main job: run a plan's tests and write the result."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ci_determinism.execute import checkout, interruption
from ci_determinism.execute.git import Git
from ci_determinism.execute.seats import Seats
from ci_determinism.flows import output, scheduling, side_by_side, trial
from ci_determinism.flows.base import Base
from ci_determinism.flows.job import Job
from ci_determinism.github import events
from ci_determinism.model.plan import Plan, Test
from ci_determinism.model.result import Origin, Result, TestResult
from ci_determinism.model.run import Progress


@contextlib.contextmanager
def job(plan: Plan, out: Path, progress: Progress) -> Iterator[Job]:
    with interruption.deferred() as interrupted, output.writing(out) as writer:
        yield Job(plan, *_origin(plan), writer, progress, interrupted, Seats(plan.jobs or 1, interrupted))


# Takes a test, and a function that saves its result so far.
Judge = Callable[[Test, Callable[[TestResult], object]], TestResult]


def run(plan: Plan, out: Path, progress: Progress) -> Result:
    def judge_in(shared: Job, stack: contextlib.ExitStack) -> Judge:
        base = Base(shared, stack)
        return lambda test, save: trial.result(test, shared, base, save)

    return each_test(plan, out, progress, judge_in)


def each_test(
    plan: Plan,
    out: Path,
    progress: Progress,
    judge_in: Callable[[Job, contextlib.ExitStack], Judge],
    together: bool = True,
) -> Result:
    with job(plan, out, progress) as shared, contextlib.ExitStack() as stack:
        judge, saving = judge_in(shared, stack), threading.Lock()
        tests = {test.name: trial.unjudged(test, "error", "The job ended before this test did.") for test in plan.tests}

        def save(*judged: TestResult, interrupted: bool = False) -> Result:
            with saving:
                tests.update((each.name, each) for each in judged)
                result = Result.of(tests.values(), shared.origin, interrupted=interrupted)
                shared.output.write_result(result)
            return result

        def try_out(test: Test) -> None:
            if not shared.interrupted.is_set():
                tests[test.name] = judge(test, save)
                progress.test_finished(tests[test.name])

        # Written first, so that even a kill leaves a result that says so.
        save()
        try:
            for batch, lanes in scheduling.batches(plan):
                side_by_side.each(batch, try_out, lanes if together else 1)
        finally:
            result = save(interrupted=shared.interrupted.is_set())
    return result


def record_problem(problem: str, out: Path) -> Result:
    """Leave a result that says why nothing ran, in place of an older one that might say `pass`."""
    result = Result.of((), _origin(Plan(()))[1], problems=(problem,))
    with output.writing(out) as writer:
        writer.write_result(result)
    return result


def base_in_workflow() -> str | None:
    """The first parent of a pull request's merge commit, or else the commit that the event names as its base."""
    head, named = events.head_under_test(os.environ), events.base_under_test(os.environ)
    parents = Git(Path()).parents("HEAD") if head else []
    return parents[0] if parents[1:] == [head] else named


def _origin(plan: Plan) -> tuple[Path, Origin]:
    root, commit = checkout.root_and_commit(plan.config.parent if plan.config else Path())
    # Without git on the runner, actions/checkout unpacks an archive into the workspace.
    root = (root or Path(os.environ.get("GITHUB_WORKSPACE", "."))).resolve()

    def within_root(path: Path | None) -> str | None:
        return path.resolve().relative_to(root).as_posix() if path and path.resolve().is_relative_to(root) else None

    return root, Origin(
        commit=commit,
        head=events.head_under_test(os.environ),
        config=within_root(plan.config),
        goldens=within_root(plan.goldens),
        refresh_label=plan.refresh_label,
        shard=plan.shard,
    )

"""The main job: run a plan's tests and write the result."""

import os
from pathlib import Path

from ci_determinism.execute import checkout, interruption
from ci_determinism.flows import output, trial
from ci_determinism.flows.job import Job
from ci_determinism.github import events
from ci_determinism.model.result import Origin, Result, TestResult
from ci_determinism.model.run import Progress
from ci_determinism.model.settings import Plan


def run(plan: Plan, out: Path, progress: Progress) -> Result:
    with interruption.deferred() as interrupted, output.writing(out) as writer:
        root, origin = _origin(plan)
        job = Job(plan, root, writer, progress, interrupted)
        tests = {test.name: trial.unjudged(test, "error", "The job ended before this test did.") for test in plan.tests}

        def save(judged: TestResult) -> None:
            tests[judged.name] = judged
            writer.write_result(Result.of(tests.values(), origin))

        # Written first, so that even a kill leaves a result that says so.
        writer.write_result(Result.of(tests.values(), origin))
        try:
            for test in plan.tests:
                if interrupted.is_set():
                    break
                progress.test_started(test.name)
                tests[test.name] = trial.result(test, job, save)
                progress.test_finished(tests[test.name])
        finally:
            result = Result.of(tests.values(), origin, interrupted=interrupted.is_set())
            writer.write_result(result)
    return result


def record_problem(problem: str, out: Path) -> Result:
    """Leave a result that says why nothing ran, in place of an older one that might say `pass`."""
    result = Result.of((), _origin(Plan(()))[1], problems=(problem,))
    with output.writing(out) as writer:
        writer.write_result(result)
    return result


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

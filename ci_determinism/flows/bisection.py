"""Finding the commit that moved a test's values. `git bisect` picks the commits, in a temporary repository."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ci_determinism.execute.git import GitFailed
from ci_determinism.execute.history import History
from ci_determinism.flows import other_commit
from ci_determinism.flows.job import Job
from ci_determinism.flows.other_commit import OtherCommit
from ci_determinism.judge import blame, verdict
from ci_determinism.model.bisection import Bisection, Commit, Probed
from ci_determinism.model.errors import CannotJudge, InputError
from ci_determinism.model.plan import Test
from ci_determinism.model.result import Comparison
from ci_determinism.model.trace import Trace

_HASH_LINE = re.compile(r"^[0-9a-f]{40,64}\b", re.MULTILINE)


def bisect(job: Job, good: str, bad: str, report: Callable[[Probed], None]) -> Bisection:
    with other_commit.temporary_history(job) as history:
        try:
            ends = history.find(good), history.find(bad)
            history.deepen(ends[1])
        except CannotJudge as error:
            raise InputError(str(error)) from error
        if ends[0] == ends[1] or history.git.ask("merge-base", "--is-ancestor", *ends) is None:
            raise InputError(f"`{good}` is not an ancestor of `{bad}`.")
        return _Search(job, job.plan.tests[0], history, report).between(*ends)


@dataclass
class _Search:
    job: Job
    test: Test
    history: History
    report: Callable[[Probed], None]
    probed: list[Probed] = field(default_factory=list)
    differences: dict[str, Comparison] = field(default_factory=dict)

    def between(self, good: str, bad: str) -> Bisection:
        """Both ends run here and now, so that a change of the environment cannot pass for a commit's."""
        reference, again = self._end(good, runs=2)
        if not verdict.matches(reference, again, self.test.settings):
            raise CannotJudge(f"`{good[:7]}` does not repeat, so no commit can be compared with it.")
        self._note(good, "good")
        if self._compare(bad, reference, self._end(bad, runs=1)[0]) == "good":
            return Bisection(test=self.test.name, outcome="same", probed=tuple(self.probed))
        steps = blame.steps_that_decide(self.differences[bad], reference)
        found = self._narrow(good, bad, reference, steps)
        alone = len(found) == 1
        return Bisection(
            test=self.test.name,
            outcome="found" if alone else "ambiguous",
            commit=found[0] if alone else None,
            candidates=tuple(map(self._describe, found)),
            difference=self.differences.get(found[0]) if alone else None,
            probed=tuple(self.probed),
        )

    def _narrow(self, good: str, bad: str, reference: Trace, steps: int | None) -> list[str]:
        """A branch that left before `good` may give older values, so it is searched only if its merge is found."""
        git = self.history.git
        path = git("rev-list", "--ancestry-path", "--boundary", f"{good}..{bad}").split()
        outside = [each[1:] for each in path if each.startswith("-")]
        git("update-ref", "--no-deref", "HEAD", bad)
        answer = self._tell("start", "--no-checkout", bad, *outside)
        while not (found := _HASH_LINE.findall(answer)):
            commit = git("rev-parse", "BISECT_HEAD")
            answer = self._tell(self._probe(commit, reference, steps), commit)
        git("bisect", "reset")
        if "first bad commit could be" in answer:
            return found
        for side in (each for each in git.parents(found[0]) if each in outside):
            fork = git.ask("merge-base", good, side)
            if not fork or fork == side or self._probe(fork, reference, steps) != "good":
                continue
            if self._probe(side, reference, steps) == "bad":
                return self._narrow(fork, side, reference, steps)
        return found[:1]

    def _tell(self, *arguments: str) -> str:
        try:
            return self.history.git("bisect", *arguments)
        except GitFailed as error:
            if _HASH_LINE.search(error.output):  # only skipped commits are left
                return error.output
            raise

    def _end(self, commit: str, runs: int) -> list[Trace]:
        try:
            return self._run(commit, runs, None)
        except CannotJudge as error:
            raise CannotJudge(f"`{commit[:7]}` could not be run. {error}") from error

    def _probe(self, commit: str, reference: Trace, steps: int | None) -> str:
        if known := next((each for each in self.probed if each.commit == commit), None):
            return known.mark
        try:
            (run,) = self._run(commit, 1, steps)
        except CannotJudge as error:
            return self._note(commit, "skip", str(error))
        return self._compare(commit, reference.until(steps) if steps else reference, run)

    def _run(self, commit: str, runs: int, steps: int | None) -> list[Trace]:
        try:
            with other_commit.temporary_history(self.job) as history:
                history.borrow(self.history)
                other = OtherCommit(history, commit, commit[:7], self.job)
                with other.twins(other.test(self.test.name, or_ours=True)) as twins:
                    traces = [twins.short_run(steps)] if steps else twins.fill(runs)
                    other.check_reads(twins.runner.checkout_reads)
                    return traces
        finally:
            if self.job.interrupted.is_set():
                raise KeyboardInterrupt

    def _compare(self, commit: str, reference: Trace, run: Trace) -> str:
        comparison = verdict.against(reference, [run], self.test.settings, "good")
        self.differences[commit] = comparison.model_copy(update={"sides": ("good", commit[:7])})
        return self._note(commit, "good" if comparison.equal else "bad")

    def _note(self, commit: str, mark: str, reason: str = "") -> str:
        self.probed.append(Probed.model_validate({**dict(self._describe(commit)), "mark": mark, "reason": reason}))
        self.report(self.probed[-1])
        return mark

    def _describe(self, commit: str) -> Commit:
        subject, _, author = self.history.git("show", "--no-patch", "--format=%s%n%an", commit).partition("\n")
        return Commit(commit=commit, subject=subject, author=author)

"""The composite action's one command."""

import contextlib
import os
import posixpath
import tempfile
from pathlib import Path
from typing import Any

import click

from ci_determinism.cli import action_inputs as inputs
from ci_determinism.cli import common, run, soak
from ci_determinism.config import load
from ci_determinism.flows import check, legs, output, publish, refresh, review
from ci_determinism.flows.legs import Legs
from ci_determinism.github import events, job, repository
from ci_determinism.github.client import Client
from ci_determinism.github.events import PullRequest
from ci_determinism.model.errors import EXIT_BAD_INPUT, EXIT_NOT_JUDGED, InputError, UserError
from ci_determinism.model.result import Refresh, Result
from ci_determinism.report import annotations, charts, markdown, wording
from ci_determinism.report.console import Printer

_MODES = ("auto", "run", "report", "refresh", "soak")
_CHART_BYTES = 100_000


@click.command("action", hidden=True)
def command() -> int:
    # The last value counts, so this one stands only if the step ends early.
    job.set_outputs({"verdict": "error"})
    try:
        with tempfile.TemporaryDirectory(prefix="ci-determinism-") as downloads:
            return _Step(Path(downloads)).perform()
    except UserError as error:
        _annotate("error", "ci-determinism", str(error))
        return error.exit_code


def _annotate(level: str, title: str, message: str) -> None:
    Printer().command(annotations.command(level, title, message))


def _run(options: dict[str, Any]) -> Result:
    plan = run.make_plan(
        **{name: value for name, value in options.items() if name not in ("dry_run", "out", "as_json")}
    )
    return common.run_plan(plan, options["out"], options["as_json"])


class _Step:
    def __init__(self, downloads: Path) -> None:
        self._downloads = downloads
        self._mode = inputs.choice("mode", _MODES)
        self._comments = inputs.flag("comment") and self._mode not in ("run", "soak")
        self._measures = inputs.flag("measure")
        self._config = posixpath.normpath(inputs.text("config") or load.DEFAULT_PATH)
        self._event = event = events.read(os.environ)
        self._pull = repository.pull_request_of(event)
        self._measured_here = self._bad_input = False

    def perform(self) -> int:
        given = self._mode == "report" or (self._mode == "refresh" and bool(inputs.text("results")))
        pull = self._pull if self._mode in ("auto", "refresh") and self._label_was_added(given) else None
        found = self._collect() if given else self._finished_check(pull) if pull else None
        # In `auto` this job is the check too, so it owes a verdict whatever becomes of the label.
        if found is None and self._mode == "refresh" and (status := self._end_without_runs(pull)) is not None:
            return status
        found = found or self._measure()
        result = found.result
        job.set_outputs({"verdict": result.verdict})
        # A cancelled job has seconds to live, and usually a newer run to give way to.
        talks = not (result.interrupted and self._measured_here)
        outcome = None
        if pull and talks:
            outcome = refresh.commit(self._event, pull, found, None if self._measured_here else self._config)
            job.set_outputs({"commit": outcome.commit or ""})
        self._report(result, outcome, talks)
        return self._exit_code(result, outcome)

    def _label_was_added(self, given: bool) -> bool:
        if not (self._pull and self._event.added_label):
            return False
        label = load.DEFAULT_LABEL
        with contextlib.suppress(InputError):  # reported when the tests are planned, or the commit is made
            if self._measures and not given:
                label = load.load(Path(self._config)).refresh_label
            elif settings := refresh.configuration(self._event, self._pull, self._config):
                label = settings.refresh_label
        return self._event.asks_for_refresh(label)

    def _collect(self) -> Legs:
        expected, finished = inputs.words("expect"), self._event.finished_run
        if finished and not inputs.text("results"):
            return self._kept(legs.of_run(Client(self._event), finished.id, self._downloads, expected, finished.head))
        folders = inputs.words("results") or [str(inputs.out())]
        return self._kept(legs.collect(folders, expected, self._pull.head if self._pull else None))

    def _finished_check(self, pull: PullRequest) -> Legs | None:
        try:
            client, expected = Client(self._event), inputs.words("expect")
            found = legs.of_finished_check(client, self._event, pull, self._downloads, expected, self._config)
        except UserError as error:
            _annotate("warning", "Measuring again", f"The check's artifacts need `actions: read`. {error}")
            return None
        return found and self._kept(found)

    def _kept(self, found: Legs) -> Legs:
        out = inputs.out()
        if not any(each.folder.resolve() == out.resolve() for each in found.outputs):
            with output.writing(out) as writer:
                writer.write_result(found.result)
        job.set_outputs({"result": str((out / output.RESULT).absolute())})
        return found

    def _end_without_runs(self, pull: PullRequest | None) -> int | None:
        if pull and (outcome := refresh.refusal_in_advance(self._event, pull)):
            _annotate("error", "Goldens", wording.refresh_outcome(outcome))
            self._comment(None, outcome, [])
            return EXIT_NOT_JUDGED
        if self._measures:
            return None
        job.set_outputs({"verdict": "skipped", "needs-runs": "true" if pull else "false"})
        Printer().line("No finished check of this head left candidates." if pull else "This is not the refresh label.")
        return 0

    def _measure(self) -> Legs:
        self._measured_here, out = True, inputs.out()
        try:
            options = inputs.options_of(soak.command if self._mode == "soak" else run.command)
            out = options["out"]
            result = soak.perform(**options) if self._mode == "soak" else _run(options)
            self._config = result.origin.config or self._config
        except InputError as error:
            result, self._bad_input = check.record_problem(str(error), out), True
        job.set_outputs({"result": str((out / output.RESULT).absolute())})
        return Legs([output.Finished(out, result)], result)

    def _report(self, result: Result, outcome: Refresh | None, talks: bool) -> None:
        event, pull = self._event, self._pull
        examined = pull and talks and self._comments and event.token
        own_changes = review.own_changes(Client(event), pull, self._config) if pull and examined else []
        summary = publish.report(event, pull, result, outcome, own_changes, markdown.SUMMARY_BYTES)
        job.add_summary(f"{summary}\n{charts.mermaid(result, _CHART_BYTES)}")
        if outcome:
            _annotate("error" if outcome.refusal else "notice", "Goldens", wording.refresh_outcome(outcome))
        for line in annotations.of(_unsettled(result, outcome)):
            Printer().command(line)
        if talks:
            self._comment(result, outcome, own_changes)

    def _comment(self, result: Result | None, outcome: Refresh | None, own_changes: list[str]) -> None:
        if not (self._pull and self._comments) or (outcome and outcome.withdrawn):
            return
        try:
            job.set_outputs(
                {"comment-url": publish.post_comment(self._event, self._pull, result, outcome, own_changes)}
            )
        except UserError as error:
            _annotate("warning", "No comment", f"{error} The report is in the job summary.")

    def _exit_code(self, result: Result, outcome: Refresh | None) -> int:
        if self._event.finished_run:
            return 0  # the run that it reports on is the check
        if self._bad_input:
            return EXIT_BAD_INPUT
        if outcome and outcome.refusal:
            return EXIT_NOT_JUDGED
        if outcome and outcome.commit:
            remaining = _unsettled(result, outcome)
            return remaining.exit_code if remaining.tests else 0
        return result.exit_code


def _unsettled(result: Result, outcome: Refresh | None) -> Result:
    if outcome is None:
        return result
    return Result.of(markdown.still_failing(result, outcome), result.origin, problems=result.problems)

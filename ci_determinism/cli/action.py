"""The composite action's one command. Its inputs arrive as environment variables, never through a shell."""

import glob
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ci_determinism.cli import common, run
from ci_determinism.config.load import DEFAULT_LABEL
from ci_determinism.flows import check, output, publish
from ci_determinism.github import events, job
from ci_determinism.model.errors import EXIT_BAD_INPUT, EXIT_NOT_JUDGED, InputError, UserError
from ci_determinism.model.result import Refresh, Result
from ci_determinism.report import annotations, markdown, wording
from ci_determinism.report.console import Printer

_MODES = ("auto", "run", "report", "refresh")


@dataclass(frozen=True)
class _Measured:
    result: Result
    outputs: list[output.Finished]
    path: Path
    exit_code: int


@click.command("action", hidden=True)
def command() -> int:
    # The last value counts, so this one stands only if the step ends early.
    job.set_outputs({"verdict": "error"})
    try:
        return _do_the_job()
    except UserError as error:
        Printer().command(annotations.command("error", "ci-determinism", str(error)))
        return error.exit_code


def _do_the_job() -> int:
    mode = _choice("mode", _MODES)
    comments = _choice("comment", ("true", "false")) == "true" and mode != "run"
    event = events.read(os.environ)
    measured = _collect() if mode == "report" or (mode == "refresh" and _input("results")) else _run()
    result, pull, printer = measured.result, event.pull_request, Printer()
    job.set_outputs({"verdict": result.verdict, "result": str(measured.path.absolute())})
    # A cancelled job has seconds to live, and usually a newer run to give way to.
    talks = not result.interrupted or mode == "report"
    refresh = None
    labelled = mode in ("auto", "refresh") and event.asks_for_refresh(result.origin.refresh_label or DEFAULT_LABEL)
    if pull and talks and labelled:
        refresh = publish.refresh(event, pull, measured.outputs, result)
        job.set_outputs({"commit": refresh.commit or ""})
    job.add_summary(publish.report(event, result, refresh, markdown.SUMMARY_BYTES))
    for line in _annotations(result, refresh):
        printer.command(line)
    if pull and talks and comments:
        try:
            job.set_outputs({"comment-url": publish.post_comment(event, pull, result, refresh)})
        except UserError as error:
            printer.command(annotations.command("warning", "No comment", f"{error} The report is in the job summary."))
    if refresh and refresh.refusal:
        return measured.exit_code or EXIT_NOT_JUDGED
    return _after_commit(result, refresh) if refresh and refresh.commit else measured.exit_code


def _after_commit(result: Result, refresh: Refresh) -> int:
    remaining = markdown.still_failing(result, refresh)
    return Result.of(remaining, result.origin).exit_code if remaining else 0


def _annotations(result: Result, refresh: Refresh | None) -> list[str]:
    if refresh is None:
        return annotations.of(result)
    outcome = annotations.command("error" if refresh.refusal else "notice", "Goldens", wording.refresh_outcome(refresh))
    remaining = Result.of(markdown.still_failing(result, refresh), result.origin, problems=result.problems)
    return [outcome, *annotations.of(remaining)]


def _run() -> _Measured:
    out = _out()
    try:
        options = _run_options()
        out = options["out"]
        plan = run.make_plan(*(options[name] for name in ("tests", "tags", "config", "shard", "no_explain")))
        result = common.run_plan(plan, out, options["as_json"])
        exit_code = result.exit_code
    except (InputError, click.UsageError) as error:
        message = f"`args`: {error.format_message()}" if isinstance(error, click.UsageError) else str(error)
        result, exit_code = check.record_problem(message, out), EXIT_BAD_INPUT
    return _Measured(result, [output.Finished(out, result)], out / output.RESULT, exit_code)


def _run_options() -> dict[str, Any]:
    try:
        options = run.command.make_context("run", _arguments()).params
    except click.exceptions.Exit as error:
        raise InputError("--help compares nothing, so it cannot stand for a check.") from error
    if options["dry_run"]:
        raise InputError("--dry-run compares nothing, so it cannot stand for a check.")
    return options


def _arguments() -> list[str]:
    try:
        extra = shlex.split(_input("args"))
    except ValueError as error:
        raise InputError(f"`args`: {error}.") from error
    options = [f"--{name}={_input(name)}" for name in ("config", "shard") if _input(name)]
    return [f"--out={_out()}", *options, *(f"--tag={tag}" for tag in _words("tags")), *extra, "--", *_words("tests")]


def _collect() -> _Measured:
    """Merge other jobs' output folders. A leg is known by its folder's name, which is its artifact's."""
    outputs: list[output.Finished] = []
    problems: list[str] = []
    for folder in _words("results") or [str(_out())]:
        try:
            outputs += output.read_all(_matching(folder))
        except InputError as error:
            problems.append(str(error))
    found = {each.folder.resolve().name for each in outputs}
    problems += [f"The leg `{leg}` left no result." for leg in _words("expect") if leg not in found]
    result = output.merged(outputs, tuple(problems))
    if not any(each.folder.resolve() == _out().resolve() for each in outputs):
        with output.writing(_out()) as writer:
            writer.write_result(result)
    return _Measured(result, outputs, _out() / output.RESULT, result.exit_code)


def _matching(pattern: str) -> list[Path]:
    if not (names := sorted(glob.glob(pattern)) if "*" in pattern else [pattern]):
        raise InputError(f"Nothing matches `{pattern}`.")
    return list(map(Path, names))


def _input(name: str) -> str:
    return os.environ.get(f"CI_DETERMINISM_INPUT_{name.upper()}", "").strip()


def _out() -> Path:
    return Path(_input("out") or output.DEFAULT)


def _words(name: str) -> list[str]:
    """Split at spaces, commas and line ends; quotes keep a name with a space whole."""
    return ["".join(match) for match in re.findall(r"\"([^\"]+)\"|'([^']+)'|([^\s,]+)", _input(name))]


def _choice(name: str, choices: tuple[str, ...]) -> str:
    value = _input(name).lower() or choices[0]
    if value not in choices:
        raise InputError(f"The input `{name}` must be one of {', '.join(choices)}, not {value!r}.")
    return value

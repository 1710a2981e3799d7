import json
import os
from pathlib import Path

import click

from ci_determinism.cli import common
from ci_determinism.config.load import DEFAULT_LABEL
from ci_determinism.flows import output, publish
from ci_determinism.github import events
from ci_determinism.model.errors import EXIT_NOT_JUDGED, UserError
from ci_determinism.report import wording
from ci_determinism.report.console import Printer


@click.command("refresh")
@common.outputs_argument
@common.json_option
def command(folders: tuple[Path, ...], as_json: bool) -> int:
    """Commit the candidates to the pull request's branch, on the event that adds the refresh label.

    Reads the standard GITHUB_* variables and GITHUB_TOKEN. Any other event does nothing.
    """
    printer = Printer(stderr=as_json)
    event = events.read(os.environ)
    outputs = common.read_outputs(folders)
    result = output.merged(outputs)
    label = result.origin.refresh_label or DEFAULT_LABEL
    refresh = url = None
    if event.pull_request and event.asks_for_refresh(label):
        refresh = publish.refresh(event, event.pull_request, outputs, result)
        printer.line(wording.refresh_outcome(refresh), wrap=True)
        try:
            url = publish.post_comment(event, event.pull_request, result, refresh)
        except UserError as error:
            Printer(stderr=True).line(str(error), "yellow")
    else:
        printer.line(f"This event does not add the label `{label}` to a pull request, so nothing was done.")
    if as_json:
        click.echo(
            json.dumps(
                {"commit": refresh and refresh.commit, "refused": refresh and refresh.refusal, "comment_url": url}
            )
        )
    return EXIT_NOT_JUDGED if refresh and refresh.refusal else 0

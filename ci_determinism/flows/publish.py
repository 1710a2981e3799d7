"""Results to GitHub: the comment, and the commit that a label asks for."""

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from ci_determinism.flows import accept
from ci_determinism.flows.output import Finished
from ci_determinism.github import branch, comment
from ci_determinism.github.client import ApiError, Client, Forbidden
from ci_determinism.github.events import Event, PullRequest
from ci_determinism.model import phrases
from ci_determinism.model.errors import InputError, Refused, UserError
from ci_determinism.model.result import Origin, Refresh, Result
from ci_determinism.report import markdown, wording

_MOST_REASONS = 5
_MOST_DESCRIBED = 50


def report(event: Event, result: Result, refresh: Refresh | None, limit: int = markdown.COMMENT_BYTES) -> str:
    label_works = event.pull_request is not None and not event.pull_request.from_fork
    label = result.origin.refresh_label if label_works else None
    return markdown.render(result, refresh=refresh, label=label, run_url=event.run_url, limit=limit)


def post_comment(event: Event, pull: PullRequest, result: Result, refresh: Refresh | None = None) -> str:
    try:
        # Whoever added the label is owed an answer, even if that is that the head has moved.
        return comment.post(Client(event), pull, report(event, result, refresh), even_if_stale=refresh is not None)
    except Forbidden as error:
        reason = "A fork's token is read-only." if pull.from_fork else "The workflow needs `pull-requests: write`."
        raise Forbidden(f"The comment was not posted. {str(error).rstrip('.')}. {reason}") from error
    except ApiError as error:
        raise ApiError(f"The comment was not posted. {str(error).rstrip('.')}.") from error


def refresh(event: Event, pull: PullRequest, outputs: Sequence[Finished], result: Result) -> Refresh:
    """Commit every candidate or none. The label goes either way, so that adding it again is a new request."""
    client = Client(event)
    try:
        branch.check_allowed(client, event, pull)
        return _commit(client, event, pull, outputs, result)
    except branch.Unconfirmed:
        raise
    except UserError as error:
        return Refresh(refusal=str(error))
    finally:
        with contextlib.suppress(ApiError):  # a label left behind does nothing, and the outcome must still be reported
            branch.remove_label(client, pull, event.added_label or "")


def _commit(client: Client, event: Event, pull: PullRequest, outputs: Sequence[Finished], result: Result) -> Refresh:
    for each in outputs:
        _check_tested(each.result.origin, event, pull)
    offers, refusals = accept.offers(outputs)
    if result.interrupted:
        raise Refused("The run was interrupted.")
    if refusals := list(dict.fromkeys([*result.problems, *refusals])):
        raise Refused(" ".join(refusals[:_MOST_REASONS]))
    if not offers:
        return Refresh()
    folder = _goldens_folder(outputs)
    lines = (f"{offer.path}: {wording.golden_change(offer.test)}" for offer in offers[:_MOST_DESCRIBED])
    headline = f"Update {phrases.count(len(offers), 'determinism golden')}"
    message = "\n\n".join([headline, *lines, f"Requested by {event.sender} with the label `{event.added_label}`."])
    contents = {str(folder / offer.path): offer.content for offer in offers}
    return Refresh(
        commit=branch.commit(client, event, pull, contents, message), updated=tuple(each.test for each in offers)
    )


def _check_tested(origin: Origin, event: Event, pull: PullRequest) -> None:
    tested = origin.head or origin.commit
    if tested and tested not in (pull.head, None if origin.head else event.sha):
        raise Refused(f"The results are of `{tested[:7]}`, but the head is `{pull.head[:7]}`: it moved.")


def _goldens_folder(outputs: Sequence[Finished]) -> PurePosixPath:
    folders = {each.result.origin.goldens for each in outputs}
    if len(folders) > 1:
        raise InputError("The results name different goldens folders.")
    name = folders.pop()
    folder = PurePosixPath(name or "..")
    if folder.is_absolute() or ".." in folder.parts or ".git" in folder.parts:
        raise Refused("The goldens folder is outside the repository.")
    return folder

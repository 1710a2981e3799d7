"""One comment per pull request, edited in place."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ci_determinism.github.client import ApiError, Client, Forbidden, NotFound, Unavailable, retrying
from ci_determinism.github.events import PullRequest

MARKER = "<!-- ci-determinism -->"
_PAGE_SIZE = 100
# GitHub closes a thread to comments at 2,500.
_MAX_PAGES = 50


def post(client: Client, pull: PullRequest, text: str, *, even_if_stale: bool = False) -> str:
    """Returns the comment's address."""
    author, number = _own_login(client), pull.number
    body = {"body": f"{MARKER}\n<!-- head {pull.head} -->\n{text}"}

    def attempt() -> Any:
        if ours := next((each for each in _comments(client, number) if _is_ours(each, author)), None):
            if not even_if_stale and _is_newer(client, ours, pull):
                return ours
            with contextlib.suppress(NotFound):  # deleted since we saw it
                return client.request("PATCH", f"{client.repository}/issues/comments/{ours['id']}", body)
        return client.request("POST", f"{client.repository}/issues/{number}/comments", body)

    return str(retrying(attempt)["html_url"])


def _comments(client: Client, number: int) -> Iterator[dict[str, Any]]:
    for page in range(1, _MAX_PAGES + 1):
        comments = client.request(
            "GET", f"{client.repository}/issues/{number}/comments", per_page=_PAGE_SIZE, page=page
        )
        yield from comments
        if len(comments) < _PAGE_SIZE:
            return


def _is_ours(comment: dict[str, Any], author: str) -> bool:
    """Anyone can quote the marker, so the author must match too."""
    return (comment.get("body") or "").startswith(MARKER) and (comment.get("user") or {}).get("login") == author


def _is_newer(client: Client, comment: dict[str, Any], pull: PullRequest) -> bool:
    """A slow run or a re-run of an old head must not replace the report of the current one."""
    reported = re.match(rf"{MARKER}\s+<!-- head (\w+) -->", comment["body"])
    if reported is None or reported[1] == pull.head:
        return False
    return bool(reported[1] == client.request("GET", f"{client.repository}/pulls/{pull.number}")["head"]["sha"])


def _own_login(client: Client) -> str:
    # Only a person's token may ask for the user; an App's, which the workflow's token is, must ask GraphQL.
    with contextlib.suppress(Forbidden, NotFound):
        return str(client.get("/user")["login"])
    try:
        login = retrying(lambda: client.graphql("query { viewer { login } }"))["viewer"]["login"]
    except Unavailable:
        raise
    except ApiError:
        login = "github-actions"
    return f"{login.removesuffix('[bot]')}[bot]"

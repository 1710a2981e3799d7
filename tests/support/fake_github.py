"""A stateful stand-in for the part of GitHub's API that we use: one repository with one pull request."""

import base64
import itertools
import re
from dataclasses import dataclass, field

REPOSITORY = "example/trainer"
NUMBER = 7
BRANCH = "feature/faster"
LABEL = "update-goldens"
TOKEN = "token-of-the-tests"
BOT = "github-actions[bot]"

_REPO = "/repos/{owner}/{repo}"
# Spelled as in GitHub's OpenAPI description.
ROUTES = {
    ("GET", "/user"): "user",
    ("POST", "/graphql"): "graphql",
    ("GET", _REPO + "/issues/{issue_number}/comments"): "list_comments",
    ("POST", _REPO + "/issues/{issue_number}/comments"): "create_comment",
    ("PATCH", _REPO + "/issues/comments/{comment_id}"): "edit_comment",
    ("DELETE", _REPO + "/issues/{issue_number}/labels/{name}"): "remove_label",
    ("GET", _REPO + "/collaborators/{username}/permission"): "permission",
    ("GET", _REPO + "/pulls/{pull_number}"): "pull",
    ("GET", _REPO + "/git/ref/{ref}"): "ref",
    ("GET", _REPO + "/git/commits/{commit_sha}"): "commit",
}
NOT_FOUND = 404, {"message": "Not Found"}
_FORBIDDEN = 403, {"message": "Resource not accessible by integration"}
_LONGEST_COMMENT = 65_536


@dataclass
class Request:
    verb: str
    template: str
    operation: str
    path: dict
    query: dict
    body: object
    answer: tuple = field(default=None, repr=False)


def route(verb, path):
    """The path's template, its operation and its parameters, still quoted."""
    for (known_verb, template), operation in ROUTES.items():
        pattern = re.sub(r"{(\w+)}", lambda name: f"(?P<{name[1]}>{'.+' if name[1] == 'ref' else '[^/]+'})", template)
        if known_verb == verb and (match := re.fullmatch(pattern, path)):
            return template, operation, match.groupdict()
    return None


class GitHub:
    def __init__(self, repository):
        self.repository = repository
        self.comments = []
        self.labels = set()
        self.roles = {"writer": "write", "owner": "admin", "triager": "triage"}
        self.state = "open"
        self.login = BOT
        self.may_write = {"contents", "pull-requests"}
        self._ids = itertools.count(1000)

    @property
    def head(self):
        return self.repository.head(BRANCH)

    @property
    def comment(self):
        """The text of the token's only comment."""
        (only,) = [each for each in self.comments if each["user"]["login"] == self.login]
        return only["body"]

    def add_comment(self, login, body):
        number = next(self._ids)
        url = f"https://github.invalid/{REPOSITORY}/pull/{NUMBER}#issuecomment-{number}"
        self.comments.append({"id": number, "body": body, "user": {"login": login}, "html_url": url})
        return self.comments[-1]

    def answer(self, request):
        known = dict(zip(("owner", "repo"), REPOSITORY.split("/"), strict=True))
        known |= {"issue_number": str(NUMBER), "pull_number": str(NUMBER)}
        if any(known.get(name, value) != value for name, value in request.path.items()):
            return NOT_FOUND
        if request.verb != "GET" and request.template != "/graphql":
            if "pull-requests" not in self.may_write:
                return _FORBIDDEN
            if len((request.body or {}).get("body", "")) > _LONGEST_COMMENT:
                return 422, {"message": "Body is too long"}
        return getattr(self, f"_{request.operation}")(request)

    def _user(self, request):
        return _FORBIDDEN if self.login.endswith("[bot]") else (200, {"login": self.login})

    def _viewer(self, request):
        return 200, {"data": {"viewer": {"login": self.login}}}

    def _list_comments(self, request):
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        return 200, self.comments[(page - 1) * size : page * size]

    def _create_comment(self, request):
        return 201, self.add_comment(self.login, request.body["body"])

    def _edit_comment(self, request):
        # As on GitHub, a token that may write can edit anybody's comment.
        for comment in self.comments:
            if str(comment["id"]) == request.path["comment_id"]:
                comment["body"] = request.body["body"]
                return 200, comment
        return NOT_FOUND

    def _remove_label(self, request):
        if request.path["name"] not in self.labels:
            return NOT_FOUND
        self.labels.remove(request.path["name"])
        return 200, [{"name": name} for name in self.labels]

    def _permission(self, request):
        role = self.roles.get(request.path["username"])
        return (200, {"permission": {"triage": "read"}.get(role, role), "role_name": role}) if role else NOT_FOUND

    def _pull(self, request):
        return 200, {"number": NUMBER, "state": self.state, "head": {"sha": self.head, "ref": BRANCH}}

    def _ref(self, request):
        if request.path["ref"] != f"heads/{BRANCH}":
            return NOT_FOUND
        return 200, {"ref": f"refs/heads/{BRANCH}", "object": {"sha": self.head, "type": "commit"}}

    def _commit(self, request):
        sha = request.path["commit_sha"]
        parents = [{"sha": each} for each in self.repository.text("log", "-1", "--format=%P", sha).split()]
        return 200, {"sha": sha, "message": self.repository.message(sha), "parents": parents}

    def _create_commit(self, request):
        change = request.body["variables"]["input"]
        if "contents" not in self.may_write:
            return _graphql_error("FORBIDDEN", _FORBIDDEN[1]["message"])
        if change["branch"] != {"repositoryNameWithOwner": REPOSITORY, "branchName": BRANCH}:
            return _graphql_error("NOT_FOUND", "Could not resolve to a branch.")
        contents = {each["path"]: base64.b64decode(each["contents"]) for each in change["fileChanges"]["additions"]}
        message = "{headline}\n\n{body}".format(**change["message"])
        expected = change["expectedHeadOid"]
        if commit := self.repository.commit(BRANCH, expected, contents, message):
            return 200, {"data": {"createCommitOnBranch": {"commit": {"oid": commit}}}}
        return _graphql_error("STALE_DATA", f'Expected branch to point to "{expected}" but it did not.')


def _graphql_error(kind, message):
    return 200, {"data": {"createCommitOnBranch": None}, "errors": [{"type": kind, "message": message}]}

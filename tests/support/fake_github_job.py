"""A workflow's job: the command, with the variables and files that the Actions runner would give it."""

import json
import re

from tests.support.fake_github import TOKEN


class Job:
    def __init__(self, project, server, folder):
        self.project = project
        self.server = server
        self.files = {name: folder / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV")}
        self._event = folder / "event.json"

    def cli(self, *arguments, event=None, env=None):
        self._event.write_text(json.dumps(self.server.event() if event is None else event))
        for path in self.files.values():
            path.write_text("")
        variables = {
            **self.server.variables(),
            **{name: str(path) for name, path in self.files.items()},
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_PATH": str(self._event),
            "GITHUB_RUN_ID": "42",
            "GITHUB_TOKEN": TOKEN,
        }
        return self.project.cli(*arguments, env=variables | (env or {}))

    def action(self, event=None, env=None, **inputs):
        variables = {f"CI_DETERMINISM_INPUT_{name.upper()}": str(value) for name, value in inputs.items()}
        return self.cli("action", event=event, env={"CI_DETERMINISM_TOKEN": TOKEN, **variables, **(env or {})})

    @property
    def summary(self):
        return self.files["GITHUB_STEP_SUMMARY"].read_text(encoding="utf-8")

    @property
    def outputs(self):
        blocks = re.findall(r"^([\w-]+)<<(\w+)\n(.*?)\n\2$", self.files["GITHUB_OUTPUT"].read_text(), re.M | re.S)
        return {name: value for name, _, value in blocks}


def workflow_commands(log):
    """The lines that the runner would obey, in the new form or the old one."""
    obeyed, resume = [], None
    for line in re.split(r"\r\n|\r|\n", log):
        if resume:
            resume = None if line.strip() == resume else resume
        elif stop := re.fullmatch(r"::stop-commands::(.+)", line.strip()):
            resume = f"::{stop[1]}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            obeyed.append(line.strip())
    return obeyed

"""The configuration file to checked settings."""

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from ci_determinism.config import document
from ci_determinism.config.document import Document, Location
from ci_determinism.model.errors import InputError
from ci_determinism.model.names import check_name
from ci_determinism.model.settings import Options, Strict, TestSettings, Tolerance, Tolerances

DEFAULT_PATH = Path("ci-determinism.yml")
DEFAULT_LABEL = "update-goldens"
_MAX_PROBLEMS = 10
_EXAMPLE = "tests:\n  my-model:\n    run: python train.py --output-dir {out}"
_Settings = TypeVar("_Settings", bound=Strict)


class _TopLevel(Strict):
    tests: dict[str, Any] = Field(min_length=1)
    defaults: dict[str, Any] | None = None
    goldens: str = Field("goldens", min_length=1)
    refresh_label: str = Field(DEFAULT_LABEL, min_length=1)


_NESTED: dict[str, type[Strict]] = {"tolerance": Tolerances, "repeat": Tolerance, "golden": Tolerance}
_OTHER_WORDS = {"command": "run", "cmd": "run", "script": "run", "environment": "env", "working-directory": "cwd"}


@dataclass(frozen=True)
class Config:
    path: Path
    tests: dict[str, TestSettings]
    goldens: Path
    refresh_label: str


def load(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    """`overrides` are test keys from the command line."""
    if not path.exists():
        raise InputError(f"There is no {path}. Write one, or name yours with --config. The smallest is:\n\n{_EXAMPLE}")
    source = document.read(path)
    if not isinstance(source.value, dict):
        raise InputError(source.problem((), f"expected a mapping with the key `tests`, such as:\n\n{_EXAMPLE}"))
    top = _validated(_TopLevel, source.value, source, ())
    defaults = top.defaults or {}
    _validated(Options, defaults, source, ("defaults",))
    _check_names(list(top.tests), source)
    tests = {name: _test(name, keys, defaults, source).model_copy(update=overrides) for name, keys in top.tests.items()}
    return Config(path, tests, path.parent / Path(top.goldens).expanduser(), top.refresh_label)


def from_options(options: dict[str, Any]) -> TestSettings:
    """Settings from command-line options, which mirror the test keys."""
    try:
        return TestSettings.model_validate({key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        option = f"--{str(first['loc'][0]).replace('_', '-')}: " if first["loc"] else ""
        raise InputError(f"{option}{_reason(first)}") from error


def _check_names(names: list[str], source: Document) -> None:
    seen: dict[str, str] = {}
    for name in names:
        try:
            check_name(name)
        except ValueError as error:
            raise InputError(source.problem(("tests", name), f"bad test name: {error}")) from error
        if seen.setdefault(name.casefold(), name) != name:
            problem = f"`{name}` and `{seen[name.casefold()]}` would share a goldens folder where case is ignored"
            raise InputError(source.problem(("tests", name), problem))


def _test(name: str, keys: Any, defaults: dict[str, Any], source: Document) -> TestSettings:
    location = ("tests", name)
    if not isinstance(keys, dict | None):
        raise InputError(source.problem(location, f"the test `{name}` needs keys under it, such as `run: COMMAND`"))
    # Alone first, so that a mistake is reported on the test's line and an inherited key cannot hide it.
    own = _validated(Options, keys or {}, source, location)
    merged = {**defaults, **(keys or {}), "env": {**defaults.get("env", {}), **own.env}}
    settings = _validated(TestSettings, merged, source, location)
    if "\0" in "".join(settings.env):
        raise InputError(source.problem((*location, "env"), "a variable's name contains a NUL character"))
    return settings


def _validated(kind: type[_Settings], value: Any, source: Document, location: Location) -> _Settings:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        # An unknown key is often a misspelling of the missing one, so it goes first.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")[:_MAX_PROBLEMS]
        problems = (source.problem((*location, *each["loc"]), _describe(kind, each, location)) for each in details)
        raise InputError("\n".join(dict.fromkeys(problems))) from error


def _describe(kind: type[Strict], detail: ErrorDetails, location: Location) -> str:
    keys = [part for part in detail["loc"] if isinstance(part, str) and part != "[key]"]
    if detail["type"] == "extra_forbidden":
        return _unknown_key(keys[-1], _NESTED.get(keys[-2], kind) if len(keys) > 1 else kind)
    if detail["type"] == "missing":
        return f"{f'the test `{location[-1]}`' if location else 'the file'} has no `{keys[-1]}`"
    return f"`{'.'.join(keys) or location[-1]}`: {_reason(detail)}"


def _unknown_key(key: str, kind: type[Strict]) -> str:
    known = list(kind.model_fields)
    wanted = _OTHER_WORDS.get(key.lower(), key.lower())
    if kind is _TopLevel and wanted in Options.model_fields and wanted != "golden":
        return f"unknown key `{key}` at the top level; it belongs under a test, or under `defaults`"
    if kind is Tolerances and wanted in Tolerance.model_fields:
        return f"unknown key `{key}` here; write `tolerance: {{repeat: {{{key}: ...}}, golden: {{{key}: ...}}}}`"
    close = difflib.get_close_matches(wanted, known, n=1)
    return f"unknown key `{key}`; " + (f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}")


def _reason(detail: ErrorDetails) -> str:
    if detail["type"] == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "too_short":
        return "is empty"
    given = detail["input"]
    reason = "should be a mapping" if detail["type"] in ("dict_type", "model_type") else detail["msg"]
    reason = (
        reason.removeprefix("Input ").partition(", unable to")[0].replace("a valid ", "a ").replace("a int", "an int")
    )
    return f"{reason}, not {'empty' if given is None else repr(given)[:80]}"

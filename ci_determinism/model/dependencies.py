"""Files through which a change can alter the environment that its base commit runs in too."""

import difflib
import re

_NAMES = re.compile(
    r"""(^|/)(
        [^/]*(requirements|constraints)[^/]*\.(txt|in) | requirements/[^/]+ | [^/]*environment[^/]*\.ya?ml
      | pyproject\.toml | setup\.(py|cfg) | [^/]+\.lock | pylock[^/]*\.toml | Pipfile | pixi\.toml | Cargo\.toml
      | conda[^/]*\.ya?ml | \.python-version | \.tool-versions | [^/]+\.nix
      | [^/]*(Docker|Container)file[^/]* | (docker-)?compose[^/]*\.ya?ml | devcontainer\.json
      | CMakeLists\.txt | [^/]+\.cmake | Makefile | meson\.build | BUILD(\.bazel)?
      | [^/]+\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|hip|rs|pyx|pxd|f90|whl|so)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_JOB_DEFINITION = re.compile(r"^\.github/(workflows|actions)/.*\.ya?ml$")
_SETS_UP = re.compile(r"image|container|install|sync|runs-on|-version|\b[A-Z][A-Z0-9_]{3,} *[:=]")


def shapes_the_environment(name: str) -> bool:
    return bool(_NAMES.search(name))


def is_job_definition(name: str) -> bool:
    return bool(_JOB_DEFINITION.match(name))


def edit_sets_up(before: str, after: str) -> bool:
    """Whether an edit of a workflow touches an image, an installation or a variable."""
    edited = (line for line in difflib.unified_diff(before.split("\n"), after.split("\n"), n=0) if line[:1] in "+-")
    return any(_SETS_UP.search(line.partition("#")[0]) for line in edited)

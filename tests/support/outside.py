"""Programs and files that pip cannot install."""

import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    """Skip, except where .ci/run has promised that everything is there."""
    if os.environ.get("CI_DETERMINISM_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def path_in(variable):
    value = os.environ.get(variable)
    return Path(value) if value and Path(value).exists() else missing(f"{variable} does not name an existing path")

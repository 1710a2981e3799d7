import subprocess

import pytest
from hypothesis import settings

from tests.support import outside
from tests.support.project import Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return Project(folder)


@pytest.fixture(scope="session")
def loopback_only():
    """A command prefix."""
    unshare, ip = outside.program("unshare"), outside.program("ip")
    for options in (["--net"], ["--net", "--map-root-user"]):
        prefix = [unshare, *options, "sh", "-c", '"$0" link set lo up && exec "$@"', ip]
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return outside.missing("`unshare --net` is not allowed here")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "project" not in item.fixturenames and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.quick)

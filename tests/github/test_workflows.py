import pytest
import yaml

from ci_determinism.github import workflows
from ci_determinism.model.errors import InputError
from tests.support.project import ROOT


@pytest.mark.parametrize(("folder", "legs"), [("", ()), ("split", ("x64", "arm64"))])
def test_the_examples_are_what_init_writes(folder, legs):
    examples = {path.name: path.read_text() for path in (ROOT / "examples/workflows" / folder).glob("*.yml")}
    assert examples == workflows.render(legs=legs)


def test_gpu_jobs_cannot_write_and_hosted_jobs_check_nothing_out():
    for text in workflows.render("team/ci-determinism@v1", "ci/a: b.yml", ["h100"]).values():
        for job in yaml.safe_load(text)["jobs"].values():
            assert job["steps"][-1 - ("strategy" in job)]["with"]["config"] == "ci/a: b.yml"
            if job["runs-on"] == "ubuntu-latest":
                assert not [step for step in job["steps"] if "checkout" in step["uses"]]
            else:
                assert job["permissions"] == {"contents": "read"}


@pytest.mark.parametrize("arguments", [{"action": "a/b@c\nrun: x"}, {"legs": ["a b"]}, {"config": "${{ secrets.X }}"}])
def test_names_cannot_become_workflow_code(arguments):
    with pytest.raises(InputError):
        workflows.render(**arguments)

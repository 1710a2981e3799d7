"""Training that cannot repeat."""

import json

import pytest

from benchmarks import noise as simulation
from ci_determinism.goldens import format as golden_format
from ci_determinism.judge import noise, reference_runs
from ci_determinism.model.settings import Noise
from ci_determinism.model.trace import Key, Series, Trace
from tests.blame.conftest import repository  # noqa: F401
from tests.support.project import ROOT

NOISY = """
import json, os, pathlib, random
from settings import RATE
counter = pathlib.Path(os.environ["COUNTER"])
with counter.open("a") as file:
    file.write("x")
generator = random.Random(counter.stat().st_size)
with open(os.environ["CI_DETERMINISM_METRICS"], "a") as file:
    for step in range(1, 6):
        loss = 1 / (1 + (RATE + int(os.environ.get("OPENBLAS_NUM_THREADS", 0))) * step) + generator.gauss(0, 1e-3)
        print(json.dumps({"step": step, "loss": 1.5 if step == 1 else loss}), file=file)
    print(json.dumps({"step": 5, "HR@10": generator.gauss(0.6, 0.01)}), file=file)
"""
RACY = """
import sys, torch
torch.manual_seed(0)
torch.set_num_threads(2)
table = torch.randn(16, 64, requires_grad=True)
for _ in range(20):
    table.grad = None
    (table[torch.randint(16, (16384,))] - torch.randn(16384, 64)).square().mean().backward()
    table.data -= float(sys.argv[1]) * table.grad
"""


def steady(value=1.0, noisy=(0.0, 0.0)):
    return [[value, 2 + index / 7 + noisy[0], 3 - index / 9 + noisy[1]] for index in range(10)]


@pytest.mark.slow
@pytest.mark.parametrize("curves", [simulation.correlated, simulation.heavy_tailed, simulation.partly_deterministic])
def test_false_alarms_stay_near_alpha(curves):
    assert simulation.alarms(curves, 0, simulation.ours) <= 0.015


def test_a_shift_of_three_deviations_is_caught_where_a_flat_tolerance_is_blind():
    assert simulation.alarms(simulation.correlated, 3, simulation.ours, trials=200) >= 0.9
    assert simulation.alarms(simulation.correlated, 3, simulation.flat, trials=200) == 0


def test_steps_on_which_the_reference_agrees_are_exact():
    reference = steady()
    assert not simulation.ours(reference, reference[3:6])
    assert simulation.ours(reference, steady(1 + 2**-52)[3:6])
    assert simulation.ours(reference, [*reference[3:5], steady(1.0001)[5]])
    assert simulation.ours(reference, [run[:2] for run in reference[3:6]])


@pytest.mark.parametrize("wild", [1, 2])
def test_a_few_wild_runs_are_no_pass(wild):
    reference = [[2 + index / 1000, 1 - index / 1000] for index in range(10)]
    assert simulation.ours(reference, [[2.005, 100]] * wild + reference[3 : 6 - wild])


def test_detect_holds_for_every_series():
    def runs(indices):
        keys = {Key("metric", f"m{number}"): 0.1 if number == 9 else 1e-6 for number in range(10)}
        traces = [Trace({key: Series(key, [(1, 1 + size * each)]) for key, size in keys.items()}) for each in indices]
        return reference_runs.merged(traces)

    assert "`m9`" in noise.judge(runs(range(10)), runs([3, 4, 5]), Noise(detect=0.01)).message.partition("But")[2]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"noise": {"reference_runs": 5}, "runs": 1}, "smallest p is 0.17"),
        ({"noise": {"reference_runs": 4}, "runs": 4}, "reference_runs: 5"),
        ({"noise": True, "golden": "none"}, "does not go with"),
        ({"noise": {"alfa": 0.1}}, "alpha"),
    ],
)
def test_settings_that_could_not_work_are_refused(project, keys, words):
    project.configure(**keys)
    outcome = project.run()
    assert outcome.code == 2
    assert words in outcome.stderr


def test_a_noise_golden_from_its_first_run_to_blame(repository, tmp_path):  # noqa: F811
    repository.write("train.py", NOISY)
    keys = {"env": {"COUNTER": str(tmp_path / "counter")}}
    repository.start(noise=True, **keys)
    (golden,) = map(json.loads, repository.goldens().values())
    assert (golden["reference_runs"], len(golden["steps"][1]["loss"])) == (10, 10)

    passed = repository.run().test
    assert (passed["verdict"], len(passed["runs"]), passed["noise"]["exact_values"]) == ("pass", 3, 1)
    assert [spread["name"] for spread in passed["noise"]["spreads"]] == ["loss", "HR@10"]
    assert "runs a side" in repository.comment
    assert 'class="range"' in repository.cli("report", "--format", "html").stdout

    assert repository.blame(OPENBLAS_NUM_THREADS="1").test["blame"] == "environment"
    repository.commit(settings="RATE = 1.1")
    drifted = repository.blame().test
    assert (drifted["verdict"], drifted["blame"], len(drifted["runs"])) == ("drift", "change", 10)
    assert repository.cli("accept").code == 0
    assert repository.run().code == 0

    repository.configure(noise={"detect": 0.001}, **keys)
    assert repository.run().test["verdict"] == "inconclusive"
    repository.configure(noise={"reference_runs": 20, "alpha": 0.001}, **keys)
    assert repository.run().test["candidate"]


def test_a_real_race_passes_its_own_golden_but_not_another_learning_rate(project):
    project.write("train.py", RACY)
    project.configure(run="python train.py 50", noise={"reference_runs": 8})
    project.record()
    # One in a hundred healthy tries is an alarm, by design.
    assert any(project.run().test["verdict"] == "pass" for _ in range(2))
    project.configure(run="python train.py 51", noise={"reference_runs": 3, "alpha": 0.1})
    assert project.run().test["verdict"] == "drift"


def test_the_sample_golden_still_opens():
    content = (ROOT / "tests/samples/format-1/noise-golden.json").read_bytes()
    golden = golden_format.loads(content, "It")
    assert (golden.trace.reference_runs, golden_format.dumps(golden)) == (10, content)


def test_a_golden_of_the_other_kind_is_not_of_another_platform(project):
    run = """echo '{"step": 1, "loss": 1}' > "$CI_DETERMINISM_METRICS" """
    project.configure(run=run)
    project.record()
    project.configure(run=run, noise=True)
    test = project.run().test
    assert (test["verdict"], "other platforms" in " ".join(test["notes"])) == ("no-golden", False)

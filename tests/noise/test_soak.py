import shutil
import signal
import subprocess
import time

import pytest

from ci_determinism.judge import flakes
from ci_determinism.model.soak import Earlier, Soak
from tests.blame.conftest import repository  # noqa: F401
from tests.support.project import COMMAND, ROOT, clean_environment

RACE = """
import contextlib, json, os, random, sys, threading
from settings import RATE as LOCKED
sys.setswitchinterval(0.001)
generator, noise, lock = random.Random(), {}, threading.Lock() if LOCKED else contextlib.nullcontext()
start = threading.Barrier(2)
def augment(sample):
    start.wait()
    with lock:
        generator.seed(sample)
        noise[sample] = sum(generator.random() for _ in range(100_000))
threads = [threading.Thread(target=augment, args=(sample,)) for sample in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
open(os.environ["CI_DETERMINISM_METRICS"], "w").write(json.dumps({"step": 1, "loss": noise[0] - noise[1]}) + "\\n")
"""
COUNTING = "echo x >> runs.txt; RUN=$(wc -l < runs.txt); "


def soak(project, *options):
    return project.cli("soak", "model", "--json", *options)


def test_odd_runs_and_crashes_are_counted_apart_and_only_their_evidence_stays(project):
    project.reporter(
        "RUN == 5 and sys.exit(3)\nlog(1, loss=1)\nlog(2, loss=RUN in (1, 7) or 2)\nRUN == 9 or log(3, loss=1)".replace(
            "RUN in (1, 7) or 2", "2 + (RUN in (1, 7))"
        )
    )
    project.configure()
    outcome = soak(project, "--runs", "12")
    found = outcome.test["soak"]
    assert (outcome.code, found["runs"], found["divergent"], found["distinct"], found["crashed"]) == (1, 10, 2, 2, 2)
    assert found["rate_interval"] == pytest.approx([0.0252, 0.5561], abs=1e-4)
    assert [(group["step"], group["log"]) for group in found["odd"]] == [(2, "logs/model/soak-1.log")]
    assert sorted(path.stem for path in project.out.glob("logs/*/*.log")) == ["soak-1", "soak-2", "soak-5", "soak-9"]
    assert (
        project.cli("compare", project.out / found["odd"][0]["values"], project.out / "logs/model/soak-2.json").code
        == 1
    )
    assert "left" in outcome.stderr


@pytest.mark.parametrize(
    ("command", "verdict", "failed"),
    [("test $RUN != 3", "nondeterministic", 1), ("true", "pass", 0), ("false", "error", 6)],
)
def test_exit_statuses_need_no_metrics(project, command, verdict, failed):
    project.configure(run=COUNTING + command)
    test = soak(project, "--runs", "6", "--by-exit-status").test
    assert (test["verdict"], test["soak"]["divergent"]) == (verdict, failed)


def test_crashes_alone_are_never_a_pass(project):
    project.reporter("RUN == 2 and sys.exit(1)\ntrain()")
    project.configure()
    assert soak(project, "--runs", "4").test["verdict"] == "error"
    project.configure(run="true")
    assert soak(project, "--runs", "1000").test["soak"]["crashed"] == 10


def test_47_clean_runs_do_not_show_that_1_in_55_is_fixed(project):
    project.configure(run="true")
    outcome = soak(project, "--runs", "47", "--by-exit-status", "--known", "1/55", "--jobs", "3")
    found = outcome.test["soak"]
    assert (outcome.code, outcome.test["verdict"], found["runs"], found["runs_needed"]) == (3, "inconclusive", 47, 1045)
    assert found["p_value"] == pytest.approx(0.539, abs=1e-3)
    assert "more frequent" in outcome.test["message"]
    assert soak(project, "--runs", "6", "--by-exit-status", "--known", "10/20").code == 0
    assert soak(project, "--known", "56/55").code == 2


def test_a_thread_race_is_found_and_its_lock_is_shown_to_fix_it(repository):  # noqa: F811
    repository.configure()
    racy = repository.commit(train=RACE, settings="RATE = False")
    assert soak(repository, "--runs", "8", "--load", "--against", racy).test["soak"]["conclusion"] == "was there before"
    locked = repository.commit(settings="RATE = True")
    fixed = soak(repository, "--runs", "10", "--load", "--against", racy)
    assert (fixed.code, fixed.test["soak"]["conclusion"]) == (0, "fixed")
    repository.write("settings.py", "RATE = False")
    assert soak(repository, "--runs", "10", "--load", "--against", locked).test["soak"]["conclusion"] == "new"


def test_runs_at_once_leave_each_other_alone_and_nothing_behind(project):
    project.configure(run="(setsid sleep 60 & echo $! >> daemons); sleep 0.$((RANDOM % 3))")
    found = soak(project, "--runs", "12", "--by-exit-status", "--jobs", "4").test["soak"]
    assert (found["runs"], found["divergent"]) == (12, 0)
    for pid in (project.folder / "daemons").read_text().split():
        assert subprocess.run(["kill", "-0", pid], capture_output=True).returncode


def test_an_interrupted_soak_reports_what_it_has(project):
    project.configure(run=COUNTING + "test $RUN -lt 4 || sleep 60")
    arguments = [*COMMAND, "soak", "--time", "1h", "--by-exit-status"]
    with subprocess.Popen(arguments, cwd=project.folder, env=clean_environment(), stdout=subprocess.PIPE) as process:
        while not (project.folder / "runs.txt").exists() or project.runs_made < 8:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"No failure in 3 runs" in process.stdout.read()
    assert process.returncode == 130


@pytest.mark.parametrize(("command", "runs", "failed"), [("test $RUN != 1 || exit 127", 12, 1), ("nowhere", 10, 10)])
def test_a_missing_program_ends_a_soak_only_if_no_run_finds_it(project, command, runs, failed):
    project.configure(run=COUNTING + command)
    found = soak(project, "--runs", "12", "--by-exit-status").test["soak"]
    assert (found["runs"], found["divergent"]) == (runs, failed)


def test_a_commit_where_the_command_never_works_proves_no_fix(repository):  # noqa: F811
    repository.configure(run="test -e later.py")
    earlier = repository.commit(train="")
    repository.commit(later="")
    test = soak(repository, "--runs", "6", "--by-exit-status", "--against", earlier).test
    assert (test["verdict"], "--known 6/6" in test["message"]) == ("error", True)


def test_runs_at_once_may_not_share_a_file_of_metrics(project):
    project.configure(run="true", metrics={"from": "jsonl", "path": "metrics.jsonl"})
    outcome = soak(project, "--jobs", "2")
    assert (outcome.code, "would all write to metrics.jsonl" in outcome.stderr) == (2, True)


def test_a_flake_is_not_called_fixed_while_runs_crash():
    earlier = Earlier(runs=20, divergent=10, rate_interval=(0, 1))
    found = flakes.judge(
        Soak(runs=10, divergent=0, distinct=1, rate_interval=(0, 1), crashed=9, earlier=earlier), False
    )
    assert (found.verdict, found.soak.conclusion) == ("error", "not shown")


def test_short_runs_that_agree_do_not_outvote_whole_ones_that_differ(project):
    project.configure(
        run=COUNTING + """echo '{"step": 1, "loss": 1}' > "$CI_DETERMINISM_METRICS"; test $RUN -lt 3 || """
        """echo '{"step": 2, "loss": '$RUN'}' >> "$CI_DETERMINISM_METRICS" """
    )
    found = soak(project, "--runs", "6").test["soak"]
    assert (found["runs"], found["divergent"], found["crashed"]) == (4, 3, 2)


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    shutil.copy(ROOT / "tests/support/pynvml.py", tmp_path)
    return {
        "PYTHONPATH": f"{tmp_path}:{ROOT}",
        "USERS": str(tmp_path),
        "GPUS": "1",
        "CI_DETERMINISM_LOCKS": str(tmp_path),
    }


def test_a_run_on_other_hardware_is_no_flake(project, gpus):
    on_gpu = 'test $RUN = 1 || { echo $$ > "$USERS/GPU-0abc"; sleep 0.5; }; '
    project.configure(run=COUNTING + on_gpu + """echo '{"step": 1, "loss": '$RUN'}' > "$CI_DETERMINISM_METRICS" """)
    test = project.cli("soak", "--json", "--runs", "2", env=gpus).test
    assert (test["verdict"], test["soak"]["divergent"]) == ("error", 0)
    assert "but the first on cpu" in test["soak"]["crashes"][0]["what"]


def test_an_interruption_in_the_wait_for_a_gpu_keeps_the_counts(project, gpus):
    project.configure(run=COUNTING + "test $RUN -lt 3 || { touch waiting; sleep 60; }", gpus=1)
    arguments = [*COMMAND, "soak", "--by-exit-status", "--jobs", "3"]
    with subprocess.Popen(
        arguments, cwd=project.folder, env=clean_environment(**gpus), stdout=subprocess.PIPE
    ) as process:
        while not (project.folder / "waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"No failure in 2 runs" in process.stdout.read()

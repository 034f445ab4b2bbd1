"""The `[slurm]` table, and a real slurm_queue: `make test-slurm` starts one."""

import os
import signal
import subprocess

import pytest

from cuvbench.core.errors import InputError
from cuvbench.engine import Slurm, execute, slurm_queue


def on_a_cluster(test):
    # Only on the script's own slurm_queue, since these tests cancel and pre-empt jobs.
    absent = pytest.mark.skipif("CUVBENCH_TEST_SLURM" not in os.environ, reason="run by make test-slurm")
    return pytest.mark.slurm(absent(pytest.mark.usefixtures("emptied_queue")(test)))


@pytest.fixture
def emptied_queue(toys):
    yield
    slurm("scancel", "--me")
    toys.until(lambda: not slurm("squeue", "--noheader"))


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize(
    ("time", "minutes"),
    [(90, 90), ("90", 90), ("10:30", 11), ("4:00:00", 240), ("1-12", 2160), ("1-0:30", 1470), ("2-01:02:03", 2943)],
)
def test_time_is_read_as_sbatch_reads_it(time, minutes):
    assert Slurm(time=time).time == minutes


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"memory": 16}, "a unit"),
        ({"time": "4h"}, "4:00:00"),
        ({"acount": "lab"}, "Did you mean 'account'"),
        ({"parameters": {"array": "1-3"}}, "sets 'array' itself"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        Slurm.parse(table, owner="[slurm]")


@pytest.mark.parametrize(
    ("table", "asked", "device", "gpus"),
    [
        ({}, "auto", "cpu", None),
        ({}, "cuda", "cuda", 1),
        ({"gpus": "a100:1"}, "auto", "cuda", "a100:1"),
        ({"gpus": 1}, "cpu", "cpu", None),
        ({"parameters": {"gres": "gpu:1"}}, "auto", "cuda", None),
    ],
)
def test_the_device_follows_the_gpus_that_are_asked_for(table, asked, device, gpus):
    options = Slurm(**table)
    assert (options.device(asked), options.sbatch_options(device).get("gpus_per_node")) == (device, gpus)


def test_a_machine_without_slurm_says_so(desk, monkeypatch):
    monkeypatch.setenv("PATH", str(desk.folder))
    with pytest.raises(InputError, match="login node"):
        execute([desk.toy("a")], desk.store, slurm=Slurm())


@on_a_cluster
def test_results_and_failures_are_those_of_a_local_run(desk, toys):
    root = desk.toy("root")
    middle = [desk.toy(trouble or "fine", root, trouble=trouble) for trouble in ("", "bug", "empty")]
    steps = [desk.toy("last", step) for step in middle]
    there = execute(steps, desk.store, slurm=Slurm(partition="test", setup=["export TOY_SETUP=done"]))
    assert len(desk.attempts()) == 5
    assert len(list(desk.store.glob("slurm/jobs/*_submission.sh"))) == 3  # an array for each depth
    here = execute(steps, desk.folder / "local", device="cpu")
    assert [(r.status, r.reason) for _, r in there.items()] == [(r.status, r.reason) for _, r in here.items()]
    assert there[steps[0]].folder.name == here[steps[0]].folder.name
    assert toys.read(there[steps[0]].folder) == toys.read(here[steps[0]].folder) | {"setup": "done"}
    toys.until(lambda: not slurm("squeue", "--noheader"))
    assert not list(desk.store.rglob("*.pkl"))


@on_a_cluster
def test_jobs_go_on_without_a_follower_and_are_not_submitted_twice(desk, toys, start_script):
    script = 'execute([desk.toy("last", desk.toy("slow", trouble="wait"))], desk.store, slurm=Slurm())'
    first = start_script(script)
    toys.until((desk.folder / "waiting").exists)
    first.send_signal(signal.SIGINT)
    first.wait(60)
    lock = desk.store / ".locks" / "slurm"
    lock.unlink(missing_ok=True)
    second = start_script(script)
    toys.until(lock.exists)
    (desk.folder / "go").touch()
    assert second.wait(120) == 0
    assert desk.attempts() == ["slow", "last"]
    assert len(list(desk.store.glob("slurm/jobs/*_submission.sh"))) == 2


@on_a_cluster
@pytest.mark.parametrize("cause", ["pre-emption", "time limit"])
def test_an_interrupted_job_is_requeued_and_resumes(desk, toys, start_script, cause):
    follower = start_script('execute([desk.toy("slow", trouble="wait")], desk.store, slurm=Slurm())')
    toys.until((desk.folder / "waiting").exists)
    [job] = slurm("squeue", "--noheader", "--format=%i")
    if cause == "pre-emption":
        slurm("sbatch", "--wait", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    else:
        slurm("scancel", "--signal=USR2", job)  # what Slurm sends shortly before the limit
    toys.until(lambda: len(desk.attempts()) == 2)
    assert slurm("squeue", "--noheader", "--format=%i") == [job]
    (desk.folder / "go").touch()
    assert follower.wait(120) == 0
    assert [toys.read(folder)["resumed"] for folder in desk.store.glob("toy-*")] == [True]


@on_a_cluster
def test_a_step_that_dies_is_submitted_once_more(desk):
    steps = [desk.toy("last", desk.toy("mortal", trouble="die once")), desk.toy("doomed", trouble="die")]
    execution = execute(steps, desk.store, slurm=Slurm())
    assert [execution[step].status for step in steps] == ["done", "failed"]
    assert "SIGKILL" in execution[steps[1]].reason
    assert sorted(desk.attempts()) == ["doomed", "doomed", "last", "mortal", "mortal"]


@on_a_cluster
def test_a_job_that_never_starts_fails_with_its_log(desk, monkeypatch):
    monkeypatch.setattr(slurm_queue, "PATIENCE", 0)
    step = desk.toy("a")
    result = execute([step], desk.store, slurm=Slurm(setup=["echo no such module; exit 1"]))[step]
    assert "left the queue without a result" in result.reason
    assert "no such module" in result.log.read_text()


@on_a_cluster
def test_slurms_refusal_is_passed_on(desk):
    with pytest.raises(InputError, match="invalid partition specified: nowhere"):
        execute([desk.toy("a")], desk.store, slurm=Slurm(partition="nowhere"))
    assert not list(desk.store.rglob("*.pkl"))


@pytest.mark.skipif(os.name != "posix", reason="stands in for squeue with a shell script")
def test_filters_in_the_environment_hide_no_job(tmp_path, monkeypatch):
    (squeue := tmp_path / "squeue").write_text('#!/bin/sh\n[ -n "$SQUEUE_PARTITION$SQUEUE_STATES" ] || echo 7 RUNNING')
    squeue.chmod(0o755)
    for name, value in {"PATH": str(tmp_path), "SQUEUE_PARTITION": "other", "SQUEUE_STATES": "PD"}.items():
        monkeypatch.setenv(name, value)
    assert slurm_queue._queue() == {"7": "RUNNING"}

"""``submit`` on real Slurm: a private cluster of three nodes, on loopback."""

import contextlib
import json
import random
import subprocess
import threading
from pathlib import Path
from subprocess import PIPE

import pytest

from runner.slurm import wait
from runner.slurm.hostlist import expand_nodes

from local_cluster import local_cluster, slurm, until
from support import COMMAND, call, events, read_records

pytestmark = pytest.mark.xdist_group("slurm")

SIZES = list(range(8, 20))
QUICK = f"name: nightly\ndevices: cpu\nshapes: [{{size: {SIZES}}}]\n"
#: Long enough to be caught running.
SLOW = QUICK + "timing: {duration: 400ms}\n"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster():
        yield


@pytest.fixture(autouse=True)
def own_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("quick.yaml").write_text(QUICK)
    Path("slow.yaml").write_text(SLOW)
    yield
    slurm("scancel", "--partition=gpu")
    until(lambda: not slurm("squeue", "--noheader"))
    for node in set(slurm("sinfo", "-hN", "--states=down,drain", "-o%N").split()):
        slurm("scontrol", "update", f"nodename={node}", "state=resume")


def records(path, event):
    return events(read_records(path), event)


def sizes_measured(*logs):
    return sorted(x["m"] for log in logs for x in records(log, "result") if x["status"] == "ok")


def job_ids(folder):
    tasks = json.loads((folder / "submission.json").read_text())["tasks"]
    return {task["name"]: task["job_id"] for task in tasks}


@contextlib.contextmanager
def waiting(*arguments):
    """``submit --wait`` in a process of its own, and the submission's folder."""
    command = [*COMMAND, "submit", "--wait", *arguments]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            folder = process.stdout.readline().strip()
            assert folder, process.stderr.read()
            yield process, Path(folder)
        finally:
            process.kill()


def test_a_sharded_job_yields_every_case_once_as_it_was_submitted():
    odd = "a b'c\"$(touch hit);%j#é"
    after = '--after=gemm-runner show "$GEMM_RUNNER_SUBMISSION_DIR" --format json >shown.json'
    flags = ["--shards=3", "--gpus=2", "--time=5", "--option=--hold", after, "-o", odd]
    with waiting("quick.yaml", *flags) as (process, folder):
        Path("quick.yaml").write_text("shapes: [99x99x99]\n")
        slurm("scontrol", "release", ",".join(job_ids(folder).values()))
        _, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    logs = [folder / f"shard-{shard}.jsonl" for shard in (1, 2, 3)]
    assert sizes_measured(*logs) == SIZES
    starts = [start for log in logs for start in records(log, "run_start")]
    assert [start["shard"] for start in starts] == [1, 2, 3]
    assert {start["host"] for start in starts} <= {"n1", "n2", "n3"}
    assert {f"nightly-{start['submission_id']}" for start in starts} == {folder.name}
    assert (folder / "slurm/shard-2.out").exists()
    assert len(json.loads(Path("shown.json").read_text())) == len(SIZES)
    assert not Path("hit").exists()


def test_a_signalled_task_is_requeued_alone_and_finishes():
    with waiting("slow.yaml", "--shards=2", "--time=5") as (process, folder):
        # The last task of an array carries the array's own id.
        other, signalled = folder / "shard-1.jsonl", folder / "shard-2.jsonl"
        until(lambda: records(signalled, "block_start"))
        slurm("scancel", "--batch", "--signal=USR1", job_ids(folder)["shard-2"])
        _, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    assert sizes_measured(other, signalled) == SIZES
    ends = [(end["signal"], end["complete"]) for end in records(signalled, "run_end")]
    assert ends == [("SIGUSR1", False), (None, True)]
    assert len(records(other, "run_start")) == 1
    assert "requeue 1 of 3" in (folder / "slurm/shard-2.out").read_text()


def test_a_cancelled_job_makes_wait_exit_3_and_the_follow_up_still_runs():
    flags = ["--shards=2", "--option=--nodelist=n1", "--gpus=2", "--after=touch followed"]
    with waiting("slow.yaml", *flags) as (process, folder):
        until(lambda: records(folder / "shard-1.jsonl", "block_start"))
        slurm("scancel", job_ids(folder)["shard-1"].partition("_")[0])
        _, errors = process.communicate(timeout=90)
    assert process.returncode == 3
    assert "shard-1.jsonl is incomplete" in errors
    assert "Slurm says CANCELLED" in errors
    assert "no results from shard-2" in errors
    assert [end["signal"] for end in records(folder / "shard-1.jsonl", "run_end")] == ["SIGTERM"]
    assert Path("followed").exists()


def test_tonight_starts_after_last_night_and_clears_a_dead_nodes_task():
    last = Path(call("submit", "quick.yaml", "--nodes=n[1-2]", "--option=--hold").out.strip())
    slurm("scontrol", "update", "nodename=n2", "state=drain", "reason=bad fan")
    with waiting("quick.yaml", "--nodes=n[1-2],n9", "--time=5") as (process, folder):
        held = job_ids(last)["n1"]
        assert slurm("squeue", "-ho%E", "-j", job_ids(folder)["n1"]).startswith(f"afterany:{held}")
        slurm("scontrol", "release", held)
        _, errors = process.communicate(timeout=90)
    assert process.returncode == 3
    assert slurm("squeue", "-ho%T", "-tall", "-j", job_ids(last)["n2"]) == "CANCELLED\n"
    assert "not queued: n2: the node is drained (bad fan)" in errors
    assert "drained, so they did not run: n2" in errors
    assert "no results from n9 since" in errors
    assert sizes_measured(folder / "n1.jsonl") == SIZES
    [ended], [began] = (
        records(last / "n1.jsonl", "run_end"),
        records(folder / "n1.jsonl", "run_start"),
    )
    assert ended["timestamp"] < began["timestamp"]
    assert began["host"] == "n1"


def test_a_node_that_dies_under_its_task_does_not_hang_wait(monkeypatch):
    monkeypatch.setattr(wait, "STRANDED_PATIENCE_S", 0.5)
    # Its daemon lives on, so only the drain keeps Slurm from taking the node back at once.
    dies = [f"--setup=scontrol update nodename=n3 state={x} reason=fire" for x in ("drain", "down")]
    rescue = threading.Timer(30, slurm, ["scancel", "--partition=gpu"])
    rescue.start()
    try:
        outcome = call("submit", "quick.yaml", "--nodes=n3", *dies, "--setup=sleep 30", "--wait")
    finally:
        rescue.cancel()
    assert outcome.code == 3
    assert "n3 never reported; n3 is drained (fire)" in outcome.err


def test_a_job_that_slurm_refuses_leaves_no_night():
    outcome = call("submit", "quick.yaml", "--partition=nowhere")
    assert outcome.code == 3
    assert "invalid partition" in outcome.err.lower()
    assert not list(Path("results").iterdir())


def test_host_lists_expand_as_slurm_expands_them():
    chance = random.Random(2)
    entries = []
    for number in range(60):
        first, width = chance.randrange(120), chance.randint(1, 4)
        span = f"{first:0{width}}-{first + chance.randrange(12):0{width}}"
        entries.append(f"h{number}-{chance.choice(['', 'r[1-2]n'])}[{span},{200 + number}]")
    text = ",".join(entries)
    assert sorted(expand_nodes([text])) == sorted(
        slurm("scontrol", "show", "hostnames", text).split()
    )

"""The process that a batch script becomes, with stand-ins for the run and for scontrol."""

import json
import os
import signal
import subprocess
import sys

import pytest

from runner.logs.layout import frozen_checksums

#: Like ``run``: on a signal it closes its log and exits 3.
RUN = """
trap 'sleep 0.2; echo closed >>events; exit 3' USR1 TERM
echo started "$@"
for _ in $(seq 200); do sleep 0.05; done
"""
ARRAY = {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2"}


@pytest.fixture
def start(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/job.yaml").write_text("shapes: [8x8x8]\n")
    baseline = [str(tmp_path / "job"), str(tmp_path / "cleared away")]
    inputs = {"checksums": frozen_checksums(tmp_path), "baseline": baseline}
    (tmp_path / "inputs.json").write_text(json.dumps(inputs))
    scontrol = tmp_path / "scontrol"
    scontrol.write_text('#!/bin/sh\necho "$@" >>events\nexit "${STATUS:-0}"\n')
    scontrol.chmod(0o755)

    def start(run=RUN, **env):
        task = [sys.executable, "-P", "-m", "runner.slurm.task", "--requeues=2"]
        return subprocess.Popen(
            [*task, f"--scontrol={scontrol}", f"--folder={tmp_path}", "--", "sh", "-c", run, "run"],
            env={"PATH": os.defpath, "SLURM_JOB_ID": "7"} | env,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


@pytest.mark.parametrize(
    ("env", "calls", "message"),
    [
        ({}, ["requeue 7"], "requeue 1 of 2"),
        (ARRAY | {"SLURM_RESTART_COUNT": "1"}, ["requeue 7_2"], "requeue 2 of 2"),
        ({"SLURM_RESTART_COUNT": "2"}, [], "2 of 2 requeues used"),
        ({"STATUS": "1"}, ["requeue 7"] * 3, "did not requeue"),
    ],
)
def test_a_warning_closes_the_log_and_then_requeues(start, tmp_path, env, calls, message):
    task = start(**env)
    assert task.stdout.readline() == f"started --baseline={tmp_path}/job\n"
    task.send_signal(signal.SIGUSR1)
    _, errors = task.communicate(timeout=20)
    assert task.returncode == 3
    assert (tmp_path / "events").read_text().splitlines() == ["closed", *calls]
    assert message in errors


def test_a_cancelled_task_is_not_requeued_even_after_a_warning(start, tmp_path):
    task = start(RUN.replace("USR1 TERM", "TERM; trap '' USR1"))
    task.stdout.readline()
    task.send_signal(signal.SIGUSR1)
    os.killpg(task.pid, signal.SIGTERM)
    task.communicate(timeout=20)
    assert task.returncode == 3
    assert (tmp_path / "events").read_text() == "closed\n"


@pytest.mark.parametrize(
    ("run", "code"),
    [("exit 1", 1), ("exit 3", 3), ("kill -9 $$", 3), ("trap '' USR1; kill -USR1 $PPID", 0)],
)
def test_a_run_that_ends_by_itself_is_not_requeued(start, tmp_path, run, code):
    task = start(run)
    task.communicate(timeout=20)
    assert task.returncode == code
    assert not (tmp_path / "events").exists()


def test_a_frozen_job_that_was_edited_does_not_run(start, tmp_path):
    (tmp_path / "job/job.yaml").write_text("shapes: [9x9x9]\n")
    task = start()
    output, errors = task.communicate(timeout=20)
    assert (task.returncode, output) == (3, "")
    assert "job.yaml has changed since it was submitted" in errors

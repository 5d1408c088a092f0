"""``submit`` against scripted Slurm commands, for what a real cluster is slow to show."""

import json
import os
import time
from pathlib import Path

import made_logs
import pytest

from runner.jobs.load import load_job
from runner.slurm import client, wait

from support import call


class Scripted:
    """sbatch, squeue, sinfo and scancel as shell scripts that record how they were called."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.answer("sbatch", 'env >"$0.env"; echo "$((100 + $(wc -l <"$0.calls")));cluster"')
        for program in ("squeue", "sinfo", "scancel"):
            self.answer(program, "")

    def answer(self, program, shell):
        path = self.folder / program
        path.write_text(f'#!/bin/bash\necho "$@" >>"$0.calls"\n{shell}\n')
        path.chmod(0o755)

    def calls(self, program):
        path = self.folder / f"{program}.calls"
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")
    Path("job.yaml").write_text("name: nightly\ndevices: cpu\nshapes: [{file: shapes.csv}]\n")
    Path("shapes.csv").write_text("m,n,k\n8,16,32\n")
    return Scripted(tmp_path / "bin")


def submit(*flags):
    outcome = call("submit", "job.yaml", *flags)
    return outcome, Path(outcome.out.strip())


def test_the_job_its_files_and_the_flags_are_frozen(slurm):
    outcome, folder = submit("--nodes=n[1-2]", "--devices=amd", "--backends=rocblas")
    Path("shapes.csv").write_text("m,n,k\n1,1,1\n")
    Path("job.yaml").unlink()
    frozen = load_job(folder / "job/job.yaml")
    assert outcome.code == 0
    assert frozen.devices == "amd"
    assert [(case.problem.n, case.backend) for case in frozen.cases] == [(16, "rocblas")]
    listed = json.loads((folder / "submission.json").read_text())
    assert folder.name == f"nightly-{listed['submission_id']}"
    assert [(task["name"], task["log"], task["job_id"]) for task in listed["tasks"]] == [
        ("n1", "n1.jsonl", "101"),
        ("n2", "n2.jsonl", "102"),
    ]


def test_inherited_variables_cannot_change_the_tasks(slurm, monkeypatch):
    kept = {"SLURM_CONF", "SBATCH_ACCOUNT", "ROCM_PATH"}
    dropped = {"SBATCH_PARTITION", "SBATCH_ARRAY_INX", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"}
    for name in kept | dropped:
        monkeypatch.setenv(name, "9")
    submit("--partition=mine")
    lines = (slurm.folder / "sbatch.env").read_text().splitlines()
    assert {line.partition("=")[0] for line in lines} & (kept | dropped) == kept


def test_a_silent_controller_ends_the_submission_and_leaves_no_night(slurm, monkeypatch):
    monkeypatch.setattr(client, "COMMAND_TIMEOUT_S", 0.2)
    slurm.answer("squeue", "exec sleep 30")
    outcome, _ = submit()
    assert outcome.code == 3
    assert "squeue gave no answer" in outcome.err
    assert not slurm.calls("sbatch")
    assert not list(Path("results").iterdir())


def test_wait_outlasts_a_restart_but_not_a_lost_controller(slurm, monkeypatch):
    monkeypatch.setattr(wait, "SILENCE_PATIENCE_S", 0.4)
    slurm.answer("squeue", '[ "$(wc -l <"$0.calls")" = 1 ] || { echo no contact >&2; exit 1; }')
    outcome, _ = submit("--wait")
    assert outcome.code == 3
    assert "still trying: no contact" in outcome.err
    assert "run never reported; Slurm does not answer" in outcome.err


def test_only_our_own_stale_tasks_are_cancelled(slurm, tmp_path):
    now, ours = int(time.time()), f"{tmp_path}/results/old/task.sbatch"
    rows = [
        f"1|RUNNING|n1|gpu|{now - 90_000}|None|{ours}",
        f"2|PENDING|n2|gpu|{now - 90_000}|Resources|{ours}",
        f"3|PENDING|n3|gpu|{now - 60}|Resources|{ours}",
        f"4|PENDING|n4|gpu|{now - 90_000}|Resources|/elsewhere/old/task.sbatch",
        f"5|PENDING|n1|gpu|{now}|PartitionTimeLimit|/elsewhere/old/task.sbatch",
        f"6|COMPLETED|n1|gpu|{now}|None|{ours}",
    ]
    slurm.answer("squeue", "cat <<END\n" + "\n".join(rows) + "\nEND")
    submit("--nodes=n1,n3,n9", "--option=--dependency=afterok:77")
    assert slurm.calls("scancel") == ["--quiet --state=PENDING 2"]
    assert [call.split()[1] for call in slurm.calls("sbatch")] == [
        "--dependency=afterok:77,afterany:1",
        "--dependency=afterok:77,afterany:3",
        "--nodelist=n9",
    ]


def test_a_follow_up_gets_gpus_where_the_partition_insists(slurm):
    slurm.answer("sbatch", "[[ $* = *after.sbatch && $* != *--gres* ]] && exit 1; echo 5")
    outcome, folder = submit("--gpus=1", "--after=true")
    assert outcome.code == 0
    assert slurm.calls("sbatch")[-1] == (
        f"--parsable --gres=gpu:1 --dependency=afterany:5 {folder}/after.sbatch"
    )


def test_the_baseline_is_the_earlier_nights_only(slurm, tmp_path):
    first, _ = submit("--baseline=results", "-o", "results/gpu")
    assert first.code == 0
    assert "no earlier logs yet" in first.err and "cannot be used" not in first.err
    earlier = [tmp_path / "results/by-hand.jsonl", Path(first.out.strip()) / "n1.jsonl"]
    for path in earlier:
        made_logs.write_log(path, made_logs.results([10.0]))
    Path("results/notes").mkdir()
    Path("results/other-tool.jsonl").write_text("not a log\n")
    second, folder = submit("--baseline=results", "-o", "results/gpu")
    inputs = json.loads((folder / "inputs.json").read_text())
    assert inputs["baseline"] == [str(earlier[0]), str(earlier[1].parent)]
    assert "warning: the newest complete run is" in second.err


def test_only_a_submission_that_is_not_waited_for_suggests_a_schedule(slurm):
    one, several = submit()[0].err, submit("--nodes=n[1-2]", "--wait")[0].err
    assert "as Slurm job 101\n" in one and "crontab" in one
    assert "as Slurm jobs 102, 103\n" in several and "crontab" not in several


def test_a_failed_first_night_does_not_stop_the_later_ones(slurm):
    made_logs.write_log(Path("results/first/n1.jsonl"), made_logs.results([1], status="crashed"))
    outcome, folder = submit("--baseline=results")
    assert outcome.code == 0
    assert json.loads((folder / "inputs.json").read_text())["baseline"] == []
    assert submit("--baseline=results/first")[0].code == 2


def test_nights_without_a_complete_run_are_pointed_out(slurm):
    _, folder = submit()
    made_logs.write_log(folder / "run.jsonl", made_logs.results([10.0]), complete=False)
    assert "no complete run in the last 1 submission" in submit()[0].err


@pytest.mark.parametrize(
    ("statuses", "end", "code", "message"),
    [
        (["ok", "ok"], {}, 0, "2 of 2 tasks complete, 2 ok"),
        (["ok", "wrong"], {"exit_code": 1}, 1, "shard-2: 1 wrong"),
        (["ok", "ok"], {"exit_code": 1, "regressions": ["8x8x8 is slower"]}, 1, "8x8x8 is slower"),
        (["ok", "unsupported"], {"exit_code": 3}, 0, "1 ok, 1 unsupported"),
        (["unsupported", "unsupported"], {"exit_code": 3}, 3, "every case is unsupported"),
        (["wrong", "ok"], {"complete": False}, 3, "shard-2.jsonl is incomplete"),
        (["ok"], {}, 3, "no results from shard-2"),
    ],
)
def test_wait_judges_by_the_logs_whatever_slurm_says(slurm, statuses, end, code, message):
    Path("logs").mkdir()
    for shard, status in enumerate(statuses, 1):
        records = made_logs.records([made_logs.result(shard, status=status)])
        records[-1] |= end if shard == 2 else {}
        Path(f"logs/shard-{shard}.jsonl").write_text(made_logs.text_of(records))
    slurm.answer("sbatch", 'cp logs/* "$(dirname "${@: -1}")"; echo 5')
    slurm.answer("squeue", "printf '5_%s|COMPLETED||gpu|1|None|x\\n' 1 2")
    outcome, _ = submit("--shards=2", "--wait")
    assert outcome.code == code
    assert message in outcome.err


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"digest": "odd"}, "n1:2 gave output that differs bitwise"),
        ({"flags": ["memory_errors"]}, "shard-1: 3 ok; 1 with memory errors"),
        ({"flags": ["memory_repair_failed"]}, "shard-1: 3 ok; 1 with bad memory still in use"),
        ({}, "shard-1.jsonl exited 1"),
    ],
)
def test_wait_says_why_a_task_failed_whose_results_are_all_ok(slurm, keys, words):
    rows = [made_logs.result(0, device=device, must_repeat=True) for device in range(3)]
    records = made_logs.records([*rows[:2], rows[2] | keys])
    records[-1]["exit_code"] = 1
    Path("shard-1.jsonl").write_text(made_logs.text_of(records))
    slurm.answer("sbatch", 'cp shard-1.jsonl "$(dirname "${@: -1}")"; echo 5')
    slurm.answer("squeue", "echo '5_1|COMPLETED||gpu|1|None|x'")
    outcome, _ = submit("--shards=1", "--wait")
    assert (outcome.code, words in outcome.err) == (1, True)


def queue_with(slurm, tmp_path, reason, looks):
    """After the submission's own look, squeue shows our task waiting so many times."""
    task = f"1|PENDING||gpu|{int(time.time())}|{reason}|{tmp_path}/results/tonight/task.sbatch"
    count = '"$(wc -l <"$0.calls")"'
    slurm.answer("squeue", f'[ {count} = 1 ] || [ {count} -gt {looks + 1} ] || echo "{task}"')
    slurm.answer("sbatch", "echo 1")


@pytest.mark.parametrize(
    ("reason", "is_given_up"),
    [
        ("launch failure limit exceeded requeued held", True),
        ("user env retrieval failed requeued held", True),
        ("InvalidAccount", False),
    ],
)
def test_wait_gives_up_a_held_task_but_outlasts_an_absent_accounting_database(
    slurm, tmp_path, monkeypatch, reason, is_given_up
):
    monkeypatch.setattr(wait, "STRANDED_PATIENCE_S", 0.0)
    queue_with(slurm, tmp_path, reason, looks=2)
    outcome, _ = submit("--wait")
    assert (f"Slurm will not start it ({reason})" in outcome.err) == is_given_up
    assert bool(slurm.calls("scancel")) == is_given_up


def test_wait_names_a_slow_gpu_as_fleet_does_and_does_not_quote_its_last_line(slurm):
    for host in range(4):
        rows = made_logs.results([120 if host == 2 else 100] * 4)
        made_logs.write_log(Path(f"logs/n{host}.jsonl"), rows, host=f"n{host}")
    Path("logs/after.out").write_text("The newest complete run ended 0 minutes ago.\n")
    slurm.answer("sbatch", "cp logs/* results/*/; echo 5")
    slurm.answer("squeue", "echo '5|FAILED||gpu|1|None|x'")
    outcome, _ = submit("--nodes=n[0-3]", "--after=gemm-runner fleet results", "--wait")
    [finding] = call("fleet", "results", "--format=json").json["summary"]["findings"]
    assert (outcome.code, finding["devices"]) == (1, ["n2:0"])
    assert outcome.err.count(finding["text"]) == 1 and "Drain: n2:0" in outcome.err
    assert (
        "the follow-up job did not complete; Slurm says FAILED" in outcome.err
        and "minutes ago" not in outcome.err
    )

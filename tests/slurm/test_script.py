"""The scripts that ``submit --dry-run`` prints, read as text and run by bash."""

import json
import os
import random
import shlex
import subprocess
import sys

import pytest

from runner.errors import InputError
from runner.slurm.hostlist import expand_nodes
from runner.slurm.options import parse_options, seconds_in

from support import call

ODD = "a b'c\"$(touch hit)`touch hit`;%j#é"


@pytest.fixture(autouse=True)
def no_slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))


def write_job(slurm=None, **keys):
    job = {"name": "nightly", "shapes": ["64x64x64"], "slurm": slurm or {"gpus": 1}} | keys
    with open("job.yaml", "w", encoding="utf-8") as file:  # noqa: PTH123
        json.dump(job, file, ensure_ascii=False)


def dry_run(*flags, slurm=None, **keys):
    write_job(slurm, **keys)
    return call("submit", "job.yaml", "--dry-run", *flags)


def directives(script):
    return {line.removeprefix("#SBATCH ") for line in script.splitlines() if line[:7] == "#SBATCH"}


def run_script(tmp_path, monkeypatch, *flags, env=None, **keys):
    """With a program that prints its arguments in place of Python."""
    python = tmp_path / "my python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$GEMM_RUNNER_SUBMISSION_ID" "$SEEN" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    script = dry_run(*flags, **keys).out
    environment = {"PATH": os.defpath} | (env or {})
    command = ["/bin/bash", "-c", script, "script"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_block_becomes_directives_without_slurm_and_nothing_is_written(tmp_path):
    slurm = {
        "partition": "mi300",
        "account": "perf",
        "time": "02:00:00",
        "gpus": "mi300x:8",
        "options": ["--qos high", "-C ib"],
    }
    outcome = dry_run("--shards", "4", slurm=slurm)
    assert outcome.code == 0
    assert directives(outcome.out) >= {
        *("--partition=mi300", "--account=perf", "--time=02:00:00", "--gres=gpu:mi300x:8"),
        *("--cpus-per-task=8", "--qos=high", "-C ib", "--array=1-4", "--signal=B:USR1@60"),
        *("--requeue", "--open-mode=append", "--job-name=gemm-runner.nightly"),
    }
    assert [path.name for path in tmp_path.iterdir()] == ["job.yaml"]


def test_without_sbatch_submit_exits_3_and_writes_nothing(tmp_path):
    write_job()
    outcome = call("submit", "job.yaml")
    assert outcome.code == 3
    assert "sbatch is not on PATH" in outcome.err
    assert not (tmp_path / "results").exists()


def test_flags_replace_keys_but_add_to_setup_and_options():
    slurm = {"partition": "a", "nodes": "n[1-2]", "setup": "echo one", "options": "--exclusive"}
    flags = ["--partition=b", "--shards=2", "--setup=echo two", "--option=--mem=0", "--requeues=0"]
    script = dry_run(*flags, slurm=slurm).out
    assert directives(script) >= {"--partition=b", "--exclusive", "--mem=0", "--no-requeue"}
    assert "--partition=a" not in script
    assert "--nodelist" not in script
    assert "\necho one\necho two\n" in script


@pytest.mark.parametrize(
    ("flags", "deadline"),
    [
        (["--time=30"], "now+510minutes"),
        (["--time=1-0"], "now+7200minutes"),
        (["--time=30", "--option=--deadline=07:00"], "07:00"),
        (["--time=30", "--option=--begin=saturday"], None),
        ([], None),
    ],
)
def test_a_task_for_a_named_node_has_a_deadline(flags, deadline):
    found = [x for x in directives(dry_run("--nodes=n1", *flags).out) if "deadline" in x]
    assert found == ([f"--deadline={deadline}"] if deadline else [])


def test_the_follow_up_asks_for_no_gpu():
    slurm = {"gpus": 8, "account": "perf", "options": "--exclusive -q low", "after": "echo done"}
    _, tasks, after = dry_run(slurm=slurm).out.split("#!/bin/bash")
    assert {"--gres=gpu:8", "--exclusive"} <= directives(tasks)
    assert {"--account=perf", "--qos=low"} <= directives(after)
    assert not {"--gres=gpu:8", "--exclusive"} & directives(after)
    assert after.endswith("\necho done\n")


def test_names_and_paths_stay_text(tmp_path, monkeypatch):
    done = run_script(
        tmp_path,
        monkeypatch,
        *("-o", ODD, "--shards=3", "--strict", "--setup=export SEEN=$((6 * 7))"),
        name=ODD,
        env={"SLURM_ARRAY_TASK_ID": "2"},
    )
    submission_id, seen, *arguments = done.stdout.splitlines()
    folder = f"{tmp_path}/{ODD}/a_b_c_touch_hit_touch_hit_j_é-{submission_id}"
    assert seen == "42"
    assert arguments[arguments.index("--") + 1 :] == [
        *(sys.executable, "-P", "-m", "runner", "run", f"{folder}/job/job.yaml"),
        *("-o", f"{folder}/shard-2.jsonl", "--resume", "--shard", "2/3", "--strict"),
    ]
    assert not (tmp_path / "hit").exists()


def test_a_failed_setup_line_ends_the_task(tmp_path, monkeypatch):
    done = run_script(tmp_path, monkeypatch, "--setup=cd /no/such/rocm", "--setup=echo went on")
    assert (done.returncode, done.stdout) == (3, "")
    assert "the set-up failed at: cd /no/such/rocm" in done.stderr


def test_a_warning_during_the_setup_does_not_end_the_task(tmp_path, monkeypatch):
    done = run_script(tmp_path, monkeypatch, "--setup=kill -USR1 $$")
    assert done.returncode == 0
    assert "--resume" in done.stdout


def test_the_cron_line_repeats_the_submission(tmp_path):
    write_job()
    flags = ["--nodes=n[1-2]", "--after=date +%F", "--strict", "--backends=rocblas", "-o", ODD]
    line = call("submit", "job.yaml", "--dry-run", *flags).err.splitlines()[-1]
    assert line.startswith("0 22 * * * cd ")
    assert line.count("%") == line.count("\\%") == 2
    words = shlex.split(line.replace("\\%", "%"))
    again = words[words.index("submit") + 1 : -2]
    assert sorted(again) == sorted(["job.yaml", *flags[:4], f"--output={ODD}"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shards=0"], "use 1 or more"),
        (["--shards=2", "--nodes=n1"], "exclude each other"),
        (["--nodes=4"], "not a count of nodes"),
        (["--nodes=n[3-1]"], "runs backwards"),
        (["--nodes=n[1-2"], "not a name or a host list"),
        (["--nodes=n[1-999999999999]"], "limit of 10,000"),
        (["--nodes=r[1-9999]n[1-9999]"], "limit of 10,000"),
        (["--nodes=n1", "--option=-w n2"], "cannot be combined with nodes"),
        (["--time=2 hours"], "02:00:00"),
        (["--partition=a\n#SBATCH --uid=0"], "one line"),
        (["--option=exclusive"], "with its dashes"),
        (["--option=-a 1-4"], "use shards"),
        (["--option=--output=x"], "submit -o"),
        (["-o", "night.jsonl"], "Give a folder"),
        (["-o", "job.yaml"], "this is a file"),
        (["-o", "a\nb"], "unprintable"),
        (["--baseline=nowhere"], "no such file"),
        (["--tuning=job.yaml"], "job.yaml"),
    ],
)
def test_bad_input_is_refused_before_the_night(flags, message):
    outcome = dry_run(*flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_warnings_about_gpus(monkeypatch):
    assert "warning:" not in dry_run().err
    assert "no GPU" in dry_run(slurm={"partition": "p"}).err
    assert "warning:" not in dry_run(slurm={"partition": "p"}, devices="cpu").err
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert "HIP_VISIBLE_DEVICES is set" in dry_run().err


def test_options_as_people_write_them():
    texts = ["#SBATCH -qhigh --exclusive", "--comment=it's late", "--mem", "0", "-C 'a&b'"]
    assert parse_options(texts) == [
        ("--qos", "high"),
        ("--exclusive", None),
        ("--comment", "it's late"),
        ("--mem", "0"),
        ("-C", "a&b"),
    ]


def test_each_form_of_a_time():
    times = ["90", "1:30", "2:00:05", "1-2", "1-0:1", "1-0:0:1", "0", "UNLIMITED"]
    assert list(map(seconds_in, times)) == [5400, 90, 7205, 93600, 86460, 86401, None, None]


def test_host_lists():
    assert expand_nodes(["g[08-10,3],big", "r[1-2]n[9-10]-ib", "big"]) == [
        *("g08", "g09", "g10", "g3", "big"),
        *("r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"),
    ]


def test_any_host_list_gives_plain_names_or_a_message():
    chance = random.Random(4)
    pieces = [*"n019-,[]/ .", "[1-3]", "[07,9]"]
    accepted = 0
    for _ in range(3000):
        try:
            names = expand_nodes(["".join(chance.choices(pieces, k=chance.randint(1, 6)))])
        except InputError:
            continue
        accepted += 1
        assert not any(set(name) & set("[],/ ") or name[0] in "-." for name in names)
    assert accepted > 100

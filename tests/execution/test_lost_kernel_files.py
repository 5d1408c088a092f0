"""A library whose kernel files have gone is a software fault, and never an all-clear."""

import json

import pytest

from runs import shapes

GONE = "no_library:lib=hipblaslt"
JOB = {"precisions": "bf16", "shapes": shapes(32, 40, 48)}


def test_selftest_needs_more_than_our_own_kernel(run):
    done = run.command("selftest", fault="no_library", rtc=True)
    assert done.code == 1 and "no library ran any case on device 0" in done.out


def test_a_finished_run_gives_the_same_exit_code_again(run, tmp_path):
    job = run.job(JOB | {"backends": ["rocblas", "hipblaslt"]})
    command = ("run", job, "--resume", "-o", tmp_path / "log.jsonl")
    assert [run.command(*command, fault=fault).code for fault in (GONE, "")] == [1, 1]


def test_the_baseline_misses_a_case_that_no_longer_runs(run, tmp_path):
    job = run.job(JOB | {"shapes": [*shapes(32), shapes(40)[0] | {"epilogue": "bias"}]})
    assert run.command("run", job, "-o", tmp_path / "good").code == 0
    done = run.command("run", job, "--baseline", tmp_path / "good", "-o", tmp_path, fault=GONE)
    assert done.code == 1 and "no longer runs" in done.out + done.err


@pytest.mark.parametrize("hosts", [["n1", "n1"], ["n1", "n2", "n3", "n4"]])
def test_fleet_blames_the_software_and_drains_nothing(run, tmp_path, hosts):
    job, slow = run.job(JOB), "slow:lib=rocblas,factor=1.3"
    faults = [slow] * (len(hosts) - 1) + [f"{slow};{GONE}"]
    for host, fault in zip(hosts, faults, strict=True):
        run.command("run", job, "-o", tmp_path / "logs", fault=fault, SLURMD_NODENAME=host)
    done = run.command("fleet", tmp_path / "logs")
    assert done.code == 1 and "Drain" not in done.out
    assert f"{hosts[-1]}:0 fell back on rocblas for 3 cases" in " ".join(done.out.split())


def test_a_search_without_one_library_is_stale_once_that_works(run, tmp_path):
    table, job = tmp_path / "table.json", JOB | {"shapes": shapes(32)}
    slow = "slow:lib=rocblas,factor=2"

    def tuned(fault):
        [row] = run.command("tune", run.job(job), "-o", table, "--format=json", fault=fault).json
        return row["status"], row["backend"]

    assert tuned(f"{slow};{GONE}") == ("tuned", "rocblas")
    assert tuned(f"{slow};{GONE}") == ("known", "rocblas")
    assert json.loads(table.read_text())["tuned"][0]["absent"] == ["hipblaslt"]
    ran = run(job, "--tuning", table, fault=slow)
    assert ran.column("backend") == ["hipblaslt"] and "tuned without hipblaslt" in ran.err
    assert tuned(slow) == ("tuned", "hipblaslt")

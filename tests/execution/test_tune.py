"""On the stand-ins the default takes 1.00, the fastest 0.80, and for m in sixteens one 0.90."""

import json
import signal

import pytest

from runs import BOTH, shapes, until

JOB = {"precisions": "bf16", "shapes": shapes(48)}


@pytest.fixture
def tune(run, tmp_path):
    def tune(job, *flags, **switches):
        arguments = run.job(job), "-o", tmp_path / "table.json", "--format=json"
        return run.command("tune", *arguments, *flags, **switches)

    return tune


@pytest.mark.parametrize("backend", BOTH)
def test_the_fastest_is_found_and_the_next_run_really_uses_it(run, tune, backend):
    job = JOB | {"backends": backend}
    [row] = tune(job).json
    assert (row["status"], row["gain"]) == ("tuned", pytest.approx(1 / 0.8, rel=0.01))
    ran = run(job, "--tuning=table.json")
    [result] = ran.all_ok()
    assert {call["solution"] for call in ran.calls} == {row["algorithm"]} == {result["algorithm"]}
    assert result["tuning"] == "exact: table.json"
    assert result["time_us"] == pytest.approx(row["time_us"], rel=0.01)
    assert [each["status"] for each in tune(job).json] == ["known"]


@pytest.mark.parametrize("fault", ["wrong", "abort", "error", "hang"])
def test_a_fastest_solution_that_is_bad_costs_only_itself(tune, fault):
    job = JOB | {"backends": "hipblaslt", "timeout": 2 if fault == "hang" else 60}
    done = tune(job, fault=f"{fault}:solution=fastest")
    assert (done.code, done.json[0]["gain"]) == (0, pytest.approx(1 / 0.9, rel=0.01))
    assert ("is wrong" if fault == "wrong" else "was dropped") in done.err


@pytest.mark.parametrize("rate", [-0.0003, 0.002])
def test_a_drifting_clock_yields_no_false_gain(tune, rate):
    # These factors bring every faster solution level with the default.
    level = "slow:solution=fastest,factor=1.25"
    job = JOB | {"backends": "hipblaslt", "workspace": "1MiB", "shapes": shapes(50, 51, 52)}
    rows = tune(job, fault=f"{level};drift:rate={rate}").json
    assert [(row["status"], row["gain"]) for row in rows] == [("kept", 1.0)] * 3


def test_a_drifting_clock_does_not_inflate_a_real_gain(tune):
    [row] = tune(JOB, fault="drift:rate=-0.0005").json
    assert row["gain"] == pytest.approx(1 / 0.8, rel=0.02)


def test_a_gain_below_the_minimum_keeps_the_default(tune):
    assert [row["algorithm"] for row in tune(JOB, "--min-gain=30").json] == [None]


def test_auto_also_picks_the_library(run, tune):
    [row] = tune(JOB, fault="slow:lib=hipblaslt,factor=2").json
    assert (row["backend"], row["gain"]) == ("rocblas", pytest.approx(2 / 0.8, rel=0.01))
    [result] = run(JOB, "--tuning=table.json").all_ok()
    assert (result["backend"], result["backend_requested"]) == ("rocblas", "hipblaslt")


def test_after_an_upgrade_stale_rows_are_reported_unused_and_retuned(run, tune, tmp_path):
    tune(JOB, rocm="6")
    ran = run(JOB, "--tuning=table.json")
    assert [row["tuning"] for row in ran.all_ok()] == ["default"]
    assert "stale" in ran.err
    assert [row["status"] for row in tune(JOB).json] == ["tuned"]
    assert len(json.loads((tmp_path / "table.json").read_text())["tuned"]) == 2


def test_a_neighbours_kernel_is_used_only_if_the_library_accepts_it(run, tune):
    job = JOB | {"backends": "hipblaslt"}
    [row] = tune(job, fault="slow:solution=fastest,factor=2").json
    fits, misfit = run(job | {"shapes": shapes(64, 50)}, "--tuning=table.json").all_ok()
    assert fits["algorithm"] == misfit["algorithm_requested"] == row["algorithm"]
    assert misfit["algorithm"] != row["algorithm"]
    assert ["tuning_not_used" in each["flags"] for each in (fits, misfit)] == [False, True]


def test_the_heaviest_goes_first_and_an_interrupted_search_goes_on(run, tune, tmp_path):
    job = JOB | {"shapes": [*shapes(32), {**shapes(48)[0], "calls": 100}]}
    table = tmp_path / "table.json"
    process = run.start("tune", run.job(job), "-o", table, fault="hang:m=32,solution=fastest")
    until(lambda: table.exists() and json.loads(table.read_text()).get("tuned"))
    process.send_signal(signal.SIGTERM)
    assert process.wait(timeout=10) == 3
    assert [row["status"] for row in tune(job, gpus=2).json] == ["tuned", "known"]


def test_advice_is_measured_with_its_copies_and_kept_apart(tune):
    job = JOB | {"shapes": [{"m": 121, "n": 64, "k": 64, "trans": "TN"}]}
    done = tune(job, "--advice-only", rtc=True, fault="slow:m=121,factor=7")
    [row] = done.json
    assert (row["advice_m"], row["gain"]) == (128, None)
    assert 7 > row["advice_gain"] > 6.5
    assert 1 < row["advice_gain_with_copies"] < row["advice_gain"] / 1.3
    assert "m 121 to 128" in done.err and "tune again" not in done.err


def test_a_budget_that_starting_up_has_spent_still_searches_the_heaviest_case(run):
    job = run.job({"cache": "hot", "shapes": shapes(32, 96)})
    done = run.command("tune", job, "-o", "t.json", "--budget=1ms", "--format=json")
    assert [row["candidates"] is not None for row in done.json] == [False, True]

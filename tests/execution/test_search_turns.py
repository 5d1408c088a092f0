"""A search that is cut short goes on, and several runs can share a table."""

import json
from dataclasses import replace

import pytest

import runner
from runner.execution import tuning, tuning_queue
from runner.execution.progress import Progress
from runner.execution.stop import stop_on_signals
from runner.measure.search_order import fitting_tiles_first, likeliest_first
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.tuning import Candidate, TuningTable
from runner.planning.architectures import device_for
from runner.planning.search_rows import with_search
from runner.planning.tuning_db import merge, read_tuning_table, write_tuning_table

from runs import shapes
from support import read_records

#: Every tile of the stand-in fits this output, so its list keeps its order.
JOB = {"precisions": "bf16", "backends": "hipblaslt", "shapes": [{"m": 256, "n": 256, "k": 16}]}
#: The stand-in's list for that case. Its third is the fastest, at 0.80 of the default's time.
LISTED = 7


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table.json"


@pytest.fixture
def turn(run, table, monkeypatch):
    """Tunes with next to no time, so that each case gets exactly one new candidate."""
    monkeypatch.setattr(tuning_queue, "SECONDS_A_CASE", 1e-9)

    def turn(job, **switches):
        for name, value in run.environment(**switches).items():
            monkeypatch.setenv(name, value)
        with stop_on_signals() as stop:
            options = tuning.TuneOptions(table)
            return tuning.tune_job(runner.load_job(run.job(job)), options, stop, Progress())

    return turn


def tuned(run, table, job, *flags, **switches):
    return run.command("tune", run.job(job), "-o", table, "--format=json", *flags, **switches)


def test_each_turn_adds_a_candidate_and_only_the_last_finishes(run, turn, table):
    rows = [turn(JOB)[0] for _ in range(LISTED)]
    assert [row["candidates"] for row in rows] == [*range(2, LISTED + 1), LISTED]
    assert {row["candidates_listed"] for row in rows} == {LISTED}
    assert [row["status"] for row in rows] == ["unfinished", *["tuned"] * (LISTED - 2), "known"]
    assert [row["finished"] for row in rows] == [False] * (LISTED - 2) + [True] * 2
    assert [row["gain"] for row in rows[1:]] == [pytest.approx(1 / 0.8, rel=0.01)] * (LISTED - 1)
    [stored] = json.loads(table.read_text())["tuned"]
    assert stored["tried"] == []


def test_a_kernel_that_lost_here_is_not_taken_from_a_neighbour(run, turn, table):
    [neighbour] = tuned(run, table, JOB | {"shapes": [{"m": 256, "n": 256, "k": 24}]}).json
    [row] = turn(JOB, fault="slow:solution=fastest,factor=3")
    assert row["status"] == "unfinished"
    assert neighbour["algorithm"] not in run(JOB, "--tuning", table).column("algorithm")
    planned = run.command("plan", run.job(JOB), "--tuning", table, "--format=json")
    assert "search in table.json is unfinished" in planned.out


def test_a_row_with_no_gain_yet_is_nobodys_neighbour_and_replaces_no_winner(
    run, turn, table, tmp_path
):
    turn(JOB)
    near = JOB | {"shapes": [{"m": 256, "n": 256, "k": 24}]}
    assert run(near, "--tuning", table).column("tuning") == ["default"]
    other = tmp_path / "finished.json"
    [best] = tuned(run, other, JOB).json
    assert (
        merge(read_tuning_table(other), read_tuning_table(table)).tuned
        == read_tuning_table(other).tuned
    )
    assert run(JOB, "--tuning", other, "--tuning", table).column("algorithm") == [best["algorithm"]]


def test_the_command_says_how_much_was_covered_and_tries_no_loser_again(run, turn, table, tmp_path):
    for _ in range(LISTED - 3):
        turn(JOB)
    cut = run.command("tune", run.job(JOB), "-o", table, "--budget=1ms")  # It adds one candidate.
    [row] = read_tuning_table(table).tuned
    [losers] = [each for each in row.tried if each.outcome == "out"]
    assert f"6 of {LISTED}" in cut.out and "so far" in cut.out
    assert f"1 search is unfinished, with 6 of {LISTED} candidates tried" in cut.err
    [last] = tuned(run, table, JOB, trace=tmp_path / "trace").json
    assert (last["finished"], last["algorithm"]) == (True, row.algorithm)
    tried = {call["solution"] for call in read_records(tmp_path / "trace")}
    assert len(losers.algorithms) == 1 and not tried & set(losers.algorithms)


def test_a_runner_up_takes_over_when_the_leader_falls(run, turn, table):
    for _ in range(4):
        turn(JOB)
    [row] = tuned(run, table, JOB, fault="wrong:solution=fastest").json
    assert (row["finished"], row["gain"]) == (True, pytest.approx(1 / 0.9, rel=0.01))


def test_one_disturbed_turn_does_not_cost_the_winner(run, turn, table):
    for _ in range(2):
        turn(JOB)
    assert turn(JOB, fault="slow:solution=fastest,factor=1.3")[0]["gain"] < 1.2
    assert tuned(run, table, JOB).json[0]["gain"] == pytest.approx(1 / 0.8, rel=0.01)


def test_a_library_that_could_not_be_listed_keeps_the_search_open(run, turn, table):
    job = JOB | {"backends": "auto"}
    turn(job)
    done = tuned(run, table, job, fault="no_library:lib=rocblas,after=1")
    assert not done.json[0]["finished"] and "rocblas could not be" in done.json[0]["reason"]
    assert "longer --budget" not in done.err
    [row] = tuned(run, table, job).json
    assert (row["status"], row["finished"], row["candidates"]) == ("tuned", True, 2 * LISTED + 1)


def test_a_stored_gain_does_not_hide_that_the_case_now_fails(run, turn, table):
    for _ in range(2):
        turn(JOB)
    done = run.command("tune", run.job(JOB), "-o", table, fault="wrong")
    assert "wrong: " in done.out and "so far" not in done.out
    assert "The speedup" not in done.err and "longer --budget" not in done.err


def test_any_user_who_may_replace_the_table_may_lock_it(run, table):
    tuned(run, table, JOB)
    assert table.with_name(".table.json.lock").stat().st_mode & 0o666 == 0o666


def test_what_is_left_of_a_budget_goes_to_unfinished_searches(run, turn, table, monkeypatch):
    search = tuning._Tuning._search
    monkeypatch.setattr(tuning._Tuning, "_search", lambda *given: search(*given[:3], 1e-9))
    for name, value in run.environment().items():
        monkeypatch.setenv(name, value)
    job = runner.load_job(run.job(JOB | {"shapes": shapes(32, 48)}))
    with stop_on_signals() as stop:
        rows = tuning.tune_job(job, tuning.TuneOptions(table, 3600), stop, Progress())
    assert [(row["status"], row["candidates"]) for row in rows] == [("tuned", LISTED)] * 2


def test_a_winner_in_another_library_replaces_the_earlier_row(run, turn, table):
    job = JOB | {"backends": "auto"}
    turn(job)
    [row] = tuned(run, table, job, fault="slow:lib=hipblaslt,factor=2").json
    assert (
        [each.backend for each in read_tuning_table(table).tuned] == [row["backend"]] == ["rocblas"]
    )


def test_a_row_that_does_not_say_how_far_it_came_is_searched_again_from_its_winner(
    run, turn, table
):
    [first] = tuned(run, table, JOB).json
    stored = json.loads(table.read_text())
    del stored["tuned"][0]["candidates_listed"], stored["tuned"][0]["tried"]
    table.write_text(json.dumps(stored))
    assert run(JOB, "--tuning", table).column("algorithm") == [first["algorithm"]]
    [again] = turn(JOB)
    assert (again["finished"], again["algorithm"]) == (False, first["algorithm"])


def test_a_like_problems_winner_is_tried_first(run, turn, table):
    tuned(run, table, JOB)
    [row] = turn(JOB | {"shapes": shapes(64)})
    assert (row["candidates"], row["gain"]) == (2, pytest.approx(1 / 0.8, rel=0.01))


def test_runs_that_share_a_table_lose_no_row(run, table):
    jobs = [run.job(JOB | {"shapes": shapes(*range(first, first + 6))}) for first in (20, 40, 60)]
    processes = [run.start("tune", job, "-o", table) for job in jobs]
    assert [process.wait(timeout=100) for process in processes] == [0] * 3
    assert len({row.problem.m for row in read_tuning_table(table).tuned if row.is_finished}) == 18


def test_of_two_runs_of_one_search_the_one_that_came_further_stays(run, turn, table):
    turn(JOB)
    [begun] = read_tuning_table(table).tuned
    write_tuning_table(table, TuningTable())
    tuned(run, table, JOB)
    [finished] = read_tuning_table(table).tuned
    case = replace(runner.load_job(run.job(JOB)).cases[0], backend="hipblaslt")
    device = replace(
        device_for("gfx942"), name=begun.device_name, libraries={"hipblaslt": begun.library}
    )
    for first, second in ((begun, finished), (finished, begun)):
        assert with_search(TuningTable((first,)), second, None, case, device).tuned == (finished,)


def test_advice_that_could_not_be_measured_is_no_all_clear(run, table):
    job = JOB | {"shapes": [{"m": 121, "n": 64, "k": 64, "trans": "TN"}]}
    done = tuned(run, table, job, "--advice-only")  # The copies need a compiler.
    assert "hiprtc" in done.json[0]["advice_missing"]
    assert "was not measured" in done.err and "No shape would gain" not in done.err
    assert "No shape would gain" in tuned(run, table, JOB, "--advice-only").err


def test_tiles_that_lie_mostly_outside_the_output_go_last():
    problem = make_problem(precision=Precision.of("bf16"), m=6144, n=16, k=4096)
    tiles = [(128, 128), (64, 32), (256, 16), None, (64, 16)]
    ordered = fitting_tiles_first(tiles, lambda tile: tile, problem)
    assert ordered == [(256, 16), None, (64, 16), (64, 32), (128, 128)]


def test_defaults_come_first_then_listed_hints_then_the_lists_in_turn():
    lt, blas = ([Candidate(name, i) for i in (1, 2, 3)] for name in ("hipblaslt", "rocblas"))
    default, unlisted = Candidate("hipblaslt"), Candidate("rocblas", 9)
    ordered = likeliest_first([default], [unlisted, blas[1]], [lt, blas[:2]])
    assert ordered == [default, blas[1], lt[0], blas[0], lt[1], lt[2]]

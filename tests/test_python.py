"""The functions of ``runner.__all__``."""

import contextlib
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pytest
from plain_nights import WRONG, nights, run, submit

import runner

from support import call

TINY = {"shapes": "8x8x8", "devices": "cpu", "timing": {"samples": 3, "max_samples": 3}}
ITSELF = {"shapes": []}
ITSELF["shapes"].append(ITSELF)
#: Each is wrong for most arguments, and right for a few.
ODD_VALUES = [
    *(None, True, -1, 0, 2.5, float("nan"), float("inf"), 10**400, 1j, object(), print, int),
    *(
        "",
        " ",
        "absent",
        "a\0b",
        "\ud800",
        "x" * 5000,
        b"\xff",
        Path("absent/x.jsonl"),
        "~nobody/x",
    ),
    *([], [None], [[1]], (0, 0), (3, 2), ("1", "2"), (1, 2, 3), {1, "a"}, {}, {1: 2}, {"a": []}),
    *({None: None}, {(1, 2): 3}, ITSELF, np.int64(3), np.array(3), np.zeros((2, 2)), np.float16),
    *(np.array([]), date(9999, 1, 1), timedelta(-1), ["a\0.py:f"], ["m=" + "9" * 5000]),
]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dict_of_python_values_is_the_job_that_the_file_is():
    Path("rows.csv").write_text("m,n,k\n5,6,7\n")
    Path("job.yaml").write_text(
        "precisions: [fp16, fp32]\natomics: true\nalpha: 0.5\n"
        "tags: {rocm: '6.10', rack: 7, day: 2025-03-01}\n"
        "env: {ROCM_PATH: /opt/rocm, N: 1}\ndevices: [0, 1]\n"
        "shapes: [64x32x16, {m: 8, n: [16, 32], k: [1, 2]}, {file: rows.csv}, 1x2x3]"
    )
    job = runner.load_job(
        {
            "precisions": (np.float16, np.dtype("float32")),
            "atomics": np.True_,
            "alpha": np.float32(0.5),
            "tags": {"rocm": "6.10", "rack": np.int8(7), "day": date(2025, 3, 1)},
            "env": {"ROCM_PATH": Path("/opt/rocm"), "N": 1},
            "devices": range(2),
            "shapes": (
                (np.int64(64), 32, 16),
                {"m": 8.0, "n": range(16, 33, 16), "k": np.array([1, 2])},
                {"file": Path("rows.csv")},
                np.array([1, 2, 3]),
            ),
        }
    )
    written = runner.load_job("job.yaml")
    assert len(job.cases) == 14
    for key in ("cases", "tags", "env", "devices"):
        assert getattr(job, key) == getattr(written, key)


def test_a_dicts_mistakes_name_their_keys():
    Path("rows.csv").write_text("m,n,k\n5,x,7\n")
    with pytest.raises(runner.InputError) as caught:
        runner.plan({"shapes": [{"size": 8}, {"size": 8, "trnas": "TN"}, {"file": "rows.csv"}]})
    assert "job['shapes'][1]['trnas']: unknown key 'trnas'; did you mean trans?" in str(
        caught.value
    )
    assert "rows.csv:2" in str(caught.value)


@pytest.mark.parametrize("name", [name for name in runner.__all__ if name.islower()])
def test_no_wrong_argument_raises_another_error_than_ours(name, tmp_path):
    log = run(tmp_path / "logs", 0, 0)
    # This job's backend runs on no CPU, so that a call that is right soon ends.
    job = TINY | {"backends": "rocblas"}
    right = {"source": job, "job": job, "arch": "gfx942", "path": log, "logs": log}
    right |= {"base": log, "new": log, "output": log}
    function = getattr(runner, name)
    keys = inspect.signature(function).parameters
    usual = {key: right[key] for key in keys if key in right}
    for key in keys:
        for value in ODD_VALUES:
            with contextlib.suppress(runner.RunnerError):
                function(**usual | {key: value})
        with pytest.raises(runner.InputError):
            function(**usual | {key: object()})
    with pytest.raises(runner.InputError, match="missing a required argument"):
        function()
    with pytest.raises(runner.InputError, match="unexpected keyword argument 'colour'"):
        function(**usual, colour=1)


def test_no_value_in_a_dict_raises_another_error_than_ours():
    from runner.jobs.rules import job_rule

    refused = 0
    for value in ODD_VALUES:
        jobs = [TINY | {key: value} for key in job_rule().keys]
        jobs += [{"shapes": [{"size": 8, key: value}]} for key in ("file", "model", "m")]
        for job in jobs:
            try:
                runner.plan(job, arch="cpu")
            except runner.RunnerError:
                refused += 1
    assert refused > 2000


@pytest.mark.parametrize("shard", [(0, 2), (3, 2), (1, 0), "1/2", (1.0, 2), 2])
def test_a_bad_shard_runs_nothing(shard):
    with pytest.raises(runner.InputError, match="a pair"):
        runner.run(TINY, shard=shard)
    assert not Path("results").exists()


def test_trouble_with_the_machine_is_cannot_run(tmp_path, monkeypatch):
    log = run(tmp_path / "logs", 0, 0)
    with pytest.raises(runner.CannotRunError, match="cannot write"):
        runner.run(TINY, log / "inside a file")

    def refuse(*_, **__):
        raise duckdb.IOException("no space left")

    monkeypatch.setattr(duckdb, "connect", refuse)
    for function in (runner.fleet, runner.trend, lambda log: runner.compare(log, log)):
        with pytest.raises(runner.CannotRunError, match="no space left"):
            function(log)


def test_a_thread_can_run_shapes_and_read_their_folder():
    def work():
        assert threading.current_thread() is not threading.main_thread()
        flags = {"devices": "cpu", "tags": {"a": 1}, "shard": np.array([1, 1])}
        ran = runner.run("16x8x4 TN", Path("out"), precision=["bf16"], **flags)
        return ran, runner.read_log("out"), runner.fleet("out")

    with ThreadPoolExecutor(1) as pool:
        ran, log, fleet = pool.submit(work).result()
    assert [(row["m"], row["trans"], row["precision"]) for row in log.results] == [
        (16, "TN", "bf16")
    ]
    assert (ran.exit_code, log.complete, fleet.exit_code) == (0, True, 0)
    assert log.starts[0]["tags"] == {"a": 1}


def test_a_folder_is_complete_only_if_nothing_is_missing(tmp_path):
    submit(tmp_path / "logs", 0)
    log = runner.read_log("logs")
    assert (log.complete, log.run_id, len(log.results), log.problems) == (True, None, 48, [])
    submit(tmp_path / "logs", 1, reporting=[0, 1, 2])
    log = runner.read_log("logs")
    assert (log.complete, len(log.results)) == (False, 84) and "n3" in log.problems[0]
    run(tmp_path / "cut", 0, 0, complete=False)
    assert not runner.read_log("cut").complete


def test_fleet_and_trend_are_the_commands(tmp_path):
    def change(night, host, gpu, case):
        if (night, host, gpu, case) == (11, 2, 1, 0):
            return WRONG
        return {"factor": 1.5} if night >= 7 and case == 3 else {}

    nights(tmp_path / "logs", range(12), change=change)
    fleet, trend = runner.fleet("logs"), runner.trend(["logs"], nights=np.int64(12))
    assert fleet.devices == call("fleet", "logs", "--format=json").json["devices"]
    assert trend.changes == call("trend", "logs", "--format=json").json["changes"]
    assert [(row["host"], row["device"]) for row in fleet.devices if row["wrong"]] == [("n2", 1)]
    assert {(row["m"], row["since"][:10]) for row in trend.changes} == {(256, "2025-03-08")}
    assert (fleet.exit_code, len(fleet.findings)) == (1, 2)
    assert str(fleet) in call("fleet", "logs").out
    assert runner.fleet("logs", where="m>64", accept=date(2025, 3, 8)).exit_code == 0
    assert runner.fleet("logs", max_age=timedelta(hours=36)).exit_code == 3


def test_what_the_functions_return_is_short_in_a_notebook(tmp_path):
    nights(tmp_path / "a", range(1), cases=range(40))
    nights(tmp_path / "b", range(1), cases=range(40), change=lambda *_: WRONG)
    ran = runner.run(TINY, tmp_path / "c")
    assert "time_us" not in repr(ran) and "complete=True" in repr(ran)
    assert repr(runner.read_log(tmp_path / "b")).endswith("results=320, problems=0)")
    verdicts = [runner.fleet(tmp_path / "b"), runner.trend(tmp_path / "b")]
    for each in [*verdicts, runner.compare(tmp_path / "a", tmp_path / "b")]:
        assert len(repr(each)) < 100 and "FINDINGS" in repr(each)

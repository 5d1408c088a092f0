import shutil
import subprocess
import sys

import pytest
from made_logs import result, results, write_log

from runner.analysis.series import BUS_KEY, SLACK_KEY, UNITS_KEY
from runner.analysis.store import cache
from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.analysis.store.history import open_history

from support import ROOT, call, events, gemm_runner, read_records


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_RUNNER_CACHE", str(tmp_path / "it's a=[cache]*"))
    for night in range(3):
        write_log(tmp_path / "logs" / f"{night}.jsonl", results([10 + night]), night=night)
    return tmp_path / "logs"


def times(folder):
    with open_history([folder]) as history:
        (series,) = history.series(history.nights)
    return list(series.times_us.values())


def test_a_log_is_read_once_and_again_only_when_it_changes(logs, monkeypatch):
    read, read_runs = [], cache.read_runs
    monkeypatch.setattr(cache, "read_runs", lambda path: read.append(path.name) or read_runs(path))
    assert times(logs) == times(logs) == [10, 11, 12]
    write_log(logs / "1.jsonl", results([99]), night=1)
    (logs / "2.jsonl").unlink()
    assert times(logs) == [10, 99]
    assert read == ["0.jsonl", "1.jsonl", "2.jsonl", "1.jsonl"]


@pytest.mark.parametrize("pattern", ["*.parquet", "*.json"])
def test_a_damaged_cache_is_rebuilt(logs, pattern):
    times(logs)
    (file,) = logs.parent.rglob(pattern)
    file.write_bytes(file.read_bytes()[:-20] + bytes(20))
    assert times(logs) == [10, 11, 12]


def test_nothing_is_written_beside_the_logs_even_without_a_cache(logs, monkeypatch):
    monkeypatch.setenv("GEMM_RUNNER_CACHE", str(logs / "0.jsonl" / "not a folder"))
    before = logs.stat().st_mtime_ns
    logs.chmod(0o555)
    assert times(logs) == [10, 11, 12]
    assert logs.stat().st_mtime_ns == before


def test_several_workers_build_the_same_history(logs):
    script = (
        "import sys; from runner.analysis.store import cache, history; cache._SEGMENT_BYTES = 1\n"
        "with history.open_history(sys.argv[1:]) as h: print(h.series(h.nights)[0].times_us)"
    )
    command = [sys.executable, "-c", script, logs]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert {racer.communicate()[0] for racer in racers} == {"{0: 10.0, 1: 11.0, 2: 12.0}\n"}
    assert times(logs) == [10, 11, 12]


def test_the_cache_holds_every_key_but_the_samples(logs):
    logged = events(read_records(logs / "2.jsonl"), "result")[0]
    with open_history([logs]) as history:
        (series,) = history.series(history.nights)
    del logged["samples_us"], logged["sample_times_s"], logged["wrong_times_s"]
    for key in (CONDITIONS_KEY, BUS_KEY, SLACK_KEY, UNITS_KEY):
        del series.row[key]
    assert series.row == logged | {"algorithm": "7"}


def test_compare_and_trend_choose_by_any_key(tmp_path):
    for night, time_us in enumerate((100.0, 200.0)):
        rows = [result(0, error_ratio=0.5), result(1, time_us, error_ratio=1.0)]
        write_log(tmp_path / f"{night}.jsonl", rows, night=night)
    assert call("compare", tmp_path).code == 1
    chosen = call("compare", tmp_path, "--where", "error_ratio<1", "--format=json")
    assert (chosen.code, [case["m"] for case in chosen.json["cases"]]) == (0, [64])
    trend = call("trend", tmp_path, "--where", "error_ratio<1", "--format=json")
    assert trend.json["summary"]["series"] == 1


def test_a_change_to_the_reader_starts_a_new_cache(logs, tmp_path):
    shutil.copytree(ROOT / "runner", tmp_path / "copy/runner")
    env = {"PYTHONPATH": str(tmp_path / "copy")}
    assert gemm_runner("fleet", logs, env=env).code == 0
    with (tmp_path / "copy/runner/logs/record_faults.py").open("a") as source:
        source.write("\ndef fault_in(record):\n    return 'refused'\n")
    assert "was skipped" in gemm_runner("fleet", logs, env=env).err


def test_a_label_that_was_not_utf_8_is_cached_and_exported(tmp_path):
    log = write_log(tmp_path / "a.jsonl", [result(0, label="caf\udce9")])
    with open_history([log]) as history:
        assert history.series(history.nights)[0].row["label"].startswith("caf")
    assert call("show", log, "-o", tmp_path / "a.parquet").code == 0

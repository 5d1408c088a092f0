import subprocess
import sys

import pytest
from made_logs import results, write_log

from runner.analysis.store import cache
from runner.analysis.store.history import open_history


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

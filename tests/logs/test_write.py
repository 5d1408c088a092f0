import json
import os
import threading

import numpy as np
import pytest

from runner.logs.read import read_log
from runner.logs.write import LogWriter


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def test_numpy_values_and_nan_become_strict_json(tmp_path):
    with LogWriter.create(tmp_path / "log.jsonl") as log:
        log.write("x", a=np.float32(1.5), b=[float("nan"), np.inf], c=np.arange(2), d="a\nb")
    record = json.loads(log.path.read_text(), parse_constant=refuse)
    assert [record[key] for key in "abcd"] == [1.5, [None, None], [0, 1], "a\nb"]


def test_threads_never_tear_a_line_or_share_a_number(tmp_path):
    with LogWriter.create(tmp_path / "log.jsonl") as log:

        def write():
            for _ in range(50):
                log.write("x", text="y" * 20_000)

        threads = [threading.Thread(target=write) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    lines = log.path.read_text().splitlines()
    assert [json.loads(line)["seq"] for line in lines] == list(range(200))


def test_a_name_that_is_not_utf_8_is_written_and_read_back(tmp_path):
    name = os.fsdecode(b"gr\xf6\xdfe.yaml")
    with LogWriter.create(tmp_path / "log.jsonl") as log:
        log.write("x", name=name, path=tmp_path, small=0.00001)
    (record,) = read_log(log.path).records
    assert (record["name"], record["path"]) == (name, str(tmp_path))
    assert log.path.read_bytes().endswith(b',"small":1e-05}\n')


@pytest.mark.parametrize(("cut", "kept"), [(0, [0, 1, 2]), (1, [0, 1, 2]), (2, [0, 2])])
def test_going_on_mends_a_long_last_line(tmp_path, cut, kept):
    with LogWriter.create(tmp_path / "log.jsonl") as first:
        first.write("x")
        first.write("x", text="y" * 200_000)
    os.truncate(first.path, first.path.stat().st_size - cut)
    with LogWriter.reopen(first.path) as second:
        second.continue_run(first.run_id, 2)
        second.write("x")
    assert [json.loads(line)["seq"] for line in first.path.read_text().splitlines()] == kept

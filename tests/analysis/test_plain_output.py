"""Tables and messages say what a newcomer needs, and stored phrases are still understood."""

import re

import pytest
from made_logs import records, results, text_of, write_log
from plain_nights import listed, nights, run

from runner.analysis.regressions import slow_device_in, slow_device_line
from runner.execution.progress import Progress
from runner.execution.review import open_baseline

from support import call

REFUSED = {"status": "unsupported", "reason": "no kernel"}


@pytest.mark.parametrize(
    ("keys", "hosts", "state"),
    [
        ({"factor": 1.3}, 4, "shares a fleet-wide slowdown"),
        ({"factor": 1.3}, 3, "shares a slowdown with 5 others"),
        (REFUSED, 4, "shares a fleet-wide finding"),
    ],
)
def test_the_table_says_what_a_device_shares(tmp_path, keys, hosts, state):
    nights(tmp_path, change=lambda n, h, _, case: keys if n > 6 and h < hosts and not case else {})
    table = call("fleet", tmp_path).out.partition("\n\n")[0].splitlines()[1:]
    states = {row.split()[0]: row.rpartition("  ")[2] for row in table}
    assert (states["n0:0"], states["n3:1"]) == (state, state if hosts == 4 else "ok")


def test_a_drain_reason_has_no_advice_to_accept(tmp_path):
    nights(
        tmp_path,
        change=lambda n, host, gpu, _: {"factor": 1.3} if n > 6 and host * gpu == 3 else {},
    )
    done = call("fleet", tmp_path, "--format=slurm")
    assert "(if this is expected, add --accept 2025-03-08)" in done.err
    assert "NodeName=n3" in done.out and "expected" not in done.out


def test_backends_head_their_columns(tmp_path):
    rows = results([100], backend="rocblas") + results([50], backend="a|b.py:f")
    rows[1]["case_index"] = 1
    compare = ("compare", write_log(tmp_path / "a.jsonl", rows), "--between=backend")
    heading, row = (re.split("  +", line) for line in call(*compare).out.splitlines()[:2])
    assert heading[-4:] == ["rocblas us", "a|b.py:f us", "a|b.py:f/rocblas", "faster"]
    assert row[-4:] == ["100", "50.0", "0.500", "a|b.py:f"]
    assert r"| a\|b.py:f us |" in call(*compare, "--format=markdown").out
    assert "base_time_us" in call(*compare, "--format=csv").out


@pytest.mark.parametrize("name", [".", "absent"])
def test_a_first_run_is_told_that_there_are_no_earlier_logs(tmp_path, name):
    notices, progress = [], Progress()
    progress.notice = notices.append
    assert open_baseline([tmp_path / name], tmp_path / name, progress) is None
    assert "there are no earlier logs in" in notices[0]


def log_with_review(folder, line, **keys):
    """Write the second night of n0, whose review gave this line."""
    run(folder, 0, 0, gpus=1, cases=range(1))
    made = records(results([100], **keys), host="n0", night=1)
    made[-1]["regressions"] = [line]
    (folder / "new.jsonl").write_text(text_of(made))


def test_the_released_line_for_a_slow_device_is_understood(tmp_path):
    released = "device 0: slow as a whole, 20.0% slower than the baseline"
    assert slow_device_line(0, 1.2) == released
    assert slow_device_in("device 12: slow as a whole") == 12
    log_with_review(tmp_path, released)
    assert listed(tmp_path, "devices") == [["n0:0"]]
    assert listed(tmp_path, "devices", "--accept=2025-03-02") == []


def test_the_released_line_for_a_lost_case_is_not_told_twice(tmp_path):
    released = "64x256x128 NN bf16 hipblaslt no longer runs on 1 device: no kernel"
    log_with_review(tmp_path, released, **REFUSED)
    assert listed(tmp_path, "kind") == ["software"]

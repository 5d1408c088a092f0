"""How ``--accept`` is given, and what ``run --baseline`` says when it cannot tell."""

import pytest
from made_logs import records, results, text_of, write_log

from runner.analysis.baseline import Baseline

from support import call


@pytest.fixture
def slowed(tmp_path):
    for night in range(6):
        write_log(tmp_path / f"{night}.jsonl", results([100 + 20 * (night > 3)]), night=night)
    return tmp_path


def test_the_date_may_come_from_the_environment(slowed, monkeypatch):
    assert call("fleet", slowed, "--accept=2025-03-04").code == 1
    monkeypatch.setenv("GEMM_RUNNER_ACCEPT", "2025-03-05")
    assert [call(command, slowed).code for command in ("fleet", "compare", "trend")] == [0, 0, 0]
    assert call("compare", slowed / "3.jsonl", slowed / "4.jsonl").code == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [("5 March", "not a date"), ("2025-02-30", "not a date"), ("2999-01-01", "not begun")],
)
def test_a_date_that_is_none_or_still_to_come_is_refused(slowed, text, words):
    refused = call("fleet", slowed, "--accept", text)
    assert (refused.code, words in refused.err) == (2, True)


def test_two_sides_have_no_normal_to_set(slowed):
    assert call("compare", slowed / "3.jsonl", slowed / "4.jsonl", "--accept=2025-03-05").code == 2


def test_repeats_that_one_base_run_cannot_confirm_are_not_cleared(tmp_path):
    baseline, events = Baseline([write_log(tmp_path / "0.jsonl", results([100] * 12))]), []
    rows = results([107] + [100] * 11, host="n1", device_uuid="n1-gpu0")
    lines = baseline.review(
        rows,
        lambda device, indexes: dict.fromkeys(indexes, 107.0),
        lambda event, **fields: events.append({"event": event, **fields}),
    )
    assert (lines, events[0]["verdict"]) == ([], "unconfirmed")
    assert "from noise. Give more base runs" in baseline.warnings[-1]

    *body, end = records(rows, night=1)
    envelope = {key: end[key] for key in ("format", "run_id", "timestamp", "host")}
    log = [*body, *(envelope | event for event in events), end]
    (tmp_path / "1.jsonl").write_text(text_of([r | {"seq": seq} for seq, r in enumerate(log)]))
    done = call("fleet", tmp_path)
    assert (done.code, "none confirmed; 1 suspect" in done.out) == (0, True)
    assert "from noise. Give more base runs" in done.out

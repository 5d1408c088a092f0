"""What the readers make of a check's log, and of check kernels that gave wrong answers."""

import pytest
from made_logs import records, result, text_of, write_log
from page_text import report

from support import call

FLAGGED = {"flags": ["check_kernels_wrong"]}


def node(*gpus):
    return [result(0, device=index, must_repeat=True, **own) for index, own in enumerate(gpus)]


def check_log(path, gpus, *seen, weight="fault", night=0):
    """Write the log of a check that saw these kinds of thing on these devices."""
    log = records(node(*gpus), night=night)
    log[-1]["observations"] = [
        {"kind": kind, "weight": weight, "device": device, "text": f"it saw {kind}"}
        for kind, device in seen
    ]
    path.write_text(text_of(log))
    return path


@pytest.mark.parametrize(
    ("kind", "device", "drain"),
    [("slow", 1, ["n1:1"]), ("memory_errors", 0, ["n1:0"]), ("missing", None, [])],
)
def test_every_reader_gives_a_fault_that_no_result_shows(tmp_path, kind, device, drain):
    before = check_log(tmp_path / "a.jsonl", [{}, {}])
    log = check_log(tmp_path / "b.jsonl", [{}, {}], (kind, device), night=1)
    words = f"check on n1: it saw {kind}"
    for command in (["show"], ["fleet"], ["compare", before]):
        done = call(*command, log)
        assert (done.code, (done.out + done.err).count(words)) == (1, 1)
    for command in (["show"], ["compare", before]):
        assert f'<failure message="{words}"' in call(*command, log, "--format=junit").out
    assert call("fleet", log, "--format=json").json["summary"]["drain"] == drain
    page = report(log, tmp_path / "page.html")
    assert (page.code, words in page.cards["Hardware"]) == (1, True)


@pytest.mark.parametrize(
    ("gpus", "seen"),
    [
        ([{}, {"status": "wrong", "reason": "off"}], [("wrong", 1)]),
        ([{}, {"flags": ["memory_errors"]}], [("memory_errors", 1)]),
        ([{}, {}, {"digest": "odd"}], [("bits", 2)]),
        ([{}, {"digest": "odd"}], [("bits", 0), ("bits", 1)]),
    ],
)
def test_a_fault_that_the_results_show_is_not_listed_again(tmp_path, gpus, seen):
    log = check_log(tmp_path / "a.jsonl", gpus, *seen)
    for command in ("show", "fleet"):
        done = call(command, log)
        assert (done.code, "it saw" in done.out + done.err) == (1, False)


@pytest.mark.parametrize(("weight", "code"), [("gap", 3), ("caveat", 0)])
def test_a_check_that_could_not_tell_is_no_all_clear(tmp_path, weight, code):
    log = check_log(tmp_path / "a.jsonl", [{}], ("busy", 1), weight=weight)
    assert [call(command, log).code for command in ("show", "fleet")] == [code, code]


@pytest.mark.parametrize(
    ("hosts", "drain", "suspects"),
    [
        ([[{}, FLAGGED]], ["n0:1"], 0),
        ([[FLAGGED]], [], 1),
        ([[{"status": "unsupported"}, FLAGGED]], [], 1),
        ([[FLAGGED, FLAGGED], [{}, {}], [{}, {}]], [], 2),
        ([[FLAGGED], [{}], [{}]], ["n0:0"], 0),
        ([[FLAGGED], [FLAGGED], [{}]], [], 2),
    ],
)
def test_wrong_check_kernels_drain_only_where_the_compiler_is_cleared(
    tmp_path, hosts, drain, suspects
):
    for number, gpus in enumerate(hosts):
        write_log(tmp_path / f"{number}.jsonl", node(*gpus), host=f"n{number}")
    summary = call("fleet", tmp_path, "--format=json").json["summary"]
    kinds = [each["kind"] for each in summary["remarks"]]
    assert (summary["drain"], kinds.count("check_kernels")) == (drain, suspects)
    assert "check_kernels_wrong in" in call("show", tmp_path).err

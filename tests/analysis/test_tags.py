"""A job's tags choose runs, and two values of one can be compared."""

import pytest
from made_logs import result, results, write_log

from support import call


@pytest.fixture
def logs(tmp_path):
    """One device under two versions, and a second rack whose device is wrong."""
    for night, (version, time_us) in enumerate([("6.9", 100), ("6.9", 100), ("6.10", 150)]):
        tags = {"rocm": version, "Rack": "a"}
        write_log(tmp_path / f"a{night}.jsonl", results([time_us] * 3), night=night, tags=tags)
    wrong = [result(0, status="wrong", reason="off")]
    write_log(tmp_path / "b.jsonl", wrong, host="n2", night=2, tags={"Rack": "b"})
    return tmp_path


@pytest.mark.parametrize(
    ("condition", "times"),
    [
        ("tag.rocm=6.10", [150] * 3),
        ("tags.rocm>6.9", [150] * 3),
        ("tag.rocm<6.10", [100] * 6),
        ("tag.rack!=a", [None]),
        ("tag.rocm=null", [None]),
    ],
)
def test_show_filters_by_tag(logs, condition, times):
    rows = call("show", logs, "--where", condition, "--format=json").json
    assert [row["time_us"] for row in rows] == times


@pytest.mark.parametrize("command", ["fleet", "compare", "trend"])
def test_the_verdict_can_be_kept_to_some_tags(logs, command):
    def texts(condition):
        summary = call(command, logs, "--where", condition, "--format=json").json["summary"]
        return " ".join(finding["text"] for finding in summary["findings"])

    assert texts("tag.rocm=6.9") == ""
    assert "50.0% slower" in texts("tag.rack=a") and "wrong" not in texts("tag.rack=a")
    assert call(command, logs, "--where", "tag.rack=c").code == 3


def test_two_values_of_a_tag_are_compared_though_one_device_ran_both(logs):
    for between, ratio in (("tag.rocm", 1.5), ("tag.rocm=6.10,6.9", 1 / 1.5)):
        summary = call("compare", logs, "--between", between, "--format=json").json["summary"]
        assert summary["weighted_ratio"] == pytest.approx(ratio)
    assert (summary["base"], summary["new"]) == ("tag.rocm 6.10", "tag.rocm 6.9")
    assert "6.9, 6.10" in call("compare", logs, "--between", "tag.rocm=6.9,7").err


def test_a_tag_without_its_prefix_gets_advice(logs):
    refused = call("show", logs, "--where", "zone=a")
    assert (refused.code, "tag.zone" in refused.err) == (2, True)
    assert call("show", logs, "--sort", "tag.rocm").code == 2

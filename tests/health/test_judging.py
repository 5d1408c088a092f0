"""What a check makes of results and baselines, with no GPU."""

import os

import pytest
from made_logs import result, write_log

from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.health.bits import judge_bits, unjudged_bits
from runner.health.known_good import read_known_good
from runner.health.speed import judge_speed
from runner.jobs.load import load_job
from runner.model.device import DeviceInfo

GPUS = {index: DeviceInfo("amd", "gfx942", index=index) for index in range(4)}
CONDITIONS = {"new": {"gemm-runner version": "2"}, "old": {"gemm-runner version": "1"}}
OLD, ODD, EVENTS = {CONDITIONS_KEY: "old"}, {"digest": "odd"}, {"timer": "events"}


def node(*gpus, host="n1"):
    """One case on each GPU, with these keys."""
    shared = {"host": host, "must_repeat": True, CONDITIONS_KEY: "new"}
    return [result(0, device=index) | shared | own for index, own in enumerate(gpus)]


@pytest.mark.parametrize(
    ("gpus", "baseline", "apart"),
    [
        ([{}, {}, EVENTS], [], [2]),
        ([{}, {}, EVENTS, EVENTS], [], [0, 1, 2, 3]),
        ([{}, EVENTS], [{}], [1]),
        ([EVENTS], [{}], [0]),
        ([{}, EVENTS], [{}, EVENTS], []),
        ([EVENTS, EVENTS], [], []),
    ],
)
def test_a_time_from_another_timer_needs_its_like_in_the_baseline(gpus, baseline, apart):
    assert list(judge_speed(node(*gpus), node(*baseline, host="n2")).apart) == apart


@pytest.mark.parametrize(
    ("gpus", "baseline", "said"),
    [
        ([{}, {}], [], {}),
        ([{}], [{}], {}),
        ([{}], [], {0: "no other GPU has the case on this model, and there is no baseline"}),
        (
            [{}, {}, {"kernel": "b"}],
            [],
            {2: "not compared bitwise: the other GPU differs in kernel,"},
        ),
        ([{}], [OLD], {0: "the baseline differs in gemm-runner version"}),
        (
            [{}, {}],
            [OLD],
            dict.fromkeys((0, 1), "not compared bitwise with the baseline: the baseline"),
        ),
    ],
)
def test_bits_that_were_not_compared_are_named_with_the_cause(gpus, baseline, said):
    found = list(unjudged_bits(node(*gpus), node(*baseline, host="n2"), CONDITIONS, GPUS))
    assert [each.gpu.index for each in found] == list(said)
    assert all(said[each.gpu.index] in str(each) for each in found)


@pytest.mark.parametrize(
    ("gpus", "kinds"),
    [
        ([ODD], ["unconfirmed"]),
        ([{"calls_varied": 40}], ["unconfirmed"]),
        ([{}, ODD], ["bits"]),
        ([ODD, {"digest": "other"}], ["bits", "bits"]),
    ],
)
def test_the_baselines_bits_alone_condemn_no_gpu(gpus, kinds):
    calls = {"calls_checked": 5000}
    rows = node(*(calls | own for own in gpus))
    assert [each.kind for each in judge_bits(rows, node(calls, host="n2"), GPUS)] == kinds


def briefs(*paths, patience_s=60):
    known = read_known_good(paths, load_job("node-check"), patience_s)
    return len(known.outputs), [each.brief for each in known.observations]


def test_what_cannot_be_read_of_a_baseline_is_skipped(tmp_path):
    assert briefs(tmp_path) == (0, ["no usable baseline"])
    (tmp_path / "gone.jsonl").symlink_to("nowhere")
    (tmp_path / "text.jsonl").write_text("no log\n")
    assert briefs(tmp_path) == (0, ["no usable baseline"])
    write_log(tmp_path / "good.jsonl", [result(0)])
    assert briefs(tmp_path, tmp_path / "unmounted") == (1, ["part of the baseline not read"])


def test_a_baseline_that_never_opens_is_given_up(tmp_path):
    os.mkfifo(tmp_path / "stuck.jsonl")
    assert briefs(tmp_path, patience_s=0.05) == (0, ["no usable baseline"])
    (tmp_path / "stuck.jsonl").write_text("")  # Lets the reader go.

"""Like devices that compute one thing must give the same bits."""

import sys

import pytest
from made_logs import result, write_log
from page_text import report

from runner.analysis.output_bits import Pattern, disagreements

from runs import shapes
from support import call

PROMISED = {"must_repeat": True}
STEADY = {"must_repeat": False, "calls_checked": 5000, "calls_wrong": 0, "calls_varied": 0}
VARIED = {"calls_varied": 40}
ODD = {"digest": "odd"}
JOB = {"backends": "hipblaslt", "precisions": "fp32", "shapes": shapes(48)}


def judged(logs):
    """The exit code, the devices to drain, and the kind and host of each finding and suspect."""
    done = call("fleet", logs, "--format=json")
    summary = done.json["summary"]
    found = [*summary["findings"], *summary["remarks"]]
    named = [(each["kind"], each["host"]) for each in found if each["kind"] != "unjudged"]
    return done.code, summary["drain"], named


@pytest.fixture
def night(tmp_path):
    """Writes a log for each host, from the keys that all share and each one's own."""

    def write(shared, *hosts, starts=None):
        for number, own in enumerate(hosts):
            start = (starts or {}).get(number, {})
            rows = [result(0, **shared | own)]
            write_log(tmp_path / f"logs/n{number}.jsonl", rows, host=f"n{number}", **start)
        return tmp_path / "logs"

    return write


def test_the_one_device_with_other_bits_is_drained(night, tmp_path):
    logs = night(PROMISED, {}, ODD, {})
    assert judged(logs) == (1, ["n1:0"], [("bits", "n1")])
    page = report(logs, tmp_path / "page.html")
    assert (page.code, page.verdict) == (1, "Drain n1:0")
    for text in (call("fleet", logs).out, page.text):
        assert (
            "n1:0 gave output that differs bitwise from that of 2 peers" in text
            and "tolerance" not in text
        )
    # The case alone, on that device alone, would pass.
    assert "gemm-runner run" not in (tmp_path / "page.html").read_text().partition("<script")[0]


def test_fleets_table_calls_neither_side_of_a_dispute_ok(night):
    lines = call("fleet", night(PROMISED, {}, ODD)).out.splitlines()
    assert [line[:4] for line in lines if line.endswith("  output differs from a peer")] == [
        "n0:0",
        "n1:0",
    ]


def test_two_faulty_devices_are_both_drained(night):
    logs = night(PROMISED, {}, ODD, {}, {"digest": "other"})
    assert judged(logs) == (1, ["n1:0", "n3:0"], [("bits", "n1"), ("bits", "n3")])


@pytest.mark.parametrize("hosts", [[{}, ODD], [{}, {}, {}, ODD, ODD], [{}, ODD, {"digest": "3"}]])
def test_a_disagreement_that_singles_nobody_out_is_a_fault_without_blame(night, tmp_path, hosts):
    logs = night(PROMISED, *hosts)
    assert judged(logs) == (1, [], [("bits", None)])
    assert report(logs, tmp_path / "page.html").verdict == "1 hardware finding"
    assert "Nothing stands out" not in call("fleet", logs).out


@pytest.mark.parametrize(("hosts", "blamed"), [([{}, ODD, {}], "n1"), ([{}, ODD], None)])
def test_logs_that_lack_the_promise_give_only_a_suspect(night, hosts, blamed):
    logs = night({}, *hosts)
    for log in logs.iterdir():
        log.write_text(log.read_text().replace('"must_repeat": null, ', ""))
        assert "must_repeat" not in log.read_text()
    assert judged(logs) == (0, [], [("digest", blamed)])
    assert "tolerance" not in call("fleet", logs).out


@pytest.mark.parametrize(
    "other",
    [
        {"library": "1.0.1"},
        {"kernel": "kernel_b"},
        {"algorithm": 8},
        {"fill": "uniform"},
        {"workspace_bytes": 2**20},
        {"n_batch": 16},
        {"device_name": "Model B"},
        {"compute_partition": "CPX"},
        {"memory_partition": "NPS4"},
        {"must_repeat": None},
        {"input_digest": "drawn by another NumPy"},
    ],
    ids=str,
)
def test_another_computation_is_not_compared(night, other):
    assert judged(night(PROMISED, {}, ODD | other, {})) == (0, [], [])


@pytest.mark.parametrize(
    "start",
    [
        {"job": {"name": "nightly", "seed": 1}},
        {"version": "99"},
        {"libraries": {"runtime": "7.1"}},
        {"environment": {"TENSILE_SOLUTION_SELECTION_METHOD": "2"}},
    ],
    ids=str,
)
def test_a_run_under_other_conditions_is_not_compared_and_is_named(night, start):
    logs = night(PROMISED, {}, ODD, {}, starts={1: start})
    assert judged(logs) == (0, [], [])
    assert "outputs of n1:0 were not compared" in call("fleet", logs).out


def test_a_partition_is_not_compared_with_whole_cards(night):
    logs = night(PROMISED, {}, ODD, {}, {}, starts={1: {"devices": [{"index": 0, "units": 38}]}})
    assert judged(logs) == (0, [], [])
    assert "1 device of model Model A could not be compared" in call("fleet", logs).out


def test_variables_that_only_log_or_choose_devices_excuse_nothing(night):
    variables = {"HIPBLASLT_LOG_MASK": "32", "ROCBLAS_LAYER": "2", "ROCR_VISIBLE_DEVICES": "3"}
    logs = night(PROMISED, {}, ODD, {}, starts={1: {"environment": variables}})
    assert judged(logs)[:2] == (1, ["n1:0"])


@pytest.mark.parametrize("known", [{"atomics": True}, VARIED])
def test_a_kernel_that_is_known_not_to_repeat_gives_no_finding(night, known):
    assert judged(night(STEADY | known, {}, ODD, {})) == (0, [], [])


@pytest.mark.parametrize(("calls", "code", "kind"), [(5000, 1, "bits"), (3, 0, "digest")])
def test_without_a_promise_the_peers_must_have_been_seen_to_repeat(night, calls, code, kind):
    found = judged(night(STEADY | {"calls_checked": calls}, {}, ODD, {}))
    assert (found[0], found[2]) == (code, [(kind, "n1")])


def test_a_device_whose_calls_alone_vary_is_drained(night):
    logs = night(STEADY, {}, VARIED, {})
    assert judged(logs) == (1, ["n1:0"], [("bits", "n1")])
    assert "in 40 of 5,000 calls, and 2 peers in none of 10,000" in call("fleet", logs).out


@pytest.mark.parametrize("keys", [{"calls_varied": 2}, VARIED | {"other_processes": 1}])
def test_variation_that_chance_or_another_process_explains_is_a_suspect(night, keys):
    assert judged(night(STEADY, {}, keys, {})) == (0, [], [("digest", "n1")])


def test_one_known_good_result_settles_which_of_two_is_at_fault():
    good, odd, known = (
        result(0, host=host, **PROMISED | own) for host, own in (("a", {}), ("b", ODD), ("c", {}))
    )
    [found] = disagreements([good, odd], [known])
    assert (found.pattern, found.rows, found.is_fault) == (Pattern.ODD, [odd], True)
    assert list(disagreements([good], [known, odd])) == []


def test_a_gpu_that_is_always_off_in_its_last_bits_is_found_by_its_peers(run):
    # Done in fp32, its results are only closer to the truth, and the same in every call.
    job = JOB | {"precisions": "tf32"}
    ran = run(job, gpus=3, fault="tf32_as_fp32:device=1")
    assert ran.column("status") == ["ok"] * 3
    resumed = run(job, "--resume", log=ran.path, gpus=3)
    for done in (ran, resumed, call("show", ran.path)):
        assert (
            done.code == 1
            and ":1 gave output that differs bitwise from that of 2 peers" in done.err
        )
    assert "gave output that differs bitwise" in call("show", ran.path, "--format=junit").out
    code, drain, _ = judged(ran.path)
    assert (code, [name.rpartition(":")[2] for name in drain]) == (1, ["1"])
    assert "within tolerance" not in call("fleet", ran.path).out


def test_healthy_gpus_agree_across_runs_and_another_seed_is_no_fault(run, tmp_path):
    for host, seed in (("a", 0), ("b", 0), ("c", 1)):
        log = tmp_path / f"logs/{host}.jsonl"
        run(JOB | {"seed": seed}, log=log, gpus=2, SLURMD_NODENAME=host).all_ok()
    assert judged(tmp_path / "logs") == (0, [], [])


def test_atomics_on_gpus_that_do_not_repeat_give_no_finding(run):
    ran = run(JOB | {"atomics": True}, gpus=3, fault="unsteady:lib=hipblaslt")
    assert len({row["digest"] for row in ran.all_ok()}) > 1
    assert judged(ran.path) == (0, [], [])


def test_hosts_whose_numpy_draws_other_last_bits_are_not_compared(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import numpy\nexp2 = numpy.exp2\nnumpy.exp2 = lambda x: numpy.nextafter(exp2(x), 2)\n"
    )
    job = JOB | {"backends": "rocblas", "precisions": "fp64", "fill": "wide"}
    path = ":".join([str(tmp_path), *sys.path])
    usual = run(job, log=tmp_path / "logs/a.jsonl", gpus=2, SLURMD_NODENAME="a").all_ok()
    [other] = run(job, log=tmp_path / "logs/b.jsonl", SLURMD_NODENAME="b", PYTHONPATH=path).all_ok()
    for key in ("input_digest", "digest"):
        assert usual[0][key] == usual[1][key] != other[key]
    assert judged(tmp_path / "logs") == (0, [], [])

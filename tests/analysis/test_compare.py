import itertools
import random
from xml.etree import ElementTree

import pytest
from made_logs import result, results, write_log

from support import call

STEADY = [100.0] * 12


@pytest.fixture
def compare(tmp_path):
    """Compares rows as the logs of two nights. Gives the exit code, summary and cases."""
    names = itertools.count()

    def run(base, new, *flags, base_keys=None, **new_keys):
        before = write_log(tmp_path / f"{next(names)}.jsonl", base, **base_keys or {})
        after = write_log(tmp_path / f"{next(names)}.jsonl", new, night=1, **new_keys)
        run.paths = before, after
        outcome = call("compare", before, after, *flags, "--format", "json")
        return outcome.code, outcome.json["summary"], outcome.json["cases"]

    return run


def column(cases, key):
    return [case[key] for case in cases]


def test_verdicts_between_two_runs(compare):
    code, summary, cases = compare(results([100] * 7), results([100, 102, 105, 111, 80, 95, 100]))
    assert column(cases, "verdict") == [
        "same",
        "same",
        "unsure",
        "slower",
        "faster",
        "unsure",
        "same",
    ]
    assert column(cases, "ratio") == pytest.approx([1, 1.02, 1.05, 1.11, 0.8, 0.95, 1])
    assert (code, summary["median_ratio"], summary["noise_known"]) == (1, 1.0, False)
    assert "Run-to-run noise is unknown" in call("compare", *compare.paths).out


@pytest.mark.parametrize(("text", "code"), [("5%", 1), ("0.05", 1), ("5", 1), ("7 %", 0)])
def test_the_threshold_can_be_set(compare, text, code):
    assert compare(results([100]), results([106]), "--threshold", text)[0] == code


@pytest.mark.parametrize("text", ["0", "-5%", "nan", "much"])
def test_a_threshold_that_is_none_is_refused(tmp_path, text):
    assert call("compare", tmp_path, tmp_path, "--threshold", text).code == 2


def test_a_change_within_the_spread_of_the_samples_is_unsure(compare):
    code, _, cases = compare(results([100], spread=0.08), results([115], spread=0.08))
    assert (code, column(cases, "verdict")) == (0, ["unsure"])


@pytest.mark.parametrize(("factor", "expected"), [(1.05, 1), (0.95, 0)])
def test_a_shift_of_the_whole_machine_stands_on_its_own(compare, factor, expected):
    code, summary, cases = compare(results(STEADY), results([100 * factor] * 12, driver="7.0"))
    assert code == expected and set(column(cases, "verdict")) == {"unsure"}
    (shift,) = summary["shifts"]
    assert shift["ratio"] == pytest.approx(factor)
    assert shift["changes"] == ["driver 6.10.5 -> 7.0"]
    suite = ElementTree.fromstring(call("compare", *compare.paths, "--format", "junit").out)
    assert suite.get("failures") == str(expected)


def test_broken_fixed_missing_and_new(compare):
    wrong, refused = ({"status": status, "reason": "why"} for status in ("wrong", "unsupported"))
    base = [result(0), result(1), result(2, **wrong), result(3, **refused), result(4), result(5)]
    new = [result(0, **wrong), result(1, **refused), result(2), result(3, **refused), result(4)]
    code, _, cases = compare(base, [*new, result(6)])
    assert {case["m"] // 64 - 1: case["verdict"] for case in cases} == {
        0: "broken", 1: "broken", 2: "fixed", 3: "same", 4: "same", 5: "missing", 6: "new",
    }  # fmt: skip
    assert code == 1


def test_an_incomplete_log_or_no_case_in_common_is_no_verdict(compare):
    assert compare(results([100]), results([100]), complete=False)[0] == 3
    assert compare(results([100]), results([100]), base_keys={"complete": False})[0] == 3
    assert compare([result(0)], [result(1)])[0] == 3


def test_devices_pair_by_uuid_then_host_and_index_then_model(compare):
    base = [result(0, 100.0 * (d + 1), device=d, device_uuid=f"u{d}") for d in (0, 1, 2)]
    swapped = [result(0, 100.0 * (d + 1), device=2 - d, device_uuid=f"u{d}") for d in (0, 1, 2)]
    replaced = [row | {"device_uuid": f"v{row['device']}"} for row in base]
    for new, keys, how, ratios in (
        (swapped, {"host": "n2"}, "uuid", [1, 1, 1]),
        (replaced, {}, "host", [1, 1, 1]),
        (replaced, {"host": "n2"}, "model", [0.5, 1, 1.5]),
    ):
        cases = compare(base, new, **keys)[2]
        assert column(cases, "paired_by") == [how] * 3
        assert column(cases, "ratio") == pytest.approx(ratios)


def test_a_device_that_is_gone_is_missing(compare):
    code, _, cases = compare([result(0, device=0), result(0, device=1)], [result(0, device=0)])
    assert (code, column(cases, "verdict")) == (1, ["same", "missing"])


def test_shards_that_land_on_other_hosts_lack_nothing(tmp_path):
    for night, hosts in enumerate((["a", "b"], ["b", "a"])):
        for index, host in enumerate(hosts):
            keys = {"shard": index + 1, "shards": 2, "submission_id": f"s{night}"}
            path = tmp_path / str(night) / f"shard-{index + 1}.jsonl"
            write_log(path, [result(index)], host=host, night=night, **keys)
    assert call("compare", tmp_path / "0", tmp_path / "1").code == 0
    assert call("compare", *(tmp_path / night / "shard-1.jsonl" for night in "01")).code == 0
    (tmp_path / "1" / "shard-2.jsonl").unlink()
    outcome = call("compare", tmp_path / "0", tmp_path / "1")
    assert outcome.code == 3 and "shard-2" in outcome.out and "missing" in outcome.out


def test_history_finds_a_small_change_in_a_quiet_case_and_excuses_a_noisy_one(tmp_path):
    chance = random.Random(1)
    for night in range(12):
        times = [100 * chance.gauss(1, 0.004) for _ in STEADY]
        times[1] = 100 * (1.08 if night % 2 else 0.92)
        write_log(tmp_path / f"{night}.jsonl", results(times), night=night)
    new = write_log(tmp_path / "new.jsonl", results([105, 112, *STEADY[2:]]), night=12)
    # The new run is in the base's folder too, and must not be its own base.
    for paths in ([tmp_path, new], [tmp_path]):
        found = call("compare", *paths, "--format", "json").json
        assert (found["summary"]["mode"], found["summary"]["base_nights"]) == ("history", 12)
        assert [case["verdict"] == "slower" for case in found["cases"]] == [True] + [False] * 11


@pytest.mark.parametrize(
    "keys", [{"fill": "zeros"}, {"cache": "hot"}, {"timer": "graph_sustained"}]
)
def test_other_data_cache_or_timer_is_never_compared_silently(compare, keys):
    ((key, value),) = keys.items()
    for other_machine in ({}, {"arch": "sm90", "device_name": "Model B"}):
        code, _, (case,) = compare([result(0)], [result(0, 70.0, **keys, **other_machine)])
        assert (code, case["verdict"], case["ratio"]) == (3, "incomparable", None)
        assert key in case["reason"] and value in case["reason"]


def test_a_slowdown_shows_the_kernel_versions_clock_and_lookup_that_changed(compare):
    keys = {"kernel": "kernel_b", "library": "1.1.0", "clock_mhz": 1500.0, "lookup_us": 600_000.0}
    new = [result(0, 700.0, **keys), result(1)]
    code, _, cases = compare(results([100, 100]), new, libraries={"runtime": "7.1"})
    assert code == 1
    assert cases[0]["changes"] == [
        "hipblaslt 1.0.0 -> 1.1.0",
        "runtime 7.0 -> 7.1",
        "kernel kernel_a -> kernel_b",
        "clock 2100 -> 1500 MHz",
        "lookup 0.04 -> 600 ms",
    ]
    text = call("compare", *compare.paths).out
    assert all(change in text for change in cases[0]["changes"]) and "7.0x" in text


def test_another_output_type_is_another_problem(compare):
    base = [result(0, 100.0, precision="fp16", out_type="fp32")]
    code, _, cases = compare(base, [result(0, 640.0, precision="fp16")])
    assert (code, column(cases, "verdict")) == (3, ["new", "missing"])
    assert "fp16>fp32" in call("compare", *compare.paths).out


def test_unlike_machines_meet_by_problem_with_their_best_backends(compare):
    other = {"arch": "sm90", "device_name": "Model B", "backend": "cublaslt"}
    base = [
        result(0, 100.0, calls=10),
        result(0, 50.0, calls=10, backend="rocblas"),
        result(1, 400.0),
        result(2, 100.0, calls=4),
    ]
    new = [
        result(0, 100.0, calls=10, **other),
        result(1, 50.0, **other),
        result(2, calls=4, status="unsupported", reason="no fp8", **other),
    ]
    code, summary, cases = compare(base, new)
    assert (code, summary["base"], summary["new"]) == (0, "Model A", "Model B")
    assert column(cases, "ratio") == [2, 0.125, None]
    assert cases[0]["base_backend"] == "rocblas" and "no fp8" in cases[2]["reason"]
    assert summary["geomean_ratio"] == pytest.approx(0.5)
    assert summary["weighted_ratio"] == pytest.approx((1000 + 50) / (500 + 400))
    # The work goes as m, and m as 1, 2, 3.
    assert summary["work_share"] == pytest.approx((10 + 2) / (10 + 2 + 12))
    assert "50.0% of the FLOPs" in call("compare", *compare.paths).out


def test_another_backend_on_the_same_device_is_no_regression(compare):
    code, summary, _ = compare(results([100]), results([200], backend="rocblas"))
    assert (code, summary["mode"], summary["weighted_ratio"]) == (0, "problems", 2)


def test_backends_and_workspaces_within_one_log(tmp_path):
    times = {
        ("rocblas", 0): 80,
        ("rocblas", 1024): 40,
        ("hipblaslt", 0): 60,
        ("hipblaslt", 1024): 20,
    }
    rows = [result(0, float(t), backend=b, workspace_bytes=w) for (b, w), t in times.items()]
    log = write_log(tmp_path / "run.jsonl", rows)
    for flags, ratio in (
        (["--between", "backend"], 0.5),
        (["--between", "backend=hipblaslt,rocblas"], 2),
        (["--between", "workspace=0,1KiB"], 1 / 3),
        (["--between", "workspace", "--where", "backend=rocblas"], 0.5),
    ):
        outcome = call("compare", log, *flags, "--format", "json")
        assert (outcome.code, outcome.json["cases"][0]["ratio"]) == (0, pytest.approx(ratio))
    assert "--between" in call("compare", log).err
    assert "rocblas, hipblaslt" in call("compare", log, "--between", "backend=a,b").err


def test_the_two_mi300x_sweeps(samples, tmp_path):
    logs = [tmp_path / f"{version}.jsonl" for version in ("6.4.4", "7.2.3")]
    for log in logs:
        assert call("import", samples / f"mi300x-rocm-{log.stem}.csv", "-o", log).code == 0
    outcome = call("compare", *logs, "--format", "json")
    summary = outcome.json["summary"]
    assert (outcome.code, summary["pairs"], summary["counts"]["slower"]) == (0, 239, 0)
    assert round(summary["median_ratio"], 4) == 0.9985
    assert "do not record their fill, cache, timer" in outcome.err


def test_every_setting_of_a_case_is_told_when_it_differs(compare):
    keys = {"memory": "managed", "atomics": True, "narrow_reduction": True, "case_id": "other"}
    _, _, (case,) = compare([result(0)], [result(0, 200.0, **keys)])
    assert case["changes"] == [
        "memory device -> managed",
        "atomics False -> True",
        "narrow_reduction False -> True",
    ]

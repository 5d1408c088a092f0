"""A slowdown is put down to its cause, and what cannot be told is not called fine."""

import numpy as np
import pytest
from bad_nights import Site, advice, both_ways, devices_of, names
from made_logs import results, write_log

from support import call

VARIABLE = "ROCBLAS_USE_HIPBLASLT"


def make_differ(site, hosts, cause):
    """Give these hosts another library, driver, variable or power limit. Return its word."""
    if cause == "power limit":
        site.plant(hosts=hosts, power_limit_w=450.0)
        return "power limit"
    value = {"library": "0.9.7", "driver": "6.8.1", "environment": {VARIABLE: "1"}}[cause]
    for host in hosts:
        setattr(site.nodes[host], cause, value)
    return VARIABLE if cause == "environment" else value


@pytest.mark.parametrize(
    ("slow", "nights", "cause"),
    [(4, 10, "driver"), (5, 10, "library"), (4, 1, "environment"), (7, 3, "power limit")],
)
def test_two_groups_are_told_apart_with_what_differs(tmp_path, slow, nights, cause):
    site = Site(tmp_path, hosts=8)
    word = make_differ(site, range(slow), cause)
    site.plant(1.5, hosts=range(slow))
    site.nights(nights)
    verdict = site.verdict()
    finding = verdict.only(since=0)
    assert set(finding["devices"]) == devices_of(*range(slow))
    assert word in finding["text"] and verdict.drain == []


@both_ways
@pytest.mark.parametrize(("slow", "factor"), [(4, 1.5), (5, 1.5), (4, 1.1)])
def test_two_groups_are_a_finding_though_nothing_differs(tmp_path, submitted, slow, factor):
    site = Site(tmp_path, submitted, hosts=8)
    site.plant(factor, hosts=range(slow))
    site.nights(4)
    verdict = site.verdict()
    blamed = {device for finding in verdict.findings for device in finding["devices"]}
    assert verdict.code == 1 and blamed == devices_of(*range(slow))


@both_ways
def test_a_gpu_far_slower_on_two_cases_is_a_finding_everywhere(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(9)
    site.plant(3, hosts=[3], gpu=1, cases=[1, 4])
    site.nights()
    assert site.agreed().only(since=9)["devices"] == ["n3:1"]
    assert "No case is slower" not in site.page().text


@pytest.mark.parametrize(("before", "after", "factor"), [(6, 1, 1.1), (4, 24, 1.1), (0, 3, 3)])
def test_one_slow_case_on_one_gpu_is_a_finding_until_mended(tmp_path, before, after, factor):
    site = Site(tmp_path)
    site.nights(before)
    site.plant(factor, hosts=[3], gpu=1, cases=[1])
    site.nights(after)
    assert site.verdict().only(since=before)["devices"] == ["n3:1"]
    site.mend()
    site.nights()
    site.verdict().assert_clear()


@both_ways
def test_a_node_that_fell_back_to_another_timer_is_a_finding_that_names_it(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(9)
    site.plant(2, hosts=[2], timer="stream")
    site.nights()
    verdict = site.agreed()
    finding = verdict.only(since=9)
    assert "stream" in finding["text"] and set(finding["devices"]) == devices_of(2)
    assert verdict.drain == []


@pytest.mark.parametrize(("hosts", "before", "after"), [([2], 3, 22), (None, 5, 2), ([2], 0, 3)])
def test_another_timer_stays_a_finding_until_accepted(tmp_path, hosts, before, after):
    site = Site(tmp_path)
    site.nights(before)
    site.plant(2, hosts=hosts, timer="stream")
    site.nights(after)
    finding = site.verdict().only(since=before)
    assert "stream" in finding["text"]
    site.verdict(*advice(finding)).assert_clear()


def upgrade(nodes, factor):
    for node in nodes:
        node.library, node.factor = "1.1.0", factor


@both_ways
def test_nodes_left_on_a_slower_library_are_not_blamed_on_hardware(tmp_path, submitted):
    site = Site(tmp_path, submitted, hosts=8)
    site.nights(7)
    upgrade(site.nodes[:6], 0.9)
    site.nights(3)
    verdict = site.agreed()
    finding = verdict.only(since=7)
    assert "1.1.0" in finding["text"] and set(finding["devices"]) == devices_of(6, 7)
    assert finding["kind"] != "hardware" and verdict.drain == []
    site.verdict(*advice(finding)).assert_clear()
    upgrade(site.nodes, 0.9)
    site.nights()
    site.verdict().assert_clear()


@pytest.mark.parametrize("cause", ["library", "driver", "environment", "power limit"])
def test_one_node_that_slowed_with_a_change_names_it_and_is_not_drained(tmp_path, cause):
    site = Site(tmp_path)
    site.nights(4)
    word = make_differ(site, [2], cause)
    site.plant(1.2, hosts=[2])
    site.nights(2)
    verdict = site.verdict()
    assert word in verdict.only(since=4)["text"] and verdict.drain == []


@pytest.mark.parametrize("factor", [1.0, 0.9])
def test_an_upgrade_does_not_excuse_a_gpu_that_is_slow_among_the_upgraded(tmp_path, factor):
    site = Site(tmp_path, hosts=8)
    site.nights(4)
    upgrade(site.nodes[:6], factor)
    site.plant(1.11, hosts=[1], gpu=0)
    site.nights(2)
    assert site.verdict().drain == ["n1:0"]


@pytest.mark.parametrize("factors", [[1.2] + [1] * 39, [1.06] * 40, [1] * 40])
def test_two_very_noisy_runs_are_too_noisy_to_tell(tmp_path, factors):
    logs = []
    for night, times in enumerate([np.full(40, 100.0), 100.0 * np.array(factors)]):
        rows = results(times, spread=0.3)
        for row in rows:
            row["samples_us"] = [row["time_us"] * step for step in (0.6, 0.8, 1, 1.25, 1.6)]
        logs.append(write_log(tmp_path / f"{night}.jsonl", rows, night=night))
    out = call("compare", *logs).out
    assert "Too noisy to tell" in out
    assert "No regressions" not in out and "Regressions" not in out


@pytest.mark.parametrize(
    ("before", "after", "factor"),
    [("0", "1", 1.3), (None, "1", 1.3), ("1", None, 1.3), ("0", "1", 1)],
)
def test_compare_names_a_variable_that_differs(tmp_path, before, after, factor):
    logs = []
    for night, (value, time_us) in enumerate([(before, 100), (after, 100 * factor)]):
        environment = {"OMP_NUM_THREADS": "8"} | ({VARIABLE: value} if value else {})
        keys = {"night": night, "environment": environment}
        logs.append(write_log(tmp_path / f"{night}.jsonl", results([time_us] * 6), **keys))
    outcome = call("compare", *logs)
    text = outcome.out + outcome.err
    assert names(text, VARIABLE) and "OMP_NUM_THREADS" not in text

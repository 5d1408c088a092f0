import numpy as np
import pytest
from made_logs import result, stamp, write_log

from runner.analysis.steps import find_steps

from support import call


def write_nights(folder, factor, nights=30, hosts=1, keys=lambda night: {}, start=lambda night: {}):
    chance = np.random.default_rng(0)
    for night in range(nights):
        for host in range(hosts):
            times = [100 * chance.normal(1, 0.01) * factor(night, index) for index in range(8)]
            rows = [result(index, time_us, **keys(night)) for index, time_us in enumerate(times)]
            path = folder / f"{night}-{host}.jsonl"
            write_log(path, rows, **{"host": f"n{host}", "night": night} | start(night))


def trend(folder, *flags):
    outcome = call("trend", folder, *flags, "--format", "json")
    return outcome.code, outcome.json["summary"], outcome.json["changes"]


def test_a_10_percent_step_in_30_nights_is_dated_with_the_versions_that_changed(tmp_path):
    write_nights(
        tmp_path,
        lambda night, index: 1.1 if night >= 17 and index == 2 else 1,
        keys=lambda night: {"library": "2.0" if night >= 17 else "1.0"},
    )
    code, _, (change,) = trend(tmp_path)
    assert (code, change["m"], change["host"], change["since"]) == (1, 192, "n0", stamp(17))
    assert change["ratio"] == pytest.approx(1.1, abs=0.015)
    assert change["changes"] == ["hipblaslt 1.0 -> 2.0"]
    assert "2025-03-18" in call("trend", tmp_path).out
    assert trend(tmp_path, "--where", "m=64")[::2] == (0, [])


def test_a_step_of_every_case_on_every_host_is_told_once(tmp_path):
    write_nights(tmp_path, lambda night, index: 1.06 if night >= 6 else 1, nights=12, hosts=3)
    code, summary, changes = trend(tmp_path)
    assert code == 1 and {change["since"] for change in changes} == {stamp(6)}
    assert [group["group"] for group in summary["groups"]] == ["all cases"] * 3
    _, event, blank, *_ = call("trend", tmp_path).out.splitlines()
    assert "3 devices" in event and "all cases" in event and not blank


def test_a_slowdown_that_was_undone_is_told_and_is_no_finding(tmp_path):
    write_nights(tmp_path, lambda night, index: 1.1 if 10 <= night < 15 and index == 0 else 1)
    code, _, changes = trend(tmp_path)
    assert (code, [change["since"] for change in changes]) == (0, [stamp(10), stamp(15)])


def test_slow_drift_is_not_called_a_step(tmp_path):
    write_nights(tmp_path / "all", lambda night, index: 1.003 ** (night * (index == 0)), nights=40)
    code, _, (change,) = trend(tmp_path / "all")
    assert (code, change["kind"]) == (1, "drift")
    assert change["ratio"] == pytest.approx(1.003**39, abs=0.02)
    # The last ten nights alone show nothing, but a pinned baseline does.
    assert trend(tmp_path / "all", "--nights", 10)[0] == 0
    code, _, (change,) = trend(
        tmp_path / "all", "--nights", 10, "--baseline", tmp_path / "all/0-0.jsonl"
    )
    assert (code, change["kind"], change["m"]) == (1, "drift", 64)


def test_a_step_is_found_though_each_night_ran_on_another_host(tmp_path):
    write_nights(
        tmp_path,
        lambda night, index: 1.1 if night >= 6 and index == 0 else 1,
        nights=12,
        start=lambda night: {"host": f"h{night}"},
    )
    _, _, (change,) = trend(tmp_path)
    assert (change["host"], change["since"]) == (None, stamp(6))


def test_one_submission_is_one_night_however_long_it_queued(tmp_path):
    write_nights(tmp_path, lambda *_: 1, 4, start=lambda n: {"submission_id": f"s{n // 2}"})
    code, summary, _ = trend(tmp_path)
    assert (code, summary["nights"], summary["enough_nights"]) == (0, 2, False)


@pytest.mark.parametrize("heavy", [False, True])
def test_steps_are_dated_and_noise_and_spikes_are_left_alone(heavy):
    chance = np.random.default_rng(0)
    noise = chance.standard_t(4, (1000, 30)) / 2**0.5 if heavy else chance.normal(size=(1000, 30))
    times = np.exp(noise * chance.uniform(0.005, 0.02, (1000, 1)))
    times[:100, 20:] *= 1.1
    times[100:200, 29] *= 2
    times[200:300, 11] *= 2
    readings = find_steps(times.tolist())
    dated = [[move.position for move in readings[row].moves] == [20] for row in range(100)]
    assert sum(dated) >= 93
    assert sum(bool(readings[row].moves) for row in range(100, 1000)) <= 1


def test_a_case_that_stays_slow_is_not_hidden_by_its_group_recovering(tmp_path):
    def factor(night, index):
        return 1.1 if night >= 10 and (night < 20 or index == 0) else 1

    write_nights(tmp_path, factor)
    done = call("trend", tmp_path)
    assert done.code == 1 and "1 slowdown still in effect" in done.out
    assert call("report", tmp_path, "-o", tmp_path / "page.html").code == 1

"""A case's normal and its slowdowns, on seeded histories whose truth is known."""

import numpy as np
import pytest
from made_logs import result, write_log

from runner.analysis.levels import Rules, Times, follow_times
from runner.analysis.noise import noise_of

from support import call

ROWS, NIGHTS = 400, 120


def noisy(seed, nights=NIGHTS):
    """Rows of log times with 0.2% to 1% of noise, and each row's own deviation."""
    chance = np.random.default_rng(seed)
    deviations = chance.uniform(0.002, 0.01, ROWS)
    return 5 + deviations[:, None] * chance.normal(size=(ROWS, nights)), deviations


def readings(values, accepted=-1):
    zeros = np.zeros(values.shape)
    times = Times(values, zeros, zeros, zeros.astype(np.int32))
    return follow_times(times, (), Rules(accepted)).readings


def slower(values, accepted=-1):
    return np.array([each.is_slower for each in readings(values, accepted)])


@pytest.mark.parametrize("seed", range(3))
def test_noise_alone_is_not_slower_on_any_night(seed):
    values, _ = noisy(seed, 40)
    assert sum(slower(values[:, :end]).sum() for end in range(2, 41)) <= 2


@pytest.mark.parametrize("first", [8, 30, NIGHTS - 1])
def test_a_step_stands_for_good_with_its_first_night(first):
    values, _ = noisy(first)
    values[:, first:] += np.log(1.1)
    found = readings(values)
    assert all(each.is_slower for each in found)
    assert np.mean([each.since == first for each in found]) > 0.99
    assert np.median([each.change for each in found]) == pytest.approx(np.log(1.1), abs=0.003)
    assert not slower(values, accepted=first).any()


def test_a_mend_ends_a_slowdown_at_once_and_a_relapse_is_found():
    values, _ = noisy(0, 60)
    values[:, 20:40] += np.log(1.1)
    values[:, 50:] += np.log(1.1)
    assert not slower(values[:, :41]).any() and slower(values[:, :51]).all()


def test_a_small_step_is_found_once_several_nights_show_it():
    values, _ = noisy(1, 45)
    values[:, 30:] += np.log(1.045)
    assert slower(values).mean() > 0.95


def test_a_creep_is_found_and_nights_without_a_result_change_nothing():
    values, _ = noisy(2)
    values += 0.001 * np.arange(NIGHTS)
    values[np.random.default_rng(0).random(values.shape) < 0.3] = np.nan
    assert slower(values).all()


def test_steps_do_not_count_as_noise():
    values, deviations = noisy(3)
    values[:, 40:80] += 0.3
    estimates = noise_of(values, ())[0]
    assert np.median(estimates / deviations) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("samples_us", "code"),
    [([60.3, 60.3, 60.2, 55.2, 55.2], 0), ([60.3, 60.3, 60.2, 60.1, 60.0], 1)],
    ids=["two speeds, as seen on an H200", "all samples slower"],
)
def test_a_result_is_slower_only_if_its_fastest_sample_is(tmp_path, samples_us, code):
    for night in range(10):
        write_log(tmp_path / f"{night}.jsonl", [result(0, 55.3)], night=night)
    new = write_log(tmp_path / "10.jsonl", [result(0, 60.2, samples_us=samples_us)], night=10)
    assert call("fleet", tmp_path).code == call("compare", tmp_path, new).code == code
    write_log(tmp_path / "11.jsonl", [result(0, 55.4)], night=11)
    assert call("fleet", tmp_path).code == 0

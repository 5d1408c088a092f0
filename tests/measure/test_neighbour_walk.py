"""The walk over a made-up library, whose algorithm n has the neighbours n - 1 and n + 1."""

from runner.measure.neighbour_walk import NeighbourWalk
from runner.model.tuning import Candidate


def walked(times_us, start, until, most=100):
    """Return the algorithms tried, in order, and those left due. Each try takes one second."""
    times = {Candidate("lt", start): times_us[start]}

    def neighbours_of(near):
        numbers = near.algorithm - 1, near.algorithm + 1
        return [Candidate("lt", n) for n in numbers if 0 <= n < len(times_us)]

    walk = NeighbourWalk(times, neighbours_of, clock=lambda: len(times))
    for candidate in walk.candidates(until):
        if len(times) == most:
            break
        times.setdefault(candidate, times_us[candidate.algorithm])
    due = [each.algorithm for each in walk.still_due() if each not in times]
    return [each.algorithm for each in times], due


def test_with_no_time_left_it_still_goes_downhill_to_the_end():
    assert walked([9, 8, 7, 6, 7, 8, 1], start=0, until=0) == ([0, 1, 2, 3, 4], [])


def test_with_time_it_crosses_a_ridge():
    assert walked([9, 8, 7, 6, 7, 8, 1], start=0, until=99) == ([0, 1, 2, 3, 4, 5, 6], [])


def test_a_gain_within_the_noise_does_not_prolong_it():
    assert walked([100, 99.5, 99.4, 99.3], start=0, until=0) == ([0, 1], [])


def test_a_walk_that_is_cut_short_says_what_is_left():
    assert walked([9, 8, 7, 6, 5], start=0, until=0, most=3) == ([0, 1, 2], [3])


def test_a_candidate_that_is_out_is_no_starting_point():
    assert walked([5, None, 1], start=0, until=99) == ([0, 1], [])

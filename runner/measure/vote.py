"""Chooses expected outputs among calls that had the same inputs."""

from collections import Counter
from collections.abc import Collection

from runner.measure.call_checker import CallChecker

# Of one copy's calls, only so many are tried as its expected output. All of them vote.
_MOST_CANDIDATES = 8


def vote(
    checker: CallChecker, outputs: range, input_set: int, copies: int, open_copies: Collection[int]
) -> set[int]:
    """Make each open copy's expected output the one that most of its calls agree on.

    ``outputs`` start at 0, and go round all the copies equally often. Returns the copies on which
    no two calls agree. Where a copy has only one call, that stands.
    """
    votes = len(outputs) // copies
    #: For each open copy: the most calls that agree with one of its outputs, and that output.
    best = dict.fromkeys(open_copies, (0, 0))

    def without_majority() -> list[int]:
        return [copy for copy, (support, _) in best.items() if 2 * support <= votes]

    for candidate in range(min(votes, _MOST_CANDIDATES)):
        if not (undecided := without_majority()):
            break
        for copy in undecided:
            checker.expect(candidate * copies + copy, input_set)
        differences = checker.differences(outputs, input_set)
        against = Counter(each.output % copies for each in differences if each.wrong)
        for copy in undecided:
            best[copy] = max(best[copy], (votes - against[copy], candidate * copies + copy))
    for copy in without_majority():
        checker.expect(best[copy][1], input_set)
    return {copy for copy, (support, _) in best.items() if support < min(2, votes)}

"""The order in which a search tries its candidates. Time may run out, so the likeliest go first."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from runner.model.problem import Problem
from runner.model.tuning import Candidate

_Kernel = TypeVar("_Kernel")

# The powers of two from 32 to 131,072.
_SPLIT_COLUMNS = [2**power for power in range(5, 18)]


def splits_of(problem: Problem) -> list[int]:
    """Return the ``n_batch`` values worth trying. A split pays only where n dwarfs m and k."""
    if not problem.can_split or problem.n < 8 * max(problem.m, problem.k, 64):
        return []
    return [size for size in _SPLIT_COLUMNS if size <= problem.n // 2]


def fitting_tiles_first(
    kernels: Iterable[_Kernel],
    tile_of: Callable[[_Kernel], tuple[int, int] | None],
    problem: Problem,
) -> list[_Kernel]:
    """Return the kernels in their library's order, with those that waste work moved to the end.

    A kernel wastes work if its tiles lie mostly outside D. The most wasteful comes last.
    """

    def doublings_of_work(kernel: _Kernel) -> int:
        rows, cols = tile_of(kernel) or (1, 1)
        computed = math.ceil(problem.m / rows) * rows * math.ceil(problem.n / cols) * cols
        return int(math.log2(computed / (problem.m * problem.n)))

    return sorted(kernels, key=doublings_of_work)


def likeliest_first(
    defaults: Sequence[Candidate], hints: Sequence[Candidate], lists: Sequence[Sequence[Candidate]]
) -> list[Candidate]:
    """Return each candidate once: the defaults, the listed hints, then the lists interleaved."""
    in_turn = [each for turn in itertools.zip_longest(*lists) for each in turn if each]
    listed = set(in_turn)
    return list(dict.fromkeys([*defaults, *(hint for hint in hints if hint in listed), *in_turn]))

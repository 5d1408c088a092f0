"""The order in which a search tries its candidates. Time may run out, so the likeliest go first."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from runner.model.problem import Problem
from runner.model.tuning import Candidate

_Kernel = TypeVar("_Kernel")


def splits_of(problem: Problem) -> list[int]:
    """``n_batch`` values worth trying. A split pays only where n dwarfs m and k."""
    splittable = problem.op == "gemm" and problem.batch == 1 and problem.scaling != "row"
    if not splittable or problem.n < 8 * max(problem.m, problem.k, 64):
        return []
    return [size for size in (32 << shift for shift in range(13)) if size <= problem.n // 2]


def fitting_tiles_first(
    kernels: Iterable[_Kernel],
    tile_of: Callable[[_Kernel], tuple[int, int] | None],
    problem: Problem,
) -> list[_Kernel]:
    """The kernels in their library's order, but for those whose tiles lie mostly outside D.

    Those follow, the emptiest last.
    """

    def doublings_of_work(kernel: _Kernel) -> int:
        rows, cols = tile_of(kernel) or (1, 1)
        computed = math.ceil(problem.m / rows) * rows * math.ceil(problem.n / cols) * cols
        return int(math.log2(computed / (problem.m * problem.n)))

    return sorted(kernels, key=doublings_of_work)


def likeliest_first(
    defaults: Sequence[Candidate], hints: Sequence[Candidate], lists: Sequence[Sequence[Candidate]]
) -> list[Candidate]:
    """Each candidate once: the defaults, the listed hints, and then one from each list in turn."""
    in_turn = [each for turn in itertools.zip_longest(*lists) for each in turn if each]
    listed = set(in_turn)
    return list(dict.fromkeys([*defaults, *(hint for hint in hints if hint in listed), *in_turn]))

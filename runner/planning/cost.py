"""Estimates what cases cost, and divides them evenly. The estimate is the same for any device."""

import heapq

from runner.errors import InputError
from runner.model.case import Case, run_settings
from runner.model.footprint import traffic_bytes
from runner.model.job import Job
from runner.model.precision import TYPES
from runner.model.problem import Problem

# Round figures for a data-centre GPU. Only their proportions matter.
_FLOPS_BY_INPUT_BYTES = {1: 8e14, 2: 4e14, 4: 6e13, 8: 4e13, 16: 4e13}
_BYTES_PER_S = 2e12
#: The calls of one case: warm-up, samples and the checked call.
_CALLS = 12
#: The time to find an algorithm, and to sample a call that is shorter than a sample.
_FIXED_S = 0.02
#: The speed of filling and checking, which pass over the operands a few times.
_CHECKED_BYTES_PER_S = 2e10


def estimated_seconds(case: Case) -> float:
    """Return roughly how long a case takes to set up, check and time."""
    return _problem_seconds(case.problem)


def _problem_seconds(problem: Problem) -> float:
    traffic = traffic_bytes(problem)
    rate = _FLOPS_BY_INPUT_BYTES[TYPES[problem.precision.a_type].nbytes(1)]
    call_s = max(problem.flops / rate, traffic / _BYTES_PER_S)
    return _FIXED_S + _CALLS * call_s + traffic / _CHECKED_BYTES_PER_S


def shard_costs(job: Job, shard: tuple[int, int] | None) -> dict[Problem, int]:
    """Return the portable problems of shard I of N, or of the whole job, each with its cost.

    Only the job decides, so machines of different architectures agree on every problem's shard.
    """
    costs = _problem_costs(job)
    if shard is None:
        return costs
    number, count = shard
    if not 1 <= number <= count:
        raise InputError(f"there is no shard {number}/{count}; I/N counts I from 1 to N")
    parts = divide(costs, count)
    return {problem: costs[problem] for problem, part in parts.items() if part == number - 1}


def _problem_costs(job: Job) -> dict[Problem, int]:
    """Return the cost of all the cases of each portable problem, in microseconds.

    They are whole numbers, which add up alike on every machine.
    """
    settings: dict[Problem, set[tuple[object, ...]]] = {}
    for case in job.cases:
        settings.setdefault(case.problem.portable(), set()).add((case.backend, *run_settings(case)))
    hold_s = job.timing.shared_among(len(job.cases)).mode.hold_s
    return {
        problem: len(ways) * round(1e6 * (_problem_seconds(problem) + hold_s))
        for problem, ways in settings.items()
    }


def divide(costs: dict[Problem, int], parts: int) -> dict[Problem, int]:
    """Return each problem's part, counted from 0.

    Problems are sorted by cost, and each goes to the least loaded part. So no two parts differ by
    more than one problem's cost, and the order of ``costs`` plays no role.
    """
    costliest_first = sorted(costs, key=lambda each: (-costs[each], each.id))
    loads = [(0, part) for part in range(min(parts, len(costs)))]
    assigned = {}
    for problem in costliest_first:
        load, part = loads[0]
        assigned[problem] = part
        heapq.heapreplace(loads, (load + costs[problem], part))
    return assigned

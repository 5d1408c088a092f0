"""How much memory a case needs and moves. The planner and the worker share this arithmetic."""

from runner.model.case import Case
from runner.model.operands import operands_of
from runner.model.problem import Problem

#: The most launches in one sample, and so the most rotating copies that can be of use.
MAX_REPEATS = 128
#: Every copy starts as aligned as a fresh allocation.
ALIGNMENT = 256
#: The zone behind each output, which shows a write past its end.
_GUARD_BYTES = ALIGNMENT


def traffic_bytes(problem: Problem) -> int:
    """Return the least that one call moves: each input read once, the output written once."""
    return sum([operand.traffic_bytes for operand in operands_of(problem).values()])


def copy_bytes(problem: Problem) -> dict[str, int]:
    """Return, for each operand that rotates, the bytes from one of its copies to the next."""
    sizes = {}
    for role, operand in operands_of(problem).items():
        if operand.rotates:
            needed = operand.nbytes + _GUARD_BYTES if operand.written else operand.nbytes
            sizes[role] = -(-needed // ALIGNMENT) * ALIGNMENT
    return sizes


def rotating_copies(case: Case, cache_bytes: int) -> int:
    """Return how many copies it takes for twice the cache to pass between two uses of one."""
    if case.is_hot:
        return 1
    return max(1, min(MAX_REPEATS, -(-2 * cache_bytes // traffic_bytes(case.problem))))


def memory_bytes(case: Case, copies: int) -> int:
    """Return the size of the workspace and of so many copies of the rotating operands."""
    return copies * sum(copy_bytes(case.problem).values()) + case.workspace_bytes

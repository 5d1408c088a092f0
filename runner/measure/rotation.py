"""How many copies of its operands a case gets, and the memory that a block of cases needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from runner.errors import OutOfMemoryError
from runner.measure.context import WorkerContext
from runner.measure.fills import POWER_BYTES, POWERS
from runner.model.case import Case
from runner.model.footprint import MAX_REPEATS, copy_bytes, rotating_copies
from runner.model.operands import operands_of
from runner.model.problem import Problem

# Memory for extra copies of D. A library that overwrites C needs a fresh one for each call.
_SPARE_OUTPUT_BYTES = 256 * 2**20


@dataclass(frozen=True, slots=True)
class Rotation:
    """How many copies there are of each rotating input, and of each output."""

    #: The copies of the inputs that successive calls go round.
    copies: int
    outputs: int
    #: How many sets of such copies there are. Every copy holds other values.
    sets: int = 1
    #: Whether each copy of the inputs has an expected output, for its calls to be compared with.
    has_expected: bool = False
    #: Where those start in the arena's ``expected`` region, which holds a whole block's.
    expected_offset: int = 0

    @classmethod
    def full(cls, case: Case, context: WorkerContext) -> "Rotation":
        """Return the rotation that timing the case takes, where memory is no limit."""
        copies = rotating_copies(case, context.settings.cache_bytes)
        if not (case.problem.reads_c and context.lead_in):
            return cls(copies, copies)
        spare = min(MAX_REPEATS, _SPARE_OUTPUT_BYTES // copy_bytes(case.problem)["d"])
        return cls(copies, max(copies, spare))

    @property
    def inputs(self) -> int:
        """The copies of each rotating input, in all sets."""
        return self.copies * self.sets

    def expected_bytes(self, problem: Problem) -> int:
        """Return the room that the expected outputs take."""
        return self.inputs * copy_bytes(problem)["d"] if self.has_expected else 0

    def smaller(self) -> "Rotation | None":
        """Return the next rotation to try when memory is short, or None if there is none.

        Spare outputs are given up first, then copies and sets, and last the comparing of calls.
        """
        half_the_outputs = -(-self.outputs // 2)
        if self.outputs > self.copies:
            return replace(self, outputs=max(self.copies, half_the_outputs))
        if self.copies > 1:
            return replace(self, copies=half_the_outputs, outputs=half_the_outputs)
        if self.sets > 1:
            return replace(self, sets=1)
        if self.has_expected:
            return replace(self, has_expected=False)
        return None


def one_copy_bytes(problem: Problem) -> dict[str, int]:
    """Return the room for one copy of each operand. D's scale is one of a table of powers of 2."""
    sizes = {role: operand.nbytes for role, operand in operands_of(problem).items()}
    if "d_scale" in sizes:
        sizes["d_scale"] = POWER_BYTES * len(POWERS)
    return sizes | copy_bytes(problem)


def needs_of(cases: Iterable[tuple[Case, Rotation]]) -> dict[str, int]:
    """Return the bytes needed for each role, when these cases take turns in the same memory.

    Expected outputs must outlast the other cases' turns, so those lie one after another.
    """
    needs = {"expected": 0}
    for case, rotation in cases:
        own = one_copy_bytes(case.problem) | {"workspace": case.workspace_bytes}
        for role, operand in operands_of(case.problem).items():
            if operand.rotates:
                own[role] *= rotation.outputs if operand.written else rotation.inputs
        needs |= {role: max(size, needs.get(role, 0)) for role, size in own.items()}
        needs["expected"] += rotation.expected_bytes(case.problem)
    return needs


def reserve(
    context: WorkerContext,
    cases: Sequence[Case],
    wanted: Callable[[Case, WorkerContext], Rotation] = Rotation.full,
) -> list[Rotation]:
    """Reserve memory for a block of cases, and return each one's rotation.

    If a single case does not fit, its rotation shrinks until it does. Raises OutOfMemoryError.
    """
    rotations = [wanted(case, context) for case in cases]
    while True:
        needs = needs_of(zip(cases, rotations, strict=True))
        try:
            context.arena.reserve(needs, cases[0].memory)
        except OutOfMemoryError:
            smaller = rotations[0].smaller()
            if len(cases) > 1 or smaller is None:
                raise OutOfMemoryError(
                    f"needs {sum(needs.values()):,} bytes of memory, and "
                    f"{context.device.free_bytes():,} are free; shrink the case or its workspace"
                ) from None
            rotations = [smaller]
        else:
            return _with_expected_offsets(cases, rotations)


def _with_expected_offsets(cases: Sequence[Case], rotations: Sequence[Rotation]) -> list[Rotation]:
    placed, offset = [], 0
    for case, rotation in zip(cases, rotations, strict=True):
        placed.append(replace(rotation, expected_offset=offset))
        offset += rotation.expected_bytes(case.problem)
    return placed

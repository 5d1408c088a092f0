"""One case, laid out in the arena and prepared on one backend."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.backends.base import Addresses, Algorithm, Call
from runner.backends.split import SplitCall
from runner.devices.base import Array, Launch
from runner.devices.elements import dtype_of, poison_byte
from runner.errors import OutOfMemoryError
from runner.measure.arena import repeat
from runner.measure.context import WorkerContext
from runner.measure.fills import POWER_BYTES, POWERS, Pattern
from runner.measure.matrix import Matrix, Parts, parts_of
from runner.model.case import Case
from runner.model.footprint import MAX_REPEATS, copy_bytes, rotating_copies
from runner.model.operands import operands_of
from runner.model.precision import TYPES
from runner.model.problem import Problem

# Memory for extra copies of D. A library that overwrites C needs a fresh one for each call.
_SPARE_OUTPUT_BYTES = 256 * 2**20


@dataclass(frozen=True, slots=True)
class Rotation:
    """How many copies there are of each rotating input, and of each output."""

    copies: int
    outputs: int

    @classmethod
    def full(cls, case: Case, context: WorkerContext) -> "Rotation":
        """Return the rotation that the case gets where memory is no limit."""
        copies = rotating_copies(case, context.settings.cache_bytes)
        if not (case.problem.reads_c and context.lead_in):
            return cls(copies, copies)
        spare = min(MAX_REPEATS, _SPARE_OUTPUT_BYTES // copy_bytes(case.problem)["d"])
        return cls(copies, max(copies, spare))

    def halved(self) -> "Rotation":
        return Rotation(-(-self.copies // 2), -(-self.outputs // 2))


def needs_of(cases: Iterable[tuple[Case, Rotation]]) -> dict[str, int]:
    """Return the bytes needed for each role, when these cases take turns in the same memory."""
    needs: dict[str, int] = {}
    for case, rotation in cases:
        own = _one_copy_bytes(case.problem) | {"workspace": case.workspace_bytes}
        for role, operand in operands_of(case.problem).items():
            if operand.rotates:
                own[role] *= rotation.outputs if operand.written else rotation.copies
        needs |= {role: max(size, needs.get(role, 0)) for role, size in own.items()}
    return needs


def _one_copy_bytes(problem: Problem) -> dict[str, int]:
    """Return the room for one copy of each operand. D's scale is one of a table of powers of 2."""
    sizes = {role: operand.nbytes for role, operand in operands_of(problem).items()}
    if "d_scale" in sizes:
        sizes["d_scale"] = POWER_BYTES * len(POWERS)
    return sizes | copy_bytes(problem)


def typical_peak(problem: Problem) -> float:
    """Return a size that results from random data are very unlikely to reach, before D's scale."""
    alpha, beta = map(abs, problem.scalars)
    scales = 1 if problem.scaling == "none" else 2.25
    bias = 6 if problem.has_bias else 0
    return alpha * scales * (8 * math.sqrt(problem.k) + 32) + 6 * beta + bias


class PreparedCase:
    """A case's operands in device memory, and the backend's call that uses them."""

    def __init__(
        self,
        context: WorkerContext,
        case: Case,
        rotation: Rotation,
        prepare: Callable[[Addresses], Call],
    ) -> None:
        self.context, self.case, self.problem, self.rotation = context, case, case.problem, rotation
        self.operands = operands_of(case.problem)
        self._sizes = _one_copy_bytes(case.problem)
        self._starts = {role: context.arena.address(role) for role in self.operands}
        if case.workspace_bytes:
            self._starts["workspace"] = context.arena.address("workspace")
        #: D's scale is two to this power. It keeps the job's own results within FP8's range.
        self.d_exponent = 0
        if "d_scale" in self.operands:
            room = self.problem.precision.out.largest / max(typical_peak(self.problem), 1)
            self.d_exponent = min(max(math.floor(math.log2(room)), POWERS[0]), POWERS[-1])
        self.call = prepare(self._addresses(0, 0, self.d_exponent))
        self.operands = self.call.operands  # Only now is C's type known.
        self.outputs = [role for role, operand in self.operands.items() if operand.written]

    @property
    def feeds_on_output(self) -> bool:
        """Whether a call reads what the last call to the same output wrote."""
        return self.call.in_place and self.problem.reads_c

    def launches(self, algorithm: Algorithm, count: int) -> list[Launch]:
        """Return the job's own call ``count`` times, going round the copies."""
        copies = self.rotation.copies
        outputs = self.rotation.outputs if self.feeds_on_output else copies
        addresses = [
            self._addresses(turn % copies, turn, self.d_exponent)
            for turn in range(min(count, outputs))
        ]
        bound = self.call.bind(algorithm, addresses, *self.problem.scalars)
        return [bound[turn % len(bound)] for turn in range(count)]

    def checking_launch(self, algorithm: Algorithm, alpha: float, beta: float) -> Launch:
        """Return the same kernel on the first copy, with other scalars and D unscaled."""
        return self.call.bind(algorithm, [self._addresses(0, 0, 0)], alpha, beta)[0]

    def load(
        self, patterns: Mapping[str, Pattern], copies: int = 1, keep: Collection[str] = ()
    ) -> None:
        """Fill every input but those to ``keep``. One that has no pattern raises KeyError."""
        for role, operand in self.operands.items():
            if operand.written or role in keep:
                continue
            pattern = "powers" if role == "d_scale" else patterns[role]
            nbytes = self._sizes[role] * (copies if operand.rotates else 1)
            self.context.arena.fill(role, pattern, operand.type, nbytes)

    def load_job_data(self) -> None:
        """Fill every copy with the data that the job asks for."""
        patterns: dict[str, Pattern] = dict.fromkeys(("a", "b", "c", "bias"), self.case.fill)
        self.load(patterns | {"a_scale": "scales", "b_scale": "scales"}, self.rotation.copies)

    def clear(self, role: str) -> None:
        """Zero an operand's first copy."""
        self.context.arena.clear(role, self._sizes[role])

    def reset_output(self) -> None:
        """Poison the first copy of each output, so that whatever is left unwritten shows."""
        for role in self.outputs:
            poison = poison_byte(self.operands[role].type)
            self.context.device.set(self._starts[role], poison, self._sizes[role])
        self.restore(1)

    def restore(self, outputs: int) -> None:
        """Put C back into so many outputs, where the library overwrites it."""
        if self.feeds_on_output:
            device, d, size = self.context.device, self._starts["d"], self._sizes["d"]
            device.copy(d, self._starts["c"], self.operands["c"].nbytes)
            repeat(device, d, size, outputs * size)

    def parts(self, role: str) -> Parts:
        """Return op(A), op(B), C or D of the first copy."""
        operand, trans = self.operands[role], self.problem.trans_of(role)
        return parts_of(self._starts[role], operand.type, operand.layout, trans)

    def written_parts(self, role: str) -> list[Matrix]:
        """Return the elements of an output's first copy that a call must write."""
        return [matrix.triangle(self.problem.uplo) for matrix, _ in self.parts(role)]

    def vector(self, role: str, length: int, absent: float) -> Array:
        """Return a bias or a scale as ``length`` float64s, which are ``absent`` if it has none."""
        if role not in self.operands:
            return np.full(length, absent)
        operand = self.operands[role]
        data = self.context.device.read(self._starts[role], operand.nbytes)
        return np.broadcast_to(data.view(dtype_of(operand.type)).astype(np.float64), length)

    def surroundings(self, role: str) -> int:
        """Return a digest of an output's padding, guard zone and other triangle.

        A call must leave all of those alone.
        """
        inspector, stored = self.context.inspector, self.operands[role].layout
        own = self.written_parts(role)
        address, name, start = own[0].address, own[0].type, 0
        if self.problem.uplo is None and stored.span == stored.distinct:
            # A packed output has no padding, so only the guard zone is scanned.
            parts_per_element = len(own)
            start, own = stored.span * parts_per_element, []
        end = 8 * self._sizes[role] // TYPES[name].bits
        whole = Matrix(address, name, 1, end - start, row_stride=end, col_stride=1, offset=start)
        return (inspector.scan(whole).digest - sum(inspector.scan(m).digest for m in own)) % 2**64

    def _addresses(self, copy: int, output: int, d_exponent: int) -> Addresses:
        at = dict(self._starts)
        for role, operand in self.operands.items():
            if operand.rotates:
                at[role] += self._sizes[role] * (output if operand.written else copy)
        if "d_scale" in at:
            at["d_scale"] += POWER_BYTES * POWERS.index(d_exponent)
        return Addresses(**at)


def reserve(context: WorkerContext, cases: Sequence[Case]) -> list[Rotation]:
    """Reserve memory for a block of cases, and return each one's rotation.

    If a single case does not fit, its copies are halved until it does. Raises OutOfMemoryError.
    """
    rotations = [Rotation.full(case, context) for case in cases]
    while True:
        needs = needs_of(zip(cases, rotations, strict=True))
        try:
            context.arena.reserve(needs, cases[0].memory)
        except OutOfMemoryError:
            if len(cases) > 1 or rotations[0].outputs == 1:
                raise OutOfMemoryError(
                    f"needs {sum(needs.values()):,} bytes of memory, and "
                    f"{context.device.free_bytes():,} are free; shrink the case or its workspace"
                ) from None
            rotations = [rotations[0].halved()]
        else:
            return rotations


def prepare_case(
    context: WorkerContext,
    case: Case,
    rotation: Rotation,
    backend_name: str,
    n_batch: int | None = None,
) -> PreparedCase:
    """Return the case prepared on that backend. The caller closes its ``call``."""
    backend, case = context.backend(backend_name), replace(case, backend=backend_name)

    def prepare(addresses: Addresses) -> Call:
        if n_batch:
            return SplitCall(backend, case, addresses, n_batch)
        return backend.prepare(case, addresses)

    return PreparedCase(context, case, rotation, prepare)

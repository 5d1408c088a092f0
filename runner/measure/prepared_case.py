"""One case laid out in the arena and prepared on one backend."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.backends.base import Addresses, Algorithm, Call
from runner.backends.split import SplitCall
from runner.devices.base import Array, Launch
from runner.devices.elements import dtype_of, poison_byte
from runner.errors import OutOfMemoryError
from runner.measure.arena import repeat
from runner.measure.context import WorkerContext
from runner.measure.fills import POWERS, Pattern
from runner.measure.matrix import Matrix, Parts, parts_of
from runner.model.case import Case
from runner.model.footprint import MAX_REPEATS, copy_bytes, rotating_copies
from runner.model.precision import TYPES
from runner.model.problem import Problem

# Room for the further outputs of a library that overwrites C, and so can use each only once.
_SPARE_OUTPUT_BYTES = 256 * 2**20


@dataclass(frozen=True, slots=True)
class Rotation:
    copies: int
    outputs: int

    @classmethod
    def full(cls, case: Case, context: WorkerContext) -> "Rotation":
        copies = rotating_copies(case, context.settings.cache_bytes)
        spare = min(MAX_REPEATS, _SPARE_OUTPUT_BYTES // copy_bytes(case.problem)["d"])
        return cls(
            copies, max(copies, spare) if case.problem.reads_c and context.lead_in else copies
        )

    def halved(self) -> "Rotation":
        return Rotation(-(-self.copies // 2), -(-self.outputs // 2))


def needs_of(cases: Iterable[tuple[Case, Rotation]]) -> dict[str, int]:
    """Bytes for each role, when these cases take turns in the same memory."""
    needs: dict[str, int] = {}
    for case, rotation in cases:
        sizes = copy_bytes(case.problem)
        own = {role: size * rotation.copies for role, size in sizes.items()}
        own |= {"d": sizes["d"] * rotation.outputs, "workspace": case.workspace_bytes}
        own |= {
            role: count * TYPES[name].nbytes(1)
            for role, (name, count) in _vectors(case.problem).items()
        }
        needs |= {role: max(size, needs.get(role, 0)) for role, size in own.items()}
    return needs


def _vectors(problem: Problem) -> dict[str, tuple[str, int]]:
    """The type and length of each operand that does not rotate."""
    vectors = {}
    if problem.has_bias:
        vectors["bias"] = problem.precision.bias_type, problem.m
    if problem.scaling != "none":
        vectors["a_scale"] = "fp32", problem.m if problem.scaling == "row" else 1
        vectors["b_scale"] = "fp32", problem.n if problem.scaling == "row" else 1
    if problem.precision.out.is_fp8:
        vectors["d_scale"] = "fp32", 4 * len(POWERS)
    return vectors


def typical_peak(problem: Problem) -> float:
    """A size that results from random data are very unlikely to reach, before D's scale."""
    alpha, beta = map(abs, problem.scalars)
    scales = 1 if problem.scaling == "none" else 2.25
    return alpha * scales * (8 * math.sqrt(problem.k) + 32) + 6 * beta + 6 * problem.has_bias


class PreparedCase:
    def __init__(
        self,
        context: WorkerContext,
        case: Case,
        rotation: Rotation,
        prepare: Callable[[Addresses], Call],
    ) -> None:
        self.context, self.case, self.problem, self.rotation = context, case, case.problem, rotation
        self._sizes, self._vectors = copy_bytes(case.problem), _vectors(case.problem)
        roles = [role for role, size in self._sizes.items() if size] + list(self._vectors)
        roles += ["workspace"] * (case.workspace_bytes > 0)
        self._addresses = {role: context.arena.address(role) for role in roles}
        #: D's scale is two to this power. It keeps the job's own results within FP8's range.
        self.d_exponent = 0
        if "d_scale" in self._vectors:
            room = TYPES[self.problem.precision.out_type].largest / max(
                typical_peak(self.problem), 1
            )
            self.d_exponent = min(max(math.floor(math.log2(room)), POWERS[0]), POWERS[-1])
        self.call = prepare(self._addresses_of(0, 0, self.d_exponent))

    @property
    def feeds_on_output(self) -> bool:
        return self.call.in_place and self.problem.reads_c

    def launches(self, algorithm: Algorithm, count: int) -> list[Launch]:
        """The job's own call, ``count`` times, going round the copies."""
        copies = self.rotation.copies
        outputs = self.rotation.outputs if self.feeds_on_output else copies
        addresses = [
            self._addresses_of(turn % copies, turn, self.d_exponent)
            for turn in range(min(count, outputs))
        ]
        bound = self.call.bind(algorithm, addresses, *self.problem.scalars)
        return [bound[turn % len(bound)] for turn in range(count)]

    def checking_launch(self, algorithm: Algorithm, alpha: float, beta: float) -> Launch:
        """The same kernel on the first copy, with other scalars and D unscaled."""
        return self.call.bind(algorithm, [self._addresses_of(0, 0, 0)], alpha, beta)[0]

    def load(self, patterns: dict[str, Pattern], copies: int = 1) -> None:
        """Fill those of the named inputs that the problem has."""
        for role, pattern in (patterns | {"d_scale": "powers"}).items():
            if role in self._vectors:
                name, count = self._vectors[role]
                self.context.arena.fill(role, pattern, name, count * TYPES[name].nbytes(1))
            elif self._sizes.get(role):
                self.context.arena.fill(role, pattern, self._type(role), copies * self._sizes[role])

    def load_job_data(self) -> None:
        patterns: dict[str, Pattern] = dict.fromkeys(("a", "b", "c", "bias"), self.case.fill)
        self.load(patterns | {"a_scale": "scales", "b_scale": "scales"}, self.rotation.copies)

    def clear(self, role: str) -> None:
        self.context.arena.clear(role, self._sizes[role])

    def reset_output(self) -> None:
        """Poison the first output, so that whatever is left unwritten shows."""
        poison = poison_byte(self.problem.precision.out_type)
        self.context.device.set(self._addresses["d"], poison, self._sizes["d"])
        self.restore(1)

    def restore(self, outputs: int) -> None:
        """Put C back where the library overwrites it."""
        if self.feeds_on_output:
            device, d, size = self.context.device, self._addresses["d"], self._sizes["d"]
            device.copy(d, self._addresses["c"], self.problem.layout("c").span * self._width("c"))
            repeat(device, d, size, outputs * size)

    def parts(self, role: str) -> Parts:
        """op(A), op(B), C or D of the first copy. syrk's B is its A, transposed."""
        problem = self.problem
        if role == "b" and problem.op == "syrk":
            return [(matrix.transposed(), unit) for matrix, unit in self.parts("a")]
        trans = problem.trans["ab".index(role)] if role in "ab" else "N"
        return parts_of(self._addresses[role], self._type(role), problem.layout(role), trans)

    def vector(self, role: str, length: int) -> Array:
        """A bias or a scale in float64, spread to ``length``. One that is absent is neutral."""
        if role not in self._vectors:
            return np.full(length, 0.0 if role == "bias" else 1.0)
        name, count = self._vectors[role]
        data = self.context.device.read(self._addresses[role], count * TYPES[name].nbytes(1))
        return np.broadcast_to(data.view(dtype_of(name)).astype(np.float64), length)

    def surroundings(self) -> int:
        """A digest of what a call must leave alone: D's padding, guard zone and other triangle."""
        inspector, stored = self.context.inspector, self.problem.layout("d")
        own = [matrix.triangle(self.problem.uplo) for matrix, _ in self.parts("d")]
        address, name, start = own[0].address, own[0].type, 0
        if self.problem.uplo is None and stored.span == stored.distinct:
            start, own = stored.span * len(own), []  # Nothing but the guard zone.
        end = self._sizes["d"] // TYPES[name].nbytes(1)
        whole = Matrix(address, name, 1, end - start, row_stride=end, col_stride=1, offset=start)
        return (inspector.scan(whole).digest - sum(inspector.scan(m).digest for m in own)) % 2**64

    def _type(self, role: str) -> str:
        types = self.problem.precision
        return {"a": types.a_type, "b": types.b_type, "c": self.call.c_type, "d": types.out_type}[
            role
        ]

    def _width(self, role: str) -> int:
        return TYPES[self._type(role)].nbytes(1)

    def _addresses_of(self, copy: int, output: int, d_exponent: int) -> Addresses:
        at = {"b": 0, "c": 0} | self._addresses
        for role, size in self._sizes.items():
            at[role] += size * (output if role == "d" else copy)
        if "d_scale" in at:
            at["d_scale"] += 16 * POWERS.index(d_exponent)
        return Addresses(**at)


def reserve(context: WorkerContext, cases: Sequence[Case]) -> list[Rotation]:
    """Make room for cases that take turns. A single case gives up copies before it gives up."""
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
    """The case on that backend. The caller closes the rig's call."""
    backend, case = context.backend(backend_name), replace(case, backend=backend_name)
    if n_batch:
        return PreparedCase(
            context, case, rotation, lambda at: SplitCall(backend, case, at, n_batch)
        )
    return PreparedCase(context, case, rotation, lambda at: backend.prepare(case, at))

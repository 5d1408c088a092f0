"""One case, laid out in the arena and prepared on one backend."""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from runner.backends.base import Addresses, Algorithm, Call
from runner.backends.grouped import GroupedCall
from runner.backends.split import SplitCall
from runner.devices.base import Array, Launch, Replay, in_turn
from runner.devices.elements import dtype_of, poison_byte
from runner.measure.arena import repeat
from runner.measure.context import WorkerContext
from runner.measure.fills import POWER_BYTES, POWERS, Pattern, period_checksum, typical_peak
from runner.measure.input_guard import input_guard
from runner.measure.matrix import Matrix, Parts, Scales, parts_of
from runner.measure.rotation import Rotation, one_copy_bytes
from runner.model.case import Case
from runner.model.operands import operands_of
from runner.model.precision import TYPES
from runner.model.scalings import SCALINGS
from runner.model.settings import short_hash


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
        self._sizes = one_copy_bytes(case.problem)
        self._starts = {role: context.arena.address(role) for role in self.operands}
        if case.workspace_bytes:
            self._starts["workspace"] = context.arena.address("workspace")
        #: D's scale is two to this power. It keeps the job's own results within FP8's range.
        self.d_exponent = 0
        if "d_scale" in self.operands:
            room = self.problem.precision.out.largest / max(typical_peak(case), 1)
            self.d_exponent = min(max(math.floor(math.log2(room)), POWERS[0]), POWERS[-1])
        self.call = prepare(self._addresses(0, self.output_address(0), self.d_exponent))
        self.operands = self.call.operands  # Only now is C's type known.
        self._parts: dict[str, Parts] = {}
        self.outputs = [role for role, operand in self.operands.items() if operand.written]

    @property
    def feeds_on_output(self) -> bool:
        """Whether a call reads what the last call to the same output wrote."""
        return self.call.in_place and self.problem.reads_c

    @property
    def groups(self) -> int:
        """The most GEMMs that one call launches."""
        return self.problem.experts or 1

    @property
    def reads_inputs_scaled(self) -> bool:
        """Whether :meth:`parts` includes the scales, as they cannot be taken out of the product."""
        problem = self.problem
        return problem.has_block_scales or (problem.operation.grouped and problem.scaling != "none")

    @property
    def output_bytes(self) -> int:
        """The bytes from one copy of D to the next."""
        return self._sizes["d"]

    def output_address(self, output: int) -> int:
        """Return where a copy of D starts."""
        return self._starts["d"] + output * self.output_bytes

    def is_packed(self, role: str) -> bool:
        """Return whether a call writes all of an output, from its first element to its last."""
        stored = self.operands[role].layout
        return self.problem.uplo is None and stored.span == stored.distinct

    def outputs_of(self, count: int) -> list[int]:
        """Return the output that each of :meth:`launches` writes."""
        outputs = self.rotation.outputs if self.feeds_on_output else self.rotation.copies
        return [turn % outputs for turn in range(count)]

    def launches(self, algorithm: Algorithm, count: int) -> list[Launch]:
        """Return the job's own call ``count`` times, going round the copies."""
        outputs = self.outputs_of(count)
        calls = [
            (output % self.rotation.copies, self.output_address(output))
            for output in range(max(outputs) + 1)
        ]
        bound = self.launches_into(algorithm, calls)
        return [bound[output] for output in outputs]

    def launches_into(self, algorithm: Algorithm, calls: Iterable[tuple[int, int]]) -> list[Launch]:
        """Return the job's own call for each pair of a copy of the inputs and an address for D."""
        addresses = [
            self._addresses(inputs, d, self.d_exponent, holds_job_data=True) for inputs, d in calls
        ]
        return self.call.bind(algorithm, addresses, *self.problem.scalars)

    def checking_launch(self, algorithm: Algorithm, alpha: float, beta: float) -> Launch:
        """Return the same kernel on the first copy, with other scalars and D unscaled."""
        addresses = self._addresses(0, self.output_address(0), 0)
        require_same_inputs = self.guard_inputs(1)
        (launch,) = self.call.bind(algorithm, [addresses], alpha, beta)
        return in_turn([launch, require_same_inputs])

    def record(self, launches: Sequence[Launch]) -> Replay:
        """Return some of the case's launches as a replay."""
        return self.call.record(self.context.device, launches)

    def guard_inputs(self, copies: int) -> Callable[[], None]:
        """Return a check that the first copies of the inputs still hold what they hold now."""
        regions = {}
        for role, operand in self.operands.items():
            if self.call.may_write_inputs and not operand.written:
                nbytes = self._sizes[role] * (copies if operand.rotates else 1)
                regions[role] = self._starts[role], nbytes
        return input_guard(self.context.inspector, regions)

    def moved(self, inputs: int, d: int) -> "PreparedCase":
        """Return the case with that copy of the inputs as its first, and its first D at ``d``."""
        moved = copy.copy(self)
        moved._starts, moved._parts = self._starts_of(inputs, d), {}
        if self.feeds_on_output:  # Every output is restored from the first C.
            moved._starts["c"] = self._starts["c"]
        return moved

    def from_output(self, output: int) -> "PreparedCase":
        """Return the case with that copy of D as its first."""
        return self.moved(0, self.output_address(output)) if output else self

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
        self.load(self._job_patterns(), self.rotation.inputs)

    def job_data_digest(self) -> str:
        """Return a hash of the job's data, as this host has drawn it."""
        patterns, seed = self._job_patterns(), self.context.settings.seed
        checksums = [
            period_checksum(role, patterns[role], operand.type, seed)
            for role, operand in self.operands.items()
            if role in patterns
        ]
        return short_hash(str(checksums))

    def clear(self, role: str) -> None:
        """Zero an operand's first copy."""
        self.context.arena.clear(role, self._sizes[role])

    def reset_output(self, outputs: int = 1) -> None:
        """Poison the first copies of each output, and make them ready for a call."""
        self.poison(outputs)
        self.restore(outputs)

    def poison(self, outputs: int) -> None:
        """Fill the first copies of each output, so that whatever is left unwritten shows."""
        for role in self.outputs:
            poison = poison_byte(self.operands[role].type)
            self.context.device.set(self._starts[role], poison, outputs * self._sizes[role])

    def restore(self, outputs: int) -> None:
        """Put C back into so many outputs, where the library overwrites it."""
        if self.feeds_on_output:
            device, d, size = self.context.device, self._starts["d"], self._sizes["d"]
            device.copy(d, self._starts["c"], self.operands["c"].nbytes)
            repeat(device, d, size, outputs * size)

    def parts(self, role: str) -> Parts:
        """Return op(A), op(B), C or D of the first copy."""
        if role not in self._parts:
            self._parts[role] = self._new_parts(role)
        return self._parts[role]

    def _new_parts(self, role: str) -> Parts:
        operand, trans = self.operands[role], self.problem.trans_of(role)
        parts = parts_of(self._starts[role], operand.type, operand.layout, trans)
        if role in ("a", "b") and self.reads_inputs_scaled:
            return [(replace(matrix, scales=self._scales(role)), unit) for matrix, unit in parts]
        return parts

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
        if self.is_packed(role):
            # A packed output has no padding, so only the guard zone is scanned.
            parts_per_element = len(own)
            start, own = stored.span * parts_per_element, []
        end = 8 * self._sizes[role] // TYPES[name].bits
        whole = Matrix(address, name, 1, end - start, row_stride=end, col_stride=1, offset=start)
        return (inspector.scan(whole).digest - sum(inspector.scan(m).digest for m in own)) % 2**64

    def _scales(self, role: str) -> Scales:
        """Return the scales of op(A) or op(B)."""
        operand = self.operands[f"{role}_scale"]
        lines, depth = SCALINGS[self.problem.scaling].blocks[role]
        scales = Scales(
            self._starts[operand.role],
            operand.type,
            row_shift=lines.bit_length() - 1,
            col_shift=depth.bit_length() - 1,
            row_stride=operand.layout.ld,
            col_stride=1,
            batch_stride=operand.layout.stride,
        )
        return scales if role == "a" else scales.transposed()

    def _job_patterns(self) -> dict[str, Pattern]:
        patterns: dict[str, Pattern] = dict.fromkeys(("a", "b", "c", "bias"), self.case.fill)
        return patterns | {"a_scale": "scales", "b_scale": "scales"}

    def _starts_of(self, inputs: int, d: int) -> dict[str, int]:
        """Return each operand's address for that copy of the inputs, with D at ``d``."""
        at = self._starts | {"d": d}
        for role, operand in self.operands.items():
            if operand.rotates and not operand.written:
                at[role] += self._sizes[role] * inputs
        return at

    def _addresses(
        self, inputs: int, d: int, d_exponent: int, holds_job_data: bool = False
    ) -> Addresses:
        at = self._starts_of(inputs, d)
        if "d_scale" in at:
            at["d_scale"] += POWER_BYTES * POWERS.index(d_exponent)
        return Addresses(**at, holds_job_data=holds_job_data)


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
        if case.problem.operation.grouped and not backend.groups.only_own_call:
            return GroupedCall(context.device, backend, case, addresses)
        return backend.prepare(case, addresses)

    return PreparedCase(context, case, rotation, prepare)

"""``n_batch``: n as strided batches that share A, and one more GEMM for the remainder."""

from collections.abc import Sequence
from dataclasses import replace

from runner.backends.base import Addresses, Algorithm, Backend, Call
from runner.devices.base import Launch, in_turn
from runner.model.case import Case, Token
from runner.model.precision import TYPES


class SplitCall(Call):
    """Its algorithms are those of the batched part. The remainder takes the library's default."""

    def __init__(self, backend: Backend, case: Case, addresses: Addresses, n_batch: int) -> None:
        super().__init__(case)
        whole = case.problem
        count, left = divmod(whole.n, n_batch)
        #: Elements from one column of op(B), C and D to the next.
        self._steps = whole.ldb if whole.trans[1] == "N" else 1, whole.ldc, whole.ldd
        self._done = count * n_batch
        b, c, d = (step * n_batch for step in self._steps)
        batched = replace(
            whole, n=n_batch, batch=count, stride_a=0, stride_b=b, stride_c=c, stride_d=d
        )
        self._main = backend.prepare(replace(case, problem=batched), addresses)
        self.in_place, self.c_type = self._main.in_place, self._main.c_type
        self._rest = None
        if left:
            rest = replace(case, problem=replace(whole, n=left))
            self._rest = backend.prepare(rest, self._advanced(addresses))

    def default(self) -> Algorithm:
        return self._main.default()

    def find(self, token: Token) -> Algorithm:
        return self._main.find(token)

    def candidates(self) -> list[Algorithm]:
        return self._main.candidates()

    def kernel(self, algorithm: Algorithm) -> str | None:
        return self._main.kernel(algorithm)

    def flags(self, algorithm: Algorithm) -> list[str]:
        return self._main.flags(algorithm)

    def bind(
        self, algorithm: Algorithm, copies: Sequence[Addresses], alpha: complex, beta: complex
    ) -> list[Launch]:
        main = self._main.bind(algorithm, copies, alpha, beta)
        if not self._rest:
            return main
        advanced = [self._advanced(copy) for copy in copies]
        rest = self._rest.bind(self._rest.default(), advanced, alpha, beta)
        return [in_turn(pair) for pair in zip(main, rest, strict=True)]

    def close(self) -> None:
        self._main.close()
        if self._rest:
            self._rest.close()

    def _advanced(self, at: Addresses) -> Addresses:
        """The operands from the remainder's first column on."""
        types = self.problem.precision
        b, c, d = (
            self._done * step * TYPES[name].nbytes(1)
            for step, name in zip(
                self._steps, (types.b_type, self.c_type, types.out_type), strict=True
            )
        )
        return replace(at, b=at.b + b, c=at.c and at.c + c, d=at.d + d)

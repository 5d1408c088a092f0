"""Makes a library read its kernel files, without launching anything."""

import contextlib

from runner.backends.base import Addresses, Backend
from runner.devices.base import Device
from runner.errors import UnsupportedError
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem

# rocBLAS consults its kernels about workspace only for 16-bit inputs. The files for TT are small.
_PROBLEM = make_problem(precision=Precision.of("fp16"), m=32, n=32, k=32, trans="TT")
_OPERAND_BYTES = 32 * 32 * 2


def load_kernels(device: Device, name: str, backend: Backend) -> None:
    """Ask for a small GEMM's kernel. Without kernel files rocBLAS aborts, and hipBLASLt fails."""
    with contextlib.suppress(UnsupportedError), contextlib.ExitStack() as owned:
        a = device.allocate(3 * _OPERAND_BYTES)
        owned.callback(device.release, a)
        addresses = Addresses(a, b=a + _OPERAND_BYTES, d=a + 2 * _OPERAND_BYTES)
        call = backend.prepare(Case(_PROBLEM, name, workspace_bytes=0), addresses)
        owned.callback(call.close)
        call.default()

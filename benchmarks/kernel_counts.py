"""How many kernels rocBLAS and hipBLASLt list for each type: the source of `few_kernels`.

Run it on an AMD GPU, or after `eval "$(make -s real-rocm ARCH=gfx90a)"`. It launches nothing.
Name only the libraries that have kernel files for the target: rocBLAS aborts without them.
"""

import contextlib
import sys

from runner.backends import open_backend
from runner.backends.base import Addresses
from runner.devices.discovery import discover, open_device
from runner.errors import UnsupportedError
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem

SIZE = 4096
TRANSPOSES = ("NN", "NT", "TN", "TT")
#: Under the names that the architecture table gives them.
TYPES = {
    **{name: Precision.of(name) for name in ("fp64", "fp32", "tf32", "fp16", "bf16", "int8")},
    **{f"{name}>fp32": Precision.of(name, out_type="fp32") for name in ("fp16", "bf16")},
}


def count(backend, name, precision, trans, addresses):
    problem = make_problem(precision=precision, m=SIZE, n=SIZE, k=SIZE, trans=trans)
    try:
        with contextlib.closing(backend.prepare(Case(problem, name), addresses)) as call:
            return len(call.candidates())
    except UnsupportedError:
        return 0


def main():
    info = discover("amd").devices[0]
    device = open_device(info)
    a, b, d, workspace = (device.allocate(8 * SIZE**2) for _ in range(4))
    addresses = Addresses(a, b, 0, d, workspace=workspace)
    for name in sys.argv[1:] or ("hipblaslt", "rocblas"):
        backend = open_backend(BACKENDS[name], device)
        print(f"{info.arch}, {name} {backend.version}, {SIZE} cubed: {' '.join(TRANSPOSES)}")
        for label, precision in TYPES.items():
            counts = (count(backend, name, precision, trans, addresses) for trans in TRANSPOSES)
            print(f"  {label:10}", *(f"{each:5}" for each in counts))


if __name__ == "__main__":
    main()

"""AMD's real rocBLAS and hipBLASLt over a fake HIP runtime. See README.md here."""

import os

import standin
from real_rocm import build

#: The targets that the tests use.
TESTED_TARGETS = ("gfx908", "gfx90a", "gfx1100", "gfx1201")
#: Multiprocessors, as the runtime counts them. gfx90a's kernel files are chosen by this count.
UNITS = {"gfx908": 120, "gfx90a": 104, "gfx1100": 48, "gfx1201": 32}
OTHER_UNITS = 16


def environment(arch: str = "gfx90a", **switches: object) -> dict[str, str]:
    """Return the variables that put the real libraries' gemm-runner and benches on the PATH.

    The targets must have been fetched. `switches` are those of `standin.switches`.
    """
    root = build.installation()
    defaults = {"units": UNITS.get(arch.partition(",")[0], OTHER_UNITS), "memory": 64 * 2**30}
    return {
        "PATH": f"{root / 'bin'}:{os.environ['PATH']}",
        "ROCM_PATH": str(root),
        "ROCBLAS_TENSILE_LIBPATH": str(build.kernel_folder("rocblas")),
        "HIPBLASLT_TENSILE_LIBPATH": str(build.kernel_folder("hipblaslt")),
        **standin.switches(arch=arch, **defaults | switches),
    }

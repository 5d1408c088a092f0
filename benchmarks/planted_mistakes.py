"""Plants likely mistakes in a copy of the product, one at a time: of ROCm, layouts and groups.

Each must fail a test. Mistakes of one number are several forms of one kind. Give numbers as
arguments to plant only those kinds.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LT, HIPBLASLT, ROCBLAS = "backends/lt.py", "backends/hipblaslt.py", "backends/rocblas.py"
LAYOUTS, GROUPS, LOOP = "backends/scale_layouts.py", "backends/groups.py", "backends/group_loop.py"
NUMPY, KERNELS = "backends/numpy.py", "devices/kernels/check.cu"
#: Each list is one run of pytest, and the quick ones come first.
TESTS = [
    ["tests/backends/test_scale_layouts.py", "tests/measure/test_scales_and_groups.py"],
    ["tests/backends", "tests/devices", "tests/execution/test_faults.py"],
]
#: Number, mistake, file, the right text, the wrong one.
MISTAKES = [
    (1, "rows and columns swapped", LT, "stored.rows, stored.cols,", "stored.cols, stored.rows,"),
    (2, "cuBLAS's operations", HIPBLASLT, '{"N": 111, "T": 112,', '{"N": 0, "T": 1,'),
    (2, "hipDataType for rocBLAS", ROCBLAS, '"bf16": 168', '"bf16": 14'),
    (
        3,
        "the pointer itself",
        LT,
        "ctypes.byref(value), ctypes.sizeof",
        "value.value, ctypes.sizeof",
    ),
    (4, "alpha in A's type", LT, "scalar(alpha, self.scale_type)", "scalar(alpha, self.c_type)"),
    (
        5,
        "an empty list taken for a result",
        LT,
        "results[: returned.value]\n            if result.state == 0 and",
        "results\n            if",
    ),
    (6, "a workspace limit of 0", LT, "ctypes.c_uint64(limit_bytes)", "ctypes.c_uint64(0)"),
    (
        6,
        "too little workspace",
        LT,
        "copy.workspace, self.case.workspace_bytes",
        "copy.workspace, 0",
    ),
    (
        7,
        "room for one result",
        LT,
        "(self.dialect.result * count)()",
        "(self.dialect.result * 1)()",
    ),
    (7, "a result of the wrong size", HIPBLASLT, "result_struct(24)", "result_struct(16)"),
    (8, "the other FP8 family", HIPBLASLT, '"fp8_fnuz": 1000', '"fp8_fnuz": 28'),
    (
        8,
        "the name with its suffixes",
        "devices/hip.py",
        'Name).partition(":")',
        'Name).partition("?")',
    ),
    (
        9,
        "a death not expected",
        "execution/process.py",
        "except (EOFError, OSError):",
        "except KeyError:",
    ),
    (10, "the null stream", ROCBLAS, "handle, self._device.stream)", "handle, 0)"),
    (10, "milliseconds as seconds", "devices/gpu.py", "1000 * milliseconds", "1e6 * milliseconds"),
    (
        10,
        "no wait for the stop event",
        "devices/gpu.py",
        'self._call("EventSynchronize", self._stop)',
        "pass",
    ),
    (11, "forwarding left on", "model/variables.py", '{"ROCBLAS_USE_HIPBLASLT": "0"}', "{}"),
    (11, "the default atomics", ROCBLAS, 'self.library.call("rocblas_set_atomics_mode"', '(""'),
    (11, "TF32 taken on trust", "measure/verify.py", "and needs_probe(prepared)", "and False"),
    (12, "algo left at 0", ROCBLAS, "_ALGO_SOLUTION_INDEX if algorithm.token else ", ""),
    (12, "indices taken as positive", "backends/base.py", "-(2**31) <= token", "0 <= token"),
    (
        12,
        "a pin not checked",
        "backends/hipblaslt_ext.py",
        'if library.status(_IS_SUPPORTED, "p"',
        'if 0 and library.status(_IS_SUPPORTED, "p"',
    ),
    (13, "another GELU", "measure/reference.py", "(x + 0.044715 * x**3)", "(x + 0.035 * x**3)"),
    (
        13,
        "bias along the other axis",
        "measure/reference.py",
        "[block.rows, None]",
        "[None, block.cols % problem.m]",
    ),
    (13, "both triangles", "measure/sampled.py", "        if problem.uplo:", "        if False:"),
    (14, "no argtypes", "devices/native.py", "if function.argtypes is None:", "if False:"),
    (14, "a size query's answer as an error", ROCBLAS, "_ANSWERS = (9, 10)", "_ANSWERS = ()"),
    (14, "a null C", LT, "addresses.c or (addresses.d if same_type else 0)", "addresses.c"),
    (14, "no batch on C", LT, "if stored.batch > 1:", 'if stored.batch > 1 and operand != "c":'),
    (
        15,
        "a library from anywhere",
        "devices/hip.py",
        "        if not versioned:",
        '        versioned = versioned or [f"lib{name}.so"]\n        if not versioned:',
    ),
    (15, "an import as proof of ROCm", "devices/hip.py", "hip.hipRuntimeGetVersion()", "pass"),
    (
        16,
        "1 x 128 scales untransposed",
        LAYOUTS,
        '"column_major", np.transpose',
        '"column_major", np.asarray',
    ),
    (16, "128 x 128 scales unpadded", LAYOUTS, "_padded(scales, 1, 4)", "_padded(scales, 1, 1)"),
    (16, "128 x 4 tiles unswizzled", LAYOUTS, "(0, 3, 2, 1, 4)", "(0, 3, 1, 2, 4)"),
    (16, "128 x 4 tiles by columns", LAYOUTS, "(0, 3, 2, 1, 4)", "(3, 0, 2, 1, 4)"),
    (16, "32 x 8 tiles, bytes swapped", LAYOUTS, "(0, 3, 5, 2, 4, 1)", "(0, 3, 5, 2, 1, 4)"),
    (16, "scales not rearranged", LT, "copies = self._scale_copies.rearranged(copies)", "pass"),
    (
        16,
        "A's mode for B",
        "backends/cublaslt.py",
        '"block": ("BLK128x128_32F", "VEC128_32F")',
        '"block": ("VEC128_32F", "BLK128x128_32F")',
    ),
    (16, "a check's scales kept", LAYOUTS, " if copies[0].holds_job_data else {}", ""),
    (
        16,
        "one copy's scales for all",
        LT,
        "self._descriptor_for(copy)",
        "self._descriptor_for(copies[0])",
    ),
    (16, "MX blocks of 16 on the CPU", NUMPY, '"mx": (1, 32)', '"mx": (1, 16)'),
    (
        17,
        "the CPU's halves swapped",
        NUMPY,
        "np.tile(_FP4_VALUES, 16), np.repeat(_FP4_VALUES, 16)",
        "np.repeat(_FP4_VALUES, 16), np.tile(_FP4_VALUES, 16)",
    ),
    (
        17,
        "the host check's halves swapped",
        "devices/elements.py",
        "[memory & 0xF, memory >> 4]",
        "[memory >> 4, memory & 0xF]",
    ),
    (17, "the kernel's halves swapped", KERNELS, ">> (4 * (at & 1))", ">> (4 * (~at & 1))"),
    (17, "E8M0's bias off by one", KERNELS, "bits + 896", "bits + 895"),
    (
        17,
        "a byte for each fp4 value",
        GROUPS,
        "TYPES[operand.type].nbytes(skipped)",
        "TYPES[operand.type].nbytes(1) * skipped",
    ),
    (
        18,
        "experts counted without the empty",
        GROUPS,
        "Group(expert, start, plain",
        "Group(len(groups), start, plain",
    ),
    (
        18,
        "experts in reverse",
        GROUPS,
        "group.expert * operand",
        "(operand.layout.batch - 1 - group.expert) * operand",
    ),
    (18, "B's scales from column 0", GROUPS, "return call.operands[role].layout.ld", "return 0"),
    (18, "an empty group's D unwritten", GROUPS, 'elif whole.ragged == "k":', "elif False:"),
    (18, "an empty group multiplied", LOOP, "0 if tasks[0].group.is_idle else alpha", "alpha"),
    (
        18,
        "a group widened past its branch",
        "backends/group_schedule.py",
        "size <= end:",
        "size <= whole.n:",
    ),
    (18, "a neighbour's columns copied", LOOP, "task.group.start - task.computed.start", "0"),
]


def first_failure(copy):
    # The workers too must import the copy.
    env = os.environ | {"PYTHONPATH": str(copy)}
    for tests in TESTS:
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", *tests]
        done = subprocess.run(
            command, cwd=copy, env=env, capture_output=True, text=True, check=False
        )
        for line in done.stdout.splitlines():
            if line.startswith("FAILED"):
                return line.split()[1].partition("::")[2]
    return None


def main(wanted):
    chosen = [each for each in MISTAKES if not wanted or each[0] in wanted]
    missed = set()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "results"))
        assert first_failure(copy) is None, "the tests fail with nothing planted"
        for number, mistake, name, right, wrong in chosen:
            file = copy / "runner" / name
            text = file.read_text()
            assert text.count(right) == 1, f"{name} no longer holds {right!r} once"
            file.write_text(text.replace(right, wrong))
            failure = first_failure(copy)
            file.write_text(text)
            print(f"{number:2} {mistake:34} {failure or 'NOT CAUGHT'}", flush=True)
            missed |= set() if failure else {number}
    kinds = {number for number, *_ in chosen}
    print(f"{len(kinds - missed)} of {len(kinds)} kinds caught in every form ({len(chosen)} forms)")


if __name__ == "__main__":
    main({int(number) for number in sys.argv[1:]})

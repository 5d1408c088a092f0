"""Time and memory of importing a long log, beside `sort | uniq -c`, which only counts its lines.

python benchmarks/import_speed.py [--lines 1000000] [--distinct 3000] [--repeats 3]
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runner.jobs.load import load_job


def hipblaslt_line(m, n, k, number):
    return (
        f"[rank{number % 8}]: hipblaslt-bench --api_method c -m {m} -n {n} -k {k} --lda {k} "
        f"--ldb {k} --ldc {m} --ldd {m}  --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  "
        "--alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1  --a_type bf16_r "
        "--b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type f32_r   "
        "--compute_type f32_r \n"
    )


def rocblas_line(m, n, k, number):
    return (
        f"./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m {m} -n {n} -k {k} --alpha 1 "
        f"--a_type f16_r --lda {k} --b_type f16_r --ldb {k} --beta 0 --c_type f16_r --ldc {m} "
        f"--d_type f16_r --ldd {m} --compute_type f32_r --algo 0 --solution_index 0 --flags 0\n"
    )


def cublaslt_line(m, n, k, number):
    """Return a trace line. Addresses differ from call to call, so no two lines are the same."""
    address = f"0X7F{number * 512:010X}"
    return (
        f"[2026-01-01 00:00:00][cublasLt][7][Trace][cublasLtMatmul] A={address} "
        f"Adesc=[type=R_16F rows={k} cols={m} ld={k}] B={address} "
        f"Bdesc=[type=R_16F rows={k} cols={n} ld={k}] C={address} "
        f"Cdesc=[type=R_16F rows={m} cols={n} ld={m}] D={address} "
        f"Ddesc=[type=R_16F rows={m} cols={n} ld={m}] computeDesc=[computeType=COMPUTE_32F "
        "scaleType=R_32F transa=OP_T] workSpaceSizeInBytes=0 beta=0 outOfPlace=0 stream=0X0\n"
    )


LOGS = {"hipblaslt-bench": hipblaslt_line, "rocblas-bench": rocblas_line, "cublaslt": cublaslt_line}


def measured(command):
    """Run the command, and return its seconds on the clock and of processor, and its peak MB."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | {"LC_ALL": "C"}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def report(name, command, repeats):
    runs = [measured(command) for _ in range(repeats)]
    wall_s, processor_s, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"  {name:16} {wall_s:6.1f} s  {processor_s:6.1f} s of processor  {megabytes:6.0f} MB")


def main():
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    options.add_argument("--lines", type=int, default=1_000_000)
    options.add_argument("--distinct", type=int, default=3000)
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    rng = random.Random(0)
    shapes = [(128 * rng.randint(2, 64), n + 1, 4096) for n in range(arguments.distinct)]
    with tempfile.TemporaryDirectory() as folder:
        log, job = Path(folder, "calls.log"), Path(folder, "job.yaml")
        for name in arguments.logs or LOGS:
            with log.open("w") as file:
                file.writelines(LOGS[name](*rng.choice(shapes), i) for i in range(arguments.lines))
            print(f"{name}: {arguments.lines:,} lines, {log.stat().st_size / 1e6:.0f} MB")
            ours = [sys.executable, "-P", "-m", "runner", "import", log, "-o", job, "--force"]
            report("import", ours, arguments.repeats)
            assert sum(case.calls for case in load_job(job).cases) == arguments.lines
            if shutil.which("sort"):
                peer = ["sh", "-c", 'sort "$0" | uniq -c', log]
                report("sort | uniq -c", peer, arguments.repeats)


if __name__ == "__main__":
    main()

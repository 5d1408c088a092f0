"""What tuning tables add to planning, beside libCEED's own method, a scan of every row.

    GEMM_RUNNER_SAMPLES=FOLDER python benchmarks/plan_tuning_speed.py

FOLDER holds libCEED's tables as libceed-gemm.csv and libceed-rtc.csv. Needs no GPU.
Times are processor seconds, the median of three.
"""

import csv
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from runner.model.case import Case
from runner.model.job import Job
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.tuning import BlockRow, SplitRow, TuningTable
from runner.planning.architectures import canonical_arch, device_for
from runner.planning.planner import make_plan
from runner.planning.tuning_db import read_tuning_table, write_tuning_table

CASES = 10_000
DEVICE = device_for("gfx942")


def libceed_table(folder):
    splits, blocks = [], []
    for file in ("libceed-gemm.csv", "libceed-rtc.csv"):
        for name, *cells in list(csv.reader((folder / file).read_text().splitlines()))[1:]:
            (kind, trans, gpu), numbers = name.split("_"), [int(cell) for cell in cells]
            arch, letter = canonical_arch(gpu), trans[0].upper()
            if kind == "drtc":
                blocks.append(BlockRow(arch, letter, *numbers))
            else:
                precision = "fp32" if kind == "sgemm" else "fp64"
                splits.append(SplitRow(arch, precision, letter, *numbers[:4], numbers[4] > 0))
    return TuningTable((), tuple(splits), tuple(blocks))


def random_job(count):
    """Distinct problems, all within the tables' reach, so that each needs a search."""
    pick, problems = random.Random(0), {}
    while len(problems) < count:
        problem = make_problem(
            precision=Precision.of(pick.choice(["fp32", "fp64"])),
            m=pick.randint(1, 330),
            n=round(512 * 2000 ** pick.random()),
            k=pick.randint(1, 330),
            trans=pick.choice(["NN", "TN"]),
        )
        problems[problem] = Case(problem)
    return Job("random", tuple(problems.values()))


def scan(job, table):
    """For each case, the nearest split row of the MI250X's tables."""
    rows = {}
    for row in table.splits:
        if row.arch == "gfx90a":
            rows.setdefault((row.precision, row.trans_a), []).append((row.m, row.n, row.k))
    return [
        min(
            rows[p.precision.name, p.trans[0]],
            key=lambda r, m=p.m, n=p.n, k=p.k: (r[0] - m) ** 2 + (r[1] - n) ** 2 + (r[2] - k) ** 2,
        )
        for p in (case.problem for case in job.cases)
    ]


def seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def main():
    if not (folder := os.environ.get("GEMM_RUNNER_SAMPLES")):
        sys.exit("set GEMM_RUNNER_SAMPLES to the folder that holds libceed-gemm.csv")
    job, table = random_job(CASES), libceed_table(Path(folder))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "libceed.json"
        write_tuning_table(path, table)
        plain_s = seconds(lambda: make_plan(job, [DEVICE]))
        tuned_s = seconds(lambda: make_plan(job, [DEVICE], [read_tuning_table(path)]))
    planned = make_plan(job, [DEVICE], [table]).devices[0].cases
    chosen = sum(each.choice.source != "default" for each in planned)
    print(f"{CASES} cases, {len(table.splits) + len(table.blocks)} rows, {chosen} cases find a row")
    print(f"planning without tables      {plain_s:6.2f} s")
    print(f"added by reading and using   {tuned_s - plain_s:6.2f} s")
    print(f"a scan of split rows alone   {seconds(lambda: scan(job, table)):6.2f} s")
    large = random_job(10 * CASES)
    large_s = seconds(lambda: make_plan(large, [DEVICE] * 8))
    print(f"{10 * CASES} cases on 8 devices    {large_s:6.2f} s")


if __name__ == "__main__":
    main()

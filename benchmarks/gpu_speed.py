"""Sweeps beside Triton's do_bench: total time, repeatability and agreement.

Arguments choose among the parts: time, repeatability and flips.
"""

import contextlib
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import product
from problem_lists import LARGE_GRID, deepbench, llm_grid, shape

from runner import read_log

GRID = llm_grid("bf16") + llm_grid("fp16")
_PROCESSES = 5
#: For the slower comparisons of repeatability.
_FEW_PROCESSES = 3


def differences(pairs):
    """The median and 95th percentile, in per cent, of a case's difference between two runs."""
    gaps = [abs(a[case] - b[case]) / min(a[case], b[case]) for a, b in pairs for case in a]
    return 100 * statistics.median(gaps), 100 * statistics.quantiles(gaps, n=20)[-1]


def between(runs):
    return differences(itertools.combinations(runs, 2))


def in_fresh_process(what):
    done = subprocess.run(
        [sys.executable, __file__, what], capture_output=True, text=True, check=True
    )
    return {tuple(case): time_us for case, time_us in json.loads(done.stdout)}


def each_alone():
    """Every case in a block of its own, after a pause, as if the job held nothing else."""
    import time

    from problem_lists import key

    from runner import load_job
    from runner.execution.device_finder import DeviceFinder
    from runner.execution.lane import Lane
    from runner.execution.launcher import WorkerLauncher
    from runner.execution.progress import Progress
    from runner.execution.recorder import Recorder
    from runner.execution.stop import Stop
    from runner.planning.planner import make_plan

    path = product.FOLDER / f"alone-{os.getpid()}.yaml"
    path.write_text(json.dumps({"shapes": GRID}))
    job, recorder = load_job(path), Recorder(Progress())
    launcher = WorkerLauncher(job, Stop())
    plan = make_plan(job, DeviceFinder(launcher).select()).devices[0]
    with contextlib.closing(Lane(launcher, plan, recorder)) as lane:
        lane.run([[planned] for planned in plan.cases], lambda: time.sleep(0.02))
    return {key(row): row["time_us"] for row in recorder.rows}


@contextlib.contextmanager
def variables(**values):
    """Set these variables for the processes that start meanwhile."""
    before = dict(os.environ)
    os.environ.update(values)
    yield
    os.environ.clear()
    os.environ.update(before)


def median_seconds(runs):
    return statistics.median(each.seconds for each in runs)


def timed_runs(shapes, bytecode):
    """Runs with Python's cache of bytecode in use, as after any install, and runs as found."""
    with variables(PYTHONPYCACHEPREFIX=bytecode, PYTHONDONTWRITEBYTECODE=""):
        cached = [product.run(shapes) for _ in range(_PROCESSES)]
    as_found = [product.run(shapes) for _ in range(3 if sys.dont_write_bytecode else 0)]
    return cached, as_found


def beside_do_bench(title, shapes, share, bytecode):
    import torch_peer

    runs, uncached = timed_runs(shapes, bytecode)
    results = read_log(runs[0].path).results
    assert all(row["check"] == "full" and row["calls_checked"] for row in results)
    # Before do_bench, which leaves the card slower for a while.
    graphs = torch_peer.graph_times(shapes)
    _, theirs = torch_peer.do_bench_times(shapes)
    samples_s = sum(sum(row["samples_us"]) * row["repeats"] for row in results) / 1e6
    print(f"{title}, {len(results)} cases: do_bench {theirs:.1f} s, unchecked")
    for name, own in (("gemm-runner", runs), ("with no cached bytecode", uncached)):
        if own:
            ours = median_seconds(own)
            verdict = product.verdict(share * ours <= theirs)
            print(f"  {name} {ours:.2f} s, 1/{theirs / ours:.1f}: {verdict}")
    times = [each.times() for each in runs]
    median, p95 = between(times)
    print(f"  samples take {samples_s:.2f} s")
    print(f"  between processes: {median:.2f}%, p95 {p95:.2f}%: {product.verdict(p95 <= 1)}")
    ratios = product.ratios(product.median_times(times), graphs)
    mean, within = product.geometric_mean(ratios), sum(abs(r - 1) <= 0.02 for r in ratios.values())
    print(
        f"  over graph-replayed torch.matmul {mean:.3f}, from {min(ratios.values()):.2f} to "
        f"{max(ratios.values()):.2f}, {within} within 2%: {product.verdict(abs(mean - 1) <= 0.02)}"
    )


def total_time():
    one = [shape(256, 256, 256)]
    with tempfile.TemporaryDirectory() as bytecode, tempfile.TemporaryDirectory() as kernels:
        with variables(PYTHONPYCACHEPREFIX=bytecode, PYTHONDONTWRITEBYTECODE=""):
            product.run(one)
            with variables(GEMM_RUNNER_CACHE=kernels, CUDA_CACHE_DISABLE="1"):
                print(f"one small case, compiling the checks: {product.run(one).seconds:.2f} s")
        for name, runs in zip(("", ", no cached bytecode"), timed_runs(one, bytecode), strict=True):
            if runs:
                seconds = median_seconds(runs)
                print(f"one small case{name}: {seconds:.2f} s: {product.verdict(seconds < 1.5)}")
        beside_do_bench("the sweep", GRID + deepbench(), 8, bytecode)
        beside_do_bench("the large grid", LARGE_GRID, 7, bytecode)


def repeatability():
    few = range(_FEW_PROCESSES)
    plain = [product.run(GRID, name="llm-grid").times() for _ in few]
    shuffled = [product.run(random.sample(GRID, len(GRID))).times() for _ in few]
    alone = [in_fresh_process("alone") for _ in few]
    theirs = [in_fresh_process("do_bench") for _ in few]
    print(f"difference between {_FEW_PROCESSES} processes, in per cent: median, 95th percentile")
    for title, (median, p95) in {
        "do_bench": between(theirs),
        "gemm-runner": between(plain),
        "  in order against shuffled": differences(itertools.product(plain, shuffled)),
        "  in order against alone": differences(itertools.product(plain, alone)),
    }.items():
        print(f"  {title:28} {median:5.2f} {p95:5.2f}")
    print(f"  {product.verdict(between(plain)[1] <= min(1, between(theirs)[1] / 2))}")


def flips():
    sys.stdout.flush()
    subprocess.run([sys.executable, Path(__file__).with_name("bit_flips.py")], check=True)


def main(arguments):
    if arguments == ["alone"]:
        print(json.dumps(list(each_alone().items())))
        return
    import torch_peer

    if arguments == ["do_bench"]:
        print(json.dumps(list(torch_peer.do_bench_times(GRID)[0].items())))
        return
    print(torch_peer.card())
    parts = {"time": total_time, "repeatability": repeatability, "flips": flips}
    for chosen in arguments or parts:
        parts[chosen]()


if __name__ == "__main__":
    main(sys.argv[1:])

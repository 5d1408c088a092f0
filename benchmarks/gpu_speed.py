"""A thousand-GEMM sweep beside Triton's do_bench: total time, repeatability and agreement.

Arguments choose among the parts: time, repeatability and flips.
"""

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
import torch_peer
from problem_lists import deepbench, llm_grid

from runner import read_log

GRID = llm_grid("bf16") + llm_grid("fp16")
_PROCESSES = 5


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
    import contextlib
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


def total_time():
    shapes = GRID + deepbench()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["GEMM_RUNNER_CACHE"] = empty
        first, *later = (product.run(shapes) for _ in range(4))
        del os.environ["GEMM_RUNNER_CACHE"]
    assert all(row["check"] == "full" for row in read_log(later[0].path).results)
    # Before do_bench, so that both sides meet the card in the same state.
    graphs = torch_peer.graph_times(shapes)
    _, theirs = torch_peer.do_bench_times(shapes)
    ours = statistics.median(each.seconds for each in later)
    print(f"{len(shapes)} cases: do_bench {theirs:.1f} s, unchecked")
    print(
        f"  gemm-runner {ours:.2f} s, 1/{theirs / ours:.1f}: {product.verdict(5 * ours <= theirs)}"
    )
    print(f"  with an empty kernel cache {first.seconds:.2f} s, 1/{theirs / first.seconds:.1f}")
    times = product.median_times([each.times() for each in later])
    mean = product.geometric_mean(product.ratios(times, graphs))
    agrees = product.verdict(abs(mean - 1) <= 0.02)
    print(f"ours over graph-replayed torch.matmul: {mean:.3f}: {agrees}")
    again = product.ratios(torch_peer.graph_times(shapes), graphs)
    print(
        f"  that peer straight after do_bench, over itself: {product.geometric_mean(again):.3f}, "
        f"median {statistics.median(again.values()):.3f}, worst {max(again.values()):.2f}"
    )


def repeatability():
    plain = [product.run(GRID, name="llm-grid").times() for _ in range(_PROCESSES)]
    shuffled = [product.run(random.sample(GRID, len(GRID))).times() for _ in range(_PROCESSES)]
    alone = [in_fresh_process("alone") for _ in range(_PROCESSES)]
    theirs = [in_fresh_process("do_bench") for _ in range(_PROCESSES)]
    print(f"difference between {_PROCESSES} processes, in per cent: median, 95th percentile")
    for title, (median, p95) in {
        "do_bench": between(theirs),
        "gemm-runner": between(plain),
        "  the job shuffled": between(shuffled),
        "  each case alone": between(alone),
        "  in order against shuffled": differences(itertools.product(plain, shuffled)),
        "  in order against alone": differences(itertools.product(plain, alone)),
    }.items():
        print(f"  {title:28} {median:5.2f} {p95:5.2f}")
    print(f"  {product.verdict(between(plain)[1] <= min(2, between(theirs)[1] / 2))}")


def flips():
    sys.stdout.flush()
    subprocess.run([sys.executable, Path(__file__).with_name("bit_flips.py")], check=True)


if __name__ == "__main__":
    if sys.argv[1:] in (["alone"], ["do_bench"]):
        times = each_alone() if sys.argv[1] == "alone" else torch_peer.do_bench_times(GRID)[0]
        print(json.dumps(list(times.items())))
    else:
        print(torch_peer.card())
        parts = {"time": total_time, "repeatability": repeatability, "flips": flips}
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()

"""On an NVIDIA GPU, identical variants must never be slower, and a poor kernel must be found."""

import json
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter

import product
from gpu_compare import DEEP, JOB, poor_kernel
from problem_lists import key, llm_grid

import runner
from runner.logs.runs import seconds_of

SHAPES = [*llm_grid("bf16"), *llm_grid("fp8"), DEEP]
TWINS = {"a": {}, "b": {}}


def judged(path):
    """Print a run's verdicts and what its repeats took. Return compare's outcome."""
    outcome = product.command("compare", path, "--between", "variant")
    cases, log = outcome.data["cases"], runner.read_log(path)
    rounds = [case["rounds"] for case in cases if case["rounds"]]
    shared = sum("shared_device" in row["flags"] for row in log.results)
    print(
        f"  exit {outcome.code}, {dict(Counter(case['verdict'] for case in cases))}, median ratio "
        f"{outcome.data['summary']['median_ratio']:.4f}; {len(rounds)} measured again, in up to "
        f"{max(rounds, default=0)} rounds; {shared} flagged shared_device"
    )
    for case in cases:
        if case["verdict"] != "same":
            print(f"    {product.name(key(case))}: {case['ratio']:.3f}, {case['reason']}")
    return outcome


def slower_in(outcome):
    return [case for case in outcome.data["cases"] if case["verdict"] == "slower"]


def confirming_seconds(path):
    """The time from a run's last result to its end."""
    log = runner.read_log(path)
    return seconds_of(log.records[-1]["timestamp"]) - seconds_of(log.results[-1]["timestamp"])


def identical_variants():
    plain = [product.run(SHAPES, **JOB) for _ in range(2)]
    print(f"{plain[0].data[0]['device_name']}, {len(SHAPES)} cases")
    runs, slower = [], 0
    for _ in range(3):
        runs.append(product.run(SHAPES, variants=TWINS, **JOB))
        slower += len(slower_in(judged(runs[-1].path)))
    print(f"three runs of identical variants, {slower} slower: {product.verdict(not slower)}")
    whole = statistics.median(run.seconds for run in runs)
    confirming = statistics.median(confirming_seconds(run.path) for run in runs)
    print(
        f"two plain runs take {sum(run.seconds for run in plain):.1f} s; two variants take "
        f"{whole:.1f} s in the median, and confirming {confirming:.1f} s of that"
    )


def one_poor_kernel():
    table, kernel = poor_kernel()
    run = product.run(SHAPES, variants={"default": {}, "poor": {"tuning": str(table)}}, **JOB)
    outcome = judged(run.path)
    slower = slower_in(outcome)
    is_named = [key(case) for case in slower if kernel in str(case["changes"])] == [key(DEEP)]
    caught = outcome.code == 1 and len(slower) == 1 and is_named
    print(f"one poor kernel, in {run.seconds:.1f} s: {product.verdict(caught)}")


def interrupted_and_resumed():
    job, log = product.FOLDER / "resumed.yaml", product.FOLDER / "resumed.jsonl"
    job.write_text(json.dumps({**JOB, "variants": TWINS, "shapes": SHAPES}))
    command = [sys.executable, "-P", "-m", "runner", "run", job, "-o", log]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not (log.exists() and '"result"' in log.read_text()):
            time.sleep(0.02)
        first.send_signal(signal.SIGTERM)
    before = len(runner.read_log(log).results)
    resumed = product.command("run", job, "-o", log, "--resume")
    each_once = len({row["case_index"] for row in resumed.data}) == len(resumed.data)
    is_whole = resumed.code == 0 and each_once and len(resumed.data) == 2 * len(SHAPES)
    holds = first.returncode == 3 and is_whole and not slower_in(judged(log))
    print(f"interrupted after {before} results, and resumed: {product.verdict(holds)}")


if __name__ == "__main__":
    identical_variants()
    one_poor_kernel()
    interrupted_and_resumed()

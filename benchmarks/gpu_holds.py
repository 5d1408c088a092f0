"""On an NVIDIA GPU: what checking every call of a hold finds and costs, and how long check takes.

Arguments choose among the parts: flips, cost, burn-in, random and check.
"""

import statistics
import subprocess
import sys
import time
from collections import Counter

import product
from gpu_checks import report
from problem_lists import shape
from random_cases import random_cases

_TRIALS = 100
_FLIPPED = [
    *(shape(8192, 8192, 8192, "TN", name) for name in ("bf16", "fp8")),
    *(shape(4096, 4096, 4096, "TN", name) for name in ("fp16", "int8", "tf32")),
    *(shape(2048, 2048, 2048, "NT", name) for name in ("fp32", "fp64")),
    shape(4099, 1021, 1000, "NN", "bf16"),
    shape(6144, 16, 4096, "TN", "bf16"),
    shape(256, 256, 256, "NN", "fp16"),
]
_ROUNDS, _HOLD_S = 2, 5
_OTHER_HOLDS = [shape(4096, 4096, 4096), shape(6144, 16, 4096), shape(8192, 8192, 64)]


def flips():
    from hold_flips import flip_in_holds

    found = flip_in_holds("nvidia", _FLIPPED, _TRIALS, hold_s=0.15)
    print(
        f"one bit flipped in each of {_TRIALS} holds: {found} found, with the element and its "
        f"bits: {product.verdict(found == _TRIALS)}"
    )


def _in_turns(shapes, rounds, hold_s):
    """The rows of checked and of unchecked holds. Each goes first as often, or once more."""
    rows = {"full": [], "none": []}
    for turn in range(rounds):
        for verify in sorted(rows, reverse=bool(turn % 2)):
            outcome = product.run(shapes, verify=verify, timing={"duration": hold_s})
            outcome.times()
            rows[verify].append(outcome.data)
    return [list(zip(*each, strict=True)) for each in rows.values()]


def _cost_of(checked, unchecked, hold_s):
    speeds = [statistics.median(row["tflops"] for row in rows) for rows in (checked, unchecked)]
    share = max(row["checking_fraction"] for row in checked)
    # Whatever was not a timed call, as a check on the product's own figure.
    outside = max(1 - row["calls_checked"] * row["time_us"] / 1e6 / hold_s for row in checked)
    print(
        f"{product.name(product.key(checked[0])):28} checked {speeds[0]:.1f} TFLOP/s, unchecked "
        f"{speeds[1]:.1f}, ratio {speeds[0] / speeds[1]:.3f}; checking {share:.1%} of the hold, "
        f"all but the calls {outside:.1%}"
    )
    return share, speeds[0] / speeds[1]


def cost():
    square = [shape(8192, 8192, 8192)]
    product.run(square, timing={"duration": _HOLD_S})  # Warms the card.
    [checked], [unchecked] = _in_turns(square, _ROUNDS, _HOLD_S)
    for title, rows in (("checked", checked), ("unchecked", unchecked)):
        print(f"  {title}:", *(f"{row['tflops']:.1f}" for row in rows), rows[0]["device_name"])
    share, ratio = _cost_of(checked, unchecked, _HOLD_S)
    print(f"  {product.verdict(share <= 0.05 and abs(ratio - 1) <= 0.02)}")
    for pair in zip(*_in_turns(_OTHER_HOLDS, 1, 2), strict=True):
        _cost_of(*pair, 2)


def _calls(rows):
    counts = {key: sum(row[key] or 0 for row in rows) for key in ("calls_checked", "calls_wrong")}
    varied = [row for row in rows if row["calls_varied"]]
    loose = sum(row["must_repeat"] is False for row in rows)
    print(f"  {counts}; {loose} cases need not repeat their bits, and {len(varied)} did not")
    print("  flags:", dict(Counter(flag for row in rows for flag in row["flags"])))


def burn_in():
    log = product.FOLDER / f"burn-in-{time.time_ns()}.jsonl"
    outcome = product.command("run", "burn-in", "--duration", "35s", "-o", log)
    report("burn-in for 35 s", outcome)
    _calls(outcome.data)
    held = [row for row in outcome.data if row["status"] == "ok"]
    for key, unit in (("checked_memory_bytes", 2**30), ("checking_fraction", 0.01)):
        values = [row[key] / unit for row in held]
        least, median, most = min(values), statistics.median(values), max(values)
        print(f"  {key} in units of {unit}: {least:.1f} to {most:.1f}, median {median:.1f}")


def held_random_cases():
    cases = random_cases(1000, seed=1, largest=1500, backends=("cublaslt", "cublas"))
    outcome = product.run(cases, timing={"duration": "10ms"})
    report("The 1,000 random cases of gpu_checks.py, held", outcome)
    _calls(outcome.data)
    deep = [
        shape(256, 128, k, trans, precision) | {"backend": backend, "atomics": True} | more
        for k in (8192, 500_000)
        for trans in ("TN", "NT")
        for backend in ("cublaslt", "cublas")
        for precision, more in (
            *((name, {}) for name in ("fp64", "fp32", "tf32", "fp16", "bf16")),
            *((name, {"narrow_reduction": True}) for name in ("fp16", "bf16")),
        )
    ]
    outcome = product.run(deep, timing={"duration": "50ms"})
    report("Long sums with atomics allowed, held", outcome)
    _calls(outcome.data)


def check():
    for _ in range(2):
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-P", "-m", "runner", "check", "--gpus", "1"],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - started
        holds = done.returncode == 0 and seconds < 30
        print(done.stdout + done.stderr, f"check took {seconds:.1f} s: {product.verdict(holds)}")


if __name__ == "__main__":
    # The flips come last, since they leave this process on the GPU.
    parts = {
        "check": check,
        "cost": cost,
        "burn-in": burn_in,
        "random": held_random_cases,
        "flips": flips,
    }
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

"""On an NVIDIA GPU, compare must stay quiet on unchanged runs, and name a poor kernel."""

import itertools
import json
from collections import Counter

import product
from problem_lists import key, llm_grid, shape

import runner

#: Without workspace this one cannot split k, so the library then takes a poor kernel.
DEEP = shape(512, 16, 500_000)
JOB = {"name": "nightly", "backends": "cublaslt"}


def poor_kernel():
    """Return a tuning table that gives DEEP a poor kernel, and that kernel's name."""
    [poor] = product.run([DEEP], workspace=0, backends="cublaslt", name="poor").data
    keys = ("op", "m", "n", "k", "trans", "a_type", "b_type", "out_type", "compute_type")
    row = {name: poor[name] for name in (*keys, "arch", "backend", "library", "algorithm")}
    table = product.FOLDER / "poor.json"
    table.write_text(json.dumps({"format": 1, "tuned": [row]}))
    return table, poor["kernel"]


def main():
    shapes = [*llm_grid("bf16"), *llm_grid("fp8"), DEEP]
    runs = [product.run(shapes, **JOB) for _ in range(5)]
    print(runs[0].data[0]["device_name"])
    verdicts = Counter(
        case["verdict"]
        for base, new in itertools.permutations(runs, 2)
        for case in runner.compare(base.path, new.path).cases
    )
    print(
        f"20 pairs of unchanged runs: {dict(verdicts)}: {product.verdict(not verdicts['slower'])}"
    )

    table, kernel = poor_kernel()
    spoilt = product.run(shapes, "--tuning", table, **JOB)
    outcome = product.command("compare", runs[0].path, spoilt.path)
    slower = [case for case in outcome.data["cases"] if case["verdict"] == "slower"]
    for case in slower:
        print(f"  {product.name(key(case))}: {case['ratio']:.2f} times the time; {case['changes']}")
    named = [key(case) for case in slower if kernel in str(case["changes"])]
    caught = outcome.code == 1 and len(slower) == 1 and named == [key(DEEP)]
    print(f"one poor kernel: {product.verdict(caught)}")


if __name__ == "__main__":
    main()

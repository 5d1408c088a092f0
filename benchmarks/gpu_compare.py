"""On an NVIDIA GPU, compare and fleet must stay quiet on unchanged runs, and name a poor kernel."""

import itertools
import json
from collections import Counter

import product
from problem_lists import key, llm_grid, shape

import runner

#: Without workspace this one cannot split k, so the library then takes a poor kernel.
DEEP = shape(512, 16, 500_000)
JOB = {"name": "nightly", "backends": "cublaslt"}
#: Each run stands for a night.
UNCHANGED_NIGHTS, SPOILT_NIGHTS = 12, 4


def poor_kernel():
    """Return a tuning table that gives DEEP a poor kernel, and that kernel's name."""
    [poor] = product.run([DEEP], workspace=0, backends="cublaslt", name="poor").data
    keys = ("op", "m", "n", "k", "trans", "a_type", "b_type", "out_type", "compute_type")
    row = {name: poor[name] for name in (*keys, "arch", "backend", "library", "algorithm")}
    table = product.FOLDER / "poor.json"
    table.write_text(json.dumps({"format": 1, "tuned": [row]}))
    return table, poor["kernel"]


def verdicts_after_each(runs, first):
    """Return fleet's summary on the runs up to each one, from the one with this number on."""
    paths = [run.path for run in runs]
    ends = range(first + 1, len(runs) + 1)
    return [product.command("fleet", *paths[:end]).data["summary"] for end in ends]


def check_history(unchanged, spoilt, kernel):
    quiet = verdicts_after_each(unchanged, 1)
    false = [each["text"] for summary in quiet for each in summary["findings"]]
    print(f"{len(quiet)} unchanged nights: {len(false)} findings", *false, sep="\n  ")
    lasting = verdicts_after_each([*unchanged, *spoilt], len(unchanged))
    named = [
        [each for each in summary["findings"] if kernel in each["text"]] for summary in lasting
    ]
    texts = [each["text"] for summary in lasting for each in summary["findings"]]
    others = [text for text in texts if kernel not in text]
    stands = all(named) and len({each[0]["since"] for each in named}) == 1
    print(f"a poor kernel is found on {len(lasting)} nights, with {len(others)} other findings:")
    print(*others, product.verdict(stands and not others and not false), sep="\n")


def main():
    shapes = [*llm_grid("bf16"), *llm_grid("fp8"), DEEP]
    runs = [product.run(shapes, **JOB) for _ in range(UNCHANGED_NIGHTS)]
    print(runs[0].data[0]["device_name"])
    verdicts = Counter(
        case["verdict"]
        for base, new in itertools.permutations(runs[:5], 2)
        for case in runner.compare(base.path, new.path).cases
    )
    print(
        f"20 pairs of unchanged runs: {dict(verdicts)}: {product.verdict(not verdicts['slower'])}"
    )

    table, kernel = poor_kernel()
    spoilt = [product.run(shapes, "--tuning", table, **JOB) for _ in range(SPOILT_NIGHTS)]
    outcome = product.command("compare", runs[0].path, spoilt[0].path)
    slower = [case for case in outcome.data["cases"] if case["verdict"] == "slower"]
    for case in slower:
        print(f"  {product.name(key(case))}: {case['ratio']:.2f} times the time; {case['changes']}")
    named = [key(case) for case in slower if kernel in str(case["changes"])]
    caught = outcome.code == 1 and len(slower) == 1 and named == [key(DEEP)]
    print(f"one poor kernel: {product.verdict(caught)}")
    check_history(runs, spoilt, kernel)


if __name__ == "__main__":
    main()

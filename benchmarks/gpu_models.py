"""A model's GEMM time from its dimensions, and how good the advice of ``show --by`` is.

python benchmarks/gpu_models.py [deepseek] [advice] [every]
"""

import sys
from collections import Counter

import product
import torch_peer

DEEPSEEK = [
    {"model": "deepseek-v3", "tokens": [1, 64], "tp": 8, "phase": "decode"},
    {"model": "deepseek-v3", "tokens": 4096, "tp": 8, "sequences": 1, "phase": "prefill"},
]
LLAMA = [{"model": "llama-3.1-70b", "tokens": [1, 64, 4096], "tp": 8}]


def totals(outcome):
    """Each workload's row of ``show --by workload``, by name."""
    rows = product.command("show", outcome.path, "--by", "workload").data
    return {row["workload"]: row for row in rows}


def statuses(outcome):
    for row in outcome.data:
        if row["status"] != "ok":
            print(f"  {row['workloads'][0]}, {row['label']}: {row['status']}: {row['reason']}")
    return dict(Counter(row["status"] for row in outcome.data))


def deepseek():
    """One job for a step of DeepSeek-V3, beside the roofline that plan gives with no GPU."""
    outcome = product.run(DEEPSEEK, name="deepseek")
    counts = statuses(outcome)
    holds = list(counts) == ["ok"] and outcome.seconds < 30
    print(f"{counts} in {outcome.seconds:.1f} s: {product.verdict(holds)}")
    job, card = outcome.path.with_suffix(".yaml"), outcome.data[0]["device_name"]
    planned = product.command("plan", job, "--arch", card, "--by", "workload").data
    least = {row["workload"]: row["roofline_us"] for row in planned}
    for name, row in totals(outcome).items():
        print(f"{name:46} {row['total_us']:9.0f} us; plan's roofline {least[name]:9.0f} us")


def advice():
    """What show says that FP8, tuning and padding would save, beside what they do save."""
    plain = product.run(LLAMA)
    table = product.tune(LLAMA)
    tuned = totals(product.run(LLAMA, tuning=str(table.path)))
    narrow = totals(product.run(LLAMA, precisions="fp8", scaling="tensor"))
    for name, row in totals(plain).items():
        in_fp8 = narrow[f"{name} precision=fp8 scaling=tensor"]["total_us"]
        print(
            f"{name:34} {row['total_us']:7.0f} us. fp8: estimated {row['precision_saves_us']:.0f}, "
            f"saved {row['total_us'] - in_fp8:.0f}. tune: up to {row['tuning_saves_us'] or 0:.0f}, "
            f"saved {row['total_us'] - tuned[name]['total_us']:.0f}"
        )
    vocabulary = {"n": 4096, "k": 768, "trans": "TN", "precisions": "bf16"}
    odd = product.run([{"m": m, "workload": str(m), **vocabulary} for m in (50257, 50304)])
    before, after = (totals(odd)[name] for name in ("50257", "50304"))
    saved = before["total_us"] - after["total_us"]
    print(f"{before['advice']}: up to {before['padding_saves_us']:.0f} us, saved {saved:.0f}")
    table = product.tune(DEEPSEEK, "--budget", "40s")
    tuned = totals(product.run(DEEPSEEK, tuning=str(table.path)))
    for name, row in totals(product.run(DEEPSEEK)).items():
        saved = row["total_us"] - tuned[name]["total_us"]
        print(f"{name:46} tune: up to {row['tuning_saves_us']:.0f}, saved {saved:.0f}")


def every():
    """The other bundled models, in inference and in training. No case may be wrong or fail."""
    for shape in (
        {"model": ["qwen3-32b", "qwen3-235b-a22b"], "tokens": [1, 300], "tp": 8, "ep": 8},
        {"model": "gpt-oss-120b", "tokens": [1, 300], "tp": 8, "precisions": ["bf16", "fp8"]},
        {"model": "deepseek-v3", "tokens": [1, 3], "tp": 8, "ep": 8},
        {"model": ["llama-3.1-70b", "deepseek-v3"], "tokens": 1000, "tp": 8, "pass": "training"},
    ):
        outcome = product.run([shape])
        print(f"{shape}: {statuses(outcome)} in {outcome.seconds:.1f} s")


def main():
    print(torch_peer.card())
    parts = {each.__name__: each for each in (deepseek, advice, every)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()

"""Profiles small real models, and holds the total of each imported job against the profiler's.

python benchmarks/gpu_traces.py [MODEL ...]

The models are transformers' own, with random weights and fewer layers than their namesakes. The
profiler's time and calls come from PyTorch's own events in memory, never from the trace's file.
"""

import json
import re
import subprocess
import sys

import product
import torch
import transformers
from torch.profiler import ProfilerActivity, profile

WARM_UP_STEPS, STEPS = 3, 5
OPERATORS = re.compile(r"aten::_?(mm|addmm|bmm|baddbmm|grouped_mm)")
KERNELS = re.compile(r"nvjet|gemm|gemv|splitKreduce|Cijk_", re.IGNORECASE)
LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
QWEN3_30B = {
    "hidden_size": 2048,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "vocab_size": 151936,
}


def built(config, sequences, length):
    """Return a model in bf16 on the GPU, and tokens for it."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        return model, torch.randint(config.vocab_size, (sequences, length))


def decode(config, sequences):
    model, prompt = built(config, sequences, 128)
    with torch.no_grad():
        cache = model.eval()(prompt, use_cache=True).past_key_values
    return torch.no_grad()(lambda: model(prompt[:, -1:], past_key_values=cache, use_cache=True))


def prefill(config, sequences, length):
    model, tokens = built(config, sequences, length)
    model.eval()
    return torch.no_grad()(lambda: model(tokens, use_cache=False, logits_to_keep=1))


def training(config, sequences, length):
    model, tokens = built(config, sequences, length)
    model.train()
    return lambda: model(tokens, labels=tokens, use_cache=False).loss.backward()


def llama():
    return transformers.LlamaConfig(num_hidden_layers=4, **LLAMA_8B)


def qwen3_moe():
    return transformers.Qwen3MoeConfig(num_hidden_layers=4, **QWEN3_30B)


#: For each model: what makes its step, the backend that is judged, and the error that is allowed.
MODELS = {
    "llama-decode": (lambda: decode(llama(), 16), "auto", 0.03),
    "llama-training": (lambda: training(llama(), 2, 1024), "auto", 0.03),
    "gpt2-training": (lambda: training(transformers.GPT2Config(), 8, 512), "auto", 0.03),
    "moe-prefill": (lambda: prefill(qwen3_moe(), 2, 1024), "torch", 0.10),
}


def profiled(step, trace):
    """Write the trace, and return its GEMM calls, their time, and that of GEMM kernels by name."""
    for _ in range(WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], record_shapes=True) as p:
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
    p.export_chrome_trace(str(trace))
    calls = [each for each in p.events() if OPERATORS.fullmatch(each.name) and each.kernels]
    on_device = [each for each in p.events() if each.device_type.name == "CUDA"]
    by_name_us = sum(each.device_time for each in on_device if KERNELS.search(each.name))
    return len(calls), sum(kernel.duration for each in calls for kernel in each.kernels), by_name_us


def said_by(*arguments):
    command = [sys.executable, "-P", "-m", "runner", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stderr + done.stdout


def ran(job, backend):
    """Run the job on a backend, and return its calls, its total time and its log."""
    own = job.with_name(f"{job.stem}-{backend}.yaml")
    own.write_text(f"{job.read_text()}backends: {backend}\n")
    log = own.with_suffix(".jsonl")
    rows = product.command("run", own, "-o", log).data
    assert all(row["status"] == "ok" for row in rows), [row["reason"] for row in rows]
    total_us = sum(row["calls"] * row["time_us"] for row in rows)
    return sum(row["calls"] for row in rows), total_us, log


def measure(name):
    make_step, judged, allowed = MODELS[name]
    trace, job, app = (product.FOLDER / (name + end) for end in (".json.gz", ".yaml", ".jsonl"))
    calls, their_us, by_name_us = profiled(make_step(), trace)
    torch.cuda.empty_cache()
    print(
        f"\n{name}: {calls} calls, {their_us:,.0f} us; kernels named as GEMMs, {by_name_us:,.0f} us"
    )
    print(said_by("import", trace, "-o", job), end="")
    logs = {}
    for backend in ("auto", "torch"):
        our_calls, our_us, logs[backend] = ran(job, backend)
        error = our_us / their_us - 1
        holds = our_calls == calls and abs(error) <= allowed
        verdict = f": {product.verdict(holds)}" if backend == judged else ""
        print(f"  {backend}: {our_calls} calls, {our_us:,.0f} us, {error:+.1%}{verdict}")
    said_by("import", trace, "-o", app)
    rows = [row for row in map(json.loads, app.read_text().splitlines()) if "time_us" in row]
    logged_us = sum(row["calls"] * row["time_us"] for row in rows)
    counts = product.command("compare", logs[judged], app).data["summary"]["counts"]
    is_paired = not (counts["missing"] or counts["new"] or counts["incomparable"])
    holds = is_paired and abs(logged_us / their_us - 1) < 1e-3
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)
    print(f"  as a log: {logged_us:,.0f} us; compare gives {verdicts}: {product.verdict(holds)}")


def main():
    card = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    print(f"{card}, transformers {transformers.__version__}")
    product.FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or MODELS:
        measure(name)


if __name__ == "__main__":
    main()

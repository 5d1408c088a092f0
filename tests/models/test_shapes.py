"""A model's GEMMs. The sizes are those that vLLM's and AITER's own tables list."""

import json
import random

import pytest

import runner
from runner.bundled import bundled_models
from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job
from runner.planning.planner import with_backends

from support import call

#: For each weight: its calls, and outputs x inputs on one GPU and on one of eight.
WORKED = {
    "llama-3.1-70b": """
        qkv 80 10240x8192 1280x8192; output 80 8192x8192 8192x1024;
        gate_up 80 57344x8192 7168x8192; down 80 8192x28672 8192x3584;
        logits 1 128256x8192 16032x8192""",
    "qwen3-32b": """
        qkv 64 10240x5120 1280x5120; output 64 5120x8192 5120x1024;
        gate_up 64 51200x5120 6400x5120; down 64 5120x25600 5120x3200;
        logits 1 151936x5120 18992x5120""",
    "qwen3-235b-a22b": """
        qkv 94 9216x4096 1280x4096; output 94 4096x8192 4096x1024;
        expert gate_up 94 3072x4096 384x4096; expert down 94 4096x1536 4096x192;
        router 94 128x4096 128x4096; logits 1 151936x4096 18992x4096""",
    "gpt-oss-120b": """
        qkv 36 5120x2880 640x2880; output 36 2880x4096 2880x512;
        expert gate_up 36 5760x2880 720x2880; expert down 36 2880x2880 2880x360;
        router 36 128x2880 128x2880; logits 1 201088x2880 25136x2880""",
    "deepseek-v3": """
        qkv_a 61 2112x7168 2112x7168; q_b 61 24576x1536 3072x1536;
        kv_b 61 32768x512 4096x512; output 61 7168x16384 7168x2048;
        gate_up 3 36864x7168 4608x7168; down 3 7168x18432 7168x2304;
        expert gate_up 58 4096x7168 512x7168; expert down 58 7168x2048 7168x256;
        shared gate_up 58 4096x7168 512x7168; shared down 58 7168x2048 7168x256;
        router 58 256x7168 256x7168; logits 1 129280x7168 16160x7168""",
}
BILLIONS = dict(zip(WORKED, (70.552, 32.761, 235.093, 116.789, 671.025), strict=True))
TINY = {
    "model_type": "llama",
    "dtype": "bfloat16",
    **{"hidden_size": 64, "num_hidden_layers": 6, "vocab_size": 1000},
    **{"num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 96},
}


def sizes(row):
    return row["m"], row["n"], row["k"]


def billions(rows):
    """The weights, and an embedding as large as the logits' weight."""
    every = [*rows.values(), rows["logits"]]
    counts = (r["m"] * r["k"] * r["calls"] * (r["experts"] or 1) * r["batch"] for r in every)
    return round(sum(counts) / 1e9, 3)


def bundled(name):
    return json.loads(bundled_models()[name].read_text())


def test_every_bundled_model_is_worked():
    assert bundled_models().keys() == WORKED.keys()


@pytest.mark.parametrize("name", WORKED)
@pytest.mark.parametrize(("tp", "column"), [(1, 2), (8, 3)])
def test_the_worked_models_have_their_shapes(gemms, name, tp, column):
    lines = [line.strip().rsplit(" ", 3) for line in WORKED[name].split(";")]
    rows = gemms(name, tp=tp)
    found = {label: (str(r["calls"]), f"{r['m']}x{r['k']}") for label, r in rows.items()}
    assert found == {line[0]: (line[1], line[column]) for line in lines}
    assert {row["trans"] for row in rows.values()} == {"TN"}
    assert {row["n"] for row in rows.values() if not row["experts"]} == {48}


@pytest.mark.parametrize("name", WORKED)
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_the_weights_add_up_to_the_models_size(gemms, name, phase):
    assert billions(gemms(name, phase=phase)) == BILLIONS[name]


def test_kimi_k2_adds_up(gemms, save):
    changes = {"num_attention_heads": 64, "n_routed_experts": 384, "vocab_size": 163840}
    kimi = bundled("deepseek-v3") | changes | {"model_type": "kimi_k2", "first_k_dense_replace": 1}
    assert billions(gemms(save(kimi))) == 1026.407


@pytest.mark.parametrize(
    ("settings", "experts", "shape"),
    [
        ({"tp": 8}, 256, (512, 48 * 8, 7168)),
        ({"tp": 8, "ep": 8}, 32, (4096, 48, 7168)),
        # Eight copies of attention each send an eighth of their tokens' choices here.
        ({"ep": 8}, 32, (4096, 48 * 8, 7168)),
        ({"tp": 8, "ep": 2}, 128, (1024, 48 * 4, 7168)),
        ({"ep": 3}, 86, (4096, 387, 7168)),
    ],
)
def test_experts_are_cut_or_dealt_out(gemms, settings, experts, shape):
    rows = gemms("deepseek-v3", **settings)
    row = rows["expert gate_up"]
    assert (row["op"], row["routing"], row["experts"]) == ("grouped_gemm", "random", experts)
    assert sizes(row) == shape
    assert rows["shared gate_up"]["m"] == 4096 // settings.get("tp", 1)


def test_one_token_reads_only_its_own_experts(gemms):
    groups = gemms("deepseek-v3", tokens=1)["expert down"]["group_sizes"]
    assert sorted(filter(None, groups)) == [1] * 8


def test_decode_has_two_batches_in_place_of_kv_b(gemms):
    rows = gemms("deepseek-v3", tp=8, phase="decode")
    found = [
        (*sizes(rows[key]), rows[key]["batch"], rows[key]["precision"]) for key in ("k_b", "v_b")
    ]
    assert found == [(512, 48, 128, 16, "bf16"), (128, 48, 512, 16, "bf16")]
    assert "kv_b" not in rows


def test_uncompressed_queries_read_the_hidden_state(gemms, save):
    rows = gemms(save(bundled("deepseek-v3") | {"q_lora_rank": None}))
    assert [sizes(rows[key]) for key in ("kv_a", "q")] == [(576, 48, 7168), (24576, 48, 7168)]


def test_the_logits_have_a_row_for_each_sequence(gemms):
    rows = gemms("qwen3-32b", sequences=3)
    assert (rows["logits"]["n"], rows["qkv"]["n"]) == (3, 48)


def test_training_adds_two_gradients(gemms):
    rows = gemms("llama-3.1-70b", tp=8, sequences=1, **{"pass": "training"})
    found = {key: (*sizes(row), row["trans"]) for key, row in rows.items() if "qkv" in key}
    assert found == {
        "qkv forward": (1280, 48, 8192, "TN"),
        "qkv input gradient": (8192, 48, 1280, "NN"),
        "qkv weight gradient": (8192, 1280, 48, "NT"),
    }
    assert rows["logits forward"]["n"] == 48


def test_fp8_training_runs_as_tn_and_experts_differ_in_k(gemms):
    rows = gemms("deepseek-v3", tp=8, **{"pass": "training"})
    found = [(row["trans"], row["scaling"]) for key, row in rows.items() if key.startswith("q_b")]
    assert found == [("TN", "block"), ("TN", "block"), ("TN", "block_1d")]
    row = rows["expert down weight gradient"]
    assert (*sizes(row), row["ragged"], row["precision"]) == (256, 7168, 384, "k", "bf16")


@pytest.mark.parametrize(
    ("changes", "biased"),
    [
        ({}, ""),
        ({"attention_bias": True}, "qkv output"),
        ({"mlp_bias": True}, "gate_up down"),
        ({"model_type": "mistral", "attention_bias": True}, ""),
        ({"model_type": "qwen2"}, "qkv"),
        ({"model_type": "phi"}, "qkv output up down logits"),
        ({"model_type": "gpt_oss"}, "qkv output router"),
    ],
)
def test_biases_follow_the_family(gemms, save, changes, biased):
    rows = gemms(save(TINY | changes))
    assert {key for key, row in rows.items() if row["epilogue"] == "bias"} == set(biased.split())


def test_gpt2_has_keys_of_its_own(gemms, save):
    config = {"model_type": "gpt2", "n_embd": 1024, "n_layer": 24, "n_head": 16, "n_inner": None}
    rows = gemms(save(config | {"vocab_size": 50257}))
    assert {key: (row["m"], row["k"], row["calls"]) for key, row in rows.items()} == {
        "qkv": (3072, 1024, 24),
        "output": (1024, 1024, 24),
        "up": (4096, 1024, 24),
        "down": (1024, 4096, 24),
        "logits": (50304, 1024, 1),
    }


def test_a_nested_config_takes_its_familys_defaults_and_says_so(plan, save):
    text = {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    name = save({"model_type": "gemma3", "torch_dtype": "float16", "text_config": text})
    done = plan({"model": name, "tokens": 2})
    assert [row["m"] for row in done.json] == [(8 + 2 * 4) * 256, 2560, 20480, 2560, 262208]
    assert {row["precision"] for row in done.json} == {"fp16"}
    assert "num_attention_heads 8" in done.err and "only its language model" in done.err


@pytest.mark.parametrize(
    ("changes", "sparse", "dense_m", "shared_m"),
    [
        ({"model_type": "mixtral", "num_local_experts": 4}, 6, None, None),
        (
            {"model_type": "qwen3_moe", "decoder_sparse_step": 2, "mlp_only_layers": [3]},
            2,
            192,
            None,
        ),
        ({"model_type": "qwen3_moe", "shared_expert_intermediate_size": 40}, 6, None, 80),
        ({"model_type": "llama4_text", "interleave_moe_layer_step": 2}, 3, 32768, 192),
        ({"model_type": "llama4_text", "moe_layers": [0], "intermediate_size_mlp": 8}, 1, 16, 192),
        (
            {"model_type": "deepseek_v3", "first_k_dense_replace": 1, "moe_layer_freq": 2},
            2,
            192,
            4096,
        ),
    ],
)
def test_each_family_says_which_layers_have_experts(
    gemms, save, changes, sparse, dense_m, shared_m
):
    rows = gemms(save(TINY | changes))
    dense, shared = rows.get("gate_up", {}), rows.get("shared gate_up", {})
    assert (rows["router"]["calls"], dense.get("calls", 0)) == (sparse, 6 - sparse)
    assert (dense.get("m"), shared.get("m")) == (dense_m, shared_m)
    assert ("shared gate" in rows) == ("shared_expert_intermediate_size" in changes)


def test_the_gpus_together_do_the_work_of_one(gemms, save):
    rng = random.Random(0)
    for _ in range(15):
        tp, kv_heads = rng.choice([2, 4, 8]), rng.choice([8, 16])
        config = TINY | {"num_key_value_heads": kv_heads, "head_dim": rng.choice([16, 80])}
        config |= {"num_attention_heads": kv_heads * rng.randint(1, 4), "vocab_size": 64 * 50}
        name = save(config | {"intermediate_size": 8 * rng.randint(1, 99)})
        whole, part = gemms(name), gemms(name, tp=tp)
        for key, row in whole.items():
            assert row["m"] * row["k"] == tp * part[key]["m"] * part[key]["k"]


def test_a_gemm_that_two_workloads_share_runs_once(plan):
    rows = plan({"model": "qwen3-32b", "tokens": [8, 16], "sequences": 1}).json
    (logits,) = [row for row in rows if row["label"] == "logits"]
    assert len(rows) == 9 and logits["workload_calls"] == [1, 1] and logits["workload"] == ""
    assert logits["workloads"] == [f"qwen3-32b tokens={n} tp=1 sequences=1" for n in (8, 16)]


def test_settings_are_inherited_and_those_of_plain_shapes_passed_over(plan):
    top = {"tokens": 4, "tp": [1, 2], "ep": [1, 2], "layout": "row", "k": 7, "cache": "hot"}
    rows = plan({"model": "qwen3-32b"}, {"m": 3, "n": 5}, precisions="fp16", **top).json
    names = {name for row in rows for name in row["workloads"] or ()}
    assert names == {f"qwen3-32b tokens=4 tp={tp} precision=fp16" for tp in (1, 2)}
    assert {(row["cache"], row["precision"]) for row in rows} == {("hot", "fp16")}
    assert sizes(rows[0]) == (10240, 4, 5120) and sizes(rows[-1]) == (5, 3, 7)


def test_a_backend_named_twice_does_not_double_the_calls(gemms, plan):
    assert gemms("qwen3-32b", backends=["auto", "numpy"])["qkv"]["calls"] == 64
    assert plan({"size": 8, "calls": 5, "backends": ["auto", "numpy"]}).json[0]["calls"] == 5


@pytest.mark.parametrize(
    ("name", "arch", "label", "shape"),
    [
        ("deepseek-v3", "H200", "qkv_a", (2112, 4, 7168)),
        ("deepseek-v3", "H200", "logits", (16160, 1, 7168)),
        ("deepseek-v3", "cpu", "qkv_a", (2112, 1, 7168)),
        ("gpt-oss-120b", "MI355X", "expert down", (2880, 16, 384)),
    ],
)
def test_sizes_are_padded_only_where_the_library_needs_it(gemms, name, arch, label, shape):
    rows = gemms(name, arch, tokens=1, tp=8)
    assert {row["status"] for row in rows.values()} == {"planned"}
    assert sizes(rows[label]) == shape
    assert ("padded" in " ".join(rows[label]["notes"])) == (shape[1] > 1)


def test_padding_reads_no_further_expert_and_can_be_turned_off(gemms):
    given, padded = (
        gemms("gpt-oss-120b", arch, tokens=1)["expert down"] for arch in ("cpu", "gfx950")
    )
    assert list(map(bool, given["group_sizes"])) == list(map(bool, padded["group_sizes"]))
    assert gemms("deepseek-v3", "H200", tokens=1, pad_sizes=False)["q_b"]["status"] == "unsupported"


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({"model_type": "nemotron_h"}, {}, ["'nemotron_h'", "trace"]),
        ({"attn_output_gate": True}, {}, ["attn_output_gate", "trace"]),
        ({"model_type": "deepseek_v3", "index_n_heads": 64}, {}, ["index_n_heads", "trace"]),
        ({"num_local_experts": 8}, {}, ["num_local_experts", "trace"]),
        ({"layer_types": ["full_attention", "mamba"]}, {}, ["'mamba'"]),
        ({"model_type": None}, {}, ["no model_type"]),
        ({"hidden_size": "wide"}, {}, ["hidden_size is the text 'wide'"]),
        ({"num_hidden_layers": 10**9}, {}, ["1,024"]),
        ({}, {"tp": 3}, ["tp: 3 GPUs", "1, 2, 4, 8"]),
        ({"num_attention_heads": 12, "num_key_value_heads": 4}, {"tp": 6}, ["key and value"]),
        ({"model_type": "mixtral"}, {"ep": 16}, ["ep: 16 GPUs cannot share 8 experts"]),
        ({"model_type": "mixtral"}, {"ep": 3, "tp": 2}, ["multiple"]),
        ({}, {"m": 4}, ["m does not apply"]),
        ({}, {"scaling": "row"}, ["scaling needs precisions"]),
        ({}, {"tokens": {"from": 1, "to": 10**6, "step": 1}}, ["the limit is 1,000,000"]),
        ({}, {"model": "deepseek-v33"}, ["Did you mean deepseek-v3?"]),
        ({}, {"model": "meta-llama/Llama-2-7b"}, ["Nothing is downloaded"]),
    ],
)
def test_what_would_give_wrong_shapes_is_refused(plan, save, changes, settings, words):
    done = plan({"model": save(TINY | changes), "tokens": 4, **settings})
    assert done.code == 2 and "job.yaml:1:" in done.err
    assert all(word in done.err for word in words), done.err


def test_mistakes_in_the_job_are_named(plan):
    assert "needs tokens" in plan({"model": "qwen3-32b"}).err
    assert "tp applies only to a model" in plan({"size": 8, "tp": 2}).err
    assert "tp has no effect" in plan({"size": 8}, tp=2).err
    decode = {"model": "deepseek-v3", "tokens": 8, "phase": "decode"}
    assert "warning" not in plan(decode).err and "is ignored" in plan(decode, sequences=2).err
    twice = [{"model": "qwen3-32b", "tokens": 1}] * 2
    assert "already makes the workload" in plan(*twice).err


def test_a_model_in_hugging_faces_cache_has_its_own_name(gemms, save):
    rows = gemms(save(TINY, "hub/models--Org--Tiny-1B/snapshots/0a1b2c"))
    assert rows["qkv"]["workload"] == "Tiny-1B tokens=48 tp=1"


@pytest.mark.parametrize("backends", [[], ["numpy"]])
def test_a_frozen_job_keeps_its_models(plan, save, folder, backends):
    name = save(TINY, hf_quant_config={"quantization": {"quant_algo": "FP8"}})
    plan({"model": [name, "qwen3-32b"]}, tokens=[1, 2], sequences=1)
    job = with_backends(load_job("job.yaml"), backends)
    frozen = freeze_job(job, folder / "frozen")
    (folder / name / "config.json").unlink()
    assert load_job(frozen).cases == job.cases and job.cases[0].problem.precision.name == "fp8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_import_writes_a_job_that_names_the_model(save, folder, encoding):
    config = folder / save(TINY, "a: b") / "config.json"
    config.write_text(config.read_text(), encoding, newline="\r\n")
    assert call("import", config, "-o", "jobs/tiny.yaml", "--precision", "fp16").code == 0
    cases = load_job("jobs/tiny.yaml").cases
    assert {case.workload for case in cases} == {
        f"a: b tokens={step} precision=fp16"
        for step in (
            "1 tp=1 phase=decode",
            "64 tp=1 phase=decode",
            "4096 tp=1 sequences=1 phase=prefill",
        )
    }
    assert "-o NAME.yaml" in call("import", config, "-o", "tiny.jsonl").err


def test_import_refuses_an_unknown_family_and_writes_nothing(save, folder):
    done = call("import", save({"model_type": "qwen3_next"}), "-o", "job.yaml")
    assert done.code == 2 and "'qwen3_next'" in done.err and not (folder / "job.yaml").exists()


def test_a_config_in_place_of_a_job_is_pointed_to_import(save):
    done = call("validate", f"{save(TINY)}/config.json")
    assert done.code == 2 and "gemm-runner import tiny/config.json" in done.err


def test_a_workload_is_named_with_its_phase_if_the_job_gives_one():
    def names(**keys):
        job = runner.load_job({"shapes": [{"model": "qwen3-32b", "tokens": 8, **keys}]})
        return {case.workload.removeprefix("qwen3-32b tokens=8 tp=1") for case in job.cases}

    assert names() == {""}
    assert names(phase=["prefill", "decode"]) == {" phase=prefill", " phase=decode"}
    assert names(phase="prefill", **{"pass": "training"}) == {" pass=training"}

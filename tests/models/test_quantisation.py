"""The types in which a checkpoint's weights are timed."""

import pytest

MODEL = {
    "model_type": "qwen3_moe",
    "torch_dtype": "float16",
    **{"hidden_size": 256, "num_hidden_layers": 12, "vocab_size": 1024, "num_experts": 8},
    **{"num_attention_heads": 4, "num_key_value_heads": 4, "num_experts_per_tok": 2},
    **{"intermediate_size": 512, "moe_intermediate_size": 384},
}
FP8 = {"quant_method": "fp8", "activation_scheme": "static"}


def tensors(weights, inputs, targets=("Linear",)):
    def scheme(words):
        kind, bits, strategy, *size = words.split()
        own = {"type": kind, "num_bits": int(bits), "strategy": strategy}
        return own | {"group_size": int(size[0]) if size else None, "block_structure": [128, 128]}

    group = {"targets": targets, "weights": scheme(weights)}
    group["input_activations"] = inputs and scheme(inputs)
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


def quark(dtype, qscheme, size=None):
    scheme = {"dtype": dtype, "qscheme": qscheme, "group_size": size}
    return {
        "quant_method": "quark",
        "global_quant_config": {"weight": scheme, "input_tensors": scheme},
    }


@pytest.fixture
def types(plan, save):
    """The precision and scaling of each label's layers, and the warnings."""

    def types(quantisation, **settings):
        name = save(MODEL | {"quantization_config": quantisation})
        done = plan({"model": name, "tokens": 16, **settings})
        found = {}
        for row in done.json if done.code == 0 else ():
            own = found.setdefault(row["label"], {})
            own[f"{row['precision']} {row['scaling']}"] = row["calls"]
        return found, done.err

    return types


@pytest.mark.parametrize(
    ("quantisation", "expected", "words"),
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, "fp8_block block", ""),
        (FP8, "fp8 tensor", ""),
        ({"quant_method": "fp8", "activation_scheme": "dynamic"}, "fp8 tensor", "some engines"),
        ({"quant_method": "fbgemm_fp8"}, "fp8 row", ""),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "nvfp4 nv", ""),
        ({"quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}, "fp8 row", ""),
        ({"quant_algo": "MXFP8"}, "mxfp8 mx", ""),
        ({"quant_algo": "W4A16_NVFP4"}, "fp16 none", "only its weights"),
        ({"quant_method": "awq", "bits": 4}, "fp16 none", "only its weights"),
        (tensors("float 8 channel", "float 8 token"), "fp8 row", ""),
        (tensors("float 8 tensor", "float 8 tensor"), "fp8 tensor", ""),
        (tensors("float 8 block", "float 8 group 128"), "fp8_block block", ""),
        (tensors("float 4 group 32", "float 4 group 32"), "mxfp4 mx", ""),
        (tensors("float 4 tensor_group 16", "float 4 tensor_group 16"), "nvfp4 nv", ""),
        (tensors("int 8 channel", "int 8 token"), "int8 none", "int32"),
        (tensors("float 8 channel", None), "fp16 none", "only its weights"),
        (quark("fp4", "per_group", 32), "mxfp4 mx", ""),
        (quark("fp8_e4m3", "per_tensor"), "fp8 tensor", ""),
    ],
)
def test_each_scheme_has_its_types(types, quantisation, expected, words):
    found, warnings = types(quantisation)
    assert found["qkv"] == found["expert down"] == {expected: 12}
    assert (found["router"], found["logits"]) == ({"fp16 none": 12}, {"fp16 none": 1})
    assert words in warnings if words else "warning" not in warnings


@pytest.mark.parametrize(
    ("key", "entries", "qkv", "experts"),
    [
        ("modules_to_not_convert", ["model.layers.*.self_attn"], 0, 12),
        ("modules_to_not_convert", ["gate", "model.layers.0.mlp.gate", "lm_head"], 12, 12),
        ("ignored_layers", ["model.layers.1.self_attn.k_proj"], 11, 12),
        ("exclude_modules", ["model.layers.1.*"], 11, 11),
        ("exclude_modules", ["model.layers.1*"], 9, 9),
        ("exclude", ["language_model.model.layers.2.mlp"], 12, 11),
        ("ignore", [r"re:.*layers\.(3|4)\.self_attn.*"], 10, 12),
        ("ignore", ["re:.*mlp.gate$", "re:.*shared_expert.*"], 12, 12),
    ],
)
def test_excluded_layers_stay_in_16_bits(types, key, entries, qkv, experts):
    found, _ = types(FP8 | {key: entries})
    counts = [found[label].get("fp8 tensor", 0) for label in ("qkv", "expert gate_up")]
    assert counts == [qkv, experts] and sum(found["qkv"].values()) == 12


@pytest.mark.parametrize(
    "quantisation",
    [
        {"quant_method": "mxfp4"},
        tensors("float 4 group 32", "float 4 group 32", ["re:.*experts.*"]),
    ],
)
def test_some_checkpoints_quantise_only_their_experts(types, quantisation):
    found, _ = types(quantisation)
    assert (found["qkv"], found["expert down"]) == ({"fp16 none": 12}, {"mxfp4 mx": 12})


def test_mixed_precision_lists_each_module(types):
    layers = {"model.layers.0.mlp.experts": "NVFP4", "model.layers.5.self_attn.o_proj": "FP8"}
    listed = {name: {"quant_algo": algorithm} for name, algorithm in layers.items()}
    found, _ = types({"quant_algo": "MIXED_PRECISION", "quantized_layers": listed})
    assert found["expert down"] == {"nvfp4 nv": 1, "fp16 none": 11}
    assert found["output"] == {"fp8 tensor": 1, "fp16 none": 11}


@pytest.mark.parametrize(
    ("quantisation", "words"),
    [
        ({"quant_method": "hqq"}, "quant_method 'hqq'"),
        ({"quant_method": "fp8", "weight_block_size": [64, 64]}, "[64, 64]"),
        (tensors("int 4 group 128", "float 8 token"), "int4 by group"),
        (FP8 | {"ignore": ["re:(a+)+$"]}, "too complex"),
        (FP8 | {"ignore": [f"layers.{n}.*" for n in range(1001)]}, "over 1,000 patterns"),
        (FP8 | {"ignore": "lm_head"}, "not a list"),
        ("fp8", "not a mapping"),
    ],
)
def test_what_is_not_understood_is_refused_unless_the_job_sets_types(types, quantisation, words):
    found, message = types(quantisation)
    assert not found and words in message and "precisions: bf16" in message
    found, _ = types(quantisation, precisions="bf16")
    assert found["qkv"] == {"bf16 none": 12}


def test_a_split_through_the_blocks_of_scales_is_warned_of(types):
    blocks = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    assert "a width of 192" in types(blocks, tp=2)[1]
    assert "warning" not in types(blocks, tp=2, ep=2)[1]

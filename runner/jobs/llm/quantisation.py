"""Reads a checkpoint's quantisation: in which types each of its weights is multiplied."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from runner.jobs.llm.files import ModelError
from runner.jobs.llm.module_names import ModuleList, full_names, stretches_of
from runner.jobs.llm.weights import Weight
from runner.words import quoted


class Scheme(NamedTuple):
    """How a quantised weight is timed."""

    #: A job's name for the precision. None for the type of the weights that are not quantised.
    precision: str | None = None
    scaling: str = "none"
    #: How that differs from what an engine may run.
    note: str = ""


UNQUANTISED = Scheme()
_WEIGHT_ONLY = Scheme(
    note="only its weights are quantised, and engines run those in kernels of their own. "
    "The 16-bit GEMM is timed in their place"
)
_FP8_TENSOR, _FP8_ROW = Scheme("fp8", "tensor"), Scheme("fp8", "row")
_FP8_BLOCK = Scheme("fp8_block", "block")
_MXFP8, _MXFP4, _NVFP4 = Scheme("mxfp8", "mx"), Scheme("mxfp4", "mx"), Scheme("nvfp4", "nv")
_INT8 = Scheme("int8", note="int8 is timed with an int32 output, and without its scales")
_BY_MODELOPT_NAME = {
    "FP8": _FP8_TENSOR,
    "FP8_PER_CHANNEL_PER_TOKEN": _FP8_ROW,
    "FP8_PB_WO": _FP8_BLOCK._replace(note="FP8_PB_WO is taken to quantise the activations too"),
    "MXFP8": _MXFP8,
    "NVFP4": _NVFP4,
    "W4A16_NVFP4": _WEIGHT_ONLY,
    "W4A16_AWQ": _WEIGHT_ONLY,
}
_EXCLUSION_KEYS = (
    *("modules_to_not_convert", "ignored_layers", "ignore", "exclude", "exclude_modules"),
    "llm_int8_skip_modules",
)
_MOST_GROUPS = 64

#: Gives a weight's scheme, from the names that it may have in one layer.
_Chooser = Callable[[Sequence[str]], Scheme]


class Quantisation:
    """A checkpoint's ``quantization_config``. Raises ModelError for one that is not understood."""

    def __init__(self, config: Any) -> None:
        config = _mapping(config, "quantization_config")
        self._choose = _chooser(config) if config else None
        lists = (key for key in _EXCLUSION_KEYS if config.get(key))
        self._excluded = [ModuleList(config[key], key) for key in lists]
        self._known: dict[tuple[int, tuple[str, ...]], Scheme] = {}

    def scheme_of(self, weight: Weight, layer: int) -> Scheme:
        if not self._choose or not weight.modules:
            return UNQUANTISED
        key = layer, weight.modules
        if key not in self._known:
            names = full_names(*key)
            is_excluded = any(each.has_any(names) for each in self._excluded)
            self._known[key] = UNQUANTISED if is_excluded else self._choose(names)
        return self._known[key]


def _mapping(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ModelError(f"{key} is {quoted(value)}, not a mapping")
    return value


def _unknown(what: str, value: Any) -> ModelError:
    return ModelError(f"gemm-runner does not know the {what} {quoted(value)}")


def _chooser(config: Mapping[str, Any]) -> _Chooser:
    method = str(config.get("quant_method") or "").lower()
    if algorithm := config.get("quant_algo"):
        if algorithm == "MIXED_PRECISION":
            return _by_listed_layer(_mapping(config.get("quantized_layers"), "quantized_layers"))
        return _always(_modelopt(algorithm))
    if method == "fp8":
        return _always(_fp8(config))
    if method == "fbgemm_fp8":
        return _always(_FP8_ROW)
    if method == "mxfp4":
        return _mxfp4_experts
    if method == "compressed-tensors":
        return _by_group(_mapping(config.get("config_groups") or {}, "config_groups"))
    if method == "quark":
        return _by_quark_pattern(config)
    if method in ("awq", "gptq") or (method == "bitsandbytes" and config.get("load_in_4bit")):
        return _always(_WEIGHT_ONLY)
    raise _unknown("quant_method", method or "(none)")


def _always(scheme: Scheme) -> _Chooser:
    return lambda names: scheme


def _modelopt(algorithm: Any) -> Scheme:
    if str(algorithm).upper() not in _BY_MODELOPT_NAME:
        raise _unknown("quant_algo", algorithm)
    return _BY_MODELOPT_NAME[str(algorithm).upper()]


def _fp8(config: Mapping[str, Any]) -> Scheme:
    if block := config.get("weight_block_size"):
        return _block_scheme(block)
    if config.get("activation_scheme") == "static":
        return _FP8_TENSOR
    note = "its activations are taken to have one scale; some engines give each token its own"
    return _FP8_TENSOR._replace(note=note)


def _block_scheme(block: Any) -> Scheme:
    if block != [128, 128]:
        raise _unknown("block of scales", block)
    return _FP8_BLOCK


def _mxfp4_experts(names: Sequence[str]) -> Scheme:
    if ".experts." not in names[0]:
        return UNQUANTISED
    note = "its experts are timed with MXFP4 activations; some engines keep those in bf16 or FP8"
    return _MXFP4._replace(note=note)


def _by_listed_layer(layers: Mapping[str, Any]) -> _Chooser:
    """Return the chooser for ModelOpt's ``MIXED_PRECISION``, which lists each quantised module."""

    def choose(names: Sequence[str]) -> Scheme:
        listed = next((part for name in names for part in stretches_of(name) if part in layers), "")
        if not listed:
            return UNQUANTISED
        return _modelopt(_mapping(layers[listed], listed).get("quant_algo"))

    return choose


def _first_fitting(rules: Sequence[tuple[ModuleList, Scheme]], otherwise: Scheme) -> _Chooser:
    if len(rules) > _MOST_GROUPS:
        raise ModelError(f"it has {len(rules):,} groups of layers; the limit is {_MOST_GROUPS}")
    return lambda names: next((scheme for each, scheme in rules if each.has_any(names)), otherwise)


def _by_group(groups: Mapping[str, Any]) -> _Chooser:
    """Return the chooser for compressed-tensors. A group that names modules wins over Linear."""
    rules, otherwise = [], UNQUANTISED
    for name, given in groups.items():
        group = _mapping(given, name)
        targets, scheme = group.get("targets") or ["Linear"], _compressed_tensors(group)
        rules.append((ModuleList(targets, "targets"), scheme))
        if "Linear" in targets:
            otherwise = scheme
    return _first_fitting(rules, otherwise)


def _compressed_tensors(group: Mapping[str, Any]) -> Scheme:
    if not group.get("weights"):
        return UNQUANTISED
    if not group.get("input_activations"):
        return _WEIGHT_ONLY
    weights, inputs = (_mapping(group[key], key) for key in ("weights", "input_activations"))
    kind, input_kind = (f"{each.get('type')}{each.get('num_bits')}" for each in (weights, inputs))
    strategy, size = weights.get("strategy") or "tensor", weights.get("group_size")
    if kind == input_kind == "int8":
        return _INT8
    if kind == input_kind == "float8":
        if strategy == "block":
            return _block_scheme(weights.get("block_structure"))
        if strategy == "channel" or (strategy == "tensor" and inputs.get("strategy") == "token"):
            return _FP8_ROW
        if strategy == "tensor":
            return _FP8_TENSOR
        if size == 32:
            return _MXFP8
    if kind == input_kind == "float4" and size in (16, 32):
        return _NVFP4 if size == 16 else _MXFP4
    raise _unknown("scheme", f"{kind} by {strategy}, on {input_kind} activations")


def _by_quark_pattern(config: Mapping[str, Any]) -> _Chooser:
    own = _mapping(config.get("layer_quant_config") or {}, "layer_quant_config")
    rules = [(ModuleList([glob], "layer_quant_config"), _quark(own[glob])) for glob in own]
    return _first_fitting(rules, _quark(config.get("global_quant_config")))


def _quark(given: Any) -> Scheme:
    config = _mapping(given, "global_quant_config")
    if not config.get("weight"):
        return UNQUANTISED
    if not config.get("input_tensors"):
        return _WEIGHT_ONLY
    weight, inputs = (_mapping(config[key], key) for key in ("weight", "input_tensors"))
    kind, input_kind, scheme = weight.get("dtype"), inputs.get("dtype"), weight.get("qscheme")
    is_mx = scheme == "per_group" and weight.get("group_size") == 32
    if kind == input_kind == "int8":
        return _INT8
    if kind == input_kind == "fp8_e4m3":
        if scheme == "per_block":
            return _block_scheme(weight.get("block_size"))
        if scheme == inputs.get("qscheme") == "per_tensor":
            return _FP8_TENSOR
        if scheme in ("per_tensor", "per_channel"):
            return _FP8_ROW
        if is_mx:
            return _MXFP8
    if kind == input_kind == "fp4" and is_mx:
        return _MXFP4
    raise _unknown("scheme", f"{kind} {scheme}, on {input_kind} activations")

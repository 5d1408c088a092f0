"""Reads the dimensions of a model from its ``config.json``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.jobs.llm.families import (
    EXPERTS_KEY,
    FAMILIES,
    FOREIGN_KEYS,
    OTHER_NAMES,
    PLAIN_LAYER_TYPES,
    Family,
)
from runner.jobs.llm.files import ModelError, files_of, model_name, read_object
from runner.model.routing import MAX_EXPERTS
from runner.words import quoted

MAX_LAYERS = 1024
MAX_WIDTH = 2**24
_USE_A_TRACE = (
    "Its keys would give wrong shapes. Record a PyTorch profiler trace of it with "
    "record_shapes=True, and make a job of that: gemm-runner import trace.json.gz -o job.yaml"
)
_TYPES = {"bfloat16": "bf16", "float16": "fp16", "half": "fp16", "float32": "fp32", "float": "fp32"}


@dataclass(frozen=True, slots=True)
class Experts:
    """The experts of a model. Each is a gated feed-forward layer."""

    count: int
    per_token: int
    width: int
    #: The width of the expert that every token passes through, or 0, and whether it has a gate.
    shared_width: int
    shared_is_gated: bool
    #: The layers that have them, counted from 0. The others are dense.
    layers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class LatentAttention:
    """The ranks and head sizes of latent attention. ``q_rank`` is 0 if q is not compressed."""

    kv_rank: int
    q_rank: int
    nope_size: int
    rope_size: int
    value_size: int


@dataclass(frozen=True, slots=True)
class Transformer:
    """A language model's dimensions."""

    name: str
    family: Family
    hidden: int
    layers: int
    vocabulary: int
    heads: int
    kv_heads: int
    head_size: int
    dense_width: int
    experts: Experts | None
    latent: LatentAttention | None
    #: The labels of the weights that have a bias.
    biased: frozenset[str]
    #: The type of the weights that are not quantised. None if the file names none that we know.
    precision: str | None
    #: What the checkpoint says of its quantisation, as it is. Empty if it says nothing.
    quantisation: Any
    #: What was assumed or left out.
    notes: tuple[str, ...]


class _Keys:
    """A configuration's values, under any of their names, with the family's defaults."""

    def __init__(self, path: Path, given: Mapping[str, Any], family: Family) -> None:
        self._path, self._given, self.defaults = path, given, family.defaults
        #: The sizes that the file left to the family, as ``key value``.
        self.assumed: dict[str, None] = {}

    def get(self, key: str) -> Any:
        names = [name for name in (key, *OTHER_NAMES.get(key, ())) if name in self._given]
        if not names:
            return self.defaults.get(key)
        return next((self._given[name] for name in names if self._given[name] is not None), None)

    def own(self, key: str, otherwise: int) -> int:
        """Return a count that only some families have, or ``otherwise`` for the rest."""
        if key not in self.defaults:
            return otherwise
        return self._checked(key, self.get(key) or otherwise, otherwise, MAX_WIDTH)

    def size(self, key: str, if_null: int | None = None, most: int = MAX_WIDTH) -> int:
        """Return a size of 1 or more, or ``if_null`` where that is given. Raises ModelError."""
        value = self.get(key)
        if value is None and if_null is not None:
            return if_null
        if not self._given.keys() & {key, *OTHER_NAMES.get(key, ())}:
            self.assumed[f"{key} {value}"] = None
        return self._checked(key, value, 1, most)

    def layer_list(self, key: str) -> set[int] | None:
        value = self.get(key) if key in self.defaults else None
        if value is None:
            return None
        if not isinstance(value, list) or any(type(each) is not int for each in value):
            raise ModelError(f"{self._path}: {key} is {quoted(value)}, not a list of layers")
        return set(value)

    def _checked(self, key: str, value: Any, least: int, most: int) -> int:
        if type(value) is not int or not least <= value <= most:
            found = "missing" if value is None else quoted(value)
            if isinstance(value, str):
                found = f"the text {found}"
            raise ModelError(
                f"{self._path}: {key} is {found}; give a whole number from {least} to {most:,}"
            )
        return value


def read_model(path: Path) -> Transformer:
    """Return the model that a ``config.json`` describes. Raises ModelError."""
    outer = read_object(path)
    text = outer["text_config"] if isinstance(outer.get("text_config"), dict) else outer
    family = _family_of(path, outer, text)
    # The type may stand at either level, and so may the quantisation.
    types = {key: outer[key] for key in ("dtype", "torch_dtype") if outer.get(key)}
    keys = _Keys(path, {**types, **text, **({} if _names_type(text) else types)}, family)
    hidden, heads = keys.size("hidden_size"), keys.size("num_attention_heads")
    layers = keys.size("num_hidden_layers", most=MAX_LAYERS)
    experts, latent = _experts(path, keys, family, layers), _latent_attention(keys)
    biased = set(family.biased)
    for key, labels in family.bias_keys.items():
        if keys.get(key):
            biased.update(labels)
    vocabulary, kv_heads = keys.size("vocab_size"), keys.size("num_key_value_heads", heads)
    head_size = keys.size("head_dim", max(hidden // heads, 1))
    dense_width = keys.size(family.dense_width_key, 4 * hidden)
    notes = []
    if keys.assumed:
        notes.append(f"the file leaves these to its family's defaults: {', '.join(keys.assumed)}")
    if text is not outer:
        notes.append("only its language model is counted, not its encoders of images or sound")
    return Transformer(
        name=model_name(path),
        family=family,
        hidden=hidden,
        layers=layers,
        vocabulary=vocabulary,
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        dense_width=dense_width,
        experts=experts,
        latent=latent,
        biased=frozenset(biased),
        precision=_TYPES.get(str(keys.get("dtype")).removeprefix("torch.")),
        quantisation=_quantisation(path, outer, text),
        notes=tuple(notes),
    )


def _names_type(level: Mapping[str, Any]) -> bool:
    return bool(level.get("dtype") or level.get("torch_dtype"))


def _family_of(path: Path, outer: Mapping[str, Any], text: Mapping[str, Any]) -> Family:
    """Return the language model's family. Raises ModelError unless all its layers are known."""
    name = text.get("model_type")
    if name is None and text is not outer and outer.get("model_type"):
        name = f"{outer['model_type']}_text"
    if not isinstance(name, str):
        raise ModelError(f"{path} has no model_type, so it is not a model's config.json")
    if name not in FAMILIES:
        raise ModelError(
            f"{path}: gemm-runner does not know the layers of the family {quoted(name)}. "
            f"{_USE_A_TRACE}. The known families are {', '.join(FAMILIES)}"
        )
    family = FAMILIES[name]
    foreign = [*FOREIGN_KEYS]
    for key in ("kv_lora_rank", EXPERTS_KEY):
        if key not in family.defaults:
            foreign += [key, *OTHER_NAMES.get(key, ())]
    signs = [key for key in foreign if text.get(key)]
    if isinstance(text.get("layer_types"), list):
        signs += [quoted(each) for each in text["layer_types"] if each not in PLAIN_LAYER_TYPES]
    if signs:
        raise ModelError(
            f"{path}: it has {signs[0]}, which a {name} model does not have. {_USE_A_TRACE}"
        )
    return family


def _experts(path: Path, keys: _Keys, family: Family, layers: int) -> Experts | None:
    if EXPERTS_KEY not in family.defaults or keys.get(EXPERTS_KEY) in (None, 0):
        return None
    count, per_token = keys.size(EXPERTS_KEY, most=MAX_EXPERTS), keys.size("num_experts_per_tok")
    if per_token > count:
        raise ModelError(f"{path}: a token uses {per_token} experts, and there are only {count}")
    width = keys.size(family.expert_width_key)
    gated_width = keys.own("shared_expert_intermediate_size", 0)
    shared_width = gated_width or keys.own("n_shared_experts", 0) * width
    sparse = _layers_with_experts(keys, layers)
    return Experts(count, per_token, width, shared_width, bool(gated_width), sparse)


def _layers_with_experts(keys: _Keys, layers: int) -> tuple[int, ...]:
    """Return the layers that have experts. Each family says so with keys of its own."""
    if (listed := keys.layer_list("moe_layers")) is not None:
        return tuple(layer for layer in range(layers) if layer in listed)
    dense = keys.layer_list("mlp_only_layers") or set()
    step = keys.own("decoder_sparse_step", 1) * keys.own("interleave_moe_layer_step", 1)
    first, period = keys.own("first_k_dense_replace", 0), keys.own("moe_layer_freq", 1)
    return tuple(
        layer
        for layer in range(first, layers)
        if (layer + 1) % step == 0 and layer % period == 0 and layer not in dense
    )


def _latent_attention(keys: _Keys) -> LatentAttention | None:
    if "kv_lora_rank" not in keys.defaults:
        return None
    head_sizes = map(keys.size, ("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"))
    return LatentAttention(keys.size("kv_lora_rank"), keys.size("q_lora_rank", 0), *head_sizes)


def _quantisation(path: Path, outer: Mapping[str, Any], text: Mapping[str, Any]) -> Any:
    for level in (outer, text):
        for key in ("quantization_config", "compression_config"):
            if level.get(key):
                return level[key]
    for beside in files_of(path)[1:]:
        content = read_object(beside)
        return content.get("quantization", content)
    return {}

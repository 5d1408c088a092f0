"""The weights that one GPU holds of a model, split and fused as vLLM does it."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.jobs.llm.config import Experts, LatentAttention, Transformer
from runner.jobs.llm.files import ModelError

#: vLLM pads the vocabulary to a multiple of this.
_VOCABULARY_MULTIPLE = 64
#: What the families' checkpoints call the first and the second weight of a feed-forward layer.
_FIRST_NAMES = ("gate_proj", "up_proj", "gate_up_proj", "w1", "fc1", "c_fc")
_SECOND_NAMES = ("down_proj", "w2", "fc2", "c_proj")


@dataclass(frozen=True, slots=True)
class Weight:
    """A linear layer's weight on one GPU, in each of the layers that have it."""

    label: str
    outputs: int
    inputs: int
    layers: tuple[int, ...]
    #: A checkpoint's names for it or its parts, within a layer. Empty if it is never quantised.
    modules: tuple[str, ...] = ()
    #: How many experts the GPU has, each with such a weight.
    experts: int | None = None
    #: How many heads have such a weight, and run as one batch.
    heads: int | None = None
    #: The width of its feed-forward layer on this GPU, if that is only a part of the whole.
    split_width: int | None = None


def weights_of(model: Transformer, tp: int, ep: int, is_decode: bool) -> list[Weight]:
    """Return one GPU's weights, in the order of a step. Raises ModelError for a bad split."""
    every = tuple(range(model.layers))
    if model.latent:
        weights = [*_latent_attention(model, model.latent, every, tp, is_decode)]
    else:
        weights = [*_attention(model, every, tp)]
    sparse = model.experts.layers if model.experts else ()
    if dense := tuple(layer for layer in every if layer not in sparse):
        weights += _feed_forward(model, "", model.family.block_name, model.dense_width, dense, tp)
    if model.experts and sparse:
        weights += _expert_weights(model, model.experts, tp, ep)
    return [*weights, Weight("logits", _vocabulary_share(model.vocabulary, tp), model.hidden, (0,))]


def _share(size: int, parts: int, what: str) -> int:
    """Return one GPU's part of a size. Raises ModelError unless the parts are equal."""
    if size % parts:
        fitting = ", ".join(str(count) for count in range(1, 65) if size % count == 0)
        raise ModelError(
            f"{parts} GPUs cannot evenly divide {what} of {size}; use one of {fitting}", "tp"
        )
    return size // parts


def _vocabulary_share(vocabulary: int, tp: int) -> int:
    """Return one GPU's rows of the logits. Where vLLM's padding will not divide, SGLang's does."""
    padded = vocabulary + -vocabulary % _VOCABULARY_MULTIPLE
    if padded % tp:
        padded = vocabulary + -vocabulary % (_VOCABULARY_MULTIPLE * tp)
    return padded // tp


def _in_attention(*names: str) -> tuple[str, ...]:
    return tuple(f"self_attn.{name}" for name in names)


def _attention(model: Transformer, layers: tuple[int, ...], tp: int) -> Iterator[Weight]:
    queries = _share(model.heads, tp, "a head count") * model.head_size
    # With more GPUs than key and value heads, each keeps a copy of one.
    if tp > model.kv_heads and tp % model.kv_heads == 0:
        keys = model.head_size
    else:
        keys = _share(model.kv_heads, tp, "a key and value head count") * model.head_size
    fused = _in_attention("q_proj", "k_proj", "v_proj")
    yield Weight("qkv", queries + 2 * keys, model.hidden, layers, fused)
    yield Weight("output", model.hidden, queries, layers, _in_attention("o_proj"))


def _latent_attention(
    model: Transformer, latent: LatentAttention, layers: tuple[int, ...], tp: int, is_decode: bool
) -> Iterator[Weight]:
    heads = _share(model.heads, tp, "a head count")
    queries = heads * (latent.nope_size + latent.rope_size)
    compressed = latent.q_rank + latent.kv_rank + latent.rope_size
    if latent.q_rank:
        fused = _in_attention("q_a_proj", "kv_a_proj_with_mqa")
        yield Weight("qkv_a", compressed, model.hidden, layers, fused)
        yield Weight("q_b", queries, latent.q_rank, layers, _in_attention("q_b_proj"))
    else:
        yield Weight("kv_a", compressed, model.hidden, layers, _in_attention("kv_a_proj_with_mqa"))
        yield Weight("q", queries, model.hidden, layers, _in_attention("q_proj"))
    if is_decode:
        # The two halves of kv_b are applied to the queries and to the output, head by head.
        yield Weight("k_b", latent.kv_rank, latent.nope_size, layers, heads=heads)
        yield Weight("v_b", latent.value_size, latent.kv_rank, layers, heads=heads)
    else:
        outputs = heads * (latent.nope_size + latent.value_size)
        yield Weight("kv_b", outputs, latent.kv_rank, layers, _in_attention("kv_b_proj"))
    yield Weight("output", model.hidden, heads * latent.value_size, layers, _in_attention("o_proj"))


def _feed_forward(
    model: Transformer,
    prefix: str,
    block: str,
    width: int,
    layers: tuple[int, ...],
    parts: int,
    experts: int | None = None,
) -> Iterator[Weight]:
    """Yield the two weights of a feed-forward layer. ``block`` is the checkpoint's name for it."""
    own = _share(width, parts, "a feed-forward width")
    split = own if parts > 1 else None
    label, outputs = ("gate_up", 2 * own) if model.family.gated else ("up", own)
    first = tuple(f"{block}.{name}" for name in _FIRST_NAMES)
    second = tuple(f"{block}.{name}" for name in _SECOND_NAMES)
    yield Weight(prefix + label, outputs, model.hidden, layers, first, experts, split_width=split)
    yield Weight(prefix + "down", model.hidden, own, layers, second, experts, split_width=split)


def _expert_weights(model: Transformer, experts: Experts, tp: int, ep: int) -> Iterator[Weight]:
    """Yield the router, the routed experts and the shared one, on the GPU that has most."""
    if ep > experts.count:
        raise ModelError(f"{ep} GPUs cannot share {experts.count} experts; use fewer", "ep")
    if max(tp, ep) % min(tp, ep):
        raise ModelError(f"one of tp ({tp}) and ep ({ep}) must be a multiple of the other", "ep")
    block, layers = model.family.block_name, experts.layers
    yield Weight("router", experts.count, model.hidden, layers)
    own, parts = -(-experts.count // ep), max(tp // ep, 1)
    routed = f"{block}.experts.0"
    yield from _feed_forward(model, "expert ", routed, experts.width, layers, parts, own)
    if experts.shared_width:
        shared = f"{block}.{model.family.shared_name}"
        yield from _feed_forward(model, "shared ", shared, experts.shared_width, layers, tp)
    if experts.shared_is_gated:
        yield Weight("shared gate", 1, model.hidden, layers)

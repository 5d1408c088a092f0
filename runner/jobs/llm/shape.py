"""Expands a job's ``model`` shape into cases, with a workload for each combination of settings."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.jobs.expand import Scope, combinations, take_types, take_ways
from runner.jobs.llm.config import Transformer, read_model
from runner.jobs.llm.files import ModelError, find_config
from runner.jobs.llm.quantisation import Quantisation
from runner.jobs.llm.step import Step, Types, gemms_of
from runner.jobs.llm.weights import Weight, weights_of
from runner.jobs.mistakes import Mistakes, Place
from runner.jobs.rules import MODEL_KEYS
from runner.jobs.sweeps import Sweep
from runner.model.case import CASE_SETTINGS, Case
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.settings import SettingError
from runner.model.workloads import workload_name

#: No model has more cases in a workload, for each way of running them.
_MOST_GEMMS = 80
_LARGEST_COUNT = 10**12
_BLOCK = 128
_TYPE_KEYS = ("precisions", "out_type", "compute_type", "scaling")
#: The settings that a model takes. It has no use for the others, which describe one problem.
_TAKEN = {
    *(*MODEL_KEYS, *_TYPE_KEYS, "routing"),
    *(each.job_key for each in CASE_SETTINGS if each.name != "n_batch"),
}


def model_case_count(shape: Scope) -> int:
    """Return how many cases a model's shape expands to, at most."""
    sweeps = (value for value in _taken(shape).values() if type(value) is Sweep)
    return _MOST_GEMMS * math.prod(len(sweep) or 1 for sweep in sweeps)


def _taken(shape: Scope) -> dict[str, Any]:
    return {key: value for key, value in shape.values.items() if key in _TAKEN}


class ModelShapes:
    """Makes the cases of a job's models. Each file is read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._models: dict[str, Transformer] = {}
        self._quantisations: dict[str, Quantisation] = {}
        #: The shape that made each workload.
        self._places: dict[str, Place] = {}
        #: What was assumed, each once.
        self.notes: dict[str, None] = {}

    def checked_cases(self, shape: Scope, mistakes: Mistakes) -> list[Case]:
        """Return the shape's cases. A mistake is reported, and gives none."""
        try:
            return list(self.cases(shape))
        except (ModelError, SettingError) as error:
            level = next((level for level in shape.levels if error.key in level), shape.levels[0])
            prefix = f"{error.key}: " if isinstance(error, ModelError) else ""
            mistakes.add(level.place_of(error.key), f"{prefix}{error}")
            return []

    def cases(self, shape: Scope) -> Iterator[Case]:
        """Yield the cases of all the shape's workloads. Raises ModelError or SettingError."""
        for key in shape.levels[0]:
            if key not in _TAKEN:
                raise SettingError(key, f"{key} does not apply to a model's shapes; remove it")
        values = _taken(shape)
        values.setdefault("pad_sizes", True)
        if "tokens" not in values:
            raise ModelError("needs tokens, the tokens in a step, such as tokens: [1, 64, 4096]")
        if "precisions" not in values:
            _drop_types(values, shape)
        title, label = values.pop("workload", ""), values.pop("label", "")
        steps = values.pop("calls", 1)
        make_case, ways = take_ways(values)
        made = set()
        for chosen in combinations(values):
            model = self._model(chosen["model"])
            step, types = _step(model, chosen), _job_types(chosen, shape)
            told = _told(model, step, types, chosen)
            name = workload_name(title or f"{label} {model.name}".strip(), told)
            if (name, chosen["model"]) in made:
                continue  # A swept setting does not bear on this model.
            made.add((name, chosen["model"]))
            self._claim(name, shape)
            self._note_step(model, step, chosen)
            for gemm, problem, layers in self._gemms(chosen["model"], step, types):
                for way in ways:
                    yield make_case(problem, label=gemm, calls=layers * steps, workload=name, **way)

    def _model(self, written: str) -> Transformer:
        if written not in self._models:
            model = self._models[written] = read_model(find_config(written, self._folder))
            for note in model.notes:
                self._note(model, note)
        return self._models[written]

    def _note(self, model: Transformer, text: str) -> None:
        self.notes[f"{model.name}: {text}"] = None

    def _note_step(self, model: Transformer, step: Step, chosen: dict[str, Any]) -> None:
        """Note what a step assumes, and which of its settings it has no use for."""
        if model.latent and "phase" not in chosen and not step.is_training:
            self._note(
                model,
                "its attention is timed as in prefill, with kv_b. For steps in which each "
                "sequence adds one token, add phase: decode",
            )
        has_other_sequences = chosen.get("sequences", step.tokens) != step.tokens
        if has_other_sequences and (step.is_decode or step.is_training):
            self._note(
                model,
                "sequences is ignored in decode and in training, where every token has logits",
            )

    def _claim(self, name: str, shape: Scope) -> None:
        """Raise ModelError if the workload's name is taken, since its totals would be doubled."""
        if name in self._places:
            raise ModelError(
                f"the shape at {self._places[name]} already makes the workload '{name}'; "
                "give each model a shape and a name of its own, with workload: NAME"
            )
        self._places[name] = shape.levels[0].place

    def _gemms(
        self, written: str, step: Step, chosen: Types | None
    ) -> Iterator[tuple[str, Problem, int]]:
        """Yield each GEMM's label and problem, and how many layers have it."""
        model = self._models[written]
        plain = Types(Precision.of(model.precision or "bf16"))
        if chosen is None and model.precision is None:
            self._note(model, "the file names no type, so bf16 was assumed")
        for weight in weights_of(model, step.tp, step.ep, step.is_decode):
            by_types = {chosen: len(weight.layers)} if chosen else self._own_types(written, weight)
            for types, layers in by_types.items():
                self._check_blocks(model, weight, types or plain)
                for label, problem in gemms_of(model, step, weight, types or plain, plain):
                    if max(problem.m, problem.n, problem.k) > _LARGEST_COUNT:
                        raise ModelError("this makes a size of over 10^12; use fewer", "tokens")
                    if types and problem.precision != types.precision:
                        self._note(model, f"{label} is timed in {plain.precision.name}")
                    yield label, problem, layers

    def _own_types(self, written: str, weight: Weight) -> dict[Types | None, int]:
        """Return the layers in which the checkpoint gives a weight each type. None is its own."""
        model = self._models[written]
        try:
            if written not in self._quantisations:
                self._quantisations[written] = Quantisation(model.quantisation)
            scheme_of = self._quantisations[written].scheme_of
            schemes = Counter(scheme_of(weight, layer) for layer in weight.layers)
        except ModelError as error:
            raise ModelError(
                f"in the quantisation of {model.name}, {error}. Say which types to time, "
                "as in precisions: bf16"
            ) from None
        layers: Counter[Types | None] = Counter()
        for scheme, count in schemes.items():
            if scheme.note:
                self._note(model, scheme.note)
            if scheme.precision is None:
                layers[None] += count
            else:
                layers[Types(Precision.of(scheme.precision), scheme.scaling)] += count
        return layers

    def _check_blocks(self, model: Transformer, weight: Weight, types: Types) -> None:
        if types.scaling == "block" and (weight.split_width or 0) % _BLOCK:
            self._note(
                model,
                f"a width of {weight.split_width} on each GPU cuts through its blocks of "
                f"{_BLOCK} scales, and vLLM refuses that. Use a lower tp, or for experts ep",
            )


def _drop_types(values: dict[str, Any], shape: Scope) -> None:
    """Remove the inherited settings that only go with ``precisions``."""
    for key in _TYPE_KEYS:
        if key in shape.levels[0]:
            raise SettingError(key, f"{key} needs precisions; without it, types follow the model")
        values.pop(key, None)


def _job_types(chosen: dict[str, Any], shape: Scope) -> Types | None:
    """Return the types that the job sets, or None if it leaves them to the checkpoint."""
    return Types(*take_types(dict(chosen), shape)) if "precisions" in chosen else None


def _step(model: Transformer, chosen: dict[str, Any]) -> Step:
    """Return the step of one combination of settings. Those that cannot matter are dropped."""
    tokens, is_training = chosen["tokens"], chosen.get("pass") == "training"
    routing = chosen.get("routing", "random")
    if not isinstance(routing, str):
        raise SettingError("routing", "a model's routing is random or even")
    is_decode = chosen.get("phase") == "decode" and not is_training
    sequences = tokens
    if not is_training and not is_decode:
        sequences = min(chosen.get("sequences", tokens), tokens)
    ep = chosen.get("ep", 1) if model.experts else 1
    return Step(tokens, sequences, chosen.get("tp", 1), ep, is_training, is_decode, routing)


def _told(
    model: Transformer, step: Step, types: Types | None, chosen: dict[str, Any]
) -> dict[str, object]:
    """Return the settings that a workload's name gives.

    They are those that are not at their default, and the phase if the job states it.
    """
    told: dict[str, object] = {"tokens": step.tokens, "tp": step.tp}
    if step.ep > 1:
        told["ep"] = step.ep
    if step.sequences != step.tokens:
        told["sequences"] = step.sequences
    if step.is_training:
        told["pass"] = "training"
    elif "phase" in chosen:
        told["phase"] = chosen["phase"]
    if model.experts and step.routing != "random":
        told["routing"] = step.routing
    if types:
        precision = types.precision
        told["precision"] = precision.name_with(types.scaling)
        if types.scaling != "none" and told["precision"] == precision.name:
            told["scaling"] = types.scaling
        usual = Precision.of(precision.name)
        for key in ("out_type", "compute_type"):
            if getattr(precision, key) != getattr(usual, key):
                told[key] = getattr(precision, key)
    return told

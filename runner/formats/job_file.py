"""Writes cases as a job that a person could have typed: no defaults, and shared settings on top."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from runner.formats.base import Exported
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.rows import Row, case_from_row

_Settings = dict[str, Any]

_JOB_KEYS = {"backend": "backends", "workspace_bytes": "workspace"}
#: Settings that may stand at the top, with the value that undoes each on a shape.
_SHARED = {"trans": "NN", "precisions": "fp32", "alpha": 1.0, "beta": 0.0}
_SHARED |= {"epilogue": "none", "scaling": "none", "backends": "auto"}
#: These go to the top only if every shape has them.
_SHARED_BY_ALL = ("out_type", "compute_type", "workspace", "fill", "cache", "memory", "label")
_FIRST_KEYS = ("op", "m", "n", "k", "batch", "trans", "uplo", "precisions")
_BARE_TEXT = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def job_text(cases: Sequence[Case], comments: Sequence[str], top: Mapping[str, Any] = {}) -> str:
    shapes = [_settings(case) for case in cases]
    shared = _hoist(shapes) if len(shapes) > 1 else {}
    lines = ["# " + "".join(c if c.isprintable() else "?" for c in line) for line in comments]
    lines += [f"{key}: {_yaml(value)}" for key, value in {**top, **shared}.items()]
    lines += ["shapes:", *(f"  - {_shape_text(_in_order(shape))}" for shape in shapes), ""]
    return "\n".join(lines)


def write_case(row: Row) -> Exported:
    """A job with the logged case alone. It has the same ``case_id``."""
    comments = [f"Case {row['case_id']} of run {row['run_id']}, which was {row['status']}."]
    keys = ("host", "arch", "device_name", "backend", "library", "algorithm", "reason")
    comments += [f"{key}: {row[key]}" for key in keys if row.get(key) is not None]
    notes = []
    if row.get("tuning") not in (None, "default", "job"):
        notes.append(f"its kernel came from a tuning table ({row['tuning']}); run with --tuning")
    top = {"devices": "cpu"} if row.get("arch") == "cpu" else {}
    top |= {"seed": row["seed"]} if row.get("seed") else {}
    case = case_from_row(row)
    if row.get("backend") not in (None, case.backend):
        # Only auto runs another backend than the one in the case's id, and auto will do so again.
        case = replace(case, backend="auto")
    return Exported(job_text([case], comments, top), notes=notes)


def _settings(case: Case) -> _Settings:
    """All that is not a default."""
    problem = case.problem
    sizes = {"gemm": "mnk", "syrk": "nk", "geam": "mn"}[problem.op]
    settings: _Settings = {} if problem.op == "gemm" else {"op": problem.op}
    settings |= {key: getattr(problem, key) for key in sizes}
    defaults = {"batch": 1, "trans": "NN", "uplo": None}
    settings |= {k: v for k, usual in defaults.items() if (v := getattr(problem, k)) != usual}
    settings |= _precision(problem.precision) | _storage(problem)
    defaults = {"alpha": 1, "beta": 0, "alpha_imag": 0, "beta_imag": 0}
    defaults |= {"epilogue": "none", "scaling": "none"}
    settings |= {k: v for k, usual in defaults.items() if (v := getattr(problem, k)) != usual}
    for field in fields(Case)[1:]:
        if (value := getattr(case, field.name)) != field.default:
            settings[_JOB_KEYS.get(field.name, field.name)] = value
    if (workspace := settings.get("workspace")) and workspace % 2**20 == 0:
        settings["workspace"] = _Bare(f"{workspace // 2**20}MiB")
    return settings


class _Bare(str):
    """Text that needs no quotes."""


def _precision(types: Precision) -> _Settings:
    name = "tf32" if types == Precision.of("tf32", out_type=types.out_type) else types.a_type
    usual = Precision.of(name)
    if (types.a_type, types.b_type) in (("fp8", "bf8"), ("bf8", "fp8")):
        settings: _Settings = {"precisions": types.name}
    elif types.b_type != types.a_type:
        settings = {"precisions": {"a_type": types.a_type, "b_type": types.b_type}}
    else:
        settings = {"precisions": name}
    for key in ("out_type", "compute_type"):
        if getattr(types, key) != getattr(usual, key):
            settings[key] = getattr(types, key)
    return settings


def _storage(problem: Problem) -> _Settings:
    settings = {}
    for operand in {"gemm": "abcd", "syrk": "ac", "geam": "abc"}[problem.op]:
        layout = problem.layout(operand)
        usual_ld, usual_stride = layout.rows, layout.ld * layout.cols
        if operand == "d":
            usual_ld = problem.ldc
            if layout.ld == problem.ldc and problem.stride_c:
                usual_stride = problem.stride_c
        if layout.ld != usual_ld:
            settings[f"ld{operand}"] = layout.ld
        if layout.stride != usual_stride:
            settings[f"stride_{operand}"] = layout.stride
    return settings


def _hoist(shapes: list[_Settings]) -> _Settings:
    """Take out of ``shapes`` what most of them share, and return it."""
    shared = {}
    for key in (*_SHARED, *_SHARED_BY_ALL):
        values = [shape.get(key, _SHARED.get(key)) for shape in shapes]
        counted = Counter(value for value in values if not isinstance(value, dict))
        for common, count in counted.most_common(1):
            enough = count == len(shapes) or (key in _SHARED and 2 * count > len(shapes))
            # syrk's transpose is one letter, which would not do for other shapes.
            if not enough or common is None or (key == "trans" and len(common) == 1):
                continue
            if common != _SHARED.get(key) or key == "precisions":
                shared[key] = common
            for shape, value in zip(shapes, values, strict=True):
                if value == common:
                    shape.pop(key, None)
                else:
                    shape[key] = value
    return shared


def _in_order(shape: _Settings) -> _Settings:
    """With the transposes and the types beside the sizes, though hoisting put them back last."""
    return {key: shape[key] for key in _FIRST_KEYS if key in shape} | shape


def _shape_text(shape: _Settings) -> str:
    return "x".join(map(str, shape.values())) if list(shape) == ["m", "n", "k"] else _yaml(shape)


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        text = repr(value).removesuffix(".0")
        # Older YAML readers want a point before an exponent.
        return text.replace("e", ".0e") if "." not in text else text
    if isinstance(value, _Bare) or (
        _BARE_TEXT.fullmatch(value) and value.lower() not in _YAML_WORDS
    ):
        return value
    escaped = (
        "\\" + c if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in value
    )
    return f'"{"".join(escaped)}"'

"""A call's arguments as the vendors' tools name and spell them, whatever the syntax around them."""

import difflib
import math
import re
from collections.abc import Iterable, Set

from runner.formats.base import Entry, LineError
from runner.formats.limits import MAX_ELEMENTS
from runner.model.case import DEFAULT_WORKSPACE_BYTES, Case
from runner.model.precision import Precision
from runner.model.problem import Problem

#: Our type names as rocBLAS and hipBLASLt write them.
VENDOR_TYPES = {
    "fp64": "f64_r",
    "fp32": "f32_r",
    "tf32": "xf32_r",
    "fp16": "f16_r",
    "bf16": "bf16_r",
    "complex64": "f32_c",
    "complex128": "f64_c",
    "int8": "i8_r",
    "int32": "i32_r",
    # Without a family, these mean the device's own.
    "fp8": "f8_r",
    "bf8": "bf8_r",
    "fp8_fnuz": "f8_fnuz_r",
    "bf8_fnuz": "bf8_fnuz_r",
    "fp8_ocp": "f8_ocp_r",
    "bf8_ocp": "bf8_ocp_r",
}
_TYPES = {theirs: ours for ours, theirs in VENDOR_TYPES.items()} | {
    **{"d": "fp64", "s": "fp32", "x": "tf32", "h": "fp16"},
    **{"c": "complex64", "z": "complex128", "i8": "int8", "i": "int32"},
    # rocBLAS's logs spell int32 in a way that its own bench does not take.
    "i_r32": "int32",
}
_SYNONYMS = {
    **{"sizem": "m", "sizen": "n", "sizek": "k", "f": "function", "r": "precision"},
    **{"transposea": "transa", "transposeb": "transb", "batch": "batch_count"},
    **{"rocblas_function": "function", "activation": "activation_type"},
    **{"swizzle_a": "swizzlea", "swizzle_b": "swizzleb", "soulution_index": "solution_index"},
}
_SWITCHES = {"": True, "1": True, "true": True, "0": False, "false": False}
_WHOLE = re.compile(r"([-+]?[0-9]{1,18})(?:\.(?!000$)0*)?")
_REAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?")
_COMPLEX = re.compile(r"\(([^:,]+)[:,]([^:,]+)\)")
_SHOWN_CHARACTERS = 40

#: Keys that both AMD libraries have, and that say what is computed.
PROBLEM_KEYS = frozenset(
    {
        *("function", "precision", "m", "n", "k", "transa", "transb", "batch_count"),
        *("lda", "ldb", "ldc", "ldd", "stride_a", "stride_b", "stride_c", "stride_d"),
        *("a_type", "b_type", "c_type", "d_type", "compute_type", "any_stride"),
        *("alpha", "alphai", "beta", "betai", "call_count", "hmm", "workspace"),
    }
)
#: Keys that both have, and that say how their bench measures. A job has its own policy.
BENCH_KEYS = frozenset(
    {
        *("iters", "i", "cold_iters", "j", "verify", "v", "device", "initialization", "init"),
        *("algo", "solution_index", "log_function_name", "function_filter", "name", "category"),
        *("norm_check", "unit_check", "timing", "user_allocated_workspace", "pad", "gpu_arch"),
    }
)


def key_name(written: str) -> str:
    # rocBLAS's profile gives a strided geam's keys as options: --stride_a.
    name = written.strip().lower().removeprefix("--")
    return _SYNONYMS.get(name, name)


def shown(text: str) -> str:
    """Quoted for a message, and cut short."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def whole_number(name: str, text: str) -> int:
    if match := _WHOLE.fullmatch(text):
        return int(match[1])
    raise LineError(f"{name} is {shown(text)}, not a whole number in plain digits")


def real_number(name: str, text: str) -> float:
    text = text.strip().lower()
    if _REAL.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    raise LineError(f"{name} is {shown(text)}, not a finite number")


class Fields:
    """Text by lower-case key. The getters raise LineError; ``notes`` gathers what was changed."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.values = {key_name(key): value.strip() for key, value in pairs}
        self.notes: list[str] = []

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def word(self, key: str, default: str = "") -> str:
        return self.values.get(key, default).lower()

    def integer(self, key: str, default: int) -> int:
        return whole_number(key, self.values[key]) if key in self.values else default

    def switch(self, key: str) -> bool:
        word = self.word(key, "0")
        if word not in _SWITCHES:
            raise LineError(f"{key} is {shown(word)}, not true or false")
        return _SWITCHES[word]

    def scalars(self) -> dict[str, float]:
        """Alpha and beta, under a problem's keys."""
        found = {}
        for key, default in (("alpha", "1"), ("beta", "0")):
            parts = self.word(key, default), self.word(f"{key}i", "0")
            pair = _COMPLEX.fullmatch(parts[0])
            found[key] = real_number(key, pair[1] if pair else parts[0])
            found[f"{key}_imag"] = real_number(f"{key}i", pair[2] if pair else parts[1])
        return found

    def trans(self) -> str:
        letters = {key: self.word(key, "n").upper() for key in ("transa", "transb")}
        for key, letter in letters.items():
            if letter not in ("N", "T", "C"):
                raise LineError(f"{key} is {shown(letter)}, not N, T or C")
        return "".join(letters.values())

    def type(self, key: str) -> str | None:
        """Our name for a type. None where the key is absent."""
        word = self.word(key)
        if key in self.values and word not in _TYPES:
            raise LineError(f"{key} is {shown(word)}, a type that gemm-runner does not run")
        return _TYPES.get(word)

    def calls(self) -> int:
        calls = self.integer("call_count", 1)
        if not 1 <= calls <= MAX_ELEMENTS:
            raise LineError(f"call_count is {calls}, which is out of range")
        return calls

    def note_unknown(self, known: Set[str]) -> None:
        for key in self.values:
            if key not in known:
                close = difflib.get_close_matches(key[:_SHOWN_CHARACTERS], known, 1, 0.75)
                hint = f"; did you mean {close[0]}?" if close else ""
                self.notes.append(f"{shown(key)} is not a known setting, and was ignored{hint}")


def operand_types(fields: Fields, default: str) -> tuple[str, str, str]:
    """The types of A, B and the output. ``default`` is the bench's own precision.

    An omitted type is the bench's default, unless no library has a kernel for what that gives:
    then it follows the types that were given, as the author must have meant.
    """
    stated = fields.type("precision")
    a = fields.type("a_type") or stated or default
    b = fields.type("b_type") or stated or a
    c, d = fields.type("c_type"), fields.type("d_type")
    widens = Precision.of(a).a.is_fp8 or (default == "fp32" and a in ("fp16", "bf16"))
    out = d or c or stated or (default if widens else Precision.of(a).out_type)
    if c and not d and c != (stated or default):
        fields.notes.append(f"d_type is not given; it was taken to be C's type, {c}")
    elif not (c or d or stated) and out != default:
        fields.notes.append(f"d_type is not given; it was taken to be {out}")
    elif c and d and c != d and not Precision.of(d).a.is_fp8:
        fields.notes.append(f"C is {c} and D is {d}; both became {d}")
    return a, b, out


def precision_of(a: str, b: str, out: str, compute: str | None) -> Precision:
    """``compute`` of None is the usual one for these inputs."""
    usual = Precision.of(a).compute_type
    if compute == "tf32" and a != "fp32":
        compute = "fp32"  # TF32 only concerns fp32 inputs.
    if compute is None or (compute, usual) in (("fp32", "complex64"), ("fp64", "complex128")):
        compute = usual
    if compute != usual and (a, compute) not in (("fp32", "tf32"), ("fp16", "fp16")):
        raise LineError(f"{a} inputs computed in {compute} are not something gemm-runner runs")
    return Precision(a, b, out, compute)


def stored_shapes(m: int, n: int, k: int, trans: str) -> dict[str, tuple[int, int]]:
    """Rows and columns of a GEMM's operands, as stored."""
    if not (m and n and k):
        raise LineError("a size is 0, so there is no product to compute")
    return {
        "a": (m, k) if trans[0] == "N" else (k, m),
        "b": (k, n) if trans[1] == "N" else (n, k),
        "c": (m, n),
        "d": (m, n),
    }


def at_least(fields: Fields, key: str, least: int, default: int = 0) -> int:
    """A leading dimension or a stride, raised as the benches raise it."""
    value = fields.integer(key, default)
    if key in fields and value < least:
        fields.notes.append(f"{key} is too small; it was raised, as the bench raises it")
    return max(value, least)


def bench_entry(fields: Fields, problem: Problem) -> Entry:
    workspace_bytes = fields.integer("workspace", 0)
    if not 0 <= workspace_bytes <= MAX_ELEMENTS:
        raise LineError(f"the workspace is {workspace_bytes} bytes, which is out of range")
    case = Case(
        problem,
        calls=fields.calls(),
        memory="managed" if fields.switch("hmm") else "device",
        # To both benches, 0 leaves the workspace to the library.
        workspace_bytes=workspace_bytes or DEFAULT_WORKSPACE_BYTES,
    )
    return Entry(case, tuple(fields.notes))

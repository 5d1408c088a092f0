"""Names cases, devices and times in the sentences that findings are made of."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from runner.model.precision import Precision, portable
from runner.model.rows import Row

#: Settings that a short name leaves out, unless two cases differ in nothing else.
_QUIET_KEYS = (
    *("workspace_bytes", "fill", "cache", "memory", "atomics", "narrow_reduction", "alpha", "beta"),
    *("alpha_imag", "beta_imag", "lda", "ldb", "ldc", "ldd"),
    *("stride_a", "stride_b", "stride_c", "stride_d", "n_batch", "algorithm_requested"),
)


def problem_name(row: Row) -> str:
    """``4096x2048x1024 TN bf16``, with whatever else is unusual."""
    op = row.get("op") or "gemm"
    letters = {"syrk": "nk", "geam": "mn"}.get(op, "mnk")
    words = [op, "x".join(str(row.get(key)) for key in letters), row.get("trans"), row.get("uplo")]
    types = str(row.get("precision") or "")
    usual = Precision.of(row.get("a_type") or types)
    if portable(row.get("out_type") or usual.out_type) != portable(usual.out_type):
        types += f">{portable(row['out_type'])}"
    if row.get("compute_type") not in (None, usual.compute_type, "tf32"):
        types += f"/{row['compute_type']}"
    words += [types, f"b{row.get('batch') or 1}", row.get("epilogue")]
    words.append(f"{row.get('scaling') or 'none'}-scaled")
    return " ".join(w for w in words if w and w not in ("gemm", "b1", "none", "none-scaled"))


def case_name(row: Row) -> str:
    label = f" ({row['label']})" if row.get("label") else ""
    return f"{problem_name(row)} {row.get('backend') or ''}".rstrip() + label


def distinguisher(rows: Iterable[Row]) -> Callable[[Row], str]:
    """A function giving the settings that tell a case from its namesakes among ``rows``."""
    cases = {(row.get("case_id"), row.get("backend")): row for row in rows}
    namesakes = defaultdict(list)
    for identity, row in cases.items():
        namesakes[problem_name(row), row.get("backend")].append(identity)
    texts = {}
    for identities in namesakes.values():
        if len(identities) > 1:
            group = [cases[identity] for identity in identities]
            keys = [key for key in _QUIET_KEYS if len({row.get(key) for row in group}) > 1]
            for identity, row in zip(identities, group, strict=True):
                texts[identity] = " ".join(_setting(key, row.get(key)) for key in keys)
    return lambda row: texts.get((row.get("case_id"), row.get("backend")), "")


def case_namer(rows: Iterable[Row]) -> Callable[[Row], str]:
    """Like :func:`case_name`, but no two cases among ``rows`` get the same name."""
    settings = distinguisher(rows)
    return lambda row: f"{case_name(row)} {settings(row)}".rstrip()


def _setting(key: str, value: Any) -> str:
    if key == "workspace_bytes" and value is not None:
        return f"workspace={bytes_name(value)}"
    text = f"{value:g}" if isinstance(value, float) else str(value).lower()
    return f"{key.removesuffix('_requested')}={'default' if value is None else text}"


def bytes_name(count: int) -> str:
    """Exact, and as a job file takes it."""
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count and count % size == 0:
            return f"{count // size}{unit}"
    return str(count)


def device_name(row: Row) -> str:
    """``node3:1``, the host and the device's index there."""
    parts = [str(row[key]) for key in ("host", "device") if row.get(key) is not None]
    return ":".join(parts) or "unknown device"


def model_name(row: Row) -> str:
    return str(row.get("device_name") or row.get("arch") or "unknown model")


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts node2 before node10."""
    parts = re.findall(r"([0-9]+)|([^0-9]+)", text)
    return [(len(digits.lstrip("0")), digits.lstrip("0") or other) for digits, other in parts]


def percent(ratio: float) -> str:
    """A time ratio as a change: ``+4.2%``, or ``7.1x`` once a percentage stops reading well."""
    return f"{ratio:.1f}x" if ratio >= 3 else f"{ratio - 1:+.1%}".replace("-0.0%", "+0.0%")


def slower_by(ratio: float) -> str:
    """``4.2% slower`` or ``4.2% faster``, both as a change in time."""
    if ratio >= 3:
        return f"{ratio:.1f} times slower"
    return f"{abs(ratio - 1):.1%} {'slower' if ratio >= 1 else 'faster'}"


def time_name(time_us: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if time_us >= size:
            return f"{time_us / size:.4g} {unit}"
    return f"{time_us:.4g} us"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def abbreviated(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def date_name(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def age_name(seconds: float) -> str:
    for unit, size, least in (("day", 86400, 2), ("hour", 3600, 2)):
        if seconds >= least * size:
            return counted(int(seconds // size), unit)
    return counted(max(0, int(seconds // 60)), "minute")

"""Names cases, devices and times in the sentences that findings are made of."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from runner import stats
from runner.model.keys import IDENTITY_KEYS
from runner.model.naming import case_name, problem_name
from runner.model.problem import PROBLEM_SETTINGS
from runner.model.rows import Row
from runner.words import abbreviated, counted, exact_size_text

#: Settings that a short name leaves out, unless two cases differ in nothing else. Those that jobs
#: sweep most often come first.
_QUIET_KEYS = tuple(
    dict.fromkeys(
        (
            *("workspace_bytes", "fill", "cache", *IDENTITY_KEYS),
            *(each.name for each in PROBLEM_SETTINGS if each.group == "scalar"),
            *(each.name for each in PROBLEM_SETTINGS if each.name != "precision"),
            *("n_batch", "algorithm_requested"),
        )
    )
)


def distinguisher(rows: Iterable[Row]) -> Callable[[Row], str]:
    """Return a function that gives the settings that tell a case from namesakes in ``rows``."""
    cases = {(row.get("case_id"), row.get("backend")): row for row in rows}
    namesakes = defaultdict(list)
    for identity, row in cases.items():
        namesakes[problem_name(row), row.get("backend")].append(identity)
    texts = {}
    for identities in namesakes.values():
        if len(identities) > 1:
            group = [cases[identity] for identity in identities]
            keys = [
                key for key in _QUIET_KEYS if any(r.get(key) != group[0].get(key) for r in group)
            ]
            for identity, row in zip(identities, group, strict=True):
                texts[identity] = " ".join(_setting(key, row.get(key)) for key in keys)
    return lambda row: texts.get((row.get("case_id"), row.get("backend")), "")


def case_namer(rows: Iterable[Row]) -> Callable[[Row], str]:
    """Return a function like :func:`case_name` that gives no two of these cases the same name."""
    settings = distinguisher(rows)
    return lambda row: f"{case_name(row)} {settings(row)}".rstrip()


def _setting(key: str, value: Any) -> str:
    if key == "workspace_bytes" and value is not None:
        return f"workspace={exact_size_text(value)}"
    text = f"{value:g}" if isinstance(value, float) else str(value).lower()
    return f"{key.removesuffix('_requested')}={'default' if value is None else text}"


def grouping_text(row: Row) -> str:
    """Return how a grouped GEMM ran, as in ``loop, sizes on host``. Empty for any other result."""
    sizes = "sizes on host" if row.get("needs_host_sizes") else None
    return ", ".join(filter(None, (row.get("grouping"), sizes)))


def device_name(row: Row) -> str:
    """Return ``node3:1``, the host and the device's index there, or its UUID if it has no index."""
    own = row.get("device_uuid") if row.get("device") is None else row["device"]
    parts = [str(part) for part in (row.get("host"), own) if part is not None]
    return ":".join(parts) or "unknown device"


def devices_name(names: Sequence[str], most: int = 3) -> str:
    """Return ``n1:0, n1:1`` for a few devices, and ``16 devices on n1, n2`` for more."""
    if len(names) <= most:
        return ", ".join(sorted(names, key=natural))
    hosts = sorted({name.partition(":")[0] for name in names}, key=natural)
    return f"{counted(len(names), 'device')} on {abbreviated(hosts, 5)}"


def model_name(row: Row) -> str:
    return str(row.get("device_name") or row.get("arch") or "unknown model")


def natural(text: str) -> list[tuple[int, str]]:
    """Return a sort key that puts node2 before node10."""
    parts = re.findall(r"([0-9]+)|([^0-9]+)", text)
    return [(len(digits.lstrip("0")), digits.lstrip("0") or other) for digits, other in parts]


def slower_by(ratio: float) -> str:
    """Return ``4.2% slower`` or ``4.2% faster``, both as a change in time."""
    if ratio >= 3:
        return f"{ratio:.1f} times slower"
    return f"{abs(ratio - 1):.1%} {'slower' if ratio >= 1 else 'faster'}"


def speed_against(ratio: float) -> str:
    """Return a ratio of two times as the words between their names: ``A is 12% slower than B``."""
    if stats.is_tie(ratio):
        return "about as fast as"
    if ratio >= 2:
        return f"{ratio:,.1f} times slower than"
    if ratio > 1:
        return f"{ratio - 1:.0%} slower than"
    if ratio > 0.5:
        return f"{1 / ratio:.2f} times as fast as"
    return f"{1 / ratio:,.1f} times as fast as"


def time_name(time_us: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if time_us >= size:
            return f"{time_us / size:.4g} {unit}"
    return f"{time_us:.4g} us"


def date_name(seconds: float) -> str:
    """Return seconds since 1970 as ``2025-03-01 22:00``, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def day_name(seconds: float) -> str:
    """Return seconds since 1970 as ``2025-03-01``, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d")


def age_name(seconds: float) -> str:
    """Return a duration in whole days, hours or minutes."""
    for unit, size in (("day", 86400), ("hour", 3600)):
        if seconds >= 2 * size:
            return counted(int(seconds // size), unit)
    return counted(max(0, int(seconds // 60)), "minute")

"""What else differed between two results of one case: the likely causes of a change in time."""

from runner.logs.runs import RunInfo
from runner.model.backends import BACKENDS
from runner.model.outcomes import ON_EVERY_ROW
from runner.model.rows import Row
from runner.words import exact_size_text

_NAMED = ("backend", "driver", "algorithm", "tuning", "n_batch", "memory", "atomics")
_CLOCK_CHANGE = 0.02
#: Looking up a kernel takes microseconds to milliseconds. Far more is a fault of its own.
_SLOW_LOOKUP_US = 50_000


def what_changed(
    old: Row, new: Row, old_run: RunInfo | None = None, new_run: RunInfo | None = None
) -> list[str]:
    """Each as ``what old -> new``. What either side does not know is left out."""
    pairs = [(key, old.get(key), new.get(key)) for key in _NAMED]
    if old.get("backend") == new.get("backend"):
        pairs.insert(0, (new.get("backend") or "library", old.get("library"), new.get("library")))
    if old_run and new_run:
        pairs += [
            (name, old_run.libraries.get(name), version)
            for name, version in new_run.libraries.items()
            if name not in BACKENDS or (name == new.get("backend") and not new.get("library"))
            if name != "driver" or not new.get("driver")
        ]
    changes = [f"{what} {a} -> {b}" for what, a, b in pairs if _differ(a, b)]
    if _differ(old.get("workspace_bytes"), new.get("workspace_bytes")):
        sizes = (exact_size_text(row["workspace_bytes"]) for row in (old, new))
        changes.append(f"workspace {' -> '.join(sizes)}")
    if _differ(old.get("kernel"), new.get("kernel")):
        changes.append(f"kernel {old['kernel']} -> {new['kernel']}")
    return changes + _conditions(old, new)


def _differ(a: object, b: object) -> bool:
    # A solution index is a number in a log and text in the cache.
    return a is not None and b is not None and a != b and str(a) != str(b)


def _conditions(old: Row, new: Row) -> list[str]:
    changes = []
    before, after = old.get("clock_mhz"), new.get("clock_mhz")
    if before and after and abs(after / before - 1) > _CLOCK_CHANGE:
        changes.append(f"clock {before:.0f} -> {after:.0f} MHz")
    before, after = old.get("lookup_us"), new.get("lookup_us")
    if before and after and after > max(_SLOW_LOOKUP_US, 10 * before):
        changes.append(f"lookup {before / 1000:.3g} -> {after / 1000:.0f} ms")
    flags = new.get("flags") or ()
    return changes + [
        f"now {flag}"
        for flag in flags
        if flag not in ("imported", *ON_EVERY_ROW) and flag not in (old.get("flags") or ())
    ]

"""What a result's status and flags mean to a reader."""

from runner.model.rows import Row

#: Statuses that say something is wrong with the device or its library.
FAILURES = ("wrong", "failed", "crashed", "timed_out", "not_run")
#: Statuses of a case that was never launched.
NEVER_RAN = frozenset({"unsupported", "not_run"})
#: Flags that describe a library and not a result, so that tables for people leave them out.
ON_EVERY_ROW = ("atomics_not_enforced", "reduction_not_enforced")


def is_bad_result(row: Row) -> bool:
    """Return whether a result failed, or was slower than the job's ``min_tflops``."""
    return row["status"] in FAILURES or "under_floor" in (row.get("flags") or ())


def status_text(row: Row) -> str:
    """Return ``ok``, ``ok, noisy`` or ``wrong: the reason in full``."""
    if row.get("reason") and row["status"] != "ok":
        return f"{row['status']}: {row['reason']}"
    flags = [flag for flag in row.get("flags") or () if flag not in ON_EVERY_ROW]
    return ", ".join([row["status"], *flags])

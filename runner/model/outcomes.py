"""What a result's status and flags mean to a reader."""

from collections.abc import Sequence

from runner.model.floors import NO_FLOOR, lacks_floor
from runner.model.rows import Row

#: Statuses that say something is wrong with the device or its library.
FAILURES = ("wrong", "failed", "crashed", "timed_out", "not_run")
#: Statuses of a case that was never launched.
NEVER_RAN = frozenset({"unsupported", "not_run"})
#: The line of a reason after which the calls that led to a failure are listed.
TRACEBACK = "Traceback (most recent call last):"
#: Flags that describe a library and not a result, so that tables for people leave them out.
ON_EVERY_ROW = ("atomics_not_enforced", "reduction_not_enforced")
#: Flags that show a fault of the memory, and what each says of a device or a case.
MEMORY_FAULTS = {
    "memory_errors": "had uncorrectable memory errors",
    "memory_repair_failed": "had bad memory that could not be taken out of use",
}
#: Flags that make a result bad although its status is ``ok``, and the words after their count.
BAD_FLAGS = {
    "memory_errors": "with memory errors",
    "memory_repair_failed": "with bad memory still in use",
    "under_floor": "below min_tflops",
}
#: What each status says of a case, in a sentence.
_OUTCOMES = {
    "ok": "ran",
    "wrong": "gave a wrong result",
    "failed": "failed",
    "crashed": "crashed",
    "timed_out": "timed out",
    "not_run": "was not run",
    "unsupported": "was unsupported",
}
#: Flags that say why a result is ``throttled``.
THROTTLE_CAUSES = ("power_capped", "overheated", "hardware_slowdown")
#: Flags that earn a warning beside a table of results, and what it says. Those that a healthy GPU
#: gets, such as ``power_capped`` and ``not_reproducible``, earn none.
CAUTIONS = {
    "calls_unchecked": (
        "there was no memory left for a reference output, so the timed calls were not checked. "
        "Free some of the device's memory, or use a smaller shape."
    ),
    "check_kernels_wrong": (
        "gemm-runner's checking kernels gave wrong answers, so the checks ran on the host. If "
        "other GPUs of this model do not have this flag, drain the GPU. Otherwise suspect the "
        "compiler."
    ),
    "memory_errors": "the memory had errors that ECC could not correct. Drain the GPU.",
    "memory_repair_failed": "bad memory could not be taken out of use. Drain the GPU.",
    "memory_repair_pending": "bad memory is waiting to be taken out of use. Reset the GPU.",
    "overheated": "heat held the clock down. Check the cooling.",
    "hardware_slowdown": "the hardware cut its own clock. Check the power supply and the cooling.",
}


def is_hold(row: Row) -> bool:
    """Return whether a result was timed in sustained mode."""
    return str(row.get("timer")).endswith("_sustained")


def is_fallback_timer(timer: str | None) -> bool:
    """Return whether calls were launched one by one, as they are where no graph can be made."""
    return str(timer).startswith("stream")


def is_bad_result(row: Row) -> bool:
    """Return whether a result failed, missed its ``min_tflops``, or met bad memory."""
    return row["status"] in FAILURES or has_bad_flag(row)


def is_checked(row: Row) -> bool:
    has_check = row.get("check") in ("full", "sampled")
    return has_check and "calls_unchecked" not in (row.get("flags") or ())


def is_unchecked(row: Row) -> bool:
    """Return whether a result is ok, though nothing checked the output of its timed calls."""
    return bool(row["status"] == "ok") and not is_checked(row)


def has_bad_flag(row: Row) -> bool:
    return any(flag in BAD_FLAGS for flag in row.get("flags") or ())


def shortcomings(rows: Sequence[Row]) -> list[str]:
    """Return what fails a run and no status shows, such as ``2 below min_tflops``."""
    counts = {
        words: sum(flag in (row.get("flags") or ()) for row in rows)
        for flag, words in BAD_FLAGS.items()
    }
    counts["with no min_tflops for their device"] = sum(map(lacks_floor, rows))
    return [f"{count} {words}" for words, count in counts.items() if count]


def shown_flags(row: Row) -> list[str]:
    """Return the flags that people see. ``throttled`` gives way to its cause, if that is known."""
    flags = [flag for flag in row.get("flags") or () if flag not in ON_EVERY_ROW]
    if any(flag in THROTTLE_CAUSES for flag in flags):
        return [flag for flag in flags if flag != "throttled"]
    return flags


def without_traceback(reason: str) -> str:
    """Return a reason without the traceback of a user's function that may follow it."""
    return reason.partition(f"\n{TRACEBACK}")[0]


def status_text(row: Row) -> str:
    """Return ``ok``, ``ok, noisy`` or ``wrong: the reason``, without any traceback in that."""
    if row.get("reason") and row["status"] != "ok":
        return f"{row['status']}: {without_traceback(str(row['reason']))}"
    words = [row["status"], *shown_flags(row)]
    if lacks_floor(row):
        words.append(NO_FLOOR)
    return ", ".join(words)


def outcome_text(row: Row) -> str:
    """Return what became of a case, to follow its name: ``timed out (the reason)``."""
    # A newer release may have logged a status that this one does not know.
    text = _OUTCOMES.get(row["status"], f"had the status {row['status']}")
    if row["status"] != "ok":
        reason = without_traceback(str(row.get("reason") or ""))
        if "(" in reason:  # Parentheses within parentheses are hard to read.
            return f"{text}: {reason}"
        return f"{text} ({reason})" if reason else text
    flags = shown_flags(row)
    faults = [BAD_FLAGS[flag] for flag in flags if flag in BAD_FLAGS]
    if lacks_floor(row):
        faults.append("with no min_tflops for its device")
    if faults:
        text += f" {' and '.join(faults)}"
    others = [flag for flag in flags if flag not in BAD_FLAGS]
    return f"{text} ({', '.join(others)})" if others else text


def binding_limit(row: Row) -> str | None:
    """Return whether ``compute`` or ``memory`` limits a result. None unless both are known."""
    roofline, peak = row.get("roofline_fraction"), row.get("peak_fraction")
    if not roofline or roofline < 0 or peak is None:
        return None
    return "memory" if roofline > peak else "compute"

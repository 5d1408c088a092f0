"""Detectors that read what a device says of itself. They need no peers."""

from collections.abc import Iterator
from itertools import pairwise

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import device_name
from runner.analysis.series import Series, by_device, grouped
from runner.logs.runs import seconds_of
from runner.model.naming import case_name
from runner.model.outcomes import CAUTIONS, MEMORY_FAULTS
from runner.words import counted

#: The flags that make a device a suspect. A power cap is normal under load.
_WARNING_FLAGS = ("overheated", "hardware_slowdown", "memory_repair_pending")


def memory_errors(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that have new uncorrectable errors or bad memory, or older errors."""
    past = grouped(evidence.past, lambda one: one.place)
    for own in by_device(evidence.series):
        row = own[0].row
        counts = _counts(own)
        last_seen = _counts(past.get(own[0].place, []))[-1:]
        # A reset clears the count, so only the rises are added up.
        rise = sum(max(new - old, 0) for old, new in pairwise(last_seen + counts))
        if flags := [flag for flag in MEMORY_FAULTS if any(one.has_flag(flag) for one in own)]:
            hit = [one for one in own if any(map(one.has_flag, flags))]
            text = (
                f"{device_name(row)} {' and '.join(MEMORY_FAULTS[flag] for flag in flags)} in "
                f"{counted(len(hit), 'case')}, such as {case_name(hit[0].row)}"
            )
            yield hit[0].finding("hardware", text)
        elif rise:
            errors = counted(rise, "new uncorrectable memory error")
            text = f"{device_name(row)} has {errors} since an earlier result"
            yield Finding("hardware", text, row["host"], row["device"], log=own[0].log)
        elif counts and counts[-1]:
            errors = counted(counts[-1], "uncorrectable memory error")
            text = f"{device_name(row)} reports {errors} since its last reset, none known to be new"
            yield Finding("sensors", text, row["host"], row["device"])


def _counts(own: list[Series]) -> list[int]:
    """Return one device's counts of uncorrectable errors, the oldest first."""
    rows = [one.row for one in own if one.row["uncorrected_memory_errors"] is not None]
    rows.sort(key=lambda row: (seconds_of(row["timestamp"]), row["seq"]))
    return [row["uncorrected_memory_errors"] for row in rows]


def sensor_warnings(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that report heat, a hardware slowdown or a pending repair of memory."""
    for own in by_device(evidence.series):
        row = own[0].row
        for flag in _WARNING_FLAGS:
            if count := sum(one.has_flag(flag) for one in own):
                text = (
                    f"{device_name(row)} has the flag {flag} in {counted(count, 'case')}: "
                    f"{CAUTIONS[flag].removesuffix('.')}"
                )
                yield Finding("sensors", text, row["host"], row["device"])

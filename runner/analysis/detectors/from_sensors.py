"""Detectors that read what a device says of itself. They need no peers."""

from collections.abc import Iterator
from itertools import pairwise

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import device_name
from runner.analysis.series import Series
from runner.analysis.state import State
from runner.model.naming import case_name
from runner.model.outcomes import CAUTIONS, MEMORY_FAULTS
from runner.words import counted

#: The flags that make a device a suspect. A power cap is normal under load.
_WARNING_FLAGS = ("overheated", "hardware_slowdown", "memory_repair_pending")


def memory_errors(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that have bad memory or uncorrectable errors.

    Errors that were seen to come are a fault until the device is reset. Older ones are a suspect.
    """
    state = evidence.state
    for own in evidence.by_device:
        name, counts = device_name(own[0].row), _counts(own, state)
        rise, since = _rise(counts, state.accepted)
        if flags := [flag for flag in MEMORY_FAULTS if any(one.has_flag(flag) for one in own)]:
            hit = [one for one in own if any(map(one.has_flag, flags))]
            text = (
                f"{name} {' and '.join(MEMORY_FAULTS[flag] for flag in flags)} in "
                f"{counted(len(hit), 'case')}, such as {case_name(hit[0].row)},"
            )
            yield state.dated(
                hit[0].finding("hardware", text), since if rise else hit[0].last_night
            )
        elif rise:
            text = f"{name} has {counted(rise, 'new uncorrectable memory error')}"
            yield state.dated(own[0].device_finding("hardware", text), since, counts[-1][0])
        elif counts and counts[-1][1] and counts[0][0] > state.accepted:
            errors = counted(counts[-1][1], "uncorrectable memory error")
            text = (
                f"{name} reports {errors} since its last reset, but the logs do not show when "
                "they came"
            )
            yield own[0].device_finding("sensors", text)


def _counts(own: list[Series], state: State) -> list[tuple[int, int]]:
    """Return each night's least and greatest count of one device's errors, each with its night."""
    rows = [state.table.rows[part.key] for one in own for part in state.parts_of(one)]
    table = state.table.memory_errors[rows]
    if table.max() <= 0:
        return []
    known = [(night, column[column >= 0]) for night, column in enumerate(table.T)]
    return [(n, int(pick(counts))) for n, counts in known if len(counts) for pick in (min, max)]


def _rise(counts: list[tuple[int, int]], accepted: int) -> tuple[int, int]:
    """Return by how much the count has risen since a reset or the accepted night, and from when."""
    rise, since = 0, 0
    for (_, old), (night, new) in pairwise(counts):
        if new < old:
            rise = 0
        elif new > old and night > accepted:
            rise, since = rise + new - old, since if rise else night
    return rise, since


def sensor_warnings(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that report heat, a hardware slowdown or a pending repair of memory."""
    for own in evidence.by_device:
        row = own[0].row
        for flag in _WARNING_FLAGS:
            if count := sum(one.has_flag(flag) for one in own):
                text = (
                    f"{device_name(row)} has the flag {flag} in {counted(count, 'case')}, which "
                    f"means that {CAUTIONS[flag].removesuffix('.')}"
                )
                yield own[0].device_finding("sensors", text)

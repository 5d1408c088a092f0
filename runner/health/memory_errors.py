"""Which uncorrected memory errors are new.

The driver counts from its loading. Every error in that count is new until the operator accepts
it. So the errors of a user's job are found with no earlier check, and a second check finds them
again.
"""

from pathlib import Path

from runner.errors import CannotRunError
from runner.health.state import ErrorRecord, read_record, write_record
from runner.health.verdict import Observation
from runner.model.device import DeviceInfo
from runner.model.result import Readings
from runner.words import counted


def judge_memory(
    gpu: DeviceInfo, readings: Readings, folder: Path, accept: bool = False
) -> list[Observation]:
    """Return what a reading says of the GPU's memory, and store what later checks must know.

    With ``accept``, the errors so far become the new normal.
    """
    found = _repairs(gpu, readings)
    count = readings.uncorrected_memory_errors
    try:
        stored = None if accept else read_record(folder, gpu)
    except CannotRunError as error:
        return [*found, Observation("cannot_run", "memory errors not checked", str(error), gpu)]
    before = stored or ErrorRecord()
    if accept:
        record = ErrorRecord(accepted=count or 0)
        found.append(
            Observation("note", f"{counted(count or 0, 'memory error')} accepted", "", gpu)
        )
    elif count is None:
        record = before
    else:
        # A count that has fallen was reset, and then all of it is new.
        accepted = before.accepted if count >= before.accepted else 0
        record = ErrorRecord(accepted, standing=max(before.standing, count - accepted))
    if record.standing:
        brief = f"has {counted(record.standing, 'new uncorrectable memory error')}"
        advice = "it stays unfit until a reboot, or a check with --accept-memory-errors"
        found.append(Observation("memory_errors", brief, advice, gpu))
    if accept or record != before:
        try:
            write_record(folder, gpu, record)
        except CannotRunError as error:
            detail = f"{error} The folder is set by --state."
            found.append(Observation("not_saved", "memory error count not saved", detail))
    return found


def _repairs(gpu: DeviceInfo, readings: Readings) -> list[Observation]:
    if readings.memory_repair_failed:
        return [Observation("memory_errors", "has bad memory that it cannot replace", "", gpu)]
    if readings.memory_repair_pending:
        return [Observation("strained", "needs a reset to replace bad memory", "", gpu)]
    return []

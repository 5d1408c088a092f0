"""What ``run --baseline`` finds: told as the run ends, and read back from its log later."""

import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from runner.analysis.changes import with_causes
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, slower_by
from runner.analysis.pairing import Pair
from runner.analysis.series import case_of
from runner.logs.runs import UNCONFIRMED, RunInfo
from runner.model.naming import case_name
from runner.model.rows import Row
from runner.words import counted

# Logs store the review's lines, and these phrases identify them, so the wording must not change.
#: What the review, and a finding of ``fleet``, say of cases that are now unsupported.
NO_LONGER_RUN = " no longer run"
LOST_CASE = f"{NO_LONGER_RUN}s on "
_SLOW_DEVICE = "device {}: slow as a whole"
_DAMAGED = "the run found a slowdown, but its record in the log is damaged"


def slow_device_line(device: int, ratio: float) -> str:
    """Return the line for a device whose times are, as a whole, ``ratio`` times the baseline's."""
    return f"{_SLOW_DEVICE.format(device)}, {slower_by(ratio)} than the baseline"


def slow_device_in(line: str) -> int | None:
    """Return the device of a ``slow_device_line``, or None for any other line."""
    found = re.match(_SLOW_DEVICE.format("([0-9]+)"), line)
    return int(found[1]) if found else None


def no_longer_supported(pairs: Sequence[Pair]) -> Iterator[str]:
    """Yield a line for each case that is refused now, and ran on that device the last time."""
    lost = [
        pair.new
        for pair in pairs
        if pair.new.row["status"] == "unsupported" and pair.device_paired_by in ("uuid", "host")
        if max(pair.candidates, key=lambda one: one.last_night).ok
    ]
    for peers in grouped(lost, lambda one: case_of(one.row)).values():
        row = peers[0].row
        yield f"{case_name(row)}{LOST_CASE}{counted(len(peers), 'device')}: {row['reason']}"


def remeasured_line(event: Row, name: str) -> str:
    """Return the line for a ``remeasured`` event that did not clear the case called ``name``."""
    repeats, before_us = event["repeats_us"], event["baseline_time_us"]
    timed = len([time_us for time_us in repeats if time_us])
    opening = f"device {event['device']}: {name}"
    if event["verdict"] == "not_repeatable":
        return (
            f"{opening}: {slower_by(event['first_time_us'] / before_us)} than the baseline, and "
            f"then gave no time in {len(repeats) - timed} of {len(repeats)} repeats"
        )
    times = f"{before_us:.5g} -> {before_us * event['ratio']:.5g} us"
    text = f"{opening}: {slower_by(event['ratio'])} in {timed} repeats ({times})"
    if event["verdict"] == UNCONFIRMED:
        runs = counted(event["baseline_nights"], "base run")
        text += (
            f". That is not confirmed, since {runs} cannot tell it from noise. Give more base runs"
        )
    return with_causes(text, event["changes"])


def confirmed_regressions(run: RunInfo, results: Sequence[Row]) -> list[Finding]:
    """Return what the run's review found. ``results`` are the run's own.

    Its events give each finding a device and a case. A line of ``run_end`` that no event repeats
    is a finding too, on the host: a lost case and a repeat that crashed have no event.
    """
    found = {line: Finding("regression", line, run.host, log=run.path) for line in run.regressions}
    if not run.confirmations:
        return list(found.values())
    name = case_namer(results)
    rows = _by_index(results)
    for event in run.confirmations:
        try:
            device, case_id = operator.index(event["device"]), None
            if event["event"] == "remeasured":
                case_id = event["case_id"]
                text = remeasured_line(event, name(_subject(event, rows)))
            elif run.regressions:
                continue  # run_end already reports this device, with the ratio of the repeats.
            else:
                text = slow_device_line(device, event["median_ratio"])
            # A line that was worded otherwise is the same regression, and is not added again.
            if text in found or not run.regressions:
                found[text] = Finding("regression", text, run.host, device, case_id, run.path)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            # The reader checks no key of these events, and a damaged log may lack the result.
            if not run.regressions:
                found[_DAMAGED] = Finding("regression", _DAMAGED, run.host, log=run.path)
    return list(found.values())


def unconfirmed_regressions(run: RunInfo, results: Sequence[Row]) -> list[Finding]:
    """Return a suspect for each slowdown that the run's repeats neither confirmed nor cleared."""
    name, rows, found = case_namer(results), _by_index(results), []
    for event in run.unconfirmed:
        # A damaged event, or one whose result a rerun has replaced, is passed over.
        with suppress(KeyError, TypeError, ValueError, ArithmeticError):
            row = _subject(event, rows)
            text = remeasured_line(event, name(row))
            found.append(
                Finding(
                    "slower_unconfirmed", text, run.host, row["device"], row["case_id"], run.path
                )
            )
    return found


def _by_index(results: Sequence[Row]) -> dict[tuple[object, ...], Row]:
    """Return the results by device and case, and also by index, which tells variants apart."""
    by_case = {(row.get("device"), row["case_id"]): row for row in results}
    return by_case | {(r.get("device"), r["case_id"], r.get("case_index")): r for r in results}


def _subject(event: Row, rows: dict[tuple[object, ...], Row]) -> Row:
    """Return the result that a ``remeasured`` event is about."""
    key = event["device"], event["case_id"]
    return rows.get((*key, event.get("case_index"))) or rows[key]

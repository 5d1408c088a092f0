"""What ``run --baseline`` finds: told as the run ends, and read back from its log later."""

import operator
from collections.abc import Iterator, Sequence

from runner.analysis.changes import with_causes
from runner.analysis.findings import Finding
from runner.analysis.names import case_namer, slower_by
from runner.analysis.series import Series, grouped
from runner.logs.runs import RunInfo
from runner.model.naming import case_name
from runner.model.rows import Row
from runner.words import counted

_DAMAGED = "a slowdown whose evidence is damaged"


def no_longer_supported(past: Sequence[Series], tonight: Sequence[Series]) -> Iterator[Finding]:
    """Yield the cases that a library or a device refuses tonight, and ran the last time."""

    def key(series: Series) -> tuple[object, ...]:
        return series.place, series.row["case_id"]

    ran = {key(one): one.ok for one in sorted(past, key=lambda one: one.last_night)}
    lost = [one for one in tonight if one.row["status"] == "unsupported" and ran.get(key(one))]
    for peers in grouped(lost, lambda one: one.row["case_id"]).values():
        row = peers[0].row
        text = f"{case_name(row)} no longer runs on {counted(len(peers), 'device')}"
        yield peers[0].finding("software", f"{text}: {row['reason']}", blames_device=False)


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
    rows = {(row.get("device"), row["case_id"]): row for row in results}
    for event in run.confirmations:
        try:
            device, case_id = operator.index(event["device"]), None
            if event["event"] == "remeasured":
                case_id = event["case_id"]
                text = remeasured_line(event, name(rows[device, case_id]))
            elif run.regressions:
                continue  # run_end already reports this device, with the ratio of the repeats.
            else:
                how = slower_by(event["median_ratio"])
                text = f"device {device}: slow as a whole, {how} than the baseline"
            # A line that was worded otherwise is the same regression, and is not added again.
            if text in found or not run.regressions:
                found[text] = Finding("regression", text, run.host, device, case_id, run.path)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            # The reader checks no key of these events, and a damaged log may lack the result.
            if not run.regressions:
                found[_DAMAGED] = Finding("regression", _DAMAGED, run.host, log=run.path)
    return list(found.values())

"""What runs found for themselves, as far as no other finding tells it."""

from collections.abc import Iterator
from dataclasses import replace

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding, covered_by, is_covered
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name
from runner.analysis.regressions import (
    LOST_CASE,
    NO_LONGER_RUN,
    confirmed_regressions,
    slow_device_in,
    unconfirmed_regressions,
)


def confirmed_by_repeats(evidence: Evidence, told: list[Finding]) -> Iterator[Finding]:
    """Yield what ``run --baseline`` found in the newest runs, and no fault ``told`` covers."""
    state = evidence.state
    reviewed = (
        one
        for one in evidence.current
        if one.run and (one.run.regressions or one.run.confirmations or one.run.unconfirmed)
    )
    covered = covered_by(each for each in told if each.is_fault)
    has_lost_cases = any(each.is_fault and NO_LONGER_RUN in each.text for each in told)
    for own in grouped(reviewed, lambda one: id(one.run)).values():
        run, night = own[0].run, own[0].last_night
        assert run
        rows = [one.row for one in own]
        for found in confirmed_regressions(run, rows) + unconfirmed_regressions(run, rows):
            whole = slow_device_in(found.text)
            device = found.device if whole is None else whole
            name = device_name({"host": own[0].row["host"], "device": device})
            is_told = is_covered(name, found.case_id, covered)
            is_slowdown = whole is not None or found.case_id
            if is_told or (has_lost_cases and LOST_CASE in found.text):
                continue
            if is_slowdown and night <= state.accepted:
                continue
            if found.is_fault:
                found = replace(found, text=f"confirmed by repeats on {run.host}, {found.text}")
            else:
                found = replace(found, text=f"{run.host}, {found.text}")
            names = () if device is None else (name,)
            yield replace(found, job=own[0].job, since=state.started(night), devices=names)


def unexplained_exits(evidence: Evidence, told: list[Finding]) -> Iterator[Finding]:
    """Yield the newest runs that exited 1 for a reason that their results do not show."""
    hosts = {name.partition(":")[0] for each in told for name in (*each.devices, *each.disputed)}
    for own in grouped(evidence.current, lambda one: id(one.run)).values():
        run = own[0].run
        if run and run.failed_unseen and own[0].row["host"] not in hosts:
            text = (
                f"{run.path} exited 1 with no failed result. Either the run was strict and a case "
                "is unsupported, or a library that the job names has no kernel files"
            )
            since = evidence.state.started(own[0].last_night)
            yield Finding("failure", text, run.host, log=run.path, job=own[0].job, since=since)

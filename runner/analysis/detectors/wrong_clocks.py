"""Detectors of logs whose timestamps are not believed."""

from collections.abc import Iterator

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding, accept_hint
from runner.analysis.grouping import grouped
from runner.analysis.names import day_name, device_name
from runner.model.outcomes import FAILURES
from runner.words import counted


def doubted_clocks(evidence: Evidence) -> Iterator[Finding]:
    """Yield a word on each host whose clock was wrong lately, or that has logs from the future."""
    state = evidence.state
    doubts = [
        (doubt, night, not doubt.is_dated and number > state.accepted)
        for schedule in state.schedules.values()
        for number, night in schedule.nights.items()
        for doubt in night.doubts
        if number >= schedule.tonight or doubt.is_future or not doubt.is_dated
    ]
    for (host, is_suspect), own in grouped(
        doubts, lambda each: (each[0].run.host, each[2])
    ).items():
        doubt, night, _ = own[-1]
        text = f"{doubt}. It is counted with the night of {day_name(night.started)}"
        if is_suspect:
            text = f"{doubt}. Nothing else shows when it ran, so it is treated as an old log"
            text += accept_hint(night.started)
        if own[1:]:
            text += f". That host has {counted(len(own) - 1, 'more such log')}"
        yield Finding("undated" if is_suspect else "clock", text, host, log=doubt.run.path)


def undated_failures(evidence: Evidence) -> Iterator[Finding]:
    """Yield the failures in logs that cannot be dated. No later pass is known to mend them."""
    state = evidence.state
    undated = {
        doubt.run.run_id
        for schedule in state.schedules.values()
        for number, night in schedule.nights.items()
        for doubt in night.doubts
        if not doubt.is_dated and number > state.accepted
    }
    failed = (
        part
        for parts in (state.earlier.values() if undated else ())
        for part in parts
        if part.row["status"] in FAILURES and part.run and part.run.run_id in undated
    )
    for own in grouped(failed, lambda one: one.place).values():
        text = (
            f"{device_name(own[0].row)} fails {counted(len(own), 'case')} in {own[0].log}, "
            "which may be its newest log"
        )
        yield own[0].finding("failure", text)

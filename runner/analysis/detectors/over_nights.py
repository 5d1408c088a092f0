"""Detectors of results that no longer run as they did, or as their peers do."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from runner.analysis.changes import setup_differences
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding, covered_by, is_covered
from runner.analysis.grouping import grouped
from runner.analysis.names import day_name, device_name, devices_name
from runner.analysis.regressions import (
    LOST_CASE,
    confirmed_regressions,
    unconfirmed_regressions,
)
from runner.analysis.series import Series, finding_on, first_after, same_case
from runner.analysis.state import accept_hint
from runner.model.outcomes import FAILURES, is_fallback_timer
from runner.words import abbreviated, counted

_SLOW_DEVICE = re.compile(r"device ([0-9]+): slow as a whole")


def _where(series: list[Series]) -> str:
    return devices_name(list(dict.fromkeys(device_name(one.row) for one in series)))


def _cases(series: list[Series], evidence: Evidence) -> list[str]:
    return list(dict.fromkeys(evidence.name_of(one.row) for one in series))


def lost_cases(evidence: Evidence) -> Iterator[Finding]:
    """Yield the cases that are unsupported, though they ran before or run on like devices."""
    state = evidence.state
    refused = [one for one in evidence.current if one.row["status"] == "unsupported"]
    refused = [one for one in refused if state.began(one) > state.accepted]
    if not refused:
        return
    running = {same_case(one): one for one in evidence.current if one.ok}

    def ran_before(one: Series) -> bool:
        return any(part.row["status"] != "unsupported" for part in state.parts_of(one))

    # Where each night lands on another device, only those that have left show that a case ran.
    ran = {same_case(one): one for one in state.stale if one.ok} | running
    lost = [one for one in refused if ran_before(one) or same_case(one) in ran]
    for (since, reason), own in grouped(lost, lambda o: (state.began(o), o.row["reason"])).items():
        first, names = own[0], _cases(own, evidence)
        devices = counted(len({one.place for one in own}), "device")
        if ran_before(first):
            verb = "runs" if len(names) == 1 else "run"
            text = f"{abbreviated(names, 3)} no longer {verb} on {devices}: {reason}; unsupported"
            causes = list(map(str, state.changed_on(first, since)))
        else:
            text = (
                f"{abbreviated(names, 3)} ran on peers, not on {_where(own)}: {reason}; unsupported"
            )
            setups = evidence.setups[first.place], evidence.setups[ran[same_case(first)].place]
            causes = setup_differences(*setups)
        yield state.dated(finding_on(own, "software", text), since, since, causes)


def new_fallbacks(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices whose first library lacks kernels that it had before, or has on peers."""
    state = evidence.state
    fallen = [one for one in evidence.current if one.ok and one.has_flag("fallback")]
    if not fallen:
        return
    usual = {same_case(one) for one in evidence.current if one.ok and not one.has_flag("fallback")}
    began = {}
    for one in fallen:
        before = state.table.nights_without(one, "fallback")
        since = first_after(one, max(before, default=-1))
        if since > state.accepted and (before or same_case(one) in usual):
            began[one] = since
    for (since, backend), own in grouped(began, lambda o: (began[o], o.row["backend"])).items():
        cases = counted(len(_cases(own, evidence)), "case")
        text = f"{_where(own)} fell back on {backend} for {cases}"
        cause = (
            "the usual library has no kernel for them there, though it had before or has on like "
            "devices"
        )
        yield state.dated(finding_on(own, "software", text), since, since, [cause])


def other_timers(evidence: Evidence) -> Iterator[Finding]:
    """Yield the results whose timer is not the one that they had, or that their peers have.

    Their times cannot be compared. To fall back on the stream timer is a fault, since it also
    counts the gaps between launches.
    """
    state = evidence.state
    timed = [one for one in evidence.current if one.ok and one.row["timer"]]
    if len({part.row["timer"] for one in timed for part in state.parts_of(one) if part.ok}) < 2:
        return
    graphs = {
        same_case(one): one.row["timer"] for one in timed if not is_fallback_timer(one.row["timer"])
    }
    changed: dict[tuple[str, str, str, int], list[Series]] = defaultdict(list)
    for one in timed:
        timer = one.row["timer"]
        others = [p for p in state.parts_of(one) if p.ok and p.row["timer"] not in (None, timer)]
        before = max(others, key=lambda part: part.last_night, default=None)
        since = first_after(one, before.last_night if before else -1)
        usual = before.row["timer"] if before else graphs.get(same_case(one))
        if since <= state.accepted or not usual:
            continue
        if is_fallback_timer(timer) and not is_fallback_timer(usual):
            changed["timer", timer, usual, since].append(one)
        elif before and len(one.times_us) == 1:
            changed["incomparable", timer, usual, since].append(one)
    for (kind, timer, usual, since), own in changed.items():
        cases = counted(len(_cases(own, evidence)), "case")
        text = f"{_where(own)} timed {cases} with the timer {timer} in place of {usual}"
        cause = "those times cannot be compared, so a slowdown would not show"
        yield state.dated(finding_on(own, kind, text), since, since, [cause])


def confirmed_by_repeats(evidence: Evidence, told: list[Finding]) -> Iterator[Finding]:
    """Yield what ``run --baseline`` found in the newest runs, and no fault ``told`` covers."""
    state = evidence.state
    reviewed = (
        one
        for one in evidence.current
        if one.run and (one.run.regressions or one.run.confirmations or one.run.unconfirmed)
    )
    covered = covered_by(each for each in told if each.is_fault)
    has_lost_cases = any(each.is_fault and " no longer run" in each.text for each in told)
    for own in grouped(reviewed, lambda one: id(one.run)).values():
        run, night = own[0].run, own[0].last_night
        assert run
        rows = [one.row for one in own]
        for found in confirmed_regressions(run, rows) + unconfirmed_regressions(run, rows):
            whole = _SLOW_DEVICE.match(found.text)
            device = int(whole[1]) if whole else found.device
            name = device_name({"host": own[0].row["host"], "device": device})
            is_told = is_covered(name, found.case_id, covered)
            is_slowdown = whole or found.case_id
            if is_told or (has_lost_cases and LOST_CASE in found.text):
                continue
            if is_slowdown and night <= state.accepted:
                continue
            if found.is_fault:
                found = replace(found, text=f"{run.host}, confirmed by repeats: {found.text}")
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
                f"{run.path} exited 1 with no failed result: it was strict and a case is "
                "unsupported, or a library that the job names has no kernel files"
            )
            since = evidence.state.started(own[0].last_night)
            yield Finding("failure", text, run.host, log=run.path, job=own[0].job, since=since)


def doubted_clocks(evidence: Evidence) -> Iterator[Finding]:
    """Yield a word on each host whose clock was wrong lately, or that has logs from the future."""
    state = evidence.state
    doubts = [
        (doubt, night, not doubt.is_dated and number > state.accepted)
        for schedule in state.schedules.values()
        for number, night in schedule.nights.items()
        for doubt in night.doubts
        if number >= schedule.tonight or doubt.is_future
    ]
    for (host, is_suspect), own in grouped(
        doubts, lambda each: (each[0].run.host, each[2])
    ).items():
        doubt, night, _ = own[-1]
        text = f"{doubt}. It is counted with the night of {day_name(night.started)}"
        if is_suspect:
            text = f"{doubt}. Nothing else dates it, so it is taken for an old one"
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

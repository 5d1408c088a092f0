"""Detectors of results that no longer run as they did, or as their peers do."""

from collections import defaultdict
from collections.abc import Iterator

from runner.analysis.changes import setup_differences
from runner.analysis.detectors import absences, wrong_clocks
from runner.analysis.detectors.slow_cases import doubtful_times, slower_than_before
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name, devices_name
from runner.analysis.regressions import NO_LONGER_RUN
from runner.analysis.series import Series, finding_on, first_after, same_case
from runner.model.outcomes import is_fallback_timer
from runner.words import abbreviated, counted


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
            verb = f"{NO_LONGER_RUN}s" if len(names) == 1 else NO_LONGER_RUN
            text = (
                f"{abbreviated(names, 3)}{verb} on {devices} ({reason}), and "
                f"{'has' if len(names) == 1 else 'have'} been unsupported"
            )
            causes = list(map(str, state.changed_on(first, since)))
        else:
            text = (
                f"{abbreviated(names, 3)} ran on peers but not on {_where(own)} ({reason}), and "
                f"{'has' if len(names) == 1 else 'have'} been unsupported there"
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
            "the usual library has no kernel for them there, though it had one before, or has "
            "one on other devices of this model"
        )
        yield state.dated(finding_on(own, "software", text), since, since, [cause])


def other_timers(evidence: Evidence) -> Iterator[Finding]:
    """Yield the results whose timer is not the one that they had, or that their peers have.

    Their times cannot be compared. To fall back on the stream timer is a fault, since it also
    counts the gaps between launches.
    """
    state = evidence.state
    timed = [one for one in evidence.current if one.ok and one.row["timer"]]
    ever = [part for one in evidence.series for part in state.parts_of(one) if part.ok]
    if len({part.row["timer"] for part in ever}) < 2:
        return
    graphs = {
        same_case(one): one.row["timer"] for one in ever if not is_fallback_timer(one.row["timer"])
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


#: Those that need the earlier nights, in the order in which their findings are listed.
DETECTORS = (
    absences.lost_devices,
    wrong_clocks.undated_failures,
    lost_cases,
    new_fallbacks,
    other_timers,
    slower_than_before,
    absences.stopped_jobs,
    absences.silent_hosts,
    absences.missing_cases,
    doubtful_times,
    wrong_clocks.doubted_clocks,
    absences.drained_hosts,
)

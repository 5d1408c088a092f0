"""Detectors of what was expected and did not come: a job, a host, a device or a case."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding, accept_hint
from runner.analysis.grouping import commonest, grouped
from runner.analysis.job_names import IMPORTED
from runner.analysis.names import date_name, day_name, device_name, devices_name, natural
from runner.analysis.reruns import DUE_SHARE
from runner.analysis.roster import Device
from runner.analysis.schedule import Schedule
from runner.analysis.series import Series, case_of, finding_on, model_of
from runner.analysis.state import State
from runner.logs.runs import RunInfo
from runner.words import abbreviated, counted


def stopped_jobs(evidence: Evidence) -> Iterator[Finding]:
    """Yield the jobs that have not run while others in the folder have."""
    state = evidence.state
    for job, schedule in state.schedules.items():
        last_s, due_s = state.started(schedule.tonight), schedule.due_s()
        text = f"the job {job or 'with no name'} last ran on {day_name(last_s)}"
        if due_s is not None and schedule.is_overdue(state.newest_s):
            text += f", and has been due since {day_name(due_s)}{accept_hint(due_s)}"
            yield Finding("stopped_job", text, job=job, since=due_s)
        elif due_s is None and job != IMPORTED:
            later = [night for night in state.nights[schedule.tonight + 1 :] if not night.is_rerun]
            if later:
                text += f", so its results may be out of date{accept_hint(later[0].started)}"
                yield Finding("old_results", text, job=job, since=later[0].started)


def silent_hosts(evidence: Evidence) -> Iterator[Finding]:
    """Yield the hosts that used to run a job, and that its newest night neither had nor listed."""
    state = evidence.state
    found: dict[str, Finding] = {}
    for schedule in state.schedules.values():
        tonight = schedule.nights[schedule.tonight]
        listed = {*tonight.silent, *tonight.drained}
        for host in schedule.runs:
            if not host or schedule.is_present(host) or host in listed:
                continue
            if not schedule.is_expected(host):
                continue
            last = schedule.attended(host)[-1]
            missed = schedule.first_after(last)
            if missed is None or schedule.was_gone_when_accepted(last):
                continue
            text = (
                f"{host} last reported at {date_name(state.started(last))} UTC, and has sent no "
                "results"
            )
            finding = Finding("silent", text, host, job=schedule.job)
            found[host] = state.dated(finding, missed, missed, [_doubled(host, schedule)])
    for host in sorted(found, key=natural):
        yield found[host]


def _doubled(host: str, schedule: Schedule) -> str | None:
    """Return a word on the clock if a silent host has lately run twice in one night."""
    starts = [schedule.nights[number].started for number in schedule.runs[host]][-8:]
    for earlier, later in pairwise(starts):
        if later - earlier < DUE_SHARE * (schedule.interval_s or 0) / 2:
            return f"it has two runs on {day_name(later)}, so check its clock"
    return None


def drained_hosts(evidence: Evidence) -> Iterator[Finding]:
    """Yield one remark on the nodes that ``submit`` left out."""
    if drained := evidence.state.drained:
        yield Finding(
            "drained", f"these nodes are drained, so they did not run: {abbreviated(drained, 64)}"
        )


def lost_devices(evidence: Evidence) -> Iterator[Finding]:
    """Yield the hosts that have fewer devices than they had, or than most like hosts have."""
    state = evidence.state
    by_job = {
        schedule: {
            host: own
            for host in filter(None, schedule.runs)
            if (own := _rosters(host, schedule, state))
        }
        for schedule in state.schedules.values()
        if schedule.job != IMPORTED
    }
    found: dict[str | None, Finding] = {}
    for schedule, rosters in by_job.items():
        for host, own in rosters.items():
            # Another job may since have seen the devices come back.
            others = (other.get(host, {}).items() for other in by_job.values())
            later = [devices for each in others for night, devices in each if night > max(own)]
            if finding := _loss(host, own, later, schedule, state):
                found[host] = finding
        for finding in _short_of_peers(rosters, schedule, state):
            found.setdefault(finding.host, finding)
    yield from found.values()


def _rosters(host: str, schedule: Schedule, state: State) -> dict[int, set[Device]]:
    """Return a host's devices on each night that shows them all. Empty if it is retired."""
    rosters: dict[int, set[Device]] = {}
    if schedule.was_gone_when_accepted(max(schedule.runs[host])):
        return rosters
    for night, runs in schedule.runs[host].items():
        # A run that was resumed on another host shows neither host's devices in full.
        if all(run.complete and len({card.host for card in run.cards}) == 1 for run in runs):
            devices = _devices_in(runs, state)
            is_partial = schedule.nights[night].is_rerun
            # A rerun may choose a few devices, so it can only show that they are back.
            if not is_partial or (rosters and _has_more(devices, rosters[max(rosters)])):
                rosters[night] = devices
    return rosters


def _devices_in(runs: list[RunInfo], state: State) -> set[Device]:
    if any(run.shards for run in runs):  # Any number of shards may land on one host.
        runs = [max(runs, key=lambda run: len(run.cards))]
    return {state.history.roster.device_of(card) for run in runs for card in run.cards}


def _has_more(devices: set[Device], others: set[Device]) -> bool:
    """Return whether one set is more of a machine. Partitioning a card leaves it as much."""
    ours, theirs = ([device.card.units or 0 for device in side] for side in (devices, others))
    if all(ours) and all(theirs):
        return sum(ours) > sum(theirs)
    return len(ours) > len(theirs)


def _loss(
    host: str,
    rosters: dict[int, set[Device]],
    later: list[set[Device]],
    schedule: Schedule,
    state: State,
) -> Finding | None:
    """Return a finding if the host has had more since the accepted night than it has now."""
    nights = list(rosters)
    first = max((night for night in nights if night <= state.accepted), default=-1)
    now = rosters[nights[-1]]
    fuller = [night for night in nights if night >= first and _has_more(rosters[night], now)]
    if not fuller:
        return None
    had, since = rosters[fuller[-1]], nights[nights.index(fuller[-1]) + 1]
    if any(had - now <= devices for devices in later):
        return None
    text = f"{host} had {counted(len(had), 'device')}, but has had only {len(now)}"
    if len(had) <= len(now):
        units = (sum(device.card.units or 0 for device in side) for side in (had, now))
        text = "{} had {} compute units, but has had only {}".format(host, *units)
    cards = sorted(
        (each.card for each in had - now if not each.is_replaced), key=lambda card: card.device or 0
    )
    names = [" ".join(filter(None, (card.bus_id, card.uuid))) or str(card.device) for card in cards]
    finding = Finding("hardware", text, host, job=schedule.job)
    return state.dated(finding, since, since, [f"it lost {abbreviated(names, 4)}"] if names else [])


def _short_of_peers(
    rosters: dict[str, dict[int, set[Device]]], schedule: Schedule, state: State
) -> Iterator[Finding]:
    """Yield a suspect for each host that always had fewer devices than most like hosts."""
    newest = {host: own[max(own)] for host, own in rosters.items()}

    def model(host: str) -> frozenset[object]:
        return frozenset((each.card.arch, each.card.name, each.card.units) for each in newest[host])

    for hosts in grouped(newest, model).values():
        usual = commonest(len(newest[host]) for host in hosts)
        short = [host for host in hosts if len(newest[host]) < usual]
        for host in short if 4 * len(short) <= len(hosts) else ():
            own = rosters[host]
            if not any(night <= state.accepted and len(own[night]) < usual for night in own):
                text = (
                    f"similar hosts have {usual} devices, but {host} has had only "
                    f"{len(newest[host])}"
                )
                finding = Finding("few_devices", text, host, job=schedule.job)
                yield state.dated(finding, min(own), min(own))


def missing_cases(evidence: Evidence) -> Iterator[Finding]:
    """Yield the cases that a job used to have, and that its complete runs no longer do."""
    state = evidence.state
    if not state.stale:
        return
    current = [one for one in evidence.series if one not in state.stale]
    measured = {(one.job, model_of(one.row), case_of(one.row)) for one in current}
    whole = {(one.job, one.place) for one in current if _takes_all_cases(one.run)}
    unfinished = {job for job, schedule in state.schedules.items() if schedule.gaps()}
    models = {(job, model) for job, model, _ in measured if job not in unfinished}

    def is_missing(one: Series) -> bool:
        model = model_of(one.row)
        if state.is_only_in_reruns(one):
            return False  # The job never had it.
        if (one.job, one.place) in whole and _takes_all_cases(one.run):
            return True
        return (one.job, model) in models and (one.job, model, case_of(one.row)) not in measured

    stale = (one for one in evidence.series if one in state.stale and one.job != IMPORTED)
    lost = [one for one in stale if one.row["status"] != "unsupported" and is_missing(one)]
    newest = {
        key: max(one.last_night for one in own)
        for key, own in grouped(lost, lambda one: (one.job, case_of(one.row))).items()
    }

    def occasion(one: Series) -> tuple[str, int]:
        last = newest[one.job, case_of(one.row)]
        return one.job, state.schedules[one.job].first_after(last) or last

    for (job, since), own in grouped(lost, occasion).items():
        names = list(dict.fromkeys(evidence.name_of(one.row) for one in own))
        where = devices_name(list(dict.fromkeys(device_name(one.row) for one in own)))
        text = f"{job or 'the job'} has not run {counted(len(names), 'case')} on {where}"
        finding = replace(finding_on(own, "missing", text), log=own[0].log)
        yield state.dated(finding, since, since, [abbreviated(names, 3)])


def _takes_all_cases(run: RunInfo | None) -> bool:
    """Return whether a run gave each of its devices all the job's cases."""
    return bool(run and run.complete and not run.shards and run.distribute != "spread")

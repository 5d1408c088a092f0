"""Detectors that hold the newest night against the earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.analysis.changes import with_causes
from runner.analysis.evidence import FEWEST_DEVICES, Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import case_namer, date_name, device_name, model_name, natural, slower_by
from runner.analysis.pairing import pair_up
from runner.analysis.regressions import confirmed_regressions, no_longer_supported
from runner.analysis.series import (
    PLACE_KEYS,
    Series,
    by_device,
    grouped,
    merged,
    middle_of,
    peer_key,
)
from runner.analysis.verdicts import judge
from runner.logs.runs import RunInfo
from runner.words import counted


def lost_cases(evidence: Evidence) -> Iterator[Finding]:
    """Yield the cases that are unsupported tonight, and ran the last time."""
    return no_longer_supported(evidence.past, evidence.series)


def new_fallbacks(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices whose first library lacks kernels that it had before, or has on peers."""
    oldest_first = sorted(evidence.past, key=lambda one: one.last_night)
    last = {(one.place, peer_key(one)): one for one in oldest_first}
    usual = {peer_key(one) for one in evidence.timed if not one.has_flag("fallback")}
    lost = []
    for one in evidence.timed:
        if one.has_flag("fallback"):
            before = last.get((one.place, peer_key(one)))
            if peer_key(one) in usual or (before and not before.has_flag("fallback")):
                lost.append(one)
    for own in by_device(lost):
        text = (
            f"{device_name(own[0].row)} fell back on {own[0].row['backend']} for "
            f"{counted(len(own), 'case')}: the usual library has no kernel for them there, "
            "though it had before or has on like devices"
        )
        yield own[0].finding("software", text)


def slow_everywhere(evidence: Evidence) -> Iterator[Finding]:
    """Yield the models, and the cases, whose median over the devices has become slower."""
    now = _pooled(evidence.series)
    pairs = [pair for pair in pair_up(_pooled(evidence.past), now) if pair.base]
    cases, shifts = judge(pairs, None)
    name = case_namer(series.row for series in evidence.series)
    slow_models = {shift.series.place: shift for shift in shifts if shift.is_slowdown}
    for place, shift in slow_models.items():
        devices = max(series.pooled_devices for series in now if series.place == place)
        yield shift.finding(_slowdown_kind(devices), model_name(shift.series.row))
    for case in cases:
        if case.verdict != "slower":
            continue
        assert case.ratio is not None and case.detectable is not None
        whole = slow_models.get(case.series.place)
        if whole and case.ratio <= whole.ratio * (1 + case.detectable):
            continue
        devices = case.series.pooled_devices
        text = f"{name(case.series.row)} is {slower_by(case.ratio)} than on earlier nights"
        if devices > 1:
            text += f", in the median of {devices} devices"
        yield case.series.finding(_slowdown_kind(devices), with_causes(text, case.changes))


def _slowdown_kind(devices: int) -> str:
    """Return the kind of a slower median. With one or two devices, it may be either's hardware."""
    return "software" if devices >= FEWEST_DEVICES else "slowdown"


def _pooled(series: Sequence[Series]) -> list[Series]:
    """Return each case as the median over a model's devices."""
    pooled = []
    for peers in grouped((one for one in series if one.ok), peer_key).values():
        whole = merged(peers)
        # The kernel and the clock are those of the device with the median time.
        middle = middle_of([peer for peer in peers if peer.last_night == whole.last_night])
        row = middle.row | dict.fromkeys(PLACE_KEYS)
        pooled.append(replace(whole, row=row, run=middle.run, pooled_devices=len(peers)))
    return pooled


def confirmed_by_repeats(evidence: Evidence) -> Iterator[Finding]:
    """Yield what ``run --baseline`` confirmed tonight."""
    by_run = grouped(evidence.series, lambda one: one.run and one.run.run_id)
    for run in evidence.tonight.runs:
        results = [one.row for one in by_run.get(run.run_id, ())]
        for found in confirmed_regressions(run, results):
            yield replace(found, text=f"{run.host}, confirmed by repeats: {found.text}")


def silent_hosts(evidence: Evidence) -> Iterator[Finding]:
    """Yield the hosts that ran tonight's job before and not now, or that have lost a device."""
    tonight = evidence.tonight
    jobs = {run.job for run in tonight.runs if run.records}
    present = grouped(tonight.runs, lambda run: run.host)
    last_runs: dict[str | None, list[RunInfo]] = {}
    for night in evidence.earlier:
        # Shards land on whichever hosts are free.
        due = (run for run in night.runs if not run.shards and (run.job in jobs or not jobs))
        last_runs |= grouped(due, lambda run: run.host)
    for host in sorted(filter(None, last_runs), key=natural):
        before, now = last_runs[host], present.get(host, [])
        had, has = _count_devices(before), _count_devices(now)
        if not now and host not in tonight.silent:
            text = f"{host} last reported at {date_name(before[-1].ended)} UTC"
            yield Finding("silent", text, host)
        elif 0 < has < had and all(run.complete for run in now):
            text = f"{host} reported {counted(has, 'device')}, and {had} the time before"
            yield Finding("hardware", text, host)


def _count_devices(runs: list[RunInfo]) -> int:
    return len({device for run in runs for device in run.devices})


#: In the order in which their findings are listed.
DETECTORS = (
    lost_cases,
    new_fallbacks,
    slow_everywhere,
    confirmed_by_repeats,
    silent_hosts,
)

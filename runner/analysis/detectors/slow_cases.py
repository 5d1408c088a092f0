"""The detectors of what is slower than it was, and of single cases that lag behind their peers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner import stats
from runner.analysis.changes import Change, setup_differences
from runner.analysis.evidence import Evidence
from runner.analysis.far_behind import Straggler, find_stragglers
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name, devices_name, model_name, slower_by
from runner.analysis.ranking import FEWEST_DEVICES
from runner.analysis.series import Series, case_ids_of, finding_on, peer_key
from runner.analysis.slowdowns import Extent, Slowdown, find_slowdowns
from runner.analysis.state import State
from runner.analysis.verdicts import too_noisy
from runner.words import counted

_EARLIER, _PEERS = "on earlier nights", "its peers"


@dataclass(frozen=True, slots=True)
class _Slow:
    """One slow result, by its history or else by its peers."""

    series: Series
    ratio: float
    since: int
    settled: int
    against: str
    causes: tuple[str, ...]
    #: Whether other software or settings may explain it.
    has_excuse: bool
    is_confirmed: bool
    is_repeated: bool


def slower_than_before(evidence: Evidence) -> Iterator[Finding]:
    """Yield each slowdown once, at the widest extent that it has."""
    by_extent = grouped(find_slowdowns(evidence), lambda slowdown: slowdown.extent)
    for slowdown in (*by_extent.get(Extent.MODEL, ()), *by_extent.get(Extent.CASE, ())):
        yield _widespread(slowdown, evidence)
    yield from _devices(by_extent.get(Extent.DEVICE, []), evidence)
    slow = {each.members[0]: _by_history(each) for each in by_extent.get(Extent.RESULT, ())}
    told = {one for each in by_extent.get(Extent.CASE, ()) for one in each.members}
    for straggler in find_stragglers(evidence):
        if straggler.series not in told:
            slow.setdefault(straggler.series, _by_peers(straggler, evidence))
    yield from _results(list(slow.values()), evidence)


def _kind(devices: int) -> str:
    """Return the kind of a slowdown on so many devices. On one or two, it may be their hardware."""
    return "software" if devices >= FEWEST_DEVICES else "slowdown"


def _dated(
    finding: Finding,
    parts: Sequence[Slowdown | _Slow],
    causes: Sequence[Change | str],
    state: State,
) -> Finding:
    """Return the finding with the first night of its parts, and the earliest that accepts them."""
    since, settled = min(each.since for each in parts), max(each.settled for each in parts)
    return state.dated(replace(finding, is_slowdown=True), since, settled, causes)


def _widespread(slowdown: Slowdown, evidence: Evidence) -> Finding:
    """Return the finding on a whole model, or on a case on most of its devices."""
    members, how = slowdown.members, f"{slower_by(slowdown.ratio)} than {_EARLIER}"
    first, devices = members[0], len({one.place for one in members})
    if slowdown.extent is Extent.MODEL:
        text = f"{_whole(model_name(first.row), first, evidence.state)} is {how}"
    else:
        text = f"{evidence.name_of(first.row)} is {how}"
    if devices > 1:
        text += f", in the median of {counted(devices, 'device')},"
    finding = finding_on(members, _kind(devices), text)
    return _dated(finding, [slowdown], slowdown.changes, evidence.state)


def _whole(name: str, one: Series, state: State) -> str:
    """Return ``n1:0 as a whole``, with the variant and the job where those tell results apart."""
    text = f"{name} as a whole"
    if one.row["variant"]:
        text += f" [{one.row['variant']}]"
    return f"{text} in {one.job}" if len(state.schedules) > 1 else text


def _devices(slowdowns: list[Slowdown], evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that are slower as a whole. Those that changed together are one finding."""

    def occasion(slowdown: Slowdown) -> tuple[object, ...]:
        excuses = (str(change) for change in slowdown.changes if not change.is_symptom)
        return slowdown.members[0].fleet, slowdown.members[0].job, slowdown.since, *excuses

    for together in grouped(slowdowns, occasion).values():
        first, members = together[0], [one for each in together for one in each.members]
        names = devices_name([device_name(each.members[0].row) for each in together])
        how = slower_by(median(each.ratio for each in together))
        verb = "is" if len(together) == 1 else "are"
        text = f"{_whole(names, members[0], evidence.state)} {verb} {how} than {_EARLIER}"
        is_judged = evidence.scores[members[0].place].is_judged
        finding = finding_on(members, "slower_as_a_whole" if is_judged else "slowdown", text)
        yield _dated(finding, together, first.changes, evidence.state)


def _by_history(slowdown: Slowdown) -> _Slow:
    return _Slow(
        slowdown.members[0],
        slowdown.ratio,
        slowdown.since,
        slowdown.settled,
        _EARLIER,
        tuple(map(str, slowdown.changes)),
        has_excuse=any(not change.is_symptom for change in slowdown.changes),
        is_confirmed=True,
        is_repeated=slowdown.results > 1,
    )


def _by_peers(straggler: Straggler, evidence: Evidence) -> _Slow:
    one, leader = straggler.series, straggler.leader
    causes = setup_differences(evidence.setups[one.place], evidence.setups[leader.place])
    if one.row["kernel"] and leader.row["kernel"] and one.row["kernel"] != leader.row["kernel"]:
        causes.append(f"kernel {one.row['kernel']} against {leader.row['kernel']}")
    return _Slow(
        one,
        straggler.ratio,
        straggler.since,
        straggler.settled,
        _PEERS,
        tuple(causes),
        has_excuse=bool(causes),
        is_confirmed=straggler.is_confirmed,
        is_repeated=straggler.since < one.last_night,
    )


def _results(slow: list[_Slow], evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each case that is slow on several devices, then one for each device."""
    rest = []
    for alike in grouped(slow, lambda each: (peer_key(each.series), *_occasion(each))).values():
        is_judged = evidence.scores[alike[0].series.place].is_judged
        if len(alike) >= FEWEST_DEVICES or alike[0].has_excuse or not is_judged:
            yield _one_case(alike, evidence)
        else:
            rest += alike
    for own in grouped(rest, lambda each: each.series.place).values():
        yield _one_device(own, evidence)


def _occasion(slow: _Slow) -> tuple[object, ...]:
    return slow.against, slow.causes if slow.has_excuse else slow.since


def _one_case(alike: list[_Slow], evidence: Evidence) -> Finding:
    first, members = alike[0], [each.series for each in alike]
    where = devices_name([device_name(one.row) for one in members])
    how = slower_by(median(each.ratio for each in alike))
    text = f"{evidence.name_of(first.series.row)} on {where} is {how} than {first.against}"
    is_confirmed = len(alike) > 1 or first.is_confirmed
    finding = finding_on(members, _kind(len(alike)) if is_confirmed else "slow_case", text)
    return _dated(finding, alike, first.causes, evidence.state)


def _one_device(own: list[_Slow], evidence: Evidence) -> Finding:
    """Return the finding on a device that is slow in a few cases, where its peers are not."""
    worst = max(own, key=lambda each: each.ratio)
    far = [each for each in own if each.ratio > stats.FAR_RATIO]
    if len(far) > 1 or any(each.is_repeated for each in far):
        kind = "hardware"
    elif len(own) > 1 or worst.is_confirmed:
        kind = "slowdown"
    else:
        kind = "slow_case"
    device, case = device_name(worst.series.row), evidence.name_of(worst.series.row)
    text = f"{case} on {device} is {slower_by(worst.ratio)} than {worst.against}"
    if len(own) > 1:
        text = f"{device} is slow in {counted(len(own), 'case')}, where its peers are not. {text}"
    members = [worst.series, *(each.series for each in own if each is not worst)]
    finding = replace(worst.series.finding(kind, text), case_ids=case_ids_of(members))
    return _dated(finding, own, worst.causes, evidence.state)


def doubtful_times(evidence: Evidence) -> Iterator[Finding]:
    """Yield the results that may be slower: once only among very many, or within a wide noise."""
    speeds, tests, unexplained = evidence.speeds, len(evidence.timed), []
    for one in evidence.timed:
        reading = speeds.readings[one]
        if reading.is_slower or math.isnan(reading.change) or one in evidence.state.stale:
            continue
        if speeds.moved_with_others(one):
            continue
        unexplained.append((one, reading.change, reading.limit))
        clear = max(stats.errors_needed(tests) * reading.noise, stats.SMALLEST_CHANGE)
        if (
            reading.noise
            and clear < reading.change
            and reading.limit <= stats.least_lone_change(tests)
        ):
            text = (
                f"{evidence.name_of(one.row)} on {device_name(one.row)} is "
                f"{slower_by(math.exp(reading.change))} than {_EARLIER}, on one night so far"
            )
            yield one.finding("slower_unconfirmed", text)
    yield from too_noisy(unexplained, evidence.name_of)

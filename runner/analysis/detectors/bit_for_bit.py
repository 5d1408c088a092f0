"""Detectors that compare the outputs of devices of one model bit for bit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from runner.analysis.blame import CLEAN_NIGHTS
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, device_name
from runner.analysis.output_bits import Disagreement, Pattern, computations, disagreements
from runner.analysis.series import Place, Series, place_of
from runner.analysis.store.conditions import CONDITIONS_KEY, results_with_conditions
from runner.logs.read import Log
from runner.model.rows import Row
from runner.words import abbreviated, counted

_SAME = "with the same kernel and data"


def odd_bits(evidence: Evidence) -> Iterator[Finding]:
    """Yield the like devices that computed one thing, and did not give the same bits."""
    state = evidence.state
    told: set[str] = set()
    earlier = list(_earlier_faults(evidence))
    # Most cases have one digest on all their devices, and need no closer look.
    mixed = [
        one
        for peers in evidence.speeds.peers.values()
        if len({(each.row["digest"], bool(each.row["calls_varied"])) for each in peers}) > 1
        for one in peers
    ]
    for finding in _findings(mixed, evidence.name_of):
        told.update(finding.devices if finding.is_fault else ())
        nights = [night for night, each in earlier if each.devices == finding.devices]
        since = min(nights, default=state.schedules[finding.job or ""].tonight)
        yield replace(finding, since=state.started(since))
    for night, finding in earlier:
        if told.isdisjoint(finding.devices):
            told.update(finding.devices)
            last = max(number for number, each in earlier if each.devices == finding.devices)
            finding = replace(
                finding,
                text=f"{finding.text}. It agrees with its peers now, but is not yet trusted again",
            )
            yield state.dated(finding, night, last)


def _earlier_faults(evidence: Evidence) -> Iterator[tuple[int, Finding]]:
    """Yield the devices that had outputs unlike their peers' on recent nights, the oldest first."""
    state = evidence.state
    numbers = {
        number
        for schedule in state.schedules.values()
        for number in schedule.nights
        if number >= schedule.full[-CLEAN_NIGHTS:][0] and number > state.accepted
    }
    wanted = state.history.with_odd_bits(state.nights, numbers)
    if not wanted:
        return
    known = {part.key: one for one in evidence.series for part in state.parts_of(one)}
    nights = {night for key, night in wanted if key in known and night < known[key].last_night}
    wanted = [(key, night) for key, night in wanted if key in known and night in nights]
    results = state.history.results_at(state.nights, wanted)
    for night, keys in sorted(grouped(results, lambda pair: pair[1]).items()):
        then = [replace(known[key[0]], row=results[key][0], run=results[key][1]) for key in keys]
        yield from (
            (night, each)
            for each in _findings(then, evidence.name_of)
            if each.is_fault and each.devices
        )


def bit_faults_in(log: Log) -> list[Finding]:
    """Return the faults that comparing the output bits of one run's devices shows."""
    if len({row.get("device") for row in log.results}) < 2:
        return []
    results = [
        Series(row | {CONDITIONS_KEY: conditions}, None, {})
        for row, conditions in results_with_conditions(log)
    ]
    name = case_namer(one.row for one in results)
    return [finding for finding in _findings(results, name) if finding.is_fault]


def _findings(results: Sequence[Series], name: Callable[[Row], str]) -> Iterator[Finding]:
    series = {id(one.row): one for one in results}

    def subject(found: Disagreement) -> tuple[object, ...]:
        """Return what the cases of one finding share."""
        place = None if found.pattern is Pattern.SPLIT else place_of(found.rows[0])
        return found.pattern, found.is_fault, place

    for cases in grouped(disagreements(one.row for one in results), subject).values():
        first = cases[0]
        kind = "bits" if first.is_fault else "digest"
        names_device = first.pattern is not Pattern.SPLIT
        finding = series[id(first.rows[0])].finding(
            kind, _text(cases, name), blames_device=names_device
        )
        if not names_device:
            sides = (device_name(row) for each in cases for row in (*each.rows, *each.peers))
            finding = replace(finding, disputed=tuple(dict.fromkeys(sides)))
        yield finding


def _text(cases: list[Disagreement], name: Callable[[Row], str]) -> str:
    """Return the sentence for disagreements of one pattern. The first gives its figures."""
    first = cases[0]
    row, names = first.rows[0], abbreviated([name(each.rows[0]) for each in cases], 3)
    peers = counted(len({place_of(peer) for peer in first.peers}), "peer")
    if first.pattern is Pattern.ODD:
        text = (
            f"{device_name(row)} gave output that differs bitwise from that of {peers}, which "
            f"agree, {_SAME}"
        )
    elif first.pattern is Pattern.VARIES:
        peer_calls = sum(peer["calls_checked"] or 0 for peer in first.peers)
        text = (
            f"{device_name(row)} gave bitwise different output in {row['calls_varied']:,} of "
            f"{counted(row['calls_checked'] or 0, 'call')}, and {peers} in none of "
            f"{peer_calls:,}, {_SAME}"
        )
    else:
        text = (
            f"{_devices(first.peers)} and {_devices(first.rows)} give bitwise different outputs, "
            f"{_SAME}"
        )
    text += f", in {names}"
    if not first.is_fault:
        return f"{text}. That may be a faulty device, or a kernel that is not deterministic"
    if first.pattern is Pattern.SPLIT:
        return (
            f"{text}. That kernel is deterministic, but these logs cannot tell which device is at "
            "fault. Run the case on more devices of this model"
        )
    return text


def _devices(rows: list[Row]) -> str:
    return abbreviated(list(dict.fromkeys(map(device_name, rows))), 4)


def uncompared_bits(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that shared cases with peers, but never the same computation."""
    shared: dict[Place, Series] = {}
    compared: set[Place] = set()
    for members in evidence.speeds.peers.values():
        if len(members) < 2 or all(one.place in compared for one in members):
            continue
        groups = computations(one.row for one in members).values()
        compared.update(place_of(row) for group in groups if len(group) > 1 for row in group)
        usable = {id(row) for group in groups for row in group}
        timed = (
            one for one in members if id(one.row) in usable and one not in evidence.state.stale
        )
        for peers in grouped(timed, lambda one: one.row["backend"]).values():
            shared |= {one.place: one for one in peers if len(peers) > 1}
    alone = [one for place, one in shared.items() if place not in compared]
    if alone:
        names = abbreviated([device_name(one.row) for one in alone], 4)
        text = (
            f"the outputs of {names} were not compared bit for bit, since no peer had the same "
            "kernel, library, release, seed, environment, partition and number of compute units"
        )
        yield Finding("unjudged", text)

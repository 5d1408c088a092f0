"""The detector of wrong answers, crashes and missed floors: the newest, and those not yet cleared.

One device that fails where its peers pass points to hardware. Most devices failing one case, or all
that share a setup, point to software.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from runner.analysis.blame import CLEAN_NIGHTS, Lapse, Peers, clean_nights, has_failed, latest_bout
from runner.analysis.changes import setup_differences
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import day_name, device_name, devices_name
from runner.analysis.series import Series, case_ids_of, finding_on, first_after, same_case
from runner.analysis.state import State
from runner.model.backends import is_function
from runner.model.outcomes import outcome_text
from runner.words import abbreviated, counted


def failures(evidence: Evidence) -> Iterator[Finding]:
    """Yield the failures among the newest results, and those that a pass has not yet mended."""
    state = evidence.state
    yield from _of_functions(evidence)
    built_in = (one for one in evidence.series if not is_function(one.row["backend"]))
    troubled = {same_case(one) for one in built_in if any(map(has_failed, state.parts_of(one)))}
    involved = (one for one in evidence.series if troubled and same_case(one) in troubled)
    lone: list[Series] = []
    lapses: list[Lapse] = []
    #: The failures that are no one device's fault, by what else is said of them.
    shared: dict[tuple[int, str, tuple[str, ...], object, bool], list[Series]] = {}
    for members in grouped(involved, same_case).values():
        peers = Peers(members, state)
        current = _judged_together(members, state)
        # An absent device's failure is forgotten only if it was everyone's.
        absent = (one for one in members if has_failed(one) and one not in current)
        lone += [one for one in absent if not peers.was_widespread(one.last_night)]
        lapses += peers.lapses()
        for bad, where, causes in _blamed(list(current), evidence):
            if not where:
                lone += bad
                continue
            since = min(_began(one, state) for one in bad)
            places = frozenset(one.place for one in bad)
            key = since, where, causes, (places, bad[0].row["status"]), len(current) > 1
            shared.setdefault(key, []).extend(bad)
    for (since, where, causes, _, has_peers), bad in shared.items():
        names = list(dict.fromkeys(evidence.name_of(one.row) for one in bad))
        text = f"{abbreviated(names, 3)} {'fails' if len(names) == 1 else 'fail'} on {where}"
        causes = causes or tuple(map(str, state.changed_on(bad[0], state.began(bad[0]))))
        finding = finding_on(bad, "software" if has_peers else "failure", text)
        yield state.dated(
            finding,
            since,
            _accepting_night(bad, state),
            causes=[
                f"{'it' if len(names) == 1 else 'the first'} {outcome_text(bad[0].row)}",
                *causes,
            ],
        )
    by_place = grouped(lapses, lambda lapse: lapse.newest.place)
    for place, bad in grouped(lone, lambda one: one.place).items():
        yield _on_one(bad, by_place.pop(place, []), evidence)
    for own in by_place.values():
        yield from _not_yet_mended(own, evidence)


def _judged_together(members: list[Series], state: State) -> dict[Series, None]:
    """Return those of one case's results that are compared with each other, as an ordered set.

    They are the current ones, and those that no night will measure again. If that leaves none, or
    if no device has ever passed, they are all that there are.
    """
    current = [one for one in members if one not in state.stale or state.is_only_in_reruns(one)]
    has_passed = any(part.ok for one in members for part in state.parts_of(one))
    return dict.fromkeys(current if current and has_passed else members)


def _accepting_night(bad: list[Series], state: State) -> int | None:
    """Return the night that would accept these failures. None if one is of the newest night."""
    if not all(one in state.stale for one in bad):
        return None
    return max(state.schedules[one.job].first_after(one.last_night) or 0 for one in bad)


def _of_functions(evidence: Evidence) -> Iterator[Finding]:
    """Yield the failures of users' functions. Their code is in doubt, so no device is blamed."""
    state = evidence.state
    own = (one for one in evidence.series if is_function(one.row["backend"]))
    failed = (one for one in own if has_failed(one) and one not in state.stale)
    for backend, bad in grouped(failed, lambda one: one.row["backend"]).items():
        where = devices_name(list(dict.fromkeys(device_name(one.row) for one in bad)))
        text = f"{backend} fails {counted(len(case_ids_of(bad)), 'case')} on {where}"
        finding = bad[0].finding("failure", text, blames_device=False)
        since = min(_began(one, state) for one in bad)
        cause = f"{evidence.name_of(bad[0].row)} {outcome_text(bad[0].row)}"
        yield state.dated(replace(finding, case_ids=case_ids_of(bad)), since, causes=[cause])


def _blamed(
    peers: list[Series], evidence: Evidence
) -> Iterator[tuple[list[Series], str | None, tuple[str, ...]]]:
    """Yield one case's failures in groups, each with where it is and what sets that place apart.

    The place is None where each device has only itself to blame.
    """
    bad = [one for one in peers if has_failed(one)]
    passing = Counter(evidence.setups[one.place] for one in peers if not has_failed(one))
    if 2 * len(bad) > len(peers):
        where = f"{len(bad)} of {len(peers)} devices" if peers[1:] else device_name(bad[0].row)
        usual = [setup for setup, _ in passing.most_common(1)]
        own = evidence.setups[bad[0].place]
        yield bad, where, tuple(each for setup in usual for each in setup_differences(own, setup))
        return
    for setup, alike in grouped(bad, lambda one: evidence.setups[one.place]).items():
        differences = setup_differences(setup, passing.most_common(1)[0][0])
        if len(alike) > 1 and differences and setup not in passing:
            yield alike, devices_name([device_name(one.row) for one in alike]), tuple(differences)
        else:
            yield alike, None, ()


def _began(one: Series, state: State) -> int:
    """Return the first night of a result's present failure."""
    if not one.ok:
        return state.began(one)
    return first_after(one, max(state.table.nights_without(one, "under_floor"), default=-1))


def _on_one(bad: list[Series], lapses: list[Lapse], evidence: Evidence) -> Finding:
    """Return the finding on a device whose newest results fail where its peers' pass."""
    state = evidence.state
    # A wrong answer tells most about the device, and a case that never ran least.
    first = min(bad, key=lambda s: (s.row["status"] != "wrong", s.row["status"] == "not_run"))
    kinds = Counter("under_floor" if one.ok else one.row["status"] for one in bad)
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    text = f"{device_name(first.row)} fails where its peers pass ({counts})"
    since = min(_began(one, state) for one in bad)
    if lapses:
        since = min(since, latest_bout(lapses, state)[0][0].night)
    accept = _accepting_night(bad, state)
    finding = replace(first.finding("hardware", text), case_ids=case_ids_of(bad))
    cause = f"{evidence.name_of(first.row)} {outcome_text(first.row)}"
    return state.dated(finding, since, accept, [cause, *evidence.oddities_of(first)])


def _not_yet_mended(lapses: list[Lapse], evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding if a device that passes now has not done so for long enough.

    A wrong answer needs three clean nights. A failure that has come back before needs twice its
    longest pause. A crash that has not come back needs only a pass.
    """
    state = evidence.state
    lapses = [each for each in lapses if each.night > state.accepted and each.newest.ok]
    lapses, pause = latest_bout(lapses, state)
    if not pause:
        lapses = [lapse for lapse in lapses if lapse.failure.row["status"] == "wrong"]
    if not lapses:
        return
    last = lapses[-1]
    to_go = max(CLEAN_NIGHTS, 2 * pause) - clean_nights(last, state)
    if to_go <= 0 or _is_cleared_by_software(last, state):
        return
    row, nights = last.failure.row, len({lapse.night for lapse in lapses})
    text = f"{device_name(row)} passes now, but has failed on {counted(nights, 'night')}"
    day = day_name(state.started(last.night))
    causes = [
        f"most recently on {day}, when {evidence.name_of(row)} {outcome_text(row)}",
        f"it will be trusted again after {counted(to_go, 'more clean night')}",
    ]
    finding = last.failure.finding("hardware" if last.has_peers else "failure", text)
    yield state.dated(finding, lapses[0].night, last.night, causes)


def _is_cleared_by_software(lapse: Lapse, state: State) -> bool:
    """Return whether a device with no peers, which nothing blames, passes with other software."""
    software, rows = state.table.software, state.table.rows
    then = software[rows[lapse.failure.key], lapse.night]
    now = software[rows[lapse.newest.key], lapse.newest.last_night]
    return not lapse.has_peers and bool(then != now)

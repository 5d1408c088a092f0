"""Detectors that hold like devices against each other on the newest night.

One device that is bad at all cases points to hardware. All devices bad at one point to software.
"""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from runner import stats
from runner.analysis.changes import CLOCK_CHANGE
from runner.analysis.evidence import FEWEST_DEVICES, Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import case_namer, device_name, model_name, slower_by
from runner.analysis.series import Series, by_device, grouped, model_of, peer_key, place_of
from runner.model.naming import case_name
from runner.model.outcomes import FAILURES, is_bad_result, status_text
from runner.words import abbreviated, counted


def slow_devices(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that are slower than their peers as a whole, with likely causes."""
    usual = [device for device in evidence.devices if not device.outlier]
    for device in evidence.devices:
        if not (device.outlier and device.ratio):
            continue
        row = device.row
        peers = [peer for peer in usual if model_of(peer.row) == model_of(row)]
        text = (
            f"{device.name} is {slower_by(device.ratio)} than its "
            f"{counted(device.peers - 1, 'peer')} across {counted(device.compared, 'case')}"
        )
        clocks = [peer.clock_mhz for peer in peers if peer.clock_mhz]
        if clocks and device.clock_mhz and device.clock_mhz < (1 - CLOCK_CHANGE) * median(clocks):
            text += f"; clock {device.clock_mhz:.0f} MHz against {median(clocks):.0f}"
        if device.throttled:
            text += f"; throttled in {counted(device.throttled, 'case')}"
        if peers and row["driver"] not in {peer.row["driver"] for peer in peers}:
            text += f"; driver {row['driver']} against {peers[0].row['driver']}"
        yield Finding("hardware", text, row["host"], row["device"], log=device.log)


def failures(evidence: Evidence) -> Iterator[Finding]:
    """Yield wrong answers, crashes and missed floors, blaming a device whose peers passed."""
    name = case_namer(one.row for one in evidence.series)
    lone = []
    for peers in grouped(evidence.series, lambda s: (model_of(s.row), s.row["case_id"])).values():
        bad = [peer for peer in peers if is_bad_result(peer.row)]
        if 2 * len(bad) <= len(peers):
            lone += bad
            continue
        row = bad[0].row
        if len(peers) == 1:
            text = f"{name(row)} on {device_name(row)}: {status_text(row)}"
            yield bad[0].finding("failure", text)
        else:
            text = f"{name(row)} on {len(bad)} of {len(peers)} devices: {status_text(row)}"
            yield bad[0].finding("software", text, blames_device=False)
    for bad in by_device(lone):
        # A wrong answer tells most about the device, and a case that never ran least.
        first = min(bad, key=lambda s: (s.row["status"] != "wrong", s.row["status"] == "not_run"))
        kinds = Counter("under_floor" if s.ok else s.row["status"] for s in bad)
        text = (
            f"{device_name(first.row)} fails where its peers pass "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}). "
            f"{name(first.row)}: {status_text(first.row)}"
        )
        yield first.finding("hardware", text)


def slow_cases(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that are fine on the whole, but far behind their peers on some cases."""
    ratios = evidence.ratios
    sound = {place_of(d.row) for d in evidence.devices if d.is_judged and not d.outlier}
    slow = []
    for peers in grouped(ratios, peer_key).values():
        limit = stats.lone_case_limit([ratios[peer] for peer in peers])
        slow += [peer for peer in peers if ratios[peer] > limit and peer.place in sound]
    for own in by_device(slow):
        worst = max(own, key=ratios.__getitem__)
        text = (
            f"{device_name(worst.row)} is far behind its peers on {counted(len(own), 'case')} "
            f"only; {case_name(worst.row)} is {slower_by(ratios[worst])}"
        )
        yield worst.finding("slow_case", text)


def passing_crashes(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that lost a worker, though each case then passed alone."""
    for own in by_device(evidence.series):
        retried = any(one.has_flag("retried") for one in own)
        if retried and not any(one.row["status"] in FAILURES for one in own):
            row = own[0].row
            text = f"{device_name(row)} lost a worker to a fault that no case repeated"
            yield Finding("retried", text, row["host"], row["device"])


def odd_digests(evidence: Evidence) -> Iterator[Finding]:
    """Yield the like devices that ran one kernel on one seed, and gave different bits."""

    def computation(one: Series) -> tuple[object, ...]:
        keys = ("backend", "library", "algorithm", "kernel", "n_batch")
        return *peer_key(one), one.run and one.run.seed, *(one.row[key] for key in keys)

    odd, unsteady = [], []
    exact = (one for one in evidence.timed if one.row["digest"] and not one.row["atomics"])
    for peers in grouped(exact, computation).values():
        usual, count = Counter(peer.row["digest"] for peer in peers).most_common(1)[0]
        if 2 * count > len(peers):
            odd += [peer for peer in peers if peer.row["digest"] != usual]
        else:
            unsteady.append(peers[0])
    for own in by_device(odd):
        text = (
            f"{device_name(own[0].row)} gave other output bits than its peers, with the same "
            f"kernel and seed, though within tolerance: "
            f"{abbreviated([case_name(one.row) for one in own], 3)}"
        )
        yield own[0].finding("digest", text)
    if unsteady:
        cases = abbreviated([case_name(one.row) for one in unsteady], 3)
        text = (
            "like devices disagree on the output bits, with the same kernel and seed, so the "
            f"kernel may not be deterministic: {cases}"
        )
        yield unsteady[0].finding("digest", text, blames_device=False)


def other_libraries(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that ran cases with another backend than most of their peers."""
    odd = []
    for peers in grouped(evidence.timed, peer_key).values():
        usual = Counter(peer.row["backend"] for peer in peers).most_common(1)[0][0]
        odd += [peer for peer in peers if peer.row["backend"] != usual]
    for own in by_device(odd):
        text = (
            f"{device_name(own[0].row)} ran {counted(len(own), 'case')} with another backend than "
            "its peers did, and is not held against them there"
        )
        yield own[0].finding("unjudged", text)


def too_few_peers(evidence: Evidence) -> Iterator[Finding]:
    """Yield the models that have too few devices for any to stand out."""
    unjudged = (device for device in evidence.devices if not device.is_judged)
    for model, devices in grouped(unjudged, lambda device: model_name(device.row)).items():
        text = (
            f"{counted(len(devices), 'device')} of model {model} not judged on speed: "
            f"that takes {FEWEST_DEVICES} like devices running the same cases"
        )
        yield Finding("unjudged", text)


#: In the order in which their findings are listed.
DETECTORS = (
    slow_devices,
    failures,
    slow_cases,
    passing_crashes,
    odd_digests,
    other_libraries,
    too_few_peers,
)

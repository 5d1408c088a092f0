"""Detectors that hold like devices against each other on the newest night.

One device that is bad at all cases points to hardware. All devices bad at one point to software.
"""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from runner import stats
from runner.analysis.changes import CLOCK_CHANGE, with_causes
from runner.analysis.detectors.bit_for_bit import odd_bits, uncompared_bits
from runner.analysis.detectors.from_sensors import memory_errors, sensor_warnings
from runner.analysis.detectors.own_kernels import wrong_kernels
from runner.analysis.evidence import FEWEST_DEVICES, DeviceScore, Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import case_namer, device_name, model_name, slower_by
from runner.analysis.series import Series, by_device, grouped, model_of, peer_key, place_of
from runner.model.floors import lacks_floor
from runner.model.naming import case_name
from runner.model.outcomes import FAILURES, status_text
from runner.words import counted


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
        text = with_causes(text, _throttling(device, peers))
        if peers and row["driver"] not in {peer.row["driver"] for peer in peers}:
            text += f"; driver {row['driver']} against {peers[0].row['driver']}"
        yield Finding("hardware", text, row["host"], row["device"], log=device.log)


def _throttling(device: DeviceScore, peers: list[DeviceScore]) -> Iterator[str]:
    """Yield what held a slow device's clock down, and did not hold its peers'."""
    for flag, count in device.throttle_causes.items():
        # A power cap is normal. It explains nothing if the peers reach theirs as well.
        if flag != "power_capped" or not any(flag in peer.throttle_causes for peer in peers):
            yield f"{flag} in {counted(count, 'case')}"
    limits = [peer.power_limit_w for peer in peers if peer.power_limit_w]
    if limits and device.power_limit_w and device.power_limit_w < median(limits):
        yield f"power limit {device.power_limit_w:.0f} W against {median(limits):.0f}"


def failures(evidence: Evidence) -> Iterator[Finding]:
    """Yield wrong answers, crashes and missed floors, blaming a device whose peers passed."""
    name = case_namer(one.row for one in evidence.series)
    lone = []
    for peers in grouped(evidence.series, lambda s: (model_of(s.row), s.row["case_id"])).values():
        bad = [peer for peer in peers if _has_failed(peer)]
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


def _has_failed(one: Series) -> bool:
    """Return whether a result failed or missed its floor. Memory errors have their own detector."""
    return one.row["status"] in FAILURES or one.has_flag("under_floor")


def missing_floors(evidence: Evidence) -> Iterator[Finding]:
    """Yield the models that a job's floors leave out. That is the job's fault, and no device's."""
    unjudged = (one for one in evidence.series if lacks_floor(one.row))
    for model, own in grouped(unjudged, lambda one: model_name(one.row)).items():
        text = f"min_tflops does not name {model}, so no floor judged {counted(len(own), 'result')}"
        yield own[0].finding("failure", text, blames_device=False)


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
    missing_floors,
    slow_cases,
    passing_crashes,
    odd_bits,
    wrong_kernels,
    memory_errors,
    sensor_warnings,
    uncompared_bits,
    other_libraries,
    too_few_peers,
)

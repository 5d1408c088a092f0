"""Detectors that compare devices of one model, or say why they could not."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from runner.analysis.detectors.bit_for_bit import odd_bits, uncompared_bits
from runner.analysis.detectors.failures import failures
from runner.analysis.detectors.from_sensors import memory_errors, sensor_warnings
from runner.analysis.detectors.own_kernels import wrong_kernels
from runner.analysis.detectors.slow_devices import slow_devices
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name, model_name
from runner.analysis.ranking import FEWEST_DEVICES
from runner.analysis.series import by_device, model_of
from runner.model.floors import lacks_floor
from runner.model.outcomes import FAILURES
from runner.words import counted


def missing_floors(evidence: Evidence) -> Iterator[Finding]:
    """Yield the models that a job's floors leave out. That is the job's fault, and no device's."""
    unjudged = (one for one in evidence.series if lacks_floor(one.row))
    for model, own in grouped(unjudged, lambda one: model_name(one.row)).items():
        text = (
            f"min_tflops does not name {model}, so {counted(len(own), 'result')} had no minimum "
            "speed to meet"
        )
        yield own[0].finding("failure", text, blames_device=False)


def passing_crashes(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that lost a worker, though each case then passed alone."""
    for own in evidence.by_device:
        retried = any(one.has_flag("retried") for one in own)
        if retried and not any(one.row["status"] in FAILURES for one in own):
            text = (
                f"{device_name(own[0].row)} had a crash or hang that did not come back when its "
                "cases were retried"
            )
            yield own[0].device_finding("retried", text)


def other_libraries(evidence: Evidence) -> Iterator[Finding]:
    """Yield the devices that ran cases with another backend than most of their peers."""
    odd = []
    for peers in evidence.speeds.peers.values():
        usual = Counter(peer.row["backend"] for peer in peers).most_common(1)[0][0]
        odd += [peer for peer in peers if peer.row["backend"] != usual]
    for own in by_device(odd):
        text = (
            f"{device_name(own[0].row)} ran {counted(len(own), 'case')} with a different backend "
            "from its peers, so those times are not compared"
        )
        yield own[0].finding("unjudged", text)


def too_few_peers(evidence: Evidence) -> Iterator[Finding]:
    """Yield the models that have too few devices for any to stand out."""
    timed = (each for each in evidence.devices if each.cases > each.wrong + each.failed)
    unjudged = (device for device in timed if not device.is_judged and not device.is_stale)
    for model, devices in grouped(unjudged, lambda device: model_name(device.row)).items():
        text = (
            f"{counted(len(devices), 'device')} of model {model} could not be compared with peers "
            f"for speed. That takes {FEWEST_DEVICES} devices of one model that run the same cases"
        )
        yield Finding("unjudged", text)


def unchecked_results(evidence: Evidence) -> Iterator[Finding]:
    """Yield a remark if some results have a time, and nothing checked their output."""
    if count := sum(device.unchecked for device in evidence.devices):
        text = (
            f"{count:,} of {counted(len(evidence.timed), 'timed result')} went unchecked "
            "(imported, or run with verify: none), so a wrong answer would not show"
        )
        yield Finding("unchecked", text)


def unrelated_models(evidence: Evidence) -> Iterator[Finding]:
    """Yield a remark on each two models that ran no problem in common."""
    models = grouped(evidence.timed, lambda one: model_of(one.row)).values()
    sides = [(model_name(own[0].row), {one.row["problem_id"] for one in own}) for own in models]
    for (one, ours), (other, theirs) in combinations(sides, 2):
        if ours.isdisjoint(theirs):
            text = f"{one} and {other} have no problem in common, so they cannot be compared"
            yield Finding("unrelated", text)


#: In the order in which their findings are listed.
DETECTORS = (
    failures,
    odd_bits,
    wrong_kernels,
    memory_errors,
    slow_devices,
    missing_floors,
    passing_crashes,
    sensor_warnings,
    unchecked_results,
    unrelated_models,
    uncompared_bits,
    other_libraries,
    too_few_peers,
)

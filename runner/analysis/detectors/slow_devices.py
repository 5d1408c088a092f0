"""The detector of devices that are slower than their peers as a whole."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from runner.analysis.changes import CLOCK_CHANGE, setup_differences
from runner.analysis.evidence import DeviceScore, Evidence
from runner.analysis.findings import Finding
from runner.analysis.grouping import commonest
from runner.analysis.names import device_name, devices_name, slower_by
from runner.analysis.ranking import Cause, Contender, Lag
from runner.words import counted

_NO_CAUSE = "the logs show no difference in library, driver, variables or power limit"


def slow_devices(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each lag, with what sets its devices apart."""
    usual: dict[int, _Typical] = {}
    for lag in evidence.lags:
        # Many lags share one list of leaders, which is summed up once.
        if id(lag.leaders) not in usual:
            usual[id(lag.leaders)] = _Typical(lag.leaders, evidence)
        leaders, own = usual[id(lag.leaders)], _Typical(lag.devices, evidence)
        causes = setup_differences(own.setup, leaders.setup)
        if lag.cause is Cause.UNKNOWN and not causes:
            causes = [_NO_CAUSE]
        finding = _finding(lag, own.scores)
        yield evidence.state.dated(
            finding, lag.since, lag.settled, [*causes, *own.symptoms(leaders)]
        )


def _finding(lag: Lag, scores: list[DeviceScore]) -> Finding:
    first, how = lag.devices[0].members[0], slower_by(lag.ratio)
    if lag.cause is Cause.HARDWARE:
        text = (
            f"{scores[0].name} is {how} than its {counted(scores[0].peers - 1, 'peer')} "
            f"across {counted(len(lag.devices[0].members), 'case')}"
        )
        return first.device_finding("hardware", text)
    names = [score.name for score in scores]
    others = devices_name([device_name(each.members[0].row) for each in lag.leaders])
    text = f"{devices_name(names)} {'is' if len(names) == 1 else 'are'} {how} than {others}"
    kind = "software"
    if lag.cause is Cause.UNKNOWN:
        kind, text = "groups", f"the devices fall into two groups by speed, and {text}"
    if lag.is_excused:
        kind = "few_faster"
    finding = first.device_finding(kind, text)
    if len(names) > 1:
        hosts = {score.row["host"] for score in scores}
        finding = replace(finding, host=hosts.pop() if len(hosts) == 1 else None, device=None)
    return replace(finding, devices=tuple(names), is_slowdown=True)


class _Typical:
    """What some devices have in common."""

    def __init__(self, devices: list[Contender], evidence: Evidence) -> None:
        self.scores = [evidence.scores[each.place] for each in devices]
        self.setup = commonest(each.setup for each in devices)
        clocks = [score.clock_mhz for score in self.scores if score.clock_mhz]
        self._clock_mhz = median(clocks) if clocks else None
        self._throttled: Counter[str] = Counter()
        for score in self.scores:
            self._throttled.update(score.throttle_causes)

    def symptoms(self, peers: "_Typical") -> Iterator[str]:
        """Yield a lower clock than the peers', and what held it down and did not hold theirs."""
        ours, theirs = self._clock_mhz, peers._clock_mhz
        if ours and theirs and ours < (1 - CLOCK_CHANGE) * theirs:
            yield f"clock {ours:.0f} MHz against {theirs:.0f} MHz"
        for flag, count in self._throttled.items():
            # A power cap is normal. It explains nothing if the peers reach theirs as well.
            if flag != "power_capped" or flag not in peers._throttled:
                yield f"{flag} in {counted(count, 'case')}"

"""What the detectors look at: the newest night, its devices' scores, and the nights before."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner import stats
from runner.analysis.names import device_name, natural
from runner.analysis.nights import Night, recent, split_newest
from runner.analysis.series import Series, by_device, grouped, model_of, peer_key
from runner.analysis.store.history import History
from runner.model.outcomes import FAILURES, THROTTLE_CAUSES, shown_flags
from runner.model.rows import Row

#: With fewer like devices than this, nothing says which of them is the odd one.
FEWEST_DEVICES = 3


@dataclass(frozen=True, slots=True)
class DeviceScore:
    """How one device did on the newest night."""

    #: Its first result, which names the device, its model and its driver.
    row: Row
    log: str | None
    #: Its median time over that of like devices. None if it shares no timed case with any.
    ratio: float | None
    #: Numbers of cases: all, those that were held against peers, and those with each trouble.
    cases: int
    compared: int
    wrong: int
    failed: int
    throttled: int
    under_floor: int
    #: The throttled cases by cause. Those of older logs, which name none, are under ``throttled``.
    throttle_causes: dict[str, int]
    clock_mhz: float | None
    power_limit_w: float | None
    #: The like devices that have a ratio, itself included.
    peers: int = 1
    outlier: bool = False

    @property
    def name(self) -> str:
        return device_name(self.row)

    @property
    def is_judged(self) -> bool:
        """Whether it has enough peers for its speed to stand out."""
        return self.peers >= FEWEST_DEVICES


@dataclass(frozen=True, slots=True)
class Evidence:
    """The newest night, and the earlier ones that say what is usual and who should be there."""

    tonight: Night
    earlier: list[Night]
    #: The results of ``tonight``, and those of ``earlier``.
    series: list[Series]
    past: list[Series]
    #: For each of tonight's results that has peers, its time over their median.
    ratios: dict[Series, float]
    #: The slowest first.
    devices: list[DeviceScore]

    @property
    def timed(self) -> list[Series]:
        """Tonight's results that are ok."""
        return [one for one in self.series if one.ok]


def gather_evidence(history: History) -> Evidence:
    earlier, tonight = split_newest(history.nights)
    earlier = recent(earlier)
    series = history.series([tonight])
    ratios = _ratios(series)
    devices = _ranked([_score(members, ratios) for members in by_device(series)])
    return Evidence(tonight, earlier, series, history.series(earlier), ratios, devices)


def _ratios(series: Sequence[Series]) -> dict[Series, float]:
    ratios: dict[Series, float] = {}
    timed = (one for one in series if one.ok)
    # Another library's time says nothing about the hardware.
    for peers in grouped(timed, lambda one: (peer_key(one), one.row["backend"])).values():
        if len(peers) > 1:
            usual = median(math.log(peer.times_us[0]) for peer in peers)
            ratios |= {peer: peer.times_us[0] / math.exp(usual) for peer in peers}
    return ratios


def _score(members: list[Series], ratios: dict[Series, float]) -> DeviceScore:
    """Return one device's score, before it is ranked among its peers."""
    own = [math.log(ratios[series]) for series in members if series in ratios]
    statuses = Counter(series.row["status"] for series in members)
    clocks = [series.row["clock_mhz"] for series in members if series.row["clock_mhz"]]
    limits = [series.row["power_limit_w"] for series in members if series.row["power_limit_w"]]
    flags = Counter(flag for series in members for flag in shown_flags(series.row))
    causes = (*THROTTLE_CAUSES, "throttled")
    return DeviceScore(
        members[0].row,
        members[0].log,
        ratio=math.exp(median(own)) if own else None,
        cases=len(members),
        compared=len(own),
        wrong=statuses["wrong"],
        failed=sum(statuses[status] for status in FAILURES if status != "wrong"),
        throttled=sum(series.has_flag("throttled") for series in members),
        under_floor=sum(series.has_flag("under_floor") for series in members),
        throttle_causes={cause: flags[cause] for cause in causes if flags[cause]},
        clock_mhz=median(clocks) if clocks else None,
        power_limit_w=min(limits, default=None),
    )


def _ranked(devices: list[DeviceScore]) -> list[DeviceScore]:
    """Return the devices, the slowest first, each held against the median of its model."""
    ranked = [device for device in devices if device.ratio is None]
    scored = [(device, math.log(device.ratio)) for device in devices if device.ratio is not None]
    for peers in grouped(scored, lambda item: model_of(item[0].row)).values():
        scores = [score for _, score in peers]
        centre, limit = median(scores), stats.outlier_limit(scores)
        for device, score in peers:
            outlier = len(peers) >= FEWEST_DEVICES and score - centre > limit
            ratio = math.exp(score - centre)
            ranked.append(replace(device, ratio=ratio, peers=len(peers), outlier=outlier))
    return sorted(ranked, key=lambda device: (-(device.ratio or 0), natural(device.name)))

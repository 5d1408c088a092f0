"""What the detectors look at: the fleet's state, its speeds, and each device's score."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from runner.analysis.changes import Setup, setup_differences, setup_of
from runner.analysis.grouping import commonest, grouped
from runner.analysis.names import case_namer, device_name, natural
from runner.analysis.nights import Night
from runner.analysis.ranking import FEWEST_DEVICES, Cause, Contender, Lag, Ranking
from runner.analysis.series import Model, Place, Series, by_device, model_of, place_of
from runner.analysis.speeds import Speeds
from runner.analysis.state import Question, State, state_of
from runner.analysis.store.history import History
from runner.model.outcomes import FAILURES, THROTTLE_CAUSES, is_unchecked, shown_flags
from runner.model.rows import Row


@dataclass(frozen=True, slots=True)
class DeviceScore:
    """One device's score, from its newest result of each case."""

    #: One of its results, which names the device, its model and its driver.
    row: Row
    log: str | None
    #: The start of the night of its newest result, and whether a newer night should have had one.
    measured: float
    is_stale: bool
    #: Its median time over that of like devices. None if it shares no timed case with any.
    ratio: float | None
    #: Numbers of cases: all, those that were compared with peers, and those with each trouble.
    cases: int
    compared: int
    wrong: int
    failed: int
    unchecked: int
    throttled: int
    under_floor: int
    #: The throttled cases by cause. Those of older logs, which name none, are under ``throttled``.
    throttle_causes: dict[str, int]
    clock_mhz: float | None
    power_limit_w: float | None
    #: The like devices that have a ratio, itself included.
    peers: int = 1
    #: Whether it is slower than peers that have the same software and settings.
    outlier: bool = False

    @property
    def name(self) -> str:
        return device_name(self.row)

    @property
    def is_judged(self) -> bool:
        """Whether it has enough peers for its speed to stand out."""
        return self.peers >= FEWEST_DEVICES


@dataclass(frozen=True)
class Evidence:
    """The newest result of each job, device and case, and how it compares."""

    state: State
    speeds: Speeds
    #: The series of each device.
    by_device: list[list[Series]]
    #: The slowest first.
    devices: list[DeviceScore]
    lags: list[Lag]
    #: Each device's software and settings.
    setups: dict[Place, Setup]
    #: For each job and device, the median of the logarithms of its ``ratios``.
    own_scores: dict[tuple[str, Place], float]

    @property
    def series(self) -> list[Series]:
        return self.state.series

    @property
    def timed(self) -> list[Series]:
        """The results that are ok."""
        return self.speeds.series

    @property
    def ratios(self) -> dict[Series, float]:
        """For each result that has peers, its time over their median."""
        return self.speeds.ratios

    @cached_property
    def current(self) -> list[Series]:
        """The results that are as new as was expected."""
        return [one for one in self.series if one not in self.state.stale]

    @cached_property
    def name_of(self) -> Callable[[Row], str]:
        """A function that gives a result's case a name that no other has."""
        return case_namer(one.row for one in self.series)

    def oddities_of(self, one: Series) -> list[str]:
        """Return how the setup of a result's device differs from that of most like devices."""
        return setup_differences(self.setups[one.place], self._usual_setups[model_of(one.row)])

    @cached_property
    def _usual_setups(self) -> dict[Model, Setup]:
        models = grouped(self.devices, lambda device: model_of(device.row))
        return {
            model: commonest(self.setups[place_of(device.row)] for device in own)
            for model, own in models.items()
        }

    @cached_property
    def scores(self) -> dict[Place, DeviceScore]:
        return {place_of(device.row): device for device in self.devices}

    @cached_property
    def tonight(self) -> Night:
        """Each job's newest night and its reruns, the newest first."""
        own = (
            night
            for schedule in self.state.schedules.values()
            for number, night in schedule.nights.items()
            if number >= schedule.tonight
        )
        return Night(tuple(sorted(own, key=lambda night: (night.is_rerun, -night.started))))

    @property
    def earlier(self) -> list[Night]:
        """The nights before the newest, without reruns."""
        return [night for night in self.state.nights if not night.is_rerun][:-1]


def gather_evidence(history: History, question: Question) -> Evidence:
    state = state_of(history, question)
    speeds = Speeds(state, question.threshold)
    scores, setups = {}, {}
    series_by_device = by_device(state.series)
    for members in series_by_device:
        place = members[0].place
        scores[place], setups[place] = _score(members, state, speeds), _setup(members, state)
    lags: list[Lag] = []
    lagging: set[Place] = set()
    own_scores = {}
    for peers in _rankings(state, speeds):
        ranking = Ranking(peers, speeds, state.accepted)
        for lag in ranking.lags():
            # A device that lags in several jobs is reported once.
            if devices := [each for each in lag.devices if each.place not in lagging]:
                lags.append(replace(lag, devices=devices))
                lagging.update(each.place for each in devices if not lag.is_excused)
        for each in peers:
            own_scores[each.members[0].job, each.place] = each.score
            if scores[each.place].ratio is None:
                ratio = math.exp(each.score - ranking.centre)
                scores[each.place] = replace(scores[each.place], ratio=ratio, peers=len(peers))
    for lag in lags:
        if lag.cause is Cause.HARDWARE:
            place = lag.devices[0].place
            scores[place] = replace(scores[place], outlier=True)
    ranked = sorted(scores.values(), key=lambda each: (-(each.ratio or 0), natural(each.name)))
    lags.sort(key=lambda lag: -lag.ratio)
    return Evidence(state, speeds, series_by_device, ranked, lags, setups, own_scores)


def _rankings(state: State, speeds: Speeds) -> list[list[Contender]]:
    """Return the devices that are ranked together, the most telling ranking first.

    Those are the devices of one model. Where they run several jobs, each job ranks them anew, since
    its results may be from another night.
    """
    contenders = []
    for members in grouped(speeds.ratios, lambda one: (one.job, one.place)).values():
        members = [one for one in members if one not in state.stale] or members
        score = median(math.log(speeds.ratios[one]) for one in members)
        setup = _setup(members, state)
        contenders.append(Contender(members, score, setup, members[0] in state.stale))
    is_by_job = len({each.place for each in contenders}) < len(contenders)
    rankings = grouped(
        contenders, lambda each: (model_of(each.members[0].row), is_by_job and each.members[0].job)
    )
    return sorted(rankings.values(), key=lambda own: -sum(len(each.members) for each in own))


def _setup(members: list[Series], state: State) -> Setup:
    """Return a device's setup in the run that gave most of its results, so not in a small rerun."""
    members = [one for one in members if one not in state.stale] or members
    run = commonest(id(one.run) for one in members)
    kinds = {(o.row["backend"], o.row["variant"]): o for o in members if id(o.run) == run}
    return setup_of([(one.row, one.run) for one in kinds.values()], _power_limit(members))


def _power_limit(members: list[Series]) -> float | None:
    """Return the lowest power limit of these results, or None if none logged one."""
    return min(filter(None, (one.row["power_limit_w"] for one in members)), default=None)


def _score(members: list[Series], state: State, speeds: Speeds) -> DeviceScore:
    """Return one device's score, before it is ranked among its peers."""
    rows = [one.row for one in members]
    statuses = Counter(row["status"] for row in rows)
    clocks = [row["clock_mhz"] for row in rows if row["clock_mhz"]]
    flagged = [row for row in rows if row["flags"]]
    flags = Counter(flag for row in flagged for flag in shown_flags(row))
    current = [one for one in members if one not in state.stale]
    first = (current or members)[0]
    return DeviceScore(
        first.row,
        first.log,
        measured=state.started(max(one.last_night for one in members)),
        is_stale=not current,
        ratio=None,
        cases=len(members),
        compared=sum(one in speeds.ratios for one in members),
        wrong=statuses["wrong"],
        failed=sum(statuses[status] for status in FAILURES if status != "wrong"),
        unchecked=sum(map(is_unchecked, rows)),
        throttled=sum("throttled" in row["flags"] for row in flagged),
        under_floor=flags["under_floor"],
        throttle_causes={c: flags[c] for c in (*THROTTLE_CAUSES, "throttled") if flags[c]},
        clock_mhz=median(clocks) if clocks else None,
        power_limit_w=_power_limit(members),
    )

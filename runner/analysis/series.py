"""A series: one case on one device, night after night."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeVar

from runner.analysis.findings import Finding
from runner.analysis.select import Condition
from runner.logs.runs import RunInfo
from runner.model.keys import CASE_KEYS, IDENTITY_KEYS, PROBLEM_KEYS
from runner.model.rows import Row

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

#: A device: its host, and its UUID or else its index.
Place = tuple[str | None, str | int | None]
#: A model of device: its architecture and its name.
Model = tuple[str | None, str | None]

PLACE_KEYS = ("host", "device", "device_uuid")
MODEL_KEYS = ("arch", "device_name")
#: The keys by which the JSON of compare and trend names a case. ``min_tflops`` is not one.
_NAMING_KEYS = (
    *("case_id", *PROBLEM_KEYS, "backend", *IDENTITY_KEYS, "n_batch", "algorithm_requested"),
    *(key for key in CASE_KEYS if key not in (*IDENTITY_KEYS, "min_tflops")),
    *("host", "device", *MODEL_KEYS, "device_uuid"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """The results of one case on one device. Another status or timer makes another series."""

    #: The newest result, without its samples, and the run that it is from.
    row: Row
    run: RunInfo | None
    #: By the number of the night, in order. 0 unless the status is ok.
    times_us: dict[int, float]
    #: Its id in the history cache, for ``History.results_at``.
    key: int = 0
    #: If it is the median over a model's devices, how many they are. Its row then names no device.
    pooled_devices: int = 0

    @property
    def ok(self) -> bool:
        return bool(self.row["status"] == "ok")

    @property
    def last_night(self) -> int:
        return next(reversed(self.times_us))

    @property
    def log(self) -> str | None:
        """The path of the newest result's log."""
        return self.run.path if self.run else None

    @property
    def place(self) -> Place:
        """Its device. The devices of a pooled series count as one, known by their model."""
        return model_of(self.row) if self.pooled_devices else place_of(self.row)

    def has_flag(self, flag: str) -> bool:
        return flag in (self.row.get("flags") or ())

    def finding(self, kind: str, text: str, *, blames_device: bool = True) -> Finding:
        """Return a finding that this case shows, on its device or else on none in particular."""
        found = Finding(kind, text, case_id=self.row["case_id"], log=self.log)
        if blames_device:
            return replace(found, host=self.row.get("host"), device=self.row.get("device"))
        return found


def place_of(row: Row) -> Place:
    """Return a row's device. An index can mean another card in each job, so a UUID comes first."""
    return row.get("host"), row.get("device_uuid") or row.get("device")


def model_of(row: Row) -> Model:
    return row.get("arch") or None, row.get("device_name") or None


def alike(one: Model, other: Model) -> bool:
    """Return whether nothing known tells the two models apart."""
    return all(a is None or b is None or a == b for a, b in zip(one, other, strict=True))


def peer_key(series: Series) -> tuple[object, ...]:
    """Return what peers share: the model of device, the case and the timer."""
    return model_of(series.row), series.row["case_id"], series.row["timer"]


def case_keys(row: Row) -> Row:
    """Return the part of a result that says which case ran, and where."""
    return {key: row.get(key) for key in _NAMING_KEYS}


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Return the items by key. Keys and items keep their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_device(series: Iterable[Series]) -> list[list[Series]]:
    """Return a list of series for each device."""
    return list(grouped(series, lambda one: one.place).values())


def only(series: Sequence[Series], conditions: Sequence[Condition]) -> list[Series]:
    """Return the series whose newest result meets every condition."""
    return [one for one in series if all(condition.holds(one.row) for condition in conditions)]


def merged(members: Sequence[Series]) -> Series:
    """Return each night's median over several series, with the newest of their rows."""
    if len(members) == 1:
        return members[0]
    nights = defaultdict(list)
    for member in members:
        for night, time_us in member.times_us.items():
            nights[night].append(time_us)
    newest = max(members, key=lambda member: member.last_night)
    times_us = {night: median(nights[night]) for night in sorted(nights)}
    return Series(newest.row, newest.run, times_us, newest.key)


def middle_of(peers: Sequence[Series]) -> Series:
    """Return the series whose newest time is in the middle."""
    return sorted(peers, key=lambda peer: peer.row["time_us"])[len(peers) // 2]

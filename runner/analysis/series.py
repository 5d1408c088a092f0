"""A series: one case on one device, night after night."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from runner.analysis.select import Condition
from runner.logs.runs import RunInfo
from runner.model.keys import IDENTITY_KEYS, PROBLEM_KEYS
from runner.model.rows import Row

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

Place = tuple[str | None, str | int | None]
Model = tuple[str | None, str | None]

#: The keys by which every finding names its case.
CASE_KEYS = (
    *("case_id", *PROBLEM_KEYS, "backend", *IDENTITY_KEYS),
    *("n_batch", "algorithm_requested", "label", "calls"),
    *("host", "device", "arch", "device_name", "device_uuid"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """Results with another status or another timer are another series."""

    #: The newest result, without its samples, and the run that it is from.
    row: Row
    run: RunInfo | None
    #: By the number of the night, in order. 0 unless the status is ok.
    times_us: dict[int, float]
    #: Names it to the History that it came from.
    key: int = 0

    @property
    def ok(self) -> bool:
        return bool(self.row["status"] == "ok")

    @property
    def last_night(self) -> int:
        return next(reversed(self.times_us))


def place_of(row: Row) -> Place:
    """Which device. An index can mean another card in each job, so the UUID comes first."""
    return row.get("host"), row.get("device_uuid") or row.get("device")


def model_of(row: Row) -> Model:
    return row.get("arch") or None, row.get("device_name") or None


def alike(one: Model, other: Model) -> bool:
    """Whether nothing known tells the two models apart."""
    return all(a is None or b is None or a == b for a, b in zip(one, other, strict=True))


def case_keys(row: Row) -> Row:
    return {key: row.get(key) for key in CASE_KEYS}


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def only(series: Sequence[Series], conditions: Sequence[Condition]) -> list[Series]:
    """Those whose newest result meets every condition."""
    return [one for one in series if all(condition.holds(one.row) for condition in conditions)]


def merged(members: Sequence[Series]) -> Series:
    """Each night's median over several devices, with the newest of their rows."""
    if len(members) == 1:
        return members[0]
    nights = defaultdict(list)
    for member in members:
        for night, time_us in member.times_us.items():
            nights[night].append(time_us)
    newest = max(members, key=lambda member: member.last_night)
    times_us = {night: median(nights[night]) for night in sorted(nights)}
    return Series(newest.row, newest.run, times_us, newest.key)

"""The changes that ``trend`` finds, and the fewer events in which a person would tell them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from runner.analysis.changes import Change, with_causes
from runner.analysis.findings import Finding
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, day_name, device_name, model_name, natural, slower_by
from runner.analysis.series import MODEL_KEYS, PLACE_KEYS, case_keys, model_of
from runner.analysis.step_dating import Group
from runner.logs.runs import timestamp_of
from runner.model.rows import Row

#: A case's change is its group's if their ratios are within this fraction of each other.
_SAME_AS_GROUP = 0.08


@dataclass(frozen=True, slots=True, kw_only=True)
class TrendChange:
    """A step or a drift of a case or of a group, on one device or in the median of a model's."""

    #: A result that names the case and the device.
    row: Row
    #: ``step`` or ``drift``.
    kind: str
    ratio: float
    #: In seconds since 1970, the start of the first run at the new level, and of its night.
    since: float
    night: float
    before_us: float
    after_us: float
    #: Whether it is a slowdown that is still in effect.
    standing: bool
    changes: list[Change]
    log: str | None
    group: Group | None = None
    is_accepted: bool = False

    def as_row(self) -> Row:
        """Return its entry in the ``changes`` or the ``groups`` of ``trend --format json``."""
        step = {
            "kind": self.kind,
            "ratio": self.ratio,
            "since": timestamp_of(self.since),
            "night": timestamp_of(self.night),
        }
        changes = [str(change) for change in self.changes]
        if self.group:
            group = {"group": self.group.name, "cases": self.group.cases}
            device = {key: self.row[key] for key in (*PLACE_KEYS, *MODEL_KEYS)}
            closing = {"standing": self.standing, "log": self.log, "changes": changes}
            return {**group, **device, **step, **closing}
        times = {"before_us": self.before_us, "after_us": self.after_us}
        closing = {"standing": self.standing, "changes": changes, "log": self.log}
        return {**case_keys(self.row), **step, **times, **closing}


@dataclass(frozen=True, slots=True)
class Event:
    """One case or group that changed on one night, on any number of like devices."""

    what: str
    where: str
    ratio: float
    standing: bool
    #: What else changed on most of the devices.
    changes: list[Change]
    #: One of the changes behind it. All have its kind and its night.
    example: TrendChange

    @property
    def note(self) -> str:
        """Why a slowdown is no longer a fault, and what else changed."""
        state = None
        if self.ratio > 1 and not self.standing:
            state = "accepted" if self.example.is_accepted else "no longer in effect"
        return with_causes(state, self.changes)

    def finding(self) -> Finding:
        """Return it as a drift from pinned runs."""
        example, row = self.example, self.example.row
        how = f"{slower_by(self.ratio)} than on {day_name(example.night)}"
        text = f"{self.what} on {self.where}: {how}"
        text = with_causes(text, [self.note])
        return Finding(
            "standing_slowdown", text, row["host"], row["device"], row["case_id"], example.log
        )


def trend_events(changes: Sequence[TrendChange], groups: Sequence[TrendChange]) -> list[Event]:
    """Return the events, newest first. A case that moved with its group is told by the group."""

    def occasion(change: TrendChange) -> tuple[object, ...]:
        return change.row["host"], change.row["device"], change.night, change.kind

    by_occasion = grouped(groups, occasion)
    name = case_namer(change.row for change in changes)
    own = [
        change
        for change in changes
        if not any(_tells(whole, change) for whole in by_occasion.get(occasion(change), ()))
    ]

    def what(change: TrendChange) -> str:
        return change.group.name if change.group else name(change.row)

    alike = grouped(
        [*groups, *own], lambda c: (what(c), model_of(c.row), c.night, c.kind, c.ratio > 1)
    )
    events = [_event(what(members[0]), members) for members in alike.values()]
    return sorted(events, key=lambda event: (event.example.night, event.ratio), reverse=True)


def _tells(whole: TrendChange, change: TrendChange) -> bool:
    """Return whether a group's change says all there is to say of a case's on the same night."""
    if change.standing and not whole.standing:
        return False
    is_member = whole.group is not None and whole.group.covers(change.row)
    return is_member and abs(change.ratio / whole.ratio - 1) < _SAME_AS_GROUP


def _event(what: str, members: list[TrendChange]) -> Event:
    first = members[0]
    places = sorted((device_name(each.row) for each in members if each.row["host"]), key=natural)
    where = ", ".join(places) if len(places) < 3 else f"{len(places)} devices"
    return Event(
        what,
        where or model_name(first.row),
        ratio=median(each.ratio for each in members),
        standing=any(each.standing for each in members),
        changes=[
            change
            for change in first.changes
            if sum(change in each.changes for each in members) > len(members) / 2
        ],
        example=first,
    )

"""Says when runs happened, where a host's clock may be wrong. A file's own time is never used."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median_high

from runner.analysis.names import age_name, date_name
from runner.logs.runs import RunInfo

#: Runs started by other means than ``submit`` share a night if they start this close together.
NIGHT_S = 12 * 3600
#: So many hosts outvote one clock.
FEWEST_CLOCKS = 3
IN_THE_FUTURE = "which lies in the future"
#: Clocks that are kept in time differ by less than this.
_SLACK_S = 15 * 60
#: How ``submit`` and ``run`` write the time into an id or a file's name.
_STAMP = re.compile(r"(?<![0-9])([0-9]{8}T[0-9]{6})Z")


@dataclass(frozen=True, slots=True)
class Doubt:
    """A run whose own timestamps are not believed."""

    run: RunInfo
    #: What is wrong with them, such as ``2 days before its submission``.
    why: str
    #: Whether its submission or its folder still says to which night it belongs.
    is_dated: bool = True

    @property
    def is_future(self) -> bool:
        return is_future(self.run.started)

    def __str__(self) -> str:
        text = f"{self.run.path} is dated {date_name(self.run.started)} UTC, {self.why}"
        return f"{text}; check the clock of {self.run.host or 'its host'}"


def is_future(seconds: float) -> bool:
    return seconds > time.time() + _SLACK_S


def is_dated(name: str) -> bool:
    """Return whether a submission's id or a log's name holds a time."""
    return bool(_STAMP.search(name))


def time_in_name(name: str) -> float | None:
    """Return the time in a submission's id or a log's name. None for none, or a future one."""
    match = _STAMP.search(name)
    if not match:
        return None
    try:
        seconds = datetime.strptime(match[1], "%Y%m%dT%H%M%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return None if is_future(seconds) else seconds


def time_of_night(runs: Sequence[RunInfo], submitted: float | None) -> float | None:
    """Return when these runs of one night began, or None if nothing says.

    That is the time of their submission, unless most hosts put it far later: the submitting
    host's clock may be behind too.
    """
    stamps = [run.started for run in runs if run.records and not is_future(run.started)]
    if not stamps:
        return submitted
    middle = median_high(stamps)
    first = min(stamp for stamp in stamps if stamp >= middle - NIGHT_S)
    if submitted is None:
        return first
    is_outvoted = len(stamps) >= FEWEST_CLOCKS and first > submitted + NIGHT_S
    return first if is_outvoted else submitted


def doubts_among(runs: Sequence[RunInfo], submitted: float | None) -> list[Doubt]:
    """Return the runs of one night whose clocks disagree with the others', or cannot be right."""
    dated = [run for run in runs if run.records]
    middle = median_high([run.started for run in dated] or [0.0])
    doubts = []
    for run in dated:
        apart_s = run.started - middle
        if is_future(run.started):
            doubts.append(Doubt(run, IN_THE_FUTURE))
        elif submitted and run.started < submitted - _SLACK_S:
            doubts.append(Doubt(run, f"{age_name(submitted - run.started)} before its submission"))
        elif len(dated) >= FEWEST_CLOCKS and abs(apart_s) > NIGHT_S:
            side = "after" if apart_s > 0 else "before"
            doubts.append(
                Doubt(run, f"{age_name(abs(apart_s))} {side} the other runs of its night")
            )
    return doubts

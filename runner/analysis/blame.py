"""Says of each failure whether most of its peers failed too, which clears its device."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from runner.analysis.clocks import NIGHT_S
from runner.analysis.nights import HISTORY_NIGHTS
from runner.analysis.series import Series
from runner.analysis.state import State
from runner.model.outcomes import FAILURES

#: A device that gave a wrong answer is trusted again after this many nights without one.
CLEAN_NIGHTS = 3
#: Failures with more clean nights than this between them have nothing to do with each other.
_LONGEST_PAUSE = HISTORY_NIGHTS // 2


def has_failed(one: Series) -> bool:
    """Return whether a result failed or missed its floor. Memory errors have their own detector."""
    return one.row["status"] in FAILURES or one.has_flag("under_floor")


@dataclass(frozen=True, slots=True)
class Lapse:
    """A night on which a device failed a case that most of its peers passed."""

    failure: Series
    #: The newest series of that case and device.
    newest: Series
    night: int
    has_peers: bool


class Peers:
    """The newest series of one case on one model's devices, and their earlier outcomes."""

    def __init__(self, members: list[Series], state: State) -> None:
        self.members, self._state = members, state
        self._widespread: dict[int, bool] = {}

    def was_widespread(self, night: int) -> bool:
        """Return whether software was to blame for the case's failures on that night.

        It was if most devices were failing, or if several were, with software that no other had.
        """
        if night not in self._widespread:
            then = [found for one in self.members if (found := self._as_of(one, night))]
            failed = [software for status, software in then if status in FAILURES]
            passed = {software for status, software in then if status not in FAILURES}
            is_most = 2 * len(failed) > len(then)
            self._widespread[night] = len(failed) > 1 and (is_most or passed.isdisjoint(failed))
        return self._widespread[night]

    def lapses(self) -> Iterator[Lapse]:
        for one in self.members:
            for part in self._state.parts_of(one):
                if part.row["status"] in FAILURES and part.row["status"] != "not_run":
                    nights = (night for night in part.times_us if not self.was_widespread(night))
                    yield from (Lapse(part, one, night, len(self.members) > 1) for night in nights)

    def _as_of(self, one: Series, night: int) -> tuple[str, int] | None:
        """Return the status and the software of a device's newest result on that night."""
        newest, table = self._state.result_before(one, night + 1), self._state.table
        if not newest:
            return None
        row = table.rows[newest[0]]
        return table.series[row].row["status"], int(table.software[row, newest[1]])


def clean_nights(lapse: Lapse, state: State, before: float = float("inf")) -> int:
    """Return on how many nights after a lapse its case was right.

    Reruns do not count, and nor do runs within 12 hours of one that did.
    """
    passed = {night for part in state.parts_of(lapse.newest) if part.ok for night in part.times_us}
    count, last_s = 0, state.started(lapse.night)
    for night in sorted(night for night in passed if lapse.night < night < before):
        if not state.nights[night].is_rerun and state.started(night) - last_s > NIGHT_S:
            count, last_s = count + 1, state.started(night)
    return count


def latest_bout(lapses: list[Lapse], state: State) -> tuple[list[Lapse], int]:
    """Return a device's newest lapses that belong together, in order, and their longest pause."""
    ordered = sorted(lapses, key=lambda lapse: lapse.night)
    first, longest = 0, 0
    for place, (earlier, later) in enumerate(pairwise(ordered), 1):
        pause = clean_nights(earlier, state, later.night) if later.night > earlier.night else 0
        first, longest = (place, 0) if pause > _LONGEST_PAUSE else (first, max(longest, pause))
    return ordered[first:], longest

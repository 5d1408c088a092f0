"""Decides which search gets the next turn on a device, and how much of the budget it gets."""

import threading
import time
from collections.abc import Iterable, Sequence

from runner.execution.tuning_entry import Entry
from runner.model.device import DeviceInfo

#: The length of each turn when there is no budget.
SECONDS_A_CASE = 4.0
# The least that a budget gives a turn, for as long as it lasts.
_LEAST_SECONDS = 1.0


class SearchQueue:
    """The searches that wait for a turn, the heaviest first. All lanes take from it at once."""

    def __init__(
        self, entries: Iterable[Entry], devices: Sequence[DeviceInfo], deadline: float | None
    ) -> None:
        """Start a queue that ends at ``deadline`` on the monotonic clock, or for None never."""
        self._devices, self._deadline = devices, deadline
        self._lock = threading.Lock()
        self._waiting = _heaviest_first(entries)
        #: Searches that have had a turn, and get another if the budget lasts.
        self._unfinished: list[Entry] = []
        self._has_given_a_turn = False

    def take(self, device: DeviceInfo) -> tuple[Entry, float] | None:
        """Return the next entry for this model of device and its seconds, or None at the end."""
        with self._lock:
            left_s = None if self._deadline is None else self._deadline - time.monotonic()
            own = _for_model(self._waiting, device)
            if not own and left_s is not None and left_s >= _LEAST_SECONDS:
                own = self._begin_another_round(device)
            if not own:
                return None
            seconds = SECONDS_A_CASE if left_s is None else self._share(own, left_s)
            # Loading the libraries may use up a budget, and every run should still get further.
            if seconds <= 0 and self._has_given_a_turn:
                return None
            self._has_given_a_turn = True
            self._waiting.remove(own[0])
            return own[0], max(seconds, 0)

    def put_back(self, entry: Entry) -> None:
        """Make an entry the next to be taken, because its device failed before its turn."""
        with self._lock:
            self._waiting.insert(0, entry)

    def offer_another_turn(self, entry: Entry) -> None:
        """Let an unfinished search go on, if time is left after the others have had their turn."""
        with self._lock:
            self._unfinished.append(entry)

    def _begin_another_round(self, device: DeviceInfo) -> list[Entry]:
        """Queue the unfinished searches of this model of device again, and return them."""
        own = _heaviest_first(_for_model(self._unfinished, device))
        self._unfinished = [each for each in self._unfinished if each.device.model != device.model]
        self._waiting += own
        return own

    def _share(self, own: Sequence[Entry], left_s: float) -> float:
        """Return the first entry's seconds: its share by weight of what like devices have left."""
        first = own[0]
        lanes = len([device for device in self._devices if device.model == first.device.model])
        share = lanes * first.weight / (sum(entry.weight for entry in own) or 1)
        return min(left_s, max(_LEAST_SECONDS, share * left_s))


def _for_model(entries: Iterable[Entry], device: DeviceInfo) -> list[Entry]:
    return [entry for entry in entries if entry.device.model == device.model]


def _heaviest_first(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: -entry.weight)

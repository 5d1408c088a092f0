"""The part of a search that changes one setting at a time, starting from the fastest candidates."""

import math
import time
from collections.abc import Callable, Iterator, Mapping

from runner.model.tuning import Candidate

# Candidates whose rough times differ by less than this ratio count as equally fast.
_TIE = 1.01


class NeighbourWalk:
    """Proposes the neighbours of the fastest candidate, then those of the next fastest, and so on.

    ``times`` holds each screened candidate's rough time, or None for one that is out. The caller
    adds to it as the walk goes on. Splits have no neighbours, and take no part.
    """

    def __init__(
        self,
        times: Mapping[Candidate, float | None],
        neighbours_of: Callable[[Candidate], list[Candidate]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._times, self._neighbours_of, self._clock = times, neighbours_of, clock
        #: The candidates of which every neighbour has been proposed.
        self._explored: set[Candidate] = set()

    def candidates(self, until: float) -> Iterator[Candidate]:
        """Yield neighbours. After the time ``until``, stop once the fastest's have been tried."""
        while unexplored := [each for each in self._ranked() if each not in self._explored]:
            if self._may_stop(until):
                return
            for neighbour in self._neighbours_of(unexplored[0]):
                if self._may_stop(until):
                    return
                yield neighbour
            self._explored.add(unexplored[0])

    def still_due(self) -> list[Candidate]:
        """Return the neighbours that a finished search must have tried. Some may have been."""
        ranked = self._ranked()
        if not ranked or self._has_explored_the_fastest():
            return []
        return self._neighbours_of(ranked[0])

    def _may_stop(self, until: float) -> bool:
        return self._clock() > until and self._has_explored_the_fastest()

    def _has_explored_the_fastest(self) -> bool:
        """Return whether every neighbour of the fastest, or of one as fast, has been proposed."""
        times = self._rough_times()
        limit_us = _TIE * min(times.values(), default=0)
        return any(times.get(each, math.inf) <= limit_us for each in self._explored)

    def _ranked(self) -> list[Candidate]:
        times = self._rough_times()
        return sorted(times, key=times.__getitem__)

    def _rough_times(self) -> dict[Candidate, float]:
        timed = ((each, time_us) for each, time_us in self._times.items() if not each.n_batch)
        return {each: time_us for each, time_us in timed if time_us is not None}

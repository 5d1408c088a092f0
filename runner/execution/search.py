"""The supervisor's side of one case's search, which is taken in turns and outlives workers."""

import time
from collections.abc import Callable
from dataclasses import replace

from runner.execution.lane import Lane
from runner.execution.messages import Tune, UnexpectedMessageError
from runner.execution.process import WorkerLostError
from runner.measure.messages import (
    Finalists,
    Listed,
    Listing,
    Message,
    Notice,
    Screened,
    Trying,
    Unlistable,
)
from runner.model.tuning import FINALISTS, Candidate, Search, TunedRow
from runner.planning.search_rows import winner_of, with_tried

# The most work that a kill or a dead node can cost.
_SAVE_EVERY_S = 20.0


class Turn:
    """One turn of a search, on one lane.

    ``row`` is what the table holds of it so far, or a blank row. ``save`` stores a newer one.
    """

    def __init__(
        self,
        lane: Lane,
        search: Search,
        row: TunedRow,
        save: Callable[[TunedRow], None],
        notice: Callable[[str], None],
    ) -> None:
        self._lane, self._search, self._row = lane, search, row
        self._save, self._notice = save, notice
        self._default = Candidate(search.case.backend)
        #: What the worker last said that it was about to do.
        self._doing: Trying | Listing | None = None
        #: How many candidates there are, once the worker has said.
        self._listed: int | None = None
        self._finalists: tuple[Candidate, ...] = ()
        self._saved_at = time.monotonic()
        #: Why the search cannot finish in this turn, however long that is.
        self.obstacle: str | None = None

    def run(self, timeout_s: float) -> TunedRow:
        """Return the row as this turn leaves it. Raises WorkerLostError if the default fails.

        Whatever ends the turn early, the candidates that it has ruled out are saved.
        """
        try:
            row = self._ask(timeout_s)
        except Exception:
            self._save_progress()
            raise
        begun = self._row
        row = replace(row, searched=begun.searched, absent=begun.absent, advice=begun.advice)
        if self.obstacle:
            row = replace(row, candidates_listed=self._unfinished_total(row.candidates or 0))
        # The runners-up stay in the race, in case the winner falls in a later turn.
        finalists = set(self._finalists) - {self._default}
        return with_tried(row, self._losers(finalists), finalists, self._lane.plan.device)

    def _ask(self, timeout_s: float) -> TunedRow:
        """Ask until a worker lives to answer. Each one that dies takes one candidate with it."""
        while True:
            worker, asked = self._lane.worker(), time.monotonic()
            self._doing = None
            try:
                return worker.ask(
                    Tune(self._search), timeout_s=timeout_s, on_message=self._hear, renew=True
                )
            except WorkerLostError as error:
                self._blame(error)
                spent_s = time.monotonic() - asked
                if error.status == "timed_out":  # Time lost to a hang is not counted.
                    spent_s -= timeout_s
                self._search = replace(self._search, seconds=self._search.seconds - spent_s)

    def _hear(self, message: Message) -> None:
        """Keep track of the search, so that another worker could take it up."""
        match message:
            case Trying() | Listing():
                self._doing = message
            case Listed(count):
                self._listed = count
            case Unlistable(backend, reason):
                self._give_up_listing(backend, reason)
            case Screened(candidate, time_us):
                self._search.screened[candidate] = time_us
                if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                    self._save_progress()
            case Finalists(candidates):
                self._finalists = candidates
            case Notice(text):
                self._notice(text)
            case _:
                raise UnexpectedMessageError(message)

    def _blame(self, error: WorkerLostError) -> None:
        """Leave out what the worker died of. Raises the error if that would not help.

        The search cannot do without the default, and a candidate that is already out is not the
        cause.
        """
        search = self._search
        out = {candidate for candidate, time_us in search.screened.items() if time_us is None}
        match self._doing:
            case Listing(backend) if backend != self._default.backend:
                self._give_up_listing(backend, str(error))
            case Trying(candidate) if candidate != self._default and candidate not in out:
                search.screened[candidate] = None
                self._notice(f"{search.case.problem}: {candidate} was dropped: {error}")
            case _:
                raise error

    def _give_up_listing(self, backend: str, reason: str) -> None:
        self._search = replace(self._search, unlistable=self._search.unlistable | {backend})
        self.obstacle = f"{backend} could not be searched: {reason}"

    def _losers(self, finalists: set[Candidate]) -> frozenset[Candidate]:
        """Return the candidates that need no second try: all tried but these and the default."""
        return self._search.ruled_out.union(self._search.screened) - finalists - {self._default}

    def _unfinished_total(self, tried: int) -> int:
        """Return how many candidates there are, for a search that is known to be unfinished."""
        return max(tried + 1, self._listed or 0, self._row.candidates_listed or 0)

    def _save_progress(self) -> None:
        """Store what has been tried. The fastest have not raced yet, and will in the next turn."""
        if self._listed is None:
            return
        screened = self._search.screened
        timed = {each: time_us for each, time_us in screened.items() if time_us is not None}
        finalists = {*sorted(timed, key=timed.__getitem__)[:FINALISTS], winner_of(self._row)}
        finalists |= self._search.finalists - screened.keys()
        finalists -= {self._default}
        out = self._losers(finalists)
        tried = len(out | finalists)
        row = replace(self._row, candidates=tried, candidates_listed=self._unfinished_total(tried))
        self._save(with_tried(row, out, finalists, self._lane.plan.device))
        self._saved_at = time.monotonic()

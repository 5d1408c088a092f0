"""The supervisor's side of one case's search, which is taken in turns and outlives workers."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from runner.execution.lane import Lane
from runner.execution.process import WorkerLostError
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
        #: What the worker is at: a candidate, or the name of a backend whose list it asks for.
        self._running: Candidate | str | None = None
        self._listed: int | None = None
        self._finalists: list[Candidate] = []
        self._saved_at = time.monotonic()
        #: Why the search cannot finish in this turn, however long that is.
        self.obstacle: str | None = None

    def run(self, timeout_s: float) -> TunedRow:
        """The row as this turn leaves it. Raises WorkerLostError if the default itself fails.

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
            self._running = None
            try:
                row: TunedRow = worker.ask(
                    "tune", self._search, timeout_s=timeout_s, on_message=self._hear, renew=True
                )
            except WorkerLostError as error:
                self._blame(error)
                spent_s = time.monotonic() - asked
                if error.status == "timed_out":  # A hang is not the other candidates' to pay.
                    spent_s -= timeout_s
                self._search = replace(self._search, seconds=self._search.seconds - spent_s)
            else:
                return row

    def _hear(self, kind: str, subject: Any, time_us: float | None = None) -> None:
        if kind in ("trying", "listing"):
            self._running = subject
        elif kind == "listed":
            self._listed = subject
        elif kind == "finalists":
            self._finalists = subject
        elif kind == "unlistable":
            self._give_up_listing(*subject)
        elif kind == "screened":
            self._search.screened[subject] = time_us
            if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                self._save_progress()
        else:
            self._notice(subject)

    def _blame(self, error: WorkerLostError) -> None:
        """Leave out what the worker was at. Raises the error if the search cannot do without it."""
        search, culprit = self._search, self._running
        if culprit is None or culprit in (self._default, self._default.backend):
            raise error
        if isinstance(culprit, str):
            self._give_up_listing(culprit, str(error))
        elif search.screened.get(culprit, 0) is None:
            raise error
        else:
            search.screened[culprit] = None
            self._notice(f"{search.case.problem}: {culprit} is out: {error}")

    def _give_up_listing(self, backend: str, reason: str) -> None:
        self._search = replace(self._search, unlistable=self._search.unlistable | {backend})
        self.obstacle = f"{backend} could not be searched: {reason}"

    def _losers(self, finalists: set[Candidate]) -> frozenset[Candidate]:
        """The candidates tried so far, but for the default and these. They need no second try."""
        return self._search.ruled_out.union(self._search.screened) - finalists - {self._default}

    def _unfinished_total(self, tried: int) -> int:
        """How many candidates there are, in a search that is known to be unfinished."""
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

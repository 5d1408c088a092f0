"""What measuring code tells the supervisor while a request is under way.

A search says what it is about to run, so that a crash costs only that. The supervisor imports this
module, which must therefore load nothing heavy. The requests are in ``execution/messages.py``.
"""

from dataclasses import dataclass

from runner.model.tuning import Candidate


class Message:
    """Anything that a worker sends before its answer."""


@dataclass(frozen=True)
class Notice(Message):
    """A warning for the user."""

    text: str


@dataclass(frozen=True)
class Listing(Message):
    """A search is about to ask this backend for its algorithms."""

    backend: str


@dataclass(frozen=True)
class Unlistable(Message):
    """A backend could not list its algorithms."""

    backend: str
    reason: str


@dataclass(frozen=True)
class Listed(Message):
    """Every list has been read, and the search knows of this many candidates."""

    count: int


@dataclass(frozen=True)
class Trying(Message):
    """A search is about to run this candidate."""

    candidate: Candidate


@dataclass(frozen=True)
class Screened(Message):
    """A candidate's rough time, or None if it is out."""

    candidate: Candidate
    time_us: float | None


@dataclass(frozen=True)
class Finalists(Message):
    """The candidates that have passed every check, and are about to race."""

    candidates: tuple[Candidate, ...]

"""In the worker: searches for the fastest right way to run one case."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from runner.backends.base import Algorithm
from runner.errors import CannotRunError, NativeError, OutOfMemoryError, UnsupportedError
from runner.measure.context import WorkerContext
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
from runner.measure.neighbour_walk import NeighbourWalk
from runner.measure.prepared_case import PreparedCase, prepare_case
from runner.measure.race import Take, confirm, race
from runner.measure.rotation import reserve
from runner.measure.sampler import Sampler, single_call_us
from runner.measure.search_order import fitting_tiles_first, likeliest_first, splits_of
from runner.measure.timing import rounded_us
from runner.measure.verify import check_kernel, check_replay
from runner.measure.wrong_result import WrongResultError
from runner.model.backends import BackendSpec
from runner.model.tuning import FINALISTS, Candidate, Search, TunedRow, blank_row

# The share of a turn in which candidates are screened. The rest is for the checks and the race.
_SCREENING_SHARE = 0.85
# A search that is finished goes on to the runners-up's neighbours, up to this share of its turn.
_EXPLORING_SHARE = 0.25
# One plain launch is a rough measure, so only what is clearly slower is dropped on it.
_CLEARLY_SLOWER, _LAUNCH_JITTER_US = 1.15, 3.0
_SCREENING_SAMPLE_S = 0.0002
# A candidate that is this close to the fastest so far gets a third sample.
_CLOSE = 1.03


class Tuner:
    """One turn of a search: it screens candidates briefly, then checks and races the fastest.

    ``tell`` sends the supervisor what is about to run and how it fared, so that a candidate that
    crashes costs only itself.
    """

    def __init__(
        self,
        context: WorkerContext,
        specs: Mapping[str, BackendSpec],
        search: Search,
        tell: Callable[[Message], None],
    ) -> None:
        self._context, self._specs, self._search, self._tell = context, specs, search, tell
        #: The rough time of each candidate screened in this turn, or None for one that is out.
        self._times = dict(search.screened)
        self._default = Candidate(search.case.backend)
        self._prepared_cases: dict[tuple[str, int | None], PreparedCase] = {}
        self._algorithms: dict[Candidate, Algorithm] = {}
        self._walk = NeighbourWalk(self._times, self._neighbours)
        self._owned = contextlib.ExitStack()

    def run(self) -> TunedRow:
        """Return the best choice: the default, unless another is right and really faster."""
        began = time.monotonic()
        (self._rotation,) = reserve(self._context, [self._search.case])
        with self._owned:
            self._time_default()
            listed = self._listed()
            self._tell(Listed(len(self._tried().union(listed))))
            # Listing can take seconds, and must still leave time to try something.
            seconds = self._search.seconds
            deadline = max(began + _SCREENING_SHARE * seconds, time.monotonic() + seconds / 2)
            self._screen_until(deadline, began + _EXPLORING_SHARE * seconds, listed)
            listed_count = len(self._tried() | self._still_due(listed))
            finalists = self._finalists()
            self._tell(Finalists(tuple(finalists)))
            self._prepared(self._default).load_job_data()
            times = race({each: self._timer(each) for each in finalists}, random.Random(0))
            winner = min(times, key=times.__getitem__, default=self._default)
            pair = self._timer(self._default), self._timer(winner)
            default_us, winner_us = confirm(*pair, self._search.min_gain)
            if winner == self._default or winner_us is None:
                winner, winner_us = self._default, default_us
            return replace(self._row(winner, winner_us, default_us), candidates_listed=listed_count)

    def _time_default(self) -> None:
        """Take the rough time of one call, against which screening judges the candidates."""
        self._tell(Trying(self._default))
        self._prepared(self._default).load_job_data()
        self._call_us = min(self._single_call_us(self._default) for _ in range(3))

    def _tried(self) -> set[Candidate]:
        """Return the candidates of this turn and of all earlier ones."""
        return {*self._search.ruled_out, *self._search.finalists, *self._times}

    def _screen_until(
        self, deadline: float, exploring_ends: float, listed: list[Candidate]
    ) -> None:
        """Screen the default and the earlier finalists, and then untried candidates.

        At least one new candidate is screened, however late it is, so that every turn gets further.
        """
        to_beat = {self._default, self._search.leader or self._default, *self._search.finalists}
        for candidate in sorted(to_beat - self._times.keys(), key=str):
            self._try(candidate)
        usable = [each for each in listed if each.backend not in self._search.unlistable]
        for candidate in itertools.chain(usable, self._walk.candidates(exploring_ends)):
            if candidate in self._times or candidate in self._search.ruled_out:
                continue
            if time.monotonic() > deadline and len(self._times) > len(to_beat):
                return
            self._try(candidate)

    def _try(self, candidate: Candidate) -> None:
        with self._attempt(candidate):
            self._times[candidate] = self._screen(candidate)
            self._tell(Screened(candidate, self._times[candidate]))

    def _still_due(self, listed: list[Candidate]) -> set[Candidate]:
        """Return what is left to try: the rest of the lists, or else the fastest's neighbours."""
        if untried := set(listed) - self._tried():
            return untried
        return set(self._walk.still_due()) - self._tried()

    def _listed(self) -> list[Candidate]:
        """Return every backend's default, algorithms and splits, the likeliest first."""
        search = self._search
        usable = [name for name in search.backends if name not in search.unlistable]
        lists = [self._listed_by(name) for name in usable]
        splits = splits_of(search.case.problem)
        for name in usable:
            if self._specs[name].splits:
                lists.append([Candidate(name, None, n_batch) for n_batch in splits])
        defaults = [self._default, *map(Candidate, search.backends)]
        return likeliest_first(defaults, search.hints, lists)

    def _listed_by(self, backend: str) -> list[Candidate]:
        """Return one backend's own list, which is empty if it refuses the case or fails."""
        self._tell(Listing(backend))
        try:
            call = self._prepared(Candidate(backend)).call
            ordered = fitting_tiles_first(call.candidates(), call.tile, self._search.case.problem)
            return self._as_candidates(backend, ordered)
        except (OutOfMemoryError, CannotRunError) as error:
            self._tell(Unlistable(backend, str(error)))
            return []
        except UnsupportedError:
            return []

    def _neighbours(self, near: Candidate) -> list[Candidate]:
        """Return the candidates that differ from this one in a single setting."""
        self._tell(Trying(near))
        try:
            call = self._prepared(near).call
            return self._as_candidates(near.backend, call.neighbours(self._algorithm(near)))
        except (UnsupportedError, CannotRunError):
            return []

    def _as_candidates(self, backend: str, algorithms: list[Algorithm]) -> list[Candidate]:
        """Return the algorithms as candidates, without the one that is the backend's default."""
        own, found = self._algorithm(Candidate(backend)).token, []
        for each in algorithms:
            if each.token != own:
                found.append(Candidate(backend, each.token))
                self._algorithms.setdefault(found[-1], each)
        return found

    def _screen(self, candidate: Candidate) -> float | None:
        """Return a candidate's rough time, or None if one launch shows it clearly slower."""
        prepared, algorithm = self._prepared(candidate), self._algorithm(candidate)
        slowest_us = _CLEARLY_SLOWER * self._call_us + _LAUNCH_JITTER_US
        # A slow first launch may only have loaded the kernel, so it gets a second.
        is_slower = all(self._single_call_us(candidate) > slowest_us for _ in range(2))
        if is_slower and candidate != self._search.leader:
            return None
        peak_tflops = self._search.peak_tflops
        sampler = Sampler(prepared, algorithm, self._call_us, _SCREENING_SAMPLE_S, peak_tflops)
        with contextlib.closing(sampler):
            time_us = min(sampler.sample_us(), sampler.sample_us())
            if time_us < _CLOSE * self._fastest_us():
                time_us = min(time_us, sampler.sample_us())
            return time_us

    def _single_call_us(self, candidate: Candidate) -> float:
        """Return the rough time of one of the candidate's calls, on a rested device."""
        prepared, algorithm = self._prepared(candidate), self._algorithm(candidate)
        self._context.rest()
        return single_call_us(prepared, algorithm)

    def _fastest_us(self) -> float:
        """Return the least time of a call that this turn has seen."""
        return min([self._call_us, *filter(None, self._times.values())])

    def _ranked(self) -> list[Candidate]:
        """Return the screened candidates that are not out, the fastest first."""
        times = {each: time_us for each, time_us in self._times.items() if time_us is not None}
        return sorted(times, key=times.__getitem__)

    def _finalists(self) -> list[Candidate]:
        """Return the fastest candidates that pass every check."""
        finalists: list[Candidate] = []
        # The leader has won a race before, so one rough time does not put it out.
        for candidate in sorted(self._ranked(), key=lambda each: each != self._search.leader):
            with self._attempt(candidate):
                prepared = self._prepared(candidate)
                check_kernel(prepared, self._algorithm(candidate))
                prepared.load_job_data()
                with contextlib.closing(self._sampler(candidate)) as sampler:
                    check_replay(sampler)
                finalists.append(candidate)
            if len(finalists) == FINALISTS:
                break
        return finalists

    @contextlib.contextmanager
    def _attempt(self, candidate: Candidate) -> Iterator[None]:
        """Run a step of one candidate. If that fails, the candidate is out."""
        self._tell(Trying(candidate))
        try:
            yield
        except (UnsupportedError, CannotRunError, WrongResultError, NativeError) as error:
            self._context.device.wait()  # Fails if the device is spoilt, which ends this worker.
            if isinstance(error, WrongResultError):
                self._tell(Notice(f"{self._search.case.problem}: {candidate} is wrong: {error}"))
            self._times[candidate] = None
            self._tell(Screened(candidate, None))

    def _sampler(self, candidate: Candidate) -> Sampler:
        """Return a sampler for the checks or the race.

        All repeat their call equally often, so a replay's fixed cost weighs the same on each.
        """
        prepared, algorithm = self._prepared(candidate), self._algorithm(candidate)
        self._single_call_us(candidate)
        sample_s = self._context.settings.timing.sample_time_s
        return Sampler(prepared, algorithm, self._fastest_us(), sample_s, self._search.peak_tflops)

    def _timer(self, candidate: Candidate) -> Take:
        """Return a function that takes one sample of the candidate, which is warmed up."""

        def take() -> float:
            self._tell(Trying(candidate))
            return sampler.sample_us()

        self._tell(Trying(candidate))
        sampler = self._owned.enter_context(contextlib.closing(self._sampler(candidate)))
        sampler.warm_up()
        return take

    def _prepared(self, candidate: Candidate) -> PreparedCase:
        """Return the case set up for the candidate's backend and split. Each is set up once."""
        key = candidate.backend, candidate.n_batch
        if key not in self._prepared_cases:
            self._prepared_cases[key] = prepare_case(
                self._context, self._search.case, self._rotation, *key
            )
            self._owned.callback(self._prepared_cases[key].call.close)
        return self._prepared_cases[key]

    def _algorithm(self, candidate: Candidate) -> Algorithm:
        """Return the library's algorithm for the candidate. Each is looked up once."""
        if candidate not in self._algorithms:
            call, token = self._prepared(candidate).call, candidate.algorithm
            self._algorithms[candidate] = call.default() if token is None else call.find(token)
        return self._algorithms[candidate]

    def _row(self, winner: Candidate, time_us: float, default_us: float) -> TunedRow:
        """Return the tuning row that names this winner."""
        algorithm = self._algorithm(winner)
        pins_default = self._specs[winner.backend].pins_default
        return replace(
            blank_row(self._search.case, self._context.device.info),
            backend=winner.backend,
            library=self._context.backend(winner.backend).version,
            algorithm=algorithm.token if pins_default else winner.algorithm,
            kernel=self._prepared(winner).call.kernel(algorithm),
            n_batch=winner.n_batch,
            workspace_used_bytes=algorithm.workspace_bytes,
            time_us=rounded_us(time_us),
            default_time_us=rounded_us(default_us),
            candidates=len(self._tried()),
        )

"""A tuning table, its three kinds of row, and the search that fills it."""

from dataclasses import dataclass

from runner.model.case import Case, Token, search_limits
from runner.model.device import DeviceInfo
from runner.model.problem import Problem

#: A row's ``library`` where all that is known is that the build has no git revision, as Debian's
#: has none. A whole version of such a build ends in the same hyphen: ``1.1.0-``.
EMPTY_REVISION = "-"
#: How many of the fastest candidates of a turn are checked, and then raced.
FINALISTS = 8


@dataclass(frozen=True, slots=True)
class Advice:
    """What padding an unaligned problem would win. That changes the problem, so no run uses it."""

    #: The padded sizes.
    m: int
    n: int
    k: int
    #: The times of the problem as given, of the padded one, and of that with every copy counted.
    given_time_us: float
    time_us: float
    time_with_copies_us: float


@dataclass(frozen=True, slots=True)
class Tried:
    """Some of one backend's candidates that an unfinished search has tried."""

    backend: str
    #: The build with which they were tried.
    library: str
    #: ``out`` needs no second try. A ``finalist`` races again in the next turn.
    outcome: str
    #: None stands for the library's default.
    algorithms: tuple[Token | None, ...] = ()
    n_batches: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class TunedRow:
    """The best way found so far to run one problem, and how far the search has come.

    It has a field for each of a case's settings that is declared with ``limits_search``.
    """

    problem: Problem
    #: The architecture that it was tuned on. None where an imported file does not say.
    arch: str | None
    backend: str
    #: The backend's library build. ``algorithm`` holds for this build alone.
    library: str | None
    #: None is the library's default.
    algorithm: Token | None = None
    kernel: str | None = None
    n_batch: int | None = None
    device_name: str | None = None
    #: The limit that the search kept to, and what the winner needs.
    workspace_bytes: int | None = None
    workspace_used_bytes: int | None = None
    #: Whether the search allowed these, and so whether the winner may rely on them.
    atomics: bool = False
    narrow_reduction: bool = False
    #: The backend that the job asked for: a name, or ``auto`` if all of them competed.
    searched: str | None = None
    time_us: float | None = None
    default_time_us: float | None = None
    #: How many candidates have been tried.
    candidates: int | None = None
    advice: Advice | None = None
    #: ``tune``, or the name of the format that it was imported from.
    origin: str = "tune"
    #: How many candidates there are. None in a row that does not say how far its search came.
    candidates_listed: int | None = None
    #: What the next turn of an unfinished search need not try again, or should race again.
    tried: tuple[Tried, ...] = ()
    #: For ``auto``, the libraries that could not compete: not installed, or with no kernel files.
    absent: tuple[str, ...] = ()

    @property
    def is_finished(self) -> bool:
        """Whether every candidate is known to have been tried."""
        listed = self.candidates_listed
        return listed is not None and (self.candidates or 0) >= listed

    @property
    def is_cut_short(self) -> bool:
        """Whether candidates are known to be left. An imported row is neither this nor finished."""
        return self.candidates_listed is not None and not self.is_finished

    @property
    def progress(self) -> tuple[bool, float, int]:
        """A key by which to compare rows of one search. The greater has come further."""
        return self.is_finished, self.gain, self.candidates or 0

    @property
    def gain(self) -> float:
        """The default's time over the winner's; 1 where either is unknown."""
        return self.default_time_us / self.time_us if self.default_time_us and self.time_us else 1.0

    @property
    def is_only_progress(self) -> bool:
        """Whether it records an unfinished search with no gain yet."""
        return self.is_cut_short and self.gain == 1


def blank_row(case: Case, device: DeviceInfo) -> TunedRow:
    """Return the row of a search that has found nothing yet."""
    return TunedRow(
        case.problem,
        arch=device.arch,
        backend=case.backend,
        library=device.libraries.get(case.backend),
        device_name=device.name,
        **search_limits(case),
    )


@dataclass(frozen=True, slots=True)
class SplitRow:
    """libCEED's advice for a shape: how to split n, and whether to use our own kernel."""

    arch: str
    precision: str
    trans_a: str
    m: int
    n: int
    k: int
    n_batch: int
    skinny: bool


@dataclass(frozen=True, slots=True)
class BlockRow:
    """libCEED's ``nb``, the columns that one block of a compiled kernel works on."""

    arch: str
    trans_a: str
    p: int
    q: int
    n: int
    q_comp: int
    nb: int


@dataclass(frozen=True, slots=True)
class TuningTable:
    """The rows of one tuning file, or of several that were merged."""

    tuned: tuple[TunedRow, ...] = ()
    splits: tuple[SplitRow, ...] = ()
    blocks: tuple[BlockRow, ...] = ()
    #: The file's name, for saying where a choice came from. It is not stored.
    name: str = ""


@dataclass(frozen=True, slots=True)
class Candidate:
    """One way to run a problem. No algorithm means the library's default."""

    backend: str
    algorithm: Token | None = None
    n_batch: int | None = None

    def __str__(self) -> str:
        text = self.backend
        if self.algorithm is not None:
            text += f" algorithm {self.algorithm}"
        if self.n_batch is not None:
            text += f" n_batch {self.n_batch}"
        return text


@dataclass(frozen=True, slots=True)
class Search:
    """All that a worker needs to take one turn of a case's search, or to take it over."""

    case: Case
    #: The backends that compete.
    backends: tuple[str, ...]
    #: How long the turn should take.
    seconds: float
    #: The fraction by which a candidate must beat the default.
    min_gain: float
    #: Rough times of the candidates tried in this turn. None for one that is out.
    screened: dict[Candidate, float | None]
    #: What earlier turns have left: their winner, the others that raced, and those that are out.
    leader: Candidate | None = None
    finalists: frozenset[Candidate] = frozenset()
    ruled_out: frozenset[Candidate] = frozenset()
    #: The winners of like problems, the nearest first.
    hints: tuple[Candidate, ...] = ()
    #: Backends that failed when they were asked for their list.
    unlistable: frozenset[str] = frozenset()
    #: The device's peak for the case, which sets how long it rests after a sample.
    peak_tflops: float | None = None

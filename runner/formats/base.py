"""What every format's reader is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.settings import SettingError
from runner.model.tuning import BlockRow, SplitRow, TunedRow

#: What an import makes.
Target = Literal["job", "log", "table"]

# A model's log has a few thousand distinct lines. This many take some 60 MB.
_REMEMBERED_LINES = 40_000


class LineError(Exception):
    """This line describes a call that cannot be imported. The message is the reason."""


class FileError(Exception):
    """This line shows that the whole file cannot be imported."""


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """What one line says. Entries compare by identity, which makes counting repeats cheap."""

    #: None for a tuning row that describes no GEMM.
    case: Case | None
    #: Where the case differs from the line.
    notes: tuple[str, ...] = ()
    #: For a log: what is known of the measurement, under a result's keys.
    measured: Mapping[str, Any] | None = None
    tuning: TunedRow | SplitRow | BlockRow | None = None


@dataclass(frozen=True, slots=True)
class Stated:
    """What the user says of files that do not say it themselves."""

    precision: Precision | None = None
    arch: str | None = None
    library: str | None = None


class Lines:
    """Numbered lines, with a look at the next one for entries that take several."""

    def __init__(self, numbered: Iterator[tuple[int, str]]) -> None:
        self._numbered = numbered
        self._ahead: tuple[int, str] | None = None
        #: Of the line that was taken last.
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        while item := self._ahead or next(self._numbered, None):
            self._ahead = None
            self.number, line = item
            yield line

    def peek(self) -> str | None:
        self._ahead = self._ahead or next(self._numbered, None)
        return self._ahead[1] if self._ahead else None

    def take_if(self, wanted: Callable[[str], object]) -> str | None:
        line = self.peek()
        if self._ahead is None or line is None or not wanted(line):
            return None
        self.number, self._ahead = self._ahead[0], None
        return line


@dataclass(slots=True)
class Context:
    """The file being read."""

    lines: Lines
    target: Target
    stated: Stated
    #: The line that the current entry is reported under. A reader may move it on.
    line: int = 0
    #: The latest entry of any format: a bench's command says what its output leaves out.
    previous: Entry | None = None


#: Takes each line in turn. Gives None for one that is no entry of its format.
Reader = Callable[[str], Entry | None]


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    #: Makes a reader for one file.
    reader: Callable[[Context], Reader]
    targets: tuple[Target, ...] = ("job",)
    #: Whether a file may show its calls as commands too, as with ROCBLAS_LAYER=6.
    repeats_commands: bool = False


@dataclass(frozen=True, slots=True)
class Destination:
    """The software that a tuning table is exported for, as far as the user says."""

    arch: str | None = None
    #: Library builds, as logs name them.
    libraries: tuple[str, ...] = ()
    #: TunableOp's validators, and the rows of a file that this PyTorch wrote.
    validators: Mapping[str, str] = field(default_factory=dict)
    example_rows: str = ""


@dataclass(frozen=True, slots=True)
class Exported:
    """A file or a command for another tool."""

    text: str
    #: The tuning rows that it holds.
    held: int = 0
    #: What the format cannot hold, and why.
    left_out: list[tuple[Problem, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Remembered(dict[str, Entry | str]):
    """Each distinct text's entry, or why it has none. Logs repeat a few lines millions of times."""

    def __init__(self, parse: Callable[[str], Entry]) -> None:
        self._parse = parse

    def __missing__(self, text: str) -> Entry | str:
        if len(self) >= _REMEMBERED_LINES:
            self.clear()
        try:
            self[text] = self._parse(text)
        except (LineError, SettingError) as error:
            self[text] = str(error)
        return self[text]

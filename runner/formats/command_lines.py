"""What surrounds a bench's command: its further lines, its count of calls, and its device."""

import re

from runner.formats.base import Launch, LineError, Lines
from runner.formats.fields import key_name
from runner.jobs import marks
from runner.jobs.spelling import parse_integer, plain_name

#: Where a shell ends a command.
END = re.compile(r"[;|&<)]|\s\d?>|>|\s#|\\n")
LONGEST_COMMAND = 16384

_OPTION = r"[-–−—]{1,2}[A-Za-z]\w*+(?:[\s=]|$)"
# A quoted mail or a shell's second prompt puts > before a line, and a program opens a string.
_LEAD = re.compile(r"""[\s>+]*+(?:[fr]?["']\s*+)?""")
_STARTS_WITH_OPTION = re.compile(_OPTION)
_STARTS_WITH_VALUE = re.compile(rf"(-?[0-9][\w.]*+|\w++)(\s*+$|\s++{_OPTION})")
_BENCH_OPTION = (
    r"--(?:[a-d]_type|compute_type|ld[a-d]|stride_[a-d]|trans(?:pose)?[AB]"
    r"|batch_count|activation_type|bias_vector|alpha|beta)\b"
)
# The end of a word that was cut in two, perhaps a value, and then an option that only a bench has.
_STARTS_INSIDE_WORD = re.compile(rf"(?:[\w-]++ ++){{1,2}}{_BENCH_OPTION}")
# Only options, behind a logger's rank or time, or in a string that a program adds to another.
_LOOSE_OPTIONS = re.compile(
    r"""(?:\[[^\]]*+\]|\([^)]*+\)|[0-9]\w*+|-(?=[0-9])|\w++ ?\+= ?f?|[\s:.,/+|"'>])*+"""
    rf"(?={_OPTION})(?=.*?(?:{_BENCH_OPTION}|-[mnk] [0-9]))"
)
_ONLY_DIGITS = re.compile(r"\.?[0-9][0-9.]*+(?:$|\s++[|>#&])")
# The pieces of a logger's prefix. A date or a time is one, and may differ from line to line.
_PIECE = re.compile(r"(?P<time>[0-9]++(?:[-:.,/T][0-9]++)++)|\w++|\S")
_LONGEST_PREFIX = 300
_ENDS_WITH_OPTION = re.compile(r"\s[-–−—]{1,2}([A-Za-z]\w*)$")
_SWITCHES = frozenset(
    {
        *("any_stride", "hmm", "outofplace", "atomics_allowed", "atomics_not_allowed", "fortran"),
        *("log_function_name", "log_datatype", "bias_vector", "grouped_gemm", "gradient", "use_e"),
        *("c_equal_d", "scalec", "scaled", "scalealpha_vector", "amaxd", "swizzlea", "swizzleb"),
        *("use_gpu_timer", "use_user_args", "print_kernel_info", "flush", "v", "verify"),
    }
)
#: In order of preference.
_COUNT_COLUMNS = [
    start + name
    for start in ("", "total_", "num_", "number_of_", "n_", "n", "#_")
    for name in ("call_count", "calls", "count", "counts", "occurrences", "frequency")
]
_LONGEST_HEADER = 500
_DEVICE = re.compile(r"--device[\s=]++([0-9]{1,4})\b")
_FUNCTION = re.compile(r"""\s(?:-f|--function)[\s="']++(\w++)""")
_VISIBLE = re.compile(r"""\b((?:HIP|ROCR|CUDA)_VISIBLE_DEVICES)=["']?([^\s"';&]*+)""")
_NUMBERS = re.compile(r"[0-9]{1,4}(?:,[0-9]{1,4})*+")


def unwrapped(before: str, arguments: str, lines: Lines) -> str:
    """Return a command's arguments with the lines onto which a page or an editor wrapped them.

    ``before`` is what stands before the command, which a logger repeats on each line.
    """
    while (ahead := lines.ahead) is not None and "-bench" not in ahead:
        if not ahead:
            lines.take_if(lambda _: True)
            continue
        start, rest = without_continuation(arguments), _text_of(ahead, before)
        if len(start) > LONGEST_COMMAND or not _continues(start, rest):
            break
        lines.take_if(lambda _: True)
        arguments = f"{start} {rest}"
    return arguments


def without_shared_prefix(line: str, before: str) -> str:
    """Return a line without the rank or time that it shares with ``before``, an earlier start."""
    end = 0
    pieces = _PIECE.finditer(before[:_LONGEST_PREFIX]), _PIECE.finditer(line)
    for earlier, own in zip(*pieces, strict=False):
        is_shared = own[0] == earlier[0] or (own["time"] and earlier["time"])
        if not is_shared or _STARTS_WITH_OPTION.match(line, own.start()):
            break
        end = own.end()
    return line[end:]


def _text_of(line: str, before: str) -> str:
    """Return what a line would add to the command above it."""
    return _LEAD.sub("", without_shared_prefix(line, before) if before else line, count=1)


def may_end_inside_number(before: str, arguments: str, ahead: str) -> bool:
    """Return whether the next line may be the last digits of the command's last number."""
    if arguments[-1] not in "0123456789.":
        return False
    return bool(_ONLY_DIGITS.match(_text_of(ahead, before))) and not END.search(arguments)


def is_loose_options(line: str) -> bool:
    """Return whether a line holds a bench's options, and no command."""
    return "-bench" not in line and bool(_LOOSE_OPTIONS.match(line[:LONGEST_COMMAND]))


def without_continuation(arguments: str) -> str:
    """Return the text without the mark by which PowerShell or cmd continues a line."""
    return arguments.removesuffix(" `").removesuffix(" ^")


def _continues(arguments: str, line: str) -> bool:
    """Return whether the line starts with an option, or with the value of the one before it."""
    if _STARTS_WITH_OPTION.match(line) or _STARTS_INSIDE_WORD.match(line):
        return not END.search(arguments)
    value = _STARTS_WITH_VALUE.match(line)
    if not value or END.search(arguments):
        return False
    if last := _ENDS_WITH_OPTION.search(arguments):
        return key_name(last[1]) not in _SWITCHES
    return value[1].isdecimal() and bool(value[2].strip())  # A number that was cut in two.


class CountColumn:
    """The column of calls in a table that has a command in each row."""

    def __init__(self, delimiter: str, index: int, width: int) -> None:
        self._delimiter, self._index, self._width = delimiter, index, width

    @classmethod
    def of(cls, line: str) -> "CountColumn | None":
        """Return the column, if this line is such a table's header."""
        if len(line) > _LONGEST_HEADER or not any(mark in line for mark in marks.DELIMITERS):
            return None
        delimiter = marks.guess_delimiter(line)
        names = [plain_name(cell) for cell in marks.split_line(line, delimiter)]
        index = next((names.index(name) for name in _COUNT_COLUMNS if name in names), None)
        return None if index is None else cls(delimiter, index, len(names))

    def split(self, line: str, tool: str) -> tuple[str, int] | None:
        """Return a row's command and its calls, or None if the line is no row. Raises LineError."""
        cells = marks.split_line(line, self._delimiter)
        if len(cells) <= max(self._index, 1) or tool in cells[self._index]:
            return None
        if any(cells[self._width :]):
            raise LineError(f"it has {len(cells)} values for {self._width} columns")
        count = cells[self._index]
        if mark := marks.ambiguous_mark_in(count):
            count = count.replace(mark, "")  # No count has three decimals.
        try:
            calls = parse_integer(marks.plain_number(count, ".", whole=True))
        except ValueError as error:
            raise LineError(f"the count: {error}") from None
        if calls < 1:
            raise LineError(f"the count is {calls}, so it was never called")
        return next((cell for cell in cells if tool in cell), line), calls


def launch_of(before: str, arguments: str) -> Launch:
    """Return what a command, and the variables before it, say of its device."""
    device = _DEVICE.search(arguments)
    return Launch(int(device[1]) if device else None, visible_devices(before))


def visible_devices(text: str) -> dict[str, tuple[int, ...]]:
    """Return the devices that each variable in the text leaves visible. A UUID gives none."""
    return {
        name: tuple(map(int, value.split(","))) if _NUMBERS.fullmatch(value) else ()
        for name, value in _VISIBLE.findall(text)
    }


def function_of(arguments: str) -> str:
    """Return the function that a command names, or empty text."""
    function = _FUNCTION.search(arguments)
    return function[1].lower() if function else ""

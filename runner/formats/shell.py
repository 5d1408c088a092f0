"""Finds bench commands in logs and shell scripts. Nothing is ever run."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from runner.formats.base import Context, Entry, LineError, Reader, Remembered
from runner.formats.command_lines import (
    END,
    LONGEST_COMMAND,
    CountColumn,
    function_of,
    is_loose_options,
    launch_of,
    may_end_inside_number,
    unwrapped,
    without_continuation,
    without_shared_prefix,
)
from runner.formats.fields import CALL_KEYS, Fields, key_name
from runner.formats.limits import MAX_ELEMENTS
from runner.words import quoted

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_INVISIBLE = str.maketrans("\u00a0\u2009\u202f", "   ", "\u200b\ufeff")
_TOOL = re.compile(r"(?=(?:rocblas|hipblaslt)-bench)")
_ASSIGNMENT = re.compile(
    r"""(?P<indent>\s*)(?:export |local |readonly )?(?P<name>[A-Za-z_]\w*)="""
    r"""(?P<value>"[^"]*"|'[^']*'|[^\s;"']*)\s*+;?\s*+(?:\#.*)?"""
)
_REBINDING = re.compile(r"\b(?:for|read(?: -r)?) ([\w ]+)|\b(\w+)(?:\+?=|\+\+)")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_PROGRAM = re.compile(r"\$(?:\w++|\{[^{}]{1,200}\})(?=\"?\s+-)")
_SIGNS = {
    "rocblas-bench": re.compile(r" (?:-f|--function) gemm| --transpose[AB] |\$\{?ROCBLAS_BENCH"),
    "hipblaslt-bench": re.compile(r" --(?:trans[AB]|api_method) |\$\{?HIPBLASLT_BENCH"),
}
# Word processors and wikis turn hyphens into dashes, and straight quotes into curly ones.
_TYPOGRAPHY = str.maketrans("–−—", "---", "\"'\u201c\u201d\u2018\u2019")
_OPTION = re.compile(r"--?([A-Za-z]\w*)(?:=(.*))?")
_ARGUMENTS_FOLLOW = re.compile(r"""(?:\.exe)?[})"'`]*\s+["']?[-–−—$]""")
# What `sort | uniq -c` puts before a line. Before a logger's prefix, only its padding shows it.
_COUNTED = re.compile(r" *([1-9][0-9]{0,8}) \S*$| +([1-9][0-9]{0,8}) ")
_COMMENTED_CALLS = re.compile(
    r"\s#\s*+(?:([1-9][0-9]{0,11}) (?:calls?|times)"
    r"|(?:calls|(?:call_)?count)[:= ]++([1-9][0-9]{0,11}))$",
    re.IGNORECASE,
)
_COMMENTED_NUMBER = re.compile(
    r"\s#\s*+(?:x? ?[0-9][0-9,. ]*+x?$|(?=.*[0-9]).*\b(?:call|count|times))", re.IGNORECASE
)
# A value with cells after it, unless it is only a number with marks for thousands.
_CELLS_IN_VALUE = re.compile(r"(?![0-9]{1,3}(?:,[0-9]{3})++$)[0-9]++(?:,[0-9.%]++)++")
# A table's cells after its command. In ``-k 1,024`` the comma may be for thousands.
_FURTHER_CELL = re.compile(r"[;|]\s*+[0-9]")
_FURTHER_CELL_AT_END = re.compile(r"(?<![0-9]),\s*+[0-9][0-9.,\s]*+$")
# A word after a command may be a logger's remark, but not one with a digit or a leading dash.
_NO_REMARK = re.compile(r"^-|[0-9]")
_NUMBER_BEFORE = re.compile(r"\s*+[0-9]++[,;\t][^\s:]*+$|[1-9][0-9]{0,8} ++\S++ ")
_UNREAD = "was not read; if it counts calls, give the file a header that calls it call_count"
# A comment or a count starts with one of these.
_PREFIX_STARTS = frozenset("# \t123456789")
_LOOSE = "options with no command; if they belong to one above, which lacks them, join the lines"
# The lines of other ranks may stand between a command and the rest of it.
_NEARBY_LINES = 16
# The header of a table of commands is among so many first lines.
_TITLE_LINES = 100
#: These are dropped anyway, so a variable in them does no harm.
_ANY_VALUE = ("i", "iters", "j", "cold_iters", "device", "rotating", "solution_index")
# Longer lines are a library's, and are not searched for loops and assignments.
_LONGEST_STATEMENT = 200
# A logged command has at least this many options.
_LOGGED_OPTIONS = 12


def plain_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield numbered lines as a shell would see them.

    Continued lines are joined, variables with one plain value are filled in, colours and
    odd spaces are removed, and commands that share a line are parted.
    """
    variables: dict[str, str] = {}
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        text = line.rstrip()
        while text and text[-1] == "\\" and len(text) < LONGEST_COMMAND:
            text = _continued(text[:-1], next(numbered, (0, ""))[1])
        if not text.isascii():
            text = text.translate(_INVISIBLE)
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        if ("=" in text[:48] or variables) and len(text) < LONGEST_COMMAND:
            text = _with_variables(text, variables)
        if "$" in text and "-bench" not in text:
            text = _with_program(text)
        if text.count("-bench") > 1:
            before, first, *others = *_TOOL.split(text), ""
            yield number, before + first
            comment = "# " if text.lstrip().startswith("#") else ""
            yield from ((number, comment + other) for other in others if other)
        else:
            yield number, text


def _continued(text: str, line: str) -> str:
    """Return the text with its next line. A logger may have put its prefix before that too."""
    before, *commands = _TOOL.split(text, maxsplit=1)
    if commands and "-bench" not in line:
        line = without_shared_prefix(line, before)
    return f"{text} {line.strip()}"


def _with_variables(line: str, variables: dict[str, str]) -> str:
    """Return the line with known variables filled in, or empty text if it only sets one."""
    assignment = _ASSIGNMENT.fullmatch(line)
    if variables and not assignment and len(line) < _LONGEST_STATEMENT and _may_rebind(line):
        for names in _REBINDING.findall(line):
            for name in " ".join(names).partition(" in ")[0].split():
                variables.pop(name, None)
    filled = line
    if "$" in line:
        filled = _VARIABLE.sub(lambda use: variables.get(use[1] or use[2], use[0]), line)
    if not assignment:
        return filled
    now = _ASSIGNMENT.fullmatch(filled)
    if not now or assignment["indent"] or len(filled) > 1024:
        # Inside a loop or a branch, only running the script would tell the value.
        variables.pop(assignment["name"], None)
        return filled
    variables[now["name"]] = now["value"].strip("\"'")
    # The reader of results wants to know which devices are visible.
    return filled if now["name"].endswith("_VISIBLE_DEVICES") else ""


def _with_program(line: str) -> str:
    """Return the line with the bench that its options imply in place of an unknown variable."""
    for tool, sign in _SIGNS.items():
        if sign.search(line):
            return _PROGRAM.sub(tool, line, count=1)
    return line


def _may_rebind(line: str) -> bool:
    """Return whether the line might give a variable another value. It is only a quick test."""
    return "=" in line or "for " in line or "read " in line


def _options(arguments: str) -> Fields:
    """Return a command's options. One without a value has empty text."""
    arguments = arguments.removeprefix(".exe").lstrip("})`")
    whole, arguments = arguments, END.split(arguments, maxsplit=1)[0]
    rest = whole[len(arguments) :]
    has_cells = bool(_FURTHER_CELL.match(rest))
    arguments, cells = _FURTHER_CELL_AT_END.subn("", arguments.strip().rstrip("`"))
    pairs: list[list[str]] = []
    stray = None
    for word in arguments.translate(_TYPOGRAPHY).split():
        if option := _OPTION.fullmatch(word):
            if stray:
                raise LineError(
                    f"{quoted(stray)} appears among the options, so the line is garbled"
                )
            pairs.append([option[1], option[2] or ""])
        elif "$" in word or "`" in word:
            if not pairs or pairs[-1][1] or key_name(pairs[-1][0]) not in _ANY_VALUE:
                raise LineError(
                    f"{quoted(word)} is known only when the script runs; "
                    "import the output of `bash -x` instead"
                )
            pairs[-1][1] = "0"
        elif pairs and not pairs[-1][1] and not stray:
            pairs[-1][1] = word
        elif word[0].isdecimal() and not stray:
            raise LineError(f"the number {quoted(word)} belongs to no option")
        else:
            stray = word
    if pairs and _CELLS_IN_VALUE.fullmatch(pairs[-1][1]):
        raise LineError(
            f"{quoted(pairs[-1][1])} may be one number or several cells; write it without commas, "
            "or give the file a header that calls the column of calls call_count"
        )
    fields = Fields((key, value) for key, value in pairs)
    if "yaml" in fields or "data" in fields:
        raise LineError("its problems are in another file; import that one")
    if not fields.values.keys() & CALL_KEYS:
        raise LineError("it describes no problem")
    if calls := _COMMENTED_CALLS.match(rest):
        fields.values.setdefault("call_count", calls[1] or calls[2])
        fields.notes.append("the comment was read as a count of calls")
    elif has_cells or cells or _COMMENTED_NUMBER.match(rest) or _NO_REMARK.search(stray or ""):
        fields.notes.append(f"what follows the last option {_UNREAD}")
    return fields


def command_reader(tool: str, parse: Callable[[Fields], Entry], context: Context) -> Reader:
    """Return a reader of ``tool``'s commands. ``parse`` is called once for each distinct one."""
    lines, previous, last_line = context.lines, "", 0
    is_for_log = context.target == "log"
    counts: CountColumn | None = None

    known = Remembered(lambda arguments: parse(_options(arguments)))

    def read(line: str) -> Entry | None:
        nonlocal counts, previous, last_line
        if not previous and lines.number <= _TITLE_LINES:
            counts = CountColumn.of(line) or counts
        before, found, start = line.partition(tool)
        if not found:
            if previous and lines.number - last_line <= _NEARBY_LINES and is_loose_options(line):
                raise LineError(_LOOSE)
            return None
        last_line = lines.number
        entry = known.get(start)
        if type(entry) is Entry and "-bench" in (lines.ahead or "") and not (counts or is_for_log):
            # Most lines of a long log: a command that was seen before, with another below it.
            previous, context.skipped_function = start, ""
            return _with_prefix(before, entry) if before[:1] in _PREFIX_STARTS else entry
        if not counts or " -" not in line or not (row := counts.split(line, tool)):
            return command(line)
        entry = command(row[0])
        if entry is None or entry.case is None:
            return None
        return replace(entry, case=replace(entry.case, calls=min(row[1], MAX_ELEMENTS)))

    def command(line: str) -> Entry | None:
        nonlocal previous
        before, _, start = line.partition(tool)
        if (
            start not in known
            and without_continuation(start)
            and not _ARGUMENTS_FOLLOW.match(start)
        ):
            return None
        arguments = unwrapped(before, start, lines)
        if not without_continuation(arguments):
            return None
        if is_for_log:
            context.launch = launch_of(before, arguments)
        if arguments not in known and lines.ahead is None:
            _refuse_if_cut_short(arguments, previous)
        entry, previous = known[arguments], arguments
        if isinstance(entry, str):
            context.skipped_function = function_of(arguments)
            raise LineError(entry)
        context.skipped_function = ""
        if arguments is not start:
            entry = replace(entry, notes=(*entry.notes, "the lines that continue it were joined"))
        if lines.ahead and may_end_inside_number(before, arguments, lines.ahead):
            entry = _before_digits(arguments, entry)
        return _with_prefix(before, entry) if before[:1] in _PREFIX_STARTS else entry

    return read


def _before_digits(arguments: str, entry: Entry) -> Entry:
    """Return a logged command's entry with a note, since a program prints numbers of its own.

    Raises LineError for a command that someone wrote.
    """
    doubt = "the number on the next line may be the end of its last one; if so, join the lines"
    if len(_OPTION.findall(arguments)) < _LOGGED_OPTIONS:
        raise LineError(doubt)
    return replace(entry, notes=(*entry.notes, doubt))


def _with_prefix(before: str, entry: Entry) -> Entry:
    """Return the entry with the count that stands before its command. Refuses a comment."""
    if before.lstrip().startswith("#"):
        raise LineError("it is commented out")
    if entry.case and (counted := _COUNTED.match(before)):
        note = "the number before the command was read as a count of calls"
        case = replace(entry.case, calls=int(counted[1] or counted[2]))
        return replace(entry, case=case, notes=(*entry.notes, note))
    if _NUMBER_BEFORE.match(before):
        return replace(entry, notes=(*entry.notes, f"the number before the command {_UNREAD}"))
    return entry


def _refuse_if_cut_short(last: str, previous: str) -> None:
    """Raise LineError if the file's last command is only the start of the one before it.

    A killed program leaves half a line, which the bench's defaults would quietly complete.
    """
    names, usual = (_OPTION.findall(text) for text in (last, previous))
    if len(usual) >= _LOGGED_OPTIONS and usual[: len(names)] == names:
        missing = {name for name, _ in usual[len(names) :]}
        if missing & {"ldc", "compute_type"}:
            raise LineError("the last line is cut short")

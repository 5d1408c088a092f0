"""Writes counts, lists, sizes and users' text in messages, the same way everywhere."""

import difflib
import re
from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 60
# NHC passes its message through eval in single quotes, and expands wildcards in it. scontrol strips
# quotes from a reason, and the programs that read sinfo split it at bars.
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9 .,:;()%/=+_-]")
_BINARY_UNITS = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return ``1 case`` or ``1,200 cases``."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def abbreviated(names: Sequence[str], most: int = 8) -> str:
    """Return the names as a list that stops after ``most``: ``a, b and 3 more``."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def quoted(value: object) -> str:
    """Return a user's value for a message: in quotes, on one line, and cut if it is long."""
    text = str(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 3] + "..."
    return repr(text)


def plain_text(text: str) -> str:
    """Return text for a drain reason: no apostrophes, and an underscore for other unsafe marks."""
    return _NOT_PLAIN.sub("_", text.replace("'", ""))


def closest(text: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the name that ``text`` most likely misspells, or None if no name is near."""
    matches = difflib.get_close_matches(text[:_LONGEST_QUOTE].lower(), list(names), 1, cutoff)
    return matches[0] if matches else None


def size_text(nbytes: int | None) -> str:
    """Return a size rounded for people, such as ``1.5 GiB``. None gives empty text."""
    if nbytes is None:
        return ""
    for unit, size in _BINARY_UNITS:
        if nbytes >= size:
            return f"{round(nbytes / size, 1):g} {unit}"
    return f"{nbytes} B"


def exact_size_text(nbytes: int) -> str:
    """Return a size as a job file takes it, with nothing rounded: ``128MiB`` or ``1000``."""
    for unit, size in _BINARY_UNITS:
        if nbytes and nbytes % size == 0:
            return f"{nbytes // size}{unit}"
    return str(nbytes)


def percent(ratio: float) -> str:
    """Return a ratio of times as a change: ``+4.2%``, or ``7.1x`` from three times up."""
    if ratio >= 3:
        return f"{ratio:.1f}x"
    return f"{ratio - 1:+.1%}".replace("-0.0%", "+0.0%")

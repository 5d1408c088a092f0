"""The names of jobs that are typed as shapes, or whose cases are changed by flags.

Logs, Slurm and the verdict all know a job by its name. So a job with other cases than its file's
gets another name, and is never taken for a whole run of that file.
"""

import re
from collections.abc import Sequence

from runner.model.operations import OPERATIONS
from runner.model.settings import short_hash

_LONGEST = 80
_CHANGE = re.compile(r" \[(precision|where) .*\]")
_SHAPE = re.compile(rf"(({'|'.join(OPERATIONS)}) )?[0-9]+(x[0-9]+){{1,2}}(?![^ ,])")


def name_of_shapes(shapes: Sequence[str], precisions: Sequence[str]) -> str:
    """Return a name such as ``4096x4096x4096 TN bf16``."""
    return _shortened(" ".join(filter(None, [", ".join(shapes), ",".join(precisions)])))


def name_with_change(name: str, flag: str, values: Sequence[str]) -> str:
    """Return a name such as ``nightly [where m>=4096]``. ``flag`` is precision or where."""
    return f"{name} [{flag} {_shortened(' '.join(sorted(set(values))))}]"


def name_without_changes(name: str) -> str:
    """Return ``nightly`` for ``nightly [where m>=4096]``, and any other name as it is."""
    return _CHANGE.sub("", name)


def is_changed(name: str) -> bool:
    """Return whether ``--precision`` or ``--where`` gave a job this name."""
    return bool(_CHANGE.search(name))


def is_from_command_line(name: str) -> bool:
    """Return whether shapes or flags made this name, so that it is no job file's new name."""
    return is_changed(name) or bool(_SHAPE.match(name))


def _shortened(text: str) -> str:
    """Return the text on one short line. Where that loses something, a hash keeps it distinct."""
    if len(text) <= _LONGEST and text.isprintable():
        return text
    start = "".join(letter for letter in text[: _LONGEST - 20] if letter.isprintable())
    return f"{start} ... {short_hash(ascii(text))[:6]}"

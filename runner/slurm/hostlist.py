"""Expands Slurm's host lists. ``scontrol`` could, but a dry run must work without Slurm."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from runner.errors import InputError
from runner.words import quoted

#: Each node costs one call of sbatch and one place in the queue.
MAX_NODES = 10_000
#: The word for every node. Slurm knows it too, in any case of letters.
ALL = "all"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_ENTRY = re.compile(r"(?:\[[^\[\]]*\]|[^,])+")
_SPAN = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def is_node_name(text: str) -> bool:
    """Return whether Slurm would take the text for one node, and not for a list or for all."""
    return bool(_NAME.fullmatch(text)) and text.lower() != ALL


def means_all(host_lists: Iterable[str]) -> bool:
    """Return whether the lists are just ``all``. Raises InputError if names stand beside it."""
    names = {name.lower() for name in expand_nodes(host_lists)}
    if ALL in names and len(names) > 1:
        raise InputError("nodes: all cannot be combined with node names. Keep one or the other.")
    return ALL in names


def expand_nodes(host_lists: Iterable[str]) -> list[str]:
    """Return the names in lists such as ``gpu[01-03,07],big1``, in order and each once."""
    names: dict[str, None] = {}
    for text in host_lists:
        for entry in _ENTRY.findall(text):
            names |= dict.fromkeys(_names(entry))
            if len(names) > MAX_NODES:
                raise _too_many(text)
    return list(names)


def _names(entry: str) -> Iterator[str]:
    """Yield the names in one entry, which may have several pairs of brackets."""
    parts = _BRACKETS.split(entry)  # Every second part is what stood in brackets.
    choices = [_numbers(part, entry) if place % 2 else [part] for place, part in enumerate(parts)]
    if math.prod(map(len, choices)) > MAX_NODES:
        raise _too_many(entry)
    for name in map("".join, product(*choices)):
        if not _NAME.fullmatch(name):
            raise _unreadable(entry)
        yield name


def _numbers(spans: str, entry: str) -> list[str]:
    """Return the numbers in ``01-03,07``, padded with zeros as they are written."""
    numbers: list[str] = []
    for span in spans.split(","):
        match = _SPAN.fullmatch(span)
        if not match:
            raise _unreadable(entry)
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise InputError(f"nodes: the range {span} runs backwards. Put the lower number first.")
        if len(numbers) + last - first >= MAX_NODES:
            raise _too_many(entry)
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers


def _unreadable(entry: str) -> InputError:
    return InputError(f"nodes: {quoted(entry)} is not a name or a host list such as node[01-64].")


def _too_many(text: str) -> InputError:
    return InputError(
        f"nodes: {quoted(text)} exceeds the limit of {MAX_NODES:,} nodes. Split the submission."
    )

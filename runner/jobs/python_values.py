"""Turns Python values into the nodes of a job file, so that the same checks apply to both."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Set
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from runner.jobs.mistakes import Mistakes, NamedPlaces
from runner.jobs.rules import job_rule
from runner.jobs.source import MAX_DEPTH, Collection, Node, Scalar, place_of
from runner.jobs.spelling import type_name
from runner.jobs.validate import Checker

#: Longer sweeps are written as a range, with ``from`` and ``to``.
_MOST_VALUES = 2_000_000


class Nodes:
    """Makes nodes of Python values. Each gets a line of its own, which ``places`` can name."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.places = NamedPlaces()
        self._mistakes = mistakes

    def of(self, value: Any, name: str, *, with_keys: bool = False, depth: int = 0) -> Node:
        """Return the value's node, whose place is ``name``. Raises InputError if it can have none.

        With ``with_keys``, the places inside it are ``name['shapes'][0]`` and so on.
        """
        line = self.places.add(name)
        try:
            if line > _MOST_VALUES or depth > MAX_DEPTH:
                self.places.names[line] = name.partition("[")[0]
                raise ValueError("this is too large, or contains itself")
            value = _plain(value)
            if (text := _text(value)) is not None:
                return Scalar(line, 0, text, plain=not isinstance(value, str))
            entries = _entries(value)
        except ValueError as error:
            self._mistakes.stop(place_of(self.places, Scalar(line, 0, "")), str(error))
        node = Collection(line, 0, isinstance(value, Mapping), [])
        for key, item in entries:
            if _is_empty_text(key, item):
                continue
            is_printable = not (isinstance(key, Integral) and _is_huge(key))
            inner = f"{name}[{key!r}]" if with_keys and is_printable else name
            if node.is_mapping:
                node.children.append(self.of(key, inner, depth=depth + 1))
            if key == "shape" or (name.endswith("['shapes']") and not node.is_mapping):
                item = _shape_of_sizes(item)
            node.children.append(self.of(item, inner, with_keys=with_keys, depth=depth + 1))
        return node


def checked_setting(key: str, value: Any, flag: str) -> Any:
    """Return a flag's value as that of the job's ``key``. Raises InputError that names the flag."""
    mistakes = Mistakes()
    nodes = Nodes(mistakes)
    rule = (job_rule().keys or {})[key]
    checked = Checker(nodes.places, mistakes).value(nodes.of(value, flag), rule, "")
    mistakes.raise_if_any()
    return checked


def _plain(value: Any) -> Any:
    """Return a path or a date as text, and NumPy's and pandas' values as Python's own."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    return value


def _text(value: Any) -> str | None:
    """Return a single value as a job file would have it, and None for anything else."""
    if value is None:
        return ""
    if isinstance(value, str):
        if value != value.encode(errors="replace").decode():
            raise ValueError(f"{value[:40]!a} is not valid UTF-8")
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        if _is_huge(value):
            raise ValueError("this number is too large")
        return str(int(value))
    if isinstance(value, Real | Decimal):
        try:
            return repr(float(value))
        except OverflowError:
            raise ValueError("this number is too large") from None
    if isinstance(value, Iterable):
        return None
    return type_name(str(getattr(value, "__name__", value)))  # Such as torch.bfloat16.


def _is_huge(number: Integral) -> bool:
    """Return whether it is beyond any float. Python refuses to print the largest integers."""
    return int(number).bit_length() > sys.float_info.max_exp


def _is_empty_text(key: Any, value: Any) -> bool:
    """Return whether a setting of free text holds NaN, which is pandas' empty cell."""
    is_text = isinstance(key, str) and key in ("label", "workload")
    return is_text and isinstance(number := _plain(value), float) and math.isnan(number)


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    """Return a mapping's keys and values, or a list's indexes and items."""
    if isinstance(value, Mapping):
        return value.items()
    if hasattr(value, "columns"):
        raise ValueError("a table cannot stand here; give its rows, as in df.to_dict('records')")
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        # A set's order changes from one process to the next, which would stop a resume.
        return enumerate(sorted(value, key=str) if isinstance(value, Set) else value)
    raise ValueError(
        f"a job cannot hold a value of type {type(value).__name__}; "
        "give text, a number, a list or a dict"
    )


def _shape_of_sizes(value: Any) -> Any:
    """Return ``4096x16x1024`` for ``(4096, 16, 1024)``, and any other value as it is."""
    sizes = _plain(value)
    is_list = isinstance(sizes, list | tuple) and len(sizes) in (2, 3)
    if is_list and all(isinstance(size, Integral) and not _is_huge(size) for size in sizes):
        return "x".join(map(str, sizes))
    return value

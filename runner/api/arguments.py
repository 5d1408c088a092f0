"""Checks the arguments of the public functions, so that a wrong one raises InputError."""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NoReturn, ParamSpec, TypeVar

from runner.errors import CannotRunError, InputError
from runner.words import closest

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Texts = str | Iterable[str]

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


def public(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """Make a function raise our own errors for a wrong call, and for trouble with files."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Returned:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            unknown = (name for name in kwargs if name not in signature.parameters)
            guess = closest(next(unknown, ""), signature.parameters)
            known = f"It takes {', '.join(signature.parameters)}."
            advice = f"Did you mean {guess}?" if guess else known
            raise InputError(f"runner.{function.__name__}: {error}. {advice}") from None
        try:
            return function(*args, **kwargs)
        except OSError as error:
            raise CannotRunError(str(error)) from error

    return call


def refuse(name: str, value: object, wanted: str) -> NoReturn:
    """Raise InputError that says what an argument is, and what it should be."""
    raise InputError(f"{name} is {reprlib.repr(value)}. Give {wanted}.")


def path(name: str, value: object, wanted: str = "a path") -> str:
    """Return a path as text, with the home folder for ``~``, which no shell has replaced."""
    try:
        text = os.fsdecode(value)  # type: ignore[arg-type]
        is_usable = b"\0" not in os.fsencode(text)
    except (TypeError, UnicodeError):
        refuse(name, value, wanted)
    if not text or not is_usable:
        refuse(name, value, wanted)
    return os.path.expanduser(text)  # noqa: PTH111


def paths(name: str, value: object, *, required: bool = True) -> tuple[Path, ...]:
    """Return one path, or several."""
    wanted = "a log, a folder of logs, or a list of those"
    found = tuple(Path(path(name, each, wanted)) for each in _listed(value))
    if required and not found:
        refuse(name, value, wanted)
    return found


def texts(name: str, value: object, example: str) -> tuple[str, ...]:
    """Return one text, or several."""
    items = _listed(value)
    if not all(isinstance(item, str) for item in items):
        refuse(name, value, f"text such as {example!r}, or a list of texts")
    return tuple(map(str, items))


def _listed(value: Any) -> list[Any]:
    """Return the items of a list or the like, none for None, and otherwise the one value."""
    if value is None:
        return []
    is_one = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) != 1
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


def mapping(name: str, value: object) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        refuse(name, value, "a dict of names and values")
    return value or {}


def switch(name: str, value: Any) -> bool:
    """Return True or False. Text is refused, since ``"no"`` would count as true."""
    if str(value) not in ("True", "False", "1", "0", "None") or isinstance(value, str):
        refuse(name, value, "True or False")
    return bool(value)


def count(name: str, value: object) -> int | None:
    """Return a whole number from 1, or None for None."""
    if value is None:
        return None
    if not _is_whole(value) or int(value) < 1:  # type: ignore[call-overload]
        refuse(name, value, "a whole number, 1 or more")
    return int(value)  # type: ignore[call-overload, no-any-return]


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def shard(value: object) -> tuple[int, int] | None:
    """Return I and N of a shard, or None for None."""
    if value is None:
        return None
    pair = _listed(value)
    if len(pair) != 2 or not all(map(_is_whole, pair)) or not 1 <= pair[0] <= pair[1] < 10**6:
        refuse("shard", value, "a pair (I, N) with I from 1 to N, such as (2, 8)")
    return int(pair[0]), int(pair[1])


def fraction(name: str, value: object) -> float | None:
    """Return a fraction below 1, or None for None."""
    if value is None:
        return None
    if not isinstance(value, Real) or isinstance(value, bool) or value <= 0 or not value < 10**6:
        refuse(name, value, "a fraction above 0, such as 0.05 for 5%")
    number = float(value)
    if number >= 1:
        raise InputError(f"{name} is a fraction: for {number:g}%, give {number / 100:g}.")
    return number


def seconds(name: str, value: object) -> float | None:
    """Return the seconds in a number, a timedelta or text such as ``36h``, or None for None."""
    from runner.jobs.spelling import parse_duration

    if value is None:
        return None
    try:
        return parse_duration(str(value.total_seconds() if isinstance(value, timedelta) else value))
    except ValueError:
        refuse(name, value, "seconds, a timedelta, or a duration such as '36h'")


def accepted(value: object) -> float | None:
    """Return the end of the day that ``accept`` names, or None for None."""
    from runner.analysis.accepted_day import end_of_accepted_day

    if value is None:
        return None
    try:
        return end_of_accepted_day(str(value)[:10] if isinstance(value, date) else str(value))
    except ValueError as error:
        raise InputError(f"accept: {error}") from None

"""Asks an optional library, whose failures must never fail a run."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")


def attempt(ask: Callable[[], _Value]) -> _Value | None:
    """Return what ``ask`` returns, or None if it raises anything.

    No narrower class will do: amdsmi raises even KeyError on import, when its library is absent.
    """
    try:
        return ask()
    except Exception:
        return None

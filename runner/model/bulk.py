"""Makes frozen values by the hundred thousand, without two costs that would dominate."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value")


@contextmanager
def collector_paused() -> Iterator[None]:
    """The values hold no cycles, so the collector would only walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def replacer(kind: type[_Value], *names: str) -> Callable[..., _Value]:
    """``dataclasses.replace`` for fixed fields, given in order, at about half its cost."""
    order = [field.name for field in fields(cast(Any, kind))]
    read, places = attrgetter(*order), [order.index(name) for name in names]

    def replaced(value: _Value, *changes: object) -> _Value:
        arguments = list(read(value))
        for place, change in zip(places, changes, strict=True):
            arguments[place] = change
        return kind(**dict(zip(order, arguments, strict=True)))

    return replaced

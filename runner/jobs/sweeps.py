"""Lists and ranges of values, whose length is known before any value is made."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from runner.jobs.mistakes import Mistakes
from runner.jobs.validate import Settings


@dataclass(frozen=True, slots=True)
class Sweep:
    """The values that one setting takes. Each part is a range or a list."""

    parts: tuple[Sequence[Any], ...]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.parts)


def sweep_of(key: str, value: list[Any] | Settings, mistakes: Mistakes) -> Sweep:
    """Return the sweep of a checked list, range or mapping of types.

    A faulty range is reported and left out.
    """
    parts: list[Sequence[Any]] = []
    items = value if isinstance(value, list) else [value]
    for item in items:
        try:
            parts.append(_range(item) if isinstance(item, Settings) and "from" in item else [item])
        except ValueError as error:
            mistakes.add(item.place, f"{key}: {error}")
    return Sweep(tuple(parts))


def _range(settings: Settings) -> Sequence[int]:
    """Return the values of ``{from, to, step}`` or ``{from, to, factor}``. Raises ValueError."""
    first, last = settings["from"], settings["to"]
    if ("step" in settings) == ("factor" in settings):
        raise ValueError("a range takes either step (to add) or factor (to multiply by)")
    if first > last:
        raise ValueError(f"the range is empty, as from ({first}) is above to ({last}); swap them")
    if settings.get("step", first) == 0:
        raise ValueError("this range never leaves its first value; list 0 apart from the range")
    if "step" in settings:
        return range(first, last + 1, settings["step"])
    values = []
    while first <= last:
        values.append(first)
        first *= settings["factor"]
    return values

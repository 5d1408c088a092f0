"""Collects the mistakes in a user's files, so that one attempt reports them all."""

from pathlib import Path
from typing import NamedTuple, NoReturn

from runner.errors import InputError

MAX_MISTAKES = 50


class NamedPlaces:
    """Stands in for the file of values that come from flags or from Python. Lines have names."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, name: str) -> int:
        """Return a new line with this name, counting from 0."""
        self.names.append(name)
        return len(self.names) - 1

    def __str__(self) -> str:
        return ""


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1, and a table's row has no column."""

    path: Path | NamedPlaces
    line: int
    column: int = 0

    def __str__(self) -> str:
        if isinstance(self.path, NamedPlaces):
            return self.path.names[self.line - 1]
        if self.column:
            return f"{self.path}:{self.line}:{self.column}"
        return f"{self.path}:{self.line}"


class Mistakes:
    """The mistakes found so far. They are reported in order of place, each once."""

    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], None] = {}
        #: How many were added, with repeats. A caller compares it before and after a step.
        self.count = 0

    def add(self, place: Place, message: str) -> None:
        """Note a mistake. Raises InputError once there are too many to read."""
        self._found[place, message] = None
        self.count += 1
        # Aliases can repeat one mistake a million times.
        if len(self._found) >= MAX_MISTAKES or self.count >= 20 * MAX_MISTAKES:
            raise InputError(f"{self._report()}\n(stopped here; there may be more)")

    def stop(self, place: Place, message: str) -> NoReturn:
        """Raise InputError with this mistake, which ends the reading, and all earlier ones."""
        self.add(place, message)
        raise InputError(self._report())

    def raise_if_any(self) -> None:
        if self._found:
            raise InputError(self._report())

    def _report(self) -> str:
        found = sorted(self._found, key=lambda each: (str(each[0].path), each[0][1:], each[1]))
        lines = list(dict.fromkeys(f"{place}: {message}" for place, message in found))
        return lines[0] if len(lines) == 1 else "\n".join([f"{len(lines)} mistakes:", *lines])

"""The kind of table in which operations, number types, backends and the like are defined."""

from collections.abc import Mapping
from typing import NoReturn, TypeVar

from runner.errors import UnknownNameError
from runner.words import quoted

_Row = TypeVar("_Row")


class Table(dict[str, _Row]):
    """Rows by name. Looking up a name that has no row raises UnknownNameError.

    ``get`` still returns None, for code that reads a newer release's log and can do without.
    """

    def __init__(self, noun: str, rows: Mapping[str, _Row]) -> None:
        super().__init__(rows)
        self._noun = noun

    def __missing__(self, name: str) -> NoReturn:
        raise UnknownNameError(
            f"this gemm-runner has no {self._noun} {quoted(name)}; it has {', '.join(self)}"
        )
